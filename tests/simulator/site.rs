//! The clusters with their login nodes, the fault that is to strike next, and the checker that watches them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use std::time::Duration;

use cluster_tool::{Ending, SimulatedReply, Simulation};
use fastrand::Rng;

use crate::checker::Checker;
use crate::journals::Journals;
use crate::login;
use crate::slurm::{Cap, Cluster, State};

pub const HOSTS: [&str; 5] = ["hpc1", "gpu1", "big1", "lab1", "old1"];
/// A user who has watched so many polls presses Ctrl-C.
const MOST_POLLS: usize = 60;

pub struct Site {
    pub hosts: Vec<Host>,
    pub checker: Checker,
    pub fault: Option<Fault>,
    /// The fault has struck the command at work; `true` if that was while it sent jobs.
    pub struck: Option<bool>,
    pub failure_percent: u8,
}

pub struct Host {
    pub cluster: Cluster,
    pub is_down: bool,
    /// The commit and the branch of the clone.
    pub head: (String, String),
    pub has_edits: bool,
    /// sbatch's reply for each token, or `None` once recovery has shut the sender out.
    pub receipts: HashMap<String, Option<String>>,
    pub journals: Journals,
    /// What it says of one more job, where time matters.
    pub outlook: Option<Outlook>,
    /// How far the present command has come here.
    pub steps: usize,
    polls: usize,
    rng: Rng,
}

#[derive(Clone, Copy)]
pub struct Outlook {
    pub room: usize,
    pub wait_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    pub host: usize,
    /// Each call is a step, and so are the moments before and after each change to the queue.
    pub step: usize,
    /// The script runs to its end unheard.
    pub sender_lives: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    Kill,
    CtrlC,
    LostConnection,
    /// And it does not come back by itself.
    HostGoesDown,
    /// sbatch gives no answer, with or without having made the job.
    SbatchTimesOut,
    /// Between ct's look and what it does about it.
    JobsStart,
}

/// Unwinds ct, as kill -9 would end it.
pub struct Killed;

#[derive(Clone)]
pub struct SharedSite(Arc<Mutex<Site>>);

impl SharedSite {
    pub fn new(hosts: Vec<Host>, checker: Checker) -> Self {
        Self(Arc::new(Mutex::new(Site {
            hosts,
            checker,
            fault: None,
            struck: None,
            failure_percent: 25,
        })))
    }

    pub fn lock(&self) -> MutexGuard<'_, Site> {
        // A panic is reported with the story that led to it.
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Host {
    pub fn new(position: usize, commit: &str, seed: u64) -> Self {
        let has_accounting = HOSTS[position] != "gpu1";
        Self {
            cluster: Cluster::new(has_accounting, jiff::Timestamp::now().as_second()),
            is_down: false,
            head: (commit.to_owned(), "main".to_owned()),
            has_edits: false,
            receipts: HashMap::new(),
            journals: Journals::default(),
            outlook: None,
            steps: 0,
            polls: 0,
            rng: Rng::with_seed(seed + position as u64),
        }
    }
}

impl Site {
    pub fn begin_command(&mut self, fault: Option<Fault>) {
        self.fault = fault;
        self.struck = None;
        for host in &mut self.hosts {
            host.steps = 0;
            host.polls = 0;
            host.cluster.clock += 120;
        }
    }

    /// Shows the checker what has happened. Only what ct's own calls bring about is `by_ct`.
    pub fn report_events(&mut self, by_ct: bool) {
        for host in 0..self.hosts.len() {
            for event in std::mem::take(&mut self.hosts[host].cluster.events) {
                self.checker.observe(&self.hosts, host, &event, by_ct);
            }
        }
    }

    pub fn start_jobs(&mut self, host: usize, most: usize) {
        self.hosts[host].cluster.start(most);
        self.report_events(false);
    }

    /// Some running jobs end, and whatever can start does.
    pub fn tick(&mut self, position: usize) {
        let host = &mut self.hosts[position];
        host.cluster.clock += 30;
        for id in host.cluster.tasks_in(State::Running) {
            if host.rng.u8(..3) > 0 {
                let has_failed = host.rng.u8(..100) < self.failure_percent;
                let state = if has_failed {
                    State::Failed
                } else {
                    State::Completed
                };
                host.cluster.end(id, state);
            }
        }
        if host.cluster.cap == Some(Cap::FullQueue) && host.rng.bool() {
            host.cluster.cap = None;
        }
        self.start_jobs(position, usize::MAX);
    }
}

pub fn position_of(host: &str) -> usize {
    HOSTS.iter().position(|name| *name == host).unwrap()
}

impl Simulation for SharedSite {
    fn call(&self, host: &str, script: &str) -> SimulatedReply {
        let reply = login::run_script(&mut self.lock(), position_of(host), script);
        // With the lock free, so that it is not poisoned.
        reply.unwrap_or_else(|killed| std::panic::resume_unwind(Box::new(killed)))
    }

    fn pass_time(&self, host: &str, _: Duration) -> Ending {
        let mut site = self.lock();
        let position = position_of(host);
        site.hosts[position].polls += 1;
        let polls = site.hosts[position].polls;
        site.tick(position);
        // The old jobs of a move go on meanwhile.
        if site.checker.is_moving() && polls.is_multiple_of(3) {
            for other in (0..site.hosts.len()).filter(|other| *other != position) {
                site.tick(other);
            }
        }
        if polls > MOST_POLLS {
            Ending::CtrlC
        } else {
            Ending::Normal
        }
    }
}
