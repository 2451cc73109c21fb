//! Reading a file that may be missing, and replacing one so that a crash leaves it whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::model::error::{Error, ErrorKind};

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

pub fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error)),
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// On disk before the call returns.
    Synced,
    /// For what ct can do without.
    Cached,
}

/// Writes with mode 0600, through any link. The temporary file goes to `scratch` if that is on the
/// same disk, so that a crash leaves nothing in a work tree for `git add -A` to find.
pub fn replace(
    path: &Path,
    content: &[u8],
    scratch: Option<&Path>,
    durability: Durability,
) -> Result<(), Error> {
    let attempt = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let disk = |folder: &Path| fs::metadata(folder).map(|found| found.dev()).ok();
        let scratch = scratch
            .filter(|scratch| disk(scratch) == disk(folder))
            .unwrap_or(folder);
        let mut temporary = tempfile::NamedTempFile::new_in(scratch)?;
        temporary.as_file_mut().write_all(content)?;
        if durability == Durability::Cached {
            return temporary.persist(&path).map(drop).map_err(io::Error::from);
        }
        temporary.as_file().sync_all()?;
        temporary.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    attempt().map_err(|error| cannot("write", path, error))
}
