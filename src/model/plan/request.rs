//! What the user asks to send.

use std::collections::BTreeSet;

use super::points::{SweepKind, WantedPoint};
use super::select::Policy;
use crate::model::names::Host;
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::invocation::Invocation;
use crate::model::slurm::sbatch_option::SbatchOption;

pub struct Request {
    /// As it is stored, or a new one.
    pub run: Run,
    /// `None` for what a command sends late, as room appears.
    pub command: Option<Invocation>,
    pub policy: Policy,
    pub work: Work,
    pub settings: JobSettings,
}

impl Request {
    /// The jobs of `--after`.
    pub fn after(&self) -> &[NamedJob] {
        self.command.as_ref().map_or(&[], |command| &command.after)
    }

    /// Whether the stored run lacks it.
    pub fn is_new(&self, point: &PointId) -> bool {
        match &self.work {
            Work::Files(_) => !self.run.has_point(point),
            Work::Steps(work) => work.new_points.contains(point),
        }
    }
}

pub enum Work {
    /// `ct run`: each job is made from a file of origin's commit.
    Files(FileWork),
    /// `ct rerun`, and late sends: each job is made from the step that is due.
    Steps(RerunWork),
}

pub struct FileWork {
    pub points: Vec<WantedPoint>,
    pub kind: SweepKind,
    /// All that the command is for, even if it has no file for them.
    pub hosts: Vec<Host>,
    /// As they were typed.
    pub args: Vec<String>,
    pub pinning: Pinning,
}

#[derive(Default)]
pub struct RerunWork {
    /// `--latest`
    pub takes_latest: bool,
    /// In place of the old ones.
    pub args: Option<Vec<String>>,
    /// Those are the command of `--wrap`.
    pub is_wrapped: bool,
    /// `ct run @NAME` has added their steps, which are stored only as the plan has them.
    pub new_points: BTreeSet<PointId>,
}

/// What `run` and `rerun` both give each of their jobs.
#[derive(Clone, Default)]
pub struct JobSettings {
    /// For sbatch, from the command line.
    pub options: Vec<SbatchOption>,
    /// `--continue`
    pub continues: Option<u32>,
    /// `--env`
    pub passed_env: BTreeSet<String>,
    pub allows_dirty: bool,
    /// Even under live jobs.
    pub updates_clone: bool,
    /// ct chooses their clusters, and may choose anew.
    pub is_balanced: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Pinning {
    #[default]
    AsConfigured,
    Always,
    Never,
}
