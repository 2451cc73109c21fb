//! The one place that says what is due of a run. Repeating a command, a wider grid, a rerun and a
//! late send differ only in the [`Policy`].

use std::collections::{BTreeMap, BTreeSet};

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ObjectId};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::{PointId, SendNumber};
use crate::model::run::invocation::Invocation;
use crate::model::run::point::{Point, Points, Try};
use crate::model::run::step::Step;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::spread::placing::Destinations;
use crate::model::track::describe::tally;
use crate::model::track::states::JobStates;

#[derive(Clone, Default)]
pub struct Policy {
    pub wanted: Vec<Wanted>,
    pub resend: Resend,
    pub moves: Moves,
    /// The points of the interrupted commands that it goes on with, and when each command began.
    /// What was sent for them since then counts, even if it has failed.
    pub interrupted: BTreeMap<PointId, SendNumber>,
    /// The code that would be sent, unless that is each job's own.
    pub commit: Option<ObjectId>,
}

#[derive(Clone)]
pub enum Wanted {
    Point(PointId),
    /// Whatever its state. Of an array, the tasks that it spells out, or else those that failed.
    Job(NamedJob),
}

/// Which tries are repeated. A step that is not sent yet is due under each.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Resend {
    #[default]
    Nothing,
    Failed,
    Everything,
}

#[derive(Clone, Default, PartialEq)]
pub enum Moves {
    /// A waiting job stays where it is.
    #[default]
    Leave,
    /// A move that has begun goes on.
    Finish,
    To(Host),
    /// A point that is not among them stays where it is.
    ToEach(Destinations),
}

#[derive(Default)]
pub struct DueSteps<'a> {
    pub due: Vec<Due<'a>>,
    pub left_alone: Vec<LeftAlone<'a>>,
    /// The points that may have a job on its way.
    pub unconfirmed: Vec<&'a PointId>,
    /// Unsent steps whose reason has gone, such as moves of jobs that no longer wait.
    pub needless: Vec<&'a Step>,
    pub errors: Vec<Error>,
}

pub struct Due<'a> {
    /// One that is not sent yet, or the one whose job is to be repeated.
    pub step: &'a Step,
    pub repeats: Option<NamedJob>,
    /// Empty unless it is for tasks of an array.
    pub tasks: BTreeSet<u32>,
    /// The waiting job, or tasks, that it takes the place of.
    pub replaces: Option<NamedJob>,
    /// The user named the job.
    pub is_named: bool,
}

pub struct LeftAlone<'a> {
    pub tried: Try<'a>,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    /// The interrupted command has sent it.
    Interrupted,
    /// It is live or completed, or the policy repeats nothing.
    NotFailed,
    UnknownResult,
    NotAsked,
}

pub fn select<'a>(run: &'a Run, states: &JobStates, policy: &Policy) -> DueSteps<'a> {
    let points = run.points();
    let mut finder = DueFinder {
        states,
        policy,
        selection: DueSteps::default(),
    };
    for wanted in &policy.wanted {
        match wanted {
            Wanted::Point(id) => finder.select_point(points.get(id), None),
            Wanted::Job(job) => finder.select_job(job, run, &points),
        }
    }
    finder.selection
}

impl Wanted {
    pub fn each_point_of(run: &Run) -> Vec<Self> {
        let points = run.points();
        points
            .iter()
            .map(|point| Self::Point(point.id.clone()))
            .collect()
    }

    pub fn point_in<'a>(&'a self, run: &'a Run) -> Option<&'a PointId> {
        match self {
            Self::Point(id) => Some(id),
            Self::Job(job) => Some(&run.step_of(job)?.point),
        }
    }
}

impl Policy {
    pub fn may_move(&self) -> bool {
        matches!(self.moves, Moves::To(_) | Moves::ToEach(_))
    }

    pub fn destination(&self, point: &PointId) -> Option<&Host> {
        match &self.moves {
            Moves::To(host) => Some(host),
            Moves::ToEach(destinations) => destinations.get(point),
            Moves::Leave | Moves::Finish => None,
        }
    }

    pub fn go_on_with(&mut self, command: &Invocation) {
        for point in &command.points {
            let since = self
                .interrupted
                .entry(point.clone())
                .or_insert(command.since);
            *since = command.since.min(*since);
        }
    }

    fn is_of_interrupted(&self, step: &Step) -> bool {
        let send = step.sent().and_then(|job| job.send).unwrap_or_default();
        self.interrupted
            .get(&step.point)
            .is_some_and(|since| send >= *since)
    }

    fn moves_row(&self, row: &Job, step: &Step) -> bool {
        let destination = self.destination(&step.point);
        row.state.is_waiting() && destination.is_some_and(|host| *host != step.spec.host)
    }

    fn repeats_row(&self, row: &Job, step: &Step) -> bool {
        if !self.is_of_interrupted(step) {
            return self.resend != Resend::Nothing && row.state.has_failed();
        }
        // New code is most likely a fix. Only under a name is an unknown result left to the user.
        let is_new_code = self.commit.iter().any(|new| *new != step.spec.commit);
        let may_have_failed =
            row.state.has_failed() || row.state.is_unknown() && self.resend == Resend::Everything;
        row.state.is_cancelled() || is_new_code && may_have_failed
    }
}

struct DueFinder<'a, 'b> {
    states: &'b JobStates,
    policy: &'b Policy,
    selection: DueSteps<'a>,
}

impl<'a> DueFinder<'a, '_> {
    /// `within` narrows it to some tasks of an array.
    fn select_point(&mut self, point: Option<&Point<'a>>, within: Option<&BTreeSet<u32>>) {
        let Some(point) = point else {
            return;
        };
        if point.is_unconfirmed() {
            return self.selection.unconfirmed.push(point.id);
        }
        if self.policy.resend == Resend::Everything
            && !self.policy.interrupted.contains_key(point.id)
        {
            let repeats = point.last_sent().and_then(Step::job);
            return self.selection.due.push(Due::whole(point.newest, repeats));
        }
        let mut planned = BTreeSet::new();
        for step in point.unsent() {
            let is_within = within.is_none_or(|tasks| !tasks.is_disjoint(&step.indexes()));
            let Some(due) = is_within.then(|| self.still_due(step)).flatten() else {
                continue;
            };
            let is_whole = due.tasks.is_empty();
            planned.extend(&due.tasks);
            self.selection.due.push(due);
            if is_whole {
                return;
            }
        }
        for tried in point.tries() {
            if let Some(tried) = narrowed(tried, within, &planned) {
                self.select_try(tried);
            }
        }
    }

    /// A move is due only as far as its old job still waits.
    fn still_due(&mut self, step: &'a Step) -> Option<Due<'a>> {
        let mut due = Due::whole(step, step.repeats.clone());
        due.tasks = step.indexes();
        let Some(old) = &step.replaces else {
            return Some(due);
        };
        let mut rows = self.states.rows_of(old)?;
        if self.policy.moves == Moves::Leave {
            return None;
        }
        let stays = match self.policy.destination(&step.point) {
            Some(host) => *host == old.reference.host,
            None => self.policy.may_move(),
        };
        rows.retain(|row| row.state.is_waiting() && row.restart_count() == 0 && !stays);
        due.tasks = &(&due.tasks - &old.reference.id.tasks()) | &tasks_of(&rows);
        due.replaces = part_with(old, &rows);
        if due.replaces.is_none() && (due.tasks.is_empty() || !old.reference.id.is_array()) {
            self.selection.needless.push(step);
            return None;
        }
        Some(due)
    }

    fn select_try(&mut self, tried: Try<'a>) {
        let Some(rows) = self.states.rows_of(&tried.job) else {
            return self.leave_alone(tried, Why::NotAsked);
        };
        let is_due = |row: &Job| {
            self.policy.moves_row(row, tried.step) || self.policy.repeats_row(row, tried.step)
        };
        let (due_rows, other_rows): (Vec<_>, Vec<_>) = rows.into_iter().partition(is_due);
        if !due_rows.is_empty() {
            let due = self.due_for(&tried, &due_rows);
            self.selection.due.push(due);
        }
        if !due_rows.is_empty() && tasks_of(&other_rows).is_empty() {
            return;
        }
        let why = if self.policy.is_of_interrupted(tried.step) {
            Why::Interrupted
        } else if other_rows.is_empty() || other_rows.iter().any(|row| row.state.is_unknown()) {
            Why::UnknownResult
        } else {
            Why::NotFailed
        };
        let job = match part_with(&tried.job, &other_rows) {
            Some(part) if !due_rows.is_empty() => part,
            _ => tried.job,
        };
        self.leave_alone(Try { job, ..tried }, why);
    }

    fn select_job(&mut self, job: &NamedJob, run: &'a Run, points: &Points<'a>) {
        let Some(step) = run.step_of(job) else {
            return;
        };
        let point = points.get(&step.point);
        if point.is_some_and(Point::is_unconfirmed) {
            return self.selection.unconfirmed.push(&step.point);
        }
        let mut repeats = point.map(|point| point.steps.clone()).unwrap_or_default();
        repeats.retain(|later| later.repeats.as_ref() == Some(job));
        // A job that has moved is its newest try from then on.
        let is_move = self.policy.may_move() && self.policy.resend != Resend::Everything;
        if (self.policy.interrupted.contains_key(&step.point) || is_move) && !repeats.is_empty() {
            let tasks: BTreeSet<_> = repeats.iter().flat_map(|later| later.indexes()).collect();
            return self.select_point(point, Some(&tasks).filter(|tasks| !tasks.is_empty()));
        }
        let tried = Try {
            job: job.clone(),
            step,
        };
        let Some(rows) = self.states.rows_of(job) else {
            return self.leave_alone(tried, Why::NotAsked);
        };
        match self.rows_meant_by(&tried, rows) {
            Ok(rows) => self.selection.due.push(Due {
                is_named: true,
                ..self.due_for(&tried, &rows)
            }),
            Err(error) => self.selection.errors.push(error.on(&job.reference.host)),
        }
    }

    fn rows_meant_by(&self, tried: &Try, rows: Vec<Job>) -> Result<Vec<Job>> {
        let job = &tried.job;
        if job.reference.id.is_array() && rows.is_empty() {
            let error = Error::new(ErrorKind::NoJob, format!("there is no task {job}"));
            return Err(error.hint("`ct st -a` lists your jobs"));
        }
        let Some(&first_task) = tasks_of(&rows).first() else {
            return Ok(rows);
        };
        if job.reference.id.is_array() {
            return Ok(rows);
        }
        let mut meant = rows.clone();
        meant.retain(|row| row.state.has_failed() || self.policy.moves_row(row, tried.step));
        if !meant.is_empty() {
            return Ok(meant);
        }
        let message = format!(
            "no task of {job} is known to have failed ({})",
            tally(&rows)
        );
        let hint = format!("name tasks to send them anyway, as in `ct rerun {job}_{first_task}`");
        Err(Error::new(ErrorKind::NoJob, message).hint(hint))
    }

    fn due_for(&self, tried: &Try<'a>, rows: &[Job]) -> Due<'a> {
        let mut moving = rows.to_vec();
        moving.retain(|row| self.policy.moves_row(row, tried.step));
        Due {
            tasks: tasks_of(rows),
            replaces: part_with(&tried.job, &moving),
            ..Due::whole(tried.step, Some(tried.job.clone()))
        }
    }

    fn leave_alone(&mut self, tried: Try<'a>, why: Why) {
        self.selection.left_alone.push(LeftAlone { tried, why });
    }
}

impl<'a> Due<'a> {
    fn whole(step: &'a Step, repeats: Option<NamedJob>) -> Self {
        Self {
            step,
            repeats,
            tasks: BTreeSet::new(),
            replaces: None,
            is_named: false,
        }
    }
}

pub(super) fn tasks_of(rows: &[Job]) -> BTreeSet<u32> {
    rows.iter().flat_map(|row| row.id.tasks()).collect()
}

/// The part of `job` that `rows` are about; `None` if there are none.
pub(super) fn part_with(job: &NamedJob, rows: &[Job]) -> Option<NamedJob> {
    let number = rows.first()?.id.number;
    let id = JobId::of_tasks(number, &tasks_of(rows));
    Some(job.part(id.unwrap_or(JobId::whole(number))))
}

/// Of an array, the tasks that are `within` and are not `planned` already.
fn narrowed<'a>(
    tried: Try<'a>,
    within: Option<&BTreeSet<u32>>,
    planned: &BTreeSet<u32>,
) -> Option<Try<'a>> {
    let own = tried.tasks();
    if own.is_empty() {
        return planned.is_empty().then_some(tried);
    }
    let rest = &(&own & within.unwrap_or(&own)) - planned;
    if rest == own {
        return Some(tried);
    }
    let job = tried.part_within(&rest)?;
    Some(Try { job, ..tried })
}
