//! What format 1 stored in another way: its outbox had attempts and runs in two separate lists,
//! its history had no forgetting, and its ledger knew a link by the link's own text.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::history::History;
use crate::git::Repo;
use crate::model::error::Result;
use crate::model::names::{ObjectId, Token};
use crate::model::plan::attempt::Attempt;
use crate::model::plan::ledger::{Content, Entry, Forgotten, Ledger, SbatchFile};
use crate::model::plan::outbox::Outbox;
use crate::model::plan::run::{Place, Run, StepState};
use crate::model::plan::spec::{JobSpec, SpecDigest};
use crate::model::plan::submission::Submission;
use crate::model::slurm::directives::Directives;

#[derive(Deserialize)]
pub struct OldOutbox {
    laptop: Token,
    sending: Vec<OldAttempt>,
    unfinished: Vec<OldRun>,
}

#[derive(Deserialize)]
struct OldAttempt {
    #[serde(flatten)]
    spec: JobSpec,
    #[serde(flatten)]
    attempt: Attempt,
}

/// One host's share of a run. What it had sent is found in the history.
#[derive(Deserialize)]
struct OldRun {
    at: Timestamp,
    #[serde(rename = "after")]
    history_length_at_start: usize,
    #[serde(rename = "orders")]
    digests: Vec<SpecDigest>,
}

pub fn migrate_outbox(old: OldOutbox, history: &History) -> Result<Outbox> {
    let mut attempts = old.sending;
    let mut runs = Vec::new();
    // The newest first, since an attempt belongs to the last run that had its job.
    for old_run in old.unfinished.iter().rev() {
        let since = history.after_the_first(old_run.history_length_at_start)?;
        runs.push(migrate_run(old_run, &mut attempts, &since));
    }
    runs.reverse();
    // An attempt outlives its run's week.
    for OldAttempt { spec, attempt } in attempts {
        let mut run = Run::new(attempt.at);
        add_step(&mut run, spec, StepState::Sextension(Box::new(attempt)));
        runs.push(run);
    }
    Ok(Outbox {
        laptop: old.laptop,
        runs,
    })
}

/// Takes the run's own attempts out of `attempts`.
fn migrate_run(old: &OldRun, attempts: &mut Vec<OldAttempt>, since: &[Submission]) -> Run {
    let sent: HashMap<_, _> = since
        .iter()
        .map(|sent| (sent.spec.digest(), sent))
        .collect();
    let mut run = Run::new(old.at);
    for digest in &old.digests {
        if let Some(position) = attempts.iter().position(|old| old.spec.digest() == *digest) {
            let OldAttempt { spec, attempt } = attempts.remove(position);
            add_step(&mut run, spec, StepState::Sextension(Box::new(attempt)));
        } else if let Some(sent) = sent.get(digest) {
            add_step(&mut run, sent.spec.clone(), StepState::Sent(sent.key()));
        } else {
            run.has_unlisted_steps = true;
        }
    }
    run
}

/// Format 1 kept neither directives nor needs. The command that resumes the run plans them anew.
fn add_step(run: &mut Run, spec: JobSpec, state: StepState) {
    let place = if spec.pinned {
        Place::Pin
    } else {
        Place::MovedClone
    };
    run.add(spec, place, Directives::default()).state = state;
}

/// A file was forgotten in the ledger alone, so what the history has besides was forgotten.
pub fn forgotten_files(ledger: &Ledger, of_history: &Ledger) -> Vec<Forgotten> {
    let mut forgotten = Vec::new();
    for (file, entry) in of_history.entries() {
        if ledger.status_of(&file, &entry.content).is_none() {
            let sha256 = entry.content.sha256().cloned();
            forgotten.push(Forgotten { file, sha256 });
        }
    }
    forgotten
}

/// An entry for a link's text stands for the content that the link led to at the entry's time.
/// The Python ct's entries are the same.
pub fn migrate_link_entry(ledger: &mut Ledger, file: &SbatchFile, repo: &Repo, tip: &ObjectId) {
    let Some(link_sha256) = &file.link_sha256 else {
        return;
    };
    let versions = ledger.versions(&file.key);
    let is_of_link = |entry: &&Entry| entry.content.sha256() == Some(link_sha256);
    let Some(old) = versions.iter().find(is_of_link).cloned() else {
        return;
    };
    let then = repo.sha256_as_of(tip, old.at, &file.key.path);
    let content = Content::Sha256(then.unwrap_or_else(|| file.sha256.clone()));
    if ledger.status_of(&file.key, &content).is_none() {
        ledger.record(&file.key, Entry { content, ..old });
    }
}
