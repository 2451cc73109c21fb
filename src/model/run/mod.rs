//! What is stored of a run. A run is what users call one, as in `@lr`: reruns, moves and wider grids
//! add steps to it, and its steps alone say what was sent.

pub mod attempt;
pub mod ids;
pub mod invocation;
mod merging;
pub mod moves;
pub mod outbox;
pub mod pin;
pub mod point;
pub mod spec;
pub mod step;
pub mod submission;
pub mod values;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::attempt::OpenAttempt;
use self::ids::{CommandKey, PointId, RunId, SendNumber};
use self::invocation::Invocation;
use self::moves::{Hold, OldJobs};
use self::point::Points;
use self::step::{Need, Step, StepState};
use self::submission::Submission;
use crate::model::names::Host;
use crate::model::reference::NamedJob;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    /// That of its last command. The run with the highest is `@last`.
    pub number: SendNumber,
    /// `--max`, which holds for later commands too.
    pub max: Option<u32>,
    /// The clusters that its points may go to, if ct is to choose among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spread_over: Vec<Host>,
    /// Those that have not ended, the oldest first.
    pub commands: Vec<Invocation>,
    pub steps: Vec<Step>,
    pub old_jobs: OldJobs,
}

/// A job of the history, with the jobs that it was to run after.
pub struct PastJob {
    pub submission: Submission,
    pub parents: Vec<NamedJob>,
    pub typed_args: Vec<String>,
}

impl Run {
    pub fn new(id: RunId) -> Self {
        Self {
            id,
            number: SendNumber::default(),
            max: None,
            spread_over: Vec::new(),
            commands: Vec::new(),
            steps: Vec::new(),
            old_jobs: OldJobs::default(),
        }
    }

    pub fn points(&self) -> Points<'_> {
        Points::of(&self.steps)
    }

    pub fn is_spread(&self) -> bool {
        !self.spread_over.is_empty()
    }

    /// Then each cluster's jobs count against what another may get.
    pub fn has_shared_max(&self) -> bool {
        self.is_spread() && self.max.is_some()
    }

    pub fn newest_tries(&self) -> Vec<NamedJob> {
        let points = self.points();
        let tries = points.iter().flat_map(|point| point.tries());
        tries.map(|tried| tried.job).collect()
    }

    /// Of all its tries, in the order in which they were planned.
    pub fn jobs(&self) -> impl DoubleEndedIterator<Item = NamedJob> {
        self.steps.iter().filter_map(Step::job)
    }

    pub fn last_sent_at(&self) -> Option<Timestamp> {
        let of_jobs = self.steps.iter().filter_map(Step::sent).map(|sent| sent.at);
        of_jobs
            .chain(self.commands.iter().map(|command| command.typed_at))
            .max()
    }

    pub fn step_of(&self, job: &NamedJob) -> Option<&Step> {
        self.steps.iter().find(|step| step.has_made(job))
    }

    /// The newest tries of what `job` did, if it is of this run.
    pub fn tries_in_place_of(&self, job: &NamedJob) -> Option<Vec<NamedJob>> {
        let tasks = job.reference.id.tasks();
        let mut jobs = Vec::new();
        for tried in self.points().get(&self.step_of(job)?.point)?.tries() {
            if tasks.is_empty() {
                jobs.push(tried.job);
            } else {
                jobs.extend(tried.part_within(&tasks));
            }
        }
        Some(jobs)
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = OpenAttempt<'_>> {
        self.steps.iter().filter_map(Step::unconfirmed)
    }

    pub fn count_points_without_job(&self) -> usize {
        let points = self.points();
        points.iter().filter(|point| point.lacks_a_job()).count()
    }

    /// The commands that were interrupted, the newest first.
    pub fn interrupted(&self, now: Timestamp) -> impl Iterator<Item = &Invocation> {
        let commands = self.commands.iter().rev();
        commands.filter(move |command| command.is_resumable(now))
    }

    /// Where a send is not confirmed, or a move is not finished.
    pub fn hosts_in_doubt(&self) -> BTreeSet<Host> {
        let sending = self.unconfirmed().map(|open| open.host());
        let moving = self.old_jobs.all().map(|job| &job.reference.host);
        sending.chain(moving).cloned().collect()
    }

    pub fn is_unfinished(&self, now: Timestamp) -> bool {
        self.interrupted(now).next().is_some() || !self.hosts_in_doubt().is_empty()
    }

    /// `step` takes the place of what was planned for the same work and never sent.
    pub fn add(&mut self, step: Step) {
        let mut place = None;
        for position in (0..self.steps.len()).rev() {
            let old = &mut self.steps[position];
            if !old.is_unsent() || !old.overlaps(&step) {
                continue;
            }
            if let Some(rest) = old.tasks_without(&step) {
                old.tasks = Some(rest);
                continue;
            }
            // A point's first step gives it its place in the run's table.
            let is_only_step = self
                .steps
                .iter()
                .filter(|own| own.point == step.point)
                .count()
                == 1;
            self.steps.remove(position);
            place = is_only_step.then_some(position);
        }
        self.steps.insert(place.unwrap_or(self.steps.len()), step);
    }

    /// Takes in a job that was sent outside of it. Jobs that are the same in every way share a point.
    pub fn adopt(&mut self, job: PastJob) {
        let spec = &job.submission.spec;
        let needs: Vec<_> = job.parents.into_iter().map(Need::Job).collect();
        let is_same = |step: &&Step| step.spec == *spec && step.needs == needs;
        let point = match self.steps.iter().find(is_same) {
            Some(step) => step.point.clone(),
            None => PointId::first_free(&spec.path, &spec.args, &spec.env, |id| self.has_point(id)),
        };
        self.steps.push(Step {
            needs,
            typed_args: job.typed_args,
            ..Step::of_submission(point, job.submission)
        });
    }

    pub fn has_point(&self, id: &PointId) -> bool {
        self.steps.iter().any(|step| step.point == *id)
    }

    /// A command that is repeated keeps the points that it had.
    pub fn begin(&mut self, mut command: Invocation, number: SendNumber) {
        let key = command.key.clone();
        command.since = number;
        for earlier in self.commands.extract_if(.., |earlier| earlier.key == key) {
            if earlier.is_repeated_by(&command) && earlier.is_resumable(command.typed_at) {
                command.points.extend(earlier.points);
                command.since = earlier.since;
            }
        }
        self.commands.push(command);
        self.number = number;
    }

    /// For a command whose steps have each had their turn. It also ends the commands whose work it
    /// has finished.
    pub fn end(&mut self, key: &CommandKey) {
        let Some(position) = self.commands.iter().position(|own| own.key == *key) else {
            return;
        };
        let points = self.commands.remove(position).points;
        let not_sent = self.steps.iter().filter(|step| step.sent().is_none());
        let unfinished: BTreeSet<_> = not_sent.map(|step| step.point.clone()).collect();
        self.commands.retain(|other| {
            other.points.is_disjoint(&points) || !other.points.is_disjoint(&unfinished)
        });
    }

    /// Removes these of its unsent steps.
    pub fn call_off(&mut self, is_meant: impl Fn(&Step) -> bool) {
        self.steps
            .retain(|step| !step.is_unsent() || !is_meant(step));
    }

    /// For `ct kill`: nothing more is to be sent.
    pub fn give_up(&mut self) {
        self.call_off(|_| true);
        self.commands.clear();
    }

    pub fn holds_to_release(&self) -> Vec<Hold> {
        self.old_jobs.to_release(&self.steps)
    }

    /// Confirms the attempts that made `submissions`.
    pub fn mark_sent(&mut self, submissions: &[Submission]) {
        let mut by_token = HashMap::new();
        for sent in submissions {
            by_token.insert(sent.job.token.as_ref(), &sent.job);
        }
        let mut of_others = Vec::new();
        for step in &mut self.steps {
            if let Some(open) = step.unconfirmed()
                && let Some(&job) = by_token.get(&Some(open.token()))
            {
                step.state = StepState::Sent(Box::new(job.clone()));
                of_others.extend(step.is_of_other_machine().then(|| step.clone()));
            }
        }
        self.make_way_for(&of_others);
        self.old_jobs.update(&mut self.steps);
    }

    /// Confirms the attempts that are known to have made no job.
    pub fn mark_unsent(&mut self, made_no_job: impl Fn(OpenAttempt) -> bool) {
        self.steps.retain_mut(|step| {
            if !step.unconfirmed().is_some_and(&made_no_job) {
                return true;
            }
            let is_due_here = !step.is_of_other_machine() && !step.is_superseded;
            step.state = StepState::Unsent;
            is_due_here
        });
    }
}
