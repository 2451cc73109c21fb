//! The jobs of `ct run`, which are made from files.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::facts::Facts;
use super::job::{Place, PlannedJob};
use super::points::{SweepKind, WantedPoint};
use super::request::{FileWork, Pinning, Request};
use super::select::{Due, DueSteps, Why};
use crate::model::error::{Error, Result};
use crate::model::run::point::Point;
use crate::model::run::spec::{Defaults, JobSpec, OtherSettings};
use crate::model::run::step::{Need, Step};
use crate::model::run::values;

pub(super) struct FilePlanner<'a> {
    pub request: &'a Request,
    pub work: &'a FileWork,
    pub facts: &'a Facts<'a>,
}

impl FilePlanner<'_> {
    /// Under `run all`, a file that cannot be sent costs only itself, and adds to `errors`.
    pub fn jobs(&self, selection: &DueSteps, errors: &mut Vec<Error>) -> Result<Vec<PlannedJob>> {
        let points = self.request.run.points();
        let due = selection
            .due
            .iter()
            .into_group_map_by(|due| &due.step.point);
        let mut not_asked = selection.unconfirmed.clone();
        for left in selection
            .left_alone
            .iter()
            .filter(|left| left.why == Why::NotAsked)
        {
            not_asked.push(&left.tried.step.point);
        }
        let mut jobs = Vec::new();
        for wanted in &self.work.points {
            let due = due.get(&wanted.id).map_or(&[][..], Vec::as_slice);
            if due.is_empty() && not_asked.contains(&&wanted.id) {
                continue;
            }
            match self.jobs_for(wanted, points.get(&wanted.id), due) {
                Ok(own) => jobs.extend(own),
                Err(error) if self.work.kind == SweepKind::NewFiles => errors.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok(jobs)
    }

    fn jobs_for(
        &self,
        wanted: &WantedPoint,
        point: Option<&Point>,
        due: &[&Due],
    ) -> Result<Vec<PlannedJob>> {
        let mut job = self.whole_job(wanted)?;
        let Some(point) = point else {
            self.add_typed_needs(&mut job, wanted);
            return Ok(vec![job]);
        };
        let command = self.request.command.as_ref();
        if !command.is_some_and(|command| command.is_again) {
            job.take_needs_of(point.newest, false);
        }
        self.add_typed_needs(&mut job, wanted);
        job.step.repeats = point.last_sent().and_then(Step::job);

        let is_whole = |due: &&Due| due.tasks.is_empty() || job.step.tasks.is_none();
        if wanted.is_new || due.iter().any(is_whole) {
            return Ok(vec![job]);
        }
        let tasks = tasks_to_send(&job.step, point, due);
        if tasks.is_empty() {
            return Ok(Vec::new());
        }
        Ok(job.for_tasks(&tasks))
    }

    fn whole_job(&self, wanted: &WantedPoint) -> Result<PlannedJob> {
        let origin = self.facts.origin;
        let settings = &self.request.settings;
        let is_pinned = match self.work.pinning {
            _ if origin.is_snapshot => true,
            Pinning::AsConfigured => self.facts.pin_setting == Some(true),
            Pinning::Always => true,
            Pinning::Never => false,
        };
        let file = &wanted.file;
        let spec = JobSpec {
            host: file.key.host.clone(),
            path: file.key.path.clone(),
            commit: origin.commit.clone(),
            sha256: Some(file.sha256.clone()),
            branch: Some(origin.branch.clone()),
            pinned: is_pinned,
            pin_is_automatic: false,
            passed_env: settings.passed_env.clone(),
            of_other_machine: OtherSettings::default(),
            options: values::fill_options(&settings.options, &wanted.values),
            args: wanted.args.clone(),
            run_name: self.request.run.id.name().cloned(),
            continues: settings.continues.unwrap_or(0),
            env: wanted.values.clone(),
            snapshot: origin.is_snapshot,
            defaults: Defaults::default(),
        };
        let step = Step {
            typed_args: self.work.args.clone(),
            typed_options: Some(settings.options.clone()),
            is_for_new_file: self.work.kind == SweepKind::NewFiles && !origin.is_snapshot,
            ..Step::new(wanted.id.clone(), spec)
        };
        let place = if is_pinned {
            Place::Pin
        } else {
            Place::MovedClone
        };
        let script = self.facts.commits.script_of(&origin.commit, file);
        let script = script.map_err(|error| error.on(&file.key.host))?;
        PlannedJob::new(step, place, &script, self.facts)
    }

    /// They replace earlier ones of their kind. In a chain only the first link gets `--after`.
    fn add_typed_needs(&self, job: &mut PlannedJob, wanted: &WantedPoint) {
        let after = self.request.after();
        if !after.is_empty() {
            job.drop_needs(|need| matches!(need, Need::Job(_)));
        }
        if self.work.kind == SweepKind::Chain {
            job.drop_needs(|need| matches!(need, Need::Point(_)));
        }
        let needs = &mut job.step.needs;
        match wanted.follows {
            Some(position) => needs.push(Need::Point(self.work.points[position].id.clone())),
            None => needs.extend(after.iter().cloned().map(Need::Job)),
        }
    }
}

/// Of the array that `step` is, those that are due and those that the point has never had.
fn tasks_to_send(step: &Step, point: &Point, due: &[&Due]) -> BTreeSet<u32> {
    let mut tasks = step.indexes();
    for earlier in &point.steps {
        if earlier.tasks.is_none() {
            tasks.clear();
        }
        tasks = &tasks - &earlier.indexes();
    }
    for due in due {
        tasks.extend(due.tasks.intersection(&step.indexes()));
    }
    tasks
}
