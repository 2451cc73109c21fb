//! The only code that writes ct's files.

mod allowed_env;
mod backing;
pub mod config;
mod digest;
pub mod file;
mod format_1;
mod format_2;
pub mod history;
mod history_lines;
pub mod ignore;
mod import;
pub mod journals;
mod learning;
mod lines;
mod lock;
mod own_journal;
pub mod project;
pub mod project_file;
pub mod records;
pub mod results;
mod run_files;
pub mod runs;
pub mod setting_sources;
pub mod shared_settings;
pub mod sightings;
pub mod stamps;
#[cfg(test)]
mod tests;
mod toml_file;
pub mod upload_hosts;

use std::path::Path;

use crate::model::error::{Error, ErrorKind, Result};

/// The format version of the files that ct keeps for itself.
const VERSION: u32 = 3;
/// The format version of the two files that users edit, which only ever gain optional keys.
const TOML_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    ReadWrite,
    /// Changes are made in memory alone.
    ReadOnly,
}

/// An older ct would drop what it does not know from a newer file, so it leaves the file alone.
fn check_version(version: u32, newest: u32, path: &Path) -> Result<()> {
    if version <= newest {
        return Ok(());
    }
    let path = path.display();
    let message = format!("{path} has format version {version}, and this ct reads up to {newest}");
    Err(Error::new(ErrorKind::Config, message).hint("a newer ct wrote it: upgrade ct"))
}

/// Any of ct's files, read for its version alone.
#[derive(serde::Deserialize)]
struct Version {
    version: u32,
}

/// A JSON object as it is stored: its version, then its own fields.
#[derive(serde::Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

fn to_json(content: impl serde::Serialize) -> Result<String> {
    let versioned = Versioned {
        version: VERSION,
        content,
    };
    Ok(serde_json::to_string(&versioned).map_err(anyhow::Error::from)?)
}
