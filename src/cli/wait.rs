//! `ct wait`

use std::time::{Duration, Instant};

use super::Done;
use super::flags::{self, Format};
use crate::model::error::{Error, Result};
use crate::model::run::Run;
use crate::model::slurm::job::State;
use crate::model::words::pasteable;
use crate::monitor::wait::Waited;
use crate::monitor::{Tracking, wait};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::store::runs::Runs;
use crate::view::Ui;
use crate::view::jobs::JobList;
use crate::workspace::Workspace;
use crate::workspace::select::{Selection, held_error, unsent_error};

/// Wait for jobs to end; the exit status is 0 if all completed
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct wait last && ct get hpc1:results
  ct wait $(ct run all -y) --timeout 2h")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last [default: the project's live jobs and its newest run]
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
    let mut errors = Vec::new();
    if args.references.is_empty() {
        selection = all_that_is_open(ui, workspace, &mut errors)?;
    }
    require_no_held_jobs(workspace, &selection)?;
    let mut tracking = Tracking::for_runs(workspace, &selection.runs)?;
    tracking.assumed_state = State::new("COMPLETED");
    let mut waited = wait_for_newest_tries(&tracking, &mut selection, args.timeout)?;
    waited.errors.extend(selection.unsent_errors());
    waited.errors.extend(errors);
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

/// The project's live jobs, and its newest run even if that has just ended. A host that cannot be
/// asked, and any other run that has points not sent, add to `errors`.
fn all_that_is_open(ui: &Ui, workspace: &Workspace, errors: &mut Vec<Error>) -> Result<Selection> {
    let project = workspace.project()?;
    let history = Records::history_of(&project)?;
    let mut jobs = wait::live_jobs_in(&Tracking::new(workspace)?, &history, errors)?;
    if jobs.is_empty() && errors.is_empty() {
        ui.report("this project has no live jobs");
    }
    let runs = Runs::of(&project)?;
    let newest = runs.newest()?;
    for run in &runs.outbox.runs {
        if let Some(error) = held_error(run).filter(|_| !runs.are_locked()) {
            return Err(error);
        }
        if newest.as_ref().is_none_or(|newest| newest.id != run.id) {
            errors.extend(unsent_error(run));
        }
    }
    // Of an array of that run, only the newest try of each task counts.
    let tries = newest.as_ref().map(Run::newest_tries).unwrap_or_default();
    jobs.retain(|job| !tries.iter().any(|tried| tried.overlaps(job)));
    Ok(Selection {
        jobs,
        runs: Vec::from_iter(newest),
    })
}

/// They would never end, unless the ct that holds them is still at work.
fn require_no_held_jobs(workspace: &Workspace, selection: &Selection) -> Result<()> {
    match selection.runs.iter().find_map(held_error) {
        Some(error) if !Runs::of(&workspace.project()?)?.are_locked() => Err(error),
        _ => Ok(()),
    }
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
        if !selection.runs.is_empty() && waited.errors.is_empty() {
            tracking.workspace.learn_from_other_machines()?;
        }
        for run in &mut selection.runs {
            if let Some(now) = Runs::of(&tracking.workspace.project()?)?.load(&run.id)? {
                *run = now;
            }
        }
        if !waited.errors.is_empty() || selection.all_jobs() == references {
            return Ok(waited);
        }
    }
}
