//! The only code that writes ct's files.

pub mod config;
pub mod download;
mod file;
pub mod history;
pub mod ignore;
mod import;
mod lock;
pub mod outbox;
pub mod project;
pub mod project_file;
pub mod records;
pub mod sightings;
mod toml_file;

use std::path::Path;

use crate::model::error::{Error, ErrorKind};

/// The version of every format that this ct writes.
const VERSION: u32 = 1;

/// An older ct would drop what it does not know from a newer file, so it leaves the file alone.
fn check_version(version: u32, path: &Path) -> Result<(), Error> {
    if version <= VERSION {
        return Ok(());
    }
    let message = format!(
        "{} has format version {version}, and this ct reads up to {VERSION}",
        path.display()
    );
    Err(Error::new(ErrorKind::Config, message).hint("a newer ct wrote it: upgrade ct"))
}

/// Any of ct's files, read for its version alone.
#[derive(serde::Deserialize)]
struct Versioned {
    version: u32,
}
