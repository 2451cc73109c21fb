//! A run's tables, for people.

use itertools::Itertools;

use super::{commits_of, found_commit};
use crate::model::names::ObjectId;
use crate::model::results::groups::{Group, Summary};
use crate::model::results::metric::Metrics;
use crate::model::results::number::Number;
use crate::model::results::rows::Row;
use crate::model::run::values::{self, Values};
use crate::model::track::describe::{long_silence, tally};
use crate::model::track::label::Label;
use crate::model::units::brief;
use crate::model::words::arguments;
use crate::view::table::{Fit, Table};
use crate::view::text::or_empty;

pub(super) fn of_rows(rows: &[Row], metrics: &Metrics) -> Table {
    let has_metrics = !metrics.columns.is_empty();
    let mut table = with_metrics(
        &[
            ("JOB", Fit::Whole),
            ("FILE", Fit::Cut),
            ("VALUES", Fit::Wrap),
            ("STATE", Fit::State),
            ("TIME", Fit::Whole),
        ],
        metrics,
        &[
            ("COMMIT", Fit::Whole),
            ("FOUND", Fit::Whole),
            (if has_metrics { "NOTE" } else { "LAST LINE" }, Fit::KeepEnd),
        ],
    );
    let notes: Vec<_> = rows.iter().map(|row| note_on(row, !has_metrics)).collect();
    let is_one_script = rows
        .iter()
        .map(|row| row.step.spec.path.script_name())
        .all_equal();
    for (title, is_needless) in [
        ("FILE", rows.len() > 1 && is_one_script),
        (
            "COMMIT",
            rows.iter().map(|row| &row.step.spec.commit).all_equal(),
        ),
        ("FOUND", rows.iter().all(|row| found_commit(row).is_none())),
        ("NOTE", notes.iter().all(String::is_empty)),
    ] {
        if is_needless {
            table.hide(title);
        }
    }
    let values_tell_apart = rows
        .iter()
        .map(|row| (&row.step.spec.path, &row.values))
        .all_unique();
    for (row, note) in rows.iter().zip(notes) {
        let spec = &row.step.spec;
        let mut cells = vec![
            or_empty(row.reference.as_ref()),
            spec.path.within_slurm().to_owned(),
            values_in_words(&row.values, &spec.args, values_tell_apart),
            row.state.to_owned(),
            or_empty(row.seconds().map(brief)),
        ];
        for column in 0..metrics.columns.len() {
            cells.push(or_empty(row.number(metrics, column).map(Number::brief)));
        }
        cells.extend([
            spec.commit.short().to_owned(),
            or_empty(found_commit(row).map(ObjectId::short)),
            note,
        ]);
        table.add(&cells.iter().map(String::as_str).collect_vec());
    }
    table
}

pub(super) fn of_groups(groups: &[Group], metrics: &Metrics) -> Table {
    let mut table = with_metrics(
        &[("FILE", Fit::Cut), ("VALUES", Fit::Wrap)],
        metrics,
        &[
            ("N", Fit::Whole),
            ("MISSING", Fit::Whole),
            ("CLUSTER", Fit::Wrap),
            ("COMMIT", Fit::Wrap),
        ],
    );
    let rows = groups.iter().flat_map(|group| group.rows.iter().copied());
    for (title, is_needless) in [
        (
            "FILE",
            rows.clone()
                .map(|row| row.step.spec.path.script_name())
                .all_equal(),
        ),
        (
            "CLUSTER",
            rows.clone().map(|row| &row.step.spec.host).all_equal(),
        ),
        ("COMMIT", commits_of(rows).len() < 2),
    ] {
        if is_needless {
            table.hide(title);
        }
    }
    let values_tell_apart = groups
        .iter()
        .map(|group| (&group.rows[0].step.spec.path, &group.values))
        .all_unique();
    for group in groups {
        let step = group.rows[0].step;
        let mut cells = vec![
            step.spec.path.script_name().to_owned(),
            values_in_words(&group.values, &step.typed_args, values_tell_apart),
        ];
        for summary in &group.summaries {
            cells.push(or_empty(
                summary.map(|summary| summary_in_words(summary, group.counted())),
            ));
        }
        let completed = group.rows.iter().copied().filter(|row| row.has_completed());
        cells.extend([
            group.counted().to_string(),
            group.missing().to_string(),
            completed
                .clone()
                .map(|row| &row.step.spec.host)
                .unique()
                .sorted()
                .join(" "),
            commits_of(completed)
                .into_iter()
                .map(ObjectId::short)
                .join(" "),
        ]);
        table.add(&cells.iter().map(String::as_str).collect_vec());
    }
    table
}

fn with_metrics(before: &[(&str, Fit)], metrics: &Metrics, after: &[(&str, Fit)]) -> Table {
    let headings: Vec<_> = metrics.columns.iter().map(ToString::to_string).collect();
    let own: Vec<_> = headings
        .iter()
        .map(|heading| (heading.as_str(), Fit::Whole))
        .collect();
    Table::new(&[before, &own, after].concat())
}

fn values_in_words(values: &Values, args: &[String], values_tell_apart: bool) -> String {
    let values = values::display(values);
    if values_tell_apart && !values.is_empty() {
        return values;
    }
    format!("{values} {}", arguments(args)).trim().to_owned()
}

/// `0.31 ± 0.02`, with its own n if that is not the row's.
fn summary_in_words(summary: Summary, usual_n: usize) -> String {
    let mut words = summary.mean.brief();
    if let Some(sd) = summary.sd.filter(|sd| sd.0.is_finite()) {
        words += &format!(" ± {}", sd.brief());
    }
    if summary.n != usual_n {
        words += &format!(" (n={})", summary.n);
    }
    words
}

/// What must not be cut comes last.
fn note_on(row: &Row, with_last_line: bool) -> String {
    let mut parts = Vec::new();
    match &row.jobs[..] {
        [only] => {
            let job = &only.result.job;
            let label = only
                .step
                .submission()
                .as_ref()
                .map(Label::of)
                .unwrap_or_default();
            parts.extend(label.part_in_words(job));
            parts.extend(
                only.result
                    .last_line()
                    .filter(|_| with_last_line)
                    .map(String::from),
            );
            parts.extend(long_silence(job));
        }
        tasks => parts.push(tally(
            &tasks
                .iter()
                .map(|task| task.result.job.clone())
                .collect_vec(),
        )),
    }
    if row.is_stale() {
        parts.push("stale".to_owned());
    }
    parts.retain(|part| !part.is_empty());
    parts.join("; ")
}
