//! `outbox.json`. It lives in the git directory, out of reach of editors and `git clean`.

use std::path::Path;

use super::history::History;
use super::{VERSION, Version, check_version, file, format_1, to_json};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::outbox::Outbox;
use crate::model::words::pasteable;

pub const FILE: &str = "outbox.json";

pub enum Loaded {
    Whole(Outbox),
    /// It may have listed jobs that were on their way, so nothing may be sent until the user has looked.
    Damaged(Error),
}

/// An older format is read as the present one, and is written as that at the next save.
pub fn load(folder: &Path, history: &History) -> Result<Loaded> {
    let path = folder.join(FILE);
    let Some(bytes) = file::read(&path)? else {
        return Ok(Loaded::Whole(Outbox::empty()));
    };
    let parsed = match serde_json::from_slice(&bytes) {
        Ok(Version { version: 1 }) => match serde_json::from_slice(&bytes) {
            Ok(old) => Ok(format_1::migrate_outbox(old, history)?),
            Err(cause) => Err(cause),
        },
        Ok(Version { version }) => {
            check_version(version, VERSION, &path)?;
            serde_json::from_slice(&bytes)
        }
        Err(cause) => Err(cause),
    };
    Ok(match parsed {
        Ok(outbox) => Loaded::Whole(outbox),
        Err(cause) => Loaded::Damaged(damage(&path, &cause)),
    })
}

fn damage(path: &Path, cause: &serde_json::Error) -> Error {
    let path = path.display();
    let hint = format!(
        "it may have listed jobs that were on their way: compare `ct new` with `ct st -a`, then run `rm {}`",
        pasteable(&path)
    );
    Error::new(ErrorKind::Config, format!("{path} is damaged: {cause}")).hint(hint)
}

pub fn save(outbox: &Outbox, folder: &Path) -> Result<()> {
    file::replace(&folder.join(FILE), &to_json(outbox)?)
}
