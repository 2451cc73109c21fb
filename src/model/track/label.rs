//! What the history adds to one of Slurm's rows.

use std::collections::HashMap;

use crate::model::names::RunName;
use crate::model::plan::experiment::ExperimentId;
use crate::model::plan::grid::Point;
use crate::model::plan::submission::Submission;
use crate::model::reference::JobKey;
use crate::model::slurm::job::Job;

pub type Labels = HashMap<JobKey, Label>;

#[derive(Clone, Default)]
pub struct Label {
    pub values: Point,
    pub run_name: Option<RunName>,
    pub experiment: Option<ExperimentId>,
    /// How often it may start again.
    pub continues: u32,
}

impl Label {
    pub fn of(sent: &Submission) -> Self {
        Self {
            values: sent.spec.env.clone(),
            run_name: sent.spec.run_name.clone(),
            experiment: sent.details.experiment.clone(),
            continues: sent.spec.continues,
        }
    }

    /// From 1. `None` for a job without `--continue`, and for one that ct knows from accounting alone.
    pub fn part_of(&self, job: &Job) -> Option<u32> {
        let is_known = job.state.is_live() || job.restarts > 0;
        (self.continues > 0 && is_known).then_some(job.restarts.saturating_add(1))
    }

    /// `part 2 of 4`
    pub fn part_in_words(&self, job: &Job) -> Option<String> {
        Some(format!(
            "part {} of {}",
            self.part_of(job)?,
            self.continues + 1
        ))
    }
}
