//! What a run has on each cluster, and which of its points may go elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use jiff::Timestamp;

use super::placing::{Cluster, Parcel, Placing};
use crate::model::names::Host;
use crate::model::plan::moving;
use crate::model::plan::select::Resend;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::point::{Point, Points};
use crate::model::run::step::{Need, Step};
use crate::model::slurm::job::Job;
use crate::model::track::states::JobStates;

/// A job that waits for one of these would not start in free room, so it says nothing against room.
const REASONS_OF_ITS_OWN: [&str; 7] = [
    "None",
    "Dependency",
    "DependencyNeverSatisfied",
    "JobArrayTaskLimit",
    "BeginTime",
    "JobHeldUser",
    "JobHeldAdmin",
];

pub struct Load {
    /// No cluster takes jobs yet.
    pub placing: Placing,
    /// Where the run's jobs wait their turn, so that no more could start now.
    pub full: BTreeSet<Host>,
}

/// One of Slurm's rows for a point's newest try.
struct Seen<'a> {
    step: &'a Step,
    row: Job,
}

impl Load {
    /// With `Resend::Failed`, a failed point counts as one that has no job.
    pub fn of(run: &Run, states: &JobStates, resend: Resend) -> Self {
        let mut load = Self {
            placing: Placing {
                clusters: BTreeMap::new(),
                loose: Vec::new(),
                job_seconds: None,
                max: run.max,
            },
            full: BTreeSet::new(),
        };
        let points = run.points();
        let mut rows = Vec::new();
        for chain in chains(&points) {
            let Some(seen) = rows_of(&chain, states) else {
                continue;
            };
            load.add_chain(&chain, &seen, resend);
            rows.extend(seen.into_iter().map(|seen| seen.row));
        }
        load.placing.job_seconds = job_seconds(&rows);
        for (host, lanes) in live_lanes(run, |step| may_be_live(step, states)) {
            load.cluster(host).lanes = lanes.len();
        }
        load
    }

    pub fn cluster(&mut self, host: &Host) -> &mut Cluster {
        self.placing.clusters.entry(host.clone()).or_default()
    }

    /// Whether any point could get another cluster.
    pub fn has_choice(&self) -> bool {
        let mut waiting = self
            .placing
            .clusters
            .values()
            .flat_map(|cluster| &cluster.waiting);
        !self.placing.loose.is_empty() || waiting.any(|parcel| parcel.home.is_none())
    }

    /// The run's own jobs say all that the cluster could, or `--max` allows it no more.
    pub fn needs_no_prospect(&self, host: &Host) -> bool {
        let Some(cluster) = self.placing.clusters.get(host) else {
            return false;
        };
        let lanes: usize = self.placing.clusters.values().map(|own| own.lanes).sum();
        let is_at_max = self.placing.max.is_some_and(|max| lanes >= max as usize);
        let has_slots = !cluster.running.is_empty() || cluster.is_wait_of_own_job;
        has_slots && (self.full.contains(host) || is_at_max) || is_at_max && cluster.lanes == 0
    }

    /// Such points still take up their clusters, but get no destination.
    pub fn leave_out(&mut self, is_meant: impl Fn(&PointId) -> bool) {
        for parcel in &mut self.placing.loose {
            parcel.points.retain(|point| !is_meant(point));
        }
        self.placing
            .loose
            .retain(|parcel| !parcel.points.is_empty());
        self.forbid_moves_of(is_meant);
    }

    pub fn forbid_moves(&mut self) {
        self.forbid_moves_of(|_| true);
    }

    pub fn forbid_moves_of(&mut self, is_meant: impl Fn(&PointId) -> bool) {
        for (host, cluster) in &mut self.placing.clusters {
            for parcel in &mut cluster.waiting {
                if parcel.points.iter().any(&is_meant) {
                    parcel.home = Some(host.clone());
                }
            }
        }
    }

    fn add_chain(&mut self, chain: &[&Point], seen: &[Seen], resend: Resend) {
        for seen in seen {
            self.add_row(&seen.step.spec.host, &seen.row);
        }
        let has_failed = |point: &Point| {
            let mut own = seen.iter().filter(|seen| seen.step.point == *point.id);
            own.any(|seen| seen.row.state.has_failed())
        };
        let stays_failed =
            |point: &&Point| resend == Resend::Nothing && has_failed(point) && !point.lacks_a_job();
        let is_broken = chain.iter().any(stays_failed);
        let mut due = chain.to_vec();
        due.retain(|point| !is_broken && (point.lacks_a_job() || has_failed(point)));
        let home = home_of(chain, seen, is_broken || !due.is_empty());

        let waiting = seen.iter().filter(|seen| seen.row.state.is_waiting());
        if let Some(first) = waiting.clone().next() {
            self.cluster(&first.step.spec.host).waiting.push(Parcel {
                points: waiting
                    .clone()
                    .map(|seen| seen.step.point.clone())
                    .unique()
                    .collect(),
                jobs: waiting.map(|seen| seen.row.id.count()).sum(),
                home: home.clone(),
            });
        }
        if !due.is_empty() {
            self.placing.loose.push(Parcel {
                points: due.iter().map(|point| point.id.clone()).collect(),
                jobs: due
                    .iter()
                    .map(|point| point.newest.indexes().len().max(1))
                    .sum(),
                home,
            });
        }
    }

    fn add_row(&mut self, host: &Host, row: &Job) {
        if row.state.is_running() {
            self.cluster(host)
                .running
                .push(row.elapsed_seconds.unwrap_or(0));
        }
        let reason = row.reason.as_deref().unwrap_or("None");
        if !row.state.is_waiting() || REASONS_OF_ITS_OWN.contains(&reason) {
            return;
        }
        self.full.insert(host.clone());
        let seconds_until =
            |start: Timestamp| start.duration_since(Timestamp::now()).as_secs().max(0);
        let expected = row
            .expected_start()
            .map(|start| seconds_until(start).unsigned_abs());
        let cluster = self.cluster(host);
        cluster.is_wait_of_own_job |= expected.is_some();
        let wait = &mut cluster.prospect.wait_seconds;
        *wait = wait.iter().copied().chain(expected).min();
    }
}

/// The lanes of `--max` in which each cluster may have live jobs. Each is on one cluster, even if
/// jobs from before the limit, which hold up all lanes, are on several.
pub fn live_lanes(run: &Run, is_live: impl Fn(&Step) -> bool) -> BTreeMap<&Host, BTreeSet<usize>> {
    let Some(count) = run.max.map(|max| max as usize) else {
        return BTreeMap::new();
    };
    let mut holders = BTreeMap::new();
    let mut without_lane = BTreeSet::new();
    for step in &run.steps {
        let details = match (step.sent(), step.unconfirmed()) {
            (Some(sent), _) if is_live(step) => &sent.details,
            (_, Some(open)) => &open.attempt.details,
            _ => continue,
        };
        match details.lane {
            Some(lane) => drop(holders.insert(lane % count, &step.spec.host)),
            None => drop(without_lane.insert(&step.spec.host)),
        }
    }
    for (lane, &host) in (0..count).zip(without_lane.iter().cycle()) {
        holders.entry(lane).or_insert(host);
    }
    let mut lanes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (lane, host) in holders {
        lanes.entry(host).or_default().insert(lane);
    }
    lanes
}

pub fn may_be_live(step: &Step, states: &JobStates) -> bool {
    let rows = step.job().and_then(|job| states.rows_of(&job));
    rows.is_none_or(|rows| rows.iter().any(|row| row.state.is_live()))
}

/// The points, with those that wait for one another together.
fn chains<'a>(points: &'a Points<'a>) -> Vec<Vec<&'a Point<'a>>> {
    let mut chains: Vec<Vec<&Point>> = Vec::new();
    let mut positions = HashMap::new();
    for point in points.iter() {
        let mut needs = point.newest.needs.iter().chain(&point.newest.waived);
        let of_parent = needs.find_map(|need| match need {
            Need::Point(id) => positions.get(id).copied(),
            Need::Job(_) => None,
        });
        let position = of_parent.unwrap_or(chains.len());
        if position == chains.len() {
            chains.push(Vec::new());
        }
        chains[position].push(point);
        positions.insert(point.id, position);
    }
    chains
}

/// `None` if a job may be on its way, or its cluster did not answer.
fn rows_of<'a>(chain: &[&Point<'a>], states: &JobStates) -> Option<Vec<Seen<'a>>> {
    let mut seen = Vec::new();
    for point in chain {
        if point.is_unconfirmed() {
            return None;
        }
        for tried in point.tries() {
            let (step, rows) = (tried.step, states.rows_of(&tried.job)?);
            seen.extend(rows.into_iter().map(|row| Seen { step, row }));
        }
    }
    Some(seen)
}

/// Where a chain must stay. One that `has_gaps` is made whole where it waits, and may move later.
fn home_of(chain: &[&Point], seen: &[Seen], has_gaps: bool) -> Option<Host> {
    if chain
        .iter()
        .any(|point| waits_for_another_run(point.newest))
    {
        return Some(chain[0].spec().host.clone());
    }
    let mut not_failed = seen.iter().filter(|seen| !seen.row.state.has_failed());
    let holder = not_failed.find(|seen| has_gaps || !is_free_to_go(seen))?;
    Some(holder.step.spec.host.clone())
}

/// A job has no reason until the scheduler has seen it, and may well start then.
fn is_free_to_go(Seen { step, row }: &Seen) -> bool {
    let reason = row.reason.as_deref().unwrap_or("None");
    moving::can_move(row, step) && !row.is_held() && !matches!(reason, "None" | "BeginTime")
}

fn waits_for_another_run(step: &Step) -> bool {
    step.needs.iter().any(|need| matches!(need, Need::Job(_)))
}

/// The mean of those that have completed, or else their limit.
fn job_seconds(rows: &[Job]) -> Option<u64> {
    let completed = rows.iter().filter(|row| row.state.has_completed());
    let times = completed
        .filter_map(|row| row.elapsed_seconds)
        .collect_vec();
    let mean = times.iter().sum::<u64>().checked_div(times.len() as u64);
    mean.or_else(|| rows.iter().find_map(|row| row.limit_seconds))
}
