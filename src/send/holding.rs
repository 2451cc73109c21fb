//! The first half of a move: the old job is held before its new job is sent, so that at no moment
//! can both run.

use super::outcome::Outcome;
use crate::model::delivery::outgoing::OutgoingJob;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::step::Step;
use crate::model::slurm::job::Job;
use crate::model::words::pasteable;
use crate::remote::hold::{Holding, SetHold};
use crate::workspace::Workspace;

/// Holds the old jobs. A new job whose old one is not held is not sent.
pub fn hold(workspace: &Workspace, outcome: &mut Outcome) {
    let run = &outcome.plan.run;
    for host in outcome.old_hosts() {
        let is_from_host =
            |job: &&OutgoingJob| old_job(job).is_some_and(|old| old.reference.host == host);
        let moving: Vec<_> = outcome.outgoing.iter().filter(is_from_host).collect();
        let (mut to_hold, mut held_by_user) = (Vec::new(), Vec::new());
        for job in &moving {
            let row = old_job(job).and_then(|old| expected_row(old, run));
            if job.planned.is_old_job_held {
                held_by_user.extend(row);
            } else {
                to_hold.extend(row);
            }
        }
        let operation = SetHold {
            jobs: &to_hold,
            others: &held_by_user,
            holding: Holding::Hold,
        };
        let queue = workspace.runner.run(&host, &operation);
        let mut not_held = Vec::new();
        for job in moving {
            let checked = match &queue {
                Ok(queue) => old_job(job).map_or(Ok(()), |old| require_held(old, run, queue)),
                Err(error) => Err(error.clone().prefixed("no job was moved from it: ")),
            };
            not_held.extend(checked.err().map(|error| (job.token().clone(), error)));
        }
        for (token, error) in not_held {
            outcome.hold_back(token, error);
        }
    }
}

fn old_job<'a>(job: &'a OutgoingJob) -> Option<&'a NamedJob> {
    job.planned.step.replaces.as_ref()
}

fn expected_row(job: &NamedJob, run: &Run) -> Option<Job> {
    Some(Job {
        id: job.reference.id.clone(),
        ..run.step_of(job)?.sent()?.as_row()
    })
}

/// It may have started since it was last seen.
fn require_held(job: &NamedJob, run: &Run, queue: &[Job]) -> Result<()> {
    let id = &job.reference.id;
    let sent = run.step_of(job).and_then(Step::sent);
    let is_held = |row: &&Job| {
        let key = sent.map(|sent| sent.key(&job.reference.host));
        key.is_some_and(|key| row.belongs_to(&key)) && row.is_held() && row.restart_count() == 0
    };
    let held = queue
        .iter()
        .filter(is_held)
        .filter_map(|row| row.narrowed_to(id));
    if held.map(|row| row.id.count()).sum::<usize>() >= id.count() {
        return Ok(());
    }
    let message = format!("{job} has not moved, since it could not be held, and may have started");
    let hint = format!("look with `ct show {}`", pasteable(job));
    Err(Error::new(ErrorKind::Ended, message)
        .hint(hint)
        .on(&job.reference.host))
}
