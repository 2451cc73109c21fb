//! The jobs that one look at one host can tell apart.

use std::collections::HashMap;

use crate::model::names::{Host, Token};
use crate::model::reference::{JobRef, NamedJob};
use crate::model::run::submission::SentJob;
use crate::model::slurm::job_id::{JobId, JobNumber};

#[derive(Clone)]
pub struct JobGroup {
    pub host: Host,
    pub jobs: Vec<NamedJob>,
    /// What ct knows of those that have a token. No other job of their numbers is meant.
    pub sent: Vec<SentJob>,
    tokens: HashMap<JobNumber, Option<Token>>,
}

impl JobGroup {
    /// One for each host, in the order of their first mention, and each job once. Two jobs that
    /// have one number go in different groups.
    pub fn all_of(jobs: &[NamedJob], sent: &HashMap<Token, SentJob>) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for job in jobs {
            let position = groups.iter().position(|group| group.has_room_for(job));
            let position = position.unwrap_or(groups.len());
            if position == groups.len() {
                groups.push(Self::empty(&job.reference.host));
            }
            groups[position].add(job, sent);
        }
        groups
    }

    pub fn ids(&self) -> Vec<JobId> {
        let ids = self.jobs.iter().map(|job| job.reference.id.clone());
        ids.collect()
    }

    pub fn first(&self) -> &JobRef {
        &self.jobs[0].reference
    }

    fn empty(host: &Host) -> Self {
        Self {
            host: host.clone(),
            jobs: Vec::new(),
            sent: Vec::new(),
            tokens: HashMap::new(),
        }
    }

    fn has_room_for(&self, job: &NamedJob) -> bool {
        let token = self.tokens.get(&job.reference.id.number);
        self.host == job.reference.host && token.is_none_or(|token| *token == job.token)
    }

    fn add(&mut self, job: &NamedJob, sent: &HashMap<Token, SentJob>) {
        let number = job.reference.id.number;
        let is_new_number = self.tokens.insert(number, job.token.clone()).is_none();
        if is_new_number && let Some(token) = &job.token {
            self.sent.extend(sent.get(token).cloned());
        }
        if is_new_number || !self.jobs.contains(job) {
            self.jobs.push(job.clone());
        }
    }
}
