//! What a run has on each cluster, and which of its points may go elsewhere.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use jiff::Timestamp;

use super::placing::{Cluster, Parcel, Placing};
use crate::model::names::Host;
use crate::model::plan::moving;
use crate::model::plan::select::Resend;
use crate::model::run::Run;
use crate::model::run::point::{Point, Points};
use crate::model::run::step::{Need, Step};
use crate::model::slurm::job::Job;
use crate::model::track::states::JobStates;

/// A job that waits for one of these would not start in free room, so it says nothing against room.
const REASONS_OF_ITS_OWN: [&str; 5] = [
    "None",
    "Dependency",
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

    /// Keeps the waiting parcels that `stays` is true of where they are.
    pub fn keep(&mut self, stays: impl Fn(&Parcel) -> bool) {
        for (host, cluster) in &mut self.placing.clusters {
            for parcel in cluster.waiting.iter_mut().filter(|parcel| stays(parcel)) {
                parcel.home = Some(host.clone());
            }
        }
    }

    fn add_chain(&mut self, chain: &[&Point], seen: &[Seen], resend: Resend) {
        let has_failed = seen.iter().any(|seen| seen.row.state.has_failed());
        let is_over = has_failed && resend == Resend::Nothing;
        let holder = seen.iter().find(|seen| is_over || !is_free_to_go(seen));
        let mut home = holder.map(|seen| seen.step.spec.host.clone());
        if chain
            .iter()
            .any(|point| waits_for_another_run(point.newest))
        {
            home = Some(chain[0].spec().host.clone());
        }
        let mut waiting = Vec::new();
        for seen in seen {
            self.add_row(&seen.step.spec.host, &seen.row);
            waiting.extend(seen.row.state.is_waiting().then_some(seen));
        }
        let mut due = chain.to_vec();
        due.retain(|point| {
            let mut own = seen.iter().filter(|seen| seen.step.point == *point.id);
            !is_over && (point.lacks_a_job() || own.any(|seen| seen.row.state.has_failed()))
        });
        // What has no job goes to the jobs that it belongs with. A later look may move them all.
        if let Some(first) = waiting.first() {
            let host = &first.step.spec.host;
            if !due.is_empty() {
                home = Some(host.clone());
            }
            self.cluster(host).waiting.push(Parcel {
                points: waiting
                    .iter()
                    .map(|seen| seen.step.point.clone())
                    .unique()
                    .collect(),
                jobs: waiting.iter().map(|seen| seen.row.id.count()).sum(),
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
        let wait = &mut self.cluster(host).prospect.wait_seconds;
        *wait = wait.iter().copied().chain(expected).min();
    }
}

/// The lanes of `--max` in which each cluster may have live jobs. A job with no lane takes them all.
pub fn live_lanes(run: &Run, is_live: impl Fn(&Step) -> bool) -> BTreeMap<&Host, BTreeSet<usize>> {
    let mut lanes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    let Some(count) = run.max.map(|max| max as usize) else {
        return lanes;
    };
    for step in &run.steps {
        let details = match (step.sent(), step.unconfirmed()) {
            (Some(sent), _) if is_live(step) => &sent.details,
            (_, Some(open)) => &open.attempt.details,
            _ => continue,
        };
        let own = lanes.entry(&step.spec.host).or_default();
        match details.lane {
            Some(lane) => own.extend([lane % count]),
            None => own.extend(0..count),
        }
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

fn is_free_to_go(Seen { step, row }: &Seen) -> bool {
    let waits_for_its_time = row.reason.as_deref() == Some("BeginTime");
    row.state.has_failed() || moving::can_move(row, step) && !row.is_held() && !waits_for_its_time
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
