//! `.ct.toml`: a project's settings and its ledger.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use toml_edit::{Array, Item, Table};

use super::{check_version, toml_file};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Branch, Host};
use crate::model::plan::ledger::Ledger;
use crate::model::remote_path::RemotePath;

pub const NAME: &str = ".ct.toml";

#[derive(Clone, Debug, Deserialize)]
pub struct Target {
    pub path: RemotePath,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProjectFile {
    /// 0 in a file from the Python ct.
    pub(super) version: u32,
    pub name: String,
    pub branch: Branch,
    pub pin: bool,
    pub targets: BTreeMap<Host, Target>,
    /// No ledger is not an empty ledger: with an empty one, every file is new.
    pub ledger: Option<Ledger>,
}

impl ProjectFile {
    pub fn load(path: &Path) -> Result<Option<Self>, Error> {
        Self::load_with(
            path,
            &["name", "branch", "pin", "targets", "path", "ledger"],
        )
    }

    /// With no warnings, since the user has had them for the file itself.
    pub fn load_backup(path: &Path) -> Result<Option<Self>, Error> {
        Self::load_with(path, &[])
    }

    fn load_with(path: &Path, keys: &[&str]) -> Result<Option<Self>, Error> {
        let file: Option<Self> = toml_file::load(path, keys)?;
        check_version(file.as_ref().map_or(0, |file| file.version), path)?;
        Ok(file)
    }

    /// The target that `typed` names.
    pub fn target(&self, typed: &str) -> Result<Host, Error> {
        self.targets
            .keys()
            .find(|host| host.as_str() == typed)
            .cloned()
            .ok_or_else(|| {
                let names: Vec<_> = self.targets.keys().map(Host::as_str).collect();
                let otherwise = format!(
                    "its targets are {}; `ct init .` adds each cluster with a folder in slurm/",
                    names.join(", ")
                );
                Error::new(
                    ErrorKind::NoHost,
                    format!("{typed} is not a target of this project"),
                )
                .suggesting(typed, names, otherwise)
            })
    }

    /// The targets that `typed` names, or with no names all of them.
    pub fn select(&self, typed: &[String]) -> Result<Vec<Host>, Error> {
        if self.targets.is_empty() {
            return Err(Error::new(ErrorKind::NoHost, "this project has no targets")
                .hint("make slurm/CLUSTER/, then run `ct init .`"));
        }
        let named: Vec<_> = typed
            .iter()
            .map(|name| self.target(name))
            .collect::<Result<_, _>>()?;
        Ok(self
            .targets
            .keys()
            .filter(|host| named.is_empty() || named.contains(host))
            .cloned()
            .collect())
    }

    pub fn clone_on(&self, host: &Host) -> Result<&RemotePath, Error> {
        Ok(&self.targets[&self.target(host.as_str())?].path)
    }

    pub(super) fn write_settings(&self, document: &mut Table) -> Option<()> {
        toml_file::set(document, "name", &self.name);
        toml_file::set(document, "branch", self.branch.as_str());
        let targets = toml_file::table(document, "targets")?;
        for (host, target) in &self.targets {
            toml_file::set(
                toml_file::table(targets, host.as_str())?,
                "path",
                target.path.to_string(),
            );
        }
        Some(())
    }
}

pub(super) fn write_ledger(ledger: &Ledger, document: &mut Table) -> Option<()> {
    let hosts = toml_file::table(document, "ledger")?;
    for (host, path) in ledger.touched() {
        let files = toml_file::table(hosts, host.as_str())?;
        match ledger.versions(host, path) {
            [] => drop(files.remove(path.as_str())),
            versions => toml_file::set(
                files,
                path.as_str(),
                versions.iter().map(ToString::to_string).collect::<Array>(),
            ),
        }
    }
    // The header alone is what tells an empty ledger from none.
    if let Some(table) = document.get_mut("ledger").and_then(Item::as_table_mut) {
        table.set_implicit(false);
    }
    Some(())
}
