//! `ct init`

mod clones;
mod hosts;
mod project;

use std::path::{Path, PathBuf};

use super::Done;
use super::flags::Answers;
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind, Result};
use crate::view::Ui;
use crate::workspace::Workspace;

/// Choose your hosts, or with a path set up a project
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct init          choose from ~/.ssh/config
  ct init --clusters hpc1,gpu1 --workstations ws
  ct init .        set up this repository
  ct init . -y     and clone to ~/NAME where needed
  ct init . -t hpc1,gpu1   for scripts that serve every cluster")]
pub struct Args {
    /// A git repository; each cluster with a folder in its slurm/ becomes a target
    path: Option<PathBuf>,
    /// Make these clusters targets too, with no folder in slurm/
    #[arg(
        short,
        long,
        value_name = "CLUSTER",
        value_delimiter = ',',
        requires = "path"
    )]
    targets: Vec<String>,

    /// The SLURM clusters, in place of the checklist
    #[arg(long, value_name = "ALIAS", value_delimiter = ',')]
    clusters: Option<Vec<String>>,
    /// The hosts without SLURM, in place of the checklist
    #[arg(long, value_name = "ALIAS", value_delimiter = ',')]
    workstations: Option<Vec<String>>,
    #[command(flatten)]
    pub answers: Answers,
}

impl Args {
    fn names_hosts(&self) -> bool {
        self.clusters.is_some() || self.workstations.is_some()
    }
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let repo = args.path.as_deref().map(repository).transpose()?;
    let mut clusters = workspace.config()?.clusters.clone();
    if repo.is_none() || clusters.is_empty() || args.names_hosts() {
        match hosts::choose(ui, workspace, args)? {
            Some(chosen) => clusters = chosen,
            None => return Ok(Done::ok()),
        }
    }
    match repo {
        Some(repo) => project::set_up(ui, workspace, args, repo, &clusters),
        None => {
            ui.next_step("in a repository with slurm/CLUSTER/ folders, run `ct init .`");
            Ok(Done::ok())
        }
    }
}

fn repository(path: &Path) -> Result<Repo> {
    if !path.is_dir() {
        let error = Error::new(
            ErrorKind::Local,
            format!("{} is not a folder", path.display()),
        );
        return Err(error.hint("in your repository, run `ct init .`"));
    }
    Repo::discover(path)
}
