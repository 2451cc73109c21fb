//! `ct st @lr`: only the jobs of some runs.

use std::collections::HashSet;

use super::label::Labels;
use crate::model::names::Host;
use crate::model::reference::{JobKey, JobRef};
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::slurm::job::Job;

/// With no runs, it keeps every job.
#[derive(Default)]
pub struct RunFilter {
    runs: Vec<RunId>,
    pub newest_tries: Vec<JobRef>,
    all_tries: HashSet<JobKey>,
}

impl RunFilter {
    pub fn of(runs: &[Run]) -> Self {
        let mut filter = Self::default();
        for run in runs {
            filter.runs.push(run.id.clone());
            let newest = run.newest_tries().into_iter().map(|job| job.reference);
            filter.newest_tries.extend(newest);
            for step in &run.steps {
                filter
                    .all_tries
                    .extend(step.sent().map(|job| job.key(&step.spec.host)));
            }
        }
        filter
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Also a job that is sent while the filter is in use.
    pub fn keeps(&self, host: &Host, job: &Job, labels: &Labels) -> bool {
        if self.is_empty() {
            return true;
        }
        let key = job.key(host);
        if self.all_tries.contains(&key) {
            return self
                .newest_tries
                .iter()
                .any(|newest| newest.id.overlap(&job.id).is_some() && newest.host == *host);
        }
        labels
            .get(&key)
            .and_then(|label| label.run.as_ref())
            .is_some_and(|run| self.runs.contains(run))
    }
}
