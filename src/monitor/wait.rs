//! Waits for jobs to start or to end.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::poll::outage_in_words;
use super::{Event, HostJobs, HostStatus, Labeller, Monitor, Pace, Tracking, Watched};
use crate::model::error::{Error, ErrorKind, Result, successes};
use crate::model::names::Host;
use crate::model::reference::{JobKey, JobRef, NamedJob};
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::why_waiting;
use crate::model::track::describe::{sentence, tally};
use crate::model::track::group::JobGroup;
use crate::model::units::brief;
use crate::model::words::{pasteable, some_of};
use crate::sink::{Progress, Sink};
use crate::ssh::fan_out::fan_out;
use crate::store::history::History;

#[derive(Default)]
pub struct Waited {
    /// The last known rows.
    pub hosts: Vec<HostJobs>,
    pub errors: Vec<Error>,
}

impl Waited {
    pub fn have_all_completed(&self) -> bool {
        self.hosts
            .iter()
            .flat_map(|host| &host.jobs)
            .all(|job| job.state.has_completed())
    }
}

pub fn until_ended(tracking: &Tracking, jobs: &[NamedJob], timeout: Option<Duration>) -> Waited {
    let mut all = Waited::default();
    let groups = successes([tracking.groups(jobs)], &mut all.errors).concat();
    for waited in fan_out(groups, |jobs| wait_on_host(tracking, jobs, timeout)) {
        all.hosts.extend(waited.hosts);
        all.errors.extend(waited.errors);
    }
    all
}

fn wait_on_host(tracking: &Tracking, jobs: JobGroup, timeout: Option<Duration>) -> Waited {
    let host = jobs.host.clone();
    let sink = &*tracking.workspace.sink;
    let started = Instant::now();
    let deadline = timeout.and_then(|timeout| started.checked_add(timeout));
    let mut waiter = Waiter {
        sink,
        progress: sink.progress(&host, "asking"),
        started,
        deadline,
        errors: Vec::new(),
    };
    let mut monitor = Monitor::new(
        tracking.tracker_for(&jobs),
        Watched::Jobs(jobs.ids()),
        Pace::Waiting,
    )
    .with_deadline(deadline);
    let mut labeller = Labeller::default();
    let handle = |event, status: &HostStatus| {
        if matches!(event, Event::Answer { .. }) {
            labeller.add(&tracking.history, &status.jobs);
            tracking.notifier.observe(status, &labeller.labels);
        }
        waiter.handle(event, status)
    };
    if let Err(error) = monitor.watch(handle) {
        waiter.errors.push(error);
    }
    let jobs = monitor.into_status().jobs;
    Waited {
        hosts: vec![HostJobs { host, jobs }],
        errors: waiter.errors,
    }
}

struct Waiter<'a> {
    sink: &'a dyn Sink,
    progress: Box<dyn Progress>,
    started: Instant,
    deadline: Option<Instant>,
    errors: Vec<Error>,
}

impl Waiter<'_> {
    fn handle(&mut self, event: Event, status: &HostStatus) -> Result<ControlFlow<()>> {
        let is_late = self
            .deadline
            .is_some_and(|deadline| Instant::now() >= deadline);
        match event {
            Event::Answer {
                just_ended,
                missing,
            } => {
                self.errors.extend(missing);
                // The last results are left to the caller's table.
                if !status.may_change() || is_late && !status.has_live_jobs() {
                    return Ok(Break(()));
                }
                for job in &just_ended {
                    self.sink.note(&sentence(&status.host, job));
                }
                self.progress.announce(&summary(&status.jobs));
            }
            Event::Outage { error, .. } if !status.may_recover_from(&error) => return Err(error),
            Event::Outage { error, is_new } => {
                if is_new || error.needs_login() {
                    self.sink.note(&outage_in_words(&status.host, &error));
                }
                self.progress.say("cannot be asked");
            }
        }
        if is_late {
            return Err(self.timed_out(status));
        }
        Ok(Continue(()))
    }

    fn timed_out(&self, status: &HostStatus) -> Error {
        if let Some(outage) = &status.outage {
            return outage.clone();
        }
        let live = status.jobs.iter().filter(|job| job.state.is_live());
        let references = some_of(live.map(|job| JobRef::new(&status.host, &job.id)));
        let waited = brief(self.started.elapsed().as_secs());
        Error::new(
            ErrorKind::Timeout,
            format!("timed out after {waited}: {references} not ended"),
        )
        .hint("the jobs go on; the same command waits for them again")
        .on(&status.host)
    }
}

/// `1 pending, 1 running; next: waiting for free resources`
fn summary(jobs: &[Job]) -> String {
    match jobs
        .iter()
        .find(|job| job.state.is_waiting() && job.reason.is_some())
    {
        Some(job) => format!(
            "{}; next: {}",
            tally(jobs),
            why_waiting(job.reason.as_deref())
        ),
        None => tally(jobs),
    }
}

/// The live jobs among those that `history` has. A host that cannot be asked adds to `errors`.
pub fn live_jobs_in(
    tracking: &Tracking,
    history: &History,
    errors: &mut Vec<Error>,
) -> Result<Vec<NamedJob>> {
    let now = jiff::Timestamp::now();
    let mut recent: BTreeMap<Host, HashSet<JobKey>> = BTreeMap::new();
    history.each_summary(|sent| {
        if sent.may_be_live(now) {
            recent
                .entry(sent.host.clone())
                .or_default()
                .insert(sent.key());
        }
    })?;
    let answers = fan_out(&recent, |(host, sent)| {
        let mut rows = tracking.tracker(host).live()?;
        rows.retain(|row| sent.contains(&row.key(host)));
        let numbers = rows.iter().map(|row| row.id.number).collect();
        let mut jobs = history.with_numbers(&numbers)?;
        jobs.retain(|job| job.spec.host == *host && is_among(job, &rows));
        Ok(jobs.iter().map(Submission::named).collect_vec())
    });
    Ok(successes(answers, errors).concat())
}

fn is_among(sent: &Submission, rows: &[Job]) -> bool {
    let key = sent.key();
    rows.iter()
        .any(|row| row.belongs_to(&key) && sent.job.is_shown_by(row))
}

/// The running row of a job that must be running already.
pub fn running_now(tracking: &Tracking, reference: &JobRef) -> Result<Job> {
    let rows = tracking.tracker(&reference.host).job(&reference.id)?;
    let job = liveliest(&rows)?;
    if !job.state.is_running() {
        return Err(not_running(reference, job));
    }
    Ok(job.clone())
}

/// One job through its life.
pub struct JobWatch<'a> {
    reference: &'a JobRef,
    sink: &'a dyn Sink,
    monitor: Monitor<'a>,
}

impl<'a> JobWatch<'a> {
    pub fn new(tracking: &'a Tracking, reference: &'a JobRef) -> Self {
        let watched = Watched::Jobs(vec![reference.id.clone()]);
        let monitor = Monitor::new(tracking.tracker(&reference.host), watched, Pace::Waiting);
        Self {
            reference,
            sink: &*tracking.workspace.sink,
            monitor,
        }
    }

    /// Returns its running row.
    pub fn until_running(&mut self) -> Result<Job> {
        let reference = self.reference;
        let mut progress = None;
        self.monitor.watch(|event, status| {
            note_outage(self.sink, &event, status);
            if !event.has_news_of_job(status)? {
                return Ok(Continue(()));
            }
            let job = liveliest(&status.jobs)?;
            if job.state.is_running() {
                return Ok(Break(job.clone()));
            }
            if !status.may_change() {
                return Err(not_running(reference, job));
            }
            if progress.is_none() {
                self.sink.note(&format!("waiting for {reference} to start"));
            }
            let line = progress.get_or_insert_with(|| self.sink.progress(&reference.host, ""));
            line.say(&sentence(&reference.host, job));
            Ok(Continue(()))
        })
    }

    /// Returns the row that `running` has once it has ended or is requeued.
    pub fn until_stopped(&mut self, running: &Job) -> Result<Job> {
        // A look may find every ssh session taken, which says nothing about the job.
        self.monitor.watch(|event, status| {
            note_outage(self.sink, &event, status);
            let mut rows = status
                .jobs
                .iter()
                .filter_map(|row| row.narrowed_to(&running.id));
            match rows.find(|row| !row.state.is_live() || row.state.is_waiting()) {
                Some(row) => Ok(Break(row)),
                None => Ok(Continue(())),
            }
        })
    }
}

/// A running row if there is one, or else a live one.
fn liveliest(rows: &[Job]) -> Result<&Job> {
    let job = rows
        .iter()
        .min_by_key(|job| (!job.state.is_running(), !job.state.is_live()));
    job.ok_or_else(|| Error::new(ErrorKind::NoJob, "there is no such job"))
}

fn not_running(reference: &JobRef, job: &Job) -> Error {
    let message = format!("the job is not running: {}", sentence(&reference.host, job));
    Error::new(ErrorKind::Ended, message)
        .hint(format!("`ct show {}` says more", pasteable(reference)))
        .on(&reference.host)
}

fn note_outage(sink: &dyn Sink, event: &Event, status: &HostStatus) {
    if let Event::Outage { error, is_new } = event
        && status.has_answered()
        && (*is_new || error.needs_login())
    {
        sink.note(&outage_in_words(&status.host, error));
    }
}
