//! What is known when a run is planned: origin, the clones, and what ct has sent before.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host, ObjectId, RemoteName, RepoPath};
use crate::model::project::ledger::{FileStatus, Ledger, SbatchFile};
use crate::model::project::target::Target;
use crate::model::run::outbox::Outbox;
use crate::model::run::pin::{PINS, Pin};
use crate::model::run::step::Step;
use crate::model::slurm::job::Job;
use crate::model::track::states::JobStates;
use crate::model::words::first_of;

pub struct Facts<'a> {
    pub origin: &'a Origin,
    /// The sbatch files of origin's commit.
    pub files: &'a [SbatchFile],
    pub commits: &'a dyn Commits,
    /// One for each host that answered.
    pub surveys: &'a BTreeMap<Host, Survey>,
    pub targets: &'a BTreeMap<Host, Target>,
    pub ledger: Option<&'a Ledger>,
    pub outbox: &'a Outbox,
    /// Of the run's jobs and their parents.
    pub states: &'a JobStates,
    /// `pin` in `.ct.toml`.
    pub pin_setting: Option<bool>,
}

/// The tip of a branch on the git remote, or under `--wip` the snapshot that stands in for it.
#[derive(Clone)]
pub struct Origin {
    pub remote: RemoteName,
    pub branch: Branch,
    pub commit: ObjectId,
    pub is_snapshot: bool,
}

/// The commits that a cluster's repository has, with all before them down to the boundaries.
#[derive(Clone, Debug, Default)]
pub struct KnownCommits {
    pub tips: Vec<ObjectId>,
    pub boundaries: Vec<ObjectId>,
}

/// Commits never change, so what the planner reads from them is as good as a value that it was given.
pub trait Commits {
    /// The text that sbatch will read for `path` at `commit`, through any links.
    fn script(&self, commit: &ObjectId, path: &RepoPath) -> Result<String>;

    /// The same for a file that was listed at `commit`, which may be quicker.
    fn script_of(&self, commit: &ObjectId, file: &SbatchFile) -> Result<String> {
        self.script(commit, &file.key.path)
    }

    /// The script that `name` stands for on `host`.
    fn script_named(
        &self,
        commit: &ObjectId,
        host: &Host,
        name: &str,
    ) -> Result<Option<SbatchFile>>;

    /// Those of the files that `pathspecs` match which differ between two commits.
    fn differing(&self, commits: [&ObjectId; 2], pathspecs: &[&str]) -> Vec<String>;

    /// The files of `old` that `new` does not have as they are. `None` if either commit is unknown.
    fn changed_or_removed(&self, old: &ObjectId, new: &ObjectId) -> Option<Vec<String>>;

    /// Its subject and its age.
    fn describe(&self, commit: &ObjectId) -> String;

    /// Whether `commit` is `tip` or comes before it.
    fn is_ancestor(&self, commit: &ObjectId, tip: &ObjectId) -> bool;
}

/// What a look at one host's clone and queue showed.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The clone's absolute path with no links in it, as Slurm reports it.
    pub folder: String,
    pub position: Position,
    pub has_submodules: bool,
    pub has_accounting: bool,
    pub clock: Timestamp,
    /// The clusters to which the login environment sends every job, with commas between.
    pub site_clusters: String,
    pub queue: Result<Vec<Job>>,
    /// Asked for only where commits will be uploaded.
    pub known_commits: Option<KnownCommits>,
    /// The automatic ones, those of snapshots, and those that no job was sent to for a week.
    pub idle_pins: Vec<Pin>,
}

/// Where a clone is.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// `None` before its first commit.
    pub head: Option<ObjectId>,
    pub branch: Option<Branch>,
    /// Tracked files with edits.
    pub edited: Vec<String>,
    /// As in `refs/tags/v1`.
    pub tags: BTreeSet<String>,
}

impl Facts<'_> {
    /// `None` in a project that has no ledger.
    pub fn file_status(&self, file: &SbatchFile) -> Option<FileStatus> {
        Some(self.outbox.file_status(file, self.ledger?))
    }

    pub fn ledger_has_sent(&self, step: &Step) -> bool {
        self.ledger.is_some_and(|ledger| step.is_sent_by(ledger))
    }

    /// The new and changed files for `hosts`.
    pub fn offered(&self, hosts: &[Host]) -> Vec<&SbatchFile> {
        let mut offered = Vec::new();
        for file in self
            .files
            .iter()
            .filter(|file| hosts.contains(&file.key.host))
        {
            if self
                .file_status(file)
                .is_some_and(|status| status.is_offered())
            {
                offered.push(file);
            }
        }
        offered
    }
}

impl Position {
    pub fn is_at(&self, origin: &Origin) -> bool {
        self.head.as_ref() == Some(&origin.commit) && self.branch.as_ref() == Some(&origin.branch)
    }

    /// `None` if no tracked file is edited.
    pub fn dirty_error(&self, host: &Host) -> Option<Error> {
        if self.edited.is_empty() {
            return None;
        }
        Some(edited_files_error(&self.edited, host))
    }
}

pub fn edited_files_error(edited: &[String], host: &Host) -> Error {
    let message = format!(
        "tracked files are edited in the clone: {}",
        first_of(10, edited)
    );
    let hint =
        format!("`ct sync --reset {host}` sets the edits aside; --allow-dirty runs with them");
    Error::new(ErrorKind::Dirty, message).hint(hint).on(host)
}

impl Survey {
    /// None if the queue could not be read.
    pub fn listed_jobs(&self) -> &[Job] {
        self.queue.as_deref().unwrap_or_default()
    }

    pub fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.listed_jobs().iter().filter(|job| job.state.is_live())
    }

    /// The jobs that would see new code if the clone moved.
    pub fn exposed_jobs(&self) -> Vec<&Job> {
        let pins = format!("{}/{PINS}", self.folder);
        let in_clone = self
            .live_jobs()
            .filter(|job| job.paths.are_under(&self.folder));
        in_clone.filter(|job| !job.paths.are_under(&pins)).collect()
    }

    pub fn has_live_jobs_in(&self, pin: &Pin) -> bool {
        let folder = format!("{}/{pin}", self.folder);
        self.live_jobs().any(|job| job.paths.are_under(&folder))
    }

    /// The idle pins that the queue shows to have no live job.
    pub fn unused_pins(&self) -> Vec<Pin> {
        let shows_all_folders =
            self.queue.is_ok() && self.live_jobs().all(|job| job.paths.workdir.is_some());
        let mut unused = self.idle_pins.clone();
        unused.retain(|pin| shows_all_folders && !self.has_live_jobs_in(pin));
        unused
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.is_snapshot {
            return out.write_str("the work tree");
        }
        write!(out, "{}/{}", self.remote, self.branch)
    }
}
