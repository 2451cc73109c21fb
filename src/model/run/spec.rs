//! What a job is made from.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::pin::Pin;
use super::values::{self, Values};
use crate::model::names::{Branch, FileKey, Host, ObjectId, RepoPath, RunName, Sha256};
use crate::model::secrets;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::words::arguments;

/// The script of a job of `--wrap`, in the clone. Its one argument is the command.
pub const WRAP_SCRIPT: &str = ".ct/wrap";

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
    /// The user did not ask for the pin.
    #[serde(default)]
    pub pin_is_automatic: bool,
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
    /// `--env`: the names alone, since the values are read anew for each send.
    #[serde(default)]
    pub passed_env: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "OtherSettings::is_empty")]
    pub of_other_machine: OtherSettings,
}

/// What a job had from the settings of another machine, and so also its later tries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OtherSettings {
    /// Their names. The word of a cluster's journal passes nothing from this machine.
    pub secrets: BTreeSet<String>,
    /// These two are defaults for the same cluster, and this machine's own win.
    pub options: Vec<SbatchOption>,
    pub env: Values,
}

impl OtherSettings {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Those of a target's defaults that apply to one job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Defaults {
    pub options: Vec<SbatchOption>,
    /// With a mask in place of each secret.
    #[serde(deserialize_with = "secrets::masked")]
    pub env: Values,
    pub passed_env: BTreeSet<String>,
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
        self.pin().map_or(".".to_owned(), |pin| pin.to_string())
    }

    pub fn pin(&self) -> Option<Pin> {
        self.pinned
            .then(|| Pin::of(&self.commit, self.pin_is_automatic))
    }

    pub fn pin_automatically(&mut self) {
        self.pin_is_automatic |= !self.pinned;
        self.pinned = true;
    }

    /// The variables whose values are in no spec.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let mut names = &self.passed_env | &self.defaults.passed_env;
        for (name, value) in &self.defaults.env {
            if value == secrets::MASK {
                names.insert(name.clone());
            }
        }
        names.retain(|name| !self.env.contains_key(name));
        names
    }

    pub(super) fn mark_as_of_other_machine(&mut self) {
        let secrets = self.secret_names();
        let other = &mut self.of_other_machine;
        other.options.clone_from(&self.defaults.options);
        other.env.clone_from(&self.defaults.env);
        other.env.retain(|name, _| !secrets.contains(name));
        other.secrets.extend(secrets);
        self.passed_env.clear();
    }

    pub fn move_to(&mut self, host: &Host) {
        if self.host != *host {
            self.host = host.clone();
            self.of_other_machine.options.clear();
            self.of_other_machine.env.clear();
        }
    }

    /// The content that the ledger is to record.
    pub fn ledger_sha256(&self) -> Option<&Sha256> {
        let is_on_origin = !self.snapshot && !self.is_wrapped();
        self.sha256.as_ref().filter(|_| is_on_origin)
    }

    pub fn is_wrapped(&self) -> bool {
        self.path.as_str() == WRAP_SCRIPT
    }

    /// As they are typed: `-- --lr 1`, or `--wrap 'python eval.py'`. Empty if there are none.
    pub fn args_in_words(&self) -> String {
        if self.args.is_empty() {
            return String::new();
        }
        let flag = if self.is_wrapped() { "--wrap" } else { "--" };
        format!("{flag} {}", arguments(&self.args))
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
        let mut label = self.path.to_string();
        if self.is_wrapped() {
            label = self.args_in_words();
        }
        if self.env.is_empty() {
            return label;
        }
        format!("{label} {}", values::display(&self.env))
    }
}
