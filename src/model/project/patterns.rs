//! `scripts` in `.ct.toml`: the files in a cluster's folder that `run all` and `new` offer.

use std::fmt;
use std::str::FromStr;

use glob::{MatchOptions, Pattern};

use crate::model::error::Error;
use crate::model::names::RepoPath;
use crate::model::stored_as_text;

pub const SBATCH_EXTENSION: &str = "sbatch";

/// What people end their job scripts with.
pub const USUAL_EXTENSIONS: [&str; 12] = [
    SBATCH_EXTENSION,
    "sh",
    "slurm",
    "sl",
    "slrm",
    "job",
    "batch",
    "bash",
    "sub",
    "sb",
    "run",
    "srun",
];

#[derive(Clone, Debug, PartialEq)]
pub struct ScriptPattern(Pattern);

impl ScriptPattern {
    pub fn for_extension(extension: &str) -> Self {
        Self(Pattern::new(&format!("*.{}", Pattern::escape(extension))).unwrap_or_default())
    }

    /// With a slash it is about the path from the cluster's folder or from the top, and else about the name.
    pub fn matches(&self, path: &RepoPath) -> bool {
        if !self.0.as_str().contains('/') {
            return self.0.matches(path.file_name());
        }
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let spellings = [path.as_str(), path.within_slurm()];
        spellings
            .iter()
            .any(|path| self.0.matches_with(path, options))
    }
}

impl FromStr for ScriptPattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Pattern::new(text).map(Self).map_err(|error| {
            Error::usage(format!(
                "{text:?} is not a pattern such as *.sh: {}",
                error.msg
            ))
        })
    }
}

impl fmt::Display for ScriptPattern {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

stored_as_text!(ScriptPattern);
