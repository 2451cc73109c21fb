//! Where each run's file is, and what reading one of ct's JSON files can come to.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::{VERSION, Version, check_version, file};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Sha256;
use crate::model::run::ids::RunId;
use crate::model::words::pasteable;

pub struct RunFiles {
    pub folder: PathBuf,
}

pub enum Stored<T> {
    Present(T),
    Older { version: u32, bytes: Vec<u8> },
    Missing,
    Damaged(Error),
}

impl RunFiles {
    pub fn in_folder(state_folder: &Path) -> Self {
        Self {
            folder: state_folder.join("runs"),
        }
    }

    /// The digest keeps `lr` and `LR` apart on macOS.
    pub fn path(&self, id: &RunId) -> PathBuf {
        self.folder.join(match id {
            RunId::Named(name) => {
                let digest = Sha256::of(name.as_str().as_bytes());
                format!("named.{name}.{}.json", digest.short())
            }
            RunId::Unnamed(token) => format!("unnamed.{token}.json"),
        })
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        self.ids().iter().map(|id| self.path(id)).collect()
    }

    pub fn ids(&self) -> Vec<RunId> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter_map(|entry| id_in(entry.file_name().to_str()?))
            .collect()
    }
}

fn id_in(file_name: &str) -> Option<RunId> {
    match file_name.strip_suffix(".json")?.split_once('.')? {
        ("named", rest) => Some(RunId::Named(rest.rsplit_once('.')?.0.parse().ok()?)),
        ("unnamed", token) => Some(RunId::Unnamed(token.parse().ok()?)),
        _ => None,
    }
}

/// Fails if the file is of a newer format.
pub fn read_stored<T: DeserializeOwned>(path: &Path) -> Result<Stored<T>> {
    let Some(bytes) = file::read(path)? else {
        return Ok(Stored::Missing);
    };
    let content = match serde_json::from_slice(&bytes) {
        Ok(Version { version }) if version < VERSION => {
            return Ok(Stored::Older { version, bytes });
        }
        Ok(Version { version }) => {
            check_version(version, VERSION, path)?;
            serde_json::from_slice(&bytes)
        }
        Err(cause) => Err(cause),
    };
    Ok(match content {
        Ok(content) => Stored::Present(content),
        Err(cause) => Stored::Damaged(damage_error(path, &cause)),
    })
}

pub fn damage_error(path: &Path, cause: &serde_json::Error) -> Error {
    let path = path.display();
    let hint = format!(
        "it may have listed jobs that were on their way: compare `ct new` with `ct st -a`, then run `rm {}`",
        pasteable(&path)
    );
    Error::new(ErrorKind::Config, format!("{path} is damaged: {cause}")).hint(hint)
}
