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
use crate::model::fault::{Fault, Kind};
use crate::model::names::RepoPath;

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
    if cfg!(target_os = "macos") { path.to_string_lossy().to_lowercase().into() } else { path.to_owned() }
}

impl Destination {
    pub fn new(folder: &Path) -> Result<Self, Fault> {
        let resolved = std::path::absolute(folder).and_then(|folder| resolve(&folder));
        Ok(Self { folder: resolved.map_err(|error| cannot("use", folder, error))?, tracked: HashMap::new() })
    }

    /// The local path for `name`, which comes from a cluster and is not trusted.
    pub fn place(&mut self, name: &str) -> Result<PathBuf, Fault> {
        let refuse = |why: &str| {
            Fault::new(Kind::Local, format!("{name} was not copied: {why}")).hint("choose another folder with -o DIR")
        };
        let name: RepoPath = format!("x/{name}").parse().map_err(|_| refuse("its name is not a plain path"))?;
        let name = &name.as_str()[2..];
        if name.split('/').any(|part| part.eq_ignore_ascii_case(".git") || part.eq_ignore_ascii_case(NAME)) {
            return Err(refuse("that name belongs to git or ct"));
        }
        let asked = self.folder.join(name);
        let path = resolve(&asked).ok().filter(|path| path.starts_with(&self.folder));
        let path = path.ok_or_else(|| refuse("a link leads out of the destination"))?;
        if self.is_tracked(&asked)? || self.is_tracked(&path)? {
            return Err(refuse("git tracks that file here"));
        }
        Ok(path)
    }

    fn is_tracked(&mut self, path: &Path) -> Result<bool, Fault> {
        let Some(top) = path.ancestors().find(|folder| folder.join(".git").exists()) else { return Ok(false) };
        if !self.tracked.contains_key(top) {
            let files = Git::at(top).tracked_files()?.iter().map(|file| comparable(file)).collect();
            self.tracked.insert(top.to_owned(), files);
        }
        Ok(self.tracked[top].contains(&comparable(path)))
    }
}

/// Some disks keep whole seconds only.
pub fn is_unchanged(path: &Path, size: u64, modified: Timestamp) -> bool {
    let Ok(found) = fs::metadata(path) else { return false };
    let here = found.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    let is_same =
        |here: Timestamp| here == modified || here.subsec_nanosecond() == 0 && here.as_second() == modified.as_second();
    found.len() == size && here.is_some_and(is_same)
}

/// A file on its way. Until it is kept, an older copy stays whole.
pub struct Download {
    path: PathBuf,
    temporary: NamedTempFile,
}

impl Download {
    pub fn start(path: &Path) -> Result<Self, Fault> {
        let folder = path.parent().unwrap_or(path);
        let create = || tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        let temporary = fs::create_dir_all(folder).and_then(|()| create());
        Ok(Self { path: path.to_owned(), temporary: temporary.map_err(|error| cannot("write", path, error))? })
    }

    pub fn write(&mut self, data: &[u8]) -> Result<(), Fault> {
        self.temporary.as_file_mut().write_all(data).map_err(|error| cannot("write", &self.path, error))
    }

    pub fn keep(self, modified: Timestamp) -> Result<(), Fault> {
        let dated = modified.try_into().map_or(Ok(()), |time| self.temporary.as_file().set_modified(time));
        let kept = dated.and_then(|()| Ok(self.temporary.persist(&self.path)?));
        kept.map(drop).map_err(|error| cannot("write", &self.path, error))
    }
}
