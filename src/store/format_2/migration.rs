//! Joins a run's file, its sends in the outbox and its lines of the history into one run.

use std::collections::{BTreeSet, HashMap};

use super::types::{OldNeed, OldPoint, OldPointId, OldRun, OldSend, OldState, OldStep};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::reference::{JobKey, JobRef, NamedJob};
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::invocation::Invocation;
use crate::model::run::moves::Hold;
use crate::model::run::spec::JobSpec;
use crate::model::run::step::{Need, Step, StepState};
use crate::model::run::submission::Submission;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::store::history::History;

pub fn migrate(old: &OldRun, sends: &[OldSend], history: &History) -> Result<Run> {
    let mut migration = Migration {
        run: Run::new(old.id.clone()),
        sends,
        mentioned: history.with_numbers(&mentioned_numbers(old, sends))?,
        later: sent_since_due(old, history)?,
        point_ids: HashMap::new(),
    };
    migration.run.max = old.max;
    for point in &old.points {
        migration.add_point(point);
    }
    for send in sends {
        migration.add_what_no_point_has(send);
        migration.add_command(send);
    }
    guess_typed_args(&mut migration.run.steps);
    Ok(migration.run)
}

fn mentioned_numbers(old: &OldRun, sends: &[OldSend]) -> BTreeSet<JobNumber> {
    let mut numbers = BTreeSet::new();
    for point in &old.points {
        numbers.extend(point.jobs.iter().map(|job| job.number));
        numbers.extend(point.after.iter().map(|id| id.number));
    }
    for send in sends {
        let references = send.command.iter().flat_map(|command| &command.references);
        numbers.extend(references.map(|job| job.id.number));
        for step in &send.steps {
            numbers.extend(step.repeats.iter().map(|job| job.id.number));
            numbers.extend(needed_jobs(step).map(|id| id.number));
        }
    }
    numbers
}

fn sent_since_due(old: &OldRun, history: &History) -> Result<Vec<Submission>> {
    let due = old.points.iter().filter(|point| !point.due.is_empty());
    let Some(since) = due.clone().map(|point| point.due_since).min() else {
        return Ok(Vec::new());
    };
    let paths: BTreeSet<_> = due
        .flat_map(|point| &point.due)
        .map(|spec| &spec.path)
        .collect();
    history.since(since, |sent| paths.contains(&sent.spec.path))
}

fn needed_jobs(step: &OldStep) -> impl Iterator<Item = &JobId> {
    step.needs.iter().filter_map(|need| match need {
        OldNeed::Job(id) => Some(id),
        OldNeed::Step(_) => None,
    })
}

struct Migration<'a> {
    run: Run,
    sends: &'a [OldSend],
    /// The history's jobs of the numbers that the old files mention.
    mentioned: Vec<Submission>,
    /// Its jobs that may be what was due.
    later: Vec<Submission>,
    point_ids: HashMap<&'a OldPointId, PointId>,
}

impl<'a> Migration<'a> {
    fn add_point(&mut self, point: &'a OldPoint) {
        let mut planned = Vec::new();
        for send in self.sends.iter().rev() {
            let steps = send.steps.iter();
            planned.extend(steps.filter(|step| step.point.as_ref() == Some(&point.id)));
        }
        let (jobs, due) = self.jobs_and_due_specs(point, &planned);
        let Some(first) = jobs.first().map(|sent| &sent.spec).or(due.first().copied()) else {
            return;
        };
        let id = self.new_point_id(first);
        self.point_ids.insert(&point.id, id.clone());
        let needs = self.needs_of(point, &first.host);

        let mut tried: Option<NamedJob> = None;
        for sent in jobs {
            let mut step = Step::of_submission(id.clone(), sent);
            step.needs = needs.clone();
            let repeats = planned.iter().find_map(|old| old.repeats.as_ref());
            step.repeats = repeats
                .map(|job| self.named(job))
                .filter(|_| tried.is_some());
            tried = step.job();
            self.add_with_moves(step, &planned);
        }
        for spec in due {
            let mut step = Step::new(id.clone(), spec.clone());
            step.needs = needs.clone();
            step.repeats = tried.clone();
            let is_move = tried
                .as_ref()
                .is_some_and(|job| job.reference.host != spec.host);
            match planned.iter().find(|old| old.spec == *spec) {
                Some(old) => self.take_over(&mut step, old, &planned),
                // The other cluster refused it, and its job stayed where it was.
                None if is_move => continue,
                None => {}
            }
            self.add_with_moves(step, &planned);
        }
    }

    /// The job that a rerun repeated was not always of its run, and comes first.
    fn jobs_and_due_specs(
        &mut self,
        point: &'a OldPoint,
        planned: &[&OldStep],
    ) -> (Vec<Submission>, Vec<&'a JobSpec>) {
        let mut jobs: Vec<_> = point
            .jobs
            .iter()
            .filter_map(|job| self.job_of(job))
            .collect();
        let mut due = Vec::new();
        for spec in &point.due {
            let is_it = |sent: &Submission| {
                sent.spec.is_like(spec) && sent.job.send >= Some(point.due_since)
            };
            match self.later.iter().position(is_it) {
                Some(position) => jobs.push(self.later.remove(position)),
                None => due.push(spec),
            }
        }
        for repeated in planned
            .iter()
            .filter_map(|old| self.find(old.repeats.as_ref()?))
        {
            if jobs.iter().all(|sent| sent.named() != repeated.named()) {
                jobs.insert(0, repeated.clone());
            }
        }
        (jobs, due)
    }

    fn needs_of(&self, point: &OldPoint, host: &Host) -> Vec<Need> {
        let parents = point.needs.iter().filter_map(|id| self.point_ids.get(id));
        let mut needs: Vec<_> = parents.cloned().map(Need::Point).collect();
        for id in &point.after {
            needs.push(Need::Job(self.named(&JobRef::new(host, id))));
        }
        needs
    }

    /// What only the outbox knew of a due spec. A late send lost the parents that an earlier one had.
    fn take_over(&self, step: &mut Step, old: &OldStep, planned: &[&OldStep]) {
        step.tasks = old.directives.array.clone();
        if let Some(job) = &old.repeats {
            step.repeats = Some(self.named(job));
        }
        if step.repeats.is_some() {
            let is_job = |need: &mut Need| matches!(need, Need::Job(_));
            step.waived = step.needs.extract_if(.., is_job).collect();
        }
        for other in planned
            .iter()
            .filter(|other| other.spec.host == old.spec.host)
        {
            for id in needed_jobs(other) {
                let need = Need::Job(self.named(&JobRef::new(&old.spec.host, id)));
                if !step.needs.contains(&need) {
                    step.needs.push(need);
                }
            }
        }
        self.take_attempt(step, old);
    }

    fn take_attempt(&self, step: &mut Step, old: &OldStep) {
        let laptop = self.sends.first().and_then(|send| send.laptop.as_ref());
        if let (OldState::Sending(attempt), Some(laptop)) = (&old.state, laptop) {
            step.state = StepState::Sending(Box::new(attempt.migrate(laptop)));
        }
    }

    /// Whether the old job is still held is not known, so the next command looks.
    fn add_with_moves(&mut self, mut step: Step, planned: &[&OldStep]) {
        let is_its_move = |old: &&&OldStep| old.spec.is_like(&step.spec) && !old.moves.is_empty();
        if let Some(old) = planned.iter().find(is_its_move) {
            let first = &old.moves[0];
            let tasks = old
                .moves
                .iter()
                .flat_map(|moved| moved.job.id.tasks())
                .collect();
            let id = JobId::of_tasks(first.job.id.number, &tasks).unwrap_or(first.job.id.clone());
            let job = self.named(&first.job).part(id);
            step.replaces = Some(job.clone());
            self.run.old_jobs.add(Hold {
                job,
                was_held: first.was_held,
            });
        }
        let first = self
            .run
            .steps
            .iter()
            .find(|first| first.point == step.point);
        step.args_of_point = first
            .map(|first| first.spec.args.clone())
            .filter(|args| *args != step.spec.args);
        self.run.steps.push(step);
    }

    /// An attempt must never be lost, whatever has become of its point.
    fn add_what_no_point_has(&mut self, send: &OldSend) {
        for old in &send.steps {
            let OldState::Sending(attempt) = &old.state else {
                continue;
            };
            let token = Some(&attempt.token);
            let has_token = |step: &Step| {
                step.unconfirmed().map(|open| open.token()) == token
                    || step.sent().is_some_and(|job| job.token.as_ref() == token)
            };
            if !self.run.steps.iter().any(has_token) {
                let mut step = Step::new(self.new_point_id(&old.spec), old.spec.clone());
                self.take_attempt(&mut step, old);
                self.run.steps.push(step);
            }
        }
    }

    fn add_command(&mut self, send: &OldSend) {
        let repeated = send.steps.iter().filter_map(|step| step.repeats.as_ref());
        let points = send
            .steps
            .iter()
            .filter_map(|step| self.point_ids.get(step.point.as_ref()?));
        let mut command = Invocation {
            typed_at: send.started_at,
            jobs: repeated.map(|job| self.named(job)).collect(),
            points: points.cloned().collect(),
            ..Invocation::default()
        };
        if let Some(old) = &send.command {
            command.key = old.key.clone();
            let references = old.references.iter().map(|job| self.named(job)).collect();
            if command.jobs.is_empty() {
                command.after = references;
            } else {
                command.jobs = references;
            }
        }
        self.run.begin(command, self.run.number);
    }

    fn new_point_id(&self, spec: &JobSpec) -> PointId {
        PointId::first_free(&spec.path, &spec.args, &spec.env, |id| {
            self.run.has_point(id)
        })
    }

    /// Of several with its number, the run's own.
    fn job_of(&self, key: &JobKey) -> Option<Submission> {
        let alike = self.mentioned.iter().filter(|sent| sent.key() == *key);
        let is_own = |sent: &&Submission| sent.job.details.run.as_ref() == Some(&self.run.id);
        alike.max_by_key(is_own).cloned()
    }

    fn find(&self, job: &JobRef) -> Option<&Submission> {
        let is_it =
            |sent: &&Submission| sent.spec.host == job.host && sent.job.id.number == job.id.number;
        self.mentioned.iter().rfind(is_it)
    }

    fn named(&self, job: &JobRef) -> NamedJob {
        NamedJob {
            reference: job.clone(),
            token: self.find(job).and_then(|sent| sent.job.token.clone()),
        }
    }
}

/// Only the filled arguments were kept. One that has a point's value in each point, and is not the
/// same in all, was typed with its name.
fn guess_typed_args(steps: &mut [Step]) {
    let specs: Vec<_> = steps.iter().map(|step| step.spec.clone()).collect();
    let mut guesses = HashMap::new();
    for step in steps {
        for (position, arg) in step.typed_args.iter_mut().enumerate() {
            for (name, value) in &step.spec.env {
                let guess = guesses.entry((position, name.clone()));
                if *guess.or_insert_with(|| follows_value(&specs, position, name)) {
                    *arg = arg.replacen(value, &format!("{{{name}}}"), 1);
                }
            }
        }
    }
}

fn follows_value(specs: &[JobSpec], position: usize, name: &str) -> bool {
    let mut args = BTreeSet::new();
    for spec in specs {
        match spec.args.get(position).zip(spec.env.get(name)) {
            Some((arg, value)) if arg.contains(value) => args.insert(arg),
            Some(_) => return false,
            None => continue,
        };
    }
    args.len() > 1
}
