//! The GPU time of a run, with every try counted.

use std::fmt;

use super::kept::RunResults;
use crate::model::run::Run;
use crate::model::run::spec::JobSpec;
use crate::model::slurm::job::Job;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub gpu_hours: f64,
    /// Of some job, the time or the GPUs are not known.
    pub is_lower_bound: bool,
}

impl Cost {
    pub fn of(run: &Run, results: &RunResults) -> Self {
        let mut cost = Self::default();
        for step in &run.steps {
            cost.is_lower_bound |= step.unconfirmed().is_some();
            let Some(job) = step.job() else {
                continue;
            };
            let rows = results.of_job(&job);
            cost.is_lower_bound |= rows.is_empty();
            for row in rows
                .iter()
                .filter(|row| row.job.gpus != Some(0) && row.job.may_have_written())
            {
                cost.is_lower_bound |= row.is_stale;
                match row.job.gpus.zip(seconds_of(&row.job, &step.spec)) {
                    Some((gpus, seconds)) => {
                        cost.gpu_hours += gpus as f64 * seconds as f64 / 3600.0
                    }
                    None => cost.is_lower_bound = true,
                }
            }
        }
        cost
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let at_least = if self.is_lower_bound { "at least " } else { "" };
        write!(out, "{at_least}{:.2}", self.gpu_hours)
    }
}

/// Slurm counts each part of `--continue` anew, and an earlier one ran for about its limit.
pub fn seconds_of(job: &Job, spec: &JobSpec) -> Option<u64> {
    let earlier_parts = u64::from(job.restart_count().min(spec.continues));
    let earlier = job.limit_seconds.unwrap_or(0).saturating_mul(earlier_parts);
    Some(job.elapsed_seconds?.saturating_add(earlier))
}
