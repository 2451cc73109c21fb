//! All that can be learnt about one job.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Tracking;
use super::empty_cells::warn_of_empty_cells;
use super::health::measure_silence;
use super::logs::{LogKind, Logs, Patterns, Streams};
use super::reading::{self, JobToRead};
use crate::model::error::{Error, Result};
use crate::model::names::{Host, ObjectId};
use crate::model::reference::{JobRef, NamedJob};
use crate::model::results::kept::{JobResult, RunResults};
use crate::model::results::metric::Metrics;
use crate::model::run::Run;
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::remote::Runner;
use crate::remote::accounting::PeakMemory;
use crate::remote::health::{GpuSample, PlaceInQueue, QueuePlace, SampleGpus};
use crate::remote::reflog::ReadReflog;
use crate::store::results::ResultsFile;
use crate::store::runs::Runs;

const LAST_LINES: u32 = 10;
/// One line of a progress bar can be megabytes.
const MOST_TAIL_BYTES: usize = 16 << 10;

pub struct Inspection {
    pub reference: JobRef,
    pub rows: Vec<Job>,
    /// The job itself, or of an array the task most in need of an explanation.
    pub result: JobResult,
    pub metrics: Metrics,
    /// `None` for a job that ct did not send.
    pub sent: Option<Submission>,
    pub parents: Vec<JobRef>,
    /// The run that sent it, if that is of the project at hand.
    pub run: Option<Run>,
    /// Of that job.
    pub extras: Extras,
    /// Why some of the extras are missing.
    pub errors: Vec<Error>,
}

/// What takes a call of its own to learn.
#[derive(Default)]
pub struct Extras {
    pub peak_memory_bytes: Option<u64>,
    pub tail: Tail,
    /// Where the clone was when a job that is not pinned started.
    pub found_commit: Option<ObjectId>,
    pub gpus: Vec<GpuSample>,
    pub queue_place: Option<QueuePlace>,
}

/// How much is asked besides the job's state.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Numbers,
    WithoutGpus,
    All,
}

#[derive(Default)]
pub struct Tail {
    /// The job has ended, and no log is where one should be.
    pub is_missing: bool,
    pub stdout_path: Option<String>,
    pub stderr_path: Option<String>,
    /// Of stderr if that has any, or else of stdout.
    pub last_lines: Vec<String>,
}

pub fn inspect(
    tracking: &Tracking,
    job: &NamedJob,
    metrics: &Metrics,
    depth: Depth,
) -> Result<Inspection> {
    let reference = &job.reference;
    let host = &reference.host;
    let mut rows = tracking
        .tracker_for(&tracking.group_of(job)?)
        .job(&reference.id)?;
    Patterns::default().complete(tracking, host, &mut rows)?;
    let focus = rows
        .iter()
        .min_by_key(|job| rank_for_explaining(job))
        .cloned()
        .unwrap_or_default();
    let sent = tracking.history.find(&job.part(focus.id.clone()))?;
    let sent = sent.filter(|sent| sent.job.is_shown_by(&focus));
    let parents = match &sent {
        Some(sent) => tracking.history.parents(sent)?,
        None => Vec::new(),
    };

    let runner = &tracking.workspace.runner;
    let (run, kept) = run_of(tracking, sent.as_ref())?;
    let mut result = kept_result(kept, job, sent.as_ref(), &focus);
    let mut errors = Vec::new();
    let to_read = JobToRead {
        result: &mut result,
        sent: sent.clone(),
    };
    let (read, extras) = runner.side_by_side(
        || read_logs(tracking, host, metrics, to_read),
        || extras_of(runner, host, &focus, sent.as_ref(), depth, &mut errors),
    );
    errors.extend(read.err());
    Ok(Inspection {
        reference: reference.clone(),
        rows,
        result,
        metrics: metrics.clone(),
        sent,
        parents: parents.into_iter().map(|job| job.reference).collect(),
        run,
        extras,
        errors,
    })
}

impl Inspection {
    /// The job that has since done the work of `row`.
    pub fn newer_try(&self, row: &Job) -> Option<JobRef> {
        let own = self.sent.as_ref()?.named().part(row.id.clone());
        let tries = self.run.as_ref()?.tries_in_place_of(&own)?;
        let newer = tries.into_iter().rfind(|tried| !tried.overlaps(&own))?;
        Some(newer.reference)
    }
}

/// With what its table has kept. A run that cannot be read must not keep its job from being shown.
fn run_of(tracking: &Tracking, sent: Option<&Submission>) -> Result<(Option<Run>, RunResults)> {
    if let Some(id) = sent.and_then(|sent| sent.job.details.run.as_ref())
        && let Some(found) = tracking.workspace.find_project()?
    {
        let run = Runs::of(&found.project)?.load(id).ok().flatten();
        return Ok((run, ResultsFile::of(&found.project, id).load()?));
    }
    Ok(Default::default())
}

/// With what is `kept` of it, since its log may have gone.
fn kept_result(
    mut kept: RunResults,
    job: &NamedJob,
    sent: Option<&Submission>,
    row: &Job,
) -> JobResult {
    let job = sent.map_or(job.whole(), |sent| sent.named().whole());
    kept.update(&job, vec![row.clone()]);
    let result = kept
        .of_job(&job)
        .iter()
        .find(|result| result.job.id == row.id);
    result
        .cloned()
        .unwrap_or_else(|| JobResult::new(row.clone()))
}

fn read_logs(tracking: &Tracking, host: &Host, metrics: &Metrics, job: JobToRead) -> Result<()> {
    let runner = &tracking.workspace.runner;
    let mut jobs = vec![job];
    reading::read(tracking, host, metrics, &mut jobs)?;
    let rows = jobs.iter_mut().map(|job| &mut job.result.job);
    measure_silence(
        runner,
        host,
        rows.filter(|row| row.state.is_running()).collect(),
    )?;
    if !metrics.is_usual {
        warn_of_empty_cells(runner, metrics, BTreeMap::from([(host, jobs)]));
    }
    Ok(())
}

fn extras_of(
    runner: &Runner,
    host: &Host,
    job: &Job,
    sent: Option<&Submission>,
    depth: Depth,
    errors: &mut Vec<Error>,
) -> Extras {
    let mut extras = Extras::default();
    if depth == Depth::Numbers {
        return extras;
    }
    let ((memory, commit), (tail, health)) = runner.side_by_side(
        || {
            runner.side_by_side(
                || peak_memory(runner, host, job),
                || found_commit(runner, sent, job),
            )
        },
        || {
            (
                read_tail(runner, host, job),
                add_health(runner, host, job, depth, &mut extras),
            )
        },
    );
    extras.found_commit = commit;
    match memory {
        Ok(bytes) => extras.peak_memory_bytes = bytes,
        Err(error) => errors.push(error),
    }
    match tail {
        Ok(tail) => extras.tail = tail,
        Err(error) => errors.push(error),
    }
    errors.extend(health.err());
    extras
}

fn add_health(
    runner: &Runner,
    host: &Host,
    job: &Job,
    depth: Depth,
    extras: &mut Extras,
) -> Result<()> {
    if job.state.is_waiting() && matches!(job.reason.as_deref(), Some("Priority" | "Resources")) {
        extras.queue_place = runner.run(host, &PlaceInQueue(job))?;
    }
    if depth == Depth::All && job.state.is_running() && job.gpus > Some(0) {
        match runner.run(host, &SampleGpus(job))? {
            Ok(samples) => extras.gpus = samples,
            Err(warning) => runner.sink.warn(&warning.on(host)),
        }
    }
    Ok(())
}

fn rank_for_explaining(job: &Job) -> u8 {
    match &job.state {
        state if state.has_failed() => 0,
        state if state.is_running() => 1,
        state if state.has_completed() => 3,
        _ => 2,
    }
}

fn peak_memory(runner: &Runner, host: &Host, job: &Job) -> Result<Option<u64>> {
    match job.nodes {
        Some(_) => runner.run(host, &PeakMemory(job)),
        None => Ok(None),
    }
}

fn found_commit(runner: &Runner, sent: Option<&Submission>, job: &Job) -> Option<ObjectId> {
    let sent = sent.filter(|sent| !sent.spec.pinned && job.actual_start().is_some())?;
    let reflog = runner
        .run(&sent.spec.host, &ReadReflog(sent.top_folder()?))
        .ok()?;
    reflog.commit_found_by(job, sent).cloned()
}

fn read_tail(runner: &Runner, host: &Host, job: &Job) -> Result<Tail> {
    let mut logs = Logs::new(runner, host, Streams::Both, LAST_LINES);
    logs.update(std::slice::from_ref(job));
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    logs.read(Duration::ZERO, |log, data| {
        let tail = match log.name.kind {
            LogKind::Stdout => &mut stdout,
            LogKind::Stderr => &mut stderr,
        };
        tail.extend_from_slice(data);
        tail.drain(..tail.len().saturating_sub(MOST_TAIL_BYTES));
        Ok(())
    })?;
    let path_of = |kind| {
        logs.all
            .iter()
            .find(|log| log.name.kind == kind)
            .filter(|log| log.found_at.is_some() || job.state.is_live())
            .map(|log| log.path())
    };
    let text = String::from_utf8_lossy(if stderr.is_empty() { &stdout } else { &stderr });
    Ok(Tail {
        is_missing: !job.state.is_live()
            && !logs.all.is_empty()
            && logs.all.iter().all(|log| log.found_at.is_none()),
        stdout_path: path_of(LogKind::Stdout),
        stderr_path: path_of(LogKind::Stderr).or(path_of(LogKind::Stdout)),
        last_lines: text.lines().map(as_last_shown).collect(),
    })
}

/// Of a progress bar, its last state.
fn as_last_shown(line: &str) -> String {
    let last = line.trim_end().rsplit('\r').next().unwrap_or(line);
    console::strip_ansi_codes(last).into_owned()
}
