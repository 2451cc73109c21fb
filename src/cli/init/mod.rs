//! `ct init`

mod hosts;
mod project;

use std::path::PathBuf;

use super::flags::Answers;
use crate::model::error::{Done, Error};
use crate::workspace::Workspace;

/// Choose your hosts, or with a path set up a project
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct init          choose from ~/.ssh/config
  ct init --clusters hpc1,gpu1 --workstations ws
  ct init .        set up this repository
  ct init . -y     and clone to ~/NAME where needed")]
pub struct Args {
    /// A git repository; each cluster with a folder in its slurm/ becomes a target
    path: Option<PathBuf>,
    /// The SLURM clusters, in place of the checklist
    #[arg(long, value_name = "ALIAS", value_delimiter = ',')]
    clusters: Option<Vec<String>>,
    /// The hosts without SLURM, in place of the checklist
    #[arg(long, value_name = "ALIAS", value_delimiter = ',')]
    workstations: Option<Vec<String>>,
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let repo = args.path.as_deref().map(project::repository).transpose()?;
    let mut clusters = workspace.config()?.clusters.clone();
    if repo.is_none()
        || clusters.is_empty()
        || args.clusters.is_some()
        || args.workstations.is_some()
    {
        let Some(chosen) = hosts::choose(workspace, args)? else {
            return Ok(Done::default());
        };
        clusters = chosen;
    }
    repo.map_or(Ok(Done::default()), |repo| {
        project::set_up(workspace, repo, &clusters, &args.answers)
    })
}
