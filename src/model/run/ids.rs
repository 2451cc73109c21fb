//! The names of runs, points and commands.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::values::{self, Values};
use crate::model::names::{RepoPath, RunName, Sha256, Token};

/// How much of an unnamed run's token users see and type.
const SHORT_TOKEN: usize = 7;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunId {
    Named(RunName),
    Unnamed(Token),
}

/// Counts a project's sends, so that their order needs no clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SendNumber(pub u64);

/// Stays with a point when a rerun gives it other arguments or another cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PointId(String);

/// Equal for two commands that differ only in flags such as `-y` and `--wait`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandKey(Sha256);

impl RunId {
    pub fn unnamed() -> Self {
        Self::Unnamed(Token::random())
    }

    pub fn name(&self) -> Option<&RunName> {
        match self {
            Self::Named(name) => Some(name),
            Self::Unnamed(_) => None,
        }
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Named(name) => write!(out, "@{name}"),
            Self::Unnamed(token) => write!(out, "@{:.SHORT_TOKEN$}", token.as_str()),
        }
    }
}

impl PointId {
    /// From what the point is at first, with no cluster in it. A chain may come back to a script,
    /// so a point that `is_taken` gets the next id.
    pub fn first_free(
        script: &RepoPath,
        args: &[String],
        values: &Values,
        is_taken: impl Fn(&Self) -> bool,
    ) -> Self {
        let parts = [
            script.script_name(),
            &args.join("\0"),
            &values::display(values),
        ];
        let digest = Sha256::of(parts.join("\0\0").as_bytes());
        let mut occurrence = 0;
        loop {
            let id = Self(format!("{:.16}.{occurrence}", digest.as_str()));
            if !is_taken(&id) {
                return id;
            }
            occurrence += 1;
        }
    }
}

impl Default for CommandKey {
    fn default() -> Self {
        Self::of(&[])
    }
}

impl CommandKey {
    /// Each of `parts` has the words of one argument or flag.
    pub fn of(parts: &[Vec<String>]) -> Self {
        let text = parts.iter().map(|words| words.join("\0")).join("\0\0");
        Self(Sha256::of(text.as_bytes()))
    }
}
