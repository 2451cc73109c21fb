//! What one look at a host is to find out.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::model::plan::submission::Submission;
use crate::model::reference::JobKey;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::remote::queue::Filter;

/// When accounting is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum AskAccounting {
    /// In a second call, only if the queue leaves something open.
    IfNeeded,
    AtOnce,
    AtOnceWithLastDay,
}

pub struct Question {
    pub filter: Filter,
    pub ids: Vec<JobId>,
    /// The jobs whose results are wanted even if they have left the queue.
    pub wanted: BTreeSet<JobKey>,
    /// What the history has of them.
    pub sent: Vec<Submission>,
    pub accounting: AskAccounting,
}

impl Question {
    fn wanted_numbers(&self) -> HashSet<JobNumber> {
        self.wanted.iter().map(|job| job.number).collect()
    }

    /// A wanted job's number on another Slurm cluster is another job.
    pub fn drop_namesakes(&self, queue: &mut Vec<Job>) {
        let clusters: BTreeMap<_, _> = self
            .wanted
            .iter()
            .map(|job| (job.number, &job.cluster))
            .collect();
        queue.retain(|job| {
            clusters
                .get(&job.id.number)
                .is_none_or(|cluster| **cluster == job.cluster)
        });
    }

    /// Takes out the jobs that this look says nothing about. A look at one job leaves the others
    /// as they were, and no look changes the result of a job that has left the queue.
    pub fn take_unaffected(&self, remembered: &mut Vec<Job>, queue: &[Job]) -> Vec<Job> {
        let mut in_question = self.wanted_numbers();
        in_question.extend(queue.iter().map(|job| job.id.number));
        let is_affected = |job: &Job| match self.filter {
            Filter::One(number) => job.id.number == number || job.raw_id == Some(number),
            _ if self.accounting == AskAccounting::AtOnceWithLastDay => true,
            _ => job.state.is_live() || in_question.contains(&job.id.number),
        };
        remembered.extract_if(.., |job| !is_affected(job)).collect()
    }

    /// What accounting has had its say on by the time that a look ends with these rows.
    pub fn settled_with_accounting(&self, rows: &[Job]) -> HashSet<JobId> {
        let wanted = self.wanted_numbers();
        let mut asked = HashSet::new();
        for job in rows.iter().filter(|job| wanted.contains(&job.id.number)) {
            if job.state.is_unknown() {
                asked.insert(job.id.clone());
            }
            if job.id.is_array() {
                asked.insert(JobId::whole(job.id.number));
            }
        }
        asked
    }
}
