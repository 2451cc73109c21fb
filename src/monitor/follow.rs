//! `ct log`: shows a job's logs, and follows them to the job's end.

use std::time::{Duration, Instant};

use super::logs::{Log, Logs, Streams, complete_patterns};
use super::{Tracker, Tracking, poll_interval};
use crate::interrupt;
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed};
use crate::model::names::Host;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::reason::Failure;
use crate::model::track::reference::JobRef;
use crate::view::{self, text};

/// The job's state is asked between reads, so this is how late its end can be noticed.
const LONGEST_READ: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Last,
    Follow,
    Paths,
}

/// Writes logs to stdout, with a heading where the output turns from one to another.
struct Printer<'a> {
    host: &'a Host,
    has_headings: bool,
    current: Option<(JobId, bool)>,
    is_mid_line: bool,
}

impl Printer<'_> {
    fn print(&mut self, log: &Log, data: &[u8]) -> Result<(), Error> {
        let key = Some((log.job.clone(), log.is_stderr));
        if self.has_headings && self.current != key {
            let stream = if log.is_stderr { "stderr" } else { "stdout" };
            let gap = if self.is_mid_line { "\n" } else { "" };
            view::print(format!(
                "{gap}==> {}:{} {stream}: {} <==\n",
                self.host,
                log.job,
                text::cell(&log.shown_path())
            ))?;
        }
        (self.current, self.is_mid_line) = (key, data.last() != Some(&b'\n'));
        view::print(data)
    }

    /// On a terminal, a note must not land in the middle of a progress bar.
    fn note(&mut self, text: impl AsRef<str>) {
        let gap = if view::stdout_is_terminal() && std::mem::take(&mut self.is_mid_line) {
            "\n"
        } else {
            ""
        };
        view::note(format!("{gap}{}", text.as_ref()));
    }
}

/// The job's rows, with all that can be learnt about its logs.
pub fn jobs_with_patterns(
    tracking: &Tracking,
    tracker: &mut Tracker,
    id: &JobId,
) -> Result<Vec<Job>, Error> {
    let assumed = || {
        vec![Job {
            id: id.clone(),
            paths: Paths {
                workdir: Some("~".to_owned()),
                ..Paths::default()
            },
            ..Job::default()
        }]
    };
    let mut jobs = or_rehearsed(tracker.job(id), assumed)?;
    if tracking.history.find(&tracker.host, id.base).is_none() {
        complete_patterns(&tracking.ssh, &tracker.host, &mut jobs)?;
    }
    Ok(jobs)
}

pub fn show(
    tracking: &Tracking,
    reference: &JobRef,
    mode: Mode,
    streams: Streams,
    lines: u32,
) -> Result<Done, Error> {
    let JobRef { host, id } = reference;
    let mut tracker = tracking.host(host);
    let mut jobs = jobs_with_patterns(tracking, &mut tracker, id)?;
    let mut logs = Logs::new(
        &tracking.ssh,
        host,
        streams,
        if mode == Mode::Paths { 0 } else { lines },
    );
    let mut printer = Printer {
        host,
        has_headings: false,
        current: None,
        is_mid_line: false,
    };
    let (started, mut last_note) = (Instant::now(), String::new());
    let mut note_once = |printer: &mut Printer, note: String| {
        if note != last_note && !note.is_empty() {
            printer.note(&note);
        }
        last_note = note;
    };
    loop {
        logs.update(&jobs);
        printer.has_headings =
            logs.all.len() > 1 || jobs.iter().any(|job| job.id.is_array() && job.id != *id);
        let goes_on = mode == Mode::Follow && jobs.iter().any(|job| job.state.is_live());
        let interval = poll_interval(started.elapsed()).min(LONGEST_READ);
        let waiting = jobs
            .iter()
            .find(|job| job.state.is_waiting())
            .filter(|_| !jobs.iter().any(|job| job.state.is_running()));
        // With no expected start, which changes from one poll to the next.
        let why = |job: &Job| {
            view::jobs::sentence(
                host,
                &Job {
                    started_at: job.started_at.filter(|_| !goes_on),
                    ..job.clone()
                },
            )
        };
        let mut step = || {
            if let Some(job) = waiting {
                note_once(&mut printer, why(job));
            }
            if goes_on && !logs.has_unread() {
                interrupt::sleep(interval)?;
            }
            logs.read(
                if goes_on { interval.as_secs() } else { 0 },
                &mut |log, data| printer.print(log, data),
            )?;
            goes_on
                .then(|| jobs_with_patterns(tracking, &mut tracker, id))
                .transpose()
        };
        match step() {
            Ok(Some(now)) => jobs = now,
            Ok(None) => break,
            Err(error)
                if mode == Mode::Follow && (error.may_pass() || error.kind == ErrorKind::Login) =>
            {
                let next = if error.may_pass() {
                    "trying again".to_owned()
                } else {
                    format!("waiting for `ct login {host}`")
                };
                note_once(&mut printer, format!("{host}: cannot be asked; {next}"));
                interrupt::sleep(if error.may_pass() {
                    Duration::from_secs(1)
                } else {
                    LONGEST_READ
                })?;
            }
            Err(error) => return Err(error),
        }
    }
    if mode == Mode::Paths {
        let known = logs
            .all
            .iter()
            .filter(|log| log.path.is_some() || jobs.iter().any(|job| job.state.is_live()));
        known.map(Log::shown_path).try_for_each(view::line)?;
    }
    let mut done = Done::from(Vec::from_iter(missing_log(reference, &jobs, &logs.all)));
    if mode == Mode::Follow {
        printer.note(match &jobs[..] {
            [only] => view::jobs::sentence(host, only),
            tasks => format!("{reference}: {}", view::jobs::tally(tasks)),
        });
        done.status = jobs.iter().any(|job| !job.state.has_completed()).into();
    }
    Ok(done)
}

fn missing_log(reference: &JobRef, jobs: &[Job], logs: &[Log]) -> Option<Error> {
    let job = jobs
        .iter()
        .find(|job| !job.state.is_waiting())
        .filter(|_| logs.iter().all(|log| log.path.is_none()))?;
    let place = logs
        .first()
        .map(|log| format!(" at {}", log.shown_path()))
        .unwrap_or_default();
    let why = match Failure::of(job) {
        Some(failure) if failure == Failure::NoLogFolder || !job.may_have_written() => {
            format!(": {}", failure.in_words())
        }
        _ if job.paths.stdout.is_none() => {
            ", and Slurm does not say whether it had another name".to_owned()
        }
        _ => String::new(),
    };
    Some(
        Error::new(
            ErrorKind::NoLog,
            format!("{reference} has no log{place}{why}"),
        )
        .hint(format!("`ct show {reference}` says more"))
        .on(&reference.host),
    )
}
