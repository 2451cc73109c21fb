//! A run's results, for a spreadsheet.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Results, commits_of};
use crate::model::error::Result;
use crate::model::results::groups::Group;
use crate::model::run::values::Values;
use crate::model::words::{arguments, texts};
use crate::sink::Sink;
use crate::view::Ui;
use crate::view::text::{self, or_empty};

impl Results<'_> {
    pub fn print_csv(&self, ui: &Ui) -> Result<()> {
        let records = match &self.groups {
            Some(groups) => self.records_of_groups(groups),
            None => self.records_of_rows(),
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        for record in records {
            let cells = record.iter().map(|cell| as_text(cell));
            writer.write_record(cells).map_err(anyhow::Error::from)?;
        }
        ui.output(&writer.into_inner().map_err(anyhow::Error::from)?)?;
        self.add_notes(ui);
        Ok(())
    }

    fn records_of_rows(&self) -> Vec<Vec<String>> {
        let names = names_in(self.rows.iter().map(|row| &row.values));
        let after = [
            "state",
            "elapsed_seconds",
            "cluster",
            "commit",
            "script",
            "args",
            "stale",
        ];
        let mut records = vec![
            [
                texts(["job"]),
                texts(&names),
                texts(&self.metrics.columns),
                texts(after),
            ]
            .concat(),
        ];
        for row in self.rows {
            let spec = &row.step.spec;
            let mut record = vec![or_empty(row.reference.as_ref())];
            record.extend(names.iter().map(|name| or_empty(row.values.get(*name))));
            for column in 0..self.metrics.columns.len() {
                record.push(or_empty(row.number(self.metrics, column)));
            }
            record.extend([
                row.state.to_owned(),
                or_empty(row.seconds()),
                spec.host.to_string(),
                spec.commit.to_string(),
                spec.path.to_string(),
                arguments(&spec.args),
                row.is_stale().to_string(),
            ]);
            records.push(record);
        }
        records
    }

    fn records_of_groups(&self, groups: &[Group]) -> Vec<Vec<String>> {
        let names = names_in(groups.iter().map(|group| &group.values));
        let mut header = texts(&names);
        for metric in &self.metrics.columns {
            header.extend(["mean", "sd", "n"].map(|part| format!("{metric} {part}")));
        }
        header.extend(texts(["missing", "commits", "script", "args"]));
        let mut records = vec![header];
        for group in groups {
            let mut record: Vec<_> = names
                .iter()
                .map(|name| or_empty(group.values.get(*name)))
                .collect();
            for summary in &group.summaries {
                record.extend([
                    or_empty(summary.map(|summary| summary.mean)),
                    or_empty(summary.and_then(|summary| summary.sd)),
                    summary.map_or(0, |summary| summary.n).to_string(),
                ]);
            }
            let step = group.rows[0].step;
            let completed = group.rows.iter().copied().filter(|row| row.has_completed());
            record.extend([
                group.missing().to_string(),
                commits_of(completed).iter().join(" "),
                step.spec.path.to_string(),
                arguments(&step.typed_args),
            ]);
            records.push(record);
        }
        records
    }
}

fn names_in<'a>(rows: impl Iterator<Item = &'a Values>) -> BTreeSet<&'a String> {
    rows.flat_map(Values::keys).collect()
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn as_text(cell: &str) -> String {
    let cell = text::cell(cell);
    let is_number = cell.parse::<f64>().is_ok_and(f64::is_finite);
    if cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_number {
        return format!("'{cell}");
    }
    cell
}
