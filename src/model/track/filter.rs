//! `ct st @lr`: only the jobs of some runs.

use std::collections::HashSet;

use super::label::Labels;
use crate::model::names::Host;
use crate::model::plan::experiment::{Experiment, ExperimentId};
use crate::model::reference::{JobKey, JobRef};
use crate::model::slurm::job::Job;

/// With no runs, it keeps every job.
#[derive(Default)]
pub struct RunFilter {
    runs: Vec<ExperimentId>,
    pub newest_tries: Vec<JobRef>,
    all_tries: HashSet<JobKey>,
}

impl RunFilter {
    pub fn of(experiments: &[Experiment]) -> Self {
        Self {
            runs: experiments
                .iter()
                .map(|experiment| experiment.id.clone())
                .collect(),
            newest_tries: experiments
                .iter()
                .flat_map(Experiment::references)
                .collect(),
            all_tries: experiments
                .iter()
                .flat_map(Experiment::jobs)
                .cloned()
                .collect(),
        }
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
            .and_then(|label| label.experiment.as_ref())
            .is_some_and(|run| self.runs.contains(run))
    }
}
