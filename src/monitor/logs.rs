//! A job's log files, and how far each has been read.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use super::Tracking;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::reference::{JobRef, NamedJob};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber, Part};
use crate::model::slurm::log_pattern::{self, Piece, log_path};
use crate::remote::Runner;
use crate::remote::log_paths::{LogPaths, PathsByJob};
use crate::remote::logs::{LogEvent, LogParser, News, ReadLogs, Source, is_between_rounds};
use crate::ssh::CallOptions;

/// Slurm's usual `MaxArraySize` is 1,001, and few sites go above this.
const MOST_TASKS: usize = 10_001;
const SEAM_BYTES: usize = 256;

/// Which of a job's files are wanted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Streams {
    Both,
    Out,
    /// stderr, wherever it goes.
    Err,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LogKind {
    /// Also has stderr, unless that has a file of its own.
    Stdout,
    Stderr,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LogName {
    pub job: JobId,
    pub kind: LogKind,
}

pub struct Log {
    pub name: LogName,
    pub found_at: Option<String>,
    /// Its first lines were passed over.
    pub is_cut: bool,
    /// Where it may be, the most general last.
    candidates: Vec<Vec<Piece>>,
    /// `None` until the last lines have been found.
    offset: Option<u64>,
    may_grow: bool,
    /// It cannot grow, and has been read to its end.
    is_drained: bool,
    restarts: u32,
    /// Those before `offset`.
    last_bytes: Vec<u8>,
    seam: Seam,
}

/// A requeued job may add to its log or write it anew, and a longer file does not say which.
#[derive(PartialEq)]
enum Seam {
    Sound,
    /// The next bytes were shown before, and must be the same again.
    Checking(Vec<u8>),
    Broken,
}

pub struct Logs<'a> {
    runner: &'a Runner,
    host: &'a Host,
    streams: Streams,
    last_lines: u32,
    pub all: Vec<Log>,
    names: HashSet<LogName>,
    paths: BTreeSet<Vec<Piece>>,
    has_looked: bool,
    waiting_tasks: usize,
}

/// The log patterns that the queue does not give. They are asked for once for each task.
#[derive(Default)]
pub struct Patterns {
    known: PathsByJob,
    asked: HashSet<JobNumber>,
}

impl Patterns {
    /// For a job that ct did not send, fills in what its rows lack.
    pub fn complete(&mut self, tracking: &Tracking, host: &Host, rows: &mut [Job]) -> Result<()> {
        let is_open =
            |job: &&Job| job.paths.stdout.is_none() && !self.asked.contains(&job.raw_number());
        if let Some(job) = rows.iter().find(is_open) {
            let named = NamedJob::by_number(JobRef::new(host, &job.id));
            let sent = tracking.history.find(&named)?;
            if !sent.is_some_and(|sent| sent.job.is_shown_by(job)) {
                self.known
                    .extend(tracking.workspace.runner.run(host, &LogPaths(job))?);
            }
            self.asked.extend(rows.iter().map(Job::raw_number));
        }
        for job in rows {
            if let Some(found) = self.known.get(&job.raw_number()) {
                job.paths.fill_from(found);
            }
        }
        Ok(())
    }
}

impl Log {
    /// Where it was found, or else where it is expected.
    pub fn path(&self) -> String {
        match (&self.found_at, self.candidates.last()) {
            (Some(path), _) => path.clone(),
            (None, Some(expected)) => log_pattern::display(expected),
            (None, None) => String::new(),
        }
    }

    fn take(
        &mut self,
        news: News,
        on_bytes: &mut impl FnMut(&Self, &[u8]) -> Result<()>,
    ) -> Result<()> {
        match news {
            News::FoundAt(path) => self.found_at = Some(path),
            _ if self.seam == Seam::Broken => {}
            News::Offset(offset) if self.offset == Some(offset) => {}
            News::Offset(offset) => self.go_to(offset),
            News::Bytes(data) => {
                let new = self.past_seam(data);
                if !new.is_empty() {
                    on_bytes(self, new)?;
                }
                self.offset = Some(self.offset.unwrap_or(0).saturating_add(data.len() as u64));
                self.last_bytes
                    .extend(&data[data.len().saturating_sub(SEAM_BYTES)..]);
                self.last_bytes
                    .drain(..self.last_bytes.len().saturating_sub(SEAM_BYTES));
            }
        }
        Ok(())
    }

    fn go_to(&mut self, offset: u64) {
        self.is_cut = offset > 0;
        self.offset = Some(offset);
        self.last_bytes.clear();
        self.seam = Seam::Sound;
    }

    fn past_seam<'d>(&mut self, data: &'d [u8]) -> &'d [u8] {
        let Seam::Checking(known) = &mut self.seam else {
            return data;
        };
        let (again, new) = data.split_at(known.len().min(data.len()));
        if !known.drain(..again.len()).eq(again.iter().copied()) {
            self.seam = Seam::Broken;
            return &[];
        }
        new
    }

    /// The seam is checked once the job has left the queue's waiting line again.
    fn notice_restart_of(&mut self, job: &Job) {
        if job.restart_count() <= self.restarts {
            return;
        }
        self.is_drained = job.state.is_waiting();
        if !self.is_drained {
            self.restarts = job.restart_count();
            let known = std::mem::take(&mut self.last_bytes);
            self.offset = self
                .offset
                .map(|offset| offset.saturating_sub(known.len() as u64));
            self.seam = Seam::Checking(known);
        }
    }
}

impl<'a> Logs<'a> {
    pub fn new(runner: &'a Runner, host: &'a Host, streams: Streams, last_lines: u32) -> Self {
        Self {
            runner,
            host,
            streams,
            last_lines,
            all: Vec::new(),
            names: HashSet::new(),
            paths: BTreeSet::new(),
            has_looked: false,
            waiting_tasks: 0,
        }
    }

    /// Adds the logs that `rows` may have by now. One that appears later is read from its start.
    pub fn update(&mut self, rows: &[Job]) {
        let mut live_ids = HashSet::new();
        let waiting_tasks = self.waiting_tasks;
        for job in rows.iter().flat_map(|row| writers(row, waiting_tasks)) {
            for kind in kinds(&job, self.streams) {
                self.add(&job, kind);
            }
            if job.state.is_live() {
                live_ids.insert(job.id);
            }
        }
        // Tasks that share a file keep it growing for as long as any of them runs.
        let mut live = rows.iter().filter(|job| job.state.is_live());
        let is_shared =
            live.any(|job| !log_pattern::is_unique(job.paths.stdout.as_deref(), job.id.is_array()));
        let restarted = rows.iter().filter(|job| job.restart_count() > 0);
        let restarted: HashMap<_, _> = restarted.map(|job| (&job.id, job)).collect();
        for log in &mut self.all {
            log.may_grow = is_shared || live_ids.contains(&log.name.job);
            if log.may_grow {
                log.is_drained = false;
            }
            if let Some(job) = restarted.get(&log.name.job) {
                log.notice_restart_of(job);
            }
        }
        self.has_looked = true;
    }

    /// Also reads the files of the tasks that start next, since Slurm is asked seldom.
    pub fn look_ahead(&mut self) {
        self.waiting_tasks = 64;
    }

    /// Passes new bytes to `on_bytes`, and goes on for `duration`. After an error it resumes at the next byte.
    pub fn read(
        &mut self,
        duration: Duration,
        on_bytes: impl FnMut(&Log, &[u8]) -> Result<()>,
    ) -> Result<()> {
        self.read_while(duration, || Ok(true), on_bytes)
    }

    /// The same, for as long as `goes_on`. It is asked twice a second, also while the logs are quiet,
    /// and its failure ends the reading at any byte.
    pub fn read_while(
        &mut self,
        duration: Duration,
        goes_on: impl Fn() -> Result<bool>,
        mut on_bytes: impl FnMut(&Log, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut unread: Vec<&mut Log> = self.all.iter_mut().filter(|log| !log.is_drained).collect();
        while !unread.is_empty() {
            let sources: Vec<_> = unread
                .iter()
                .map(|log| Source {
                    candidates: &log.candidates,
                    offset: log.offset,
                })
                .collect();
            let ReadLogs { script, count } = ReadLogs::new(&sources, self.last_lines, duration);
            let mut batch: Vec<_> = unread.drain(..count).collect();
            let mut parser = LogParser::default();
            let mut is_stopped = false;
            let read =
                self.runner
                    .stream(self.host, &script, CallOptions::default(), &mut |event| {
                        if !goes_on()? && is_between_rounds(&event) {
                            is_stopped = true;
                            return Err(Error::interrupted());
                        }
                        if let Some(LogEvent { source, news }) = parser.take(event)?
                            && let Some(log) = batch.get_mut(source)
                        {
                            log.take(news, &mut on_bytes)?;
                        }
                        Ok(())
                    });
            if !is_stopped {
                read?;
            }
            for log in batch {
                log.offset.get_or_insert(0);
                log.is_drained = !log.may_grow;
                if log.seam == Seam::Broken {
                    log.go_to(0);
                    unread.push(log);
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, job: &Job, kind: LogKind) {
        let pattern = match kind {
            LogKind::Stdout => job.paths.stdout.as_deref(),
            LogKind::Stderr => job.paths.stderr.as_deref(),
        };
        let is_array = job.id.is_array();
        let has_its_number =
            pattern.is_some_and(|path| log_pattern::is_named_after(path, job.id.number));
        let is_its_own = job.may_have_written()
            || log_pattern::is_unique(pattern, is_array)
            || has_its_number && !is_array;
        if !is_its_own || pattern == Some("/dev/null") {
            return;
        }
        let Some(path) = log_path(job, pattern) else {
            return;
        };
        let name = LogName {
            job: job.id.clone(),
            kind,
        };
        // Tasks may share a file, which is then shown once.
        if self.names.contains(&name) || self.paths.contains(&path) {
            return;
        }
        self.names.insert(name.clone());
        self.paths.insert(path.clone());
        self.all.push(Log {
            name,
            found_at: None,
            is_cut: false,
            candidates: path_on_node(job, pattern)
                .into_iter()
                .chain(path_by_submitted_name(job, pattern))
                .chain([path])
                .collect(),
            offset: self.has_looked.then_some(0),
            may_grow: true,
            is_drained: false,
            restarts: job.restart_count(),
            last_bytes: Vec::new(),
            seam: Seam::Sound,
        });
    }
}

fn kinds(job: &Job, streams: Streams) -> Vec<LogKind> {
    let has_own_stderr = job.paths.stderr.is_some() && job.paths.stderr != job.paths.stdout;
    match streams {
        Streams::Both if has_own_stderr => vec![LogKind::Stdout, LogKind::Stderr],
        Streams::Err if has_own_stderr => vec![LogKind::Stderr],
        _ => vec![LogKind::Stdout],
    }
}

/// `%N` is a host name, which is usually the node's name.
fn path_on_node(job: &Job, pattern: Option<&str>) -> Option<Vec<Piece>> {
    let pattern = pattern.filter(|pattern| pattern.contains("%N"))?;
    log_path(job, Some(&pattern.replace("%N", &job.first_node()?)))
}

/// A row for each part of `job` that may have a log, with so many `waiting_tasks` at most.
fn writers(job: &Job, waiting_tasks: usize) -> Vec<Job> {
    let tasks = match &job.id.part {
        Part::Tasks(tasks) => tasks,
        // Only the first component of a heterogeneous job runs the script.
        Part::Component(1..) => return Vec::new(),
        _ => return vec![job.clone()],
    };
    let most = match &job.state {
        state if state.is_unknown() => MOST_TASKS,
        state if state.is_waiting() => waiting_tasks,
        _ => 0,
    };
    let mut rows = Vec::new();
    for index in tasks.indexes().take(most) {
        rows.push(Job {
            id: JobId::task(job.id.number, index),
            raw_id: None,
            ..job.clone()
        });
    }
    rows
}

fn path_by_submitted_name(job: &Job, pattern: Option<&str>) -> Option<Vec<Piece>> {
    let name = job
        .submitted_name
        .clone()
        .filter(|name| *name != job.name)?;
    log_path(
        &Job {
            name,
            ..job.clone()
        },
        pattern,
    )
}
