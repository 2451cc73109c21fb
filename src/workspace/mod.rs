//! What a command works with: the environment, the config and the project, each loaded when asked for.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::Repo;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::ssh::Ssh;
use crate::store::config::Config;
use crate::store::history::History;
use crate::store::project::Project;
use crate::store::project_file::NAME;
use crate::store::records::Records;
use crate::view;

const DEFAULT_TIMEOUT: u64 = 15;
const LONGEST_TIMEOUT: u64 = 3000;

pub struct Workspace {
    pub ssh: Ssh,
    pub home: PathBuf,
    pub config_file: PathBuf,
    pub ssh_config_file: PathBuf,
    pub state_folder: PathBuf,
    /// `-n` or a rehearsal: nothing is written.
    pub is_dry: bool,
    project_name: Option<String>,
    config: OnceCell<Config>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    /// By `-p`, or around the current folder.
    Chosen,
    /// As the only registered project.
    ByDefault,
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

impl Workspace {
    pub fn new(project_name: Option<String>, is_dry_run: bool) -> Result<Self, Error> {
        let folders = directories::BaseDirs::new();
        let home = folders.ok_or_else(|| {
            Error::new(ErrorKind::Local, "you have no home folder").hint("set HOME")
        })?;
        let home = home.home_dir().to_owned();
        // These are the Python ct's places, on macOS too.
        let path = |name, default| match variable(name).map(PathBuf::from) {
            Some(path) => path
                .strip_prefix("~")
                .map_or(path.clone(), |rest| home.join(rest)),
            None => home.join::<&str>(default),
        };
        let timeout = variable("CT_TIMEOUT")
            .map_or(Some(DEFAULT_TIMEOUT), |text| text.to_str()?.parse().ok());
        let timeout = timeout
            .filter(|seconds| (1..=LONGEST_TIMEOUT).contains(seconds))
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::Usage,
                    format!("CT_TIMEOUT must be a number of seconds from 1 to {LONGEST_TIMEOUT}"),
                )
            })?;
        let ssh = Ssh::new(
            variable("CT_SSH").unwrap_or("ssh".into()),
            home.clone(),
            Duration::from_secs(timeout),
        );
        Ok(Self {
            config_file: path("CT_CONFIG", ".config/ct/config.toml"),
            ssh_config_file: path("CT_SSH_CONFIG", ".ssh/config"),
            state_folder: path("CT_STATE", ".local/state/ct"),
            is_dry: is_dry_run || ssh.is_rehearsal(),
            config: OnceCell::new(),
            project_name,
            ssh,
            home,
        })
    }

    pub fn config(&self) -> Result<&Config, Error> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::load(&self.config_file, &self.home)?;
        Ok(self.config.get_or_init(|| config))
    }

    /// The cluster or workstation that `typed` names.
    pub fn host(&self, typed: &str) -> Result<Host, Error> {
        let config = self.config()?;
        let hosts = || config.clusters.iter().chain(&config.workstations);
        // A project copied from a colleague may have targets that the config lacks.
        let target = || {
            Records::read(&self.project().ok()?)
                .ok()?
                .file
                .target(typed)
                .ok()
        };
        hosts()
            .find(|host| host.as_str() == typed)
            .cloned()
            .or_else(target)
            .ok_or_else(|| {
                let otherwise = "`ct init` chooses hosts from your ssh config";
                Error::new(
                    ErrorKind::NoHost,
                    format!("{typed} is not one of your hosts"),
                )
                .suggesting(typed, hosts().map(Host::as_str), otherwise)
            })
    }

    pub fn cluster(&self, typed: &str) -> Result<Host, Error> {
        let (host, config) = (self.host(typed)?, self.config()?);
        if config.workstations.contains(&host) && !config.clusters.contains(&host) {
            return Err(Error::new(
                ErrorKind::NoHost,
                format!("{host} is a workstation, not a cluster"),
            )
            .hint(format!(
                "`ct sh {host}` opens a shell there; `ct init` changes its role"
            )));
        }
        Ok(host)
    }

    /// The clusters that `typed` names, or with no names all of them.
    pub fn clusters(&self, typed: &[String]) -> Result<Vec<Host>, Error> {
        let mut hosts = if typed.is_empty() {
            self.config()?.clusters.clone()
        } else {
            Vec::new()
        };
        for host in typed
            .iter()
            .flat_map(|names| names.split(','))
            .map(|name| self.cluster(name))
        {
            hosts.extend(Some(host?).filter(|host| !hosts.contains(host)));
        }
        if hosts.is_empty() {
            return Err(
                Error::new(ErrorKind::Config, "no clusters are set up").hint("run `ct init`")
            );
        }
        Ok(hosts)
    }

    pub fn project_of(&self, repo: Repo) -> Project {
        Project::of(repo, &self.state_folder, self.is_dry)
    }

    fn nearest_folder() -> Option<PathBuf> {
        env::current_dir()
            .ok()?
            .ancestors()
            .find(|folder| folder.join(NAME).exists())
            .map(Path::to_owned)
    }

    fn named_folder(&self) -> Result<Option<&Path>, Error> {
        let Some(name) = &self.project_name else {
            return Ok(None);
        };
        let projects = &self.config()?.projects;
        projects
            .get(name)
            .map(|folder| Some(folder.as_path()))
            .ok_or_else(|| {
                let names = projects.keys().map(String::as_str);
                Error::new(ErrorKind::Config, format!("there is no project {name}")).suggesting(
                    name,
                    names,
                    "run `ct init .` in its folder",
                )
            })
    }

    pub fn find_project(&self) -> Result<Option<(Project, Found)>, Error> {
        let open = |folder: &Path| {
            if !folder.is_dir() {
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("the project's folder {} is gone", folder.display()),
                )
                .hint("run `ct init .` where it is now"));
            }
            set_up(self.project_of(Repo::discover(folder)?))
        };
        if let Some(folder) = self.named_folder()? {
            return Ok(Some((open(folder)?, Found::Chosen)));
        }
        // The repository here comes first: a linked work tree has no .ct.toml of its own.
        let here = Repo::discover(Path::new("."))
            .ok()
            .map(|repo| self.project_of(repo));
        if let Some(project) =
            here.filter(|project| project.is_set_up() || project.backup_file().exists())
        {
            return Ok(Some((set_up(project)?, Found::Chosen)));
        }
        if let Some(folder) = Self::nearest_folder() {
            return Ok(Some((open(&folder)?, Found::Chosen)));
        }
        Ok(
            match self.config()?.projects.values().collect::<Vec<_>>()[..] {
                [only] => open(only).ok().map(|project| (project, Found::ByDefault)),
                _ => None,
            },
        )
    }

    pub fn project(&self) -> Result<Project, Error> {
        if let Some((project, found)) = self.find_project()? {
            if found == Found::ByDefault && Repo::discover(Path::new(".")).is_ok() {
                view::warn(format!(
                    "this repository is not a ct project; using {}",
                    project.folder().display()
                ));
            }
            return Ok(project);
        }
        let names: Vec<_> = self.config()?.projects.keys().map(String::as_str).collect();
        let others = if names.len() < 2 {
            String::new()
        } else {
            format!(", or name one with -p: {}", names.join(", "))
        };
        Err(
            Error::new(ErrorKind::Config, "this folder is not in a ct project")
                .hint(format!("run `ct init .` in its repository{others}")),
        )
    }

    /// The project for push and pull, which must not act on one repository from inside another.
    pub fn project_here(&self) -> Result<Project, Error> {
        match (self.find_project()?, Repo::discover(Path::new("."))) {
            (Some((project, Found::ByDefault)), Ok(other)) => {
                let name = self
                    .config()?
                    .projects
                    .keys()
                    .next()
                    .cloned()
                    .unwrap_or_default();
                let message = format!(
                    "{} is another repository than {}",
                    other.top().display(),
                    project.folder().display()
                );
                Err(Error::new(ErrorKind::Config, message).hint(format!(
                    "add `-p {name}` for that project, or run `ct init .` here"
                )))
            }
            _ => self.project(),
        }
    }

    /// The jobs of every project, since a reference with a host works from any folder.
    pub fn all_history(&self) -> Result<History, Error> {
        self.named_folder()?;
        let mut folders: Vec<_> = self
            .config()?
            .projects
            .values()
            .filter_map(|folder| folder.canonicalize().ok())
            .collect();
        folders.extend(Self::nearest_folder().filter(|folder| !folders.contains(folder)));
        Ok(History::joined(
            folders
                .iter()
                .filter_map(|folder| Project::history_in(folder).ok()),
        ))
    }
}

fn set_up(project: Project) -> Result<Project, Error> {
    if project.is_set_up() {
        return Ok(project);
    }
    let restores = if project.backup_file().exists() {
        "restores it, ledger included"
    } else {
        "makes it"
    };
    Err(Error::new(
        ErrorKind::Config,
        format!("{} is missing", project.shared_file.display()),
    )
    .hint(format!("`ct init .` there {restores}")))
}
