//! `~/.config/ct/config.toml`: which hosts are clusters, and where the projects are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml_edit::{Array, Table};

use super::file::{self, Durability};
use super::{check_version, toml_file};
use crate::model::error::Error;
use crate::model::names::Host;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    version: u32,
    pub clusters: Vec<Host>,
    pub workstations: Vec<Host>,
    pub projects: BTreeMap<String, PathBuf>,
}

impl Config {
    /// A missing file is an empty config.
    pub fn load(path: &Path, home: &Path) -> Result<Self, Error> {
        let mut config: Self =
            toml_file::load(path, &["clusters", "workstations", "projects"])?.unwrap_or_default();
        check_version(config.version, path)?;
        for folder in config.projects.values_mut() {
            if let Some(rest) = ["~", "$HOME"]
                .iter()
                .find_map(|start| folder.strip_prefix(start).ok())
            {
                *folder = home.join(rest);
            }
        }
        let mut listed = std::collections::HashSet::new();
        config.clusters.retain(|host| listed.insert(host.clone()));
        Ok(config)
    }
}

fn save(path: &Path, change: impl FnOnce(&mut Table) -> Option<()>) -> Result<(), Error> {
    file::replace(
        path,
        toml_file::edited(path, change)?.as_bytes(),
        None,
        Durability::Synced,
    )
}

pub fn save_hosts(path: &Path, clusters: &[Host], workstations: &[Host]) -> Result<(), Error> {
    save(path, |document| {
        for (key, hosts) in [("clusters", clusters), ("workstations", workstations)] {
            toml_file::set(
                document,
                key,
                hosts.iter().map(Host::as_str).collect::<Array>(),
            );
        }
        Some(())
    })
}

pub fn save_project(path: &Path, name: &str, folder: &Path) -> Result<(), Error> {
    save(path, |document| {
        toml_file::set(
            toml_file::table(document, "projects")?,
            name,
            &*folder.to_string_lossy(),
        );
        Some(())
    })
}
