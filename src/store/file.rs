//! Reading a file that may be missing, and replacing one so that a crash leaves it whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::model::error::{Error, ErrorKind, Result};

pub fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let message = format!("cannot {verb} {}: {error}", path.display());
    match error.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => {
            Error::new(ErrorKind::Disk, message).hint("free some space, then try again")
        }
        _ => Error::new(ErrorKind::Local, message).hint("check the path and its permissions"),
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
    }
}

/// Empty if the file is missing.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read(path)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[derive(Clone, Copy, PartialEq)]
enum Durability {
    /// On disk before the call returns.
    Synced,
    Cached,
}

/// Writes with mode 0600, through any link.
pub fn replace(path: &Path, content: &str) -> Result<()> {
    write(path, content, None, Durability::Synced).map_err(|error| cannot("write", path, error))
}

/// For a file in a work tree. The temporary file goes to `scratch`, so that a crash leaves
/// nothing for `git add -A` to find.
pub fn replace_by_way_of(scratch: &Path, path: &Path, content: &str) -> Result<()> {
    write(path, content, Some(scratch), Durability::Synced)
        .map_err(|error| cannot("write", path, error))
}

/// For what ct can do without.
pub fn replace_cache(path: &Path, content: &str) {
    let _ = write(path, content, None, Durability::Cached);
}

fn write(
    path: &Path,
    content: &str,
    scratch: Option<&Path>,
    durability: Durability,
) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    // A rename cannot cross disks.
    let scratch = scratch.filter(|scratch| disk_of(scratch) == disk_of(folder));
    let mut temporary = NamedTempFile::new_in(scratch.unwrap_or(folder))?;
    temporary.as_file_mut().write_all(content.as_bytes())?;
    if durability == Durability::Synced {
        sync(temporary.as_file())?;
    }
    temporary.persist(&path)?;
    if durability == Durability::Synced {
        sync(&File::open(folder)?)?;
    }
    Ok(())
}

/// On macOS `sync_all` asks the disk itself to flush, which a network folder cannot do.
pub(super) fn sync(file: &File) -> io::Result<()> {
    let unsupported = [libc::ENOTSUP, libc::ENOTTY, libc::EINVAL].map(Some);
    match file.sync_all() {
        Err(error) if unsupported.contains(&error.raw_os_error()) => Ok(rustix::fs::fsync(file)?),
        synced => synced,
    }
}

fn disk_of(folder: &Path) -> Option<u64> {
    Some(fs::metadata(folder).ok()?.dev())
}
