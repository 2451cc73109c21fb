//! scancel, and a look at the queue after it.

use std::collections::{BTreeSet, HashMap};

use super::queue::{self, Filter};
use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::{Host, SlurmCluster};
use crate::model::slurm::dependency::Waiter;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::words;

pub struct Cancel<'a> {
    pub jobs: &'a [Job],
    /// Made first, since a job may start as soon as the one before it is gone.
    pub bridges: &'a [Bridge],
    /// For the look afterwards.
    pub filter: Filter,
}

/// A job that stays, with the dependencies that it is to have.
pub struct Bridge {
    pub waiter: Waiter,
    pub cluster: Option<SlurmCluster>,
}

#[derive(Default)]
pub struct AfterCancel {
    pub queue: Vec<Job>,
    /// scancel's words about each job that it may have left alone.
    pub objections: HashMap<JobId, String>,
    /// scontrol's words about each bridge that it would not make.
    pub failed_bridges: Vec<String>,
}

impl Operation for Cancel<'_> {
    type Answer = AfterCancel;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, queue::LIBRARY]);
        for Bridge { waiter, cluster } in self.bridges {
            let update = words([
                format!("JobId={}", waiter.id.plain()),
                format!("Dependency={}", waiter.dependency),
            ]);
            let cluster = slurm::cluster_option(cluster.as_ref());
            let command = format!("scontrol{cluster} update {update}");
            script.line(format!("section bridge ask {command}"));
            script.by_hand(command);
        }
        let clusters: BTreeSet<SlurmCluster> = self
            .jobs
            .iter()
            .filter_map(|job| job.cluster.clone())
            .collect();
        for cluster in slurm::and_own(&clusters) {
            let jobs = self
                .jobs
                .iter()
                .filter(|job| job.cluster.as_ref() == cluster);

            let ids = words(jobs.map(|job| job.id.plain()));
            if ids.is_empty() {
                continue;
            }
            // `-v` makes scancel name the jobs that it could not cancel.
            let command = format!("scancel -v{} {ids}", slurm::cluster_option(cluster));
            let name = slurm::section_name("cancel", cluster);
            script.line(format!(
                "long_section $((timeout * 4)) {name} ask {command}"
            ));
            script.by_hand(command);
        }
        queue::add(&mut script, self.filter, &clusters);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<AfterCancel> {
        let queue = queue::parse(reply)
            .map_err(|error| error.prefixed("scancel was called, but its result is not known: "))?;
        let mut objections = HashMap::new();
        for section in reply.all("cancel") {
            let cluster = slurm::cluster_of(section);
            for job in self.jobs.iter().filter(|job| job.cluster == cluster) {
                if let Some(words) = objection(section, &job.id) {
                    objections.insert(job.id.clone(), words);
                }
            }
        }
        let failed = reply.all("bridge").filter(|section| !section.succeeded());
        Ok(AfterCancel {
            queue,
            objections,
            failed_bridges: failed.map(|section| section.stderr.clone()).collect(),
        })
    }

    fn assumed_answer(&self) -> AfterCancel {
        AfterCancel::default()
    }
}

fn objection(section: &Section, id: &JobId) -> Option<String> {
    let lines = section.stderr.lines();
    let error_lines: Vec<_> = lines
        .filter(|line| !line.contains("Terminating job"))
        .collect();
    for spelling in [id.plain().to_string(), id.number.to_string()] {
        let mention = format!("job id {spelling}:");
        if let Some(line) = error_lines.iter().find(|line| line.contains(&mention)) {
            return Some((*line).to_owned());
        }
    }
    let blames_other_jobs = error_lines.iter().any(|line| line.contains("on job id"));
    if section.succeeded() || blames_other_jobs {
        return None;
    }
    if error_lines.is_empty() && !section.output.trim().is_empty() {
        return Some(section.output.clone());
    }
    if error_lines.is_empty() {
        return Some(format!("scancel ended with status {}", section.status));
    }
    Some(error_lines.join("\n"))
}
