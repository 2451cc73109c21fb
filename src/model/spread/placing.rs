//! Gives each parcel to the cluster that is expected to start it first.
//!
//! A cluster is seen as the slots that the run has there: one for each of its running jobs, and one
//! for each job that could start now. A slot passes to the run's next job when its job ends.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use itertools::Itertools;

use crate::model::names::Host;
use crate::model::run::ids::PointId;

/// A move costs the job its place in the queue, and the estimates are rough.
const LEAST_GAIN_SECONDS: u64 = 30;

/// For jobs with no limit, of which none has completed.
const USUAL_JOB_SECONDS: u64 = 3600;

/// Points that stay together: one, or a chain.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parcel {
    pub points: Vec<PointId>,
    /// With each task of an array.
    pub jobs: usize,
    /// Where it must stay, since a part of it has begun there or cannot move.
    pub home: Option<Host>,
}

/// What a cluster says of one more job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Prospect {
    /// How many could start now.
    pub room: usize,
    /// Slurm's estimate.
    pub wait_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub prospect: Prospect,
    /// Otherwise the estimate is for a new job, and those that wait may start long before it.
    pub is_wait_of_own_job: bool,
    /// For how many seconds each of the run's running jobs has run.
    pub running: Vec<u64>,
    /// In the order in which they were sent.
    pub waiting: Vec<Parcel>,
    /// The lanes of `--max` that have live jobs there.
    pub lanes: usize,
    pub takes_jobs: bool,
}

pub struct Placing {
    pub clusters: BTreeMap<Host, Cluster>,
    /// Those that have no job.
    pub loose: Vec<Parcel>,
    /// How long one job takes.
    pub job_seconds: Option<u64>,
    pub max: Option<u32>,
}

pub type Destinations = BTreeMap<PointId, Host>;

/// One cluster, as the parcels are given out.
struct Timeline<'a> {
    host: &'a Host,
    /// In how many seconds each is free.
    slots: BinaryHeap<Reverse<u64>>,
    /// The waiting parcels that may move, each with its start.
    movable: Vec<(&'a Parcel, u64)>,
    takes_jobs: bool,
    jobs: usize,
    /// Its starts are only the latest that can be, so nothing but free room is sure to beat them.
    is_vague: bool,
}

impl Placing {
    /// For the loose parcels that some cluster takes, and the waiting ones that gain by a move.
    pub fn destinations(&self) -> Destinations {
        let mut timelines = self.timelines();
        let mut destinations = Destinations::new();
        for parcel in &self.loose {
            let mut allowed = timelines.iter_mut().collect_vec();
            allowed.retain(|own| {
                own.takes_jobs && parcel.home.as_ref().is_none_or(|home| home == own.host)
            });
            if let Some(timeline) = allowed.into_iter().min_by_key(|own| own.rank()) {
                timeline.add(parcel, self.job_seconds());
                add_points(&mut destinations, parcel, timeline.host);
            }
        }
        while let Some((parcel, host)) = self.next_move(&mut timelines) {
            add_points(&mut destinations, parcel, host);
        }
        destinations
    }

    /// Of the parcel that would start last. A cluster gives parcels away or takes them, never both.
    fn next_move<'a>(&self, timelines: &mut [Timeline<'a>]) -> Option<(&'a Parcel, &'a Host)> {
        let from = timelines
            .iter()
            .position_max_by_key(|own| own.movable.last().map(|(_, start)| *start))?;
        let (parcel, old_start) = timelines[from].movable.pop()?;
        timelines[from].takes_jobs = false;
        let is_vague = timelines[from].is_vague;
        let open = timelines.iter_mut().filter(|own| own.takes_jobs);
        let to = open.min_by_key(|own| own.rank())?;
        let gain = old_start.checked_sub(to.next_start()?)?;
        if is_vague && gain < old_start || gain < LEAST_GAIN_SECONDS.max(self.job_seconds() / 4) {
            return None;
        }
        to.movable.clear();
        to.add(parcel, self.job_seconds());
        Some((parcel, to.host))
    }

    fn job_seconds(&self) -> u64 {
        self.job_seconds.unwrap_or(USUAL_JOB_SECONDS).max(1)
    }

    fn timelines(&self) -> Vec<Timeline<'_>> {
        let mut timelines = Vec::new();
        for ((host, cluster), slots) in self.clusters.iter().zip(self.all_slots()) {
            let mut timeline = Timeline {
                host,
                takes_jobs: cluster.takes_jobs && (self.max.is_none() || !slots.is_empty()),
                slots: slots.into_iter().map(Reverse).collect(),
                movable: Vec::new(),
                jobs: 0,
                is_vague: cluster.running.is_empty() && !cluster.is_wait_of_own_job,
            };
            for parcel in &cluster.waiting {
                let start = timeline.next_start().filter(|_| parcel.home.is_none());
                timeline.movable.extend(start.map(|start| (parcel, start)));
                timeline.add(parcel, self.job_seconds());
            }
            timelines.push(timeline);
        }
        timelines
    }

    /// Under `--max`, a cluster keeps the lanes that it has, and the free ones go to the earliest slots.
    /// But first each cluster gets one that a chain is bound to.
    fn all_slots(&self) -> Vec<Vec<u64>> {
        let clusters = self.clusters.values();
        let mut all = clusters.map(|cluster| self.slots_of(cluster)).collect_vec();
        let Some(max) = self.max else {
            return all;
        };
        let mut free_lanes = max as usize;
        let mut spare = Vec::new();
        for (position, (host, cluster)) in self.clusters.iter().enumerate() {
            free_lanes = free_lanes.saturating_sub(cluster.lanes);
            let kept = cluster.lanes.min(all[position].len());
            let is_a_home = self
                .loose
                .iter()
                .any(|parcel| parcel.home.as_ref() == Some(host));
            for (turn, start) in all[position].split_off(kept).into_iter().enumerate() {
                let can_do_without = !is_a_home || kept + turn > 0;
                spare.extend(
                    cluster
                        .takes_jobs
                        .then_some((can_do_without, start, turn, position)),
                );
            }
        }
        for (_, start, _, position) in spare.into_iter().sorted().take(free_lanes) {
            all[position].push(start);
        }
        all
    }

    /// Those of running jobs first. With no job and no room, Slurm's estimate promises only one.
    fn slots_of(&self, cluster: &Cluster) -> Vec<u64> {
        let time_left = |used: &u64| {
            self.job_seconds()
                .saturating_sub(*used)
                .max(self.job_seconds() / 10)
        };
        let mut slots = cluster.running.iter().map(time_left).collect_vec();
        slots.resize(slots.len() + cluster.prospect.room, 0);
        if slots.is_empty() {
            slots.extend(cluster.prospect.wait_seconds);
        }
        slots
    }
}

impl Timeline<'_> {
    /// `None` if it is unknown.
    fn next_start(&self) -> Option<u64> {
        self.slots.peek().map(|Reverse(start)| *start)
    }

    /// The earliest first, and of those the one with the fewest jobs for its slots.
    fn rank(&self) -> (u64, usize) {
        let start = self.next_start().unwrap_or(u64::MAX);
        (start, self.jobs * 1000 / self.slots.len().max(1))
    }

    fn add(&mut self, parcel: &Parcel, job_seconds: u64) {
        self.jobs += parcel.jobs;
        for _ in 0..parcel.jobs {
            if let Some(Reverse(start)) = self.slots.pop() {
                self.slots.push(Reverse(start.saturating_add(job_seconds)));
            }
        }
    }
}

fn add_points(destinations: &mut Destinations, parcel: &Parcel, host: &Host) {
    destinations.extend(
        parcel
            .points
            .iter()
            .map(|point| (point.clone(), host.clone())),
    );
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::run::values::Values;

    fn parcels(prefix: &str, count: usize) -> Vec<Parcel> {
        let script = "a".parse().unwrap();
        let parcel = |number| Parcel {
            points: vec![PointId::first_free(
                &script,
                &[format!("{prefix}{number}")],
                &Values::new(),
                |_| false,
            )],
            jobs: 1,
            home: None,
        };
        (0..count).map(parcel).collect()
    }

    /// Its room, Slurm's estimate, and how many of the run's jobs run and wait.
    type Row = (usize, Option<u64>, usize, usize);

    fn placing(rows: [Row; 2], loose: usize) -> Placing {
        let mut clusters = BTreeMap::new();
        for (name, (room, wait_seconds, running, waiting)) in ["a", "b"].into_iter().zip(rows) {
            let cluster = Cluster {
                prospect: Prospect { room, wait_seconds },
                running: vec![0; running],
                waiting: parcels(name, waiting),
                lanes: running,
                takes_jobs: true,
                is_wait_of_own_job: true,
            };
            clusters.insert(name.parse().unwrap(), cluster);
        }
        Placing {
            clusters,
            loose: parcels("new", loose),
            job_seconds: Some(600),
            max: None,
        }
    }

    fn shares(placing: &Placing) -> [usize; 2] {
        let hosts = placing.destinations().into_values().collect_vec();
        ["a", "b"].map(|name| hosts.iter().filter(|host| host.as_str() == name).count())
    }

    #[test]
    fn new_points_follow_the_room_and_then_the_estimates() {
        for (rows, expected) in [
            ([(6, Some(0), 0, 0), (2, Some(0), 0, 0)], [18, 6]),
            ([(10, Some(0), 0, 0), (10, Some(0), 0, 0)], [12, 12]),
            ([(6, Some(0), 0, 0), (0, Some(86400), 0, 0)], [24, 0]),
            ([(6, Some(0), 0, 0), (0, None, 0, 0)], [24, 0]),
            ([(0, Some(100), 0, 0), (0, Some(2500), 0, 0)], [14, 10]),
            ([(0, None, 4, 40), (1, Some(0), 0, 0)], [11, 13]),
        ] {
            assert_eq!(shares(&placing(rows, 24)), expected, "{rows:?}");
        }
    }

    #[test]
    fn only_a_large_and_known_gain_moves_a_point() {
        for (rows, moved) in [
            ([(0, Some(86400), 0, 9), (2, Some(0), 0, 0)], 9),
            ([(0, None, 2, 8), (2, Some(0), 0, 0)], 4),
            ([(0, None, 2, 4), (0, None, 1, 2)], 0),
            ([(0, Some(140), 0, 1), (2, Some(0), 0, 0)], 0),
            ([(0, None, 0, 9), (2, Some(0), 0, 0)], 0),
            ([(0, Some(86400), 0, 9), (0, None, 0, 0)], 0),
        ] {
            assert_eq!(shares(&placing(rows, 0)), [0, moved], "{rows:?}");
        }
    }

    #[test]
    fn the_estimate_for_a_new_job_moves_points_only_into_free_room() {
        let mut placing = placing([(0, Some(86400), 0, 9), (2, Some(0), 0, 0)], 0);
        for cluster in placing.clusters.values_mut() {
            cluster.is_wait_of_own_job = false;
        }
        assert_eq!(shares(&placing), [0, 2]);
    }

    #[test]
    fn a_cluster_with_no_lane_gets_nothing() {
        for (running, max, expected) in [(0, 1, [8, 0]), (0, 2, [4, 4]), (2, 2, [8, 0])] {
            let mut placing = placing([(5, Some(0), running, 0), (5, Some(0), 0, 0)], 8);
            placing.max = Some(max);
            assert_eq!(shares(&placing), expected);
        }
    }
}
