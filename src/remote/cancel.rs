//! scancel, and a look at the queue after it.

use std::collections::{BTreeSet, HashMap};

use super::queue::{self, Filter};
use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::{Host, SlurmCluster};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::words;

pub struct Cancel<'a> {
    pub jobs: &'a [Job],
    /// For the look afterwards.
    pub filter: Filter,
}

#[derive(Default)]
pub struct AfterCancel {
    pub queue: Vec<Job>,
    /// scancel's words about each job that it may have left alone.
    pub objections: HashMap<JobId, String>,
}

impl Operation for Cancel<'_> {
    type Answer = AfterCancel;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, queue::LIBRARY]);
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
        Ok(AfterCancel { queue, objections })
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
