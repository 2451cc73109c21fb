//! One host's jobs: as few calls as they allow, and never a blind retry.

use std::collections::HashSet;
use std::io::Write;
use std::time::Instant;

use itertools::Itertools;

use super::recover::recover;
use super::secrets::Secrets;
use super::uploader::Uploader;
use crate::interrupt;
use crate::model::delivery::judge::{Evidence, Fate, Fates, Judge};
use crate::model::delivery::outgoing::OutgoingJob;
use crate::model::delivery::readiness::{ParentJob, Parents, Readiness};
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::names::{Host, ObjectId, Token};
use crate::model::plan::facts::KnownCommits;
use crate::model::plan::job::{Limit, Parent, Place, PlannedJob};
use crate::model::plan::lanes::Lanes;
use crate::model::plan::parents::way_past;
use crate::model::run::attempt::OpenAttempt;
use crate::model::slurm::job::Job;
use crate::monitor::Tracking;
use crate::remote::checkout::{Code, SetupRun, Tidying};
use crate::remote::sbatch::Sbatch;
use crate::remote::send::{Journaling, SendJobs, is_job_section};
use crate::remote::split::SplitTasks;
use crate::sink::Progress;
use crate::ssh::frame::garbled;
use crate::ssh::{CallOptions, Patience};
use crate::workspace::Workspace;

/// What one host is to get.
pub struct HostBatch<'a> {
    pub host: &'a Host,
    pub journaling: Journaling<'a>,
    pub uploader: Uploader<'a>,
    /// What the clone has, if it is known that commits must be uploaded to it.
    pub known_commits: Option<KnownCommits>,
    /// Where the clone is, if that is not origin's commit.
    pub clone_head: Option<ObjectId>,
    /// Until then, the clone counts as unedited with no second look.
    pub unedited_until: Option<Instant>,
    pub setup_run: SetupRun,
    pub lanes: Lanes,
    pub jobs: Vec<&'a OutgoingJob<'a>>,
    /// The clone is fast-forwarded even if no job needs that.
    pub must_advance: bool,
    pub lacks_tags: bool,
    pub allows_dirty: bool,
    pub tidying: Tidying,
    pub judge: Judge,
    pub secrets: Secrets<'a>,
}

/// What came of a batch.
#[derive(Default)]
pub struct Delivery {
    /// Every job has one.
    pub fates: Fates,
    /// The jobs that were not sent because of their parents.
    pub left_out: Vec<Token>,
    /// The attempts that the journal may have with no outcome.
    pub open_in_journal: Vec<Token>,
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
    /// The clone was brought to origin's commit.
    pub has_advanced: bool,
    /// Each job had its turn.
    pub is_finished: bool,
}

pub fn deliver(workspace: &Workspace, batch: HostBatch) -> (Host, Delivery) {
    let mut sender = Sender {
        workspace,
        progress: workspace.sink.progress(batch.host, "connecting"),
        batch,
        parents: Parents::new(),
        delivery: Delivery::default(),
    };
    if let Err(error) = sender.send_all() {
        sender.delivery.errors.push(error);
    }
    for job in &sender.batch.jobs {
        let fate = sender.delivery.fates.entry(job.token().clone());
        fate.or_insert(Fate::NotSent);
    }
    (sender.batch.host.clone(), sender.delivery)
}

struct Sender<'a> {
    workspace: &'a Workspace,
    progress: Box<dyn Progress>,
    batch: HostBatch<'a>,
    parents: Parents,
    delivery: Delivery,
}

impl<'a> Sender<'a> {
    fn send_all(&mut self) -> Result<()> {
        let mut waiting = self.batch.jobs.clone();
        let jobs_move_the_clone = waiting
            .iter()
            .any(|job| job.planned.place == Place::MovedClone);
        if self.batch.must_advance && !jobs_move_the_clone {
            self.advance_clone()?;
        }
        self.look_up_parents()?;
        while let Some(first) = waiting.first() {
            interrupt::check()?;
            match Readiness::of_job(first.planned, &self.parents) {
                Readiness::Never(why) => self.leave_out(first, &why),
                _ => self.submit(&self.next_call(&waiting))?,
            }
            if self.delivery.fates.values().any(Fate::stops_the_batch) {
                return Ok(());
            }
            waiting.retain(|job| !self.delivery.fates.contains_key(job.token()));
        }
        self.delivery.is_finished = true;
        Ok(())
    }

    fn advance_clone(&mut self) -> Result<()> {
        let code = self.usual_code();
        let tidying = Tidying {
            may_prune_receipts: self.batch.tidying.may_prune_receipts,
            ..Tidying::default()
        };
        let own_tidying = std::mem::replace(&mut self.batch.tidying, tidying);
        self.call(&code, &SendJobs::without_jobs(&code, &own_tidying))
    }

    /// Slurm drops a dependency on a job that it has forgotten, so this is asked just before the send.
    fn look_up_parents(&mut self) -> Result<()> {
        let mut jobs = Vec::new();
        for job in &self.batch.jobs {
            self.parents
                .insert(Parent::Planned(job.planned.index), Readiness::NotYet);
            for parent in &job.planned.parents {
                if let Parent::Job(parent) = parent {
                    jobs.push(parent.clone());
                }
            }
        }
        if jobs.is_empty() {
            return Ok(());
        }
        let tracking = Tracking::for_runs(self.workspace, [self.batch.journaling.run])?;
        for group in tracking.groups(&jobs.into_iter().unique().collect_vec())? {
            let lookups = tracking.tracker_for(&group).find_at_once(&group.ids())?;
            let of_tasks = lookups.iter().filter(|lookup| lookup.id.is_array());
            self.split_waiting_tasks(of_tasks.flat_map(|lookup| &lookup.rows).collect())?;
            for (job, lookup) in group.jobs.into_iter().zip(lookups) {
                let readiness = Readiness::after_job(&job.reference, &lookup.rows);
                self.parents.insert(Parent::Job(job), readiness);
            }
        }
        Ok(())
    }

    fn split_waiting_tasks(&mut self, mut tasks: Vec<&Job>) -> Result<()> {
        tasks.retain(|row| row.state.is_waiting());
        if tasks.is_empty() {
            return Ok(());
        }
        let host = self.batch.host;
        for words in self.workspace.runner.run(host, &SplitTasks(&tasks))? {
            let message = "if one of those tasks is cancelled while it waits, the jobs after it may still start";
            self.delivery
                .warnings
                .push(Error::warning(message).quoting(&words).on(host));
        }
        Ok(())
    }

    fn usual_code(&self) -> Code<'a> {
        Code {
            fetches_tags: self.batch.lacks_tags,
            ..self.batch.uploader.code(self.batch.setup_run)
        }
    }

    fn code_of(&self, job: &'a PlannedJob) -> Code<'a> {
        let usual = self.usual_code();
        let spec = &job.step.spec;
        let is_fresh = self.batch.unedited_until > Some(Instant::now());
        let is_known_unedited = is_fresh && job.place != Place::Pin;
        Code {
            commit: &spec.commit,
            is_snapshot: spec.snapshot,
            is_fetched: usual.is_fetched && !spec.snapshot,
            place: job.place,
            pin_is_automatic: spec.pin_is_automatic,
            refuses_edits: !self.batch.allows_dirty && !is_known_unedited,
            ..usual
        }
    }

    /// One call takes the next jobs that run from the same code and whose parents have their ids.
    fn next_call(&self, waiting: &[&'a OutgoingJob<'a>]) -> Vec<Sbatch<'a>> {
        let first = waiting[0];
        let mut ready = Vec::new();
        let mut used_lanes = HashSet::new();
        for &outgoing in waiting {
            let job = outgoing.planned;
            if !can_share_a_call(job, first.planned) {
                break;
            }
            match Readiness::of_job(job, &self.parents) {
                Readiness::After(after) => {
                    let mut is_behind_others = false;
                    if let Some(Limit { lane, .. }) = job.limit {
                        is_behind_others =
                            !used_lanes.insert(lane) || !self.batch.lanes[lane].is_empty();
                    }
                    ready.push(Sbatch {
                        outgoing,
                        after,
                        is_behind_others,
                    });
                }
                Readiness::NotYet => break,
                Readiness::Never(_) => {}
            }
        }
        ready
    }

    fn leave_out(&mut self, job: &OutgoingJob, why: &str) {
        let message = format!("{} was not sent: {why}", job.spec().label());
        let mut error = Error::new(ErrorKind::Dependency, message);
        for parent in &job.planned.parents {
            if let (Parent::Job(named), Some(Readiness::Never(_))) =
                (parent, self.parents.get(parent))
            {
                error = error.hint(way_past(named, self.batch.journaling.run));
            }
        }
        self.delivery.errors.push(error.on(self.batch.host));
        self.delivery.left_out.push(job.token().clone());
        self.set_fate(job, Fate::NotSent);
    }

    /// Sends as many of `ready` as fit in one call.
    fn submit(&mut self, ready: &[Sbatch<'a>]) -> Result<()> {
        let Some(first) = ready.first() else {
            return Err(garbled("a job's parent has no id").on(self.batch.host));
        };
        let code = &self.code_of(first.outgoing.planned);
        let tidying = std::mem::take(&mut self.batch.tidying);
        let operation = SendJobs::new(
            code,
            ready,
            &self.batch.lanes,
            &tidying,
            &self.batch.journaling,
        )?;
        if operation.batch.is_empty() {
            let message = format!(
                "the arguments of {} are too long to send",
                first.outgoing.spec().path
            );
            return Err(Error::new(ErrorKind::Sbatch, message)
                .hint("put them in a committed file")
                .on(self.batch.host));
        }
        self.call(code, &operation)
    }

    /// Gives a fate to each job that the call reached, and to all that it had if it was cut short.
    fn call(&mut self, code: &Code, operation: &SendJobs<'a>) -> Result<()> {
        self.progress.say("updating the clone");
        if !code.is_fetched
            && let Some(known_commits) = self.batch.known_commits.take()
        {
            self.batch.uploader.upload_commit(code, &known_commits)?;
        }
        if code.is_fetched
            && let Some(head) = self.batch.clone_head.take()
        {
            self.batch.uploader.upload_if_small(code, head)?;
        }
        let mut begun = self.delivery.fates.len();
        let secrets = |to: &mut dyn Write| self.batch.secrets.write_those_of(&operation.batch, to);
        let options = CallOptions::with_input(&secrets);
        let answer = self
            .batch
            .uploader
            .run_with(operation, code, options, |section| {
                if is_job_section(section) {
                    begun += 1;
                    self.progress.say(&format!("submitting job {begun}"));
                }
            })?;
        self.delivery.has_advanced |= code.place == Place::MovedClone && answer.was_ready;
        self.delivery.warnings.extend(answer.warnings);

        for token in operation.batch.iter().map(OpenAttempt::token) {
            let had_turn = answer.cut.is_some() || answer.evidence.receipts.contains_key(token);
            if had_turn && !answer.in_journal.contains(token) {
                self.delivery.open_in_journal.push(token.clone());
            }
        }
        self.record_fates(&operation.batch, &answer.evidence, answer.cut.is_some());
        if let Some(error) = answer.error.or(answer.cut) {
            return Err(error);
        }
        self.require_first_fate(operation)
    }

    fn record_fates(&mut self, batch: &[OpenAttempt], evidence: &Evidence, was_cut: bool) {
        let mut fates = self.batch.judge.judge(batch, evidence);
        let mut doubtful = batch.to_vec();
        doubtful.retain(|open| is_in_doubt(fates.get(open.token()), was_cut));
        self.clear_up(&doubtful, &mut fates);
        for job in self.batch.jobs.clone() {
            if let Some(fate) = fates.remove(job.token()) {
                self.set_fate(job, fate);
            }
        }
    }

    /// Asks at once about attempts that a call left in doubt.
    fn clear_up(&mut self, doubtful: &[OpenAttempt], fates: &mut Fates) {
        if doubtful.is_empty() {
            return;
        }
        self.progress.say("finding out what was sent");
        let patience = Patience::for_clearing_up();
        let runner = &self.workspace.runner;
        // If this fails too, the attempts are unknown, which says all that its error could.
        let _ = recover(
            runner,
            doubtful,
            self.batch.journaling.bookmark,
            patience,
            &mut self.batch.judge,
            fates,
        );
        for open in doubtful {
            let why = "the connection was lost before the answer came".to_owned();
            fates
                .entry(open.token().clone())
                .or_insert(Fate::Unknown(why));
        }
    }

    /// A call that reached none of its jobs and gave no cause must not be made again and again.
    fn require_first_fate(&self, operation: &SendJobs) -> Result<()> {
        match operation.batch.first() {
            Some(first) if !self.delivery.fates.contains_key(first.token()) => {
                Err(garbled("it ends before the first job").on(self.batch.host))
            }
            _ => Ok(()),
        }
    }

    fn set_fate(&mut self, job: &OutgoingJob, fate: Fate) {
        let readiness = match fate.accepted() {
            Some(accepted) => Readiness::After(vec![ParentJob {
                id: accepted.submission.job.id.clone(),
                cluster: accepted.submission.job.cluster.clone(),
            }]),
            None => Readiness::parent_was_not_sent(),
        };
        self.parents
            .insert(Parent::Planned(job.planned.index), readiness);
        if let Some((accepted, limit)) = fate.accepted().zip(job.planned.limit) {
            self.batch.lanes[limit.lane].push(accepted.submission.job.id.number);
        }
        self.delivery.fates.insert(job.token().clone(), fate);
    }
}

fn can_share_a_call(one: &PlannedJob, other: &PlannedJob) -> bool {
    let (spec, other_spec) = (&one.step.spec, &other.step.spec);
    one.place == other.place
        && spec.commit == other_spec.commit
        && spec.pin() == other_spec.pin()
        && spec.secret_names() == other_spec.secret_names()
}

fn is_in_doubt(fate: Option<&Fate>, was_cut: bool) -> bool {
    match fate {
        Some(Fate::Unknown(_)) => true,
        // After a cut, the script may be running on, and the queue was not read.
        Some(Fate::Refused(_) | Fate::OverLimit(..)) | None => was_cut,
        Some(Fate::Submitted(_) | Fate::NotSent) => false,
    }
}
