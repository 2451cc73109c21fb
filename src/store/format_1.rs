//! What format 1 stored in another way: its outbox had attempts and runs in two separate lists,
//! its history had no forgetting, and its ledger knew a link by the link's own text.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;

use super::format_2::types::{OldAttempt, OldOutbox, OldSend, OldState, OldStep};
use super::history::History;
use crate::git::Repo;
use crate::model::error::Result;
use crate::model::names::{ObjectId, Sha256, Token};
use crate::model::project::ledger::{Content, Entry, Forgotten, Ledger, SbatchFile};
use crate::model::run::spec::JobSpec;
use crate::model::run::submission::{JobDetails, Submission};
use crate::model::run::values;

#[derive(Deserialize)]
pub struct FirstOutbox {
    laptop: Token,
    sending: Vec<Sending>,
    unfinished: Vec<Unfinished>,
}

#[derive(Deserialize)]
struct Sending {
    #[serde(flatten)]
    spec: JobSpec,
    #[serde(flatten)]
    attempt: OldAttempt,
}

/// One host's part of a command. What it had sent is found in the history.
#[derive(Deserialize)]
struct Unfinished {
    at: Timestamp,
    #[serde(rename = "after")]
    history_length_at_start: usize,
    #[serde(rename = "orders")]
    digests: Vec<Sha256>,
}

/// `follows` was one token or `null`, in place of a list.
#[derive(Deserialize)]
pub struct OldDetails {
    follows: Follows,
    #[serde(flatten)]
    rest: JobDetails,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Follows {
    Many(Vec<Token>),
    One(Option<Token>),
}

impl Follows {
    fn tokens(&self) -> Vec<Token> {
        match self {
            Self::Many(tokens) => tokens.clone(),
            Self::One(token) => Vec::from_iter(token.clone()),
        }
    }
}

impl OldDetails {
    pub fn migrate(&self) -> JobDetails {
        JobDetails {
            follows: self.follows.tokens(),
            ..self.rest.clone()
        }
    }
}

pub fn submission_in(line: &str) -> Option<Submission> {
    #[derive(Deserialize)]
    struct OldLine {
        follows: Follows,
        #[serde(flatten)]
        rest: Submission,
    }
    let OldLine { follows, mut rest } = serde_json::from_str(line).ok()?;
    rest.job.details.follows = follows.tokens();
    Some(rest)
}

/// To format 2.
pub fn migrate_outbox(old: FirstOutbox, history: &History) -> Result<OldOutbox> {
    let mut sending = old.sending;
    let mut sends = Vec::new();
    let mut all_jobs = Vec::new();
    if !old.unfinished.is_empty() {
        all_jobs = history.all()?;
    }
    // The newest first, since an attempt belongs to the last command that had its job.
    for unfinished in old.unfinished.iter().rev() {
        let start = unfinished.history_length_at_start.min(all_jobs.len());
        let (before, since) = all_jobs.split_at(start);
        sends.push(migrate_send(unfinished, &mut sending, before, since));
    }
    sends.retain(|send| !send.steps.is_empty());
    sends.reverse();
    // An attempt outlives its command's week.
    for Sending { spec, attempt } in sending {
        sends.push(OldSend {
            started_at: attempt.at,
            steps: vec![OldStep::new(0, spec, OldState::Sending(Box::new(attempt)))],
            ..OldSend::default()
        });
    }
    Ok(OldOutbox {
        laptop: old.laptop,
        sends,
    })
}

/// Takes the command's own attempts out of `sending`. Of a job that was not sent only the digest
/// was kept, and the command that is repeated plans it anew.
fn migrate_send(
    old: &Unfinished,
    sending: &mut Vec<Sending>,
    before: &[Submission],
    since: &[Submission],
) -> OldSend {
    let sent: HashMap<_, _> = since
        .iter()
        .map(|sent| (digest(&sent.spec), sent))
        .collect();
    let mut steps = Vec::new();
    for (id, wanted) in old.digests.iter().enumerate() {
        if let Some(position) = sending
            .iter()
            .position(|open| digest(&open.spec) == *wanted)
        {
            let Sending { spec, attempt } = sending.remove(position);
            steps.push(OldStep::new(id, spec, OldState::Sending(Box::new(attempt))));
        } else if let Some(sent) = sent.get(wanted) {
            steps.push(OldStep::new(
                id,
                sent.spec.clone(),
                OldState::Sent(sent.key()),
            ));
        }
    }
    // The command was not kept, so it may have been a rerun.
    for step in &mut steps {
        let earlier = before.iter().rfind(|sent| sent.spec.is_like(&step.spec));
        step.repeats = earlier.map(Submission::reference);
    }
    OldSend {
        started_at: old.at,
        steps,
        ..OldSend::default()
    }
}

fn digest(spec: &JobSpec) -> Sha256 {
    let parts = [
        spec.host.as_str(),
        spec.path.as_str(),
        spec.sha256.as_ref().map_or("", Sha256::as_str),
        &spec.options.iter().join("\0"),
        &spec.args.join("\0"),
        &values::display(&spec.env),
    ];
    Sha256::of(parts.join("\0\0").as_bytes())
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
