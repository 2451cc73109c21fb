//! `--max K`: the jobs stand in K lanes, and each waits for the end of all before it in its lane.
//! Waiting for only the one before would let two run once that one is cancelled.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::dependency::CANNOT_COMBINE;
use super::facts::Facts;
use super::planner::Plan;
use super::run::Step;
use super::submission::Submission;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::slurm::job_id::JobNumber;

/// The jobs of each lane that may still be live.
pub type Lanes = Vec<Vec<JobNumber>>;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Limit {
    pub lane: usize,
    /// For an array. Above 1, it has all lanes to itself.
    pub tasks_at_once: u32,
}

impl Limit {
    /// `None` for a job that takes all lanes.
    pub fn own_lane(self) -> Option<usize> {
        (self.tasks_at_once == 1).then_some(self.lane)
    }
}

pub(super) fn assign(plan: &mut Plan, facts: &Facts) -> Result<()> {
    let Some(max) = plan.experiment.max else {
        return Ok(());
    };
    let Some(host) = only_host(plan)? else {
        return Ok(());
    };
    let points = plan.experiment.points.iter().map(|point| &point.id);
    let is_one_point = points
        .chain(plan.run.steps.iter().filter_map(|step| step.point.as_ref()))
        .all_equal();
    let is_one_array = is_one_point
        && plan
            .run
            .unsent()
            .all(|step| step.directives.array.is_some());

    let mut lanes = vec![Vec::new(); if is_one_array { 1 } else { max as usize }];
    let tries = plan.experiment.points.iter().flat_map(|point| &point.tries);
    let resumed: Vec<_> = plan.run.steps.iter().filter_map(Step::sent_as).collect();
    let resumed = facts
        .resumed_jobs
        .iter()
        .filter(|sent| resumed.contains(&&sent.key()));
    for sent in tries
        .chain(resumed)
        .filter(|sent| may_be_live(sent, &host, facts))
    {
        add_to_lanes(&mut lanes, sent);
    }
    let mut lengths: Vec<_> = lanes.iter().map(Vec::len).collect();
    for step in plan.run.steps.iter_mut().filter(|step| step.is_unsent()) {
        check(step)?;
        let lane = lengths.iter().position_min().unwrap_or(0);
        lengths[lane] += 1;
        step.limit = Some(Limit {
            lane,
            tasks_at_once: if is_one_array { max } else { 1 },
        });
    }
    plan.lanes = lanes;
    Ok(())
}

/// Nothing holds back a job that has no lane, so every lane waits for it.
fn add_to_lanes(lanes: &mut Lanes, sent: &Submission) {
    let count = lanes.len();
    for (index, lane) in lanes.iter_mut().enumerate() {
        if sent.details.lane.is_none_or(|own| own % count == index)
            && !lane.contains(&sent.id.number)
        {
            lane.push(sent.id.number);
        }
    }
}

fn only_host(plan: &Plan) -> Result<Option<Host>> {
    let hosts = plan
        .run
        .unsent()
        .map(|step| step.spec.host.clone())
        .unique();
    hosts.at_most_one().map_err(|_| {
        Error::usage("--max works within one cluster, since Slurm keeps the limit")
            .hint("send to each cluster on its own")
    })
}

fn may_be_live(sent: &Submission, host: &Host, facts: &Facts) -> bool {
    let queue = facts
        .surveys
        .get(host)
        .and_then(|survey| survey.queue.as_ref().ok());
    sent.spec.host == *host
        && queue.is_none_or(|rows| {
            rows.iter()
                .any(|row| row.id.number == sent.id.number && row.state.is_live())
        })
}

fn check(step: &Step) -> Result<()> {
    let directives = &step.directives;
    let why = if directives.depends_on_any_of() {
        CANNOT_COMBINE
    } else if directives
        .clusters
        .as_ref()
        .is_some_and(|names| names.contains(',') || names == "all")
    {
        "its --clusters may spread the jobs over several clusters"
    } else {
        return Ok(());
    };
    Err(Error::usage(format!(
        "--max cannot limit {}: {why}",
        step.spec.path
    )))
}
