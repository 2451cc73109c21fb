//! What a command is going to send, and what it leaves out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::code_change::CodeChange;
use super::facts::Facts;
use super::job::{JobIndex, Place, PlannedJob};
use super::lanes::Lanes;
use super::select::Why;
use crate::model::error::{Error, Warning};
use crate::model::names::{FileKey, Host};
use crate::model::project::ledger::{FileStatus, SbatchFile};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::{PointId, RunId, SendNumber};
use crate::model::run::invocation::Invocation;
use crate::model::run::step::Step;

pub struct Plan {
    /// Without the plan's own jobs.
    pub run: Run,
    /// `None` for `ct sync`, and for what a command sends late.
    pub command: Option<Invocation>,
    /// In the order in which they are sent, parents first.
    pub jobs: Vec<PlannedJob>,
    /// New points, and the retries of a balanced plan, that cannot go now.
    /// The run keeps them, so that they are not forgotten.
    pub postponed: Vec<Step>,
    /// What the command would have sent, if these jobs were not there.
    pub left_alone: Vec<ExistingJob>,
    /// Under `--max`, the jobs that the plan's own go behind.
    pub lanes: BTreeMap<Host, Lanes>,
    /// Hosts to fast-forward even if they get no job.
    pub advance: BTreeSet<Host>,
    /// The clones that stay where they are, for the sake of their live jobs.
    pub kept_clones: Vec<CodeChange>,
    /// Offered and not chosen.
    pub skipped: Vec<SbatchFile>,
    pub allows_dirty: bool,
    /// ct has chosen the jobs' clusters, and may choose anew.
    pub is_balanced: bool,
    /// `ct sync --setup`
    pub forces_setup: bool,
    /// `ct run all`, which leaves it to the ledger to remember what was not sent.
    pub is_of_new_files: bool,
    /// Some jobs were left out for a cause that may pass, so the command cannot end yet.
    pub is_partial: bool,
    /// What the ledger says of each file in the plan.
    pub file_statuses: HashMap<FileKey, FileStatus>,
    /// Why a file, a job or a host was left out.
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
}

pub struct ExistingJob {
    pub job: NamedJob,
    pub step: Step,
    pub why: Why,
    pub has_completed: bool,
}

impl Plan {
    pub fn empty(run: Run) -> Self {
        Self {
            run,
            command: None,
            jobs: Vec::new(),
            postponed: Vec::new(),
            left_alone: Vec::new(),
            lanes: BTreeMap::new(),
            advance: BTreeSet::new(),
            kept_clones: Vec::new(),
            skipped: Vec::new(),
            allows_dirty: false,
            is_balanced: false,
            forces_setup: false,
            is_of_new_files: false,
            is_partial: false,
            file_statuses: HashMap::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// For `ct sync`.
    pub fn only_advancing(hosts: BTreeSet<Host>) -> Self {
        Self {
            advance: hosts,
            ..Self::empty(Run::new(RunId::unnamed()))
        }
    }

    /// Those that it sends, keeps for later or leaves alone.
    pub fn points(&self) -> BTreeSet<PointId> {
        let sent = self.jobs.iter().map(|job| &job.step);
        let postponed = self.postponed.iter().filter(|_| !self.jobs.is_empty());
        let left_alone = self.left_alone.iter().map(|left| &left.step);
        let steps = sent.chain(postponed).chain(left_alone);
        steps.map(|step| step.point.clone()).collect()
    }

    pub fn moves_clone_on(&self, host: &Host) -> bool {
        let moves_it =
            |job: &PlannedJob| job.step.spec.host == *host && job.place == Place::MovedClone;
        self.advance.contains(host) || self.jobs.iter().any(moves_it)
    }

    /// Whether the same command was interrupted before.
    pub fn is_repeat(&self) -> bool {
        let key = self.command.as_ref().map(|command| &command.key);
        self.run
            .commands
            .iter()
            .any(|earlier| Some(&earlier.key) == key)
    }

    pub fn left_alone_since(&self, why: Why) -> impl Iterator<Item = &ExistingJob> {
        self.left_alone.iter().filter(move |left| left.why == why)
    }

    /// Keeps the `chosen` jobs. The files of the others will be marked skipped.
    pub fn keep_only(&mut self, chosen: &HashSet<JobIndex>, facts: &Facts) {
        let mut left_out = HashSet::new();
        for job in self.jobs.extract_if(.., |job| !chosen.contains(&job.index)) {
            left_out.insert(job.step.spec.file());
        }
        self.run
            .call_off(|step| left_out.contains(&step.spec.file()));
        if !facts.origin.is_snapshot {
            let files = facts
                .files
                .iter()
                .filter(|file| left_out.contains(&file.key));
            self.skipped.extend(files.cloned());
        }
    }

    /// The run as it is to be stored, with `steps` for the plan's jobs.
    pub fn run_with(&self, steps: Vec<Step>, number: SendNumber) -> Run {
        let mut run = self.run.clone();
        let mut points: BTreeSet<_> = steps.iter().map(|step| step.point.clone()).collect();
        // A command that can send nothing at all leaves no new points behind.
        let postponed = self.postponed.iter().filter(|_| !self.jobs.is_empty());
        points.extend(postponed.clone().map(|step| step.point.clone()));
        for step in steps.into_iter().chain(postponed.cloned()) {
            run.add(step);
        }
        if let Some(command) = &self.command {
            let earlier = self.left_alone_since(Why::Interrupted);
            points.extend(earlier.map(|left| left.step.point.clone()));
            let command = Invocation {
                points,
                ..command.clone()
            };
            run.begin(command, number);
        }
        run
    }
}
