//! How long a spread run takes on five clusters, of which the largest fills with others' jobs midway.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cluster_tool::{Ending, SimulatedReply, Simulation};
use itertools::Itertools;

use crate::checker::Checker;
use crate::laptop::Laptop;
use crate::site::{HOSTS, Host, Outlook, SharedSite, Site};
use crate::slurm::State;

const POINTS: usize = 1000;
const HOUR: u64 = 3600;
const JOB_SECONDS: u64 = HOUR;
/// How many of the jobs each cluster can run at once.
const SLOTS: [usize; 5] = [40, 30, 20, 12, 8];
/// In these seconds the first cluster starts none.
const FULL: std::ops::Range<u64> = 4 * HOUR..28 * HOUR;
/// Of the clusters' clocks. ct's own calls take no time.
const TICK: u64 = 20;

/// Each in seconds, from the command to the last point's end.
pub struct Times {
    pub spread: u64,
    pub best_split: u64,
    pub best_alone: u64,
    pub moves: usize,
}

struct TimedSite {
    site: SharedSite,
    clock: Mutex<Clock>,
}

#[derive(Default)]
struct Clock {
    now: u64,
    last_end: u64,
    /// ct has rested until then.
    due: u64,
}

pub fn measure() -> Times {
    let laptop = Laptop::new(SLOTS.len());
    let commit = laptop.tip_of("main");
    let hosts = (0..SLOTS.len()).map(|position| Host::new(position, &commit, 0));
    let site = SharedSite::new(hosts.collect(), Checker::new(laptop.project.clone()));
    let timed = Arc::new(TimedSite {
        site: site.clone(),
        clock: Mutex::default(),
    });
    timed.pass(0);
    let each = format!("--each=N={}", (1..=POINTS).join(","));
    let words = [
        "run",
        "any",
        "a",
        &each,
        "--time=90",
        "--spread",
        "--wait",
        "-y",
    ];
    let words = [&words[..], &["--", "--n", "{N}", "--tag", "0"]].concat();
    let words = words.into_iter().map(String::from).collect_vec();
    let output = laptop.ct(&words, timed.clone());
    assert_eq!(output.status, Some(0), "{}", output.stderr);

    let site = site.lock();
    let jobs = site.hosts.iter().flat_map(|host| &host.cluster.jobs);
    let started = jobs.clone().filter(|job| job.tasks[0].has_started);
    let values = started.map(|job| &job.request.env["N"]).collect_vec();
    assert!(values.len() == POINTS && values.iter().all_unique());
    let alone = (0..SLOTS.len()).map(|host| least_time_on(&[host]));
    Times {
        spread: timed.clock.lock().unwrap().last_end,
        best_split: least_time_on(&(0..SLOTS.len()).collect_vec()),
        best_alone: alone.min().unwrap(),
        moves: jobs.count() - POINTS,
    }
}

/// With the future known, each job takes the slot that is free first.
fn least_time_on(hosts: &[usize]) -> u64 {
    let slots = hosts.iter().flat_map(|&host| vec![(0, host); SLOTS[host]]);
    let mut slots = slots.collect_vec();
    let mut last_end = 0;
    for _ in 0..POINTS {
        let (free_at, host) = slots.iter_mut().min().unwrap();
        last_end = *free_at + JOB_SECONDS;
        *free_at = first_start(*host, last_end);
    }
    last_end
}

fn first_start(host: usize, from: u64) -> u64 {
    if host == 0 && FULL.contains(&from) {
        FULL.end
    } else {
        from
    }
}

impl TimedSite {
    fn pass(&self, seconds: u64) {
        let (mut site, mut clock) = (self.site.lock(), self.clock.lock().unwrap());
        clock.due += seconds;
        start_jobs(&mut site, clock.now);
        while clock.now + TICK <= clock.due {
            clock.now += TICK;
            if end_jobs(&mut site) {
                clock.last_end = clock.now;
            }
            start_jobs(&mut site, clock.now);
        }
    }
}

/// Returns whether any has ended.
fn end_jobs(site: &mut Site) -> bool {
    let mut has_ended = false;
    for cluster in site.hosts.iter_mut().map(|host| &mut host.cluster) {
        cluster.clock += TICK as i64;
        for id in cluster.tasks_in(State::Running) {
            let seconds = cluster.task_mut(id).seconds_run.get_or_insert(0);
            *seconds += TICK;
            if *seconds >= JOB_SECONDS {
                cluster.end(id, State::Completed);
                has_ended = true;
            }
        }
    }
    has_ended
}

fn start_jobs(site: &mut Site, now: u64) {
    for (position, host) in site.hosts.iter_mut().enumerate() {
        let cluster = &mut host.cluster;
        let wait = first_start(position, now) - now;
        let slots = if wait > 0 { 0 } else { SLOTS[position] };
        cluster.start(slots.saturating_sub(cluster.tasks_in(State::Running).len()));
        let running = cluster.tasks_in(State::Running).len();
        let live = running + cluster.tasks_in(State::Pending).len();
        host.outlook = Some(Outlook {
            room: slots.saturating_sub(running),
            wait_seconds: wait + (live / SLOTS[position]) as u64 * JOB_SECONDS,
        });
    }
}

impl Simulation for TimedSite {
    fn call(&self, host: &str, script: &str) -> SimulatedReply {
        let reply = self.site.call(host, script);
        self.pass(0);
        reply
    }

    /// ct rests for all clusters at once.
    fn pass_time(&self, host: &str, rest: Duration) -> Ending {
        if host == HOSTS[0] {
            self.pass(rest.as_secs());
        }
        Ending::Normal
    }
}
