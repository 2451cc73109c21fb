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
        let before = rows_of(self.before, id);
        // Of an array, only the tasks that had not ended count. Waiting ones vanish when cancelled.
        let mut now = rows_of(self.after, id);
        now.retain(|row| {
            !before
                .iter()
                .any(|old| old.state.has_ended() && old.id == row.id)
        });
        let was_live: Vec<_> = before
            .into_iter()
            .filter(|row| row.state.is_live())
            .collect();

        let survived = |state: &State, kind, what: String| {
            let error = Error::new(kind, format!("{}:{id} {what}", self.host));
            Effect::Survived {
                state: state.clone(),
                error: error.quoting(objection.unwrap_or("")).on(self.host),
            }
        };
        if let Some(Job { state, .. }) = now
            .iter()
            .find(|row| row.state.is_live() && !is_stopping(row))
        {
            return survived(
                state,
                ErrorKind::Slurm,
                format!("was not cancelled, and is {state}"),
            );
        }
        let was_stopped =
            |row: &Job| row.state.is_cancelled() || is_stopping(row) && objection.is_none();
        match now.first() {
            Some(Job { state, .. }) if !now.iter().any(was_stopped) => survived(
                state,
                ErrorKind::Ended,
                format!("ended before it could be cancelled ({state})"),
            ),
            None if objection.is_some() || was_live.is_empty() => survived(
                &State::default(),
                ErrorKind::Ended,
                "is not in the queue, and its result is not known".to_owned(),
            ),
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
    // The bare number of an array stands for its waiting tasks alone, which `was_live` names.
    let is_array = was_live.iter().any(|row| row.id.is_array());
    for row in now.into_iter().filter(|row| row.id.is_array() || !is_array) {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::jobs;

    #[test]
    fn each_job_gets_one_true_sentence() {
        for (before, after, objection, expected) in [
            ("1=RUNNING", "1=COMPLETING", None, "cancelled"),
            ("1=RUNNING", "1=CANCELLED", Some("done"), "cancelled"),
            ("1=UNKNOWN", "1=CANCELLED", None, "cancelled"),
            ("1_[1-2]=PENDING", "", None, "cancelled"),
            (
                "1=RUNNING",
                "1=RUNNING",
                None,
                "h:1 was not cancelled, and is RUNNING",
            ),
            (
                "1=RUNNING",
                "1=COMPLETED",
                None,
                "h:1 ended before it could be cancelled (COMPLETED)",
            ),
            (
                "1=RUNNING",
                "1=COMPLETING",
                Some("done"),
                "h:1 ended before it could be cancelled (COMPLETING): done",
            ),
            (
                "1=UNKNOWN",
                "",
                None,
                "h:1 is not in the queue, and its result is not known",
            ),
        ] {
            let queue = BeforeAndAfter {
                host: &"h".parse().unwrap(),
                before: &jobs(before),
                after: &jobs(after),
            };
            let sentence = match queue.effect_on(&"1".parse().unwrap(), objection) {
                Effect::Cancelled(_) => "cancelled".to_owned(),
                Effect::Survived { error, .. } => error.message,
            };
            assert_eq!(sentence, expected, "{before}, then {after}");
        }
    }
}
