//! Sends that are not settled, and runs that did not end. It lives in the git directory, out of
//! reach of editors and `git clean`.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{self, Durability};
use super::{VERSION, Versioned, check_version};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, Sha256, Token};
use crate::model::plan::order::Intent;

const FILE: &str = "outbox.json";

/// One host's share of a run that has not ended, so that repeating the run sends only the rest.
#[derive(Serialize, Deserialize)]
pub struct Unfinished {
    pub host: Host,
    pub at: Timestamp,
    /// The length of the history when it began.
    pub after: usize,
    /// The keys of its orders.
    pub orders: Vec<Sha256>,
}

#[derive(Serialize, Deserialize)]
pub struct Outbox {
    version: u32,
    /// Names this clone's folder of receipts on each cluster.
    pub laptop: Token,
    pub sending: Vec<Intent>,
    pub unfinished: Vec<Unfinished>,
}

impl Outbox {
    pub(super) fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let Some(bytes) = file::read(&path)? else {
            return Ok(Self {
                version: VERSION,
                laptop: Token::random(),
                sending: Vec::new(),
                unfinished: Vec::new(),
            });
        };
        serde_json::from_slice(&bytes).map_or(Ok(()), |Versioned { version }| {
            check_version(version, &path)
        })?;
        serde_json::from_slice(&bytes).map_err(|error| {
            Error::new(ErrorKind::Config, format!("{} is damaged: {error}", path.display()))
                .hint("it lists jobs that may have been sent: compare `ct new` with `ct st -a`, then delete it")
        })
    }

    pub(super) fn save(&self, folder: &Path) -> Result<(), Error> {
        let text = serde_json::to_vec(self).map_err(anyhow::Error::from)?;
        file::replace(&folder.join(FILE), &text, None, Durability::Synced)
    }
}
