//! One writer at a time for a project's records. The system frees the lock when its holder dies.

use std::fs::{self, File, TryLockError};
use std::path::Path;

use super::file::cannot;
use crate::model::error::Error;
use crate::{interrupt, view};

pub struct Lock {
    _file: File,
    pub has_waited: bool,
}

const FILE: &str = "lock";

impl Lock {
    pub fn is_taken(folder: &Path) -> bool {
        File::open(folder.join(FILE))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let open = || File::options().create(true).append(true).open(&path);
        let file = fs::create_dir_all(folder)
            .and_then(|()| open())
            .map_err(|error| cannot("make", &path, error))?;
        let mut has_waited = false;
        loop {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        _file: file,
                        has_waited,
                    });
                }
                Err(TryLockError::Error(error)) => return Err(cannot("lock", &path, error)),
                Err(TryLockError::WouldBlock) if has_waited => interrupt::sleep(interrupt::TICK)?,
                Err(TryLockError::WouldBlock) => {
                    view::note(
                        "waiting for another ct in this project, which may be at a question",
                    );
                    has_waited = true;
                }
            }
        }
    }
}
