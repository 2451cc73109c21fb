//! `ct kill`

use itertools::Itertools;

use super::Done;
use super::flags::{Answers, Format};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result, successes};
use crate::model::plan::experiment::Experiment;
use crate::model::reference;
use crate::model::reference::JobKey;
use crate::model::words::{count, some_of};
use crate::monitor::{HostJobs, JobsToCancel, Tracking};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::experiments::Experiments;
use crate::store::records::Records;
use crate::view::files::warn_of_unknown;
use crate::view::jobs::JobList;
use crate::view::prompt::Enter;
use crate::view::{Stream, Ui};
use crate::workspace::Workspace;
use crate::workspace::select::Selection;

/// Stop jobs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct kill hpc1:4821 gpu1:77
  ct kill hpc1 4821             also for a job that ct did not start
  ct kill 'hpc1:4862_[5-9]'     some tasks of an array
  ct kill --all gpu1            lists your jobs there, then asks")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last or @NAME; with --all, clusters
    #[arg(value_name = "REF", required_unless_present = "all")]
    references: Vec<String>,
    /// All of your jobs, on the named clusters or on every one
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub format: Format,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut selection = Selection::default();
    if !args.all {
        selection = Selection::of(workspace, &args.references)?;
    }
    drop_unsent_points(ui, workspace, &mut selection.experiments)?;
    // Of a run, an older try may be live too. Later jobs go first, or they would start in the place of earlier ones.
    let tries = selection
        .experiments
        .iter()
        .flat_map(Experiment::jobs)
        .sorted()
        .rev();
    let references: Vec<_> = selection
        .jobs
        .iter()
        .cloned()
        .chain(tries.map(JobKey::reference))
        .collect();
    let tracking = Tracking::new(workspace)?;
    let found = if args.all {
        fan_out(workspace.clusters(&args.references)?, |host| {
            JobsToCancel::all_live(tracking.tracker(&host))
        })
    } else {
        fan_out(reference::by_host(&references), |named| {
            JobsToCancel::named(tracking.tracker(&named.host), &named.ids)
        })
    };
    interrupt::check()?;
    let mut errors = Vec::new();
    let chosen = successes(found, &mut errors);
    errors.extend(chosen.iter().flat_map(|on_host| on_host.errors.clone()));

    let mut jobs: Vec<HostJobs> = chosen.iter().map(JobsToCancel::jobs).collect();
    let values = tracking.labels(&jobs)?;
    let is_agreed = !args.all
        || confirm_all(
            ui,
            workspace,
            &args.answers,
            &jobs,
            &JobList::new(&jobs, &values),
        )?;
    if is_agreed && !args.answers.dry_run {
        jobs = cancel(chosen, &mut errors);
    }
    // Some of a run's jobs have usually ended, which is no mistake of the user's.
    if !selection.experiments.is_empty() && selection.jobs.is_empty() {
        errors.retain(|error| error.kind != ErrorKind::Ended);
    }
    if workspace.is_echo() {
        return Ok(Done::with_errors(errors));
    }
    if !args.all && jobs.iter().all(|host| host.jobs.is_empty()) && errors.is_empty() {
        ui.note("no job of it is live");
    }
    let printed = report(ui, args, &JobList::new(&jobs, &values), &errors);
    Ok(Done::with_errors(errors).after(printed))
}

/// Under the lock, so that a command which waits for room has sent a point by now, or never will.
fn drop_unsent_points(
    ui: &Ui,
    workspace: &Workspace,
    experiments: &mut [Experiment],
) -> Result<()> {
    for experiment in experiments
        .iter_mut()
        .filter(|experiment| experiment.due_since().is_some())
    {
        let project = workspace.project()?;
        let mut records = Records::lock(&project)?;
        if let Some(now) = Experiments::of(&project).load(&experiment.id)? {
            *experiment = now;
        }
        let dropped = experiment.drop_due();
        records.save_experiment(experiment)?;
        records.outbox.end_runs_of(&experiment.id);
        records.save_outbox()?;
        let verb = if workspace.is_read_only() {
            "would drop"
        } else {
            "dropped"
        };
        ui.note(&format!(
            "{verb} {} of {}, not sent",
            count(dropped, "point"),
            experiment.id
        ));
        warn_of_unknown(ui, &records);
    }
    Ok(())
}

fn confirm_all(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    hosts: &[HostJobs],
    list: &JobList,
) -> Result<bool> {
    if list.rows.is_empty() {
        if !hosts.is_empty() && !workspace.is_echo() {
            ui.note(&format!(
                "no jobs on {}",
                some_of(hosts.iter().map(|jobs| &jobs.host))
            ));
        }
        return Ok(true);
    }
    if !answers.dry_run {
        ui.table_to(Stream::Stderr, &list.table())?;
    }
    let tasks = list.rows.iter().map(|row| row.job.id.count()).sum();
    answers.confirm(
        ui,
        workspace,
        &format!("Cancel {}?", count(tasks, "job")),
        Enter::No,
    )
}

/// Returns each job as it is afterwards.
fn cancel(mut chosen: Vec<JobsToCancel>, errors: &mut Vec<Error>) -> Vec<HostJobs> {
    chosen.retain(|on_host| !on_host.is_empty());
    let mut jobs = Vec::new();
    for cancellation in successes(fan_out(chosen, JobsToCancel::cancel), errors) {
        errors.extend(cancellation.errors);
        jobs.push(cancellation.jobs);
    }
    jobs
}

fn report(ui: &Ui, args: &Args, list: &JobList, errors: &[Error]) -> Result<()> {
    if args.format.json {
        return ui.json(list, errors);
    }
    for row in &list.rows {
        if args.answers.dry_run {
            ui.line(&format!(
                "would cancel {} {}",
                row.reference(),
                row.job.name
            ))?;
        } else if row.job.state.is_cancelled() {
            ui.line(&format!("cancelled {} {}", row.reference(), row.job.name))?;
        }
    }
    Ok(())
}
