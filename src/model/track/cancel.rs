//! What scancel did to a job. It exits 0 for a job that it did not touch, so only the queue tells.

use jiff::Timestamp;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::JobId;

pub enum Effect {
    /// With the final state of each row that had been live.
    Cancelled(Vec<Job>),
    Survived {
        state: State,
        error: Error,
    },
}

/// The queue on both sides of one call of scancel.
pub struct BeforeAndAfter<'a> {
    pub host: &'a Host,
    pub before: &'a [Job],
    pub after: &'a [Job],
}

impl BeforeAndAfter<'_> {
    /// `objection` is what scancel said about this job.
    pub fn effect_on(&self, id: &JobId, objection: Option<&str>) -> Effect {
        let mut was_live = rows_of(self.before, id);
        was_live.retain(|row| row.state.is_live());
        // Of an array, only the tasks that were live count. Waiting ones vanish when cancelled.
        let mut now = rows_of(self.after, id);
        now.retain(|row| was_live.iter().any(|old| old.id.overlap(&row.id).is_some()));

        let survived = |state: &State, kind| {
            let message = format!("{}:{id} was not cancelled, and is {state}", self.host);
            let error = Error::new(kind, message)
                .quoting(objection.unwrap_or(""))
                .on(self.host);
            Effect::Survived {
                state: state.clone(),
                error,
            }
        };
        if let Some(row) = now
            .iter()
            .find(|row| row.state.is_live() && !is_stopping(row))
        {
            return survived(&row.state, ErrorKind::Slurm);
        }
        let has_ended_alone = !now.iter().any(is_stopping);
        match now.first() {
            Some(row) if has_ended_alone || objection.is_some() => {
                survived(&row.state, ErrorKind::Ended)
            }
            None if objection.is_some() => survived(&State::default(), ErrorKind::Slurm),
            _ => Effect::Cancelled(final_rows(now, was_live)),
        }
    }
}

pub fn cancelled(job: Job) -> Job {
    Job {
        ended_at: Some(Timestamp::now()),
        ..job.in_state("CANCELLED")
    }
}

/// What the queue shows now comes first, since it is to win over what was assumed.
fn final_rows(now: Vec<Job>, was_live: Vec<Job>) -> Vec<Job> {
    let mut rows = Vec::new();
    for row in now {
        rows.push(if is_stopping(&row) {
            cancelled(row)
        } else {
            row
        });
    }
    rows.extend(was_live.into_iter().map(cancelled));
    rows
}

fn rows_of(jobs: &[Job], id: &JobId) -> Vec<Job> {
    jobs.iter().filter_map(|row| row.narrowed_to(id)).collect()
}

/// A running job shows as this for a while after it was cancelled.
fn is_stopping(job: &Job) -> bool {
    job.state.is_cancelled() || job.state.as_str() == "COMPLETING"
}
