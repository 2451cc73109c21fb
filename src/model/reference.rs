//! How a job is named across hosts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::names::{Host, SlurmCluster, Token};
use super::slurm::job_id::{JobId, JobNumber, Tasks};
use super::stored_as_text;

/// A job, or a part of one, as users write it: `hpc1:4821`, `hpc1:4862_3`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobRef {
    pub host: Host,
    pub id: JobId,
}

/// What tells one whole job from every other. A host may reach several Slurm clusters, and each
/// counts its own jobs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobKey {
    pub host: Host,
    /// `None` for the host's own.
    pub cluster: Option<SlurmCluster>,
    pub number: JobNumber,
}

/// A job, or a part of one, as ct remembers it. Slurm gives numbers out again, so the token says
/// which job is meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NamedJob {
    pub reference: JobRef,
    /// `None` if ct did not send it, or if the user gave only the number.
    pub token: Option<Token>,
}

impl JobRef {
    pub fn new(host: &Host, id: &JobId) -> Self {
        Self {
            host: host.clone(),
            id: id.clone(),
        }
    }
}

impl JobKey {
    pub fn reference(&self) -> JobRef {
        JobRef::new(&self.host, &JobId::whole(self.number))
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.id)
    }
}

impl std::str::FromStr for JobRef {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((host, id)) = text.split_once(':') else {
            return Err(Error::usage(format!("{text:?} is not HOST:ID")));
        };
        Ok(Self {
            host: host.parse()?,
            id: id.parse()?,
        })
    }
}

stored_as_text!(JobRef);

impl NamedJob {
    /// Whichever job has this number now.
    pub fn by_number(reference: JobRef) -> Self {
        Self {
            reference,
            token: None,
        }
    }

    pub fn whole(&self) -> Self {
        self.part(JobId::whole(self.reference.id.number))
    }

    pub fn part(&self, id: JobId) -> Self {
        Self {
            reference: JobRef::new(&self.reference.host, &id),
            token: self.token.clone(),
        }
    }

    /// Whether the two are one job, or have some of its tasks in common.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.reference.id, &other.reference.id);
        self.token == other.token
            && self.reference.host == other.reference.host
            && own.overlap(theirs).or(theirs.overlap(own)).is_some()
    }

    /// Of some tasks, those that are among `tasks`. A whole job stays as it is.
    pub fn within(self, tasks: &Tasks) -> Option<Self> {
        let id = &self.reference.id;
        if !id.is_array() {
            return Some(self);
        }
        let common = &id.tasks() & &tasks.indexes().collect();
        Some(self.part(JobId::of_tasks(id.number, &common)?))
    }

    /// What is left of it once `other` is taken away.
    pub fn without(&self, other: &Self) -> Option<Self> {
        if !self.overlaps(other) {
            return Some(self.clone());
        }
        let (own, taken) = (&self.reference.id, &other.reference.id);
        let rest = JobId::of_tasks(own.number, &(&own.tasks() - &taken.tasks()))?;
        taken.is_array().then(|| self.part(rest))
    }
}

impl fmt::Display for NamedJob {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.reference.fmt(out)
    }
}
