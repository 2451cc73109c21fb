//! Reads the outbox of format 1, which had attempts and runs in two separate lists.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::names::Token;
use crate::model::plan::attempt::Attempt;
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

pub fn migrate_outbox(old: OldOutbox, history: &[Submission]) -> Outbox {
    let mut attempts = old.sending;
    let mut runs = Vec::new();
    // The newest first, since an attempt belongs to the last run that had its job.
    for old_run in old.unfinished.iter().rev() {
        runs.push(migrate_run(old_run, &mut attempts, history));
    }
    runs.reverse();
    // An attempt outlives its run's week.
    for OldAttempt { spec, attempt } in attempts {
        let mut run = Run::new(attempt.at);
        add_step(&mut run, spec, StepState::Sending(Box::new(attempt)));
        runs.push(run);
    }
    Outbox {
        laptop: old.laptop,
        runs,
    }
}

/// Takes the run's own attempts out of `attempts`.
fn migrate_run(old: &OldRun, attempts: &mut Vec<OldAttempt>, history: &[Submission]) -> Run {
    let since = history.iter().skip(old.history_length_at_start);
    let sent: HashMap<_, _> = since.map(|sent| (sent.spec.digest(), sent)).collect();
    let mut run = Run::new(old.at);
    for digest in &old.digests {
        if let Some(position) = attempts.iter().position(|old| old.spec.digest() == *digest) {
            let OldAttempt { spec, attempt } = attempts.remove(position);
            add_step(&mut run, spec, StepState::Sending(Box::new(attempt)));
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
