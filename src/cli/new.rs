//! `ct new`

use super::Done;
use super::flags::Format;
use crate::model::error::Result;
use crate::model::names::Branch;
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::files::{NewFiles, warn_of_unknown, warn_of_what_is_left_out};
use crate::workspace::local_work::Edits;
use crate::workspace::{Workspace, local_work};

/// Show the new sbatch files on origin; start nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct new\n  ct new --branch sweep --json")]
pub struct Args {
    /// The branch to look at [default: the project's]
    #[arg(long, value_name = "B")]
    branch: Option<Branch>,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let project = workspace.project()?;
    workspace.learn_from_other_machines()?;
    let mut records = Records::read(&project)?;
    records.require_ledger()?;
    let branch = &args.branch.as_ref().unwrap_or(&records.file.branch).clone();

    let origin = workspace.fetch_origin(&project.repo, branch)?;
    if let Some(warning) = local_work::other_branch(&project.repo, &origin) {
        ui.warn(&warning);
    }
    let on_origin = records.sbatch_files(&origin.commit)?;

    let report = NewFiles::among(&on_origin, &records)?;
    args.format.show(ui, &report, &[])?;
    if report.is_empty() && !args.format.json {
        ui.note(&format!("nothing new on {origin}"));
    }
    let edits = Edits::of(&project.repo.git);
    ui.warn_of_all(local_work::unpushed(&project.repo, &origin, &edits).as_slice());
    warn_of_what_is_left_out(ui, &on_origin, &records, &origin.commit)?;
    warn_of_unknown(ui, &records);
    Ok(Done::ok())
}
