//! `ct show @lr`

use super::Args;
use crate::cli::Done;
use crate::model::error::{Error, Result};
use crate::model::results::cost::Cost;
use crate::model::results::failures::Failures;
use crate::model::results::groups::Group;
use crate::model::results::kept::RunResults;
use crate::model::results::metric::Metrics;
use crate::model::results::rows::Row;
use crate::model::run::Run;
use crate::monitor::Tracking;
use crate::monitor::empty_cells::warn_of_empty_cells;
use crate::monitor::results::{jobs_to_read, read_logs, update_states};
use crate::monitor::states::LastLines;
use crate::store::results::ResultsFile;
use crate::view::Ui;
use crate::view::results::Results;
use crate::workspace::select;

pub fn show(
    ui: &Ui,
    tracking: &Tracking,
    args: &Args,
    metrics: &Metrics,
    run: &Run,
) -> Result<Done> {
    let mut errors = Vec::new();
    let results = results_of(tracking, run, metrics, &mut errors)?;
    if tracking.other_machines.were_just_found() {
        return super::run(ui, tracking.workspace, args);
    }
    let points = &Row::all_of(run, &results);
    let mut rows = points.clone();
    if !metrics.columns.is_empty() {
        rows = rows.into_iter().flat_map(Row::by_task).collect();
    }
    metrics.sort(&mut rows, |row, column| row.number(metrics, column));
    let mut groups = None;
    if !args.over.is_empty() {
        groups = Some(Group::all_of(&rows, &args.over, metrics)?);
    }
    let report = Results {
        id: &run.id,
        metrics,
        points,
        rows: &rows,
        groups,
        cost: Cost::of(run, &results),
        failures: Failures::of(&run.id, points),
    };
    let printed = if args.csv {
        report.print_csv(ui)
    } else {
        args.format.show(ui, &report, &errors)
    };
    ui.warn_of_all(select::held_error(run).as_slice());
    Ok(Done::with_errors(errors).after(printed))
}

/// What was kept, with all that the clusters can add. One that cannot be asked adds to `errors`.
pub fn results_of(
    tracking: &Tracking,
    run: &Run,
    metrics: &Metrics,
    errors: &mut Vec<Error>,
) -> Result<RunResults> {
    let runner = &tracking.workspace.runner;
    let project = tracking.workspace.project()?;
    let file = ResultsFile::of(&project, &run.id);
    let mut results = [file.load()?];
    errors.extend(update_states(
        tracking,
        std::slice::from_ref(run),
        &mut results,
        LastLines::Wanted,
    )?);
    let [mut results] = results;
    read_logs(tracking, run, &mut results, metrics, errors);
    file.save(&results);
    if errors.is_empty() {
        warn_of_empty_cells(runner, metrics, jobs_to_read(run, &mut results));
    }
    Ok(results)
}
