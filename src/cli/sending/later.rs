//! What a command does after its first send: it hands on and moves the points of a spread run, and
//! under `--wait` sends what a site had no room for.

use std::collections::BTreeSet;

use crate::cli::flags::Afterwards;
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
use crate::send::{self, Stopped};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view::sent::SentJobs;
use crate::view::{Report, Ui};
use crate::workspace::Workspace;

pub struct Submitter<'a> {
    pub ui: &'a Ui,
    pub workspace: &'a Workspace,
    pub plan: &'a Plan,
    pub flags: &'a Afterwards,
    /// Those that the command answers for.
    pub jobs: Vec<Accepted>,
    pub errors: Vec<Error>,
}

impl Submitter<'_> {
    /// Returns whether each step has had its turn.
    pub fn send_late(&mut self, origin: &Origin, stopped: &[Stopped]) -> bool {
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
    pub fn balance(&mut self, origin: &Origin) -> Result<()> {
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

    pub fn end_late(&mut self, stopped: &[Stopped], has_finished: bool) -> Result<()> {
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
    pub fn add_jobs_left_alone(&mut self) {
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
