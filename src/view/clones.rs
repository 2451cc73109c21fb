//! `ct sync`: where each clone is, and where it was.

use serde::Serialize;

use super::json::word_for;
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::{Host, ObjectId};
use crate::model::remote_path::RemotePath;

#[derive(Serialize)]
pub struct Clones<'a> {
    pub hosts: Vec<CloneRow<'a>>,
    #[serde(skip)]
    pub origin_commit: &'a ObjectId,
}

#[derive(Serialize)]
pub struct CloneRow<'a> {
    pub host: &'a Host,
    pub path: Option<&'a RemotePath>,
    pub status: CloneStatus,
    pub head: Option<&'a ObjectId>,
    pub previous_head: Option<&'a ObjectId>,
    /// What a reset set aside is under this ref.
    pub saved_ref: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CloneStatus {
    Current,
    Behind,
    Updated,
    Reset,
    Failed,
}

impl Report for Clones<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("STATUS", Fit::State),
            ("COMMIT", Fit::Wrap),
            ("PATH", Fit::Cut),
        ]);
        for row in &self.hosts {
            table.add(&[
                row.host.as_str(),
                &word_for(row.status),
                &self.commit_in_words(row),
                &or_empty(row.path),
            ]);
        }
        ui.table(&table)
    }
}

impl Clones<'_> {
    fn commit_in_words(&self, row: &CloneRow) -> String {
        let head = row.head.map_or("", ObjectId::short);
        if row.status == CloneStatus::Behind {
            return format!("{head}, would move to {}", self.origin_commit.short());
        }
        match (row.head, row.previous_head) {
            (Some(now), Some(before)) if now != before => {
                format!("{head} (was {})", before.short())
            }
            _ => head.to_owned(),
        }
    }
}
