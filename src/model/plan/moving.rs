//! `rerun --on`: which jobs can move to another host, and what must be held while they do.

use super::facts::Facts;
use super::request::PastJob;
use super::run::Move;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::{JobId, Part, Tasks};
use crate::model::words::pasteable;

/// `all` are the jobs that move together.
pub(super) fn check(job: &PastJob, all: &[PastJob]) -> Result<()> {
    let host = &job.reference.host;
    if let Some(row) = job
        .rows
        .iter()
        .find(|row| row.state.is_live() && !row.state.is_waiting())
    {
        let hint = match job.rows.iter().find(|row| row.state.is_waiting()) {
            Some(waiting) => format!(
                "name only tasks that wait, such as {}",
                pasteable(JobRef::new(host, &waiting.id.plain()))
            ),
            None => format!(
                "let it end, or stop it first: `ct kill {}`",
                pasteable(&job.reference)
            ),
        };
        return Err(Error::new(
            ErrorKind::Slurm,
            format!("{host}:{} is {}, so it cannot move", row.id, row.state),
        )
        .hint(hint));
    }
    let waits_for_parent = job
        .rows
        .iter()
        .any(|row| row.state.is_waiting() && row.reason.as_deref() == Some("Dependency"));
    let moves_too = |parent: &&JobId| {
        all.iter().any(|other| {
            other.reference.host == *host && other.reference.id.number == parent.number
        })
    };
    if waits_for_parent
        && (job.parents.is_empty() && job.submission.details.lane.is_none()
            || job.parents.iter().any(|parent| !moves_too(&parent)))
    {
        let message = format!(
            "{} waits for another job, and would not on another cluster",
            job.reference
        );
        return Err(Error::new(ErrorKind::Dependency, message)
            .hint("name the jobs that it waits for too, or let them end first"));
    }
    Ok(())
}

/// The waiting rows of `job`, or of these of its tasks.
pub(super) fn moves_of(job: &PastJob, tasks: Option<&Tasks>, facts: &Facts) -> Vec<Move> {
    let part = tasks.map_or(Part::Whole, |tasks| Part::Tasks(tasks.clone()));
    let asked = JobId {
        number: job.reference.id.number,
        part,
    };
    let waiting = job.rows.iter().filter(|row| row.state.is_waiting());
    let mut moves = Vec::new();
    for row in waiting.filter_map(|row| row.narrowed_to(&asked)) {
        let job = JobRef::new(&job.reference.host, &row.id);
        let was_held = row.is_held() && !is_held_by_ct(&job, facts);
        moves.push(Move {
            job,
            cluster: row.cluster,
            was_held,
        });
    }
    moves
}

/// By a move that was interrupted.
fn is_held_by_ct(job: &JobRef, facts: &Facts) -> bool {
    let steps = facts.outbox.runs.iter().flat_map(|run| &run.steps);
    steps.flat_map(|step| &step.moves).any(|earlier| {
        !earlier.was_held && earlier.job.host == job.host && earlier.job.id.number == job.id.number
    })
}
