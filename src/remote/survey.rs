//! The first call of a run: it looks, and changes nothing.

use jiff::Timestamp;

use super::clone::{self, Position};
use super::queue::{self, Selection};
use super::slurm;
use crate::model::error::Error;
use crate::model::names::{Host, ObjectId, SlurmCluster};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::job::Job;
use crate::ssh::frame::{Reply, garbled};
use crate::ssh::script::{Needs, Script};

pub const PIN_LIBRARY: &str = include_str!("pin.sh");
const PINS: &str = ".ct/pins";

#[derive(Clone, Debug)]
pub struct Survey {
    /// The clone's absolute path with no links in it, as Slurm reports it.
    pub folder: String,
    pub position: Position,
    pub has_submodules: bool,
    pub clock: Timestamp,
    /// The clusters to which the login environment sends every job.
    pub site_clusters: String,
    pub jobs: Result<Vec<Job>, Error>,
    /// Pins that no job was sent to for a week, relative to the clone.
    idle_pins: Vec<String>,
}

/// Where `commit` is pinned, relative to the clone.
pub fn pin_of(commit: &ObjectId) -> String {
    format!("{PINS}/{:.12}", commit.as_str())
}

pub fn script(path: &RemotePath, clusters: &[SlurmCluster]) -> Script {
    let mut script = Script::new(
        Needs::Login,
        &[slurm::LIBRARY, queue::LIBRARY, clone::LIBRARY, PIN_LIBRARY],
    );
    clone::enter(&mut script, path);
    script
        .line("tell folder \"$PWD\"")
        .line(Position::SECTIONS)
        .line("section clock date +%s");
    script
        .line("[ ! -f .gitmodules ] || tell submodules ''")
        .line("[ ! -d .ct ] || section pins idle_pins");
    script.line(r#"tell clusters "${SBATCH_CLUSTERS:-${SLURM_CLUSTERS-}}""#);
    queue::add(&mut script, Selection::Mine, clusters);
    script
}

pub fn parse(reply: &Reply, host: &Host) -> Result<Survey, Error> {
    let pins = reply
        .output("pins")
        .unwrap_or("")
        .lines()
        .filter_map(|line| {
            line.strip_prefix(PINS)?
                .strip_prefix('/')?
                .strip_suffix(".ready")?
                .parse()
                .ok()
        });
    Ok(Survey {
        position: Position::parse(reply, host)?,
        folder: reply.section("folder")?.output.clone(),
        has_submodules: reply.find("submodules").is_some(),
        clock: reply
            .output("clock")
            .and_then(slurm::time)
            .ok_or_else(|| garbled("it has no time"))?,
        site_clusters: reply.output("clusters").unwrap_or("").to_owned(),
        jobs: queue::parse(reply),
        idle_pins: pins.map(|commit| pin_of(&commit)).collect(),
    })
}

impl Survey {
    /// What a dry run assumes in place of a survey: a clean clone that is behind.
    pub fn assumed(path: &RemotePath) -> Self {
        Self {
            folder: path.to_string(),
            position: Position::default(),
            has_submodules: false,
            clock: Timestamp::now(),
            site_clusters: String::new(),
            jobs: Ok(Vec::new()),
            idle_pins: Vec::new(),
        }
    }

    fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().flatten().filter(|job| job.state.is_live())
    }

    /// The jobs that would see new code if the clone moved.
    pub fn exposed_jobs(&self) -> Vec<&Job> {
        let pins = format!("{}/{PINS}", self.folder);
        self.live_jobs()
            .filter(|job| job.paths.are_under(&self.folder) && !job.paths.are_under(&pins))
            .collect()
    }

    /// The idle pins that the queue shows to have no live job.
    pub fn unused_pins(&self) -> Vec<String> {
        let is_unused = |pin: &&String| {
            let folder = format!("{}/{pin}", self.folder);
            self.jobs.is_ok()
                && self
                    .live_jobs()
                    .all(|job| job.paths.workdir.is_some() && !job.paths.are_under(&folder))
        };
        self.idle_pins.iter().filter(is_unused).cloned().collect()
    }
}
