//! A job's state in words.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::names::Host;
use crate::model::slurm::job::{Job, LONG_SILENCE_SECONDS};
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::units::{brief, from_now};

/// Where it runs, why it waits, how it ended, or why that is not known.
pub fn where_or_why(job: &Job) -> String {
    if job.state.is_unknown() {
        why_unknown(job)
    } else if job.state.is_waiting() {
        why_and_how_long(job)
    } else if job.state.has_ended() {
        how_it_ended(job)
    } else {
        job.nodes
            .iter()
            .cloned()
            .chain(long_silence(job))
            .join("; ")
    }
}

/// `silent for 2h05m`
pub fn long_silence(job: &Job) -> Option<String> {
    let seconds = job
        .silent_seconds
        .filter(|seconds| *seconds >= LONG_SILENCE_SECONDS)?;
    Some(format!("silent for {}", brief(seconds - seconds % 60)))
}

/// The same where there is little room.
pub fn briefly(job: &Job) -> String {
    if job.state.is_unknown() {
        return job
            .last_state
            .as_ref()
            .map_or_else(String::new, |state| format!("was {state}"));
    }
    let Some(reason) = job.reason.as_deref().filter(|_| job.state.is_waiting()) else {
        return where_or_why(job);
    };
    let word = reason.split(',').next().unwrap_or(reason);
    match job.started_at {
        Some(start) if start > Timestamp::now() => format!("{word}, {}", from_now(start)),
        _ => word.to_owned(),
    }
}

fn why_unknown(job: &Job) -> String {
    let reason = job.reason.as_deref().unwrap_or("");
    match &job.last_state {
        Some(state) => format!("last seen {state}; {reason}"),
        None => reason.to_owned(),
    }
}

fn why_and_how_long(job: &Job) -> String {
    let why = why_waiting(job.reason.as_deref());
    match job.started_at {
        Some(start) if start > Timestamp::now() => format!("{why}; starts {}", from_now(start)),
        _ => why,
    }
}

fn how_it_ended(job: &Job) -> String {
    let mut parts = Vec::new();
    if let Some(exit) = job.telling_exit() {
        parts.push(exit.to_string());
    }
    if let Some(end) = job.ended_at {
        parts.push(from_now(end));
    }
    parts.join(", ")
}

/// `2 pending, 1 running`, counting each array task.
pub fn tally(jobs: &[Job]) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for job in jobs {
        *counts.entry(job.state.as_str()).or_default() += job.id.count();
    }
    counts
        .iter()
        .map(|(state, count)| format!("{count} {}", state.to_lowercase()))
        .join(", ")
}

/// `hpc1:4821 FAILED after 3s: the script exited with status 1`
pub fn sentence(host: &Host, job: &Job) -> String {
    let mut sentence = format!("{host}:{} {}", job.id, job.state);
    if job.state.is_running() {
        return format!("{sentence} on {}", where_or_why(job));
    }
    if !job.state.has_ended() {
        return format!("{sentence}: {}", where_or_why(job));
    }
    if let Some(seconds) = job.elapsed_seconds {
        sentence += &format!(" after {}", brief(seconds));
    }
    match Failure::of(job) {
        None | Some(Failure::Cancelled) => sentence,
        Some(failure) => format!("{sentence}: {}", failure.in_words()),
    }
}
