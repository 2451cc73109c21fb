//! What a command works with: the environment, the config and the project, each loaded when asked for.

mod hosts;
pub mod journals;
pub mod local_work;
mod projects;
pub mod select;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use projects::Found;

use crate::git::{Repo, SnapshotRules};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Branch;
use crate::model::plan::facts::Origin;
use crate::remote::simulation::Simulation;
use crate::remote::{Mode, Runner};
use crate::sink::Sink;
use crate::ssh::Ssh;
use crate::store::config::Config;
use crate::store::stamps::{FileState, Stamp, Stamps};
use crate::store::{Access, project_file};

const DEFAULT_TIMEOUT: u64 = 15;
const LONGEST_TIMEOUT: u64 = 3000;

pub struct Workspace {
    pub runner: Runner,
    pub sink: Arc<dyn Sink>,
    pub access: Access,
    pub home: PathBuf,
    pub config_file: PathBuf,
    pub ssh_config_file: PathBuf,
    pub state_folder: PathBuf,
    /// From `-p`.
    pub project_name: Option<String>,
    config: OnceLock<Config>,
}

impl Workspace {
    pub fn new(
        project_name: Option<String>,
        access: Access,
        sink: Arc<dyn Sink>,
        simulation: Option<Arc<dyn Simulation>>,
    ) -> Result<Self> {
        let Some(folders) = directories::BaseDirs::new() else {
            return Err(Error::new(ErrorKind::Local, "you have no home folder").hint("set HOME"));
        };
        let home = folders.home_dir().to_owned();
        let program = variable("CT_SSH").unwrap_or("ssh".into());
        let is_echo = Path::new(&program).ends_with("echo");
        let mode = match simulation {
            Some(simulation) => Mode::Simulated(simulation),
            None if is_echo => Mode::Echo,
            None => Mode::Run,
        };
        let runner = Runner {
            ssh: Ssh::new(program, home.clone(), timeout()?),
            mode,
            is_tracing: variable("CT_TRACE").is_some_and(|value| value != "0"),
            sink: Arc::clone(&sink),
        };
        Ok(Self {
            runner,
            sink,
            access: if is_echo { Access::ReadOnly } else { access },
            // These are the Python ct's places, on macOS too.
            config_file: place("CT_CONFIG", &home, ".config/ct/config.toml"),
            ssh_config_file: place("CT_SSH_CONFIG", &home, ".ssh/config"),
            state_folder: place("CT_STATE", &home, ".local/state/ct"),
            home,
            project_name,
            config: OnceLock::new(),
        })
    }

    /// `CT_SSH=echo`: every answer from a host is only assumed, so there is nothing to report.
    pub fn is_echo(&self) -> bool {
        matches!(self.runner.mode, Mode::Echo)
    }

    /// In a dry run, under `--check` and during completion, nothing is changed.
    pub fn is_read_only(&self) -> bool {
        self.access == Access::ReadOnly
    }

    pub fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::load(&self.config_file, &self.home, &*self.sink)?;
        Ok(self.config.get_or_init(|| config))
    }

    /// Asks the git remote where `branch` is. `CT_SSH=echo` uses no network, and so takes the last fetch.
    pub fn fetch_origin(&self, repo: &Repo, branch: &Branch) -> Result<Origin> {
        if matches!(self.runner.mode, Mode::Run) {
            repo.git
                .fetch(&repo.remote_for(branch)?, branch, &self.runner.ssh)?;
        }
        repo.origin(branch)
    }

    /// A commit of the work tree as it is, in the place of origin's.
    pub fn snapshot(&self, repo: &Repo, branch: &Branch) -> Result<Origin> {
        if self.is_read_only() {
            repo.set_new_objects_aside()?;
        }
        let copies = Stamps::in_folder(&self.state_folder).all()?;
        let is_fetched = |path: &Path| {
            let stamp = FileState::at(path).map(|file| Stamp::of(path, &file));
            stamp.is_some_and(|stamp| copies.contains(&stamp))
        };
        let commit = repo.git.snapshot(&SnapshotRules {
            private_name: project_file::NAME,
            is_fetched: &is_fetched,
            sink: &*self.sink,
        })?;
        Ok(Origin {
            remote: repo.remote_for(branch).unwrap_or_default(),
            branch: branch.clone(),
            commit,
            is_snapshot: true,
        })
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// The path in the variable `name`, or else `default` below `home`.
fn place(name: &str, home: &Path, default: &str) -> PathBuf {
    let Some(path) = variable(name).map(PathBuf::from) else {
        return home.join(default);
    };
    match path.strip_prefix("~") {
        Ok(rest) => home.join(rest),
        Err(_) => path,
    }
}

fn timeout() -> Result<Duration> {
    let Some(text) = variable("CT_TIMEOUT") else {
        return Ok(Duration::from_secs(DEFAULT_TIMEOUT));
    };
    match text.to_string_lossy().parse() {
        Ok(seconds @ 1..=LONGEST_TIMEOUT) => Ok(Duration::from_secs(seconds)),
        _ => Err(Error::usage(format!(
            "CT_TIMEOUT must be a number of seconds from 1 to {LONGEST_TIMEOUT}"
        ))),
    }
}
