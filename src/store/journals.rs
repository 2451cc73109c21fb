//! What this machine keeps about the clusters' journals: `journals.json` has a bookmark for each
//! cluster, and `journal-queue/HOST/` has the lines that are yet to go there.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::project::Project;
use super::run_files::{Stored, read_stored};
use super::{file, to_json};
use crate::model::error::Result;
use crate::model::journal::bookmark::Bookmark;
use crate::model::journal::line::JournalLine;
use crate::model::names::Host;

const BOOKMARKS: &str = "journals.json";
/// One call takes one piece, which must get through a slow link within a timeout.
const PIECE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Journals {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Bookmarks {
    /// Of the state folder. A copy of that is another machine, and must have journals of its own.
    inode: u64,
    pub hosts: BTreeMap<Host, Bookmark>,
}

/// Some lines for a cluster's journal.
pub struct QueuedLines(PathBuf);

impl Bookmarks {
    pub fn has_other_machines(&self) -> bool {
        self.hosts.values().any(Bookmark::has_other_machines)
    }
}

impl Journals {
    pub fn of(project: &Project) -> Self {
        Self {
            folder: project.state_folder(),
        }
    }

    /// Without them, every journal is read again and a new one is begun, so nothing is lost.
    pub fn bookmarks(&self) -> Result<Bookmarks> {
        let inode = fs::metadata(&self.folder).map_or(0, |folder| folder.ino());
        match read_stored::<Bookmarks>(&self.folder.join(BOOKMARKS))? {
            Stored::Present(bookmarks) if bookmarks.inode == inode => Ok(bookmarks),
            _ => Ok(Bookmarks {
                inode,
                ..Bookmarks::default()
            }),
        }
    }

    /// The caller holds the lock, as it does for all that follow.
    pub(super) fn save(&self, bookmarks: &Bookmarks) -> Result<()> {
        file::replace(&self.folder.join(BOOKMARKS), &to_json(bookmarks)?)
    }

    pub(super) fn enqueue(
        &self,
        host: &Host,
        lines: impl Iterator<Item = JournalLine>,
    ) -> Result<()> {
        let last = self.queue(host).pop();
        let mut number = last.and_then(|piece| number_of(&piece.0)).unwrap_or(0);
        let mut lines = lines.peekable();
        let mut text = String::new();
        while let Some(line) = lines.next() {
            text += &line.text()?;
            text.push('\n');
            if text.len() >= PIECE_BYTES || lines.peek().is_none() {
                number += 1;
                let path = self.queue_folder(host).join(number.to_string());
                file::replace(&path, std::mem::take(&mut text).trim_end())?;
            }
        }
        Ok(())
    }

    /// The oldest first.
    pub fn queue(&self, host: &Host) -> Vec<QueuedLines> {
        let entries = fs::read_dir(self.queue_folder(host)).into_iter().flatten();
        let paths = entries.flatten().map(|entry| entry.path());
        let numbered = paths.filter(|path| number_of(path).is_some());
        let sorted = numbered.sorted_by_key(|path| number_of(path));
        sorted.map(QueuedLines).collect()
    }

    pub(super) fn clear_queue(&self, host: &Host) -> Result<()> {
        self.queue(host)
            .into_iter()
            .try_for_each(QueuedLines::remove)
    }

    fn queue_folder(&self, host: &Host) -> PathBuf {
        self.folder.join("journal-queue").join(host.as_str())
    }
}

impl QueuedLines {
    pub fn lines(&self) -> Result<String> {
        file::read_text(&self.0)
    }

    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.0).map_err(|error| file::cannot("remove", &self.0, error))
    }
}

fn number_of(piece: &Path) -> Option<u64> {
    piece.file_name()?.to_str()?.parse().ok()
}
