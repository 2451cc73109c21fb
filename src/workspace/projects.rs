//! Which project a command is about.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::Workspace;
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind, Result};
use crate::store::history::History;
use crate::store::project::Project;
use crate::store::project_file::NAME;

pub struct FoundProject {
    pub project: Project,
    pub how: Found,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    /// By `-p`, or around the current folder.
    Chosen,
    /// As the only registered project.
    ByDefault,
}

impl Workspace {
    pub fn project_of(&self, repo: Repo) -> Project {
        Project::of(
            repo,
            &self.state_folder,
            self.access,
            Arc::clone(&self.sink),
        )
    }

    /// For commands that also work outside a project.
    pub fn find_project(&self) -> Result<Option<FoundProject>> {
        if let Some(project) = self.chosen_project()? {
            return Ok(Some(FoundProject {
                project,
                how: Found::Chosen,
            }));
        }
        let Ok(only) = self.config()?.projects.values().exactly_one() else {
            return Ok(None);
        };
        match self.open(only) {
            Ok(project) => Ok(Some(FoundProject {
                project,
                how: Found::ByDefault,
            })),
            Err(error) => {
                self.sink.warn(&error);
                Ok(None)
            }
        }
    }

    pub fn project(&self) -> Result<Project> {
        let FoundProject { project, how } = self.require_project()?;
        if how == Found::ByDefault && repo_here().is_some() {
            let message = format!(
                "this repository is not a ct project; using {}",
                project.folder().display()
            );
            self.sink.warn(&Error::warning(message));
        }
        Ok(project)
    }

    /// The project for push and pull, which must not act on one repository from inside another.
    pub fn project_here(&self) -> Result<Project> {
        let FoundProject { project, how } = self.require_project()?;
        if how == Found::ByDefault
            && let Some(other) = repo_here()
        {
            let message = format!(
                "{} is another repository than {}",
                other.top().display(),
                project.folder().display()
            );
            let name = self.config()?.projects.keys().join("");
            let hint = format!("add `-p {name}` for that project, or run `ct init .` here");
            return Err(Error::new(ErrorKind::Config, message).hint(hint));
        }
        Ok(project)
    }

    /// The jobs of every project, since a reference with a host works from any folder.
    pub fn all_history(&self) -> Result<History> {
        self.named_folder()?;
        let registered = self
            .config()?
            .projects
            .values()
            .filter_map(|folder| folder.canonicalize().ok());
        let folders = registered.chain(nearest_folder()).unique();
        let mut histories = Vec::new();
        for folder in folders {
            match Project::history_in(&folder) {
                Ok(history) => histories.push(history),
                Err(error) => {
                    let words = format!("the jobs of {} are not known: ", folder.display());
                    self.sink.warn(&error.prefixed(&words));
                }
            }
        }
        Ok(History::joined(histories))
    }

    fn require_project(&self) -> Result<FoundProject> {
        if let Some(found) = self.find_project()? {
            return Ok(found);
        }
        let projects = &self.config()?.projects;
        let mut hint = "run `ct init .` in its repository".to_owned();
        if projects.len() > 1 {
            hint += &format!(", or name one with -p: {}", projects.keys().join(", "));
        }
        Err(Error::new(ErrorKind::Config, "this folder is not in a ct project").hint(hint))
    }

    /// By `-p`, or around the current folder.
    pub fn chosen_project(&self) -> Result<Option<Project>> {
        if let Some(folder) = self.named_folder()? {
            return self.open(folder).map(Some);
        }
        // The repository here comes first: a linked work tree has no .ct.toml of its own.
        if let Some(repo) = repo_here() {
            let project = self.project_of(repo);
            if project.is_set_up() || project.backup_file().exists() {
                return require_set_up(project).map(Some);
            }
        }
        nearest_folder()
            .map(|folder| self.open(&folder))
            .transpose()
    }

    fn named_folder(&self) -> Result<Option<&Path>> {
        let Some(name) = &self.project_name else {
            return Ok(None);
        };
        let projects = &self.config()?.projects;
        if let Some(folder) = projects.get(name) {
            return Ok(Some(folder));
        }
        let error = Error::new(ErrorKind::Config, format!("there is no project {name}"));
        let mut hint = "run `ct init .` in its folder".to_owned();
        if !projects.is_empty() {
            hint += &format!(", or name one of {}", projects.keys().join(", "));
        }
        Err(error
            .hint(hint)
            .suggesting(name, projects.keys().map(String::as_str)))
    }

    fn open(&self, folder: &Path) -> Result<Project> {
        if !folder.is_dir() {
            let message = format!("the project's folder {} is gone", folder.display());
            return Err(
                Error::new(ErrorKind::Config, message).hint("run `ct init .` where it is now")
            );
        }
        require_set_up(self.project_of(Repo::discover(folder)?))
    }
}

fn repo_here() -> Option<Repo> {
    Repo::discover(Path::new(".")).ok()
}

fn nearest_folder() -> Option<PathBuf> {
    let here = env::current_dir().ok()?;
    here.ancestors()
        .find(|folder| folder.join(NAME).exists())
        .map(Path::to_owned)
}

fn require_set_up(project: Project) -> Result<Project> {
    if project.is_set_up() {
        return Ok(project);
    }
    let hint = if project.backup_file().exists() {
        "`ct init .` there restores it, ledger included"
    } else {
        "`ct init .` there makes it"
    };
    let message = format!("{} is missing or empty", project.shared_file.display());
    Err(Error::new(ErrorKind::Config, message).hint(hint))
}
