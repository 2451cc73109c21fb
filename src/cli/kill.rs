//! `ct kill`

use std::collections::{BTreeSet, HashSet};

use super::flags::{Answers, Format};
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed, sift};
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::JobId;
use crate::model::track::reference;
use crate::model::units::count;
use crate::monitor::{Tracker, Tracking, resolve};
use crate::ssh::fan_out::fan_out;
use crate::view::table::Stream;
use crate::workspace::Workspace;
use crate::{interrupt, view};

/// Stop jobs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct kill hpc1:4821 gpu1:77
  ct kill hpc1 4821             also for a job that ct did not start
  ct kill 'hpc1:4862_[5-9]'     some tasks of an array
  ct kill --all gpu1            lists your jobs there, then asks")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last; with --all, clusters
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

/// One host's live jobs that are to be stopped.
type Victims<'a> = (Tracker<'a>, Vec<Job>);

/// Also returns an error for each reference that is unknown or has ended.
fn named<'a>(mut tracker: Tracker<'a>, ids: &[JobId]) -> Result<(Victims<'a>, Vec<Error>), Error> {
    let assumed = || {
        ids.iter()
            .map(|id| {
                vec![Job {
                    id: id.clone(),
                    state: State::new("RUNNING"),
                    ..Job::default()
                }]
            })
            .collect()
    };
    let (mut live, mut errors, mut listed) = (Vec::new(), Vec::new(), HashSet::new());
    for (id, rows) in ids.iter().zip(or_rehearsed(tracker.find(ids), assumed)?) {
        let Some(job) = rows.iter().find(|job| job.state.is_live()) else {
            let has_ended = |state| {
                Error::new(
                    ErrorKind::Ended,
                    format!("{}:{id} has already ended ({state})", tracker.host),
                )
                .on(&tracker.host)
            };
            errors.push(if rows.is_empty() {
                tracker.no_such_job(id)
            } else {
                has_ended(if let [only] = &rows[..] {
                    only.state.to_string()
                } else {
                    view::jobs::tally(&rows)
                })
            });
            continue;
        };
        // A whole array goes as one id, so that no task that starts meanwhile is missed. Of named
        // tasks only the live ones go, since scancel objects to any other.
        let tasks = rows
            .iter()
            .filter(|job| job.state.is_live())
            .flat_map(|job| job.id.tasks())
            .collect();
        let is_whole = id.base == job.id.base && !id.is_array();
        let id = JobId::of_tasks(job.id.base, &tasks)
            .filter(|_| !is_whole)
            .unwrap_or_else(|| id.clone());
        live.extend(Some(Job { id, ..job.clone() }).filter(|job| listed.insert(job.id.clone())));
    }
    Ok(((tracker, live), errors))
}

fn all_live(mut tracker: Tracker) -> Result<Victims, Error> {
    let jobs = tracker
        .mine(&BTreeSet::new())?
        .into_iter()
        .filter(|job| job.state.is_live())
        .collect();
    Ok((tracker, jobs))
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let mut errors = Vec::new();
    let references = if args.all {
        Vec::new()
    } else {
        resolve::references(workspace, &args.references)?
    };
    let tracking = Tracking::new(workspace)?;
    let victims: Vec<Victims> = if args.all {
        sift(
            fan_out(workspace.clusters(&args.references)?, |host| {
                all_live(tracking.host(&host))
            }),
            &mut errors,
        )
    } else {
        let found = fan_out(reference::by_host(&references), |(host, ids)| {
            named(tracking.host(&host), &ids)
        });
        let (victims, problems): (Vec<_>, Vec<_>) = sift(found, &mut errors).into_iter().unzip();
        errors.extend(problems.concat());
        victims
    };
    interrupt::check()?;
    let mut jobs: Vec<_> = victims
        .iter()
        .map(|(tracker, jobs)| (tracker.host.clone(), jobs.clone()))
        .collect();
    let (total, sweeps) = (view::jobs::rows(&jobs).len(), tracking.history.of_sweeps());
    let mut goes_on = !args.answers.dry_run;
    if args.all && total > 0 && goes_on {
        view::jobs::table(&view::jobs::rows(&jobs), &sweeps, false)
            .print_to(Stream::Stderr, true)?;
        let tasks = view::jobs::rows(&jobs)
            .iter()
            .map(|(_, job)| job.id.count())
            .sum();
        goes_on = args.answers.confirm(
            workspace,
            &format!("Cancel {}?", count(tasks, "job")),
            false,
        )?;
    } else if args.all && total == 0 && !jobs.is_empty() {
        view::note(format!(
            "no jobs on {}",
            view::text::some_of(jobs.iter().map(|(host, _)| host))
        ));
    }
    if goes_on {
        let busy = victims.into_iter().filter(|(_, jobs)| !jobs.is_empty());
        let results = fan_out(busy, |(mut tracker, jobs)| {
            Ok((tracker.host.clone(), tracker.cancel(jobs)?))
        });
        jobs.clear();
        for (host, results) in sift(results, &mut errors) {
            let (now, problems): (Vec<_>, Vec<_>) = results.into_iter().unzip();
            errors.extend(problems.into_iter().flatten());
            jobs.push((host, now));
        }
    }
    let rows = view::jobs::rows(&jobs);
    if args.format.json {
        view::json::print_list("jobs", &view::jobs::objects(&rows, &sweeps), &errors)?;
    } else if args.answers.dry_run {
        rows.iter().try_for_each(|(host, job)| {
            view::line(format!("would cancel {host}:{} {}", job.id, job.name))
        })?;
    } else {
        let mut cancelled = rows.iter().filter(|(_, job)| job.state.is_cancelled());
        cancelled.try_for_each(|(host, job)| {
            view::line(format!("cancelled {host}:{} {}", job.id, job.name))
        })?;
    }
    Ok(errors.into())
}
