//! `rerun --on` of a job that still waits. It is held before its successor is sent and cancelled
//! afterwards, so at no moment can both run. If no successor comes to be, it is released.

use itertools::Itertools;

use super::Outcome;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::run::{Move, Run};
use crate::model::slurm::job::Job;
use crate::model::words::{pasteable, some_of};
use crate::monitor::{JobsToCancel, Tracking};
use crate::remote::hold::{Holding, SetHold};
use crate::ssh::{CallOptions, Patience};
use crate::workspace::Workspace;

/// Holds all the jobs that `run` is about to take the place of, or none of them.
pub fn hold(workspace: &Workspace, run: &Run) -> Result<()> {
    let moves: Vec<_> = run
        .unconfirmed()
        .flat_map(|open| &open.step.moves)
        .collect();
    let Err(error) = set_hold(workspace, &moves, Holding::Hold) else {
        return Ok(());
    };
    if let Err(still_held) = set_hold(workspace, &moves, Holding::Release) {
        workspace.sink.warn(&still_held);
    }
    Err(error.prefixed("nothing was sent, since "))
}

/// Cancels each held job that has a successor, and releases each that is known to have none.
pub fn finish(workspace: &Workspace, outcome: &Outcome) -> Vec<Error> {
    let mut replaced = Vec::new();
    let mut staying = Vec::new();
    let mut errors = Vec::new();
    for step in outcome
        .run
        .steps
        .iter()
        .filter(|step| !step.moves.is_empty())
    {
        match step.unconfirmed().and_then(|open| outcome.fate(open)) {
            Some(fate) if fate.made_no_job() => staying.extend(&step.moves),
            Some(fate) if fate.accepted().is_none() => errors.push(left_held(
                &Vec::from_iter(&step.moves),
                "it is unknown whether it has a successor",
            )),
            _ => replaced.extend(&step.moves),
        }
    }
    errors.extend(set_hold(workspace, &staying, Holding::Release).err());
    for (host, moves) in by_host(&replaced) {
        match cancel(workspace, host, &moves) {
            Ok(()) if workspace.is_echo() => {}
            Ok(()) => workspace.sink.note(&format!(
                "cancelled {}, which has moved",
                references(&moves)
            )),
            Err(error) => errors.push(left_held(&moves, &error.message)),
        }
    }
    errors
}

fn by_host<'a>(moves: &[&'a Move]) -> impl Iterator<Item = (&'a Host, Vec<&'a Move>)> + use<'a> {
    let groups = moves
        .iter()
        .copied()
        .into_group_map_by(|moved| &moved.job.host);
    groups.into_iter().sorted_by_key(|(host, _)| *host)
}

/// Tries every host, and fails with the first that failed.
fn set_hold(workspace: &Workspace, moves: &[&Move], holding: Holding) -> Result<()> {
    let mut result = Ok(());
    for (host, jobs) in by_host(moves) {
        let patience = Patience::for_clearing_up();
        let options = CallOptions {
            patience,
            ..CallOptions::default()
        };
        let queue = workspace.runner.run_with(
            host,
            &SetHold {
                jobs: &jobs,
                holding,
            },
            options,
            |_| {},
        );
        result = result.and(match holding {
            Holding::Hold => queue.and_then(|queue| require_held(&jobs, &queue)),
            Holding::Release => require_released(&jobs, queue),
        });
    }
    result
}

/// A job may have started since it was last seen.
fn require_held(moves: &[&Move], queue: &[Job]) -> Result<()> {
    for moved in moves {
        let rows = moved.rows_in(queue);
        let held: usize = rows
            .iter()
            .filter(|row| row.is_held())
            .map(|row| row.id.count())
            .sum();
        if held < moved.job.id.count() {
            let error = Error::new(
                ErrorKind::Ended,
                format!("{} could not be held, and may have started", moved.job),
            );
            return Err(error
                .hint(format!("look with `ct show {}`", pasteable(&moved.job)))
                .on(&moved.job.host));
        }
    }
    Ok(())
}

fn require_released(moves: &[&Move], queue: Result<Vec<Job>>) -> Result<()> {
    let mut held = moves.to_vec();
    held.retain(|moved| !moved.was_held);
    if let Ok(queue) = &queue {
        held.retain(|moved| moved.rows_in(queue).iter().any(Job::is_held));
    }
    let Some(Move { job, .. }) = held.first() else {
        return Ok(());
    };
    let error = Error::new(
        ErrorKind::Slurm,
        format!("{} may still be held", references(&held)),
    );
    Err(error
        .hint(format!(
            "release it: `ct sh {} -- scontrol release {}`",
            job.host, job.id.number
        ))
        .on(&job.host))
}

fn cancel(workspace: &Workspace, host: &Host, moves: &[&Move]) -> Result<()> {
    let ids: Vec<_> = moves.iter().map(|moved| moved.job.id.clone()).collect();
    let tracking = Tracking::new(workspace)?;
    let cancellation = JobsToCancel::named(tracking.tracker(host), &ids)?.cancel()?;
    match cancellation
        .errors
        .into_iter()
        .find(|error| error.kind != ErrorKind::Ended)
    {
        Some(error) if !workspace.is_echo() => Err(error),
        _ => Ok(()),
    }
}

fn left_held(moves: &[&Move], why: &str) -> Error {
    let error = Error::new(
        ErrorKind::Unknown,
        format!("{} stays held", references(moves)),
    );
    error
        .quoting(why)
        .hint("the same command again finishes the move, and sends nothing twice")
}

fn references(moves: &[&Move]) -> String {
    some_of(moves.iter().map(|moved| &moved.job))
}
