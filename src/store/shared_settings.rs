//! `ct.toml`: the settings that a project keeps in git. Other people write it, so it has no key
//! that does anything on the laptop.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Deserialize;

use super::project_file::folders;
use super::toml_file::{self, Loaded};
use crate::model::error::Result;
use crate::model::names::{Host, RepoPath};
use crate::model::project::patterns::ScriptPattern;
use crate::model::project::target::{Target, variable_names, variables};
use crate::model::remote_path::RemotePath;
use crate::model::results::metric::Metric;
use crate::model::run::values::Values;
use crate::model::slurm::sbatch_option::SbatchOption;

pub const NAME: &str = "ct.toml";
pub(super) const KEYS: [&str; 11] = [
    "scripts",
    "setup",
    "setup_files",
    "outputs",
    "metrics",
    "metrics_from",
    "pass_env",
    "targets",
    "path",
    "sbatch",
    "env",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SharedSettings {
    pub scripts: Option<Vec<ScriptPattern>>,
    setup: Option<String>,
    setup_files: Option<Vec<String>>,
    #[serde(deserialize_with = "folders")]
    pub(super) outputs: Option<Vec<RepoPath>>,
    pub(super) metrics: Vec<Metric>,
    pub(super) metrics_from: Option<String>,
    #[serde(deserialize_with = "variable_names")]
    pass_env: BTreeSet<String>,
    targets: BTreeMap<Host, SharedTarget>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct SharedTarget {
    path: Option<RemotePath>,
    sbatch: Vec<SbatchOption>,
    #[serde(deserialize_with = "variables")]
    env: Values,
    #[serde(deserialize_with = "variable_names")]
    pass_env: BTreeSet<String>,
    setup: Option<String>,
    setup_files: Option<Vec<String>>,
}

impl SharedSettings {
    pub(super) fn load(top: &Path) -> Result<Option<Loaded<Self>>> {
        toml_file::load(&top.join(NAME), &KEYS)
    }

    pub fn has_target(&self, host: &Host) -> bool {
        self.targets.contains_key(host)
    }

    /// Where the project's clone usually is.
    pub fn path_on(&self, host: &Host) -> Option<&RemotePath> {
        self.targets.get(host)?.path.as_ref()
    }

    /// Adds what `own` does not set. `allowed` are the variables that the user has agreed to pass.
    pub(super) fn complete(&self, host: &Host, own: &mut Target, allowed: &BTreeSet<String>) {
        let mut shared = self.targets.get(host).cloned().unwrap_or_default();
        own.setup = own.setup.take().or(shared.setup).or(self.setup.clone());
        own.setup_files = own
            .setup_files
            .take()
            .or(shared.setup_files)
            .or(self.setup_files.clone());
        own.add_defaults(shared.sbatch);
        shared.env.retain(|name, _| !own.env.contains_key(name));

        let mut passed = &shared.pass_env | &self.pass_env;
        passed.retain(|name| !own.pass_env.contains(name) && !own.env.contains_key(name));
        own.unconfirmed_env = &passed - allowed;
        own.pass_env.extend(passed);
        own.env.extend(shared.env);
    }
}
