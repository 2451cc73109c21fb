//! Files on their way here. Until one is whole it lies in a folder that git ignores, so that no
//! crash leaves half a file under a real name, or for `ct push` to commit.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use rustix::process::{Pid, getpid, test_kill_process};
use tempfile::NamedTempFile;

use crate::model::error::{Error, ErrorKind, Result};
use crate::store::file::cannot;
use crate::store::stamps::{FileState, Stamp};

pub const FOLDER: &str = ".ct-partial";
const IGNORE_FILE: &str = ".gitignore";

/// Writes files below one destination.
pub struct Downloads<'a> {
    destination: &'a Path,
    /// For each folder that has been written to, where its files wait.
    partial_folders: HashMap<PathBuf, PathBuf>,
}

/// What a file keeps besides its content.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    pub modified: Timestamp,
}

impl<'a> Downloads<'a> {
    pub fn to(destination: &'a Path) -> Self {
        Self {
            destination,
            partial_folders: HashMap::new(),
        }
    }

    /// `content` must have `size` bytes. The only file that may be at `path` by then is the one
    /// that it `replaces`. Returns the file as it is here.
    pub fn save(
        &mut self,
        path: &Path,
        content: impl Read,
        size: u64,
        attributes: Attributes,
        replaces: Option<&Stamp>,
    ) -> Result<FileState> {
        let cannot_write = |error| cannot("write", path, error);
        let partial = self
            .write(path, content, size, attributes)
            .map_err(cannot_write)?;
        let saved = FileState::of(&partial.as_file().metadata().map_err(cannot_write)?);
        let present = FileState::at(path).map(|file| Stamp::of(path, &file));
        if present.is_some() && present.as_ref() != replaces {
            let message = format!(
                "{} was not replaced: it is new since the copy began, or this disk takes another name for it",
                path.display()
            );
            return Err(Error::new(ErrorKind::Local, message)
                .hint("get it into another folder with -o DIR"));
        }
        partial
            .persist(path)
            .map_err(|failure| cannot_write(failure.error))?;
        Ok(saved)
    }

    fn write(
        &mut self,
        path: &Path,
        mut content: impl Read,
        size: u64,
        attributes: Attributes,
    ) -> io::Result<NamedTempFile> {
        let folder = self.partial_folder(path.parent().unwrap_or(path))?;
        let mut partial =
            NamedTempFile::with_prefix_in(format!("{}-", getpid().as_raw_nonzero()), folder)?;
        if io::copy(&mut content, partial.as_file_mut())? < size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let file: &File = partial.as_file();
        file.set_permissions(Permissions::from_mode(attributes.mode & 0o777))?;
        if let Ok(time) = attributes.modified.try_into() {
            file.set_modified(time)?;
        }
        Ok(partial)
    }

    /// As near the destination's top as a rename allows, since that cannot cross disks.
    fn partial_folder(&mut self, folder: &Path) -> io::Result<PathBuf> {
        if let Some(known) = self.partial_folders.get(folder) {
            return Ok(known.clone());
        }
        fs::create_dir_all(folder)?;
        let disk = folder.metadata()?.dev();
        let is_near = |above: &&Path| {
            above.starts_with(self.destination)
                && above.metadata().is_ok_and(|found| found.dev() == disk)
        };
        let partial = folder
            .ancestors()
            .take_while(is_near)
            .last()
            .unwrap_or(folder)
            .join(FOLDER);
        if !partial.join(IGNORE_FILE).exists() {
            fs::create_dir_all(&partial)?;
            fs::write(partial.join(IGNORE_FILE), "*\n")?;
        }
        self.partial_folders
            .insert(folder.to_owned(), partial.clone());
        Ok(partial)
    }

    pub fn used_folders(self) -> impl Iterator<Item = PathBuf> {
        self.partial_folders.into_values()
    }
}

/// Removes what ended processes left in a folder of partial files, and then the folder.
pub fn clear(folder: &Path) {
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    let mut is_in_use = false;
    for entry in entries.flatten() {
        let Some(writer) = writer_of(&entry.file_name().to_string_lossy()) else {
            continue;
        };
        if test_kill_process(writer).is_ok() {
            is_in_use = true;
        } else {
            let _ = fs::remove_file(entry.path());
        }
    }
    if !is_in_use {
        let _ = fs::remove_file(folder.join(IGNORE_FILE));
        let _ = fs::remove_dir(folder);
    }
}

fn writer_of(name: &str) -> Option<Pid> {
    Pid::from_raw(name.split_once('-')?.0.parse().ok()?)
}
