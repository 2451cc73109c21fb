//! Tells a file that `ct get` or `ct put` wrote, and that nobody has touched since, from one that may be the
//! user's own work. Each line of the file is a digest of one copy's path, size and time, or of
//! that and its source.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::lines;
use crate::model::error::Result;
use crate::model::names::Sha256;

/// What tells one version of a file from another.
pub struct FileState {
    pub size: u64,
    pub modified: Timestamp,
}

impl FileState {
    pub fn at(path: &Path) -> Option<Self> {
        Some(Self::of(&fs::metadata(path).ok()?))
    }

    pub fn of(found: &fs::Metadata) -> Self {
        let modified = found.modified().ok().and_then(|time| time.try_into().ok());
        Self {
            size: found.len(),
            modified: modified.unwrap_or_default(),
        }
    }

    /// Some disks keep whole seconds only, and so does tar.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let has_same_time = self.modified == other.modified
            || self.modified == other.rounded().modified
            || other.modified == self.rounded().modified;
        self.size == other.size && has_same_time
    }

    pub fn rounded(&self) -> Self {
        Self {
            size: self.size,
            modified: Timestamp::from_second(self.modified.as_second()).unwrap_or_default(),
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stamp(String);

pub struct Stamps {
    path: PathBuf,
}

impl Stamp {
    pub fn of(path: &Path, file: &FileState) -> Self {
        let facts = format!("{} {} {}", file.size, file.modified, path.display());
        Self::digest(&facts)
    }

    /// Only a copy from the same source may replace this one unasked.
    pub fn with_source(&self, source: &str) -> Self {
        Self::digest(&format!("{} {source}", self.0))
    }

    fn digest(facts: &str) -> Self {
        Self(Sha256::of(facts.as_bytes()).as_str()[..16].to_owned())
    }
}

impl Stamps {
    pub fn in_folder(state_folder: &Path) -> Self {
        Self {
            path: state_folder.join(".copies"),
        }
    }

    pub fn all(&self) -> Result<HashSet<Stamp>> {
        let mut stamps = HashSet::new();
        lines::each(&self.path, |line| {
            stamps.insert(Stamp(line.trim_end().to_owned()));
        })?;
        Ok(stamps)
    }

    /// Those of `stamps` that are of no copy of ct's.
    pub fn unknown(&self, mut stamps: HashSet<Stamp>) -> Result<HashSet<Stamp>> {
        if !stamps.is_empty() {
            lines::each(&self.path, |line| {
                stamps.remove(&Stamp(line.trim_end().to_owned()));
            })?;
        }
        Ok(stamps)
    }

    /// If this fails, a later `get` asks where it need not.
    pub fn add(&self, stamps: &[Stamp]) {
        let text: String = stamps
            .iter()
            .map(|Stamp(digest)| format!("{digest}\n"))
            .collect();
        if let Some(folder) = self.path.parent()
            && !text.is_empty()
        {
            let _ = fs::create_dir_all(folder);
            let _ = lines::append(&self.path, &text);
        }
    }
}
