//! What the clusters said about some jobs, just before a run is planned or shown.

use std::collections::HashMap;

use crate::model::reference::{JobKey, JobRef, NamedJob};
use crate::model::run::point::Point;
use crate::model::slurm::job::Job;

#[derive(Default)]
pub struct JobStates {
    /// By whole job. A job is missing if its cluster was not asked, or did not answer.
    rows: HashMap<NamedJob, Vec<Job>>,
    /// For a parent that did not succeed, the tries that have taken its place in its run.
    pub later_tries: HashMap<NamedJob, Vec<NamedJob>>,
    /// Before a move: the jobs that wait for each job.
    pub children: HashMap<JobKey, Vec<JobRef>>,
}

impl JobStates {
    pub fn insert(&mut self, job: &NamedJob, rows: Vec<Job>) {
        self.rows.insert(job.whole(), rows);
    }

    pub fn add(&mut self, other: Self) {
        self.rows.extend(other.rows);
    }

    pub fn remove(&mut self, job: &NamedJob) {
        self.rows.remove(&job.whole());
    }

    /// `None` if nothing is known of it.
    pub fn rows_of(&self, job: &NamedJob) -> Option<Vec<Job>> {
        let rows = self.rows.get(&job.whole())?.iter();
        let narrowed = rows.filter_map(|row| row.narrowed_to(&job.reference.id));
        Some(narrowed.collect())
    }

    /// Those that are known of the point's newest tries.
    pub fn rows_of_point(&self, point: &Point) -> Vec<Job> {
        let mut rows = Vec::new();
        for tried in point.tries() {
            rows.extend(self.rows_of(&tried.job).unwrap_or_default());
        }
        rows
    }

    pub fn any_row(&self, job: &NamedJob, is_so: impl Fn(&Job) -> bool) -> bool {
        self.rows_of(job).unwrap_or_default().iter().any(is_so)
    }

    /// It has ended in another way than by completing, or how it has ended is unknown.
    pub fn has_not_succeeded(&self, job: &NamedJob) -> bool {
        self.any_row(job, |row| row.state.has_failed() || row.state.is_unknown())
    }
}
