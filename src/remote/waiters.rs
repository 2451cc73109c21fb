//! What each of the user's waiting jobs waits for.

use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::{Host, SlurmCluster};
use crate::model::slurm::dependency::Waiter;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

/// On this Slurm cluster, or on the host's own.
pub struct ListWaiters<'a>(pub Option<&'a SlurmCluster>);

impl Operation for ListWaiters<'_> {
    type Answer = Vec<Waiter>;

    fn script(&self) -> Script {
        let cluster = slurm::cluster_option(self.0);
        let command = format!("squeue -a -h -u \"$user\" -o '%i %E'{cluster}");
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        script.line(format!("section waiters ask {command}"));
        script.by_hand(command.replace("$user", "$USER"));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<Waiter>> {
        let mut waiters = Vec::new();
        for line in slurm::output(reply.section("waiters")?, "squeue")?.lines() {
            if let Some((id, dependency)) = line.split_once(' ')
                && let Ok(id) = id.parse()
            {
                waiters.push(Waiter::parse(id, dependency));
            }
        }
        Ok(waiters)
    }

    fn assumed_answer(&self) -> Vec<Waiter> {
        Vec::new()
    }
}
