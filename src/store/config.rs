//! `~/.config/ct/config.toml`: which hosts are clusters, and where the projects are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::Deserialize;
use toml_edit::Array;

use super::file;
use super::toml_file::{self, Document};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::sink::Sink;

const KEYS: [&str; 3] = ["clusters", "workstations", "projects"];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub clusters: Vec<Host>,
    pub workstations: Vec<Host>,
    pub projects: BTreeMap<String, PathBuf>,
}

impl Config {
    /// A missing file is an empty config.
    pub fn load(path: &Path, home: &Path, sink: &dyn Sink) -> Result<Self> {
        let Some(loaded) = toml_file::load::<Self>(path, &KEYS)? else {
            return Ok(Self::default());
        };
        let mut config = loaded.report_to(sink);
        config.clusters = config.clusters.into_iter().unique().collect();
        for folder in config.projects.values_mut() {
            if let Ok(rest) = folder.strip_prefix("~").or(folder.strip_prefix("$HOME")) {
                *folder = home.join(rest);
            }
        }
        Ok(config)
    }

    pub fn hosts(&self) -> impl Iterator<Item = &Host> {
        self.clusters.iter().chain(&self.workstations)
    }
}

pub fn save_hosts(path: &Path, clusters: &[Host], workstations: &[Host]) -> Result<()> {
    let mut document = Document::open(path)?;
    document.set(
        &[],
        "clusters",
        Array::from_iter(clusters.iter().map(Host::as_str)),
    )?;
    document.set(
        &[],
        "workstations",
        Array::from_iter(workstations.iter().map(Host::as_str)),
    )?;
    file::replace(path, &document.text())
}

pub fn save_project(path: &Path, name: &str, folder: &Path) -> Result<()> {
    let mut document = Document::open(path)?;
    document.set(&["projects"], name, &*folder.to_string_lossy())?;
    file::replace(path, &document.text())
}
