//! What some lines of the journals come to.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::line::{JournalEntry, JournalLine, MadeJob};
use crate::model::names::Token;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::outbox::Outbox;
use crate::model::run::step::{Step, StepState};
use crate::model::run::submission::Submission;

pub struct JournalNews {
    /// Of attempts and jobs that are not open here, each with its outcome if that has come too.
    pub entries: Vec<JournalEntry>,
    /// The jobs of attempts that are open here.
    pub confirmed: Vec<Submission>,
    /// The attempts that are known to have made none.
    pub without_job: HashSet<Token>,
}

impl JournalNews {
    pub fn of(lines: Vec<JournalLine>, outbox: &Outbox) -> Self {
        let mut entries = Vec::new();
        let mut jobs = HashMap::new();
        let mut without_job = HashSet::new();
        for line in lines {
            match line {
                JournalLine::Header(_) => {}
                JournalLine::Job(job) => drop(jobs.insert(job.token.clone(), job)),
                JournalLine::NoJob(token) => drop(without_job.insert(token)),
                JournalLine::Entry(entry) => {
                    jobs.extend(job_of(&entry.step).map(|job| (job.token.clone(), job)));
                    entries.push(*entry);
                }
            }
        }
        without_job.retain(|token| !jobs.contains_key(token));

        let mut confirmed = Vec::new();
        let mut needless = without_job.clone();
        for open in outbox.unconfirmed() {
            needless.insert(open.token().clone());
            if let Some(job) = jobs.get(open.token()) {
                confirmed.push(open.submission(job.id.number, job.cluster.clone()));
            }
        }
        entries.retain(|entry| entry.step.token().is_none_or(|own| !needless.contains(own)));
        for entry in &mut entries {
            add_outcome(&mut entry.step, &jobs);
            entry.step.mark_as_of_other_machine();
        }
        let identity = |entry: &JournalEntry| (entry.step.token().cloned(), entry.step.job());
        Self {
            entries: entries.into_iter().unique_by(identity).collect(),
            confirmed,
            without_job,
        }
    }

    /// Those with an open attempt of which it says what came.
    pub fn runs_with_outcomes(&self, outbox: &Outbox) -> Vec<RunId> {
        let with_job = self
            .confirmed
            .iter()
            .filter_map(|sent| sent.job.token.as_ref());
        let known: HashSet<_> = with_job.chain(&self.without_job).collect();
        let has_one = |run: &&Run| run.unconfirmed().any(|open| known.contains(open.token()));
        let runs = outbox.runs.iter().filter(has_one);
        runs.map(|run| run.id.clone()).collect()
    }
}

fn job_of(step: &Step) -> Option<MadeJob> {
    let sent = step.sent()?;
    Some(MadeJob {
        token: sent.token.clone()?,
        id: sent.id.clone(),
        cluster: sent.cluster.clone(),
    })
}

fn add_outcome(step: &mut Step, jobs: &HashMap<Token, MadeJob>) {
    if let Some(open) = step.unconfirmed()
        && let Some(job) = jobs.get(open.token())
    {
        let sent = open.submission(job.id.number, job.cluster.clone());
        step.state = StepState::Sent(Box::new(sent.job));
    }
}
