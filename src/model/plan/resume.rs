//! Repeating an interrupted run sends only the rest.

use std::collections::HashMap;

use super::facts::Facts;
use super::run::{Need, Run, Step};
use crate::model::reference::JobKey;
use crate::model::slurm::job::State;
use crate::model::slurm::job_id::JobId;

/// Marks the steps of `run` that a stored run has sent, and points their children at the jobs.
pub(super) fn resume(run: &mut Run, facts: &Facts) {
    let mut stored = facts.outbox.resumable_steps(facts.now);
    let mut jobs_of_steps = HashMap::new();
    for step in &mut run.steps {
        for need in &mut step.needs {
            if let Need::Step(parent) = need
                && let Some(&number) = jobs_of_steps.get(parent)
            {
                *need = Need::Job(JobId::whole(number));
            }
        }
        if let Some(alike) = stored.get_mut(&step.spec.digest())
            && let Some(earlier) = take_counterpart(alike, step)
            && let Some(job) = earlier.sent_as()
            && still_counts(earlier, job, step, facts)
        {
            jobs_of_steps.insert(step.id, job.number);
            step.spec = earlier.spec.clone();
            step.state = earlier.state.clone();
            step.limit = earlier.limit;
        }
    }
}

/// A run may have the same job twice, in a chain or as reruns of two jobs. Each stands for one step.
fn take_counterpart<'a>(alike: &mut Vec<&'a Step>, step: &Step) -> Option<&'a Step> {
    let position = alike
        .iter()
        .position(|earlier| match (&earlier.repeats, &step.repeats) {
            (Some(theirs), Some(own)) => theirs == own,
            _ => true,
        })?;
    Some(alike.remove(position))
}

/// Whether `job`, which `earlier` became, is what `step` asks for.
fn still_counts(earlier: &Step, job: &JobKey, step: &Step, facts: &Facts) -> bool {
    if step.is_rerun_of(&job.reference())
        || earlier.spec.branch != step.spec.branch
        || earlier.spec.snapshot != step.spec.snapshot
    {
        return false;
    }
    let states = states_in_queue(job, facts);
    let is_listed = !states.is_empty();
    if is_listed && states.iter().all(|state| state.is_cancelled()) {
        return false;
    }
    // New code is most likely a fix, so the old job counts only if it is known to be well.
    let is_well = is_listed && !states.iter().any(|state| state.has_failed());
    earlier.spec.commit == step.spec.commit || is_well
}

fn states_in_queue<'a>(job: &JobKey, facts: &Facts<'a>) -> Vec<&'a State> {
    let Some(survey) = facts.surveys.get(&job.host) else {
        return Vec::new();
    };
    let rows = survey
        .listed_jobs()
        .iter()
        .filter(|row| row.belongs_to(job));
    rows.map(|row| &row.state).collect()
}
