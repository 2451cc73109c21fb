//! The lines of the live screen's table, and the one that is chosen.

use std::collections::HashMap;
use std::ops::Range;

use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::view::board::Board;
use crate::view::folding::{Group, Line};
use crate::view::jobs::Row;
use crate::view::table::Table;

/// A job, or the folded jobs of one group in one state.
pub struct Entry {
    pub jobs: Vec<(Host, Job)>,
    group: Option<Group>,
    is_folded: bool,
}

/// It is built anew when the jobs change, so that a key costs only the lines in view.
#[derive(Default)]
pub struct List {
    pub entries: Vec<Entry>,
    pub position: usize,
    pub filter: String,
    /// Until then the first is chosen, whichever host answers first.
    follows_job: bool,
    folded_by_user: HashMap<Group, bool>,
}

impl Entry {
    pub fn references(&self) -> Vec<JobRef> {
        self.jobs
            .iter()
            .map(|(host, job)| JobRef::new(host, &job.id))
            .collect()
    }
}

impl List {
    pub fn rebuild(&mut self, board: &Board) {
        let chosen = self
            .chosen_job()
            .filter(|_| self.follows_job)
            .map(|(host, job)| JobRef::new(host, &job.id));
        let mut list = board.list();
        let words = self.filter.to_lowercase();
        if !words.is_empty() {
            let labelled = board.list_of(Vec::new());
            list.rows.retain(|row| {
                let text = labelled.searchable(row).to_lowercase();
                words.split_whitespace().all(|word| text.contains(word))
            });
        }
        let is_folded = |group: &Group, is_large: bool| {
            *self
                .folded_by_user
                .get(group)
                .unwrap_or(&(is_large && board.filter.is_empty()))
        };
        let lines = list.lines(is_folded);
        self.entries = lines.into_iter().map(entry_of).collect();
        self.position = chosen
            .and_then(|job| self.position_of(&job))
            .unwrap_or(self.position)
            .min(self.last());
    }

    pub fn chosen(&self) -> Option<&Entry> {
        self.entries.get(self.position)
    }

    pub fn chosen_job(&self) -> Option<&(Host, Job)> {
        self.chosen()?.jobs.first()
    }

    pub fn choose(&mut self, steps: isize) {
        self.position = self.position.saturating_add_signed(steps).min(self.last());
        self.follows_job = true;
    }

    pub fn toggle_fold(&mut self, board: &Board) {
        if let Some(Entry {
            group: Some(group),
            is_folded,
            ..
        }) = self.chosen()
        {
            let (group, is_folded) = (group.clone(), *is_folded);
            self.folded_by_user.insert(group, !is_folded);
            self.follows_job = true;
            self.rebuild(board);
        }
    }

    /// Of these entries, with their clocks as they are by now.
    pub fn table(&self, board: &Board, range: Range<usize>) -> Table {
        let entries = &self.entries[range];
        let firsts: Vec<_> = entries
            .iter()
            .map(|entry| board.by_now(&entry.jobs[0].0, &entry.jobs[0].1))
            .collect();
        let mut lines = Vec::new();
        for (entry, first) in entries.iter().zip(&firsts) {
            let mut rows: Vec<_> = entry
                .jobs
                .iter()
                .map(|(host, job)| Row { host, job })
                .collect();
            rows[0].job = first;
            lines.push(Line {
                rows,
                group: entry.group.clone(),
                is_folded: entry.is_folded,
            });
        }
        board
            .list_of(Vec::new())
            .table_of(&lines, |host| board.age_of(host))
    }

    fn last(&self) -> usize {
        self.entries.len().saturating_sub(1)
    }

    /// A row of waiting tasks changes its id as they start.
    fn position_of(&self, wanted: &JobRef) -> Option<usize> {
        let is_it = |(host, job): &(Host, Job)| {
            wanted.id.overlap(&job.id).is_some() && *host == wanted.host
        };
        self.entries
            .iter()
            .position(|entry| entry.jobs.iter().any(is_it))
    }
}

fn entry_of(line: Line) -> Entry {
    let jobs = line
        .rows
        .iter()
        .map(|row| (row.host.clone(), row.job.clone()))
        .collect();
    Entry {
        jobs,
        group: line.group,
        is_folded: line.is_folded,
    }
}
