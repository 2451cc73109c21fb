//! Where `ct get` may write.

use std::collections::{HashMap, HashSet};
use std::io::{self};
use std::path::{Path, PathBuf};

use super::partial;
use crate::git::Git;
use crate::model::error::Result;
use crate::store::file::cannot;
use crate::store::project_file::NAME;

pub struct Destination {
    /// Absolute, with no links in it.
    pub folder: PathBuf,
    /// Each folder that has been looked at, as it was asked for.
    folders: HashMap<PathBuf, Folder>,
    /// The tracked files of each repository that a file would land in, by its top folder.
    tracked: HashMap<PathBuf, HashSet<PathBuf>>,
}

#[derive(Clone)]
struct Folder {
    /// `None` behind a link that leads nowhere.
    resolved: Option<PathBuf>,
    /// The top folder of the repository that it is in.
    repository: Option<PathBuf>,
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
            folders: HashMap::new(),
            tracked: HashMap::new(),
        })
    }

    /// `name` comes from a cluster, and is not trusted.
    pub fn place(&mut self, name: &str) -> Result<Placement> {
        if name.split('/').any(is_reserved) {
            return Ok(Placement::Refused(Refusal::ReservedName));
        }
        let asked = self.folder.join(name);
        let Some(resolved) = self
            .resolve(&asked)
            .filter(|path| path.starts_with(&self.folder))
        else {
            return Ok(Placement::Refused(Refusal::LeavesDestination));
        };
        // A link, or the destination itself, may lead there.
        if resolved
            .iter()
            .any(|part| part.eq_ignore_ascii_case(".git") || part.eq_ignore_ascii_case(NAME))
        {
            return Ok(Placement::Refused(Refusal::ReservedName));
        }
        if self.is_tracked(&asked)? || resolved != asked && self.is_tracked(&resolved)? {
            return Ok(Placement::Refused(Refusal::Tracked));
        }
        Ok(Placement::At(resolved))
    }

    fn resolve(&mut self, path: &Path) -> Option<PathBuf> {
        if path.is_symlink() {
            return path.canonicalize().ok();
        }
        Some(self.folder_of(path).resolved?.join(path.file_name()?))
    }

    fn folder_of(&mut self, path: &Path) -> Folder {
        let folder = path.parent().unwrap_or(path);
        let look = || Folder {
            resolved: resolve(folder).ok(),
            repository: folder
                .ancestors()
                .find(|above| above.join(".git").exists())
                .map(Path::to_owned),
        };
        self.folders
            .entry(folder.to_owned())
            .or_insert_with(look)
            .clone()
    }

    fn is_tracked(&mut self, path: &Path) -> Result<bool> {
        let Some(top) = &self.folder_of(path).repository else {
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

pub fn is_reserved(part: &str) -> bool {
    matches!(part, "" | "." | "..")
        || part.eq_ignore_ascii_case(".git")
        || part.eq_ignore_ascii_case(NAME)
        || part == partial::FOLDER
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
