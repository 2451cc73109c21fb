//! Gives waiting tasks of an array records of their own.

use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::words;

/// A task with no record leaves none when it is cancelled, and Slurm then starts the jobs that wait
/// for its success. An update makes records, so this sets the name that the tasks already have.
pub struct SplitTasks<'a>(pub &'a [&'a Job]);

impl Operation for SplitTasks<'_> {
    /// scontrol's words about each update that failed.
    type Answer = Vec<String>;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        for (job, id) in self
            .0
            .iter()
            .flat_map(|job| updates(&job.id).map(move |id| (job, id)))
        {
            let cluster = slurm::cluster_option(job.cluster.as_ref());
            let update = words([format!("JobId={id}"), format!("Name={}", job.name)]);
            let command = format!("scontrol{cluster} update {update}");
            script.line(format!("section split ask {command}"));
            script.by_hand(command);
        }
        script
    }

    /// A task that has started meanwhile has its record anyway, and Slurm renames it all the same.
    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<String>> {
        let failed = reply.all("split").filter(|section| !section.succeeded());
        Ok(failed.map(|section| section.stderr.clone()).collect())
    }

    fn assumed_answer(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Slurm splits nothing for an update of all the waiting tasks, so the last one goes alone.
fn updates(id: &JobId) -> impl Iterator<Item = JobId> + use<> {
    let mut tasks = id.tasks();
    let last = tasks.pop_last().map(|index| JobId::task(id.number, index));
    JobId::of_tasks(id.number, &tasks).into_iter().chain(last)
}
