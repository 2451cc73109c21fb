//! The one loop that asks a cluster again and again. It owns the pace, and keeps the last answer
//! through an outage.

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;

use super::Tracker;
use super::listing::Listing;
use super::pace::{Pace, Schedule};
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;

pub struct Monitor<'a> {
    tracker: Tracker<'a>,
    watched: Watched,
    schedule: Schedule,
    started: Instant,
    /// When the last look began and ended.
    last_look: Option<Range<Instant>>,
    /// It looks once more at this time, whatever the pace.
    deadline: Option<Instant>,
    status: HostStatus,
}

/// What is watched.
pub enum Watched {
    Listing(Listing),
    Jobs(Vec<JobId>),
}

/// The newest that is known of one host.
#[derive(Clone)]
pub struct HostStatus {
    pub host: Host,
    /// From the last answer, however old.
    pub jobs: Vec<Job>,
    /// By the wall clock, which runs on while the laptop sleeps.
    pub answered_at: Option<Timestamp>,
    /// Why the last look failed.
    pub outage: Option<Error>,
    pub next_look: Instant,
    /// From this time on, the next look may be hurried.
    pub earliest_look: Instant,
    /// The time between looks, as of the last one.
    pub interval: Duration,
    /// The least that the config allows.
    pub floor: Duration,
    /// The jobs in a state that Slurm may be passing through, which one look does not settle.
    doubtful: HashSet<JobId>,
}

/// When a handler wants the next look.
#[derive(Clone, Copy, PartialEq)]
pub enum Next {
    InTime,
    AtOnce,
}

/// What one look brought.
pub enum Event {
    Answer {
        /// They were live at the look before.
        just_ended: Vec<Job>,
        /// One for each job that turned out not to exist. It is not asked about again.
        missing: Vec<Error>,
    },
    Outage {
        error: Error,
        /// The look before had not failed.
        is_new: bool,
    },
}

impl<'a> Monitor<'a> {
    pub fn new(tracker: Tracker<'a>, watched: Watched, pace: Pace) -> Self {
        let floor = tracker.tracking.config.poll_floor(&tracker.host);
        let status = HostStatus {
            floor,
            ..HostStatus::unknown(&tracker.host)
        };
        Self {
            tracker,
            watched,
            schedule: Schedule::new(pace, floor),
            last_look: None,
            started: Instant::now(),
            deadline: None,
            status,
        }
    }

    pub fn with_deadline(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    pub fn into_status(self) -> HostStatus {
        self.status
    }

    /// Hands each event to `handle`, until that breaks or fails, or Ctrl-C is pressed.
    pub fn watch<T>(
        &mut self,
        mut handle: impl FnMut(Event, &HostStatus) -> Result<ControlFlow<T>>,
    ) -> Result<T> {
        self.watch_with_hurry(|event, status| {
            Ok(handle(event, status)?.map_continue(|()| Next::InTime))
        })
    }

    /// The same for a handler that can see signs of news.
    pub fn watch_with_hurry<T>(
        &mut self,
        mut handle: impl FnMut(Event, &HostStatus) -> Result<ControlFlow<T, Next>>,
    ) -> Result<T> {
        let mut next = Next::InTime;
        loop {
            if next == Next::AtOnce && Instant::now() >= self.status.earliest_look {
                self.schedule.note_hurry(self.started.elapsed());
            } else {
                self.rest()?;
            }
            let event = self.look();
            interrupt::check()?;
            next = match handle(event, &self.status)? {
                ControlFlow::Break(result) => return Ok(result),
                ControlFlow::Continue(next) => next,
            };
            self.tracker
                .tracking
                .workspace
                .runner
                .require_real_answers()?;
        }
    }

    fn rest(&self) -> Result<()> {
        let runner = &self.tracker.tracking.workspace.runner;
        if self.last_look.is_some()
            && runner.skip_rest(&self.status.host, self.schedule.interval())?
        {
            return Ok(());
        }
        while Instant::now() < self.next_look() {
            interrupt::sleep(interrupt::TICK)?;
        }
        if !self.status.outage.as_ref().is_some_and(Error::needs_login) {
            return Ok(());
        }
        // `ct login` in another terminal opens a master, and looking for one costs the site nothing.
        while !self.is_past_deadline() && runner.ssh.open_master(&self.status.host).is_none() {
            interrupt::sleep(Duration::from_secs(1))?;
        }
        Ok(())
    }

    /// A slow host still gets half an interval of rest.
    fn next_look(&self) -> Instant {
        let Some(last) = &self.last_look else {
            return self.started;
        };
        let interval = self.schedule.interval();
        let due = (last.start + interval).max(last.end + interval / 2);
        self.deadline.map_or(due, |deadline| due.min(deadline))
    }

    fn is_past_deadline(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn look(&mut self) -> Event {
        let began = Instant::now();
        let commands_before = self.tracker.commands;
        let mut missing = Vec::new();
        let event = match self.ask(&mut missing) {
            Ok(jobs) => {
                self.schedule.note_answer(
                    self.tracker.commands - commands_before,
                    self.started.elapsed(),
                );
                let just_ended = self.status.take_answer(jobs);
                Event::Answer {
                    just_ended,
                    missing,
                }
            }
            Err(error) => {
                self.schedule.note_failure(self.started.elapsed());
                let is_new = self.status.outage.replace(error.clone()).is_none();
                Event::Outage { error, is_new }
            }
        };
        self.last_look = Some(began..Instant::now());
        self.status.earliest_look = Instant::now() + self.schedule.hurried_interval();
        self.status.next_look = self.next_look();
        self.status.interval = self.schedule.interval();
        event
    }

    fn ask(&mut self, missing: &mut Vec<Error>) -> Result<Vec<Job>> {
        let ids = match &mut self.watched {
            Watched::Listing(listing) => return listing.look(&mut self.tracker),
            Watched::Jobs(ids) => ids,
        };
        let lookups = self.tracker.find(ids)?;
        let mut rows = lookups.iter().flat_map(|lookup| &lookup.rows);
        if let Some(outage) = rows.find_map(|row| self.tracker.outage_of(row)) {
            return Err(outage.clone().on(&self.status.host));
        }
        let mut jobs = Vec::new();
        for lookup in lookups {
            if lookup.rows.is_empty() {
                missing.push(self.tracker.no_such_job(&lookup.id));
                ids.retain(|id| *id != lookup.id);
            }
            jobs.extend(lookup.rows);
        }
        Ok(jobs.into_iter().unique_by(|job| job.id.clone()).collect())
    }
}

impl Event {
    /// For the watch of one job: `false` during an outage that is worth sitting out. A host that
    /// has never answered, and a job that does not exist, end the watch.
    pub fn has_news_of_job(self, status: &HostStatus) -> Result<bool> {
        match self {
            Self::Answer { mut missing, .. } => missing.pop().map_or(Ok(true), Err),
            Self::Outage { error, .. }
                if status.has_answered() && status.may_recover_from(&error) =>
            {
                Ok(false)
            }
            Self::Outage { error, .. } => Err(error),
        }
    }
}

impl HostStatus {
    /// Before the first look.
    pub fn unknown(host: &Host) -> Self {
        Self {
            host: host.clone(),
            jobs: Vec::new(),
            answered_at: None,
            outage: None,
            next_look: Instant::now(),
            earliest_look: Instant::now(),
            interval: Duration::ZERO,
            floor: Duration::ZERO,
            doubtful: HashSet::new(),
        }
    }

    pub fn has_answered(&self) -> bool {
        self.answered_at.is_some()
    }

    pub fn has_live_jobs(&self) -> bool {
        self.jobs.iter().any(|job| job.state.is_live())
    }

    /// Whether a later look may bring news of the jobs.
    pub fn may_change(&self) -> bool {
        self.has_live_jobs() || !self.doubtful.is_empty()
    }

    /// The same for one of its rows.
    pub fn is_open(&self, job: &Job) -> bool {
        job.state.is_live() || self.doubtful.contains(&job.id)
    }

    /// Returns the jobs that have just ended.
    fn take_answer(&mut self, jobs: Vec<Job>) -> Vec<Job> {
        let passing_before: HashSet<_> = self
            .jobs
            .iter()
            .filter(|job| job.state.may_be_passing())
            .map(|job| &job.id)
            .collect();
        let newly_passing = jobs
            .iter()
            .filter(|job| job.state.may_be_passing() && !passing_before.contains(&job.id));
        let doubtful: HashSet<_> = newly_passing.map(|job| job.id.clone()).collect();
        let mut ended = just_ended(&self.jobs, &self.doubtful, &jobs);
        ended.retain(|job| !doubtful.contains(&job.id));
        self.doubtful = doubtful;
        self.jobs = jobs;
        self.answered_at = Some(Timestamp::now());
        self.outage = None;
        ended
    }

    /// Whether `error` is worth sitting out. A login that lapses with the connection is renewed from
    /// another terminal.
    pub fn may_recover_from(&self, error: &Error) -> bool {
        error.may_pass() || error.needs_login() && self.has_answered()
    }
}

/// An array's waiting row splits as its tasks start, so a task counts if any part of its job was live.
fn just_ended(before: &[Job], doubtful_before: &HashSet<JobId>, now: &[Job]) -> Vec<Job> {
    let mut was_live = HashSet::new();
    let mut had_ended = HashSet::new();
    for job in before {
        if job.state.is_live() || doubtful_before.contains(&job.id) {
            was_live.insert(job.id.number);
        } else {
            had_ended.insert(&job.id);
        }
    }
    let ended = now
        .iter()
        .filter(|job| !job.state.is_live() && !had_ended.contains(&job.id));
    ended
        .filter(|job| was_live.contains(&job.id.number))
        .cloned()
        .collect()
}

/// What went wrong, and what the monitor does about it.
pub fn outage_in_words(host: &Host, error: &Error) -> String {
    let cause = error.message.lines().next().unwrap_or_default();
    if error.needs_login() {
        return format!("{host}: {cause}; waiting for `ct login {host}`");
    }
    format!("{host}: {cause}; trying again")
}
