//! `ct wait`

use std::time::{Duration, Instant};

use super::Done;
use super::flags::{self, Format};
use crate::model::error::Result;
use crate::model::reference::{self, HostIds};
use crate::model::words::pasteable;
use crate::monitor::wait::Waited;
use crate::monitor::{Tracking, wait};
use crate::sink::Sink;
use crate::store::experiments::Experiments;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::jobs::JobList;
use crate::workspace::Workspace;
use crate::workspace::select::Selection;

/// Wait for jobs to end; the exit status is 0 if all completed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct wait last && ct get hpc1:results
  ct wait $(ct run all -y) --timeout 2h")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last [default: the project's live jobs]
    #[arg(value_name = "REF")]
    references: Vec<String>,
    /// Give up after so many seconds, or 10m, 2h; the jobs go on
    #[arg(long, value_name = "T", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut selection = Selection::of(workspace, &args.references)?;
    let tracking = Tracking::new(workspace)?;
    let mut unasked = Vec::new();
    if args.references.is_empty() {
        selection.jobs = wait::live_jobs_in(
            &tracking,
            &Records::history_of(&workspace.project()?)?,
            &mut unasked,
        )?;
        if selection.jobs.is_empty() && unasked.is_empty() && !workspace.is_echo() {
            ui.note("this project has no live jobs");
        }
    }
    let references = selection.all_jobs();
    if workspace.is_echo() {
        // One look stands for them all.
        for HostIds { host, ids } in reference::by_host(&references) {
            tracking.tracker(&host).find(&ids)?;
        }
        return Ok(Done::ok());
    }
    let mut waited = wait_for_newest_tries(&tracking, &mut selection, args.timeout)?;
    waited.errors.extend(selection.unsent_errors());
    waited.errors.extend(unasked);
    let values = tracking.labels(&waited.hosts)?;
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

/// Another command may send points of a run meanwhile.
fn wait_for_newest_tries(
    tracking: &Tracking,
    selection: &mut Selection,
    timeout: Option<Duration>,
) -> Result<Waited> {
    let started = Instant::now();
    loop {
        let references = selection.all_jobs();
        let waited = wait::until_ended(
            tracking,
            &references,
            timeout.map(|timeout| timeout.saturating_sub(started.elapsed())),
        );
        for experiment in &mut selection.experiments {
            if let Some(now) =
                Experiments::of(&tracking.workspace.project()?).load(&experiment.id)?
            {
                *experiment = now;
            }
        }
        if !waited.errors.is_empty() || selection.all_jobs() == references {
            return Ok(waited);
        }
    }
}
