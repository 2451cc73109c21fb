//! The present states of some jobs, from one call to each host.

use std::collections::HashMap;

use super::Tracking;
use crate::model::error::{Error, Result, successes};
use crate::model::names::{Host, ObjectId};
use crate::model::reference::NamedJob;
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::log_pattern::log_path;
use crate::model::track::group::JobGroup;
use crate::model::track::states::JobStates;
use crate::ssh::fan_out::fan_out;

#[derive(Clone, Copy, PartialEq)]
pub enum LastLines {
    NotWanted,
    Wanted,
}

#[derive(Default)]
pub struct Looked {
    pub states: JobStates,
    pub last_lines: HashMap<NamedJob, String>,
    /// Of the jobs that found the clone at another commit than their own. They come with the last lines.
    pub found_commits: HashMap<NamedJob, ObjectId>,
    /// How many of Slurm's commands it took on each host.
    pub commands: HashMap<Host, usize>,
    /// The jobs on these hosts have no rows.
    pub errors: Vec<Error>,
}

pub fn look(tracking: &Tracking, jobs: &[NamedJob], lines: LastLines) -> Result<Looked> {
    let whole: Vec<_> = jobs.iter().map(NamedJob::whole).collect();
    let groups = tracking.groups(&whole)?;
    let answers = fan_out(&groups, |group| look_at_group(tracking, group, lines));
    let mut looked = Looked::default();
    for answer in successes(answers, &mut looked.errors) {
        looked.states.add(answer.states);
        looked.commands.extend(answer.commands);
        looked.last_lines.extend(answer.last_lines);
        looked.found_commits.extend(answer.found_commits);
    }
    Ok(looked)
}

/// ct knows each log's path, so the same call can read them.
fn look_at_group(tracking: &Tracking, group: &JobGroup, lines: LastLines) -> Result<Looked> {
    let mut tracker = tracking.tracker_for(group);
    let mut writers = Vec::new();
    for sent in &group.sent {
        let details = &sent.details;
        if lines == LastLines::Wanted
            && details.array.is_none()
            && let Some(path) = log_path(&sent.as_row(), details.paths.stdout.as_deref())
        {
            tracker.logs_to_read.push(path);
            writers.push(sent.named(&group.host));
        }
    }
    let mut unpinned = Vec::new();
    if lines == LastLines::Wanted {
        unpinned.extend(
            tracking
                .history
                .find_each(&group.jobs)?
                .into_iter()
                .flatten(),
        );
        unpinned.retain(|sent| !sent.spec.pinned);
    }
    tracker.clone_to_read = unpinned
        .iter()
        .find_map(Submission::top_folder)
        .map(String::from);
    let mut looked = Looked::default();
    for (job, lookup) in group.jobs.iter().zip(tracker.find_at_once(&group.ids())?) {
        looked.states.insert(job, lookup.rows);
    }
    looked.commands.insert(group.host.clone(), tracker.commands);
    for sent in &unpinned {
        let rows = looked.states.rows_of(&sent.named()).unwrap_or_default();
        let mut found = rows
            .iter()
            .filter_map(|row| tracker.reflog.commit_found_by(row, sent));
        if let Some(other) = found.find(|commit| **commit != sent.spec.commit) {
            looked.found_commits.insert(sent.named(), other.clone());
        }
    }
    for (job, line) in writers.into_iter().zip(tracker.last_lines) {
        if let Some(line) = line
            && looked.states.any_row(&job, Job::may_have_written)
        {
            looked.last_lines.insert(job, line);
        }
    }
    Ok(looked)
}
