//! `ct show @lr`: a row for each point or group, then the counts, the cost and the failures.

mod csv;
mod json;
mod tables;

use itertools::Itertools;

use super::{Report, Ui, plot};
use crate::model::error::Result;
use crate::model::names::ObjectId;
use crate::model::reference::JobRef;
use crate::model::results::cost::Cost;
use crate::model::results::failures::Failures;
use crate::model::results::groups::Group;
use crate::model::results::metric::Metrics;
use crate::model::results::rows::{Row, count_by_state};
use crate::model::run::ids::RunId;
use crate::model::run::values;
use crate::model::words::{count, some_of};
use crate::sink::Sink;

pub struct Results<'a> {
    pub id: &'a RunId,
    pub metrics: &'a Metrics,
    /// One for each point.
    pub points: &'a [Row<'a>],
    /// As they are shown: the best first, and with metrics one for each task of an array.
    pub rows: &'a [Row<'a>],
    /// Under `--over`.
    pub groups: Option<Vec<Group<'a>>>,
    pub cost: Cost,
    pub failures: Failures,
}

impl Report for Results<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        ui.table(&match &self.groups {
            Some(groups) => tables::of_groups(groups, self.metrics),
            None => tables::of_rows(self.rows, self.metrics),
        })?;
        let points = count(self.points.len(), "point");
        ui.line(&format!(
            "{points}: {}; {} GPU-hours",
            states_in_words(self.points),
            self.cost
        ))?;
        self.print_plots(ui)?;
        self.print_failures(ui)?;
        self.add_notes(ui);
        if self.points.iter().any(|row| row.has_unsent_step) {
            ui.next_step(&format!(
                "`ct rerun {}` sends the points that were not sent, and any that failed",
                self.id
            ));
        }
        Ok(())
    }
}

impl Results<'_> {
    fn print_plots(&self, ui: &Ui) -> Result<()> {
        if !self.metrics.with_curves {
            return Ok(());
        }
        for label in self.metrics.labels() {
            let mut curves = Vec::new();
            for row in self.rows {
                let series = row
                    .result()
                    .and_then(|result| result.series(self.metrics, label));
                if let Some((series, reference)) = series.zip(row.reference.as_ref()) {
                    curves.push((
                        format!("{reference} {}", values::display(&row.values)),
                        series,
                    ));
                }
            }
            plot::print(ui, label, &curves)?;
        }
        Ok(())
    }

    fn print_failures(&self, ui: &Ui) -> Result<()> {
        for group in &self.failures.groups {
            let jobs = group.jobs.iter().map(|job| job.id.count()).sum();
            let mut lines = vec![
                String::new(),
                format!(
                    "{} ({}): {}",
                    count(jobs, "failure"),
                    some_of(&group.jobs),
                    group.cause.in_words()
                ),
            ];
            lines.extend(group.cause.line.iter().map(|line| format!("  | {line}")));
            if let Some(advice) = &group.advice {
                lines.push(format!("  next: {}", advice.command));
                lines.extend(advice.remark.map(|remark| format!("        ({remark})")));
            }
            ui.lines(&lines)?;
        }
        let Some(node) = &self.failures.shared_node else {
            return Ok(());
        };
        let others = if self.failures.is_node_suspect {
            ", and no job completed there"
        } else {
            ""
        };
        ui.lines(&[
            String::new(),
            format!("all failures were on {node}{others}"),
        ])
    }

    /// What the reader of the numbers should know, in any form of output.
    pub fn add_notes(&self, ui: &Ui) {
        let stale: Vec<&JobRef> = self
            .rows
            .iter()
            .filter(|row| row.is_stale())
            .flat_map(|row| &row.reference)
            .collect();
        if !stale.is_empty() {
            ui.note(&format!(
                "these rows may be stale, since they were last read before their jobs ended: {}",
                some_of(stale)
            ));
        }
        let commits = commits_of(self.rows);
        if commits.len() > 1 {
            ui.note(&format!(
                "the rows mix commits: {}",
                some_of(commits.into_iter().map(ObjectId::short))
            ));
        }
        if self.rows.iter().any(|row| found_commit(row).is_some()) {
            ui.note(
                "FOUND is the commit that a job found, since the clone had moved when it started",
            );
        }
    }
}

/// `3 completed, 1 not sent`
pub fn states_in_words(points: &[Row]) -> String {
    let counts = count_by_state(points).into_iter();
    counts
        .map(|(state, count)| format!("{count} {}", state.to_lowercase().replace('_', " ")))
        .join(", ")
}

fn commits_of<'a>(rows: impl IntoIterator<Item = &'a Row<'a>>) -> Vec<&'a ObjectId> {
    let sent = rows.into_iter().filter(|row| row.reference.is_some());
    sent.map(|row| found_commit(row).unwrap_or(&row.step.spec.commit))
        .unique()
        .collect()
}

fn found_commit<'a>(row: &Row<'a>) -> Option<&'a ObjectId> {
    row.result()?.found_commit.as_ref()
}
