//! `ct targets`: everything that a run needs of a host, tried in one call.

use super::clone::{self, Position};
use super::slurm;
use crate::model::error::Error;
use crate::model::names::{Branch, Host};
use crate::model::remote_path::RemotePath;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script};

#[derive(Default)]
pub struct Health {
    pub slurm_version: Option<String>,
    pub position: Option<Position>,
    pub reads_origin: Option<bool>,
    pub errors: Vec<Error>,
}

pub fn script(clone: Option<(&RemotePath, &Branch)>) -> Script {
    let mut script = Script::new(Needs::Login, &[slurm::LIBRARY, clone::LIBRARY]);
    script.line(
        "section sbatch ask sbatch --version && section squeue ask squeue --noheader -u \"$user\" -o %i",
    );
    if let Some((path, branch)) = clone {
        clone::enter(&mut script, path);
        script
            .set("branch", branch)
            .line(Position::SECTIONS)
            .line("section origin read_origin");
    }
    script
}

pub fn parse(reply: &Reply, host: &Host) -> Result<Health, Error> {
    let mut health = Health::default();
    match slurm::output(reply.section("sbatch")?, "sbatch") {
        Ok(version) => health.slurm_version = version.split_whitespace().last().map(str::to_owned),
        Err(error) => health.errors.push(error.on(host)),
    }
    let controller = reply
        .find("squeue")
        .and_then(|section| slurm::output(section, "squeue").err());
    health.errors.extend(controller.map(|error| error.on(host)));
    if reply.find("clone").is_some() {
        match Position::parse(reply, host) {
            Ok(position) => health.position = Some(position),
            Err(error) => health.errors.push(error),
        }
    }
    if let Some(section) = reply.find("origin").filter(|_| health.position.is_some()) {
        health.reads_origin = Some(section.succeeded());
        health.errors.extend(clone::error(section, host));
    }
    Ok(health)
}
