//! `ct wait`

use std::time::Duration;

use super::flags::{self, Format};
use crate::model::error::{Done, Error};
use crate::monitor::{Tracking, resolve, wait};
use crate::view;
use crate::workspace::Workspace;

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

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let references = resolve::references(workspace, &args.references)?;
    let tracking = Tracking::new(workspace)?;
    let (jobs, done) = wait::wait(&tracking, &references, args.timeout);
    let (rows, sweeps) = (view::jobs::rows(&jobs), tracking.history.of_sweeps());
    if args.format.json {
        view::json::print_list("jobs", &view::jobs::objects(&rows, &sweeps), &done.errors)?;
    } else {
        view::jobs::table(&rows, &sweeps, false).print()?;
        if let Some((host, job)) = rows.iter().find(|(_, job)| job.state.has_failed()) {
            view::note(format!("`ct show {host}:{}` says what went wrong", job.id));
        }
    }
    Ok(done)
}
