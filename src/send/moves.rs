//! The second half of a move: the old job is cancelled, or released if no new job has come to be.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::moves::Hold;
use crate::model::slurm::job::{Job, State};
use crate::model::track::group::JobGroup;
use crate::model::words::{pasteable, some_of};
use crate::monitor::{JobsToCancel, Tracking};
use crate::remote::hold::{Holding, SetHold};
use crate::ssh::{CallOptions, Patience};
use crate::workspace::Workspace;

/// On `hosts`, cancels each old job whose new one is sent, and releases each that is known to have
/// none. What cannot be done stays in the run, for the next command.
pub fn finish(workspace: &Workspace, run: &mut Run, hosts: &BTreeSet<Host>) -> Vec<Error> {
    if !run
        .old_jobs
        .all()
        .any(|job| hosts.contains(&job.reference.host))
    {
        return Vec::new();
    }
    let mut finisher = match Finisher::new(workspace, run, hosts) {
        Ok(finisher) => finisher,
        Err(error) => return vec![error],
    };
    let to_cancel = run
        .old_jobs
        .to_cancel
        .iter()
        .sorted()
        .rev()
        .cloned()
        .collect();
    finisher.each_group(to_cancel, run, cancel);
    let (held_by_user, to_release): (Vec<Hold>, _) = run
        .holds_to_release()
        .into_iter()
        .partition(|hold| hold.was_held);
    for hold in held_by_user {
        run.old_jobs.remove(&hold.job);
    }
    finisher.each_group(
        to_release.into_iter().map(|hold| hold.job).collect(),
        run,
        release,
    );
    finisher.errors
}

/// Another machine may be sending jobs in the place of the held ones, so none is released now.
pub fn leave_unfinished(run: &Run) -> Vec<Error> {
    let by_host = run
        .old_jobs
        .all()
        .into_group_map_by(|job| &job.reference.host);
    let mut errors = Vec::new();
    for (host, jobs) in by_host.into_iter().sorted() {
        let jobs = jobs.into_iter().cloned().collect_vec();
        errors.push(left_held(&jobs, run).on(host));
    }
    errors
}

struct Finisher<'a> {
    tracking: Tracking<'a>,
    hosts: &'a BTreeSet<Host>,
    errors: Vec<Error>,
}

impl<'a> Finisher<'a> {
    fn new(workspace: &'a Workspace, run: &Run, hosts: &'a BTreeSet<Host>) -> Result<Self> {
        let mut tracking = Tracking::for_runs(workspace, [run])?;
        tracking.patience = Patience::for_clearing_up();
        tracking.assumed_state = State::new("PENDING");
        Ok(Self {
            tracking,
            hosts,
            errors: Vec::new(),
        })
    }

    fn each_group(
        &mut self,
        mut jobs: Vec<NamedJob>,
        run: &mut Run,
        action: fn(&Tracking, &JobGroup) -> Result<()>,
    ) {
        jobs.retain(|job| self.hosts.contains(&job.reference.host));
        let groups = match self.tracking.groups(&jobs) {
            Ok(groups) => groups,
            Err(error) => return self.errors.push(error),
        };
        for group in groups {
            match action(&self.tracking, &group) {
                Ok(()) => group.jobs.iter().for_each(|job| run.old_jobs.remove(job)),
                Err(error) => {
                    let held = left_held(&group.jobs, run).quoting(&error.message);
                    self.errors.push(held.on(&group.host));
                }
            }
        }
    }
}

/// A job that someone has released may have started, and its work is not ct's to end.
fn cancel(tracking: &Tracking, group: &JobGroup) -> Result<()> {
    let sink = &tracking.workspace.sink;
    let mut chosen = JobsToCancel::named(tracking.tracker_for(group), &group.ids())?;
    for row in chosen.take_started() {
        let job = format!("{}:{}", group.host, row.id);
        let warning = Error::warning(format!("{job} has started although it has moved"));
        sink.warn(&warning.hint(format!("`ct kill {}` stops it", pasteable(&job))));
    }
    let mut errors = std::mem::take(&mut chosen.errors);
    if !chosen.is_empty() {
        let cancellation = chosen.cancel()?;
        errors.extend(cancellation.errors);
        let mut rows = cancellation.jobs.jobs;
        rows.retain(|row| row.state.is_cancelled());
        let jobs = rows
            .iter()
            .rev()
            .map(|row| format!("{}:{}", group.host, row.id));
        if !rows.is_empty() {
            sink.report(&format!("moved, and so cancelled: {}", some_of(jobs)));
        }
    }
    let is_gone = |error: &Error| matches!(error.kind, ErrorKind::Ended | ErrorKind::NoJob);
    errors
        .into_iter()
        .find(|error| !is_gone(error))
        .map_or(Ok(()), Err)
}

fn release(tracking: &Tracking, group: &JobGroup) -> Result<()> {
    let lookups = tracking.tracker_for(group).find(&group.ids())?;
    let mut held: Vec<_> = lookups.into_iter().flat_map(|lookup| lookup.rows).collect();
    held.retain(Job::has_hold);
    if held.is_empty() {
        return Ok(());
    }
    let operation = SetHold {
        jobs: &held,
        others: &[],
        holding: Holding::Release,
    };
    let options = CallOptions {
        patience: tracking.patience,
        ..CallOptions::default()
    };
    let runner = &tracking.workspace.runner;
    let queue = runner.run_with(&group.host, &operation, options, |_| {})?;
    let is_still_held = |old: &Job| {
        let mut rows = queue
            .iter()
            .filter(|row| row.belongs_to(&old.key(&group.host)));
        rows.any(|row| row.is_held() && row.narrowed_to(&old.id).is_some())
    };
    if held.iter().any(is_still_held) {
        return Err(Error::new(ErrorKind::Slurm, "scontrol did not release it"));
    }
    Ok(())
}

fn left_held(jobs: &[NamedJob], run: &Run) -> Error {
    let message = format!("{} may stay held", some_of(jobs));
    let hint = format!(
        "`ct rerun {}` finishes the move, as does the same command again",
        run.id
    );
    Error::new(ErrorKind::Unknown, message).hint(hint)
}
