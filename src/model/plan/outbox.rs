//! The runs that have not ended, and with them every attempt that is not settled.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::attempt::OpenAttempt;
use super::experiment::ExperimentId;
use super::ledger::{FileStatus, Ledger, SbatchFile};
use super::run::{CommandKey, Run, RunNumber, Step, StepState};
use super::spec::SpecDigest;
use super::submission::Submission;
use crate::model::names::{Host, Token};

/// After this long, repeating an interrupted command is a new wish.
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

    pub fn unconfirmed(&self) -> impl Iterator<Item = OpenAttempt<'_>> {
        self.runs.iter().flat_map(Run::unconfirmed)
    }

    pub fn unconfirmed_on(&self, host: &Host) -> Vec<OpenAttempt<'_>> {
        self.unconfirmed()
            .filter(|open| open.host() == host)
            .collect()
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed().next().is_none()
    }

    /// What the ledger says of `file`, unless it may be on its way.
    pub fn file_status(&self, file: &SbatchFile, ledger: &Ledger) -> FileStatus {
        for OpenAttempt { step, .. } in self.unconfirmed() {
            if step.spec.ledger_sha256() == Some(&file.sha256) && step.spec.file() == file.key {
                return FileStatus::Unknown;
            }
        }
        ledger.file_status(file)
    }

    /// The interrupted runs of this command, the newest first.
    pub fn runs_of(&self, key: &CommandKey, now: Timestamp) -> impl Iterator<Item = &Run> {
        self.resumable(now)
            .filter(move |run| run.key() == Some(key))
    }

    /// For each job that interrupted runs have, its steps in the newest of them. That run has
    /// taken over whatever still counted from the older ones.
    pub fn resumable_steps(&self, now: Timestamp) -> HashMap<SpecDigest, Vec<&Step>> {
        let mut newest = HashMap::new();
        for run in self.resumable(now) {
            for (digest, steps) in run
                .steps
                .iter()
                .into_group_map_by(|step| step.spec.digest())
            {
                newest.entry(digest).or_insert(steps);
            }
        }
        newest
    }

    /// Settles the attempts that made `submissions`.
    pub fn mark_sent(&mut self, submissions: &[Submission]) {
        let by_token: HashMap<_, _> = submissions
            .iter()
            .map(|sent| (sent.token.as_ref(), sent))
            .collect();
        for step in self.steps_mut() {
            if let StepState::Sextension(attempt) = &step.state
                && let Some(submission) = by_token.get(&Some(&attempt.token))
            {
                step.state = StepState::Sent(submission.key());
            }
        }
        for run in &mut self.runs {
            mark_sent_by_later_runs(run, submissions);
        }
    }

    /// Of the runs that have jobs left to send.
    pub fn stopped_experiments(&self, now: Timestamp) -> BTreeSet<&ExperimentId> {
        let stopped = self
            .resumable(now)
            .filter(|run| run.unsent().next().is_some());
        stopped.filter_map(|run| run.experiment.as_ref()).collect()
    }

    /// Ends the experiment's runs, but for attempts that are not settled.
    pub fn end_runs_of(&mut self, id: &ExperimentId) {
        for run in self
            .runs
            .iter_mut()
            .filter(|run| run.experiment.as_ref() == Some(id))
        {
            run.steps.retain(|step| step.unconfirmed().is_some());
        }
        self.runs.retain(|run| !run.steps.is_empty());
    }

    /// Settles the attempts that are known to have made no job.
    pub fn mark_unsent(&mut self, made_no_job: impl Fn(OpenAttempt) -> bool) {
        for step in self.steps_mut() {
            if step.unconfirmed().is_some_and(&made_no_job) {
                step.state = StepState::Unsent;
            }
        }
    }

    /// Drops this run, if none of its steps was or may have been sent.
    pub fn drop_if_unsent(&mut self, number: RunNumber) {
        self.runs
            .retain(|run| run.number != number || !run.steps.iter().all(Step::is_unsent));
    }

    /// Ends `run` on the `finished` hosts, and with it what it resumed.
    pub fn close(&mut self, run: &Run, finished: &BTreeSet<Host>, now: Timestamp) {
        let done: HashSet<_> = run.steps.iter().map(|step| step.spec.digest()).collect();
        for stored in &mut self.runs {
            let mut hosts = finished.clone();
            for open in stored.unconfirmed() {
                hosts.remove(open.host());
            }
            if stored.key() == run.key() {
                stored.steps.retain(|step| !hosts.contains(&step.spec.host));
            } else {
                take_out_done(stored, &hosts, &done);
            }
            if !is_resumable(stored, now) {
                stored.steps.retain(|step| step.unconfirmed().is_some());
            }
        }
        self.runs.retain(|stored| !stored.steps.is_empty());
    }

    fn resumable(&self, now: Timestamp) -> impl Iterator<Item = &Run> {
        self.runs
            .iter()
            .rev()
            .filter(move |run| is_resumable(run, now))
    }

    fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step> {
        self.runs.iter_mut().flat_map(|run| &mut run.steps)
    }
}

/// `rerun @lr` may send what a run had left, and repeating that run's command must then not.
fn mark_sent_by_later_runs(run: &mut Run, submissions: &[Submission]) {
    if run.unsent().next().is_none() {
        return;
    }
    let later = submissions
        .iter()
        .filter(|sent| sent.run > Some(run.number) && sent.details.experiment == run.experiment);
    let mut jobs = later
        .map(|sent| (sent.spec.point_key(), sent.key()))
        .into_group_map();
    for step in run.steps.iter_mut().filter(|step| step.is_unsent()) {
        if let Some(alike) = jobs.get_mut(&step.spec.point_key())
            && let Some(position) = alike.iter().position(|job| job.host == step.spec.host)
        {
            step.state = StepState::Sent(alike.remove(position));
        }
    }
}

fn is_resumable(run: &Run, now: Timestamp) -> bool {
    now.duration_since(run.started_at) < RESUMABLE_FOR
}

/// Another command has sent the `done` jobs. If it left nothing to send, it has ended this run too.
fn take_out_done(stored: &mut Run, hosts: &BTreeSet<Host>, done: &HashSet<SpecDigest>) {
    let count_before = stored.steps.len();
    stored
        .steps
        .retain(|step| !hosts.contains(&step.spec.host) || !done.contains(&step.spec.digest()));
    // Format 1 did not keep a run's command, so any run may be its repetition.
    let was_resumed = stored.steps.len() < count_before || stored.command.is_none();
    let is_all_sent = stored.steps.iter().all(|step| step.sent_as().is_some());
    if was_resumed && is_all_sent && !stored.has_unlisted_steps {
        stored.steps.retain(|step| !hosts.contains(&step.spec.host));
    }
}
