//! From a request and the facts to a plan.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;

use super::decision::{ExistingJob, Plan};
use super::facts::Facts;
use super::files::FilePlanner;
use super::job::{JobIndex, Place, PlannedJob};
use super::own_code::CodeKeeper;
use super::parents::{Earlier, ParentFinder};
use super::points::SweepKind;
use super::request::{FileWork, Request, RerunWork, Work};
use super::rerun::RerunPlanner;
use super::select::{Due, DueSteps, Why, select};
use super::{lanes, logs, moving};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::log_pattern;

/// Fails only if the request as a whole cannot be met.
pub fn plan(request: &Request, facts: &Facts) -> Result<Plan> {
    let mut selection = select(&request.run, facts.states, &request.policy);
    if matches!(request.work, Work::Steps(_)) {
        let sent = selection
            .due
            .extract_if(.., |due| facts.ledger_has_sent(due.step));
        selection.needless.extend(sent.map(|due| due.step));
    }
    let mut planner = Planner {
        request,
        facts,
        plan: Plan::empty(request.run.clone()),
    };
    planner.note_what_stays(&selection);
    match &request.work {
        Work::Files(work) => planner.add_files(work, &selection)?,
        Work::Steps(work) => planner.add_steps(work, &selection.due)?,
    }
    logs::give_each_job_its_own(&mut planner.plan);
    planner.leave_out_misplaced_logs();
    planner.leave_out_what_may_be_sent();
    planner.postpone_for_unusable_hosts();
    planner.keep_each_job_s_code();
    planner.find_parents();
    planner.warn_of_live_tries();
    planner.assign_lanes()?;
    Ok(planner.plan)
}

struct Planner<'a> {
    request: &'a Request,
    facts: &'a Facts<'a>,
    plan: Plan,
}

impl Planner<'_> {
    fn note_what_stays(&mut self, selection: &DueSteps) {
        let plan = &mut self.plan;
        plan.command = self.request.command.clone();
        plan.allows_dirty = self.request.settings.allows_dirty;
        plan.is_balanced = self.request.settings.is_balanced;
        plan.errors = selection.errors.clone();
        plan.run.call_off(|step| selection.needless.contains(&step));
        plan.is_partial = !selection.unconfirmed.is_empty();
        for left in &selection.left_alone {
            let job = &left.tried.job;
            let rows = self.facts.states.rows_of(job).unwrap_or_default();
            plan.is_partial |= left.why == Why::NotAsked;
            plan.left_alone.push(ExistingJob {
                job: job.clone(),
                step: left.tried.step.clone(),
                why: left.why,
                has_completed: !rows.is_empty() && rows.iter().all(|row| row.state.has_completed()),
            });
        }
    }

    fn add_files(&mut self, work: &FileWork, selection: &DueSteps) -> Result<()> {
        if work.kind == SweepKind::NewFiles && !self.facts.origin.is_snapshot {
            self.plan.is_of_new_files = true;
            self.plan.advance = work.hosts.iter().cloned().collect();
        }
        self.call_off_what_is_no_longer_wanted(work);
        for file in work.points.iter().map(|point| &point.file) {
            let status = self.facts.file_status(file);
            self.plan
                .file_statuses
                .extend(status.map(|status| (file.key.clone(), status)));
        }
        let files = FilePlanner {
            request: self.request,
            work,
            facts: self.facts,
        };
        self.plan.jobs = files.jobs(selection, &mut self.plan.errors)?;
        Ok(())
    }

    /// Since the same command was interrupted, a file or a row of its points may have gone.
    fn call_off_what_is_no_longer_wanted(&mut self, work: &FileWork) {
        let key = self.request.command.as_ref().map(|command| &command.key);
        let mut commands = self.request.run.commands.iter();
        let Some(earlier) = commands.find(|command| Some(&command.key) == key) else {
            return;
        };
        let wanted: HashSet<_> = work.points.iter().map(|point| &point.id).collect();
        self.plan.run.call_off(|step| {
            earlier.points.contains(&step.point)
                && !wanted.contains(&step.point)
                && work.hosts.contains(&step.spec.host)
        });
    }

    /// A job that cannot be sent again costs only itself, unless the command is written wrongly.
    fn add_steps(&mut self, work: &RerunWork, due: &[Due]) -> Result<()> {
        self.plan
            .run
            .call_off(|step| work.new_points.contains(&step.point));
        let reruns = RerunPlanner::new(self.request, work, self.facts, due);
        // The newest try of a point wins, if the user has named several.
        for due in due.iter().rev() {
            match self.jobs_for(&reruns, due) {
                Ok(jobs) => self.add_unless_planned(jobs),
                Err(error) if error.kind == ErrorKind::Usage => return Err(error),
                Err(error) => self.plan.errors.push(error.on(&due.step.spec.host)),
            }
        }
        self.plan.jobs.reverse();
        Ok(())
    }

    fn jobs_for(&self, reruns: &RerunPlanner, due: &Due) -> Result<Vec<PlannedJob>> {
        let states = self.facts.states;
        let destination = self.request.policy.destination(&due.step.point);
        if destination.is_some_and(|host| *host != due.step.spec.host) {
            moving::check(due, states)?;
        }
        let mut jobs = reruns.jobs_for(due)?;
        for job in &mut jobs {
            let old = job.step.replaces.as_ref();
            job.is_old_job_held = old.is_some_and(|old| states.any_row(old, Job::is_held));
        }
        Ok(jobs)
    }

    fn add_unless_planned(&mut self, jobs: Vec<PlannedJob>) {
        for job in jobs.into_iter().rev() {
            let planned = self.plan.jobs.iter().map(|other| &other.step);
            let same: Vec<_> = planned.filter(|other| other.overlaps(&job.step)).collect();
            if same.is_empty() {
                self.plan.jobs.push(job);
                continue;
            }
            let label = job.step.spec.label();
            let message = format!("{label} is named more than once, and is sent once");
            self.plan.warnings.push(Error::warning(message));
            let mut tasks = job.step.indexes();
            for other in same {
                tasks.retain(|task| other.tasks.is_some() && !other.indexes().contains(task));
            }
            if !tasks.is_empty() {
                self.plan.jobs.extend(job.for_tasks(&tasks));
            }
        }
    }

    /// Slurm puts the folder before a relative pattern, and then replaces a `%j` in both.
    fn leave_out_misplaced_logs(&mut self) {
        let is_misplaced = |job: &mut PlannedJob| {
            let survey = self.facts.surveys.get(&job.step.spec.host);
            let mut patterns = job.directives.log_patterns();
            survey.is_some_and(|survey| log_pattern::has_field(&survey.folder))
                && patterns.any(|pattern| !pattern.starts_with('/'))
        };
        for job in self.plan.jobs.extract_if(.., is_misplaced) {
            let spec = job.step.spec;
            let message = format!(
                "{} could not open its log, since Slurm replaces the % in the clone's path",
                spec.path
            );
            let hint = "move the clone to a path without %, or give the log an absolute path";
            let error = Error::new(ErrorKind::Sbatch, message).hint(hint);
            self.plan.errors.push(error.on(&spec.host));
        }
    }

    /// By another run. The user has been told of these as unknown.
    fn leave_out_what_may_be_sent(&mut self) {
        let count_before = self.plan.jobs.len();
        let outbox = self.facts.outbox;
        self.plan
            .jobs
            .retain(|job| !outbox.may_have_sent(&job.step.spec));
        self.plan.is_partial |= self.plan.jobs.len() < count_before;
    }

    fn postpone_for_unusable_hosts(&mut self) {
        let plan = &mut self.plan;
        let mut usable = BTreeSet::new();
        for (host, survey) in self.facts.surveys {
            let runs_in_clone =
                |job: &PlannedJob| job.step.spec.host == *host && job.place != Place::Pin;
            match survey.position.dirty_error(host) {
                Some(error) if !plan.allows_dirty && plan.jobs.iter().any(runs_in_clone) => {
                    plan.errors.push(error);
                }
                _ => drop(usable.insert(host)),
            }
        }
        self.postpone_on(|host| !usable.contains(host));
    }

    fn keep_each_job_s_code(&mut self) {
        for (host, survey) in self.facts.surveys {
            let keeper = CodeKeeper {
                request: self.request,
                facts: self.facts,
                host,
                survey,
            };
            if let Err(error) = keeper.keep(&mut self.plan) {
                self.plan.errors.push(error);
                self.postpone_on(|other| other == host);
            }
        }
    }

    fn postpone_on(&mut self, is_unusable: impl Fn(&Host) -> bool) {
        let plan = &mut self.plan;
        plan.advance.retain(|host| !is_unusable(host));
        let is_stuck = |job: &mut PlannedJob| is_unusable(&job.step.spec.host);
        let stuck: Vec<_> = plan.jobs.extract_if(.., is_stuck).collect();
        plan.is_partial |= !stuck.is_empty();
        for job in stuck {
            self.postpone(job);
        }
    }

    fn postpone(&mut self, job: PlannedJob) {
        let is_new = !self.plan.is_of_new_files && self.request.is_new(&job.step.point);
        if is_new || self.plan.is_balanced && job.step.replaces.is_none() {
            self.plan.postponed.push(job.step);
        }
    }

    /// A job that is left out takes its children with it, and a move takes the move of its parent.
    fn find_parents(&mut self) {
        let mut finder = ParentFinder::new(self.request, self.facts.states);
        let mut jobs = finder.in_order(std::mem::take(&mut self.plan.jobs));
        if matches!(self.request.work, Work::Steps(_)) {
            finder.add_after_to_first_jobs(&mut jobs);
        }
        for (position, job) in jobs.iter_mut().enumerate() {
            job.index = JobIndex(position);
        }
        loop {
            let mut earlier = Earlier::new();
            let mut warnings = Vec::new();
            let mut ready = Vec::new();
            for job in &jobs {
                let checked =
                    moving::check_children(job, &jobs, &self.request.run, self.facts.states)
                        .and_then(|()| finder.with_parents(job, &earlier, &mut warnings));
                match checked {
                    Ok(with_parents) => {
                        ready.push(with_parents);
                        earlier.entry(&job.step.point).or_default().push(job);
                    }
                    Err(error) => {
                        self.plan.errors.push(error);
                        self.postpone(job.clone());
                    }
                }
            }
            if ready.len() == jobs.len() {
                self.plan.jobs = ready;
                return self.plan.warnings.extend(warnings);
            }
            let kept: HashSet<_> = ready.iter().map(|job| job.index).collect();
            jobs.retain(|job| kept.contains(&job.index));
        }
    }

    fn warn_of_live_tries(&mut self) {
        let points = self.request.run.points();
        for job in &self.plan.jobs {
            let earlier = points.get(&job.step.point).map(|point| point.jobs());
            for mut other in earlier.unwrap_or_default() {
                let moved = job.step.replaces.as_ref();
                let mut rows = self.facts.states.rows_of(&other).unwrap_or_default();
                rows.retain(|row| row.state.is_live() && does_work_of(job, row));
                let Some(row) = rows.first() else {
                    continue;
                };
                let shared = &row.id.tasks() & &job.step.indexes();
                let id = JobId::of_tasks(row.id.number, &shared);
                other = other.part(id.unwrap_or(row.id.clone()));
                if !moved.is_some_and(|moved| moved.overlaps(&other)) {
                    let message =
                        format!("{other} is still {}, so there will be two of it", row.state);
                    self.plan.warnings.push(Error::warning(message));
                }
            }
        }
    }

    fn assign_lanes(&mut self) -> Result<()> {
        let run = &self.request.run;
        let Some(max) = run.max else {
            return Ok(());
        };
        let hosts = self.plan.jobs.iter().map(|job| &job.step.spec.host);
        if matches!(self.request.work, Work::Files(_))
            && !run.is_spread()
            && hosts.unique().count() > 1
        {
            let message = "--max works within one cluster, since Slurm keeps the limit";
            return Err(
                Error::usage(message).hint("send to each cluster on its own, or add --spread")
            );
        }
        let shares = lanes::share_out(&self.plan.jobs, max, run, self.facts);
        for (host, _) in shares.iter().filter(|(_, own)| own.is_empty()) {
            self.plan.errors.push(lanes::no_lane_error(run, host));
            self.postpone_on(|other| other == host);
        }
        for (host, survey) in self.facts.surveys {
            let jobs = self.plan.jobs.iter_mut();
            let mut jobs: Vec<_> = jobs.filter(|job| job.step.spec.host == *host).collect();
            let lanes = lanes::assign(&mut jobs, max, shares.get(host), run, host, survey)?;
            self.plan.lanes.insert(host.clone(), lanes);
        }
        Ok(())
    }
}

fn does_work_of(job: &PlannedJob, row: &Job) -> bool {
    job.step.tasks.is_none()
        || !row.id.is_array()
        || !row.id.tasks().is_disjoint(&job.step.indexes())
}
