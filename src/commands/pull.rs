//! `ct pull`

use super::flags::Answers;
use crate::context::Context;
use crate::dispatch::local::current_branch;
use crate::model::fault::{Done, Fault};
use crate::model::units::count;
use crate::ui;

/// Fast-forward this clone from origin
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct pull\n  ct pull -n -p demo")]
pub struct Args {
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(context: &Context) -> Result<Done, Fault> {
    let repo = context.project_here()?.repo;
    let branch = current_branch(&repo)?;
    repo.git.fetch(&branch, &context.ssh)?;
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
        Some(0) => ui::note(format!("{branch} is up to date")),
        _ if context.is_dry => ui::line(format!("would fast-forward {change}"))?,
        _ => {
            repo.git.fast_forward(&commit)?;
            ui::note(format!("fast-forwarded {change}"));
        }
    }
    Ok(Done::default())
}
