//! A run's results, for programs.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::{Results, commits_of, found_commit};
use crate::model::names::{ObjectId, RepoPath, RunName};
use crate::model::reference::JobRef;
use crate::model::results::failures::FailureGroup;
use crate::model::results::groups::{Group, Summary};
use crate::model::results::metric::Metrics;
use crate::model::results::number::Number;
use crate::model::results::rows::{Row, count_by_state};
use crate::model::run::values::Values;
use crate::model::track::label::Label;
use crate::view::jobs::JobObject;

#[derive(Serialize)]
struct RunObject<'a> {
    run: Option<&'a RunName>,
    points: Vec<PointObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    groups: Option<Vec<GroupObject<'a>>>,
    jobs: Vec<JobObject<'a>>,
    counts: BTreeMap<&'a str, usize>,
    gpu_hours: f64,
    gpu_hours_is_lower_bound: bool,
    failures: Vec<FailureObject<'a>>,
}

#[derive(Serialize)]
struct PointObject<'a> {
    r#ref: Option<&'a JobRef>,
    path: &'a RepoPath,
    args: &'a [String],
    env: &'a Values,
    commit: &'a ObjectId,
    found_commit: Option<&'a ObjectId>,
    state: &'a str,
    elapsed_seconds: Option<u64>,
    last_line: Option<&'a str>,
    metrics: BTreeMap<String, Option<Number>>,
    stale: bool,
}

#[derive(Serialize)]
struct GroupObject<'a> {
    path: &'a RepoPath,
    env: &'a Values,
    refs: Vec<&'a JobRef>,
    commits: Vec<&'a ObjectId>,
    n: usize,
    missing: usize,
    metrics: BTreeMap<String, Option<Summary>>,
}

#[derive(Serialize)]
struct FailureObject<'a> {
    why: String,
    line: Option<&'a str>,
    refs: &'a [JobRef],
    next: Option<&'a str>,
}

impl Serialize for Results<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut jobs = Vec::new();
        for job in self.points.iter().flat_map(|row| &row.jobs) {
            let label = job.step.submission().as_ref().map(Label::of);
            jobs.push(JobObject::new(
                &job.step.spec.host,
                &job.result.job,
                label.as_ref(),
            ));
        }
        let groups = self.groups.as_ref().map(|groups| {
            groups
                .iter()
                .map(|group| GroupObject::of(group, self.metrics))
                .collect()
        });
        let object = RunObject {
            run: self.id.name(),
            points: self
                .rows
                .iter()
                .map(|row| PointObject::of(row, self.metrics))
                .collect(),
            groups,
            jobs,
            counts: count_by_state(self.points),
            gpu_hours: self.cost.gpu_hours,
            gpu_hours_is_lower_bound: self.cost.is_lower_bound,
            failures: self.failures.groups.iter().map(FailureObject::of).collect(),
        };
        object.serialize(serializer)
    }
}

impl<'a> PointObject<'a> {
    fn of(row: &'a Row, metrics: &Metrics) -> Self {
        let spec = &row.step.spec;
        let numbers = (0..metrics.columns.len()).map(|column| row.number(metrics, column));
        Self {
            r#ref: row.reference.as_ref(),
            path: &spec.path,
            args: &spec.args,
            env: &row.values,
            commit: &spec.commit,
            found_commit: found_commit(row),
            state: row.state,
            elapsed_seconds: row.seconds(),
            last_line: row.result().and_then(|result| result.last_line()),
            metrics: metrics.keys().into_iter().zip(numbers).collect(),
            stale: row.is_stale(),
        }
    }
}

impl<'a> GroupObject<'a> {
    fn of(group: &'a Group, metrics: &Metrics) -> Self {
        let rows = group.rows.iter().copied();
        Self {
            path: &group.rows[0].step.spec.path,
            env: &group.values,
            refs: rows
                .clone()
                .filter_map(|row| row.reference.as_ref())
                .collect_vec(),
            commits: commits_of(rows.filter(|row| row.has_completed())),
            n: group.counted(),
            missing: group.missing(),
            metrics: metrics
                .keys()
                .into_iter()
                .zip(group.summaries.clone())
                .collect(),
        }
    }
}

impl<'a> FailureObject<'a> {
    fn of(group: &'a FailureGroup) -> Self {
        Self {
            why: group.cause.in_words(),
            line: group.cause.line.as_deref(),
            refs: &group.jobs,
            next: group.advice.as_ref().map(|advice| advice.command.as_str()),
        }
    }
}
