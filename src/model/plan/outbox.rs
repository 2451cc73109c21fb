//! The runs that have not ended, and with them every attempt that is not settled.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::attempt::OpenAttempt;
use super::ledger::{Ledger, SbatchFile, Standing};
use super::run::{Run, Step, StepState};
use super::spec::SpecDigest;
use super::submission::Submission;
use crate::model::names::{Host, Token};

/// After this long, naming an interrupted run's files again is a new wish.
const RESUMABLE_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outbox {
    /// Names this clone's folder of receipts on each cluster.
    pub laptop: Token,
    /// Oldest first.
    pub runs: Vec<Run>,
}

impl Outbox {
    pub fn empty() -> Self {
        Self {
            laptop: Token::random(),
            runs: Vec::new(),
        }
    }

    pub fn unsettled(&self) -> impl Iterator<Item = OpenAttempt<'_>> {
        self.runs.iter().flat_map(Run::unsettled)
    }

    pub fn unsettled_on(&self, host: &Host) -> Vec<OpenAttempt<'_>> {
        self.unsettled()
            .filter(|open| open.host() == host)
            .collect()
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled().next().is_none()
    }

    /// What the ledger says of `file`, unless it may be on its way.
    pub fn standing(&self, file: &SbatchFile, ledger: &Ledger) -> Standing {
        for OpenAttempt { step, .. } in self.unsettled() {
            if step.spec.sha256.as_ref() == Some(&file.sha256) && step.spec.file() == file.key {
                return Standing::Unknown;
            }
        }
        ledger.standing(file)
    }

    /// The steps that interrupted runs have sent. Of two for one job, the later counts.
    pub fn sent_steps(&self, now: Timestamp) -> HashMap<SpecDigest, &Step> {
        let mut sent = HashMap::new();
        for run in self.runs.iter().filter(|run| is_resumable(run, now)) {
            for step in run.steps.iter().filter(|step| step.sent_as().is_some()) {
                sent.insert(step.spec.digest(), step);
            }
        }
        sent
    }

    /// Settles the attempts that made `submissions`. An older run that had yet to send the same
    /// job need not send it any more.
    pub fn mark_sent(&mut self, submissions: &[Submission]) {
        let mut by_token = HashMap::new();
        let mut by_digest = HashMap::new();
        for submission in submissions {
            by_token.insert(submission.token.as_ref(), submission);
            by_digest.insert(submission.spec.digest(), submission);
        }
        for step in self.steps_mut() {
            let submission = match &step.state {
                StepState::Sending(attempt) => by_token.get(&Some(&attempt.token)),
                StepState::Unsent => by_digest.get(&step.spec.digest()),
                StepState::Sent(_) => None,
            };
            if let Some(submission) = submission {
                step.state = StepState::Sent(submission.key());
            }
        }
    }

    /// Settles the attempts that are known to have made no job.
    pub fn mark_unsent(&mut self, made_no_job: impl Fn(OpenAttempt) -> bool) {
        for step in self.steps_mut() {
            if step.unsettled().is_some_and(&made_no_job) {
                step.state = StepState::Unsent;
            }
        }
    }

    /// Ends `run` on the hosts where each of its steps had its turn, and so ends what it resumed.
    pub fn close(&mut self, run: &Run, finished: &BTreeSet<Host>, now: Timestamp) {
        let done: HashSet<_> = run.steps.iter().map(|step| step.spec.digest()).collect();
        for stored in &mut self.runs {
            for host in finished {
                close_on(stored, host, &done);
            }
            if !is_resumable(stored, now) {
                stored.steps.retain(|step| step.unsettled().is_some());
            }
        }
        self.runs.retain(|stored| !stored.steps.is_empty());
    }

    fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.runs.iter_mut().flat_map(|run| &mut run.steps)
    }
}

fn is_resumable(run: &Run, now: Timestamp) -> bool {
    now.duration_since(run.started_at) < RESUMABLE_FOR
}

/// Takes the `done` steps on `host` out of a stored run, and the rest too if none is left to send.
fn close_on(stored: &mut Run, host: &Host, done: &HashSet<SpecDigest>) {
    if stored.unsettled().any(|open| open.host() == host) {
        return;
    }
    stored
        .steps
        .retain(|step| step.spec.host != *host || !done.contains(&step.spec.digest()));
    let has_more = stored.has_unlisted_steps || stored.unsent().any(|step| step.spec.host == *host);
    if !has_more {
        stored.steps.retain(|step| step.spec.host != *host);
    }
}
