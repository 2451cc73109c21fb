//! `ct show`

use super::Done;
use super::flags::Format;
use crate::model::error::Result;
use crate::model::plan::experiment::Experiment;
use crate::monitor::Tracking;
use crate::monitor::experiment::{self, Logs};
use crate::monitor::inspect::inspect;
use crate::view::Ui;
use crate::view::results::Results;
use crate::workspace::select::Selection;
use crate::workspace::{Workspace, select};

/// Explain why a job waits or failed, or list a run's results
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct show last\n  ct show @lr\n  ct show hpc1:4862_3 --json")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last
    #[arg(default_value = "last", num_args = 1..=2, value_name = "REF")]
    reference: Vec<String>,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut selection = Selection::of(workspace, &args.reference)?;
    if selection.jobs.is_empty()
        && let [experiment] = &mut selection.experiments[..]
    {
        return show_run(ui, workspace, args, experiment);
    }
    let reference = select::only(selection.all_jobs())?;
    let inspection = inspect(&Tracking::new(workspace)?, &reference)?;
    if workspace.is_echo() {
        return Ok(Done::ok());
    }
    let printed = args.format.show(ui, &inspection, &inspection.errors);
    Ok(Done::with_errors(inspection.errors).after(printed))
}

fn show_run(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    experiment: &mut Experiment,
) -> Result<Done> {
    let findings = experiment::look(&Tracking::new(workspace)?, experiment, Logs::LastLines);
    if workspace.is_echo() {
        return Ok(Done::ok());
    }
    let printed = args.format.show(
        ui,
        &Results::new(experiment, &findings.last_lines),
        &findings.errors,
    );
    Ok(Done::with_errors(findings.errors).after(printed))
}
