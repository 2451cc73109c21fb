//! A work tree of one commit inside a clone.

use std::fmt;
use std::str::FromStr;

use crate::model::error::{Error, Result};
use crate::model::names::ObjectId;

/// Where the pins are, relative to the clone.
pub const PINS: &str = ".ct/pins";
const AUTOMATIC_SUFFIX: &str = ".auto";
const DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pin {
    /// The first digits of its commit.
    digits: String,
    /// The user did not ask for it. Its jobs see all of the clone's untracked files, and what they
    /// write goes to the clone in the end.
    pub is_automatic: bool,
}

impl Pin {
    pub fn of(commit: &ObjectId, is_automatic: bool) -> Self {
        Self {
            digits: format!("{:.DIGITS$}", commit.as_str()),
            is_automatic,
        }
    }

    /// The pin that `path` leads into, and the rest of the path.
    pub fn split_off(path: &str) -> Option<(Self, &str)> {
        let (_, inside) = path.split_once(&format!("{PINS}/"))?;
        let (name, rest) = inside.split_once('/').unwrap_or((inside, ""));
        Some((name.parse().ok()?, rest))
    }

    pub fn has(&self, commit: &ObjectId) -> bool {
        commit.as_str().starts_with(&self.digits)
    }
}

/// From its folder's name.
impl FromStr for Pin {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let digits = name.strip_suffix(AUTOMATIC_SUFFIX);
        Ok(Self::of(&digits.unwrap_or(name).parse()?, digits.is_some()))
    }
}

/// Its folder, relative to the clone.
impl fmt::Display for Pin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let suffix = if self.is_automatic {
            AUTOMATIC_SUFFIX
        } else {
            ""
        };
        write!(out, "{PINS}/{}{suffix}", self.digits)
    }
}
