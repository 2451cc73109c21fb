//! `~/.config/ct/config.toml`: which hosts are clusters, and where the projects are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde::Deserialize;
use toml_edit::Array;

use super::file;
use super::toml_file::{self, Document};
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::sink::Sink;

const KEYS: [&str; 6] = [
    "notify",
    "clusters",
    "workstations",
    "projects",
    "hosts",
    "poll",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub clusters: Vec<Host>,
    pub workstations: Vec<Host>,
    /// For `sh -c`, when a job ends.
    pub notify: Option<String>,
    pub projects: BTreeMap<String, PathBuf>,
    #[serde(rename = "hosts")]
    host_settings: BTreeMap<Host, HostSettings>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct HostSettings {
    /// The fewest seconds between two polls.
    poll: u32,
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
        for host in config
            .host_settings
            .keys()
            .filter(|host| !config.hosts().contains(host))
        {
            let message = format!(
                "{}: [hosts.{host}] is not one of your hosts",
                path.display()
            );
            sink.warn(
                &Error::warning(message)
                    .suggesting(host.as_str(), config.hosts().map(Host::as_str)),
            );
        }
        Ok(config)
    }

    pub fn poll_floor(&self, host: &Host) -> Duration {
        let seconds = self
            .host_settings
            .get(host)
            .map_or(0, |settings| settings.poll);
        Duration::from_secs(seconds.into())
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
