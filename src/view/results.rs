//! `ct show @lr`: a row for each point, then the counts and the GPU-hours.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::jobs::JobObject;
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::{ObjectId, RepoPath, RunName};
use crate::model::reference::JobRef;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::point::Point;
use crate::model::run::spec::JobSpec;
use crate::model::run::step::Step;
use crate::model::run::values::{self, Values};
use crate::model::slurm::job::Job;
use crate::model::track::describe::tally;
use crate::model::track::label::Label;
use crate::model::units::brief;
use crate::model::words::{arguments, count};
use crate::monitor::states::Looked;
use crate::sink::Sink;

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
    id: &'a RunId,
    #[serde(skip)]
    has_points_to_rerun: bool,
}

#[derive(Serialize)]
struct PointRow<'a> {
    r#ref: Option<JobRef>,
    path: &'a RepoPath,
    args: &'a [String],
    env: &'a Values,
    commit: &'a ObjectId,
    found_commit: Option<&'a ObjectId>,
    state: &'a str,
    elapsed_seconds: Option<u64>,
    last_line: Option<&'a str>,
    #[serde(skip)]
    note: String,
}

impl<'a> Results<'a> {
    /// `rows` has those of each point.
    pub fn new(run: &'a Run, rows: &'a [Vec<Job>], looked: &'a Looked) -> Self {
        let mut results = Self {
            run: run.id.name(),
            points: Vec::new(),
            jobs: Vec::new(),
            counts: BTreeMap::new(),
            gpu_hours: 0.0,
            id: &run.id,
            has_points_to_rerun: false,
        };
        for (point, rows) in run.points().iter().zip(rows) {
            let sent = point.last_sent().and_then(|step| step.submission());
            let label = sent.as_ref().map(Label::of).unwrap_or_default();
            for job in rows {
                let spec = spec_of(job, point);
                results
                    .jobs
                    .push(JobObject::new(&spec.host, job, Some(&label)));
                let gpu_seconds =
                    job.gpus.unwrap_or(0) as f64 * seconds_of(job, spec).unwrap_or(0) as f64;
                results.gpu_hours += gpu_seconds / 3600.0;
                results.has_points_to_rerun |= job.state.has_failed();
            }
            results.has_points_to_rerun |= point.unsent().next().is_some();
            let job = sent.map(|sent| sent.named());
            let last_line = job.as_ref().and_then(|job| looked.last_lines.get(job));
            let mut row = PointRow::new(point, rows, &label, last_line.map(String::as_str));
            row.found_commit = job.and_then(|job| looked.found_commits.get(&job));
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
    fn new(point: &Point<'a>, rows: &'a [Job], label: &Label, last_line: Option<&'a str>) -> Self {
        let spec = point.spec();
        let reference = point
            .last_sent()
            .and_then(|step| step.job())
            .map(|job| job.reference);
        let note = match rows {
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
            found_commit: None,
            state: state_of(point, rows),
            elapsed_seconds: rows.iter().filter_map(|job| seconds_of(job, spec)).max(),
            last_line,
            note,
        }
    }
}

/// Of an array, that of a task which runs, or else waits, or else did not complete.
fn state_of<'a>(point: &Point, rows: &'a [Job]) -> &'a str {
    if point.is_unconfirmed() {
        return UNKNOWN;
    }
    if point.last_sent().is_none() {
        return NOT_SENT;
    }
    let telling = rows.iter().min_by_key(|job| {
        (
            !job.state.is_running(),
            !job.state.is_live(),
            job.state.has_completed(),
        )
    });
    telling.map_or(UNKNOWN, |job| job.state.as_str())
}

/// Some tasks of an array may have moved, or had other arguments.
fn spec_of<'a>(row: &Job, point: &Point<'a>) -> &'a JobSpec {
    let is_its_step = |step: &&&Step| {
        step.sent()
            .is_some_and(|sent| sent.id.number == row.id.number)
    };
    point
        .steps
        .iter()
        .rfind(is_its_step)
        .map_or(point.spec(), |step| &step.spec)
}

/// Slurm counts each part anew, and an earlier one ran for about its limit.
fn seconds_of(job: &Job, spec: &JobSpec) -> Option<u64> {
    let earlier_parts = u64::from(job.restart_count().min(spec.continues));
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
            ("FOUND", Fit::Whole),
            ("LAST LINE", Fit::KeepEnd),
        ]);
        let has_other_commits = self.points.iter().any(|point| point.found_commit.is_some());
        if !has_other_commits {
            table.hide("FOUND");
        }
        if self.points.len() > 1 && self.points.iter().map(|point| point.path).all_equal() {
            table.hide("FILE");
        }
        let values_tell_apart = self
            .points
            .iter()
            .map(|point| (point.path, point.env))
            .all_unique();
        for point in &self.points {
            let mut values = values::display(point.env);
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
                &or_empty(point.found_commit.map(ObjectId::short)),
                &point.note,
            ]);
        }
        ui.table(&table)?;
        ui.line(&self.summary())?;
        if has_other_commits {
            ui.note(
                "FOUND is the commit that a job found, since the clone had moved when it started",
            );
        }
        if self.has_points_to_rerun {
            ui.next_step(&format!(
                "`ct rerun {}` sends the points that failed or were not sent",
                self.id
            ));
        }
        Ok(())
    }
}
