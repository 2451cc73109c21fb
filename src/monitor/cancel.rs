//! Cancels jobs, and finds out what that did to each.

use std::collections::BTreeSet;

use super::tracker::{Tracker, selection};
use crate::model::error::{Error, ErrorKind};
use crate::model::slurm::job::{Job, State};
use crate::remote::{cancel, queue};

/// A running job shows as this for a while after it was cancelled.
fn is_stopping(job: &Job) -> bool {
    job.state.is_cancelled() || job.state.as_str() == "COMPLETING"
}

fn cancelled(job: Job) -> Job {
    Job {
        state: State::new("CANCELLED"),
        ended_at: Some(jiff::Timestamp::now()),
        ..job
    }
}

impl Tracker<'_> {
    /// Each of `jobs`, which the last look showed live, as it is now, and an error unless it was cancelled.
    pub fn cancel(&mut self, jobs: Vec<Job>) -> Result<Vec<(Job, Option<Error>)>, Error> {
        let (host, wanted) = (
            self.host.clone(),
            jobs.iter().map(|job| job.id.base).collect(),
        );
        let clusters: BTreeSet<_> = jobs.iter().filter_map(|job| job.cluster.clone()).collect();
        let script = cancel::script(&jobs, selection(&wanted), &Vec::from_iter(clusters));
        let reply = self.tracking.ssh.call(&host, &script)?;
        let after = queue::parse(&reply).map_err(|error| {
            Error {
                message: format!(
                    "scancel was called, but its result is not known: {}",
                    error.message
                ),
                ..error
            }
            .on(&host)
        })?;
        let (mut results, mut ended) = (Vec::new(), Vec::new());
        for job in jobs {
            let rows = |jobs: &[Job]| {
                jobs.iter()
                    .filter_map(|row| row.narrowed_to(&job.id))
                    .collect::<Vec<_>>()
            };
            let was_live: Vec<_> = rows(&self.known)
                .into_iter()
                .filter(|row| row.state.is_live())
                .collect();
            // Of an array, only the tasks that were live count. Waiting ones vanish when cancelled.
            let mut now = rows(&after);
            now.retain(|row| was_live.iter().any(|old| old.id.overlap(&row.id).is_some()));
            let objection = cancel::objection(&reply, &job);
            let survivor = now
                .iter()
                .find(|row| row.state.is_live() && !is_stopping(row));
            let has_ended_alone = !now.is_empty() && !now.iter().any(is_stopping);
            let (state, kind) = match (survivor, now.first()) {
                (Some(row), _) => (row.state.clone(), ErrorKind::Slurm),
                (None, Some(row)) if has_ended_alone || objection.is_some() => {
                    (row.state.clone(), ErrorKind::Ended)
                }
                (None, None) if objection.is_some() => (State::default(), ErrorKind::Slurm),
                (None, _) => {
                    ended.extend(now.into_iter().map(|row| {
                        if is_stopping(&row) {
                            cancelled(row)
                        } else {
                            row
                        }
                    }));
                    ended.extend(was_live.into_iter().map(cancelled));
                    results.push((cancelled(job), None));
                    continue;
                }
            };
            let error = Error::new(
                kind,
                format!("{host}:{} was not cancelled, and is {state}", job.id),
            );
            results.push((
                Job { state, ..job },
                Some(error.quoting(&objection.unwrap_or_default()).on(&host)),
            ));
        }
        self.note_ended(ended);
        Ok(results)
    }
}
