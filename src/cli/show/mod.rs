//! `ct show`

mod compare;
mod job;
mod metric_flags;
mod run;

use self::metric_flags::MetricFlags;
use super::Done;
use super::flags::Format;
use crate::model::error::{Error, Result};
use crate::model::results::metric::{Metric, Metrics, Pick};
use crate::monitor::Tracking;
use crate::store::records::Records;
use crate::view::Ui;
use crate::workspace::Workspace;
use crate::workspace::select::Selection;

/// What `--plot` draws if no metric is named.
const USUAL_LABEL: &str = "loss";

/// Explain a job, list a run's results, or compare two
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct show last                      why it waits or failed, and how it is doing
  ct show @lr                       a row for each point
  ct show @lr --min val_loss --metric acc --over SEED
  ct show @lr --max acc --from 'runs/{LR}-{SEED}/metrics.jsonl' --csv
  ct show last --metric loss --plot
  ct show hpc1:4821 hpc1:4822       what differs")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last; or two to compare
    #[arg(default_value = "last", num_args = 1..=4, value_name = "REF")]
    reference: Vec<String>,
    #[command(flatten)]
    metrics: MetricFlags,
    /// Read this file in each job's folder, in place of its log
    #[arg(long, value_name = "PATH")]
    from: Option<String>,
    /// One row, with means, for the points that differ only in this value
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    over: Vec<String>,
    /// Draw the metrics' curves [default metric: loss]
    #[arg(long, conflicts_with_all = ["json", "csv", "over"])]
    plot: bool,
    /// Print a run's table as CSV, with full precision
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Leave out the sample of a running job's GPUs, which is a job step
    #[arg(long)]
    no_sample: bool,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let selection = Selection::of(workspace, &args.reference)?;
    let metrics = &metrics_of(workspace, args)?;
    let tracking = &Tracking::for_runs(workspace, &selection.runs)?;
    let is_of_one_run = selection.jobs.is_empty() && selection.runs.len() == 1;
    if !is_of_one_run && (args.csv || !args.over.is_empty()) {
        return Err(
            Error::usage("--csv and --over are for the table of one run")
                .hint("`ct runs` lists the runs"),
        );
    }
    match (&selection.jobs[..], &selection.runs[..]) {
        ([], [run]) => run::show(ui, tracking, args, metrics, run),
        ([job], []) => job::show(ui, tracking, args, metrics, job),
        _ if args.plot => Err(Error::usage("--plot draws one job, or one run")),
        ([a, b], []) => compare::jobs(ui, tracking, &args.format, metrics, [a, b]),
        ([], [a, b]) => compare::runs(ui, tracking, &args.format, metrics, [a, b]),
        _ => Err(Error::usage("show takes one job or run, or two of a kind")),
    }
}

/// The flags take the place of the project's usual metrics, and of their file.
fn metrics_of(workspace: &Workspace, args: &Args) -> Result<Metrics> {
    let mut metrics = Metrics {
        columns: args.metrics.0.clone(),
        from: args.from.clone(),
        with_curves: args.plot,
        is_usual: args.metrics.0.is_empty() && args.from.is_none() && !args.plot,
    };
    if let Some(found) = workspace.find_project()? {
        let settings = Records::settings_of(&found.project)?;
        if metrics.columns.is_empty() {
            metrics.columns = settings.metrics().to_vec();
            metrics.from = metrics.from.or(settings.metrics_from().cloned());
        }
    }
    if metrics.columns.is_empty() && args.plot {
        let label = USUAL_LABEL.parse()?;
        metrics.columns.push(Metric {
            label,
            pick: Pick::Last,
        });
    }
    if metrics.columns.is_empty() && (args.from.is_some() || !args.over.is_empty()) {
        return Err(
            Error::usage("--from and --over need a metric").hint("add one, as in --min val_loss")
        );
    }
    Ok(metrics)
}
