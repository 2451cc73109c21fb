//! The present state of each point of an experiment, from one call to each host.

use std::collections::HashMap;

use super::Tracking;
use crate::model::error::{Error, Result, successes};
use crate::model::plan::experiment::Experiment;
use crate::model::plan::submission::Submission;
use crate::model::reference::{self, HostIds, JobRef};
use crate::model::slurm::job::Job;
use crate::model::slurm::log_pattern::log_path;
use crate::ssh::fan_out::fan_out;

#[derive(Clone, Copy, PartialEq)]
pub enum Logs {
    NotWanted,
    LastLines,
}

#[derive(Default)]
pub struct Findings {
    pub last_lines: HashMap<JobRef, String>,
    /// The points on these hosts have no rows.
    pub errors: Vec<Error>,
}

#[derive(Default)]
struct HostFindings {
    rows: HashMap<JobRef, Vec<Job>>,
    last_lines: HashMap<JobRef, String>,
}

/// Gives each point its rows.
pub fn look(tracking: &Tracking, experiment: &mut Experiment, logs: Logs) -> Findings {
    let newest: Vec<_> = experiment
        .points
        .iter()
        .filter_map(|point| point.tries.last())
        .filter(|_| logs == Logs::LastLines)
        .collect();
    let answers = fan_out(reference::by_host(&experiment.references()), |jobs| {
        look_on_host(tracking, &jobs, &newest)
    });
    let mut findings = Findings::default();
    let mut rows = HashMap::new();
    for answer in successes(answers, &mut findings.errors) {
        rows.extend(answer.rows);
        findings.last_lines.extend(answer.last_lines);
    }
    for point in &mut experiment.points {
        let parts = point.current_parts();
        point.rows = parts
            .iter()
            .filter_map(|part| rows.remove(&part.reference))
            .flatten()
            .collect();
    }
    findings
}

/// The history knows each log's path, so the same call can read them.
fn look_on_host(
    tracking: &Tracking,
    jobs: &HostIds,
    with_logs: &[&Submission],
) -> Result<HostFindings> {
    let mut tracker = tracking.tracker(&jobs.host);
    let mut writers = Vec::new();
    for sent in with_logs
        .iter()
        .filter(|sent| sent.spec.host == jobs.host && sent.details.array.is_none())
    {
        if let Some(path) = log_path(&sent.as_job(), sent.details.paths.stdout.as_deref()) {
            tracker.logs_to_read.push(path);
            writers.push(sent.reference());
        }
    }
    let mut findings = HostFindings::default();
    for lookup in tracker.find_at_once(&jobs.ids)? {
        findings
            .rows
            .insert(JobRef::new(&jobs.host, &lookup.id), lookup.rows);
    }
    for (reference, line) in writers.into_iter().zip(tracker.last_lines) {
        let has_written = findings
            .rows
            .get(&reference)
            .is_some_and(|rows| rows.iter().any(Job::may_have_written));
        if let Some(line) = line
            && has_written
        {
            findings.last_lines.insert(reference, line);
        }
    }
    Ok(findings)
}
