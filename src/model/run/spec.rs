//! What a job is made from.

use serde::{Deserialize, Serialize};

use super::values::{self, Values};
use crate::model::names::{Branch, FileKey, Host, ObjectId, RepoPath, RunName, Sha256};
use crate::model::slurm::sbatch_option::SbatchOption;

/// Where the pins are, relative to the clone.
pub const PINS: &str = ".ct/pins";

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
    pub env: Values,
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

/// Those of a target's defaults that apply to one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defaults {
    pub options: Vec<SbatchOption>,
    pub env: Values,
}

/// Where `commit` is pinned, relative to the clone.
pub fn pin_of(commit: &ObjectId) -> String {
    format!("{PINS}/{:.12}", commit.as_str())
}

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

    /// Whether a user would call the two the same job, whatever their commits and options.
    pub fn is_like(&self, other: &Self) -> bool {
        self.host == other.host
            && self.path == other.path
            && self.args == other.args
            && self.env == other.env
            && self.run_name == other.run_name
    }

    /// The file, and the values that tell this job from others of its sweep.
    pub fn label(&self) -> String {
        if self.env.is_empty() {
            return self.path.to_string();
        }
        format!("{} {}", self.path, values::display(&self.env))
    }
}
