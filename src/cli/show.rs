//! `ct show`

use super::Done;
use super::flags::Format;
use crate::model::error::Result;
use crate::model::run::Run;
use crate::monitor::Tracking;
use crate::monitor::inspect::inspect;
use crate::monitor::states::{LastLines, look};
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
    let selection = Selection::of(workspace, &args.reference)?;
    let tracking = Tracking::for_runs(workspace, &selection.runs)?;
    if let ([], [run]) = (&selection.jobs[..], &selection.runs[..]) {
        return show_run(ui, &tracking, &args.format, run);
    }
    let inspection = inspect(&tracking, &select::only(selection.all_jobs())?)?;
    let printed = args.format.show(ui, &inspection, &inspection.errors);
    Ok(Done::with_errors(inspection.errors).after(printed))
}

fn show_run(ui: &Ui, tracking: &Tracking, format: &Format, run: &Run) -> Result<Done> {
    let looked = look(tracking, &run.newest_tries(), LastLines::Wanted)?;
    let points = run.points();
    let rows: Vec<_> = points
        .iter()
        .map(|point| looked.states.rows_of_point(point))
        .collect();
    let printed = format.show(ui, &Results::new(run, &rows, &looked), &looked.errors);
    ui.warn_of_all(select::held_error(run).as_slice());
    Ok(Done::with_errors(looked.errors).after(printed))
}
