//! `ct pull`

use super::flags::Answers;
use crate::model::error::{Done, Error};
use crate::model::units::count;
use crate::send::local::current_branch;
use crate::view;
use crate::workspace::Workspace;

/// Fast-forward this clone from origin
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct pull\n  ct pull -n -p demo")]
pub struct Args {
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(workspace: &Workspace) -> Result<Done, Error> {
    let repo = workspace.project_here()?.repo;
    let branch = current_branch(&repo)?;
    repo.git.fetch(&branch, &workspace.ssh)?;
    let commit = repo.origin_commit(&branch)?;
    let behind = repo
        .commit("HEAD")
        .and_then(|head| repo.git.commits_between(&head, &commit));
    let change = format!(
        "{branch} to {} ({})",
        commit.short(),
        count(behind.unwrap_or(0), "commit")
    );
    match behind {
        Some(0) => view::note(format!("{branch} is up to date")),
        _ if workspace.is_dry => view::line(format!("would fast-forward {change}"))?,
        _ => {
            repo.git.fast_forward(&commit)?;
            view::note(format!("fast-forwarded {change}"));
        }
    }
    Ok(Done::default())
}
