//! One writer at a time for a project's records. The system frees the lock when its holder dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use super::file::cannot;
use crate::interrupt;
use crate::model::error::Result;
use crate::sink::Sink;

const FILE: &str = "lock";

pub struct Lock {
    _file: File,
    pub has_waited: bool,
}

impl Lock {
    pub fn is_taken(folder: &Path) -> bool {
        let Ok(file) = File::open(folder.join(FILE)) else {
            return false;
        };
        matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    pub fn take_if_free(folder: &Path) -> Option<Self> {
        let file = create(folder).ok()?;
        file.try_lock().ok()?;
        Some(Self {
            _file: file,
            has_waited: false,
        })
    }

    pub fn take(folder: &Path, sink: &dyn Sink) -> Result<Self> {
        let path = folder.join(FILE);
        let file = create(folder).map_err(|error| cannot("make", &path, error))?;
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
                Err(TryLockError::WouldBlock) => {}
            }
            if !has_waited {
                sink.note("waiting for another ct in this project, which may be at a question");
                has_waited = true;
            }
            interrupt::sleep(interrupt::TICK)?;
        }
    }
}

fn create(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    File::options()
        .create(true)
        .append(true)
        .open(folder.join(FILE))
}
