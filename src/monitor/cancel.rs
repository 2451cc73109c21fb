//! Cancels jobs, and finds out what that did to each.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::tracker::Lookup;
use super::{HostJobs, Tracker};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::slurm::dependency::bridge_over;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::track::cancel::{BeforeAndAfter, Effect, cancelled};
use crate::model::track::describe::tally;
use crate::remote::cancel::{Bridge, Cancel};
use crate::remote::queue::Filter;
use crate::remote::waiters::ListWaiters;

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
            let number = lookup.id.number;
            if tracker.ambiguous.contains(&number) {
                let host = &tracker.host;
                let hint = format!(
                    "name its run, or its cluster: `ct sh {host} -- scancel -M CLUSTER {number}`"
                );
                errors.push(tracker.ambiguity_error(number).hint(hint));
                continue;
            }
            let is_by_token = tracker.meant.iter().any(|job| job.id.number == number);
            let Some(job) = live_part(&lookup, is_by_token) else {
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

    /// Takes out the jobs that have started, or of which a task has.
    pub fn take_started(&mut self) -> Vec<Job> {
        let rows = &self.tracker.last_rows;
        let has_started = |job: &mut Job| {
            let mut own = rows.iter().filter_map(|row| row.narrowed_to(&job.id));
            own.any(|row| row.state.is_live() && !row.state.is_waiting())
        };
        self.jobs.extract_if(.., has_started).collect()
    }

    pub fn cancel(mut self) -> Result<Cancellation> {
        let host = self.tracker.host.clone();
        let bridges = self.bridges()?;
        let keys = self.jobs.iter().map(|job| job.key(&host)).collect();
        let operation = Cancel {
            jobs: &self.jobs,
            bridges: &bridges,
            filter: Filter::covering(&keys),
        };
        let answer = self.tracker.ask(&operation)?;

        let queue = BeforeAndAfter {
            host: &host,
            before: &self.tracker.last_rows,
            after: &answer.queue,
        };
        let mut jobs = Vec::new();
        let mut errors = Vec::new();
        for words in &answer.failed_bridges {
            let warning = Error::warning("more jobs than --max allows may run now");
            let sink = &self.tracker.tracking.workspace.sink;
            sink.warn(&warning.quoting(words).on(&host));
        }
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

    /// What keeps `--max` for the jobs that wait behind the cancelled ones.
    fn bridges(&self) -> Result<Vec<Bridge>> {
        let tracker = &self.tracker;
        let mut waiting = tracker.last_rows.clone();
        waiting.retain(|row| {
            row.state.is_waiting() && self.jobs.iter().any(|job| job.id.number == row.id.number)
        });
        let numbers: BTreeSet<_> = waiting.iter().map(|row| row.id.number).collect();
        let known = tracker.tracking.history.with_numbers(&numbers)?;
        let has_unknown_jobs = tracker.tracking.has_unconfirmed_sends(&tracker.host)?;
        let may_be_in_lane = |row: &Job| match known
            .iter()
            .find(|sent| sent.key() == row.key(&tracker.host))
        {
            Some(sent) => sent.job.details.lane.is_some(),
            None => has_unknown_jobs,
        };
        waiting.retain(may_be_in_lane);
        let mut bridges = Vec::new();
        for cluster in waiting.iter().map(|row| &row.cluster).unique() {
            let waiters = tracker.ask(&ListWaiters(cluster.as_ref()))?;
            for waiter in bridge_over(&numbers, &waiters) {
                let cluster = cluster.clone();
                bridges.push(Bridge { waiter, cluster });
            }
        }
        Ok(bridges)
    }
}

/// One row with the id that scancel is to get. A whole array goes as one id, so that no task that
/// starts meanwhile is missed. Of named tasks only the live ones go, since scancel objects to any other.
fn live_part(lookup: &Lookup, is_by_token: bool) -> Option<Job> {
    let mut live: Vec<_> = lookup
        .rows
        .iter()
        .filter(|row| row.state.is_live())
        .collect();
    // A job that ct cannot see may be running all the same. But its number may be another job's by
    // now, so it goes only if the user gave that number.
    if live.is_empty() && !is_by_token {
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
