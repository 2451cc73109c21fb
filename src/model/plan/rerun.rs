//! The steps that send jobs again.

use std::collections::BTreeSet;

use super::experiment::PointRecord;
use super::facts::{Facts, Survey};
use super::grid::{self, Point};
use super::ledger::SbatchFile;
use super::moving;
use super::planner::{Plan, needs_of};
use super::request::{PastJob, Request, Rerun, RerunCommit, Retries};
use super::run::{Need, Place, Step, StepId};
use super::spec::JobSpec;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::RepoPath;
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::Tasks;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::describe::{sentence, tally};
use crate::model::words::pasteable;

/// A job that cannot be sent again costs only itself.
pub(super) fn add_reruns(
    plan: &mut Plan,
    rerun: &Rerun,
    request: &Request,
    facts: &Facts,
) -> Result<()> {
    let mut planner = RerunPlanner {
        plan,
        rerun,
        request,
        facts,
    };
    match &rerun.retries {
        Retries::Jobs(jobs) => planner.add_jobs(jobs),
        Retries::Points => planner.add_points(|_| true),
        Retries::DuePoints(ids) => {
            planner.add_points(|point| ids.contains(&point.id) && !point.due.is_empty())
        }
    }
    for step in &mut plan.run.steps {
        // The others follow a step that waits.
        if step.needed_steps().next().is_none() {
            step.needs
                .extend(needs_of(&step.spec.file(), &rerun.after)?);
        }
    }
    Ok(())
}

pub(super) struct RerunPlanner<'a> {
    pub plan: &'a mut Plan,
    pub rerun: &'a Rerun,
    pub request: &'a Request,
    facts: &'a Facts<'a>,
}

impl RerunPlanner<'_> {
    fn add_jobs(&mut self, jobs: &[PastJob]) {
        for job in jobs {
            let first_new = self.plan.run.steps.len();
            let needs: Vec<_> = self.parent_steps(job).into_iter().map(Need::Step).collect();
            if let Err(error) = self
                .check_move(job, jobs)
                .and_then(|()| self.add(job, &needs))
            {
                self.plan.errors.push(error.on(&job.reference.host));
            }
            let point = self
                .request
                .experiment
                .point_with_job(&job.reference.host, job.reference.id.number);
            self.warn_of_other_live_tries(job, point);
            for step in &mut self.plan.run.steps[first_new..] {
                step.point = point.map(|point| point.id.clone());
            }
        }
    }

    /// `all` are the jobs that move together.
    pub(super) fn check_move(&self, job: &PastJob, all: &[PastJob]) -> Result<()> {
        if self.is_move() {
            moving::check(job, all)
        } else {
            Ok(())
        }
    }

    pub(super) fn add(&mut self, job: &PastJob, needs: &[Need]) -> Result<()> {
        let arrays = self.arrays_to_send(job)?;
        if arrays.is_empty() {
            return self.add_try(job, None, needs);
        }
        for tasks in arrays {
            self.add_try(job, Some(tasks), needs)?;
        }
        Ok(())
    }

    fn add_try(&mut self, job: &PastJob, tasks: Option<Tasks>, needs: &[Need]) -> Result<()> {
        let moves = if self.is_move() {
            moving::moves_of(job, tasks.as_ref(), self.facts)
        } else {
            Vec::new()
        };
        let old = &job.submission.spec;
        let mut spec = old.clone();
        spec.options
            .extend(tasks.map(|tasks| SbatchOption::long("array", tasks)));
        // In format 1, braces meant nothing.
        let values = if job.submission.run.is_some() {
            old.env.clone()
        } else {
            Point::new()
        };
        let spec = self.changed(spec, &values, &job.reference.to_string())?;
        // Each point is a job of its own, also where two look alike.
        let is_alike = |step: &Step| {
            matches!(self.rerun.retries, Retries::Jobs(_))
                && step.spec.env == spec.env
                && step.spec.commit == spec.commit
                && step.needs == needs
                && step.spec.digest() == spec.digest()
        };
        if moves.is_empty() && self.plan.run.steps.iter().any(is_alike) {
            self.warn(format!(
                "{} is left out, since it is the same job as another one here",
                job.reference
            ));
            return Ok(());
        }
        let step = self.add_step(spec)?;
        step.needs = needs.to_vec();
        step.moves = moves;
        step.repeats = Some(job.reference.clone());
        if step.spec.host == old.host && step.spec.folder() != old.folder() {
            step.inherits = Some(old.folder());
        }
        Ok(())
    }

    pub(super) fn add_step(&mut self, spec: JobSpec) -> Result<&mut Step> {
        let place = match self.rerun.commit {
            _ if spec.pinned => Place::Pin,
            _ if self.is_move() => Place::MovedClone,
            RerunCommit::Latest => Place::MovedClone,
            RerunCommit::Same => Place::UnmovedClone,
        };
        let script = self.facts.commits.script(&spec.commit, &spec.path)?;
        self.plan.add_step(spec, place, &script, self.facts)
    }

    /// `old` with what the command asks for, in which `values` are filled. `name` is for messages.
    pub(super) fn changed(&self, old: JobSpec, values: &Point, name: &str) -> Result<JobSpec> {
        let mut spec = old.clone();
        spec.branch = Some(self.facts.origin.branch.clone());
        spec.pinned |= self.facts.pins_by_default;
        spec.continues = self.request.continues.unwrap_or(old.continues);
        if let Some(host) = &self.rerun.other_host {
            spec.host = host.clone();
        }
        if let Some(args) = &self.rerun.args {
            spec.args = args.iter().map(|arg| grid::fill(arg, values)).collect();
        }
        spec.options.extend(self.request.options_for(values));
        spec.options = SbatchOption::without_overridden(spec.options);
        let mut spec = match self.rerun.commit {
            RerunCommit::Latest => JobSpec {
                commit: self.facts.origin.commit.clone(),
                snapshot: false,
                ..spec
            },
            RerunCommit::Same => self.at_same_commit(spec, name)?,
        };
        if self.is_move() || self.rerun.commit == RerunCommit::Latest {
            let file = self.script_for(&old, &spec)?;
            spec.path = file.key.path;
            spec.sha256 = Some(file.sha256);
        }
        Ok(spec)
    }

    pub(super) fn is_move(&self) -> bool {
        self.rerun.other_host.is_some()
    }

    /// On another host, the script of the same name.
    fn script_for(&self, old: &JobSpec, new: &JobSpec) -> Result<SbatchFile> {
        let find = |name: &str| {
            self.facts
                .commits
                .script_named(&new.commit, &new.host, name)
        };
        if !self.is_move() {
            let error = Error::new(
                ErrorKind::NoFile,
                format!("{} no longer has {}", self.facts.origin, old.path),
            );
            let same = find(old.path.as_str())?.filter(|file| file.key.path == old.path);
            return same.ok_or_else(|| error.hint("leave out --latest"));
        }
        let name: RepoPath = old.path.within_slurm().parse()?;
        let mut found = find(name.as_str())?;
        if found.is_none() {
            found = find(name.without_extension())?;
        }
        let message = format!(
            "commit {} has no script {} for {}",
            new.commit.short(),
            name.without_extension(),
            new.host
        );
        let hint = format!(
            "add one to slurm/{}/ or to slurm/, push it, and rerun with --latest",
            new.host
        );
        found.ok_or_else(|| Error::new(ErrorKind::NoFile, message).hint(hint))
    }

    /// A clone never moves back, so a commit that it has left is pinned.
    fn at_same_commit(&self, mut spec: JobSpec, name: &str) -> Result<JobSpec> {
        let origin = self.facts.origin;
        if spec.snapshot {
            return Ok(spec);
        }
        if !self.facts.commits.is_ancestor(&spec.commit, &origin.commit) {
            let commit = spec.commit.short();
            let message = format!("{name} ran commit {commit}, which is no longer on {origin}");
            return Err(Error::new(ErrorKind::Origin, message)
                .hint("--latest takes origin's present commit"));
        }
        let survey = self.facts.surveys.get(&spec.host);
        let head = survey
            .and_then(|survey| survey.position.head.as_ref())
            .filter(|_| !self.is_move());
        spec.pinned |= *head.unwrap_or(&origin.commit) != spec.commit;
        Ok(spec)
    }

    /// A job follows each parent again that is rerun with it. Any other dependency is dropped.
    fn parent_steps(&mut self, job: &PastJob) -> Vec<StepId> {
        let child = &job.reference;
        let mut kept = Vec::new();
        for id in &job.parents {
            let parent = JobRef::new(&child.host, id);
            let steps = self.plan.run.steps.iter();
            let reruns: Vec<_> = steps.filter(|step| step.is_rerun_of(&parent)).collect();
            if reruns.is_empty() && self.rerun.after.is_empty() {
                let message = format!("{child} ran after {parent}, and will not wait for it now");
                let hint = format!(
                    "`ct rerun {} {}` keeps their order",
                    pasteable(&parent),
                    pasteable(child)
                );
                self.plan.warnings.push(Error::warning(message).hint(hint));
            }
            kept.extend(reruns.iter().map(|step| step.id));
        }
        kept
    }

    /// The arrays that this command had for `job` when it was interrupted. More tasks may have
    /// failed since, and would make other arrays.
    fn arrays_of_interrupted_run(&self, job: &PastJob) -> Option<Vec<Tasks>> {
        if self.request.starts_afresh {
            return None;
        }
        for run in self
            .facts
            .outbox
            .runs_of(&self.request.command.key, self.facts.now)
        {
            let steps = run
                .steps
                .iter()
                .filter(|step| step.repeats.as_ref() == Some(&job.reference));
            let arrays: Vec<_> = steps
                .filter_map(|step| step.directives.array.clone())
                .collect();
            if !arrays.is_empty() {
                return Some(arrays);
            }
        }
        None
    }

    /// For an array, the tasks that were named, or else those that failed. None for any other job.
    fn arrays_to_send(&mut self, job: &PastJob) -> Result<Vec<Tasks>> {
        if let Some(arrays) = self.arrays_of_interrupted_run(job) {
            return Ok(arrays);
        }
        let mut indexes = if job.reference.id.is_array() {
            self.named_tasks(job)?
        } else if job.rows.iter().any(|row| row.id.is_array()) {
            self.failed_tasks(job)?
        } else {
            self.warn_of_live_rows(job);
            return Ok(Vec::new());
        };
        for step in self
            .plan
            .run
            .steps
            .iter()
            .filter(|step| step.is_rerun_of(&job.reference))
        {
            for index in step.directives.array.iter().flat_map(Tasks::indexes) {
                indexes.remove(&index);
            }
        }
        let Some(tasks) = Tasks::from_indexes(&indexes) else {
            let message = format!("{} is named twice, and is sent once", job.reference);
            return Err(Error::new(ErrorKind::NoJob, message));
        };
        Ok(tasks.in_arrays_like(job.submission.details.array.as_ref()))
    }

    fn named_tasks(&mut self, job: &PastJob) -> Result<BTreeSet<u32>> {
        self.warn_of_live_rows(job);
        let indexes: BTreeSet<_> = job.rows.iter().flat_map(|row| row.id.tasks()).collect();
        if indexes.is_empty() {
            let message = format!("there is no task {}", job.reference);
            return Err(Error::new(ErrorKind::NoJob, message).hint("`ct st -a` lists your jobs"));
        }
        Ok(indexes)
    }

    fn failed_tasks(&mut self, job: &PastJob) -> Result<BTreeSet<u32>> {
        let reference = &job.reference;
        let mut indexes = BTreeSet::new();
        for row in &job.rows {
            if row.state.has_failed() || self.is_move() && row.state.is_waiting() {
                indexes.extend(row.id.tasks());
            } else if row.state.is_unknown() {
                let state = sentence(&reference.host, row);
                self.warn(format!(
                    "left out, since ct does not know that it failed: {state}"
                ));
            }
        }
        if indexes.is_empty() {
            let message = format!(
                "no task of {reference} is known to have failed ({})",
                tally(&job.rows)
            );
            let first = job
                .rows
                .iter()
                .flat_map(|row| row.id.tasks())
                .min()
                .unwrap_or(0);
            let hint =
                format!("name tasks to send them anyway, as in `ct rerun {reference}_{first}`");
            return Err(Error::new(ErrorKind::NoJob, message).hint(hint));
        }
        Ok(indexes)
    }

    fn warn_of_other_live_tries(&mut self, job: &PastJob, point: Option<&PointRecord>) {
        let others = point
            .iter()
            .flat_map(|point| &point.tries)
            .filter(|sent| sent.key() != job.submission.key() && sent.details.array.is_none());
        for sent in others {
            let queue = self
                .facts
                .surveys
                .get(&sent.spec.host)
                .map(Survey::listed_jobs)
                .unwrap_or_default();
            if queue
                .iter()
                .any(|row| row.belongs_to(&sent.key()) && row.state.is_live())
            {
                self.warn(format!(
                    "{} is a live try of the same point, so there will be two of it",
                    sent.reference()
                ));
            }
        }
    }

    fn warn_of_live_rows(&mut self, job: &PastJob) {
        if self.is_move() {
            return;
        }
        let host = &job.reference.host;
        for row in job.rows.iter().filter(|row| row.state.is_live()) {
            self.warn(format!(
                "{host}:{} is still {}, so there will be two of it",
                row.id, row.state
            ));
        }
    }

    pub(super) fn warn(&mut self, message: String) {
        self.plan.warnings.push(Error::warning(message));
    }
}
