//! `ct show @lr`: a row for each point, then the counts and the GPU-hours.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::Serialize;

use super::jobs::JobObject;
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::{ObjectId, RepoPath, RunName};
use crate::model::plan::experiment::{Experiment, PointRecord};
use crate::model::plan::grid::{self, Point};
use crate::model::plan::spec::JobSpec;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::model::track::describe::tally;
use crate::model::track::label::Label;
use crate::model::units::brief;
use crate::model::words::{arguments, count};

const NOT_SENT: &str = "NOT_SENT";
const UNKNOWN: &str = "UNKNOWN";

#[derive(Serialize)]
pub struct Results<'a> {
    run: Option<&'a RunName>,
    points: Vec<PointRow<'a>>,
    jobs: Vec<JobObject<'a>>,
    /// Of points, by state.
    counts: BTreeMap<&'a str, usize>,
    gpu_hours: f64,
    #[serde(skip)]
    experiment: &'a Experiment,
}

#[derive(Serialize)]
struct PointRow<'a> {
    r#ref: Option<JobRef>,
    path: &'a RepoPath,
    args: &'a [String],
    env: &'a Point,
    commit: &'a ObjectId,
    state: &'a str,
    elapsed_seconds: Option<u64>,
    last_line: Option<&'a str>,
    #[serde(skip)]
    note: String,
}

impl<'a> Results<'a> {
    pub fn new(experiment: &'a Experiment, last_lines: &'a HashMap<JobRef, String>) -> Self {
        let mut results = Self {
            run: experiment.name(),
            points: Vec::new(),
            jobs: Vec::new(),
            counts: BTreeMap::new(),
            gpu_hours: 0.0,
            experiment,
        };
        for point in &experiment.points {
            let Some(spec) = point.spec() else {
                continue;
            };
            let label = point.tries.last().map(Label::of).unwrap_or_default();
            for job in &point.rows {
                results
                    .jobs
                    .push(JobObject::new(&spec.host, job, Some(&label)));
                results.gpu_hours += job.gpus.unwrap_or(0) as f64
                    * seconds_of(job, spec).unwrap_or(0) as f64
                    / 3600.0;
            }
            let row = PointRow::new(point, spec, &label, last_lines);
            *results.counts.entry(row.state).or_default() += 1;
            results.points.push(row);
        }
        results
    }

    fn summary(&self) -> String {
        let counts = self
            .counts
            .iter()
            .map(|(state, count)| {
                format!(
                    "{count} {}",
                    state.to_lowercase().replace("not_sent", "not sent")
                )
            })
            .join(", ");
        let at_least = if self.counts.contains_key(UNKNOWN) {
            "at least "
        } else {
            ""
        };
        format!(
            "{}: {counts}; {at_least}{:.2} GPU-hours",
            count(self.points.len(), "point"),
            self.gpu_hours
        )
    }
}

impl<'a> PointRow<'a> {
    fn new(
        point: &'a PointRecord,
        spec: &'a JobSpec,
        label: &Label,
        last_lines: &'a HashMap<JobRef, String>,
    ) -> Self {
        let reference = point.tries.last().map(|sent| sent.reference());
        let last_line = reference
            .as_ref()
            .and_then(|reference| last_lines.get(reference))
            .map(String::as_str);
        let note = match &point.rows[..] {
            [only] if !only.id.is_array() => label
                .part_in_words(only)
                .into_iter()
                .chain(last_line.map(str::to_owned))
                .join("; "),
            tasks => tally(tasks),
        };
        Self {
            r#ref: reference,
            path: &spec.path,
            args: &spec.args,
            env: &spec.env,
            commit: &spec.commit,
            state: state_of(point),
            elapsed_seconds: point
                .rows
                .iter()
                .filter_map(|job| seconds_of(job, spec))
                .max(),
            last_line,
            note,
        }
    }
}

/// Of an array, that of a task which runs, or else waits, or else did not complete.
fn state_of(point: &PointRecord) -> &str {
    if point.is_unconfirmed {
        return UNKNOWN;
    }
    if point.tries.is_empty() {
        return NOT_SENT;
    }
    let telling = point.rows.iter().min_by_key(|job| {
        (
            !job.state.is_running(),
            !job.state.is_live(),
            job.state.has_completed(),
        )
    });
    telling.map_or(UNKNOWN, |job| job.state.as_str())
}

/// Slurm counts each part anew, and an earlier one ran for about its limit.
fn seconds_of(job: &Job, spec: &JobSpec) -> Option<u64> {
    let earlier_parts = u64::from(job.restarts.min(spec.continues));
    Some(
        job.elapsed_seconds?
            .saturating_add(job.limit_seconds.unwrap_or(0).saturating_mul(earlier_parts)),
    )
}

impl Report for Results<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("JOB", Fit::Whole),
            ("FILE", Fit::Cut),
            ("VALUES", Fit::Wrap),
            ("STATE", Fit::State),
            ("TIME", Fit::Whole),
            ("LAST LINE", Fit::Cut),
        ]);
        if self.points.len() > 1 && self.points.iter().map(|point| point.path).all_equal() {
            table.hide("FILE");
        }
        let values_tell_apart = self
            .points
            .iter()
            .map(|point| (point.path, point.env))
            .all_unique();
        for point in &self.points {
            let mut values = grid::display(point.env);
            if values.is_empty() || !values_tell_apart {
                values = format!("{values} {}", arguments(point.args))
                    .trim()
                    .to_owned();
            }
            table.add(&[
                &or_empty(point.r#ref.as_ref()),
                point.path.within_slurm(),
                &values,
                point.state,
                &or_empty(point.elapsed_seconds.map(brief)),
                &point.note,
            ]);
        }
        ui.table(&table)?;
        ui.line(&self.summary())?;
        let has_failed = self
            .experiment
            .points
            .iter()
            .flat_map(|point| &point.rows)
            .any(|job| job.state.has_failed());
        if has_failed || self.counts.contains_key(NOT_SENT) {
            ui.next_step(&format!(
                "`ct rerun {}` sends the points that failed or were not sent",
                self.experiment.id
            ));
        }
        Ok(())
    }
}
