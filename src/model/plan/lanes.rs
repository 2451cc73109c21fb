//! `--max K`: on each cluster the jobs stand in K lanes, and each waits for the end of the last few
//! before it. A cancelled job counts as ended at once, so the one before would not be enough, and
//! all of them would be too many for the controller.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::facts::{Facts, Survey};
use super::job::{Limit, PlannedJob};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::run::Run;
use crate::model::run::step::Step;
use crate::model::run::submission::SentJob;
use crate::model::slurm::job_id::JobNumber;
use crate::model::spread::load;

/// How many jobs a job waits for, not counting those that Slurm may cancel by itself.
const JOBS_WAITED_FOR: usize = 8;

pub const CANNOT_COMBINE: &str =
    "its own --dependency has a ?, which cannot be combined with another";

/// The jobs of each lane that may still be live.
pub type Lanes = Vec<Vec<JobNumber>>;

/// In a spread run, a lane is on one cluster at a time. Each keeps those that have live jobs there,
/// and a free one goes to the cluster with the most new jobs for each of its lanes.
pub(super) fn share_out(
    jobs: &[PlannedJob],
    max: u32,
    run: &Run,
    facts: &Facts,
) -> BTreeMap<Host, BTreeSet<usize>> {
    if !run.is_spread() {
        return BTreeMap::new();
    }
    let is_live = |step: &Step| match step.sent().zip(facts.surveys.get(&step.spec.host)) {
        Some((sent, survey)) => may_be_live(sent, &step.spec.host, survey),
        None => load::may_be_live(step, facts.states),
    };
    let taken = load::live_lanes(run, is_live);
    let counts = jobs.iter().counts_by(|job| &job.step.spec.host);
    let own_lanes = |host: &Host| taken.get(host).cloned().unwrap_or_default();
    let mut shares: BTreeMap<_, _> = counts
        .keys()
        .map(|&host| (host.clone(), own_lanes(host)))
        .collect();
    for lane in (0..max as usize).filter(|lane| taken.values().all(|own| !own.contains(lane))) {
        let neediest = shares
            .iter_mut()
            .max_by_key(|(host, own)| (own.is_empty(), counts[host] / own.len().max(1)));
        if let Some((_, own)) = neediest {
            own.insert(lane);
        }
    }
    shares
}

/// Gives a lane to each of `jobs`, which are for one host, and returns what they go behind. With a
/// `share`, only those lanes are the host's.
pub(super) fn assign(
    jobs: &mut [&mut PlannedJob],
    max: u32,
    share: Option<&BTreeSet<usize>>,
    run: &Run,
    host: &Host,
    survey: &Survey,
) -> Result<Lanes> {
    let points = run.steps.iter().chain(jobs.iter().map(|job| &job.step));
    let is_one_array = points.map(|step| &step.point).all_equal()
        && jobs.iter().all(|job| job.step.tasks.is_some())
        && share.is_none_or(|own| own.len() == max as usize);
    let mut lanes = vec![Vec::new(); if is_one_array { 1 } else { max as usize }];
    for step in run.steps.iter().filter(|step| step.spec.host == *host) {
        if let Some(sent) = step.sent().filter(|sent| may_be_live(sent, host, survey)) {
            add_to_lanes(&mut lanes, sent);
        }
    }
    let mut added: Vec<Vec<usize>> = vec![Vec::new(); lanes.len()];
    for position in 0..jobs.len() {
        check(jobs[position])?;
        let is_own = |lane: &usize| is_one_array || share.is_none_or(|own| own.contains(lane));
        let own = (0..lanes.len()).filter(is_own);
        let shortest = own.min_by_key(|&lane| lanes[lane].len() + added[lane].len());
        let lane = shortest.unwrap_or(0);
        let before = added[lane].iter().map(|&other| &*jobs[other]);
        let reach = reach_of(jobs[position], before);
        added[lane].push(position);
        jobs[position].limit = Some(Limit {
            lane,
            reach,
            tasks_at_once: if is_one_array { max } else { 1 },
        });
    }
    Ok(lanes)
}

/// Slurm cancels a job whose parent fails, so one with other parents cannot be relied on. The
/// first jobs wait for all of their lane, since earlier commands may have had other lanes.
fn reach_of<'a>(
    job: &PlannedJob,
    before: impl DoubleEndedIterator<Item = &'a PlannedJob>,
) -> Option<usize> {
    let mut reliable = 0;
    for (passed, other) in before.rev().enumerate() {
        if other
            .parents
            .iter()
            .all(|parent| job.parents.contains(parent))
        {
            reliable += 1;
        }
        if reliable == JOBS_WAITED_FOR {
            return Some(passed + 1);
        }
    }
    None
}

/// Nothing holds back a job that has no lane, so every lane waits for it.
fn add_to_lanes(lanes: &mut Lanes, sent: &SentJob) {
    let count = lanes.len();
    for (index, lane) in lanes.iter_mut().enumerate() {
        if sent.details.lane.is_none_or(|own| own % count == index) {
            lane.push(sent.id.number);
        }
    }
}

fn may_be_live(sent: &SentJob, host: &Host, survey: &Survey) -> bool {
    let Ok(rows) = &survey.queue else {
        return true;
    };
    let key = sent.key(host);
    rows.iter()
        .any(|row| row.belongs_to(&key) && row.state.is_live() && sent.is_shown_by(row))
}

pub(super) fn no_lane_error(run: &Run, host: &Host) -> Error {
    let message = format!(
        "its jobs were not sent, since other clusters have all that --max allows {}",
        run.id
    );
    let hint = "repeat this once those jobs have ended, or add a higher --max";
    Error::new(ErrorKind::Dependency, message)
        .hint(hint)
        .on(host)
}

fn check(job: &PlannedJob) -> Result<()> {
    let directives = &job.directives;
    let is_several = |names: &String| names.contains(',') || names == "all";
    let why = if directives.depends_on_any_of() {
        CANNOT_COMBINE
    } else if directives.clusters.as_ref().is_some_and(is_several) {
        "its --clusters may spread the jobs over several clusters"
    } else {
        return Ok(());
    };
    let path = &job.step.spec.path;
    Err(Error::usage(format!("--max cannot limit {path}: {why}")))
}
