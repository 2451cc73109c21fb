//! The one loop that asks a cluster again and again. It owns the pace, and keeps the last answer
//! through an outage.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;

use super::Tracker;
use super::listing::Listing;
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;

/// Sites ban an address that fails to log in again and again.
const BETWEEN_LOGINS: Duration = Duration::from_secs(300);

pub struct Monitor<'a> {
    tracker: Tracker<'a>,
    subject: Subject,
    pace: Pace,
    started: Instant,
    /// It looks once more at this time, whatever the pace.
    deadline: Option<Instant>,
    status: Status,
}

/// What is watched.
pub enum Subject {
    Listing(Listing),
    Jobs(Vec<JobId>),
}

#[derive(Clone, Copy)]
pub enum Pace {
    Every(Duration),
    /// Every 2 s at first, and then less and less often, until this is the time between looks.
    SlowingTo(Duration),
}

/// The newest that is known of one host.
#[derive(Clone)]
pub struct Status {
    pub host: Host,
    /// From the last answer, however old.
    pub jobs: Vec<Job>,
    /// By the wall clock, which runs on while the laptop sleeps.
    pub answered_at: Option<Timestamp>,
    /// Why the last look failed.
    pub outage: Option<Error>,
    pub next_look: Instant,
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
    pub fn new(tracker: Tracker<'a>, subject: Subject, pace: Pace) -> Self {
        let status = Status::unknown(&tracker.host);
        Self {
            tracker,
            subject,
            pace,
            started: Instant::now(),
            deadline: None,
            status,
        }
    }

    pub fn with_deadline(self, deadline: Option<Instant>) -> Self {
        Self { deadline, ..self }
    }

    pub fn into_status(self) -> Status {
        self.status
    }

    /// Hands each event to `handle`, until that breaks or fails, or Ctrl-C is pressed.
    pub fn watch<T>(
        &mut self,
        mut handle: impl FnMut(Event, &Status) -> Result<ControlFlow<T>>,
    ) -> Result<T> {
        loop {
            self.rest()?;
            let event = self.look();
            interrupt::check()?;
            if let ControlFlow::Break(result) = handle(event, &self.status)? {
                return Ok(result);
            }
        }
    }

    fn rest(&self) -> Result<()> {
        interrupt::sleep_until(self.status.next_look)?;
        if !self.status.outage.as_ref().is_some_and(Error::needs_login) {
            return Ok(());
        }
        // `ct login` in another terminal opens a master, and looking for one costs the site nothing.
        let retry = self.no_later_than_deadline(Instant::now() + BETWEEN_LOGINS);
        let ssh = &self.tracker.tracking.workspace.runner.ssh;
        while Instant::now() < retry && ssh.open_master(&self.status.host).is_none() {
            interrupt::sleep(Duration::from_secs(1))?;
        }
        Ok(())
    }

    fn look(&mut self) -> Event {
        let began = Instant::now();
        let mut missing = Vec::new();
        let answer = self.ask(&mut missing);
        // A slow host still gets half an interval of rest.
        let interval = self.pace.interval(self.started.elapsed());
        let rest = interval.saturating_sub(began.elapsed()).max(interval / 2);
        self.status.next_look = self.no_later_than_deadline(Instant::now() + rest);
        match answer {
            Ok(jobs) => {
                let just_ended = just_ended(&self.status.jobs, &jobs);
                self.status.jobs = jobs;
                self.status.answered_at = Some(Timestamp::now());
                self.status.outage = None;
                Event::Answer {
                    just_ended,
                    missing,
                }
            }
            Err(error) => {
                let is_new = self.status.outage.is_none();
                self.status.outage = Some(error.clone());
                Event::Outage { error, is_new }
            }
        }
    }

    fn ask(&mut self, missing: &mut Vec<Error>) -> Result<Vec<Job>> {
        let ids = match &mut self.subject {
            Subject::Listing(listing) => return listing.look(&mut self.tracker),
            Subject::Jobs(ids) => ids,
        };
        let lookups = self.tracker.find(ids)?;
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

    fn no_later_than_deadline(&self, time: Instant) -> Instant {
        match self.deadline {
            Some(deadline) => time.min(deadline),
            None => time,
        }
    }
}

impl Event {
    /// For the watch of one job: `false` during an outage that is worth sitting out. A host that
    /// has never answered, and a job that does not exist, end the watch.
    pub fn has_news_of_job(self, status: &Status) -> Result<bool> {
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

impl Pace {
    fn interval(self, watched_for: Duration) -> Duration {
        // Far beyond any watch, and far from what a clock can hold.
        const LONGEST: Duration = Duration::from_secs(365 * 86400);
        match self {
            Self::Every(interval) => interval.min(LONGEST),
            Self::SlowingTo(longest) => (watched_for / 20).clamp(Duration::from_secs(2), longest),
        }
    }
}

impl Status {
    /// Before the first look.
    pub fn unknown(host: &Host) -> Self {
        Self {
            host: host.clone(),
            jobs: Vec::new(),
            answered_at: None,
            outage: None,
            next_look: Instant::now(),
        }
    }

    pub fn has_answered(&self) -> bool {
        self.answered_at.is_some()
    }

    pub fn has_live_jobs(&self) -> bool {
        self.jobs.iter().any(|job| job.state.is_live())
    }

    /// Whether `error` is worth sitting out. A login that lapses with the link is renewed from
    /// another terminal.
    pub fn may_recover_from(&self, error: &Error) -> bool {
        error.may_pass() || error.needs_login() && self.has_answered()
    }
}

/// An array's waiting row splits as its tasks start, so a task counts if any part of its job was live.
fn just_ended(before: &[Job], now: &[Job]) -> Vec<Job> {
    let mut was_live = HashSet::new();
    let mut had_ended = HashSet::new();
    for job in before {
        if job.state.is_live() {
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
