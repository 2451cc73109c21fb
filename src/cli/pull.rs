//! `ct pull`

use super::Done;
use super::flags::Answers;
use crate::model::error::Result;
use crate::model::plan::facts::Commits;
use crate::model::words::{count, pasteable};
use crate::view::Ui;
use crate::workspace::Workspace;

/// Fast-forward this clone from origin
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct pull\n  ct pull -n -p demo")]
pub struct Args {
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(ui: &Ui, workspace: &Workspace) -> Result<Done> {
    let repo = workspace.project_here()?.repo;
    let branch = repo.require_branch()?;
    if workspace.is_echo() {
        ui.line(&format!(
            "would run git pull --ff-only {} {}",
            repo.remote_for(&branch)?,
            pasteable(&branch)
        ))?;
        return Ok(Done::ok());
    }
    let commit = workspace.fetch_origin(&repo, &branch)?.commit;
    let behind = repo
        .commit("HEAD")
        .and_then(|head| repo.git.commits_between(&head, &commit));
    if behind == Some(0) {
        ui.done(&format!(
            "{branch} is up to date at {} {}",
            commit.short(),
            repo.describe(&commit)
        ));
        return Ok(Done::ok());
    }
    let change = format!(
        "{branch} to {} ({})",
        commit.short(),
        count(behind.unwrap_or(0), "commit")
    );
    if workspace.is_read_only() {
        ui.line(&format!("would fast-forward {change}"))?;
    } else {
        repo.git.fast_forward(&commit)?;
        ui.done(&format!(
            "fast-forwarded {change}: {}",
            repo.describe(&commit)
        ));
    }
    Ok(Done::ok())
}
