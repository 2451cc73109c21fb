//! Holds waiting jobs, or releases them, and then looks at the queue.

use std::collections::BTreeSet;

use super::queue::{self, Filter};
use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

#[derive(Clone, Copy, PartialEq)]
pub enum Holding {
    Hold,
    Release,
}

pub struct SetHold<'a> {
    /// Those to hold or release. The look afterwards also covers `others`.
    pub jobs: &'a [Job],
    pub others: &'a [Job],
    pub holding: Holding,
}

impl Operation for SetHold<'_> {
    /// The queue afterwards.
    type Answer = Vec<Job>;

    fn script(&self) -> Script {
        // An operator's plain `hold` is one that the job's owner cannot release.
        let verb = if self.holding == Holding::Hold {
            "uhold"
        } else {
            "release"
        };
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, queue::LIBRARY]);
        for job in self.jobs {
            let command = format!(
                "scontrol{} {verb} {}",
                slurm::cluster_option(job.cluster.as_ref()),
                Word::text(job.id.plain())
            );
            script.line(format!("section hold ask {command}"));
            script.by_hand(command);
        }
        let all = self.jobs.iter().chain(self.others);
        let clusters: BTreeSet<_> = all.clone().filter_map(|job| job.cluster.clone()).collect();
        let has_tasks = all.into_iter().any(|job| job.id.is_array());
        let filter = if has_tasks {
            Filter::MineByTask
        } else {
            Filter::Mine
        };
        queue::add(&mut script, filter, &clusters);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<Job>> {
        queue::parse(reply)
    }

    fn assumed_answer(&self) -> Vec<Job> {
        let reason = if self.holding == Holding::Hold {
            "JobHeldUser"
        } else {
            "Priority"
        };
        let row = |job: &Job| Job {
            reason: Some(reason.to_owned()),
            ..job.clone().in_state("PENDING")
        };
        self.jobs.iter().chain(self.others).map(row).collect()
    }
}
