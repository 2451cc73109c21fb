//! Keeps the labels of one host's jobs through a watch, and reads the history only for new ones.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobNumber;
use crate::model::track::label::Labels;
use crate::store::history::History;

/// A run is recorded when its last job is sent, so a young job may still get a label.
const TIME_TO_RECORD: SignedDuration = SignedDuration::from_mins(10);

#[derive(Default)]
pub struct Labeller {
    pub labels: Labels,
    /// Jobs that have their label, or never will.
    decided: HashSet<JobNumber>,
}

impl Labeller {
    /// Returns the labels that it has added.
    pub fn add(&mut self, history: &History, jobs: &[Job]) -> Labels {
        let is_open = |job: &&Job| !self.decided.contains(&job.id.number);
        let open: Vec<&Job> = jobs.iter().filter(is_open).collect();
        let Ok(found) = history.labels(open.iter().copied()) else {
            return Labels::new();
        };
        let old = open.iter().filter(|job| is_old(job));
        self.decided.extend(old.map(|job| job.id.number));
        self.decided.extend(found.keys().map(|key| key.number));
        self.labels.extend(found.clone());
        found
    }
}

fn is_old(job: &Job) -> bool {
    job.submitted_at
        .is_none_or(|at| Timestamp::now().duration_since(at) > TIME_TO_RECORD)
}
