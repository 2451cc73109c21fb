//! Sends a plan that the user has agreed to, and under `--wait` what a site had no room for.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::afterwards;
use crate::cli::Done;
use crate::cli::flags::{Afterwards, Answers};
use crate::interrupt;
use crate::model::delivery::judge::Accepted;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Origin;
use crate::model::plan::select::Why;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::words::{count, some_of};
use crate::send::balancer::Balancer;
use crate::send::due::{DueSender, OnSent};
use crate::send::late::LateSender;
use crate::send::{self, Outcome, Stopped, Surveyed};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view::prompt::Enter;
use crate::view::sent::SentJobs;
use crate::view::{self, Report, Ui};
use crate::workspace::Workspace;

/// Lets go of the project's lock before any waiting.
pub fn submit_plan(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    flags: &Afterwards,
    mut records: Records,
    surveyed: Surveyed,
    plan: &Plan,
) -> Result<Done> {
    if !confirm_shared_variables(ui, workspace, answers, &mut records, plan)? {
        return Ok(super::cancel(ui, flags, surveyed.errors_with(plan)));
    }
    let outcome = send::send(workspace, &mut records, &surveyed, plan)?;
    let mut errors = [surveyed.errors_with(plan), outcome.errors()].concat();
    if let Err(end) = workspace.runner.require_real_answers() {
        return Ok(Done::with_errors(errors).after(Err(end)));
    }
    // None of these may keep the others from happening.
    errors.extend(print_outcome(ui, &outcome, &surveyed, plan, flags).err());
    let has_finished =
        outcome.is_finished_but_for(&[]) || outcome.is_false_start() && !plan.is_repeat();
    errors.extend(send::end(&mut records, plan, has_finished && !plan.is_balanced).err());
    if !errors
        .iter()
        .any(|error| error.kind == ErrorKind::Interrupted)
    {
        errors.extend(interrupt::check().err());
    }
    drop(records);

    let mut submitter = Submitter {
        ui,
        workspace,
        plan,
        flags,
        jobs: outcome.jobs.clone(),
        errors,
    };
    let stopped = outcome.stopped(&surveyed);
    if plan.is_balanced && !interrupt::requested() {
        let balanced = submitter.balance(&surveyed.origin);
        submitter.errors.extend(balanced.err());
    } else if flags.wait && !stopped.is_empty() && !interrupt::requested() {
        let is_finished = submitter.send_late(&surveyed.origin, &stopped);
        let ended = submitter.end_late(
            &stopped,
            is_finished && outcome.is_finished_but_for(&stopped),
        );
        submitter.errors.extend(ended.err());
    }
    if flags.wait && !plan.is_balanced {
        submitter.add_jobs_left_alone();
    }
    let done = Done::with_errors(submitter.errors);
    Ok(afterwards::finish(
        ui,
        workspace,
        flags,
        &plan.run,
        submitter.jobs,
        done,
    ))
}

/// `-y` does not answer this, and with no answer the send refuses them.
fn confirm_shared_variables(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    records: &mut Records,
    plan: &Plan,
) -> Result<bool> {
    let names = send::unconfirmed_variables(&records.file.targets, plan);
    if names.is_empty() || answers.are_given(workspace) || !ui.can_ask() {
        return Ok(true);
    }
    let question = format!(
        "ct.toml asks for {} from this computer. Pass that to its jobs from now on?",
        names.iter().join(", ")
    );
    if !ui.confirm(&question, Enter::No)? {
        return Ok(false);
    }
    records.allow_variables(&names)?;
    Ok(true)
}

fn print_outcome(
    ui: &Ui,
    outcome: &Outcome,
    surveyed: &Surveyed,
    plan: &Plan,
    flags: &Afterwards,
) -> Result<()> {
    for report in outcome.reports() {
        view::sent::print_host(ui, &report, surveyed);
    }
    if !plan.skipped.is_empty() {
        let names = some_of(plan.skipped.iter().map(|file| &file.key.path));
        let files = count(plan.skipped.len(), "file");
        ui.note(&format!("{files} marked skipped: {names}"));
    }
    if flags.json {
        return Ok(());
    }
    SentJobs(&outcome.jobs).print(ui)
}

struct Submitter<'a> {
    ui: &'a Ui,
    workspace: &'a Workspace,
    plan: &'a Plan,
    flags: &'a Afterwards,
    /// Those that the command answers for.
    jobs: Vec<Accepted>,
    errors: Vec<Error>,
}

impl Submitter<'_> {
    /// Returns whether each step has had its turn.
    fn send_late(&mut self, origin: &Origin, stopped: &[Stopped]) -> bool {
        self.errors
            .retain(|error| error.kind != ErrorKind::SubmitLimit);
        self.ui.warn_of_all(&self.errors);
        let on_sent = |jobs: &[Accepted]| self.print_late_jobs(jobs);
        let sender = self.sender(origin, &on_sent);
        let results = fan_out(stopped, |stopped| {
            self.ui.note(&format!(
                "{}: the site's limit on queued jobs is reached; ct sends the rest as room appears",
                stopped.host
            ));
            let stopped = stopped.clone();
            LateSender { sender, stopped }.send_all()
        });
        let mut is_finished = true;
        for late in results {
            is_finished &= late.is_finished;
            self.jobs.extend(late.jobs);
            self.errors.extend(late.errors);
        }
        is_finished
    }

    /// What one cluster failed to take is no error once the others have it.
    fn balance(&mut self, origin: &Origin) -> Result<()> {
        let on_sent = |jobs: &[Accepted]| self.print_late_jobs(jobs);
        let sender = self.sender(origin, &on_sent);
        let mut balancer = Balancer::new(sender, &self.errors);
        let mut has_all = balancer
            .hand_on()
            .and_then(|()| self.end_if_all_are_sent(&balancer));
        if self.flags.wait && !self.flags.follow && has_all.is_ok() {
            has_all = balancer
                .watch()
                .and_then(|()| self.end_if_all_are_sent(&balancer));
        }
        let run = sender.stored_run()?;
        let without_job = balancer.count_points_without_job(&run);
        let Balancer { jobs, points, .. } = balancer;
        self.jobs.extend(jobs);
        if self.flags.wait {
            self.take_newest_tries(&run, &points);
        }
        if has_all? {
            let is_of_a_job =
                |error: &Error| error.kind != ErrorKind::Dirty && self.plan.errors.contains(error);
            self.errors
                .retain(|error| error.host.is_none() || is_of_a_job(error));
        } else if without_job > 0 {
            let message = format!("{} has {} not sent", run.id, count(without_job, "point"));
            let hint = format!("`ct rerun {} --on any --wait` sends them", run.id);
            return Err(Error::new(ErrorKind::Sbatch, message).hint(hint));
        }
        Ok(())
    }

    /// Returns whether they are. Until the command has ended, repeating it sends only the rest.
    fn end_if_all_are_sent(&self, balancer: &Balancer) -> Result<bool> {
        let project = self.workspace.project()?;
        let mut records = Records::lock(&project)?;
        let run = records.runs.load_or_new(self.plan.run.id.clone())?;
        let was_in_doubt = self
            .errors
            .iter()
            .any(|error| error.kind == ErrorKind::Unknown);
        let has_doubt =
            !run.hosts_in_doubt().is_empty() || was_in_doubt && !records.runs.outbox.is_confirmed();
        let has_not_begun = self.plan.jobs.is_empty() && self.plan.is_partial;
        let has_asked_all = self.plan.left_alone_since(Why::NotAsked).next().is_none();
        let has_all = !has_doubt
            && !has_not_begun
            && has_asked_all
            && balancer.count_points_without_job(&run) == 0;
        send::end(&mut records, self.plan, has_all)?;
        Ok(has_all)
    }

    fn sender<'a>(&'a self, origin: &'a Origin, on_sent: OnSent<'a>) -> DueSender<'a> {
        DueSender {
            workspace: self.workspace,
            plan: self.plan,
            origin,
            on_sent,
        }
    }

    fn take_newest_tries(&mut self, run: &Run, own: &BTreeSet<PointId>) {
        let points = run.points();
        let own = points.iter().filter(|point| own.contains(point.id));
        let tries = own.flat_map(|point| point.tries());
        self.jobs = tries
            .filter_map(|tried| Accepted::of_existing(&tried.job, tried.step))
            .collect();
    }

    fn print_late_jobs(&self, jobs: &[Accepted]) -> Result<()> {
        for Accepted { submission, .. } in jobs {
            let label = submission.spec.label();
            self.ui
                .done(&format!("sent {label} as {}", submission.reference()));
        }
        if self.flags.json || self.ui.stdout_is_terminal() {
            return Ok(());
        }
        SentJobs(jobs).print(self.ui)
    }

    fn end_late(&mut self, stopped: &[Stopped], has_finished: bool) -> Result<()> {
        interrupt::check()?;
        let project = self.workspace.project()?;
        let mut records = Records::lock(&project)?;
        let run = records.runs.load_or_new(self.plan.run.id.clone())?;
        self.add_jobs_of(&run, stopped);
        send::end(&mut records, self.plan, has_finished)
    }

    /// Another command may have sent a stopped step or dropped it, and a move may have become needless.
    fn add_jobs_of(&mut self, run: &Run, stopped: &[Stopped]) {
        let points = run.points();
        let mut without_job = Vec::new();
        for step in stopped.iter().flat_map(|stopped| &stopped.steps) {
            let point = points.get(&step.point).filter(|point| !point.lacks_a_job());
            let mut tries = point.map(|point| point.tries()).unwrap_or_default();
            tries.retain(|tried| tried.step.overlaps(step));
            if tries.is_empty() {
                without_job.push(step.spec.label());
            }
            for tried in tries {
                self.add_job(Accepted::of_existing(&tried.job, tried.step));
            }
        }
        if !without_job.is_empty() && self.errors.is_empty() {
            let message = format!(
                "another command has dropped or changed {}",
                some_of(without_job)
            );
            let error = Error::new(ErrorKind::NoJob, message);
            self.errors
                .push(error.hint(format!("`ct show {}` has the run as it is", run.id)));
        }
    }

    /// The exit status of `--wait` speaks for them too.
    fn add_jobs_left_alone(&mut self) {
        for left in &self.plan.left_alone {
            if !left.has_completed && left.why != Why::NotAsked {
                self.add_job(Accepted::of_existing(&left.job, &left.step));
            }
        }
    }

    fn add_job(&mut self, job: Option<Accepted>) {
        let is_new = |job: &Accepted| {
            !self
                .jobs
                .iter()
                .any(|own| own.named().overlaps(&job.named()))
        };
        if let Some(job) = job.filter(is_new) {
            self.jobs.push(job);
        }
    }
}
