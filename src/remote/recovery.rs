//! Learns what became of tokens whose replies never came, and shuts out their senders.

use std::collections::{BTreeSet, HashMap};

use super::queue::{self, Selection};
use super::{accounting, slurm};
use crate::model::error::Error;
use crate::model::names::{SlurmCluster, Token};
use crate::model::plan::order::Intent;
use crate::model::plan::receipt::Receipt;
use crate::model::slurm::job::{Job, Paths};
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script, Word, words};

/// So many tokens fit in one script.
pub const TOKENS_A_CALL: usize = 4000;

/// `laptop` keeps one laptop's receipts from being pruned by another, which cannot know their state.
pub fn use_receipts(script: &mut Script, laptop: &Token) {
    script.library(include_str!("receipts.sh"));
    script.line(format_args!(
        "receipts=\"$HOME\"/.ct/receipts/{}",
        Word::text(laptop)
    ));
}

pub fn clusters<'a>(intents: impl IntoIterator<Item = &'a Intent>) -> Vec<SlurmCluster> {
    let named: BTreeSet<_> = intents
        .into_iter()
        .flat_map(|intent| intent.clusters.clone())
        .collect();
    named.into_iter().collect()
}

/// With `is_hurried`, it neither waits for a sender nor asks accounting.
pub fn script(laptop: &Token, intents: &[Intent], is_hurried: bool) -> Script {
    let mut script = Script::new(
        Needs::Login,
        &[slurm::LIBRARY, queue::LIBRARY, accounting::LIBRARY],
    );
    use_receipts(&mut script, laptop);
    let wait = if is_hurried {
        "1"
    } else {
        "$((timeout * 2 / 3))"
    };
    script.line(format_args!(
        "recover {wait} {}",
        words(intents.iter().map(|intent| &intent.token))
    ));
    queue::add(&mut script, Selection::Mine, &clusters(intents));
    if let Some(oldest) = intents
        .iter()
        .map(|intent| intent.not_before)
        .min()
        .filter(|_| !is_hurried)
    {
        // Only the submit line, kept since 21.08, names the script of a job that Slurm has forgotten.
        let hours = format!("$((($(date +%s) - {}) / 3600 + 2))", oldest.as_second());
        script.line(format_args!(
            "long_section $((timeout / 2 + 1)) lines accounting JobID,Submit,SubmitLine -X -S \"$(hours_ago {hours})\""
        ));
    }
    script
}

/// The receipts that came back, which need not be all.
pub fn receipts(reply: &Reply) -> HashMap<Token, Receipt> {
    let unwritable = || {
        let words = reply
            .find("fence")
            .and_then(|section| section.complaint.lines().next());
        format!(
            "its receipt cannot be written ({})",
            words.unwrap_or("no cause given")
        )
    };
    let receipt = |status, file: &str| match status {
        0 => Receipt::parse(file),
        1 => Receipt::Void,
        _ => Receipt::Open { why: unwritable() },
    };
    let sections = reply.all("receipt");
    sections
        .filter_map(|(token, section)| {
            Some((
                token.parse().ok()?,
                receipt(section.status, &section.output),
            ))
        })
        .collect()
}

/// The jobs among which a lost one may be: the queue, and accounting's for the scripts of `intents`.
pub fn jobs(reply: &Reply, intents: &[Intent]) -> Result<Vec<Job>, Error> {
    let mut jobs = queue::parse(reply)?;
    let scripts: BTreeSet<_> = intents
        .iter()
        .filter_map(|intent| intent.traces.paths.script.as_ref())
        .collect();
    for [id, submit, line] in accounting::rows(reply.output("lines").unwrap_or("")) {
        let line = format!("{line} ");
        let script = scripts
            .iter()
            .find(|script| line.contains(&format!(" {script} ")));
        if let (Ok(id), Some(script)) = (id.parse(), script) {
            let paths = Paths {
                script: Some((*script).clone()),
                ..Paths::default()
            };
            jobs.push(Job {
                id,
                submitted_at: slurm::time(submit),
                paths,
                ..Job::default()
            });
        }
    }
    Ok(jobs)
}
