//! Where a project's files are.

use std::path::{Path, PathBuf};

use super::history::{self, History};
use super::project_file::NAME;
use crate::git::Repo;
use crate::model::error::Error;

const STATE_FOLDER: &str = "ct";
const BACKUP: &str = "backup.toml";

pub struct Project {
    /// The work tree that the user is in.
    pub repo: Repo,
    /// The `.ct.toml` that all work trees share, which holds the ledger.
    pub shared_file: PathBuf,
    /// The Python ct's state folder.
    pub(super) old_state: PathBuf,
    /// For a dry run: records change in memory alone.
    pub(super) is_read_only: bool,
}

impl Project {
    /// The project of `repo`, whether or not it has a `.ct.toml` yet.
    pub fn of(repo: Repo, old_state: &Path, is_read_only: bool) -> Self {
        let has_linked_trees = repo.common_dir.join("worktrees").is_dir();
        let mut trees = if has_linked_trees {
            repo.git.work_trees()
        } else {
            Vec::new()
        };
        trees.retain(|tree| tree.join(".git").exists());
        trees.push(repo.top().to_owned());
        let home = trees
            .iter()
            .find(|tree| tree.join(NAME).exists())
            .unwrap_or(&trees[0]);
        Self {
            shared_file: home.join(NAME),
            repo,
            old_state: old_state.to_owned(),
            is_read_only,
        }
    }

    pub fn is_set_up(&self) -> bool {
        self.shared_file.exists()
    }

    pub fn folder(&self) -> &Path {
        self.shared_file.parent().unwrap_or(self.repo.top())
    }

    /// A linked work tree may have settings of its own, such as another branch.
    pub(super) fn settings_file(&self) -> PathBuf {
        Some(self.repo.top().join(NAME))
            .filter(|own| own.exists())
            .unwrap_or_else(|| self.shared_file.clone())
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
    pub fn history_in(folder: &Path) -> Result<History, Error> {
        let usual = folder.join(".git");
        let git_dir = if usual.is_dir() {
            usual
        } else {
            Repo::discover(folder)?.common_dir
        };
        History::load(&git_dir.join(STATE_FOLDER))
    }
}
