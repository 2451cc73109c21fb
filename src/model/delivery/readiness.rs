//! Turns a job's parents into the job ids for sbatch's `--dependency`.

use std::collections::HashMap;

use crate::model::names::SlurmCluster;
use crate::model::plan::job::{Parent, PlannedJob};
use crate::model::plan::lanes::CANNOT_COMBINE;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    /// It can be sent, to start once these jobs have succeeded.
    After(Vec<ParentJob>),
    /// A parent has no job id yet.
    NotYet,
    /// It must not be sent, for this reason.
    Never(String),
}

/// A job that another waits for. Its id means something only on its own Slurm cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct ParentJob {
    pub id: JobId,
    pub cluster: Option<SlurmCluster>,
}

/// What each parent means for its children, as far as that is known.
pub type Parents = HashMap<Parent, Readiness>;

impl Readiness {
    pub fn of_job(job: &PlannedJob, parents: &Parents) -> Self {
        let mut after = Vec::new();
        for parent in &job.parents {
            match parents.get(parent) {
                Some(Self::After(ids)) => after.extend_from_slice(ids),
                Some(other) => return other.clone(),
                None => return Self::parent_was_not_sent(),
            }
        }
        // Slurm cannot mix "any of" with "all of", and 19.05 would make the whole list "any of".
        if job.directives.depends_on_any_of() && !job.parents.is_empty() {
            return Self::Never(CANNOT_COMBINE.to_owned());
        }
        if let Some(parent) = after.iter().find(|parent| !can_follow(job, parent)) {
            return Self::Never(format!(
                "its --clusters would take it away from job {}, which it is to wait for",
                parent.id
            ));
        }
        Self::After(after)
    }

    pub fn parent_was_not_sent() -> Self {
        Self::Never("the job before it in the chain was not sent".to_owned())
    }

    /// For the child of a job that has these rows. Slurm drops a dependency on a job that it has
    /// forgotten, so only the live part of the parent is named.
    pub fn after_job(parent: &JobRef, rows: &[Job]) -> Self {
        if rows.is_empty() {
            return Self::Never(format!("there is no job {parent} to run after"));
        }
        let mut live = Vec::new();
        for row in rows.iter().filter(|row| !row.state.has_completed()) {
            if !row.state.is_live() {
                let reference = JobRef::new(&parent.host, &row.id);
                return Self::Never(format!(
                    "it was to run after {reference}, whose state is {}",
                    row.state
                ));
            }
            live.push(row);
        }
        let number = parent.id.number;
        let as_parent = |id| ParentJob {
            id,
            cluster: rows[0].cluster.clone(),
        };
        if parent.id.is_array() {
            let tasks = live.iter().flat_map(|row| row.id.tasks());
            return Self::After(
                tasks
                    .map(|index| as_parent(JobId::task(number, index)))
                    .collect(),
            );
        }
        if live.is_empty() {
            return Self::After(Vec::new());
        }
        Self::After(vec![as_parent(JobId::whole(number))])
    }
}

/// One name beside none is taken for the host's own cluster, whose name ct does not know.
fn can_follow(job: &PlannedJob, parent: &ParentJob) -> bool {
    let Some(names) = &job.directives.clusters else {
        return true;
    };
    match &parent.cluster {
        Some(cluster) => names
            .split(',')
            .any(|name| name == cluster.as_str() || name == "all"),
        None => !names.contains(',') && names != "all",
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::samples::jobs;

    #[test]
    fn a_child_waits_only_for_what_is_live_and_never_follows_a_failure() {
        for (parent, rows, expected) in [
            ("h:1", "1=RUNNING", "1"),
            ("h:1", "1=COMPLETED", ""),
            ("h:1", "1_1=COMPLETED 1_[2-3]=PENDING", "1"),
            ("h:1_[1-3]", "1_1=COMPLETED 1_[2-3]=PENDING", "1_2 1_3"),
            (
                "h:1",
                "1_1=RUNNING 1_2=FAILED",
                "it was to run after h:1_2, whose state is FAILED",
            ),
            (
                "h:1",
                "1=UNKNOWN",
                "it was to run after h:1, whose state is UNKNOWN",
            ),
            ("h:1", "", "there is no job h:1 to run after"),
        ] {
            let shown = match Readiness::after_job(&parent.parse().unwrap(), &jobs(rows)) {
                Readiness::After(ids) => ids.iter().map(|parent| &parent.id).join(" "),
                Readiness::Never(why) => why,
                Readiness::NotYet => "not yet".to_owned(),
            };
            assert_eq!(shown, expected, "{parent} {rows}");
        }
    }
}
