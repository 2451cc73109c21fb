//! Where `ct get` may write, and how it writes there.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tempfile::NamedTempFile;

use super::file::cannot;
use super::project_file::NAME;
use crate::git::Git;
use crate::model::error::Result;

pub struct Destination {
    /// Absolute, with no links in it.
    folder: PathBuf,
    /// The tracked files of each repository that a file would land in, by its top folder.
    tracked: HashMap<PathBuf, HashSet<PathBuf>>,
}

pub enum Placement {
    At(PathBuf),
    Refused(Refusal),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    LeavesDestination,
    Tracked,
    ReservedName,
}

impl Refusal {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::LeavesDestination => "a link leads out of the destination",
            Self::Tracked => "git tracks them here",
            Self::ReservedName => "the name belongs to git or ct, or is not a plain path",
        }
    }
}

impl Destination {
    pub fn new(folder: &Path) -> Result<Self> {
        let cannot_use = |error| cannot("use", folder, error);
        let absolute = std::path::absolute(folder).map_err(cannot_use)?;
        Ok(Self {
            folder: resolve(&absolute).map_err(cannot_use)?,
            tracked: HashMap::new(),
        })
    }

    /// `name` comes from a cluster, and is not trusted.
    pub fn place(&mut self, name: &str) -> Result<Placement> {
        if name.split('/').any(is_reserved) {
            return Ok(Placement::Refused(Refusal::ReservedName));
        }
        let asked = self.folder.join(name);
        let resolved = match resolve(&asked) {
            Ok(path) if path.starts_with(&self.folder) => path,
            _ => return Ok(Placement::Refused(Refusal::LeavesDestination)),
        };
        if self.is_tracked(&asked)? || self.is_tracked(&resolved)? {
            return Ok(Placement::Refused(Refusal::Tracked));
        }
        Ok(Placement::At(resolved))
    }

    fn is_tracked(&mut self, path: &Path) -> Result<bool> {
        let Some(top) = path.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Ok(false);
        };
        if !self.tracked.contains_key(top) {
            let files = Git::at(top).tracked_files()?;
            self.tracked.insert(
                top.to_owned(),
                files.iter().map(|file| comparable(file)).collect(),
            );
        }
        Ok(self.tracked[top].contains(&comparable(path)))
    }
}

fn is_reserved(part: &str) -> bool {
    matches!(part, "" | "." | "..")
        || part.eq_ignore_ascii_case(".git")
        || part.eq_ignore_ascii_case(NAME)
}

/// `path` with the links in its existing part followed.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    if path.symlink_metadata().is_err()
        && let Some(parent) = path.parent()
        && let Some(name) = path.file_name()
    {
        return Ok(resolve(parent)?.join(name));
    }
    path.canonicalize()
}

/// On macOS, `readme` and `README` are one file.
fn comparable(path: &Path) -> PathBuf {
    if cfg!(target_os = "macos") {
        return path.to_string_lossy().to_lowercase().into();
    }
    path.to_owned()
}

/// A file that is here already.
pub struct LocalFile {
    size: u64,
    pub modified: Timestamp,
}

impl LocalFile {
    pub fn at(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok()?;
        Some(Self {
            size: found.len(),
            modified: found.modified().ok()?.try_into().ok()?,
        })
    }

    /// Some disks keep whole seconds only.
    pub fn is_copy_of(&self, size: u64, modified: Timestamp) -> bool {
        let is_rounded = self.modified.subsec_nanosecond() == 0
            && self.modified.as_second() == modified.as_second();
        self.size == size && (self.modified == modified || is_rounded)
    }
}

/// A file on its way. Until it is kept, an older copy stays whole.
pub struct Download {
    path: PathBuf,
    temporary: NamedTempFile,
}

impl Download {
    pub fn start(path: &Path) -> Result<Self> {
        let cannot_write = |error| cannot("write", path, error);
        let folder = path.parent().unwrap_or(path);
        fs::create_dir_all(folder).map_err(cannot_write)?;
        let temporary = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder);
        Ok(Self {
            path: path.to_owned(),
            temporary: temporary.map_err(cannot_write)?,
        })
    }

    pub fn write(&mut self, data: &[u8]) -> Result<()> {
        let written = self.temporary.as_file_mut().write_all(data);
        written.map_err(|error| cannot("write", &self.path, error))
    }

    pub fn keep(self, modified: Timestamp) -> Result<()> {
        let cannot_write = |error| cannot("write", &self.path, error);
        if let Ok(time) = modified.try_into() {
            self.temporary
                .as_file()
                .set_modified(time)
                .map_err(cannot_write)?;
        }
        self.temporary
            .persist(&self.path)
            .map_err(|failure| cannot_write(failure.error))?;
        Ok(())
    }
}
