//! `ct push`

use super::flags::Answers;
use super::{Done, large_files};
use crate::git::{Repo, secrets_warning};
use crate::model::error::Result;
use crate::store::ignore;
use crate::store::project_file::NAME;
use crate::view::Ui;
use crate::workspace::Workspace;
use crate::workspace::local_work::{self, DEFAULT_MESSAGE};

/// Commit everything in this clone, and push it
#[derive(clap::Args)]
#[command(after_help = "\
This takes what `git add -A` takes, but for new files that are plainly secrets.
Look at `ct push -n` first if you keep data here.

Examples:
  ct push
  ct push -m 'Lower the learning rate'")]
pub struct Args {
    /// The commit message
    #[arg(short, long, value_name = "MSG", default_value = DEFAULT_MESSAGE, allow_hyphen_values = true)]
    message: String,
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let repo = workspace.project_here()?.repo;
    if workspace.is_read_only() {
        show_only(ui, &repo, &args.message)?;
    } else {
        commit_and_push(ui, workspace, &args.answers, &repo, &args.message)?;
    }
    Ok(Done::ok())
}

pub fn commit_and_push(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    repo: &Repo,
    message: &str,
) -> Result<()> {
    repo.git.refuse_conflicts()?;
    large_files::confirm(ui, workspace, answers, &repo.git.large_changes()?, "commit")?;
    let pushed = local_work::push(repo, message, ui)?;
    ui.done(&pushed);
    Ok(())
}

fn show_only(ui: &Ui, repo: &Repo, message: &str) -> Result<()> {
    let branch = repo.require_branch()?;
    ignore::refuse_if_tracked(repo)?;
    repo.git.refuse_conflicts()?;
    if !ignore::has_line(repo)? {
        ui.line(&format!("would add {NAME} to .gitignore"))?;
    }
    let mut changes = repo.git.changes()?;
    let secrets = repo.git.new_secrets()?;
    ui.warn_of_all(secrets_warning(&secrets).as_slice());
    let is_kept_out = |path: &str| path == NAME || secrets.iter().any(|secret| secret == path);
    changes.retain(|line| {
        !line
            .get(3..)
            .is_some_and(|path| is_kept_out(path.trim_matches('"')))
    });
    if !changes.is_empty() {
        ui.line(&format!("would commit as {message:?}:"))?;
    }
    for line in changes {
        ui.line(&format!("  {line}"))?;
    }
    ui.line(&format!(
        "would push {branch} to {}",
        repo.remote_for(&branch)?
    ))
}
