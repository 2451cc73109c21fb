//! `ct kill`

use itertools::Itertools;

use super::Done;
use super::flags::{Answers, Format};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result, successes};
use crate::model::run::Run;
use crate::model::words::{count, some_of};
use crate::monitor::{HostJobs, JobsToCancel, Tracking};
use crate::send::Findings;
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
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
    // `kill all` reads like `run all` and `st all`.
    let (is_all, words) = match args.references.split_first() {
        Some((first, clusters)) if first == "all" && workspace.host("all").is_err() => {
            (true, clusters)
        }
        _ => (args.all, &args.references[..]),
    };
    let mut selection = Selection::default();
    if !is_all {
        refuse_bare_cluster(workspace, words)?;
        selection = Selection::of(workspace, words)?;
    }
    let mut errors = Vec::new();
    for run in &mut selection.runs {
        end_run(ui, workspace, run, &mut errors)?;
    }
    // Of a run, an older try may be live too. Later jobs go first, or they would start in the place of earlier ones.
    let tries = selection.runs.iter().flat_map(Run::jobs).sorted().rev();
    let named: Vec<_> = selection.jobs.iter().cloned().chain(tries).collect();
    let tracking = Tracking::for_runs(workspace, &selection.runs)?;
    let found = if is_all {
        fan_out(workspace.clusters(words)?, |host| {
            JobsToCancel::all_live(tracking.tracker(&host))
        })
    } else {
        fan_out(tracking.groups(&named)?, |group| {
            JobsToCancel::named(tracking.tracker_for(&group), &group.ids())
        })
    };
    interrupt::check()?;
    if !selection.runs.is_empty() && tracking.other_machines.were_just_found() {
        return run(ui, workspace, args);
    }
    let chosen = successes(found, &mut errors);
    errors.extend(chosen.iter().flat_map(|on_host| on_host.errors.clone()));

    let mut jobs: Vec<HostJobs> = chosen.iter().map(JobsToCancel::jobs).collect();
    let values = tracking.labels(&jobs)?;
    let is_agreed = !is_all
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
    if !selection.runs.is_empty() && selection.jobs.is_empty() {
        errors.retain(|error| error.kind != ErrorKind::Ended);
    }
    if !args.all && jobs.iter().all(|host| host.jobs.is_empty()) && errors.is_empty() {
        ui.report("no job of it is live");
    }
    let printed = report(ui, args, &JobList::new(&jobs, &values), &errors);
    Ok(Done::with_errors(errors).after(printed))
}

fn refuse_bare_cluster(workspace: &Workspace, words: &[String]) -> Result<()> {
    match words {
        [word] if word != "last" && workspace.cluster(word).is_ok() => {
            let hint = format!("name one as {word}:ID, or write `ct kill --all {word}`");
            Err(Error::usage(format!("{word} is a cluster, and not a job")).hint(hint))
        }
        _ => Ok(()),
    }
}

/// Leaves nothing of `run` to be sent. This takes the lock, so a command that waits for room has
/// sent a step by now, or never will.
fn end_run(ui: &Ui, workspace: &Workspace, run: &mut Run, errors: &mut Vec<Error>) -> Result<()> {
    let is_all_sent = run.steps.iter().all(|step| step.sent().is_some());
    if is_all_sent && run.commands.is_empty() && run.old_jobs.is_empty() {
        return Ok(());
    }
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    *run = records.runs.load_or_new(run.id.clone())?;
    run.old_jobs.give_up();
    records.runs.outbox.put(run.clone());
    // A job that is on its way is to be cancelled too.
    let mut findings = Findings::default();
    findings.catch_up(workspace, &mut records, &run.hosts_in_doubt())?;
    errors.append(&mut findings.errors);

    *run = records.runs.load_or_new(run.id.clone())?;
    let count_before = run.count_points_without_job();
    run.give_up();
    records.runs.outbox.put(run.clone());
    records.save_runs()?;
    let dropped = count_before - run.count_points_without_job();
    let verb = if workspace.is_read_only() {
        "would drop"
    } else {
        "dropped"
    };
    if dropped > 0 {
        ui.note(&format!(
            "{verb} {} of {}, not sent",
            count(dropped, "point"),
            run.id
        ));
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
        if !hosts.is_empty() {
            ui.report(&format!(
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
