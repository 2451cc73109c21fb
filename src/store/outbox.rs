//! `outbox.json`. It lives in the git directory, out of reach of editors and `git clean`.

use std::path::Path;

use super::history::History;
use super::{VERSION, Version, check_version, file, format_1, to_json};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::outbox::Outbox;

pub const FILE: &str = "outbox.json";

/// An older format is read as the present one, and is written as that at the next save.
pub fn load(folder: &Path, history: &History) -> Result<Outbox> {
    let path = folder.join(FILE);
    let Some(bytes) = file::read(&path)? else {
        return Ok(Outbox::empty());
    };
    let damaged = |error| {
        Error::new(ErrorKind::Config, format!("{} is damaged: {error}", path.display()))
            .hint("it lists jobs that may have been sent: compare `ct new` with `ct st -a`, then delete it")
    };
    let Version { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    check_version(version, VERSION, &path)?;
    if version == 1 {
        let old = serde_json::from_slice(&bytes).map_err(damaged)?;
        return Ok(format_1::migrate_outbox(old, history.all()));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

pub fn save(outbox: &Outbox, folder: &Path) -> Result<()> {
    file::replace(&folder.join(FILE), &to_json(outbox)?)
}
