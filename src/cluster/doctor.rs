//! `ct targets`: everything that a run needs of a host, tried in one call.

use super::clone::{self, Position};
use super::slurm;
use crate::model::fault::Fault;
use crate::model::names::{Branch, Host};
use crate::model::remote_path::RemotePath;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script};

#[derive(Default)]
pub struct Health {
    pub slurm_version: Option<String>,
    pub position: Option<Position>,
    pub reads_origin: Option<bool>,
    pub faults: Vec<Fault>,
}

pub fn script(clone: Option<(&RemotePath, &Branch)>) -> Script {
    let mut script = Script::new(Needs::Login, &[slurm::LIBRARY, clone::LIBRARY]);
    script.line(
        "step sbatch ask sbatch --version && step squeue ask squeue --noheader -u \"$user\" -o %i",
    );
    if let Some((path, branch)) = clone {
        clone::enter(&mut script, path);
        script
            .set("branch", branch)
            .line(Position::STEPS)
            .line("step origin read_origin");
    }
    script
}

pub fn parse(reply: &Reply, host: &Host) -> Result<Health, Fault> {
    let mut health = Health::default();
    match slurm::output(reply.step("sbatch")?, "sbatch") {
        Ok(version) => health.slurm_version = version.split_whitespace().last().map(str::to_owned),
        Err(fault) => health.faults.push(fault.on(host)),
    }
    let controller = reply
        .find("squeue")
        .and_then(|step| slurm::output(step, "squeue").err());
    health.faults.extend(controller.map(|fault| fault.on(host)));
    if reply.find("clone").is_some() {
        match Position::parse(reply, host) {
            Ok(position) => health.position = Some(position),
            Err(fault) => health.faults.push(fault),
        }
    }
    if let Some(step) = reply.find("origin").filter(|_| health.position.is_some()) {
        health.reads_origin = Some(step.succeeded());
        health.faults.extend(clone::fault(step, host));
    }
    Ok(health)
}
