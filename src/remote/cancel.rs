//! scancel. It exits 0 for a job that it did not touch, so the queue is read again after it.

use super::queue::{self, Selection};
use super::slurm;
use crate::model::names::SlurmCluster;
use crate::model::slurm::job::Job;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script, words};

/// `-v` makes scancel name the jobs that it could not cancel.
pub fn script(jobs: &[Job], selection: Selection, clusters: &[SlurmCluster]) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, queue::LIBRARY]);
    for cluster in slurm::and_default(clusters) {
        let (name, option) = slurm::addressed("cancel", cluster);
        let ids = words(
            jobs.iter()
                .filter(|job| job.cluster.as_ref() == cluster)
                .map(|job| job.id.plain()),
        );
        if !ids.is_empty() {
            script.line(format_args!(
                "long_section $((timeout * 4)) {name} ask scancel -v{option} {ids}"
            ));
        }
    }
    queue::add(&mut script, selection, clusters);
    script
}

/// scancel's words if it may have left `job` alone.
pub fn objection(reply: &Reply, job: &Job) -> Option<String> {
    let cluster = job.cluster.as_ref().map_or("", SlurmCluster::as_str);
    let (_, section) = reply.all("cancel").find(|(name, _)| *name == cluster)?;
    let errors: Vec<_> = section
        .complaint
        .lines()
        .filter(|line| !line.contains("Terminating job"))
        .collect();
    let about = |id: String| {
        errors
            .iter()
            .find(|line| line.contains(&format!("job id {id}:")))
    };
    match about(job.id.plain().to_string()).or_else(|| about(job.id.base.to_string())) {
        Some(line) => Some((*line).to_owned()),
        None if section.succeeded() || errors.iter().any(|line| line.contains("on job id")) => None,
        None if errors.is_empty() => Some(format!("scancel ended with status {}", section.status)),
        None => Some(errors.join("\n")),
    }
}
