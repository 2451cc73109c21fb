//! `ct runs`

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;

use super::results::states_in_words;
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::{Host, ObjectId, RepoPath, RunName};
use crate::model::results::cost::Cost;
use crate::model::results::kept::RunResults;
use crate::model::results::rows::{Row, count_by_state};
use crate::model::run::Run;
use crate::model::units::from_now;
use crate::model::words::first_of;

#[derive(Serialize)]
pub struct RunList<'a> {
    pub runs: Vec<RunRow<'a>>,
}

#[derive(Serialize)]
pub struct RunRow<'a> {
    r#ref: String,
    name: Option<&'a RunName>,
    sent_at: Option<Timestamp>,
    paths: Vec<&'a RepoPath>,
    commits: Vec<&'a ObjectId>,
    hosts: Vec<&'a Host>,
    counts: BTreeMap<&'a str, usize>,
    gpu_hours: f64,
    gpu_hours_is_lower_bound: bool,
    stale: bool,
    #[serde(skip)]
    states: String,
}

impl<'a> RunRow<'a> {
    pub fn of(run: &'a Run, results: &'a RunResults) -> Self {
        let rows = Row::all_of(run, results);
        let specs = rows.iter().map(|row| &row.step.spec);
        let cost = Cost::of(run, results);
        Self {
            r#ref: run.id.to_string(),
            name: run.id.name(),
            sent_at: run.last_sent_at(),
            paths: specs.clone().map(|spec| &spec.path).unique().collect(),
            commits: specs.clone().map(|spec| &spec.commit).unique().collect(),
            hosts: specs.map(|spec| &spec.host).unique().collect(),
            counts: count_by_state(&rows),
            gpu_hours: cost.gpu_hours,
            gpu_hours_is_lower_bound: cost.is_lower_bound,
            stale: rows.iter().any(Row::is_stale),
            states: states_in_words(&rows),
        }
    }
}

impl Report for RunList<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("RUN", Fit::Whole),
            ("SENT", Fit::Whole),
            ("SCRIPT", Fit::Cut),
            ("COMMIT", Fit::Wrap),
            ("POINTS", Fit::Wrap),
            ("GPU-HOURS", Fit::Whole),
        ]);
        for run in &self.runs {
            let stale = if run.stale { " (stale)" } else { "" };
            let at_least = if run.gpu_hours_is_lower_bound {
                "≥"
            } else {
                ""
            };
            table.add(&[
                &run.r#ref,
                &or_empty(run.sent_at.map(from_now)),
                &first_of(2, run.paths.iter().map(|path| path.script_name()).unique()),
                &first_of(2, run.commits.iter().map(|commit| commit.short())),
                &format!("{}{stale}", run.states),
                &format!("{at_least}{:.2}", run.gpu_hours),
            ]);
        }
        ui.table(&table)
    }
}
