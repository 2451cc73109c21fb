//! `ct log`

use crate::model::reference::NamedJob;
use crate::model::slurm::job_id::Part;
use crate::model::track::group::JobGroup;
use crate::workspace::select::Selection;
use std::time::Duration;

use super::Done;
use crate::model::error::Result;
use crate::model::track::describe::{sentence, tally};
use crate::monitor::Tracking;
use crate::monitor::follow::{LogOutput, LogReader};
use crate::monitor::logs::Streams;
use crate::sink::Sink;
use crate::view::Ui;
use crate::view::log::LogPrinter;
use crate::workspace::{Workspace, select};

/// Show a job's output
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct log hpc1:4821
  ct log -f last               until the job ends; exit status 1 if it failed
  ct log hpc1:4862_3 --err     one task of an array
  ct log hpc1 4821 --path")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last
    #[arg(default_value = "last", num_args = 1..=2, value_name = "REF")]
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

impl Args {
    fn streams(&self) -> Streams {
        if self.out {
            Streams::Out
        } else if self.err {
            Streams::Err
        } else {
            Streams::Both
        }
    }

    fn last_lines(&self) -> u32 {
        match self.lines {
            Some(lines) => lines,
            None if self.path => 0,
            None if self.follow => 20,
            None => 100,
        }
    }
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let selection = Selection::of(workspace, &args.reference)?;
    ui.warn_of_all(&selection.unsent_errors());
    let mut references = selection.all_jobs();
    if selection.runs.is_empty() {
        references = vec![select::only(references)?];
    }
    for NamedJob { reference, .. } in &mut references {
        // The components of a heterogeneous job share its log.
        if let Part::Component(_) = reference.id.part {
            reference.id.part = Part::Whole;
        }
    }
    let tracking = Tracking::for_runs(workspace, &selection.runs)?;
    let mut done = Done::ok();
    let groups = tracking.groups(&references)?;
    let Some(first) = groups.first() else {
        return Ok(done);
    };
    let mut printer = LogPrinter::new(ui, &first.host, groups.len());
    for jobs in &groups {
        printer.turn_to(&jobs.host);
        let read = read(ui, &mut printer, &tracking, jobs, args);
        done.add(read.unwrap_or_else(|error| Done::with_errors(vec![error])));
    }
    Ok(done)
}

fn read(
    ui: &Ui,
    printer: &mut LogPrinter,
    tracking: &Tracking,
    jobs: &JobGroup,
    args: &Args,
) -> Result<Done> {
    if args.follow && !tracking.workspace.is_echo() {
        return follow(printer, tracking, jobs, args.streams(), args.last_lines());
    }
    let mut reader = LogReader::new(tracking, jobs, args.streams(), args.last_lines(), printer);
    // Under CT_SSH=echo, one round of following stands for them all.
    reader.read_once(if args.follow {
        Duration::from_secs(1)
    } else {
        Duration::ZERO
    })?;
    tracking.workspace.runner.require_real_answers()?;
    if args.path {
        print_paths(ui, &reader)?;
    } else if args.lines.is_none() && reader.logs.all.iter().any(|log| log.is_cut) {
        ui.note(&format!(
            "these are the last {} lines; --lines N shows more",
            args.last_lines()
        ));
    }
    Ok(Done::with_errors(Vec::from_iter(
        reader.missing_log_error(),
    )))
}

/// Until the job ends. Fails unless it has completed.
pub fn follow(
    printer: &mut LogPrinter,
    tracking: &Tracking,
    jobs: &JobGroup,
    streams: Streams,
    last_lines: u32,
) -> Result<Done> {
    let mut reader = LogReader::new(tracking, jobs, streams, last_lines, printer);
    reader.follow()?;
    let errors = Vec::from_iter(reader.missing_log_error());
    let rows = reader.rows;
    printer.note(&match &rows[..] {
        [only] => sentence(&jobs.host, only),
        tasks if jobs.jobs.len() == 1 => format!("{}: {}", jobs.first(), tally(tasks)),
        rows => format!("{}: {}", jobs.host, tally(rows)),
    });
    let has_completed = rows.iter().all(|job| job.state.has_completed());
    Ok(Done::with_errors(errors).failing_unless(has_completed))
}

/// A live job may yet write a log that is not there.
fn print_paths(ui: &Ui, reader: &LogReader) -> Result<()> {
    let is_live = reader.rows.iter().any(|job| job.state.is_live());
    for log in &reader.logs.all {
        if is_live || log.found_at.is_some() {
            ui.line(&log.path())?;
        }
    }
    Ok(())
}
