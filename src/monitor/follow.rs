//! Reads a job's logs, once or until the job ends.

use std::cell::RefCell;
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use super::logs::{Log, Logs, Patterns, Streams};
use super::poll::{Next, outage_in_words};
use super::silence::Silence;
use super::{Event, HostStatus, Monitor, Pace, Tracking, Watched};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::JobRef;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::reason::Failure;
use crate::model::track::describe::sentence;
use crate::model::track::group::JobGroup;
use crate::model::words::pasteable;

/// Where a reader puts what it reads.
pub trait LogOutput {
    /// With `needs_heading`, the job has or may get more logs than this one.
    fn bytes(&mut self, log: &Log, data: &[u8], needs_heading: bool) -> Result<()>;

    /// The same note may come again and again.
    fn note(&mut self, text: &str);
}

pub struct LogReader<'a> {
    tracking: &'a Tracking<'a>,
    jobs: &'a JobGroup,
    /// The first of them.
    reference: JobRef,
    output: &'a mut dyn LogOutput,
    patterns: Patterns,
    silence: RefCell<Silence>,
    pub logs: Logs<'a>,
    /// The job as it was last seen.
    pub rows: Vec<Job>,
}

impl<'a> LogReader<'a> {
    pub fn new(
        tracking: &'a Tracking,
        jobs: &'a JobGroup,
        streams: Streams,
        last_lines: u32,
        output: &'a mut dyn LogOutput,
    ) -> Self {
        let logs = Logs::new(&tracking.workspace.runner, &jobs.host, streams, last_lines);
        Self {
            tracking,
            jobs,
            reference: jobs.first().clone(),
            output,
            patterns: Patterns::default(),
            silence: RefCell::default(),
            logs,
            rows: Vec::new(),
        }
    }

    /// Looks at the job once, and reads its logs for `duration`.
    pub fn read_once(&mut self, duration: Duration) -> Result<()> {
        let mut tracker = self.tracking.tracker_for(self.jobs);
        self.rows = tracker
            .find(&self.jobs.ids())?
            .into_iter()
            .flat_map(|lookup| lookup.rows)
            .collect();
        if self.rows.is_empty() {
            return self.read_default_log(tracker.no_such_job(&self.reference.id));
        }
        if let Some(job) = waiting_row(&self.rows) {
            self.output.note(&sentence(&self.reference.host, job));
        }
        self.read(duration, None)
    }

    pub fn follow(&mut self) -> Result<()> {
        let tracker = self.tracking.tracker_for(self.jobs);
        let watched = Watched::Jobs(self.jobs.ids().clone());
        self.logs.look_ahead();
        match Monitor::new(tracker, watched, Pace::Following)
            .watch_with_hurry(|event, status| self.handle(event, status))
        {
            Err(error) if error.kind == ErrorKind::NoJob => self.read_default_log(error),
            followed => followed,
        }
    }

    /// A job that nothing remembers may have left `slurm-ID.out` in the clone.
    fn read_default_log(&mut self, no_such_job: Error) -> Result<()> {
        let Some(clone) = self.tracking.workspace.clone_on(&self.reference.host)? else {
            return Err(no_such_job);
        };
        let paths = Paths {
            workdir: Some(clone.to_string()),
            ..Paths::default()
        };
        let job = Job {
            id: self.reference.id.clone(),
            paths,
            ..Job::default()
        };
        self.rows = vec![job.lost_from_sight("Slurm has forgotten it")];
        self.logs.update(&self.rows);
        self.logs.read(Duration::ZERO, |log, data| {
            self.output.bytes(log, data, false)
        })?;
        match self.missing_log_error() {
            Some(_) => Err(no_such_job),
            None => Ok(()),
        }
    }

    fn handle(&mut self, event: Event, status: &HostStatus) -> Result<ControlFlow<(), Next>> {
        if !event.has_news_of_job(status)? {
            self.note_outage(status.outage.as_ref());
            return Ok(Continue(Next::InTime));
        }
        self.note_restarts(&status.jobs);
        self.rows = status.jobs.clone();
        if let Some(job) = waiting_row(&self.rows) {
            // With no expected start, which changes from one look to the next.
            let job = Job {
                started_at: None,
                ..job.clone()
            };
            self.output.note(&sentence(&status.host, &job));
        }
        let mut duration = Duration::ZERO;
        if status.may_change() {
            duration = status.next_look.saturating_duration_since(Instant::now());
        }
        match self.read(duration, Some(status.earliest_look)) {
            Ok(()) if status.may_change() => Ok(Continue(self.next_look(status))),
            Ok(()) => Ok(Break(())),
            Err(error) if status.may_recover_from(&error) => {
                self.note_outage(Some(&error));
                Ok(Continue(Next::InTime))
            }
            Err(error) => Err(error),
        }
    }

    fn next_look(&self, status: &HostStatus) -> Next {
        let now = Instant::now();
        let mut silence = self.silence.borrow_mut();
        if !silence.is_unusual(now) || now < status.earliest_look {
            return Next::InTime;
        }
        silence.note_look();
        Next::AtOnce
    }

    fn note_restarts(&mut self, rows: &[Job]) {
        for job in rows.iter().filter(|job| job.restart_count() > 0) {
            let before = self.rows.iter().find(|old| old.id == job.id);
            if before.is_some_and(|old| old.restart_count() < job.restart_count()) {
                let host = &self.reference.host;
                self.output
                    .note(&format!("{host}:{} was requeued, and restarts", job.id));
            }
        }
    }

    fn note_outage(&mut self, error: Option<&Error>) {
        if let Some(error) = error {
            self.output
                .note(&outage_in_words(&self.reference.host, error));
        }
    }

    /// From `earliest_end` on, it ends early if the logs fall silent.
    fn read(&mut self, duration: Duration, earliest_end: Option<Instant>) -> Result<()> {
        self.patterns
            .complete(self.tracking, &self.reference.host, &mut self.rows)?;
        self.logs.update(&self.rows);
        let has_other_tasks = self
            .rows
            .iter()
            .any(|job| job.id.is_array() && job.id != self.reference.id);
        let needs_heading = self.logs.all.len() > 1 || has_other_tasks || self.jobs.ids().len() > 1;
        let goes_on = || {
            let now = Instant::now();
            let may_end = earliest_end.is_some_and(|earliest| now >= earliest);
            Ok(!may_end || !self.silence.borrow().is_unusual(now))
        };
        self.logs.read_while(duration, goes_on, |log, data| {
            self.silence.borrow_mut().note_output(Instant::now());
            self.output.bytes(log, data, needs_heading)
        })
    }

    /// `None` if a log was found, or the job has not started.
    pub fn missing_log_error(&self) -> Option<Error> {
        if self.logs.all.iter().any(|log| log.found_at.is_some()) {
            return None;
        }
        let job = self.rows.iter().find(|job| !job.state.is_waiting())?;
        let reference = &self.reference;
        let mut message = format!("{reference} has no log");
        if let Some(log) = self.logs.all.first() {
            message += &format!(" at {}", log.path());
        }
        match Failure::of(job) {
            Some(failure) if failure == Failure::NoLogFolder || !job.may_have_written() => {
                message += &format!(": {}", failure.in_words());
            }
            _ if job.paths.stdout.is_none() => {
                message += ", and Slurm does not say whether it had another name"
            }
            _ => {}
        }
        let hint = format!("`ct show {}` says more", pasteable(reference));
        Some(
            Error::new(ErrorKind::NoLog, message)
                .hint(hint)
                .on(&reference.host),
        )
    }
}

/// A row that says why there is nothing to read yet.
fn waiting_row(rows: &[Job]) -> Option<&Job> {
    if rows.iter().any(|job| job.state.is_running()) {
        return None;
    }
    rows.iter().find(|job| job.state.is_waiting())
}
