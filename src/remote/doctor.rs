//! Whether a host works: the connection alone, or everything that a run needs.

use super::{Operation, clone, slurm};
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, Host};
use crate::model::plan::facts::Position;
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// Does nothing, and so tries the connection and the login.
pub struct Probe;

impl Operation for Probe {
    type Answer = ();

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Shell, &[]);
        script.by_hand("true");
        script
    }

    fn parse(&self, _: &Reply, _: &Host) -> Result<()> {
        Ok(())
    }

    fn assumed_answer(&self) {}
}

/// Tries Slurm, and the clone if there is one, in one call.
pub struct CheckHealth<'a> {
    pub clone: Option<ExpectedClone<'a>>,
}

#[derive(Clone, Copy)]
pub struct ExpectedClone<'a> {
    pub path: &'a RemotePath,
    pub branch: &'a Branch,
    /// It is not known to get its commits from the laptop.
    pub tries_origin: bool,
}

#[derive(Default)]
pub struct Health {
    pub slurm_version: Option<String>,
    pub position: Option<Position>,
    pub reads_origin: Option<bool>,
    pub errors: Vec<Error>,
}

impl Operation for CheckHealth<'_> {
    type Answer = Health;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Login, &[slurm::LIBRARY, clone::LIBRARY]);
        script.line("section sbatch ask sbatch --version &&");
        script.by_hand("sbatch --version");
        script.line("section squeue ask squeue --noheader -u \"$user\" -o %i");
        script.by_hand("squeue -u \"$USER\"");
        if let Some(ExpectedClone {
            path,
            branch,
            tries_origin,
        }) = self.clone
        {
            clone::enter(&mut script, path);
            clone::ask_position(&mut script);
            if tries_origin {
                script.set("branch", branch);
                script.line("section origin read_origin");
                script.by_hand(format!("git ls-remote origin {}", Word::text(branch)));
            }
        }
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Health> {
        let mut health = Health::default();
        match slurm::output(reply.section("sbatch")?, "sbatch") {
            Ok(version) => {
                health.slurm_version = version.split_whitespace().last().map(str::to_owned)
            }
            Err(error) => health.errors.push(error.on(host)),
        }
        if let Some(section) = reply.find("squeue")
            && let Err(error) = slurm::output(section, "squeue")
        {
            health.errors.push(error.on(host));
        }
        if self.clone.is_some()
            && let Err(error) = health.read_clone(reply, host)
        {
            health.errors.push(error.on(host));
        }
        Ok(health)
    }

    fn assumed_answer(&self) -> Health {
        Health::default()
    }
}

impl Health {
    fn read_clone(&mut self, reply: &Reply, host: &Host) -> Result<()> {
        self.position = Some(clone::parse_position(reply, host)?);
        let Some(origin) = reply.find("origin") else {
            return Ok(());
        };
        self.reads_origin = Some(origin.succeeded());
        clone::check(origin, host)
    }
}
