//! A row for each point of a run, from its newest try.

use std::collections::BTreeMap;

use super::cost::seconds_of;
use super::kept::{JobResult, RunResults};
use super::metric::Metrics;
use super::number::Number;
use crate::model::reference::JobRef;
use crate::model::run::Run;
use crate::model::run::point::Point;
use crate::model::run::step::Step;
use crate::model::run::values::Values;
use crate::model::slurm::job_id::Part;

pub const NOT_SENT: &str = "NOT_SENT";
pub const UNKNOWN: &str = "UNKNOWN";
/// An array's index counts as a value of this name.
const TASK: &str = "TASK";

#[derive(Clone)]
pub struct Row<'a> {
    /// `None` if it was never sent.
    pub reference: Option<JobRef>,
    /// What it last ran as, or will first run as.
    pub step: &'a Step,
    pub values: Values,
    pub state: &'a str,
    /// More than one only for an array.
    pub jobs: Vec<RowJob<'a>>,
    pub has_unsent_step: bool,
}

/// Some tasks of an array may have moved, or had other arguments.
#[derive(Clone, Copy)]
pub struct RowJob<'a> {
    pub step: &'a Step,
    pub result: &'a JobResult,
}

impl<'a> Row<'a> {
    pub fn all_of(run: &'a Run, results: &'a RunResults) -> Vec<Self> {
        run.points()
            .iter()
            .map(|point| Self::of(point, results))
            .collect()
    }

    fn of(point: &Point<'a>, results: &'a RunResults) -> Self {
        let step = point.last_sent().unwrap_or(point.newest);
        let mut jobs = Vec::new();
        for tried in point.tries() {
            let step = tried.step;
            jobs.extend(
                results
                    .of_try(&tried)
                    .into_iter()
                    .map(|result| RowJob { step, result }),
            );
        }
        Self {
            reference: step.job().map(|job| job.reference),
            step,
            values: step.spec.env.clone(),
            state: state_of(point, &jobs),
            jobs,
            has_unsent_step: point.unsent().next().is_some(),
        }
    }

    pub fn of_job(job: RowJob<'a>) -> Self {
        let (spec, row) = (&job.step.spec, &job.result.job);
        Self {
            reference: Some(JobRef::new(&spec.host, &row.id)),
            step: job.step,
            values: values_of_task(&spec.env, &row.id.part),
            state: row.state.as_str(),
            jobs: vec![job],
            has_unsent_step: false,
        }
    }

    /// Each task of an array has numbers of its own.
    pub fn by_task(self) -> Vec<Self> {
        if !self.jobs.iter().any(|job| job.result.job.id.is_array()) {
            return vec![self];
        }
        let mut rows = Vec::new();
        for &job in &self.jobs {
            let id = &job.result.job.id;
            for task in id.tasks() {
                let mut reference = JobRef::new(&job.step.spec.host, id);
                reference.id.part = Part::Task(task);
                rows.push(Self {
                    values: values_of_task(&job.step.spec.env, &reference.id.part),
                    reference: Some(reference),
                    ..Self::of_job(job)
                });
            }
        }
        rows
    }

    /// That of the job which runs the script.
    pub fn result(&self) -> Option<&'a JobResult> {
        Some(self.jobs.first()?.result)
    }

    pub fn number(&self, metrics: &Metrics, column: usize) -> Option<Number> {
        self.result()?.number(metrics, &metrics.columns[column])
    }

    pub fn seconds(&self) -> Option<u64> {
        let jobs = self.jobs.iter();
        jobs.filter_map(|job| seconds_of(&job.result.job, &job.step.spec))
            .max()
    }

    pub fn has_completed(&self) -> bool {
        self.state == "COMPLETED"
    }

    pub fn is_stale(&self) -> bool {
        self.jobs.iter().any(|job| job.result.is_stale)
    }
}

pub fn values_of_task(values: &Values, part: &Part) -> Values {
    let mut values = values.clone();
    if let Part::Task(index) = part {
        values.entry(TASK.to_owned()).or_insert(index.to_string());
    }
    values
}

pub fn count_by_state<'a>(rows: &[Row<'a>]) -> BTreeMap<&'a str, usize> {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.state).or_default() += 1;
    }
    counts
}

/// Of an array, that of a task which runs, or else waits, or else did not complete.
fn state_of<'a>(point: &Point, jobs: &[RowJob<'a>]) -> &'a str {
    if point.is_unconfirmed() {
        return UNKNOWN;
    }
    if point.last_sent().is_none() {
        return NOT_SENT;
    }
    let states = jobs.iter().map(|job| &job.result.job.state);
    let telling =
        states.min_by_key(|state| (!state.is_running(), !state.is_live(), state.has_completed()));
    telling.map_or(UNKNOWN, |state| state.as_str())
}
