//! How a job is named across hosts.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::names::{Host, SlurmCluster};
use super::slurm::job_id::{JobId, JobNumber};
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

/// One or more jobs of one host.
#[derive(Clone)]
pub struct HostIds {
    pub host: Host,
    pub ids: Vec<JobId>,
}

impl JobRef {
    pub fn new(host: &Host, id: &JobId) -> Self {
        Self {
            host: host.clone(),
            id: id.clone(),
        }
    }
}

impl HostIds {
    pub fn of(job: &JobRef) -> Self {
        Self {
            host: job.host.clone(),
            ids: vec![job.id.clone()],
        }
    }

    pub fn first(&self) -> JobRef {
        JobRef::new(&self.host, &self.ids[0])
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

/// Hosts come in the order of their first mention, and each id comes once.
pub fn by_host(references: &[JobRef]) -> Vec<HostIds> {
    let mut groups: Vec<HostIds> = Vec::new();
    for JobRef { host, id } in references {
        match groups.iter_mut().find(|group| group.host == *host) {
            Some(group) if group.ids.contains(id) => {}
            Some(group) => group.ids.push(id.clone()),
            None => groups.push(HostIds {
                host: host.clone(),
                ids: vec![id.clone()],
            }),
        }
    }
    groups
}
