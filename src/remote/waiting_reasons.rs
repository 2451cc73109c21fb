//! Why the jobs of all users wait in one partition.

use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

pub struct WaitingReasons<'a> {
    pub partition: &'a str,
}

impl Operation for WaitingReasons<'_> {
    /// Slurm's own words, each once. There are none if the site hides other users' jobs.
    type Answer = Vec<String>;

    fn script(&self) -> Script {
        let squeue = format!(
            "squeue -h -t PENDING -p {} -o %r",
            Word::text(self.partition)
        );
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
        let is_hidden = "(ask scontrol show config) | grep -q '^PrivateData.*jobs'";
        script.line(format!(
            "reasons() {{ {is_hidden} || (ask {squeue}) | sort -u; }}"
        ));
        script.line("section reasons reasons");
        script.by_hand(squeue);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<String>> {
        let lines = reply.output("reasons").unwrap_or("").lines();
        Ok(lines.map(String::from).collect())
    }

    fn assumed_answer(&self) -> Vec<String> {
        Vec::new()
    }
}
