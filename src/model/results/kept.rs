//! What ct has read about a run's jobs. It is stored, so that a table outlives its cluster's logs.

use std::collections::{BTreeMap, HashMap};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::metric::{Metric, Metrics, Series};
use super::number::Number;
use crate::model::names::{MetricLabel, ObjectId};
use crate::model::reference::NamedJob;
use crate::model::run::point::Try;
use crate::model::slurm::job::Job;

/// By then Slurm can no longer requeue a job, and a network disk has all of its log.
const SETTLING: SignedDuration = SignedDuration::from_mins(10);

/// By whole job, with an entry for each of Slurm's rows.
#[derive(Clone, Default, PartialEq)]
pub struct RunResults(pub HashMap<NamedJob, Vec<JobResult>>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct JobResult {
    pub job: Job,
    pub stage: Stage,
    pub last_line: Option<Reading<Option<String>>>,
    /// The clone's commit when the job started, if that was not its own.
    pub found_commit: Option<ObjectId>,
    /// The lines of its log that may say why it failed.
    pub clues: Option<Reading<Vec<String>>>,
    /// By [`series_key`]. `None` where the label has no number.
    pub series: BTreeMap<String, Reading<Option<Series>>>,
    /// Its cluster could not be asked, or its log has gone, so this is from before its end.
    #[serde(skip)]
    pub is_stale: bool,
    /// Why its file was not read this time.
    #[serde(skip)]
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Missing,
    /// Several of the jobs have that path.
    Shared,
    AnotherJobs,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading<T> {
    pub value: T,
    pub stage: Stage,
}

/// How far a job had come when something was read.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    NotEnded,
    Ended,
    /// It need not be read again.
    Settled,
}

impl Stage {
    pub fn of(job: &Job, now: Timestamp) -> Self {
        match job.ended_at {
            _ if !job.state.has_ended() => Self::NotEnded,
            Some(end) if now.duration_since(end) > SETTLING => Self::Settled,
            _ => Self::Ended,
        }
    }
}

pub fn series_key(metrics: &Metrics, label: &MetricLabel) -> String {
    match &metrics.from {
        Some(path) => format!("{label}\n{path}"),
        None => label.to_string(),
    }
}

impl JobResult {
    pub fn new(job: Job) -> Self {
        Self {
            stage: Stage::of(&job, Timestamp::now()),
            job,
            last_line: None,
            found_commit: None,
            clues: None,
            series: BTreeMap::new(),
            is_stale: false,
            gap: None,
        }
    }

    pub fn series(&self, metrics: &Metrics, label: &MetricLabel) -> Option<&Series> {
        self.series.get(&series_key(metrics, label))?.value.as_ref()
    }

    pub fn number(&self, metrics: &Metrics, metric: &Metric) -> Option<Number> {
        Some(self.series(metrics, &metric.label)?.pick(metric.pick))
    }

    pub fn last_line(&self) -> Option<&str> {
        self.last_line.as_ref()?.value.as_deref()
    }

    /// With none, the log may have gone, and what was read before stays.
    pub fn take_last_line(&mut self, line: Option<String>) {
        let value = line.or(self.last_line.take().and_then(|old| old.value));
        self.last_line = Some(Reading {
            value,
            stage: self.stage,
        });
    }

    pub fn clues(&self) -> &[String] {
        self.clues.as_ref().map_or(&[], |clues| &clues.value)
    }

    pub fn lacks_clues(&self) -> bool {
        let is_settled = self
            .clues
            .as_ref()
            .is_some_and(|clues| clues.stage == Stage::Settled);
        self.job.state.has_failed() && self.job.may_have_written() && !is_settled
    }

    /// An evaluation may add to a file of `--from` at any time.
    pub fn lacks_numbers(&self, metrics: &Metrics) -> bool {
        let is_settled = |label: &&MetricLabel| {
            let Some(reading) = self.series.get(&series_key(metrics, label)) else {
                return false;
            };
            let lacks_curve = reading
                .value
                .as_ref()
                .is_some_and(|series| series.samples.is_empty());
            reading.stage == Stage::Settled
                && metrics.from.is_none()
                && !(metrics.with_curves && lacks_curve)
        };
        self.job.may_have_written() && !metrics.labels().iter().all(is_settled)
    }

    /// Why a label has no reading, not even an earlier one.
    pub fn gap_in(&self, metrics: &Metrics) -> Option<Gap> {
        let is_read = |label: &&MetricLabel| self.series.contains_key(&series_key(metrics, label));
        self.gap.filter(|_| !metrics.labels().iter().all(is_read))
    }

    /// For when they cannot be read anew.
    pub fn keep_old_numbers(&mut self, metrics: &Metrics) {
        for label in metrics.labels() {
            let reading = self.series.get(&series_key(metrics, label));
            self.is_stale |= reading.is_some_and(|reading| reading.stage == Stage::NotEnded);
        }
    }
}

impl RunResults {
    pub fn is_settled(&self, job: &NamedJob, with_last_line: bool) -> bool {
        let stage_of = |row: &JobResult| match with_last_line {
            true => row.last_line.as_ref().map(|line| line.stage),
            false => Some(row.stage),
        };
        let rows = self.of_job(job);
        !rows.is_empty() && rows.iter().all(|row| stage_of(row) == Some(Stage::Settled))
    }

    /// What was read of a row stays, unless the job has since begun anew.
    pub fn update(&mut self, job: &NamedJob, rows: Vec<Job>) {
        let old = self.0.remove(job).unwrap_or_default();
        let has_ended = !old.is_empty() && old.iter().all(|row| row.job.state.has_ended());
        if has_ended && rows.iter().any(|row| row.state.is_unknown()) {
            self.0.insert(job.clone(), old);
            return;
        }
        let mut old: HashMap<_, _> = old
            .into_iter()
            .map(|row| (row.job.id.clone(), row))
            .collect();
        let mut results = Vec::new();
        for row in rows {
            let new = JobResult::new(row);
            results.push(match old.remove(&new.job.id) {
                Some(old) if old.job.restart_count() >= new.job.restart_count() => JobResult {
                    job: new.job,
                    stage: new.stage,
                    ..old
                },
                _ => new,
            });
        }
        self.0.insert(job.clone(), results);
    }

    pub fn mark_stale(&mut self, job: &NamedJob) {
        for row in self.0.get_mut(job).into_iter().flatten() {
            row.is_stale = row.stage == Stage::NotEnded;
        }
    }

    pub fn of_job(&self, job: &NamedJob) -> &[JobResult] {
        self.0.get(job).map_or(&[], Vec::as_slice)
    }

    /// Of an array, only the tasks that no later job has.
    pub fn of_try(&self, tried: &Try) -> Vec<&JobResult> {
        let rows = self.of_job(&tried.job.whole()).iter();
        rows.filter(|row| row.job.narrowed_to(&tried.job.reference.id).is_some())
            .collect()
    }
}
