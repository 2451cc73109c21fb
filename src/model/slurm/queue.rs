//! The queues of the Slurm clusters that one host reaches.

use std::collections::{BTreeMap, HashSet};

use super::job::Job;
use crate::model::error::Error;
use crate::model::names::SlurmCluster;

#[derive(Default)]
pub struct Queue {
    pub jobs: Vec<Job>,
    /// The clusters besides the host's own that could not be asked, and why.
    pub silent: BTreeMap<SlurmCluster, Error>,
}

impl Queue {
    /// Old Slurm is asked twice, so some of `rows` may be here already.
    pub fn add_own(&mut self, mut rows: Vec<Job>) {
        if self.jobs.is_empty() {
            self.jobs = rows;
            return;
        }
        let listed: HashSet<_> = self.jobs.iter().map(|job| &job.id).collect();
        rows.retain(|job| !listed.contains(&job.id));
        self.jobs.append(&mut rows);
    }

    /// After the host's own rows. A cluster that has one of those jobs is the host's own by its name.
    pub fn add_named(&mut self, cluster: &SlurmCluster, mut rows: Vec<Job>) {
        let identity = |job: &Job| (job.id.number, job.submitted_at);
        let named: HashSet<_> = rows.iter().map(identity).collect();
        let own: Vec<_> = self
            .jobs
            .iter_mut()
            .filter(|job| job.cluster.is_none())
            .collect();
        if !own.iter().any(|job| named.contains(&identity(job))) {
            self.jobs.append(&mut rows);
            return;
        }
        for job in own {
            job.cluster_alias = Some(cluster.clone());
        }
    }
}
