//! `ct run --check`: when each file would start, or why not.

use jiff::Timestamp;
use serde::Serialize;

use super::json::EmptyList;
use super::table::{Fit, Table};
use super::{Report, Ui, text};
use crate::model::error::Result;
use crate::model::names::{Host, RepoPath};
use crate::model::units::from_now;
use crate::remote::check::Forecast;
use crate::send::check::Checked;

#[derive(Serialize)]
pub struct Checks {
    jobs: EmptyList,
    checks: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    host: Host,
    path: RepoPath,
    status: &'static str,
    expected_start_at: Option<Timestamp>,
    partition: Option<String>,
    nodes: Option<String>,
    /// sbatch's words, if it refused the file.
    message: Option<String>,
}

impl Checks {
    /// Files of one name stand together, the first to start on top.
    pub fn new(checked: Vec<Checked>) -> Self {
        let mut checks: Vec<_> = checked.into_iter().map(Row::new).collect();
        checks.sort_by_cached_key(|row| {
            (
                row.path.file_name().to_owned(),
                row.message.is_some(),
                row.expected_start_at,
            )
        });
        Self { jobs: [], checks }
    }

    pub fn has_refusal(&self) -> bool {
        self.checks.iter().any(|row| row.message.is_some())
    }
}

impl Report for Checks {
    fn print(&self, ui: &Ui) -> Result<()> {
        ui.table(&self.table())
    }
}

impl Checks {
    pub fn table(&self) -> Table {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
            ("START", Fit::Wrap),
        ]);
        for row in &self.checks {
            table.add(&[
                row.host.as_str(),
                row.path.as_str(),
                row.status,
                &row.start_in_words(),
            ]);
        }
        table
    }
}

impl Row {
    fn new(checked: Checked) -> Self {
        let blank = Self {
            host: checked.file.host,
            path: checked.file.path,
            status: "ok",
            expected_start_at: None,
            partition: None,
            nodes: None,
            message: None,
        };
        match checked.forecast {
            Forecast::Accepted(start) => Self {
                expected_start_at: start.at,
                nodes: start.nodes,
                partition: start.partition,
                ..blank
            },
            Forecast::Refused(words) => Self {
                status: "refused",
                message: Some(words),
                ..blank
            },
        }
    }

    fn start_in_words(&self) -> String {
        if let Some(words) = &self.message {
            return words.clone();
        }
        let start = match self.expected_start_at {
            Some(start) if start.as_second() <= Timestamp::now().as_second() + 1 => {
                "now".to_owned()
            }
            Some(start) => format!(
                "{} ({})",
                from_now(start),
                text::local_time(start, "%a %H:%M")
            ),
            None => "Slurm gives no time".to_owned(),
        };
        match (&self.nodes, &self.partition) {
            (Some(nodes), Some(partition)) => format!("{start} on {nodes} in {partition}"),
            _ => start,
        }
    }
}
