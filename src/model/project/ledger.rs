//! Which versions of which sbatch files ct has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::error::{Error, ErrorKind};
use crate::model::names::{FileKey, Host, ObjectId, RepoPath, Sha256};
use crate::model::stored_as_text;

/// An sbatch file as a commit has it. Of a link, the content is that of the file that it leads to.
#[derive(Clone, Debug, PartialEq)]
pub struct SbatchFile {
    pub key: FileKey,
    pub blob: ObjectId,
    pub sha256: Sha256,
    /// For a link, of its own text.
    pub link_sha256: Option<Sha256>,
}

/// What a ledger is to offer again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forgotten {
    #[serde(flatten)]
    pub file: FileKey,
    /// One version, or with `None` all.
    pub sha256: Option<Sha256>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Sha256(Sha256),
    /// From the Python ct, for a blob that this clone no longer has.
    Blob(ObjectId),
}

impl Content {
    pub fn short(&self) -> &str {
        match self {
            Self::Sha256(sha256) => sha256.short(),
            Self::Blob(blob) => blob.short(),
        }
    }

    pub fn sha256(&self) -> Option<&Sha256> {
        match self {
            Self::Sha256(sha256) => Some(sha256),
            Self::Blob(_) => None,
        }
    }

    fn is_of(&self, file: &SbatchFile) -> bool {
        match self {
            Self::Sha256(sha256) => *sha256 == file.sha256,
            Self::Blob(blob) => *blob == file.blob,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Submitted,
    Skipped,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Submitted => "submitted",
            Self::Skipped => "skipped",
        }
    }
}

/// One version of one file, stored as `<sha256> <status> <time>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub content: Content,
    pub status: Status,
    pub at: Timestamp,
}

impl Entry {
    pub fn submitted(sha256: Sha256, at: Timestamp) -> Self {
        Self {
            content: Content::Sha256(sha256),
            status: Status::Submitted,
            at,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let (content, status, at) = (words.next()?, words.next()?, words.next()?);
        let content = match content.strip_prefix("git:") {
            Some(blob) => Content::Blob(blob.parse().ok()?),
            None => Content::Sha256(content.parse().ok()?),
        };
        let status = [Status::Submitted, Status::Skipped]
            .into_iter()
            .find(|s| s.as_str() == status)?;
        words.next().is_none().then_some(Self {
            content,
            status,
            at: at.parse().ok()?,
        })
    }
}

impl FromStr for Entry {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let message = || format!("{text:?} is not a SHA-256, `submitted` or `skipped`, and a time");
        Self::parse(text).ok_or_else(|| Error::new(ErrorKind::Config, message()))
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.content {
            Content::Sha256(sha256) => write!(out, "{sha256}")?,
            Content::Blob(blob) => write!(out, "git:{blob}")?,
        }
        write!(out, " {} {:.0}", self.status.as_str(), self.at)
    }
}

stored_as_text!(Entry);

#[derive(Clone, Debug, PartialEq)]
pub enum FileStatus {
    New,
    Changed {
        was: Content,
    },
    Seen(Status),
    /// A send began, and ct cannot tell whether it made a job.
    Unknown,
}

impl FileStatus {
    pub fn is_offered(&self) -> bool {
        matches!(self, Self::New | Self::Changed { .. })
    }

    pub fn word(&self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Changed { .. } => "changed",
            Self::Seen(status) => status.as_str(),
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for FileStatus {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Changed { was } => write!(out, "changed (was {})", was.short()),
            other => out.write_str(other.word()),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ledger {
    files: BTreeMap<Host, BTreeMap<RepoPath, Vec<Entry>>>,
    /// A save rewrites only these, so the rest of the file stays as its user left it.
    #[serde(skip)]
    touched: BTreeSet<FileKey>,
    /// No file has this ledger yet, so it needs a save even if it is empty.
    #[serde(skip)]
    is_unsaved: bool,
}

impl Ledger {
    pub fn started() -> Self {
        Self {
            is_unsaved: true,
            ..Self::default()
        }
    }

    /// Oldest first.
    pub fn versions(&self, file: &FileKey) -> &[Entry] {
        match self
            .files
            .get(&file.host)
            .and_then(|paths| paths.get(&file.path))
        {
            Some(versions) => versions,
            None => &[],
        }
    }

    pub fn file_status(&self, file: &SbatchFile) -> FileStatus {
        let versions = self.versions(&file.key);
        if let Some(entry) = versions.iter().rfind(|entry| entry.content.is_of(file)) {
            return FileStatus::Seen(entry.status);
        }
        match versions.last() {
            Some(last) => FileStatus::Changed {
                was: last.content.clone(),
            },
            None => FileStatus::New,
        }
    }

    pub fn status_of(&self, file: &FileKey, content: &Content) -> Option<Status> {
        let entry = self
            .versions(file)
            .iter()
            .find(|entry| entry.content == *content)?;
        Some(entry.status)
    }

    pub fn entries(&self) -> impl Iterator<Item = (FileKey, &Entry)> {
        self.files().into_iter().flat_map(|file| {
            let versions = self.versions(&file).iter();
            versions.map(move |entry| (file.clone(), entry))
        })
    }

    /// Keeps one entry per content.
    pub fn record(&mut self, file: &FileKey, entry: Entry) {
        let paths = self.files.entry(file.host.clone()).or_default();
        let versions = paths.entry(file.path.clone()).or_default();
        versions.retain(|old| old.content != entry.content);
        versions.push(entry);
        self.touched.insert(file.clone());
    }

    /// What was submitted stays so.
    pub fn skip(&mut self, file: &SbatchFile, at: Timestamp) {
        if self.file_status(file) == FileStatus::Seen(Status::Submitted) {
            return;
        }
        let entry = Entry {
            content: Content::Sha256(file.sha256.clone()),
            status: Status::Skipped,
            at,
        };
        self.record(&file.key, entry);
    }

    pub fn forget(&mut self, forgotten: &Forgotten) {
        let Forgotten { file, sha256 } = forgotten;
        let paths = self.files.get_mut(&file.host);
        let Some(versions) = paths.and_then(|paths| paths.get_mut(&file.path)) else {
            return;
        };
        match sha256 {
            Some(sha256) => versions.retain(|entry| entry.content.sha256() != Some(sha256)),
            None => versions.clear(),
        }
        self.touched.insert(file.clone());
    }

    /// The files that have an entry.
    pub fn files(&self) -> Vec<FileKey> {
        let mut files = Vec::new();
        for (host, paths) in &self.files {
            for (path, versions) in paths {
                if !versions.is_empty() {
                    files.push(FileKey {
                        host: host.clone(),
                        path: path.clone(),
                    });
                }
            }
        }
        files
    }

    pub fn touched(&self) -> &BTreeSet<FileKey> {
        &self.touched
    }

    pub fn needs_saving(&self) -> bool {
        self.is_unsaved || !self.touched.is_empty()
    }

    pub fn mark_saved(&mut self) {
        self.is_unsaved = false;
        self.touched.clear();
    }

    /// For a ledger that is about to be saved to a file that does not have it.
    pub fn touch_all(&mut self) {
        self.is_unsaved = true;
        self.touched.extend(self.files());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(content: &str) -> SbatchFile {
        SbatchFile {
            key: FileKey {
                host: "hpc1".parse().unwrap(),
                path: "slurm/hpc1/a.sbatch".parse().unwrap(),
            },
            blob: "abcd".parse().unwrap(),
            sha256: Sha256::of(content.as_bytes()),
            link_sha256: None,
        }
    }

    #[test]
    fn content_seen_before_is_not_offered_again() {
        let mut ledger = Ledger::default();
        assert_eq!(ledger.file_status(&file("one")), FileStatus::New);
        ledger.skip(&file("one"), Timestamp::UNIX_EPOCH);
        assert_eq!(
            ledger.file_status(&file("two")).to_string(),
            "changed (was 7692c3a)"
        );
        ledger.skip(&file("two"), Timestamp::UNIX_EPOCH);
        assert_eq!(
            ledger.file_status(&file("one")),
            FileStatus::Seen(Status::Skipped)
        );
    }

    #[test]
    fn an_imported_blob_id_still_matches() {
        let (mut ledger, file) = (Ledger::default(), file("one"));
        ledger.record(
            &file.key,
            "git:abcd submitted 2026-01-01T00:00:00Z".parse().unwrap(),
        );
        assert_eq!(
            ledger.file_status(&file),
            FileStatus::Seen(Status::Submitted)
        );
    }
}
