//! `ct targets`: the health of each host.

use serde::Serialize;

use super::json::word_for;
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::{ErrorKind, Result};
use crate::model::names::{Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::model::words::count;
use crate::store::setting_sources::Setting;

#[derive(Serialize)]
pub struct Targets<'a> {
    pub hosts: Vec<TargetRow<'a>>,
    /// Where a project has two files of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Vec<Setting>>,
}

#[derive(Serialize)]
pub struct TargetRow<'a> {
    pub host: &'a Host,
    pub status: TargetStatus,
    pub reachable: bool,
    pub slurm_version: Option<String>,
    pub path: Option<&'a RemotePath>,
    pub head: Option<ObjectId>,
    /// In commits.
    pub behind: Option<usize>,
    /// The subject and age of `head`, if this clone has it.
    #[serde(skip)]
    pub head_in_words: String,
    pub reads_origin: Option<bool>,
    /// It gets its commits from the laptop.
    #[serde(rename = "carried")]
    pub is_uploaded_to: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetStatus {
    Ok,
    Behind,
    /// With the kind of the first error.
    #[serde(untagged)]
    Failed(ErrorKind),
}

impl Report for Targets<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("STATUS", Fit::State),
            ("SLURM", Fit::Whole),
            ("CLONE", Fit::Cut),
            ("HEAD", Fit::Wrap),
            ("ORIGIN", Fit::Whole),
        ]);
        if self.hosts.iter().all(|row| row.path.is_none()) {
            for title in ["CLONE", "HEAD", "ORIGIN"] {
                table.hide(title);
            }
        }
        for row in &self.hosts {
            let origin = match row.reads_origin {
                _ if row.is_uploaded_to => "uploaded",
                Some(true) => "readable",
                Some(false) => "unreadable",
                None => "",
            };
            table.add(&[
                row.host.as_str(),
                &word_for(row.status),
                row.slurm_version.as_deref().unwrap_or(""),
                &or_empty(row.path),
                &describe_head(row),
                origin,
            ]);
        }
        ui.table(&table)?;
        let Some(settings) = &self.settings else {
            return Ok(());
        };
        ui.line("")?;
        ui.table(&table_of(settings))
    }
}

fn table_of(settings: &[Setting]) -> Table {
    let mut table = Table::new(&[
        ("SETTING", Fit::Whole),
        ("FROM", Fit::Whole),
        ("VALUE", Fit::Wrap),
    ]);
    for setting in settings {
        table.add(&[&setting.key, setting.file, &setting.value]);
    }
    table
}

fn describe_head(row: &TargetRow) -> String {
    let head = format!(
        "{} {}",
        row.head.as_ref().map_or("", ObjectId::short),
        row.head_in_words
    );
    match row.behind {
        Some(commits @ 1..) => format!("{}, {} behind", head.trim(), count(commits, "commit")),
        _ => head.trim().to_owned(),
    }
}
