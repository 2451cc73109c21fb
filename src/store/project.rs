//! Where a project's files are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Access;
use super::history::{self, History};
use super::project_file::{self, NAME};
use crate::git::Repo;
use crate::model::error::Result;
use crate::sink::Sink;

const STATE_FOLDER: &str = "ct";
const BACKUP: &str = "backup.toml";

pub struct Project {
    /// The work tree that the user is in.
    pub repo: Repo,
    /// The `.ct.toml` that all work trees share, which holds the ledger.
    pub shared_file: PathBuf,
    /// The Python ct's state folder.
    pub(super) old_state: PathBuf,
    pub(super) access: Access,
    pub(super) sink: Arc<dyn Sink>,
}

impl Project {
    /// The project of `repo`, whether or not it has a `.ct.toml` yet.
    pub fn of(repo: Repo, old_state: &Path, access: Access, sink: Arc<dyn Sink>) -> Self {
        Self {
            shared_file: shared_file(&repo),
            repo,
            old_state: old_state.to_owned(),
            access,
            sink,
        }
    }

    pub fn is_set_up(&self) -> bool {
        !project_file::is_missing(&self.shared_file)
    }

    pub fn folder(&self) -> &Path {
        self.shared_file.parent().unwrap_or(self.repo.top())
    }

    /// A linked work tree may have settings of its own, such as another branch.
    pub(super) fn settings_file(&self) -> PathBuf {
        let own = self.repo.top().join(NAME);
        if project_file::is_missing(&own) {
            self.shared_file.clone()
        } else {
            own
        }
    }

    pub(super) fn state_folder(&self) -> PathBuf {
        self.repo.common_dir.join(STATE_FOLDER)
    }

    pub fn has_history(&self) -> bool {
        self.state_folder().join(history::FILE).exists()
    }

    pub fn backup_file(&self) -> PathBuf {
        self.state_folder().join(BACKUP)
    }

    /// The history of the project in `folder`, in most cases without opening its repository.
    pub fn history_in(folder: &Path) -> Result<History> {
        let mut git_dir = folder.join(".git");
        if !git_dir.is_dir() {
            git_dir = Repo::discover(folder)?.common_dir;
        }
        History::open(&git_dir.join(STATE_FOLDER))
    }
}

/// In the first work tree that has one, or else in the main work tree.
fn shared_file(repo: &Repo) -> PathBuf {
    let mut trees = Vec::new();
    if repo.common_dir.join("worktrees").is_dir() {
        trees = repo.git.work_trees();
        trees.retain(|tree| tree.join(".git").exists());
    }
    trees.push(repo.top().to_owned());
    let home = trees.iter().find(|tree| tree.join(NAME).exists());
    home.unwrap_or(&trees[0]).join(NAME)
}
