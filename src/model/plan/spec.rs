//! What a job is made from.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::facts::pin_of;
use super::grid::{self, Point};
use super::target::Defaults;
use crate::model::names::{Branch, FileKey, Host, ObjectId, RepoPath, RunName, Sha256};
use crate::model::slurm::sbatch_option::SbatchOption;

/// All that it takes to send a job, and to send it again. It is stored, and `-n --json` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub host: Host,
    pub path: RepoPath,
    pub commit: ObjectId,
    /// The Python ct recorded neither the file's SHA-256 nor the branch.
    pub sha256: Option<Sha256>,
    pub branch: Option<Branch>,
    #[serde(default)]
    pub pinned: bool,
    #[serde(default)]
    pub options: Vec<SbatchOption>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Point,
    /// The commit is one of `--wip`, which origin does not have and the ledger does not count.
    #[serde(default)]
    pub snapshot: bool,
    /// From the target's settings. A rerun takes them anew.
    #[serde(default)]
    pub defaults: Defaults,
    #[serde(default)]
    pub run_name: Option<RunName>,
    /// `--continue`
    #[serde(default)]
    pub continues: u32,
}

/// Equal for two specs with the same script, arguments and values, under the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PointKey(Sha256);

/// Equal for two specs that a user would call the same job, whatever else was committed between.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct SpecDigest(Sha256);

impl JobSpec {
    pub fn file(&self) -> FileKey {
        FileKey {
            host: self.host.clone(),
            path: self.path.clone(),
        }
    }

    /// Where it runs, relative to the clone.
    pub fn folder(&self) -> String {
        if self.pinned {
            pin_of(&self.commit)
        } else {
            ".".to_owned()
        }
    }

    /// The content that the ledger is to record.
    pub fn ledger_sha256(&self) -> Option<&Sha256> {
        self.sha256.as_ref().filter(|_| !self.snapshot)
    }

    pub fn all_options(&self) -> Vec<SbatchOption> {
        [&self.defaults.options[..], &self.options].concat()
    }

    /// Format 1 stored these, so the recipe must not change.
    pub fn digest(&self) -> SpecDigest {
        let parts = [
            self.host.as_str(),
            self.path.as_str(),
            self.sha256.as_ref().map_or("", Sha256::as_str),
            &self.options.iter().join("\0"),
            &self.args.join("\0"),
            &grid::display(&self.env),
        ];
        let mut text = parts.join("\0\0");
        if let Some(name) = &self.run_name {
            text += &format!("\0\0{name}");
        }
        SpecDigest(Sha256::of(text.as_bytes()))
    }

    pub fn point_key(&self) -> PointKey {
        let parts = [
            self.run_name.as_ref().map_or("", RunName::as_str),
            self.path.as_str(),
            &self.args.join("\0"),
            &grid::display(&self.env),
        ];
        PointKey(Sha256::of(parts.join("\0\0").as_bytes()))
    }

    /// The file, and the values that tell this job from others of its sweep.
    pub fn label(&self) -> String {
        if self.env.is_empty() {
            return self.path.to_string();
        }
        format!("{} {}", self.path, grid::display(&self.env))
    }
}
