//! `ct push`

use super::flags::Answers;
use crate::model::error::{Done, Error};
use crate::send::local::{self, DEFAULT_MESSAGE};
use crate::store::ignore;
use crate::store::project_file::NAME;
use crate::view;
use crate::workspace::Workspace;

/// Commit everything in this clone, and push it
#[derive(clap::Args)]
#[command(after_help = "\
This runs `git add -A`, so look at `ct push -n` first if you keep data here.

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

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let repo = workspace.project_here()?.repo;
    if !workspace.is_dry {
        return local::push(&repo, &args.message).map(|()| Done::default());
    }
    let branch = local::current_branch(&repo)?;
    ignore::refuse_if_tracked(&repo)?;
    if !ignore::has_line(&repo)? {
        view::line(format!("would add {NAME} to .gitignore"))?;
    }
    let changes: Vec<_> = repo
        .git
        .changes()?
        .into_iter()
        .filter(|line| line.get(3..) != Some(NAME))
        .collect();
    if !changes.is_empty() {
        view::line(format!("would commit as {:?}:", args.message))?;
        changes
            .iter()
            .try_for_each(|line| view::line(format!("  {line}")))?;
    }
    view::line(format!("would push {branch} to origin")).map(|()| Done::default())
}
