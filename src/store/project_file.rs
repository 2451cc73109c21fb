//! `.ct.toml`: a project's settings and its ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use itertools::Itertools;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml_edit::Array;

use super::file;
use super::shared_settings::SharedSettings;
use super::toml_file::{self, Document, Loaded};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host, RepoPath};
use crate::model::project::ledger::Ledger;
use crate::model::project::patterns::{SBATCH_EXTENSION, ScriptPattern};
use crate::model::project::target::{Target, variable_names};
use crate::model::remote_path::RemotePath;
use crate::model::results::metric::Metric;
use crate::model::words::texts;

pub const NAME: &str = ".ct.toml";
const KEYS: [&str; 16] = [
    "metrics",
    "metrics_from",
    "outputs",
    "name",
    "branch",
    "pin",
    "scripts",
    "setup",
    "setup_files",
    "targets",
    "path",
    "sbatch",
    "env",
    "pass_env",
    "fetch",
    "ledger",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProjectFile {
    /// `None` in a file from the Python ct.
    pub(super) version: Option<u32>,
    pub name: String,
    pub branch: Branch,
    /// With `false`, a clone is updated even under live jobs.
    pub pin: Option<bool>,
    /// Folders that live in the clone, and that every pin shares.
    #[serde(deserialize_with = "folders")]
    pub(super) outputs: Option<Vec<RepoPath>>,
    /// `None` until the user has set it.
    pub(super) scripts: Option<Vec<ScriptPattern>>,
    /// For the targets that have none of their own.
    pub(super) setup: Option<String>,
    pub(super) setup_files: Option<Vec<String>>,
    /// For every target.
    #[serde(deserialize_with = "variable_names")]
    pub(super) pass_env: BTreeSet<String>,
    /// The columns of a bare `ct show`.
    pub(super) metrics: Option<Vec<Metric>>,
    pub(super) metrics_from: Option<String>,
    pub targets: BTreeMap<Host, Target>,
    /// No ledger is not an empty ledger: with an empty one, every file is new.
    pub ledger: Option<Ledger>,
    /// For what this file does not set. The targets have their part of it already.
    #[serde(skip)]
    pub shared: SharedSettings,
    /// Why `ct.toml` could not be read.
    #[serde(skip)]
    pub(super) shared_damage: Option<Error>,
}

impl ProjectFile {
    pub(super) fn load(path: &Path) -> Result<Option<Loaded<Self>>> {
        if is_missing(path) {
            return Ok(None);
        }
        let mut loaded = toml_file::load::<Self>(path, &KEYS)?;
        if let Some(Loaded { value: file, .. }) = &mut loaded {
            for target in file.targets.values_mut() {
                target.pass_env.extend(file.pass_env.iter().cloned());
                target.setup = target.setup.take().or_else(|| file.setup.clone());
                target.setup_files = target
                    .setup_files
                    .take()
                    .or_else(|| file.setup_files.clone());
            }
        }
        Ok(loaded)
    }

    pub fn scripts(&self) -> Vec<ScriptPattern> {
        self.scripts
            .clone()
            .or(self.shared.scripts.clone())
            .unwrap_or_else(|| vec![ScriptPattern::for_extension(SBATCH_EXTENSION)])
    }

    pub fn outputs(&self) -> &[RepoPath] {
        let outputs = self.outputs.as_ref().or(self.shared.outputs.as_ref());
        outputs.map_or(&[], Vec::as_slice)
    }

    pub fn metrics(&self) -> &[Metric] {
        self.metrics.as_ref().unwrap_or(&self.shared.metrics)
    }

    pub fn metrics_from(&self) -> Option<&String> {
        self.metrics_from
            .as_ref()
            .or(self.shared.metrics_from.as_ref())
    }

    pub fn add_scripts(&mut self, patterns: &[ScriptPattern]) {
        self.scripts = Some([&self.scripts(), patterns].concat());
    }

    /// The target that `typed` names.
    pub fn target(&self, typed: &str) -> Result<Host> {
        if let Some(host) = self.targets.keys().find(|host| host.as_str() == typed) {
            return Ok(host.clone());
        }
        let names = self.targets.keys().join(", ");
        let hint = format!(
            "its targets are {names}; if it is one of your clusters, `ct init . -t {typed}` adds it"
        );
        let error = Error::new(
            ErrorKind::NoHost,
            format!("{typed} is not a target of this project"),
        );
        Err(error
            .hint(hint)
            .suggesting(typed, self.targets.keys().map(Host::as_str)))
    }

    /// The targets that `typed` names, or with no names all of them.
    pub fn select(&self, typed: &[String]) -> Result<Vec<Host>> {
        if self.targets.is_empty() {
            let error = Error::new(ErrorKind::NoHost, "this project has no targets");
            return Err(error.hint("make slurm/CLUSTER/, then run `ct init .`"));
        }
        let named: Vec<_> = typed
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .map(|name| self.target(name))
            .try_collect()?;
        let mut hosts = self.hosts();
        if !named.is_empty() {
            hosts.retain(|host| named.contains(host));
        }
        Ok(hosts)
    }

    pub fn hosts(&self) -> Vec<Host> {
        self.targets.keys().cloned().collect()
    }

    pub fn settings_for(&self, host: &Host) -> Result<&Target> {
        Ok(&self.targets[&self.target(host.as_str())?])
    }

    pub fn clone_on(&self, host: &Host) -> Result<&RemotePath> {
        Ok(&self.settings_for(host)?.path)
    }

    pub(super) fn write_settings(&self, document: &mut Document) -> Result<()> {
        document.set(&[], "name", &self.name)?;
        document.set(&[], "branch", self.branch.as_str())?;
        if let Some(patterns) = &self.scripts {
            document.set(&[], "scripts", Array::from_iter(texts(patterns)))?;
        }
        for (host, target) in &self.targets {
            document.set(&["targets", host.as_str()], "path", target.path.to_string())?;
        }
        Ok(())
    }

    pub(super) fn write_ledger(&self, document: &mut Document) -> Result<()> {
        let Some(ledger) = &self.ledger else {
            return Ok(());
        };
        // The header alone is what tells an empty ledger from none.
        document.show_header("ledger")?;
        for file in ledger.touched() {
            let table = ["ledger", file.host.as_str()];
            let versions: Array = ledger
                .versions(file)
                .iter()
                .map(ToString::to_string)
                .collect();
            if versions.is_empty() {
                document.remove(&table, file.path.as_str())?;
            } else {
                document.set(&table, file.path.as_str(), versions)?;
            }
        }
        Ok(())
    }
}

/// People write `./results/` too.
pub(super) fn folders<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Option<Vec<RepoPath>>, D::Error> {
    let mut folders = Vec::new();
    for text in Vec::<String>::deserialize(from)? {
        let folder: RepoPath = text
            .trim_start_matches("./")
            .trim_end_matches('/')
            .parse()
            .map_err(D::Error::custom)?;
        if text.starts_with(['~', '$'])
            || folder
                .as_str()
                .split('/')
                .any(|part| matches!(part, ".git" | ".ct"))
        {
            return Err(D::Error::custom(format!(
                "{text:?} is not a folder of the project, such as results"
            )));
        }
        folders.push(folder);
    }
    Ok(Some(folders))
}

/// A file that a slip or a crash has emptied is as good as gone.
pub(super) fn is_missing(path: &Path) -> bool {
    const LARGEST_BLANK: u64 = 4096;
    match path.metadata() {
        Ok(found) if found.len() > LARGEST_BLANK => false,
        Ok(_) => file::read_text(path).is_ok_and(|text| text.chars().all(is_blank)),
        Err(_) => true,
    }
}

fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\0' | '\u{feff}')
}
