//! `ct push`

use super::flags::Answers;
use crate::context::Context;
use crate::dispatch::local::{self, DEFAULT_MESSAGE};
use crate::model::fault::{Done, Fault};
use crate::store::ignore;
use crate::store::project_file::NAME;
use crate::ui;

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

pub fn run(context: &Context, args: &Args) -> Result<Done, Fault> {
    let repo = context.project_here()?.repo;
    if !context.is_dry {
        return local::push(&repo, &args.message).map(|()| Done::default());
    }
    let branch = local::current_branch(&repo)?;
    ignore::refuse_if_tracked(&repo)?;
    if !ignore::has_line(&repo)? {
        ui::line(format!("would add {NAME} to .gitignore"))?;
    }
    let changes: Vec<_> = repo
        .git
        .changes()?
        .into_iter()
        .filter(|line| line.get(3..) != Some(NAME))
        .collect();
    if !changes.is_empty() {
        ui::line(format!("would commit as {:?}:", args.message))?;
        changes
            .iter()
            .try_for_each(|line| ui::line(format!("  {line}")))?;
    }
    ui::line(format!("would push {branch} to origin")).map(|()| Done::default())
}
