//! What the user asks to send.

use std::collections::HashSet;

use super::experiment::{Experiment, PointId};
use super::grid;
use super::grid::Point;
use super::ledger::SbatchFile;
use super::run::Command;
use super::submission::Submission;
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::sbatch_option::SbatchOption;

pub struct Request {
    pub work: Work,
    /// Its references are the jobs to rerun, or else those of `--after`.
    pub command: Command,
    /// What the jobs become points of. It has the points of earlier commands, if there were any.
    pub experiment: Experiment,
    /// `--again`: what interrupted runs have sent does not count.
    pub starts_afresh: bool,
    /// For sbatch, from the command line.
    pub options: Vec<SbatchOption>,
    /// `--continue`
    pub continues: Option<u32>,
    pub allows_dirty: bool,
}

impl Request {
    /// With the values of `point` filled in.
    pub fn options_for(&self, point: &Point) -> Vec<SbatchOption> {
        grid::fill_options(&self.options, point)
    }
}

pub enum Work {
    /// `ct run all`: every file for these hosts that the ledger has not seen.
    NewFiles {
        hosts: Vec<Host>,
        settings: JobSettings,
    },
    /// `ct run HOST FILE...`: these files, whether or not they ran before.
    NamedFiles(NamedFiles),
    /// `ct rerun`
    Rerun(Rerun),
}

pub struct Rerun {
    pub retries: Retries,
    pub commit: RerunCommit,
    /// `--on`
    pub other_host: Option<Host>,
    /// In place of the old ones.
    pub args: Option<Vec<String>>,
    /// `--after`
    pub after: Vec<JobRef>,
}

pub enum Retries {
    /// Parents come before their children, and whole arrays before tasks of them.
    Jobs(Vec<PastJob>),
    /// The experiment's points that failed or are due.
    Points,
    /// These of its points, as far as they are due.
    DuePoints(HashSet<PointId>),
}

pub struct NamedFiles {
    pub files: Vec<SbatchFile>,
    /// Each file is sent once for each of these.
    pub points: Vec<Point>,
    /// Each file waits for the one before it.
    pub is_chain: bool,
    pub settings: JobSettings,
}

/// What `ct run` gives each of its jobs.
#[derive(Clone, Default)]
pub struct JobSettings {
    pub args: Vec<String>,
    pub pinning: Pinning,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pinning {
    #[default]
    AsConfigured,
    Always,
    Never,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RerunCommit {
    Same,
    Latest,
}

/// A job to be sent again, with what is known of it.
pub struct PastJob {
    /// As the user named it, which may be some tasks of an array.
    pub reference: JobRef,
    pub submission: Submission,
    /// The jobs that it was to run after.
    pub parents: Vec<JobId>,
    /// Its present state, task by task.
    pub rows: Vec<Job>,
}
