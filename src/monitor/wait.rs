//! Waits for jobs to end, with one call per cluster per poll.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Tracker, Tracking, poll_interval};
use crate::interrupt;
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed};
use crate::model::names::Host;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::reason::why_waiting;
use crate::model::track::reference::{self, JobRef};
use crate::model::units::brief;
use crate::ssh::fan_out::fan_out;
use crate::view::progress::{Line, Progress};
use crate::view::{self, text};

/// The last known rows of each host, and an exit status of 1 unless all completed.
pub fn wait(
    tracking: &Tracking,
    references: &[JobRef],
    timeout: Option<Duration>,
) -> (Vec<(Host, Vec<Job>)>, Done) {
    let (progress, started) = (Progress::new(), Instant::now());
    let results = fan_out(reference::by_host(references), |(host, ids)| {
        let line = progress.line(&host, "asking");
        let mut waiter = Waiter {
            tracker: tracking.host(&host),
            ids,
            line,
            jobs: Vec::new(),
            errors: Vec::new(),
        };
        let ended = waiter.wait(started, timeout);
        waiter.errors.extend(ended.err());
        ((host, waiter.jobs), waiter.errors)
    });
    let (jobs, errors): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    let has_failure = view::jobs::rows(&jobs)
        .iter()
        .any(|(_, job)| !job.state.has_completed());
    (
        jobs,
        Done {
            errors: errors.concat(),
            status: has_failure.into(),
        },
    )
}

/// The running row of a job. With `waits`, a job that has not started is waited for.
pub fn running(tracking: &Tracking, reference: &JobRef, waits: bool) -> Result<Job, Error> {
    let JobRef { host, id } = reference;
    let (mut tracker, started, progress) = (tracking.host(host), Instant::now(), Progress::new());
    let mut line = None;
    loop {
        let assumed = || {
            vec![Job {
                id: id.clone(),
                state: State::new("RUNNING"),
                ..Job::default()
            }]
        };
        match or_rehearsed(tracker.job(id), assumed) {
            Ok(jobs) => {
                let job = jobs
                    .iter()
                    .min_by_key(|job| (!job.state.is_running(), !job.state.is_live()))
                    .unwrap_or(&jobs[0]);
                let state = view::jobs::sentence(host, job);
                if job.state.is_running() {
                    return Ok(job.clone());
                } else if !waits || !job.state.is_live() {
                    let error =
                        Error::new(ErrorKind::Ended, format!("the job is not running: {state}"));
                    return Err(error
                        .hint(format!("`ct show {reference}` says more"))
                        .on(host));
                }
                let first = || {
                    view::note(format!("waiting for {reference} to start"));
                    progress.line(host, "")
                };
                line.get_or_insert_with(first).say(state);
            }
            Err(error) if line.is_some() && error.may_pass() => {}
            Err(error) => return Err(error),
        }
        interrupt::sleep(poll_interval(started.elapsed()))?;
    }
}

struct Waiter<'a> {
    tracker: Tracker<'a>,
    ids: Vec<JobId>,
    line: Line,
    jobs: Vec<Job>,
    errors: Vec<Error>,
}

impl Waiter<'_> {
    fn wait(&mut self, started: Instant, timeout: Option<Duration>) -> Result<(), Error> {
        let host = self.tracker.host.clone();
        let mut outage: Option<Error> = None;
        loop {
            let found = if self.jobs.is_empty() {
                self.tracker.find_at_once(&self.ids)
            } else {
                self.tracker.find(&self.ids)
            };
            match found {
                Ok(rows) => {
                    outage = None;
                    self.take(rows);
                    if !self.jobs.iter().any(|job| job.state.is_live()) {
                        return Ok(());
                    }
                }
                // A login that lapses with the link is renewed from another terminal.
                Err(error)
                    if error.may_pass()
                        || error.kind == ErrorKind::Login && !self.jobs.is_empty() =>
                {
                    if outage.is_none() {
                        self.line.note(format!(
                            "{error}; {}",
                            if error.may_pass() {
                                "trying again"
                            } else {
                                "waiting for `ct login`"
                            }
                        ));
                    }
                    self.line.say("cannot be asked; trying again");
                    outage = Some(error);
                }
                Err(error) => return Err(error),
            }
            let left = timeout.map_or(Duration::MAX, |timeout| {
                timeout.saturating_sub(started.elapsed())
            });
            if left.is_zero() {
                let live = self
                    .jobs
                    .iter()
                    .filter(|job| job.state.is_live())
                    .map(|job| JobRef::new(&host, &job.id));
                let message = format!(
                    "timed out after {}: {} not ended",
                    brief(started.elapsed().as_secs()),
                    text::some_of(live)
                );
                return Err(outage.unwrap_or_else(|| {
                    Error::new(ErrorKind::Timeout, message)
                        .hint("the jobs go on; `ct wait` again")
                        .on(&host)
                }));
            }
            interrupt::sleep(poll_interval(started.elapsed()).min(left))?;
        }
    }

    fn take(&mut self, rows: Vec<Vec<Job>>) {
        let was_live: HashSet<_> = self
            .jobs
            .iter()
            .filter(|job| job.state.is_live())
            .map(|job| job.id.base)
            .collect();
        let had_ended: HashSet<_> = self
            .jobs
            .iter()
            .filter(|job| !job.state.is_live())
            .map(|job| job.id.clone())
            .collect();
        let missing: Vec<_> = self
            .ids
            .iter()
            .zip(&rows)
            .filter(|(_, rows)| rows.is_empty())
            .map(|(id, _)| id.clone())
            .collect();
        self.errors
            .extend(missing.iter().map(|id| self.tracker.no_such_job(id)));
        self.ids.retain(|id| !missing.contains(id));
        let mut listed = HashSet::new();
        self.jobs = rows
            .into_iter()
            .flatten()
            .filter(|job| listed.insert(job.id.clone()))
            .collect();
        // The last results are left to the caller's table.
        if self.jobs.iter().any(|job| job.state.is_live()) {
            let has_just_ended = |job: &&Job| {
                !job.state.is_live()
                    && was_live.contains(&job.id.base)
                    && !had_ended.contains(&job.id)
            };
            self.jobs.iter().filter(has_just_ended).for_each(|job| {
                self.line
                    .note(view::jobs::sentence(&self.tracker.host, job))
            });
        }
        let waiting = self
            .jobs
            .iter()
            .find(|job| job.state.is_waiting() && job.reason.is_some());
        let why = waiting.map(|job| format!(" ({})", why_waiting(job.reason.as_deref())));
        if self.jobs.iter().any(|job| job.state.is_live()) {
            self.line
                .announce(view::jobs::tally(&self.jobs) + &why.unwrap_or_default());
        }
    }
}
