//! What `@lr` and `@last` stand for: the points of a run, through all the commands that send them.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::run::{Need, Run, RunNumber, Step, StepId};
use super::spec::{JobSpec, PointKey};
use super::submission::Submission;
use crate::model::names::{Host, RunName, Token};
use crate::model::reference::{JobKey, JobRef};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExperimentId {
    Named(RunName),
    Unnamed(Token),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Experiment {
    pub id: ExperimentId,
    /// `--max`, which holds for later commands too.
    pub max: Option<u32>,
    /// Parents come before their children.
    pub points: Vec<PointRecord>,
}

/// Stays with a point when a rerun gives it other arguments or another host.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PointId {
    pub key: PointKey,
    /// A chain may come back to a point.
    pub occurrence: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PointRecord {
    pub id: PointId,
    /// The points that must succeed first, and the other jobs.
    pub needs: Vec<PointId>,
    pub after: Vec<JobId>,
    /// Oldest first.
    jobs: Vec<JobKey>,
    /// What is yet to be sent for it. Whichever run from `due_since` on sends that, it counts.
    pub due: Vec<JobSpec>,
    due_since: RunNumber,
    /// What the history has of `jobs`.
    #[serde(skip)]
    pub tries: Vec<Submission>,
    /// It is not known whether its last attempt made a job.
    #[serde(skip)]
    pub is_unconfirmed: bool,
    /// The present rows of its newest try, once its host has answered.
    #[serde(skip)]
    pub rows: Vec<Job>,
}

/// A try, or of an array the tasks that no later try has.
pub struct CurrentPart<'a> {
    pub reference: JobRef,
    pub submission: &'a Submission,
}

impl Experiment {
    pub fn new(id: ExperimentId) -> Self {
        Self {
            id,
            max: None,
            points: Vec::new(),
        }
    }

    /// For a job that was sent before ct kept its runs.
    pub fn of_one_job(sent: Submission) -> Self {
        let mut point = PointRecord::new(PointId {
            key: sent.spec.point_key(),
            occurrence: 0,
        });
        point.add_try(sent);
        Self {
            points: vec![point],
            ..Self::new(ExperimentId::unnamed())
        }
    }

    pub fn name(&self) -> Option<&RunName> {
        match &self.id {
            ExperimentId::Named(name) => Some(name),
            ExperimentId::Unnamed(_) => None,
        }
    }

    /// The newest try of each point.
    pub fn references(&self) -> Vec<JobRef> {
        self.points
            .iter()
            .flat_map(PointRecord::current_parts)
            .map(|part| part.reference)
            .collect()
    }

    pub fn jobs(&self) -> impl Iterator<Item = &JobKey> {
        self.points.iter().flat_map(|point| &point.jobs)
    }

    pub fn due_points(&self) -> impl Iterator<Item = &PointRecord> {
        self.points.iter().filter(|point| !point.due.is_empty())
    }

    pub fn due_since(&self) -> Option<RunNumber> {
        self.due_points().map(|point| point.due_since).min()
    }

    pub fn point(&self, id: &PointId) -> Option<&PointRecord> {
        self.points.iter().find(|point| point.id == *id)
    }

    pub fn point_with_job(&self, host: &Host, number: JobNumber) -> Option<&PointRecord> {
        self.points.iter().find(|point| {
            point
                .jobs
                .iter()
                .any(|job| job.host == *host && job.number == number)
        })
    }

    /// Gives each point its tries: `known` has those that it lists, and `later` may have what was due.
    pub fn fill_in(
        &mut self,
        mut known: HashMap<JobKey, Submission>,
        later: Vec<Submission>,
        unconfirmed: &[&JobSpec],
    ) {
        let mut candidates: HashMap<PointKey, Vec<Submission>> = HashMap::new();
        for sent in later
            .into_iter()
            .filter(|sent| !known.contains_key(&sent.key()))
        {
            candidates
                .entry(sent.spec.point_key())
                .or_default()
                .push(sent);
        }
        let unconfirmed: BTreeSet<_> = unconfirmed
            .iter()
            .map(|spec| (&spec.host, spec.point_key()))
            .collect();
        for point in &mut self.points {
            point.tries = point
                .jobs
                .iter()
                .filter_map(|job| known.remove(job))
                .collect();
            point.take_what_was_sent(&mut candidates);
            point.is_unconfirmed = point
                .due
                .iter()
                .any(|spec| unconfirmed.contains(&(&spec.host, spec.point_key())));
        }
    }

    /// Makes the steps of `run` due, before any of them is sent.
    pub fn take_run(&mut self, run: &Run) {
        let mut positions: HashMap<_, _> = self
            .points
            .iter()
            .map(|point| point.id.clone())
            .zip(0..)
            .collect();
        let mut points_of_steps = HashMap::new();
        let mut renewed = BTreeSet::new();
        for step in &run.steps {
            let Some(id) = &step.point else {
                continue;
            };
            let position = match positions.get(id) {
                Some(&position) => position,
                None => self.add_point(id, step, &points_of_steps),
            };
            positions.insert(id.clone(), position);
            points_of_steps.insert(step.id, id);
            let point = &mut self.points[position];
            if renewed.insert(position) {
                point.due.clear();
                point.due_since = run.number;
            }
            point.take_step(step);
        }
    }

    /// Returns how many points were due.
    pub fn drop_due(&mut self) -> usize {
        let mut dropped = 0;
        for point in self
            .points
            .iter_mut()
            .filter(|point| !point.due.is_empty() && !point.is_unconfirmed)
        {
            point.due.clear();
            dropped += 1;
        }
        self.points
            .retain(|point| !point.jobs.is_empty() || !point.due.is_empty());
        dropped
    }

    fn add_point(
        &mut self,
        id: &PointId,
        step: &Step,
        points_of_steps: &HashMap<StepId, &PointId>,
    ) -> usize {
        let mut point = PointRecord::new(id.clone());
        for need in &step.needs {
            match need {
                Need::Step(parent) => point
                    .needs
                    .extend(points_of_steps.get(parent).copied().cloned()),
                Need::Job(job) => match self.point_with_job(&step.spec.host, job.number) {
                    Some(parent) => point.needs.push(parent.id.clone()),
                    None => point.after.push(job.clone()),
                },
            }
        }
        self.points.push(point);
        self.points.len() - 1
    }
}

impl PointRecord {
    fn new(id: PointId) -> Self {
        Self {
            id,
            needs: Vec::new(),
            after: Vec::new(),
            jobs: Vec::new(),
            due: Vec::new(),
            due_since: RunNumber::default(),
            tries: Vec::new(),
            is_unconfirmed: false,
            rows: Vec::new(),
        }
    }

    /// `None` only if the history has lost its jobs.
    pub fn spec(&self) -> Option<&JobSpec> {
        self.tries
            .last()
            .map(|sent| &sent.spec)
            .or(self.due.first())
    }

    /// Oldest first.
    pub fn current_parts(&self) -> Vec<CurrentPart<'_>> {
        let mut parts = Vec::new();
        let mut tried_later = BTreeSet::new();
        for submission in self.tries.iter().rev() {
            let tasks = submission.as_job().id.tasks();
            let own = &tasks - &tried_later;
            if parts.is_empty() || own.len() == tasks.len() && !tasks.is_empty() {
                parts.push(CurrentPart {
                    reference: submission.reference(),
                    submission,
                });
            } else if let Some(id) = JobId::of_tasks(submission.id.number, &own) {
                parts.push(CurrentPart {
                    reference: JobRef::new(&submission.spec.host, &id),
                    submission,
                });
            }
            if tasks.is_empty() {
                break;
            }
            tried_later.extend(tasks);
        }
        parts.reverse();
        parts
    }

    fn add_try(&mut self, sent: Submission) {
        self.jobs.push(sent.key());
        self.tries.push(sent);
    }

    fn take_what_was_sent(&mut self, candidates: &mut HashMap<PointKey, Vec<Submission>>) {
        for spec in std::mem::take(&mut self.due) {
            let alike = candidates.entry(spec.point_key()).or_default();
            match alike
                .iter()
                .position(|sent| sent.spec.host == spec.host && sent.run >= Some(self.due_since))
            {
                Some(position) => self.add_try(alike.remove(position)),
                None => self.due.push(spec),
            }
        }
    }

    fn take_step(&mut self, step: &Step) {
        match step.sent_as() {
            Some(job) if self.jobs.contains(job) => {}
            Some(job) => self.jobs.push(job.clone()),
            None => self.due.push(step.spec.clone()),
        }
    }
}

impl ExperimentId {
    pub fn unnamed() -> Self {
        Self::Unnamed(Token::random())
    }
}

/// A user can reach one with no name only while it is the newest.
impl fmt::Display for ExperimentId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Named(name) => write!(out, "@{name}"),
            Self::Unnamed(_) => out.write_str("@last"),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::plan::samples::submission;

    #[test]
    fn a_point_means_the_newest_try_of_each_task() {
        for (tries, expected) in [
            ("1 2", "h:2"),
            ("1_[1-5] 2_[2,4]", "h:1_[1,3,5] h:2"),
            ("1_[1-3] 2_[1-3]", "h:2"),
            ("1_[1-3] 2_[2] 3_[3] 4_[2]", "h:1_1 h:3 h:4"),
        ] {
            let mut tries = tries.split(' ').map(|id| submission(id, "a"));
            let mut experiment = Experiment::of_one_job(tries.next().unwrap());
            tries.for_each(|sent| experiment.points[0].add_try(sent));
            assert_eq!(experiment.references().iter().join(" "), expected);
        }
    }
}
