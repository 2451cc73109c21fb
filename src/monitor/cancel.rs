//! Cancels jobs, and finds out what that did to each.

use std::collections::HashSet;

use super::tracker::Lookup;
use super::{HostJobs, Tracker};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::track::cancel::{BeforeAndAfter, Effect, cancelled};
use crate::model::track::describe::tally;
use crate::remote::cancel::Cancel;
use crate::remote::queue::Filter;

/// One host's live jobs that are to be stopped.
pub struct JobsToCancel<'a> {
    tracker: Tracker<'a>,
    jobs: Vec<Job>,
    /// One for each reference that names no job, or one that has ended.
    pub errors: Vec<Error>,
}

pub struct Cancellation {
    /// Each job as it is now.
    pub jobs: HostJobs,
    /// One for each job that was not cancelled.
    pub errors: Vec<Error>,
}

impl<'a> JobsToCancel<'a> {
    pub fn all_live(mut tracker: Tracker<'a>) -> Result<Self> {
        let jobs = tracker.live()?;
        let errors = tracker
            .silent
            .values()
            .map(|error| error.clone().on(&tracker.host))
            .collect();
        Ok(Self {
            tracker,
            jobs,
            errors,
        })
    }

    pub fn named(mut tracker: Tracker<'a>, ids: &[JobId]) -> Result<Self> {
        let mut jobs = Vec::new();
        let mut errors = Vec::new();
        let mut listed = HashSet::new();
        for lookup in tracker.find(ids)? {
            if let Some(outage) = lookup.rows.iter().find_map(|row| tracker.outage_of(row)) {
                errors.push(outage.clone().on(&tracker.host));
                continue;
            }
            let Some(job) = live_part(&lookup) else {
                errors.push(why_not_live(&tracker, &lookup));
                continue;
            };
            if listed.insert(job.id.clone()) {
                jobs.push(job);
            }
        }
        Ok(Self {
            tracker,
            jobs,
            errors,
        })
    }

    pub fn jobs(&self) -> HostJobs {
        HostJobs {
            host: self.tracker.host.clone(),
            jobs: self.jobs.clone(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    pub fn cancel(mut self) -> Result<Cancellation> {
        let host = self.tracker.host.clone();
        let keys = self.jobs.iter().map(|job| job.key(&host)).collect();
        let operation = Cancel {
            jobs: &self.jobs,
            filter: Filter::covering(&keys),
        };
        let answer = self
            .tracker
            .tracking
            .workspace
            .runner
            .run(&host, &operation)?;

        let queue = BeforeAndAfter {
            host: &host,
            before: &self.tracker.last_rows,
            after: &answer.queue,
        };
        let mut jobs = Vec::new();
        let mut errors = Vec::new();
        let mut ended_rows = Vec::new();
        for job in self.jobs {
            let objection = answer.objections.get(&job.id).map(String::as_str);
            match queue.effect_on(&job.id, objection) {
                Effect::Cancelled(rows) => {
                    ended_rows.extend(rows);
                    jobs.push(cancelled(job));
                }
                Effect::Survived { state, error } => {
                    errors.push(error);
                    jobs.push(Job { state, ..job });
                }
            }
        }
        self.tracker.note_ended(ended_rows);
        Ok(Cancellation {
            jobs: HostJobs { host, jobs },
            errors,
        })
    }
}

/// One row with the id that scancel is to get. A whole array goes as one id, so that no task that
/// starts meanwhile is missed. Of named tasks only the live ones go, since scancel objects to any other.
fn live_part(lookup: &Lookup) -> Option<Job> {
    let mut live: Vec<_> = lookup
        .rows
        .iter()
        .filter(|row| row.state.is_live())
        .collect();
    // A job that ct cannot see may be running all the same.
    if live.is_empty() {
        live.extend(lookup.rows.iter().filter(|row| row.state.is_unknown()));
    }
    let mut job = (*live.first()?).clone();
    let names_whole_job = lookup.id.number == job.id.number && !lookup.id.is_array();
    let tasks = live.iter().flat_map(|row| row.id.tasks()).collect();
    job.id = match JobId::of_tasks(job.id.number, &tasks) {
        Some(live_tasks) if !names_whole_job => live_tasks,
        _ => lookup.id.clone(),
    };
    Some(job)
}

fn why_not_live(tracker: &Tracker, lookup: &Lookup) -> Error {
    let state = match &lookup.rows[..] {
        [] => return tracker.no_such_job(&lookup.id),
        [only] => only.state.to_string(),
        tasks => tally(tasks),
    };
    let message = format!("{}:{} has already ended ({state})", tracker.host, lookup.id);
    Error::new(ErrorKind::Ended, message).on(&tracker.host)
}
