//! `ct log`

use crate::model::error::{Done, Error};
use crate::monitor::follow::{self, Mode};
use crate::monitor::logs::Streams;
use crate::monitor::{Tracking, resolve};
use crate::workspace::Workspace;

/// Show a job's output
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct log hpc1:4821
  ct log -f last               until the job ends; exit status 1 if it failed
  ct log hpc1:4862_3 --err     one task of an array
  ct log hpc1 4821 --path")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, num_args = 1..=2, value_name = "REF")]
    reference: Vec<String>,
    /// Go on until the job ends
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines [default: 100, or 20 with -f]
    #[arg(long, value_name = "N")]
    lines: Option<u32>,
    /// Only stdout
    #[arg(long, conflicts_with = "err")]
    out: bool,
    /// Only stderr, if it has a file of its own
    #[arg(long)]
    err: bool,
    /// Print the paths, not the contents
    #[arg(long, conflicts_with_all = ["follow", "lines"])]
    path: bool,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let reference = resolve::reference(workspace, &args.reference)?;
    let (mode, lines) = match args {
        Args { path: true, .. } => (Mode::Paths, 0),
        Args { follow: true, .. } => (Mode::Follow, 20),
        _ => (Mode::Last, 100),
    };
    let streams = match args {
        Args { out: true, .. } => Streams::Out,
        Args { err: true, .. } => Streams::Err,
        _ => Streams::Both,
    };
    follow::show(
        &Tracking::new(workspace)?,
        &reference,
        mode,
        streams,
        args.lines.unwrap_or(lines),
    )
}
