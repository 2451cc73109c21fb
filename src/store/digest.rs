//! What the history comes to. Most commands need that, so it is kept for a long history, and they
//! read only the lines that have come since.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::history_lines::{ForgetLine, Summary, parse};
use super::run_files::{Stored, read_stored};
use super::{file, lines, to_json};
use crate::model::error::Result;
use crate::model::project::ledger::Ledger;
use crate::model::run::ids::SendNumber;

/// Fewer are read in a few milliseconds.
const BYTES_WORTH_KEEPING: u64 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Digest {
    /// Each version of a file that was sent, and not forgotten since.
    pub ledger: Ledger,
    pub newest_send: SendNumber,
    /// The jobs that were sent with `--clusters`.
    pub on_named_clusters: Vec<Summary>,
    /// How much of the history it covers, and the last line of that.
    bytes: u64,
    last_line: String,
}

impl Digest {
    /// With `may_keep`, the caller holds the lock.
    pub fn of(history: &Path, may_keep: bool) -> Result<Self> {
        let mut digest = Self::kept(history).unwrap_or_default();
        let start = digest.bytes;
        digest.bytes = lines::each_from(history, start, |line| {
            digest.add(line);
            line.clone_into(&mut digest.last_line);
        })?;
        // A torn line is yet to get its end.
        let is_whole = digest.last_line.ends_with('\n');
        if may_keep && is_whole && digest.bytes - start > BYTES_WORTH_KEEPING {
            file::replace_cache(&path_for(history), &to_json(&digest)?);
        }
        Ok(digest)
    }

    /// Only the jobs on named clusters, which is quicker where nothing is kept.
    pub fn named_clusters_in(history: &Path) -> Result<Vec<Summary>> {
        let mut digest = Self::kept(history).unwrap_or_default();
        lines::each_from(history, digest.bytes, |line| {
            if line.contains(r#""cluster":""#) {
                digest.add(line);
            }
        })?;
        Ok(digest.on_named_clusters)
    }

    pub fn add(&mut self, line: &str) {
        if let Some(sent) = parse::<Summary>(line) {
            self.newest_send = self.newest_send.max(sent.send.unwrap_or_default());
            if let Some((file, entry)) = sent.ledger_entry() {
                self.ledger.record(&file, entry);
            }
            if sent.key().cluster.is_some() {
                self.on_named_clusters.push(sent);
            }
        } else if let Some(ForgetLine { forgotten }) = parse(line) {
            for entry in &forgotten {
                self.ledger.forget(entry);
            }
        }
    }

    /// `None` unless the history still has what it was made from.
    fn kept(history: &Path) -> Option<Self> {
        let Ok(Stored::Present(digest)) = read_stored::<Self>(&path_for(history)) else {
            return None;
        };
        lines::has_line_before(history, digest.bytes, &digest.last_line).then_some(digest)
    }
}

fn path_for(history: &Path) -> PathBuf {
    history.with_file_name("digest.json")
}
