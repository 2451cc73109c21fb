//! Folds the many rows of a run or an array into one line for each state.

use std::collections::{HashMap, HashSet};

use super::jobs::{JobList, Row};
use crate::model::names::Host;
use crate::model::run::ids::RunId;
use crate::model::slurm::job_id::JobNumber;

/// A run with more jobs than this is folded.
const MOST_UNFOLDED: usize = 10;

/// The rows that fold together.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Group {
    Run(RunId),
    Array(Host, JobNumber),
}

/// One line of a list: a row by itself, or all of a group's rows that have one state.
pub struct Line<'a> {
    pub rows: Vec<Row<'a>>,
    pub group: Option<Group>,
    pub is_folded: bool,
}

impl<'a> JobList<'a> {
    /// `is_folded` gets each group, and whether it is folded unless the user says otherwise.
    pub fn lines(&self, is_folded: impl Fn(&Group, bool) -> bool) -> Vec<Line<'a>> {
        let jobs_of_runs = self.jobs_of_runs();
        let mut lines: Vec<Line> = Vec::new();
        let mut positions: HashMap<_, usize> = HashMap::new();
        for &row in &self.rows {
            let run = self
                .run_of(&row)
                .map(|run| (run, jobs_of_runs[run].len()))
                .filter(|(_, jobs)| *jobs > 1);
            let group = match run {
                Some((run, _)) => Some(Group::Run(run.clone())),
                None => row
                    .job
                    .id
                    .is_array()
                    .then(|| Group::Array(row.host.clone(), row.job.id.number)),
            };
            let is_large = run.is_some_and(|(_, jobs)| jobs > MOST_UNFOLDED);
            let is_folded = group
                .as_ref()
                .is_some_and(|group| is_folded(group, is_large));
            let mut position = lines.len();
            if is_folded {
                position = *positions
                    .entry((group.clone(), row.job.state.as_str()))
                    .or_insert(position);
            }
            match lines.get_mut(position) {
                Some(line) => line.rows.push(row),
                None => lines.push(Line {
                    rows: vec![row],
                    group,
                    is_folded,
                }),
            }
        }
        lines
    }

    fn run_of(&self, row: &Row) -> Option<&'a RunId> {
        self.label_of(row)?.run.as_ref()
    }

    fn jobs_of_runs(&self) -> HashMap<&'a RunId, HashSet<JobNumber>> {
        let mut jobs: HashMap<_, HashSet<_>> = HashMap::new();
        for row in &self.rows {
            if let Some(run) = self.run_of(row) {
                jobs.entry(run).or_default().insert(row.job.id.number);
            }
        }
        jobs
    }
}
