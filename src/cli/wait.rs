//! `ct wait`

use std::time::Duration;

use super::Done;
use super::flags::{self, Format};
use crate::model::error::Result;
use crate::model::reference::{self, HostIds};
use crate::model::words::pasteable;
use crate::monitor::{Tracking, wait};
use crate::sink::Sink;
use crate::view::Ui;
use crate::view::jobs::JobList;
use crate::workspace::{Workspace, select};

/// Wait for jobs to end; the exit status is 0 if all completed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct wait last && ct get hpc1:results
  ct wait $(ct run all -y) --timeout 2h")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, value_name = "REF")]
    references: Vec<String>,
    /// Give up after so many seconds, or 10m, 2h; the jobs go on
    #[arg(long, value_name = "T", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let references = select::jobs(workspace, &args.references)?;
    let tracking = Tracking::new(workspace)?;
    if workspace.is_echo() {
        // One look stands for them all.
        for HostIds { host, ids } in reference::by_host(&references) {
            tracking.tracker(&host).find(&ids)?;
        }
        return Ok(Done::ok());
    }
    let waited = wait::until_ended(&tracking, &references, args.timeout);
    let values = tracking.sweep_values(&waited.hosts)?;
    let list = JobList::new(&waited.hosts, &values);
    let printed = args.format.show(ui, &list, &waited.errors);
    if !args.format.json
        && let Some(failed) = list.rows.iter().find(|row| row.job.state.has_failed())
    {
        ui.note(&format!(
            "`ct show {}` says what went wrong",
            pasteable(failed.reference())
        ));
    }
    let has_succeeded = waited.have_all_completed();
    Ok(Done::with_errors(waited.errors)
        .failing_unless(has_succeeded)
        .after(printed))
}
