//! From what each step needs to the jobs that it waits for.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use super::job::{Parent, PlannedJob};
use super::request::Request;
use super::select::part_with;
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::point::{Point, Points};
use crate::model::run::step::{Need, Step};
use crate::model::track::states::JobStates;
use crate::model::words::pasteable;

pub(super) struct ParentFinder<'a> {
    run: &'a Run,
    points: Points<'a>,
    point_of_job: HashMap<NamedJob, &'a PointId>,
    states: &'a JobStates,
    /// Of the command's own `--after`, which means just these jobs.
    after: &'a [NamedJob],
    /// It is no late send, for which nobody has looked at what failed.
    is_typed: bool,
}

/// Why a need cannot be met.
enum Obstacle {
    /// The parent is yet to be sent, or may be on its way.
    NotSent,
    /// The run has no such point, since it was never sent.
    Missing,
    /// With its state.
    DidNotSucceed(NamedJob, String),
    OnOtherCluster(NamedJob),
}

/// The jobs of the plan that come before the one in question, by point.
pub(super) type Earlier<'a> = HashMap<&'a PointId, Vec<&'a PlannedJob>>;

impl<'a> ParentFinder<'a> {
    pub fn new(request: &'a Request, states: &'a JobStates) -> Self {
        let run = &request.run;
        let mut point_of_job = HashMap::new();
        for step in &run.steps {
            point_of_job.extend(step.job().map(|job| (job, &step.point)));
        }
        Self {
            run,
            points: run.points(),
            point_of_job,
            states,
            after: request.after(),
            is_typed: request.command.is_some(),
        }
    }

    /// Parents before their children, and otherwise as they are.
    pub fn in_order(&mut self, jobs: Vec<PlannedJob>) -> Vec<PlannedJob> {
        let mut left = jobs;
        let mut ordered = Vec::new();
        while !left.is_empty() {
            let mut counts = left.iter().map(|job| job.step.point.clone()).counts();
            let count_before = ordered.len();
            for job in std::mem::take(&mut left) {
                let is_left = |id: &PointId| counts.get(id).is_some_and(|count| *count > 0);
                if self.needed_points(&job.step).any(is_left) {
                    left.push(job);
                } else {
                    counts
                        .entry(job.step.point.clone())
                        .and_modify(|count| *count -= 1);
                    ordered.push(job);
                }
            }
            if ordered.len() == count_before {
                self.break_cycle(&mut left);
            }
        }
        ordered
    }

    /// Later commands have made points need each other. A job that `--after` named then stands only
    /// for itself, and if that is not enough, the first of `jobs` stops needing the others.
    fn break_cycle(&mut self, jobs: &mut [PlannedJob]) {
        let points: HashSet<_> = jobs.iter().map(|job| job.step.point.clone()).collect();
        let count_before = self.point_of_job.len();
        self.point_of_job.retain(|_, id| !points.contains(id));
        if self.point_of_job.len() == count_before {
            jobs[0].drop_needs(|need| matches!(need, Need::Point(id) if points.contains(id)));
        }
    }

    /// Gives the command's `--after` to the jobs that follow no other of the plan.
    pub fn add_after_to_first_jobs(&self, jobs: &mut [PlannedJob]) {
        let planned: HashSet<_> = jobs.iter().map(|job| job.step.point.clone()).collect();
        for job in jobs {
            if !self.needed_points(&job.step).any(|id| planned.contains(id)) {
                let needs = self.after.iter().cloned().map(Need::Job);
                job.step.needs.extend(needs);
            }
        }
    }

    /// `job` with its parents. A need that it may waive is kept if it can be met.
    pub fn with_parents(
        &self,
        job: &PlannedJob,
        earlier: &Earlier,
        warnings: &mut Vec<Warning>,
    ) -> Result<PlannedJob> {
        let step = &job.step;
        let mut job = job.clone();
        let is_waivable = |need: &mut Need| self.is_typed && self.is_earlier_round(need, step);
        let mut waivable: Vec<_> = job.step.needs.extract_if(.., is_waivable).collect();
        waivable.extend(
            job.step
                .waived
                .drain(..)
                .filter(|need| !step.needs.contains(need)),
        );
        for need in &job.step.needs {
            let parents = self.meet(need, step, earlier);
            job.parents
                .extend(parents.map_err(|obstacle| self.error(step, &obstacle))?);
        }
        for need in &waivable {
            match self.meet(need, step, earlier) {
                Ok(parents) => {
                    job.parents.extend(parents);
                    job.step.needs.push(need.clone());
                }
                Err(obstacle @ (Obstacle::NotSent | Obstacle::OnOtherCluster(_))) => {
                    return Err(self.error(step, &obstacle));
                }
                Err(obstacle) => {
                    warnings.push(waiver(step, &obstacle));
                    job.step.waived.push(need.clone());
                }
            }
        }
        job.parents = job.parents.into_iter().unique().collect();
        Ok(job)
    }

    fn needed_points<'s>(&'s self, step: &'s Step) -> impl Iterator<Item = &'s PointId> {
        let needs = step.needs.iter().chain(&step.waived);
        needs.filter_map(|need| self.point_of(need, step))
    }

    /// A job of the run that an earlier command named stands for its point, and so for later tries too.
    fn point_of<'s>(&'s self, need: &'s Need, step: &Step) -> Option<&'s PointId> {
        match need {
            Need::Point(id) => (*id != step.point).then_some(id),
            Need::Job(job) if self.after.contains(job) || self.is_earlier_round(need, step) => None,
            Need::Job(job) => self.point_of_job.get(job).copied(),
        }
    }

    /// Whether an earlier command had `step` wait for a try of its own point, or of a later link of
    /// its chain. If that has failed, only this round can take its place.
    fn is_earlier_round(&self, need: &Need, step: &Step) -> bool {
        let point = match need {
            Need::Job(job) if !self.after.contains(job) => self.point_of_job.get(job),
            _ => None,
        };
        let link_before = |id: &&PointId| {
            let step = self.points.get(id)?.newest;
            step.needs
                .iter()
                .chain(&step.waived)
                .find_map(|need| match need {
                    Need::Point(id) => Some(id),
                    Need::Job(_) => None,
                })
        };
        let links = std::iter::successors(point.copied(), link_before);
        links.take(self.run.steps.len()).any(|id| *id == step.point)
    }

    fn meet(&self, need: &Need, step: &Step, earlier: &Earlier) -> Result<Vec<Parent>, Obstacle> {
        if let Some(id) = self.point_of(need, step) {
            let planned = earlier.get(id).map_or(&[][..], Vec::as_slice);
            return self.follow_point(self.points.get(id), planned, step);
        }
        let Need::Job(job) = need else {
            return Ok(Vec::new());
        };
        let later = self.states.later_tries.get(job);
        let later = later.filter(|_| !self.after.contains(job));
        let mut parents = Vec::new();
        for job in later.map_or(std::slice::from_ref(job), Vec::as_slice) {
            parents.extend(self.follow_job(job, &BTreeSet::new(), step)?);
        }
        Ok(parents)
    }

    /// Of an array, some tasks may be `planned` while others have their jobs.
    fn follow_point(
        &self,
        point: Option<&Point>,
        planned: &[&PlannedJob],
        step: &Step,
    ) -> Result<Vec<Parent>, Obstacle> {
        if planned
            .iter()
            .any(|job| job.step.spec.host != step.spec.host)
        {
            return Err(Obstacle::NotSent);
        }
        let mut parents: Vec<_> = planned
            .iter()
            .map(|job| Parent::Planned(job.index))
            .collect();
        if planned.iter().any(|job| job.step.tasks.is_none()) {
            return Ok(parents);
        }
        let Some(point) = point else {
            return if parents.is_empty() {
                Err(Obstacle::Missing)
            } else {
                Ok(parents)
            };
        };
        let tasks: BTreeSet<_> = planned.iter().flat_map(|job| job.step.indexes()).collect();
        let is_planned = |other: &Step| !tasks.is_empty() && other.indexes().is_subset(&tasks);
        let mut unsent = point.unsent().filter(|other| other.replaces.is_none());
        if point.is_unconfirmed() || unsent.any(|other| !is_planned(other)) {
            return Err(Obstacle::NotSent);
        }
        for tried in point.tries().iter().filter(|tried| !is_planned(tried.step)) {
            parents.extend(self.follow_job(&tried.job, &tasks, step)?);
        }
        Ok(parents)
    }

    /// `None` if it has completed. Its `replaced` tasks do not count.
    fn follow_job(
        &self,
        job: &NamedJob,
        replaced: &BTreeSet<u32>,
        step: &Step,
    ) -> Result<Option<Parent>, Obstacle> {
        let mut job = job.clone();
        if let Some(mut rows) = self.states.rows_of(&job).filter(|rows| !rows.is_empty()) {
            let count_before = rows.len();
            rows.retain(|row| !row.id.is_array() || !row.id.tasks().is_subset(replaced));
            let is_whole = rows.len() == count_before;
            rows.retain(|row| !row.state.has_completed());
            if let Some(row) = rows.iter().find(|row| !row.state.is_live()) {
                let state = row.state.to_string();
                return Err(Obstacle::DidNotSucceed(job.part(row.id.plain()), state));
            }
            match part_with(&job, &rows) {
                None => return Ok(None),
                Some(live) if !is_whole => job = live,
                Some(_) => {}
            }
        }
        if job.reference.host != step.spec.host {
            return Err(Obstacle::OnOtherCluster(job));
        }
        Ok(Some(Parent::Job(job)))
    }

    fn error(&self, step: &Step, obstacle: &Obstacle) -> Error {
        let not_sent = |why: String| {
            let message = format!("{} was not sent: {why}", step.spec.label());
            Error::new(ErrorKind::Dependency, message).on(&step.spec.host)
        };
        match obstacle {
            Obstacle::NotSent | Obstacle::Missing => {
                not_sent("the job before it in the chain was not sent".to_owned())
            }
            Obstacle::DidNotSucceed(job, state) => {
                let error = not_sent(format!("it was to run after {job}, whose state is {state}"));
                error.hint(way_past(job, self.run))
            }
            Obstacle::OnOtherCluster(job) if self.after.contains(job) => {
                let error = not_sent(format!("it cannot wait for {job} on another cluster"));
                error.hint(format!(
                    "run `ct wait {}`, and then the command without --after",
                    pasteable(job)
                ))
            }
            Obstacle::OnOtherCluster(job) => {
                let error = not_sent(format!("it cannot wait for {job} on another cluster"));
                error.hint(format!("try again after `ct wait {}`", pasteable(job)))
            }
        }
    }
}

/// What to do about a parent that did not succeed.
pub fn way_past(parent: &NamedJob, run: &Run) -> String {
    let id = &run.id;
    if parent.token.is_none() {
        return format!("`ct rerun {id} --after REF` waits for another job in its place");
    }
    format!(
        "`ct rerun {}` sends that again, and `ct rerun {id}` then follows it",
        pasteable(parent)
    )
}

fn waiver(step: &Step, obstacle: &Obstacle) -> Warning {
    let child = match &step.repeats {
        Some(job) => job.to_string(),
        None => step.spec.label(),
    };
    let Obstacle::DidNotSucceed(parent, _) = obstacle else {
        return Error::warning(format!(
            "{child} will not wait for the job before it in its chain"
        ));
    };
    let warning = Error::warning(format!(
        "{child} was to run after {parent}, and will not wait for it now"
    ));
    match &step.repeats {
        Some(job) => warning.hint(format!(
            "`ct rerun {} {}` keeps their order",
            pasteable(parent),
            pasteable(job)
        )),
        None => warning,
    }
}
