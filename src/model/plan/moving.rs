//! `rerun --on`: which jobs can move to another cluster.

use super::job::PlannedJob;
use super::select::Due;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::{JobRef, NamedJob};
use crate::model::run::Run;
use crate::model::run::step::Step;
use crate::model::slurm::job::Job;
use crate::model::track::states::JobStates;
use crate::model::words::{arguments, pasteable, some_of, texts};

/// Fails if a job that is about to get a try on another cluster has begun where it is.
pub(super) fn check(due: &Due, states: &JobStates) -> Result<()> {
    let Some(job) = due.repeats.as_ref().filter(|_| !due.step.is_unsent()) else {
        return Ok(());
    };
    let rows = states.rows_of(job).unwrap_or_default();
    for row in rows.iter().filter(|row| row.state.is_live()) {
        let reference = JobRef::new(&job.reference.host, &row.id);
        if !row.state.is_waiting() {
            let message = format!("{reference} is {}, so it cannot move", row.state);
            return Err(Error::new(ErrorKind::Ended, message).hint(way_out(job, &rows)));
        }
        if has_run(row, due.step) {
            let message = format!("{reference} has already run, and would start anew elsewhere");
            return Err(Error::new(ErrorKind::Ended, message).hint(way_out(job, &[])));
        }
        if waits_for_unknown_job(row, due.step) {
            let message =
                format!("{reference} waits for another job, and would not on another cluster");
            return Err(Error::new(ErrorKind::Dependency, message).hint("let that job end first"));
        }
    }
    Ok(())
}

pub fn can_move(row: &Job, step: &Step) -> bool {
    row.state.is_waiting() && !has_run(row, step) && !waits_for_unknown_job(row, step)
}

/// Where Slurm does not count restarts, a requeued job shows by its new submit time.
fn has_run(row: &Job, step: &Step) -> bool {
    row.restart_count() > 0 || step.sent().is_some_and(|sent| sent.is_earlier_than(row))
}

/// By its own `--dependency`.
fn waits_for_unknown_job(row: &Job, step: &Step) -> bool {
    let is_in_a_lane = step.sent().is_some_and(|sent| sent.details.lane.is_some());
    row.reason.as_deref() == Some("Dependency") && step.needs.is_empty() && !is_in_a_lane
}

fn way_out(job: &NamedJob, rows: &[Job]) -> String {
    match rows.iter().find(|row| row.state.is_waiting()) {
        Some(waiting) => format!(
            "name only tasks that wait, such as {}",
            pasteable(job.part(waiting.id.plain()))
        ),
        None => format!("let it end, or stop it first: `ct kill {}`", pasteable(job)),
    }
}

/// Fails if cancelling the old job would take others with it, which `all` do not move too.
pub(super) fn check_children(
    job: &PlannedJob,
    all: &[PlannedJob],
    run: &Run,
    states: &JobStates,
) -> Result<()> {
    let Some(old) = &job.step.replaces else {
        return Ok(());
    };
    let sent = run.step_of(old).and_then(Step::sent);
    let key = sent.map(|sent| sent.key(&old.reference.host));
    let children = key.and_then(|key| states.children.get(&key));
    let mut staying = children.cloned().unwrap_or_default();
    staying.retain(|child| !moves_with(child, all));
    if staying.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{old} cannot move, since Slurm would cancel what waits for it: {}",
        some_of(&staying)
    );
    let hint = format!(
        "move them together, as in `ct rerun {} {} --on {}`, or cancel those first",
        pasteable(old),
        arguments(&texts(&staying)),
        job.step.spec.host
    );
    Err(Error::new(ErrorKind::Dependency, message).hint(hint))
}

fn moves_with(child: &JobRef, all: &[PlannedJob]) -> bool {
    let mut moving = 0;
    for old in all.iter().filter_map(|job| job.step.replaces.as_ref()) {
        if old.reference.host == child.host
            && let Some(part) = old.reference.id.overlap(&child.id)
        {
            moving += part.count();
        }
    }
    moving >= child.id.count()
}
