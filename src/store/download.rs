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
use crate::model::error::Error;

pub struct Destination {
    /// Absolute, with no links in it.
    folder: PathBuf,
    /// The tracked files of each repository that a file would land in, by its top folder.
    tracked: HashMap<PathBuf, HashSet<PathBuf>>,
}

/// `path` with the links in its existing part followed.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    match (path.symlink_metadata(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        _ => path.canonicalize(),
    }
}

/// On macOS, `readme` and `README` are one file.
fn comparable(path: &Path) -> PathBuf {
    if cfg!(target_os = "macos") {
        path.to_string_lossy().to_lowercase().into()
    } else {
        path.to_owned()
    }
}

impl Destination {
    pub fn new(folder: &Path) -> Result<Self, Error> {
        let resolved = std::path::absolute(folder).and_then(|folder| resolve(&folder));
        Ok(Self {
            folder: resolved.map_err(|error| cannot("use", folder, error))?,
            tracked: HashMap::new(),
        })
    }

    /// The local path for `name`, which comes from a cluster and is not trusted, or why it has none.
    pub fn place(&mut self, name: &str) -> Result<Result<PathBuf, &'static str>, Error> {
        let is_reserved =
            |part: &str| part.eq_ignore_ascii_case(".git") || part.eq_ignore_ascii_case(NAME);
        if name
            .split('/')
            .any(|part| matches!(part, "" | "." | "..") || is_reserved(part))
        {
            return Ok(Err("the name belongs to git or ct, or is not a plain path"));
        }
        let asked = self.folder.join(name);
        Ok(
            match resolve(&asked)
                .ok()
                .filter(|path| path.starts_with(&self.folder))
            {
                None => Err("a link leads out of the destination"),
                Some(path) if self.is_tracked(&asked)? || self.is_tracked(&path)? => {
                    Err("git tracks them here")
                }
                Some(path) => Ok(path),
            },
        )
    }

    fn is_tracked(&mut self, path: &Path) -> Result<bool, Error> {
        let Some(top) = path.ancestors().find(|folder| folder.join(".git").exists()) else {
            return Ok(false);
        };
        if !self.tracked.contains_key(top) {
            let files = Git::at(top)
                .tracked_files()?
                .iter()
                .map(|file| comparable(file))
                .collect();
            self.tracked.insert(top.to_owned(), files);
        }
        Ok(self.tracked[top].contains(&comparable(path)))
    }
}

fn size_and_time(path: &Path) -> Option<(u64, Timestamp)> {
    let found = fs::metadata(path).ok()?;
    Some((found.len(), found.modified().ok()?.try_into().ok()?))
}

/// Some disks keep whole seconds only.
pub fn is_unchanged(path: &Path, size: u64, modified: Timestamp) -> bool {
    let whole_seconds = Timestamp::from_second(modified.as_second()).unwrap_or(modified);
    [Some((size, modified)), Some((size, whole_seconds))].contains(&size_and_time(path))
}

pub fn is_newer(path: &Path, modified: Timestamp) -> bool {
    size_and_time(path).is_some_and(|(_, here)| here > modified)
}

/// A file on its way. Until it is kept, an older copy stays whole.
pub struct Download {
    path: PathBuf,
    temporary: NamedTempFile,
}

impl Download {
    pub fn start(path: &Path) -> Result<Self, Error> {
        let folder = path.parent().unwrap_or(path);
        let create = || {
            tempfile::Builder::new()
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(folder)
        };
        let temporary = fs::create_dir_all(folder).and_then(|()| create());
        Ok(Self {
            path: path.to_owned(),
            temporary: temporary.map_err(|error| cannot("write", path, error))?,
        })
    }

    pub fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        self.temporary
            .as_file_mut()
            .write_all(data)
            .map_err(|error| cannot("write", &self.path, error))
    }

    pub fn keep(self, modified: Timestamp) -> Result<(), Error> {
        let dated = modified
            .try_into()
            .map_or(Ok(()), |time| self.temporary.as_file().set_modified(time));
        let kept = dated.and_then(|()| Ok(self.temporary.persist(&self.path)?));
        kept.map(drop)
            .map_err(|error| cannot("write", &self.path, error))
    }
}
