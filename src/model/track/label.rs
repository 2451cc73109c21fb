//! What the history adds to one of Slurm's rows.

use std::collections::HashMap;

use crate::model::names::RunName;
use crate::model::reference::JobKey;
use crate::model::run::ids::RunId;
use crate::model::run::submission::Submission;
use crate::model::run::values::Values;
use crate::model::slurm::job::Job;

pub type Labels = HashMap<JobKey, Label>;

#[derive(Clone, Default)]
pub struct Label {
    pub values: Values,
    pub run_name: Option<RunName>,
    pub run: Option<RunId>,
    /// How often it may start again.
    pub continues: u32,
}

impl Label {
    pub fn of(sent: &Submission) -> Self {
        Self {
            values: sent.spec.env.clone(),
            run_name: sent.spec.run_name.clone(),
            run: sent.job.details.run.clone(),
            continues: sent.spec.continues,
        }
    }

    /// From 1. `None` for a job without `--continue`, and for one that ct knows from accounting alone.
    pub fn part_of(&self, job: &Job) -> Option<u32> {
        let is_known = job.state.is_live() || job.restart_count() > 0;
        (self.continues > 0 && is_known).then_some(job.restart_count().saturating_add(1))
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
