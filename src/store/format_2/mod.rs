//! Format 2 kept a run in two places. Its file had the points, with the numbers of their jobs and
//! the specs that were due. The outbox had the steps of each send that had not ended.

mod migration;
pub mod types;

use std::path::PathBuf;

use itertools::Itertools;
use serde::Deserialize;

use self::migration::migrate;
pub use self::types::OldOutbox;
use self::types::{OldRun, OldSend};
use super::history::History;
use super::run_files::{RunFiles, Stored, read_stored};
use super::{file, format_1};
use crate::model::error::Result;
use crate::model::run::Run;
use crate::model::run::ids::RunId;

/// The inner error means that the file is damaged.
type Parsed<T> = Result<serde_json::Result<T>>;

pub fn outbox(version: u32, bytes: &[u8], history: &History) -> Parsed<OldOutbox> {
    if version > 1 {
        return Ok(serde_json::from_slice(bytes));
    }
    match serde_json::from_slice(bytes) {
        Ok(old) => format_1::migrate_outbox(old, history).map(Ok),
        Err(cause) => Ok(Err(cause)),
    }
}

pub fn finished_run(bytes: &[u8], history: &History) -> Parsed<Run> {
    match serde_json::from_slice(bytes) {
        Ok(old) => migrate(&old, &[], history).map(Ok),
        Err(cause) => Ok(Err(cause)),
    }
}

pub fn unfinished_runs(old: OldOutbox, files: &RunFiles, history: &History) -> Result<Vec<Run>> {
    let mut sends = old.sends;
    for send in &mut sends {
        send.laptop = Some(old.laptop.clone());
    }
    let ids: Vec<_> = sends.iter().map(OldSend::run_id).unique().collect();
    let mut runs = Vec::new();
    for id in ids {
        let mut own: Vec<_> = sends.extract_if(.., |send| send.run_id() == id).collect();
        let stored = match read_stored(&files.path(&id))? {
            // An upgrade was interrupted.
            Stored::Present(run) => {
                runs.push(run);
                continue;
            }
            Stored::Older { bytes, .. } => serde_json::from_slice(&bytes).ok(),
            Stored::Missing | Stored::Damaged(_) => None,
        };
        let old_run = stored.unwrap_or_else(|| OldRun::of_sends(id, &mut own));
        runs.push(migrate(&old_run, &own, history)?);
    }
    Ok(runs)
}

pub fn newest_path(files: &RunFiles) -> PathBuf {
    files.folder.join("newest")
}

pub fn newest(files: &RunFiles) -> Option<RunId> {
    #[derive(Deserialize)]
    struct Newest {
        id: RunId,
    }
    let bytes = file::read(&newest_path(files)).ok()??;
    let newest: Newest = serde_json::from_slice(&bytes).ok()?;
    Some(newest.id)
}
