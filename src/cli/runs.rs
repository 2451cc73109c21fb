//! `ct runs`

use super::Done;
use super::flags::Format;
use crate::model::error::Result;
use crate::monitor::Tracking;
use crate::monitor::results::update_states;
use crate::monitor::states::LastLines;
use crate::sink::Sink;
use crate::store::results::ResultsFile;
use crate::store::runs::Runs;
use crate::view::Ui;
use crate::view::runs::{RunList, RunRow};
use crate::workspace::Workspace;

const MOST_RUNS: usize = 20;

/// List this project's runs, with their states and GPU-hours
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct runs\n  ct runs -a --json")]
pub struct Args {
    /// All of them, and not only the newest 20
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let project = workspace.project()?;
    workspace.learn_from_other_machines()?;
    let mut errors = Vec::new();
    let mut runs = Runs::of(&project)?.all(&mut errors);
    let older = runs.len().saturating_sub(MOST_RUNS);
    if !args.all {
        runs.truncate(MOST_RUNS);
    }
    let files: Vec<_> = runs
        .iter()
        .map(|run| ResultsFile::of(&project, &run.id))
        .collect();
    let mut results = files
        .iter()
        .map(ResultsFile::load)
        .collect::<Result<Vec<_>>>()?;
    let tracking = Tracking::for_runs(workspace, &runs)?;
    errors.extend(update_states(
        &tracking,
        &runs,
        &mut results,
        LastLines::NotWanted,
    )?);
    if tracking.other_machines.were_just_found() {
        return run(ui, workspace, args);
    }
    let mut list = RunList { runs: Vec::new() };
    for ((run, results), file) in runs.iter().zip(&results).zip(&files) {
        file.save(results);
        list.runs.push(RunRow::of(run, results));
    }
    let printed = args.format.show(ui, &list, &errors);
    if runs.is_empty() && !args.format.json {
        ui.note("this project has no runs yet");
    } else if older > 0 && !args.all {
        ui.note(&format!("-a adds {older} more"));
    }
    Ok(Done::with_errors(errors).after(printed))
}
