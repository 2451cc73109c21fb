//! Files on their way here. Until one is whole it lies in a folder that git ignores, so that no
//! crash leaves half a file under a real name, or for `ct push` to commit.

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rustix::process::{Pid, getpid, test_kill_process};
use tempfile::{NamedTempFile, TempDir};

use crate::model::error::{Error, ErrorKind, Result};
use crate::store::file::cannot;
use crate::store::stamps::{FileState, Stamp};

pub const FOLDER: &str = ".ct-partial";
const IGNORE_FILE: &str = ".gitignore";
const LARGEST_STAGED_FILE: u64 = 1 << 20;
/// A ct that is killed loses what its stage holds.
const LONGEST_STAGE: Duration = Duration::from_secs(2);

/// Writes files below one destination.
pub struct Downloads<'a> {
    destination: &'a Path,
    /// For each folder that has been written to, where its files wait.
    partial_folders: HashMap<PathBuf, PathBuf>,
    new_folder: Option<NewFolder>,
    /// Of files that were whole, and could not be put in their place.
    errors: Vec<Error>,
}

/// A folder that is not there yet. Its small files get their real names in a stage, and one rename
/// puts them all in place, which halves the time.
struct NewFolder {
    path: PathBuf,
    stage: TempDir,
    started: Instant,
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
            new_folder: None,
            errors: Vec::new(),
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
        if let Some(staged) = self.place_in_stage(path, size).map_err(cannot_write)? {
            return save_in_stage(&staged, content, size, attributes).map_err(|error| match error
                .kind()
            {
                io::ErrorKind::AlreadyExists => not_replaced(path),
                _ => cannot_write(error),
            });
        }
        let partial = self
            .write(path, content, size, attributes)
            .map_err(cannot_write)?;
        let saved = FileState::of(&partial.as_file().metadata().map_err(cannot_write)?);
        let present = FileState::at(path).map(|file| Stamp::of(path, &file));
        if present.is_some() && present.as_ref() != replaces {
            return Err(not_replaced(path));
        }
        partial
            .persist(path)
            .map_err(|failure| cannot_write(failure.error))?;
        Ok(saved)
    }

    /// `None` unless the file is to wait in the stage of a new folder.
    fn place_in_stage(&mut self, path: &Path, size: u64) -> io::Result<Option<PathBuf>> {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
            return Ok(None);
        };
        let is_small = size <= LARGEST_STAGED_FILE;
        let fits = |new: &NewFolder| new.path == folder && new.started.elapsed() < LONGEST_STAGE;
        if !is_small || !self.new_folder.as_ref().is_some_and(fits) {
            self.put_new_folder_in_place();
            if !is_small || folder == self.destination || folder.symlink_metadata().is_ok() {
                return Ok(None);
            }
            let partial = self.partial_folder(folder.parent().unwrap_or(folder))?;
            self.new_folder = Some(NewFolder {
                path: folder.to_owned(),
                stage: TempDir::with_prefix_in(own_prefix(), partial)?,
                started: Instant::now(),
            });
        }
        Ok(self
            .new_folder
            .as_ref()
            .map(|new| new.stage.path().join(name)))
    }

    /// Until then, [`Self::save`] may not have given a file its path.
    pub fn put_new_folder_in_place(&mut self) {
        let Some(NewFolder { path, stage, .. }) = self.new_folder.take() else {
            return;
        };
        // This fails if the folder has come to be meanwhile, and has files.
        if fs::rename(&stage, &path).is_ok() {
            return;
        }
        for entry in fs::read_dir(&stage).into_iter().flatten().flatten() {
            let to = path.join(entry.file_name());
            if to.symlink_metadata().is_ok() {
                self.errors.push(not_replaced(&to));
            } else if let Err(error) = fs::rename(entry.path(), &to) {
                self.errors.push(cannot("write", &to, error));
            }
        }
    }

    fn write(
        &mut self,
        path: &Path,
        content: impl Read,
        size: u64,
        attributes: Attributes,
    ) -> io::Result<NamedTempFile> {
        let folder = self.partial_folder(path.parent().unwrap_or(path))?;
        let mut partial = NamedTempFile::with_prefix_in(own_prefix(), folder)?;
        fill(partial.as_file_mut(), content, size, attributes)?;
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

    /// Adds to `errors`, and returns the folders of partial files that it has used.
    pub fn finish(mut self, errors: &mut Vec<Error>) -> impl Iterator<Item = PathBuf> + use<> {
        self.put_new_folder_in_place();
        errors.append(&mut self.errors);
        self.partial_folders.into_values()
    }
}

fn save_in_stage(
    path: &Path,
    content: impl Read,
    size: u64,
    attributes: Attributes,
) -> io::Result<FileState> {
    let mut file = File::create_new(path)?;
    if let Err(error) = fill(&mut file, content, size, attributes) {
        fs::remove_file(path)?;
        return Err(error);
    }
    Ok(FileState::of(&file.metadata()?))
}

fn fill(
    file: &mut File,
    mut content: impl Read,
    size: u64,
    attributes: Attributes,
) -> io::Result<()> {
    if io::copy(&mut content, file)? < size {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    file.set_permissions(Permissions::from_mode(attributes.mode & 0o777))?;
    if let Ok(time) = attributes.modified.try_into() {
        file.set_modified(time)?;
    }
    Ok(())
}

fn not_replaced(path: &Path) -> Error {
    let message = format!(
        "{} was not replaced: it is new since the copy began, or this disk takes another name for it",
        path.display()
    );
    Error::new(ErrorKind::Local, message).hint("get it into another folder with -o DIR")
}

fn own_prefix() -> String {
    format!("{}-", getpid().as_raw_nonzero())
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
            let _ = fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path()));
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
