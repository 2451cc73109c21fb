//! A step, with all that is decided about sending it now.

use std::collections::BTreeSet;

use super::continuing;
use super::facts::Facts;
use super::habits::Habits;
use crate::model::error::Result;
use crate::model::reference::NamedJob;
use crate::model::run::step::{Need, Step};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job_id::Tasks;
use crate::model::slurm::sbatch_option::SbatchOption;

#[derive(Clone, Debug)]
pub struct PlannedJob {
    /// Names it within its plan, also after others have been taken out.
    pub index: JobIndex,
    pub step: Step,
    pub place: Place,
    pub directives: Directives,
    pub habits: Habits,
    /// What its step's needs come to now.
    pub parents: Vec<Parent>,
    pub limit: Option<Limit>,
    /// The job that its step replaces is held by the user.
    pub is_old_job_held: bool,
    /// It writes down how it ended, since its cluster has no accounting.
    pub records_end: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct JobIndex(pub usize);

/// Where a job runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// In the clone, which is fast-forwarded first.
    MovedClone,
    /// In the clone, which must be at the commit already.
    UnmovedClone,
    Pin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Parent {
    /// A job that the host has already.
    Job(NamedJob),
    /// The job that an earlier one of the plan will become.
    Planned(JobIndex),
}

/// What `--max` means for one job.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub lane: usize,
    /// It waits for so many of the last jobs in its lane; with `None`, for all.
    pub reach: Option<usize>,
    /// For an array. Above 1, it has all lanes to itself.
    pub tasks_at_once: u32,
}

impl Limit {
    /// `None` for a job that takes all lanes.
    pub fn own_lane(self) -> Option<usize> {
        (self.tasks_at_once == 1).then_some(self.lane)
    }
}

impl PlannedJob {
    /// Gives the step its target's defaults.
    pub(super) fn new(mut step: Step, place: Place, script: &str, facts: &Facts) -> Result<Self> {
        let spec = &mut step.spec;
        if let Some(target) = facts.targets.get(&spec.host) {
            let target = target.on_top_of(&spec.of_other_machine);
            spec.defaults = target.defaults_for(script, &spec.options, &spec.env);
        }
        let mut directives = Directives::read(script, &spec.all_options());
        if spec.continues > 0 {
            continuing::check(spec, script)?;
            directives.reads_login_files = continuing::starts_login_shell(script);
        }
        let habits = Habits::of(script, spec, directives.chdir.as_deref(), facts);
        let lacks_accounting = facts
            .surveys
            .get(&spec.host)
            .is_some_and(|survey| !survey.has_accounting);
        let records_end = lacks_accounting && continuing::can_take_hook(spec, script);
        step.tasks = directives.array.clone();
        Ok(Self {
            index: JobIndex::default(),
            step,
            place,
            directives,
            habits,
            parents: Vec::new(),
            limit: None,
            is_old_job_held: false,
            records_end,
        })
    }

    /// Whether bash is to read a file of ct's before the script.
    pub fn needs_hook(&self) -> bool {
        self.records_end || self.step.spec.continues > 0
    }

    pub(super) fn pin_automatically(&mut self) {
        self.step.spec.pin_automatically();
        self.place = Place::Pin;
    }

    /// As few arrays as sbatch will take for `tasks`. With no tasks, the job as it is.
    pub(super) fn for_tasks(self, tasks: &BTreeSet<u32>) -> Vec<Self> {
        let other_tasks = Tasks::from_indexes(tasks).filter(|_| *tasks != self.step.indexes());
        let Some(tasks) = other_tasks else {
            return vec![self];
        };
        let mut jobs = Vec::new();
        for array in tasks.in_arrays_like(self.step.tasks.as_ref()) {
            let mut job = self.clone();
            job.set_array(array);
            jobs.push(job);
        }
        jobs
    }

    /// Takes over what `earlier` was to wait for. With `must_keep`, none of it can be waived.
    pub(super) fn take_needs_of(&mut self, earlier: &Step, must_keep: bool) {
        self.step.waived = earlier.waived.clone();
        if must_keep {
            self.step.needs = earlier.needs.clone();
        } else {
            self.step.waived.extend(earlier.needs.clone());
        }
    }

    pub(super) fn drop_needs(&mut self, is_meant: impl Fn(&Need) -> bool) {
        self.step.needs.retain(|need| !is_meant(need));
        self.step.waived.retain(|need| !is_meant(need));
    }

    fn set_array(&mut self, tasks: Tasks) {
        let options = &mut self.step.spec.options;
        options.retain(|option| option.name() != "array");
        options.push(SbatchOption::long("array", &tasks));
        self.step.replaces = self.step.replaces.take().and_then(|old| old.within(&tasks));
        self.step.tasks = Some(tasks.clone());
        self.directives.array = Some(tasks);
    }
}
