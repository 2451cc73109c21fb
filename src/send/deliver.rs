//! One host's share of a run: as few calls as its jobs allow, and never a blind retry.

use std::collections::HashSet;

use super::Uploader;
use crate::model::plan::dependency::{Parent, Parents, Readiness};
use crate::model::plan::facts::KnownCommits;
use crate::model::plan::lanes::{Lanes, Limit};
use crate::remote::send::{Code, SendJobs, SetupRun, Tidying, is_job_section};
use crate::remote::split::SplitTasks;
use itertools::Itertools;

use super::recover::recover;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::names::Host;
use crate::model::plan::attempt::OpenAttempt;
use crate::model::plan::judge::{Evidence, Fate, Fates, Judge};
use crate::model::plan::run::{Need, Place, Step};
use crate::model::reference::JobRef;
use crate::monitor::Tracking;
use crate::remote::sbatch::Sbatch;
use crate::sink::Progress;
use crate::ssh::Patience;
use crate::ssh::frame::garbled;
use crate::workspace::Workspace;

/// What one host is to get.
pub struct Share<'a> {
    pub host: &'a Host,
    pub uploader: Uploader<'a>,
    /// What the clone has, if it is known that commits must be uploaded to it.
    pub known_commits: Option<KnownCommits>,
    pub setup_run: SetupRun,
    pub lanes: Lanes,
    pub steps: Vec<OpenAttempt<'a>>,
    /// The clone is fast-forwarded even if no job needs that.
    pub must_advance: bool,
    pub allows_dirty: bool,
    pub tidying: Tidying,
    pub judge: Judge,
}

/// What came of a share.
#[derive(Default)]
pub struct Delivery {
    /// Every step has one.
    pub fates: Fates,
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
    /// The clone was brought to origin's commit.
    pub has_advanced: bool,
    /// Each step had its turn.
    pub is_finished: bool,
}

pub fn deliver(workspace: &Workspace, share: Share) -> Delivery {
    let mut sender = Sender {
        workspace,
        progress: workspace.sink.progress(share.host, "connecting"),
        share,
        parents: Parents::new(),
        delivery: Delivery::default(),
    };
    if let Err(error) = sender.send_all() {
        sender.delivery.errors.push(error);
    }
    for open in &sender.share.steps {
        sender
            .delivery
            .fates
            .entry(open.token().clone())
            .or_insert(Fate::NotSent);
    }
    sender.delivery
}

struct Sender<'a> {
    workspace: &'a Workspace,
    progress: Box<dyn Progress>,
    share: Share<'a>,
    parents: Parents,
    delivery: Delivery,
}

impl<'a> Sender<'a> {
    fn send_all(&mut self) -> Result<()> {
        let mut waiting = self.share.steps.clone();
        let jobs_move_the_clone = waiting
            .iter()
            .any(|open| open.step.place == Place::MovedClone);
        if self.share.must_advance && !jobs_move_the_clone {
            self.advance_clone()?;
        }
        self.look_up_parents()?;
        while let Some(first) = waiting.first() {
            interrupt::check()?;
            match Readiness::of_step(first.step, &self.parents) {
                Readiness::Never(why) => self.leave_out(*first, &why),
                _ => self.submit(&self.next_batch(&waiting))?,
            }
            if self.delivery.fates.values().any(Fate::stops_the_batch) {
                return Ok(());
            }
            waiting.retain(|open| !self.delivery.fates.contains_key(open.token()));
        }
        self.delivery.is_finished = true;
        Ok(())
    }

    fn advance_clone(&mut self) -> Result<()> {
        let code = self.share.uploader.code(self.share.setup_run);
        self.call(&code, &SendJobs::without_jobs(&code))
    }

    /// Slurm drops a dependency on a job that it has forgotten, so this is asked just before the send.
    fn look_up_parents(&mut self) -> Result<()> {
        let steps = self.share.steps.iter().map(|open| open.step);
        for step in steps.clone() {
            self.parents.insert(Need::Step(step.id), Readiness::NotYet);
        }
        let ids: Vec<_> = steps
            .flat_map(Step::needed_jobs)
            .unique()
            .cloned()
            .collect();
        if ids.is_empty() {
            return Ok(());
        }
        let tracking = Tracking::new(self.workspace)?;
        let lookups = tracking.tracker(self.share.host).find_at_once(&ids)?;
        let of_tasks = lookups.iter().filter(|lookup| lookup.id.is_array());
        let waiting: Vec<_> = of_tasks
            .flat_map(|lookup| &lookup.rows)
            .filter(|row| row.state.is_waiting())
            .collect();
        if !waiting.is_empty() {
            self.workspace
                .runner
                .run(self.share.host, &SplitTasks(&waiting))?;
        }
        for lookup in lookups {
            let readiness =
                Readiness::after_job(&JobRef::new(self.share.host, &lookup.id), &lookup.rows);
            self.parents.insert(Need::Job(lookup.id), readiness);
        }
        Ok(())
    }

    fn code_of(&self, step: &'a Step) -> Code<'a> {
        let usual = self.share.uploader.code(self.share.setup_run);
        Code {
            commit: &step.spec.commit,
            is_snapshot: step.spec.snapshot,
            is_fetched: usual.is_fetched && !step.spec.snapshot,
            place: step.place,
            refuses_edits: !self.share.allows_dirty,
            ..usual
        }
    }

    /// One call takes the next jobs that run from the same code and whose parents have their ids.
    fn next_batch(&self, waiting: &[OpenAttempt<'a>]) -> Vec<Sbatch<'a>> {
        let first = waiting[0].step;
        let mut ready = Vec::new();
        let mut used_lanes = HashSet::new();
        for &open in waiting {
            if open.step.spec.commit != first.spec.commit || open.step.place != first.place {
                break;
            }
            match Readiness::of_step(open.step, &self.parents) {
                Readiness::After(after) => {
                    let mut is_behind_others = false;
                    if let Some(Limit { lane, .. }) = open.step.limit {
                        is_behind_others =
                            !used_lanes.insert(lane) || !self.share.lanes[lane].is_empty();
                    }
                    ready.push(Sbatch {
                        open,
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

    fn leave_out(&mut self, open: OpenAttempt, why: &str) {
        let message = format!("{} was not sent: {why}", open.step.spec.label());
        let error = Error::new(ErrorKind::Dependency, message);
        self.delivery.errors.push(error.on(self.share.host));
        self.set_fate(open, Fate::NotSent);
    }

    /// Sends as many of `ready` as fit in one call.
    fn submit(&mut self, ready: &[Sbatch<'a>]) -> Result<()> {
        let Some(first) = ready.first() else {
            return Err(garbled("a job's parent has no id").on(self.share.host));
        };
        let code = &self.code_of(first.open.step);
        let tidying = std::mem::take(&mut self.share.tidying);
        let operation = SendJobs::new(code, ready, &self.share.lanes, &tidying);
        if operation.batch.is_empty() {
            let message = format!(
                "the arguments of {} are too long to send",
                first.open.step.spec.path
            );
            return Err(Error::new(ErrorKind::Sbatch, message)
                .hint("put them in a committed file")
                .on(self.share.host));
        }
        self.call(code, &operation)
    }

    /// Gives a fate to each job that the call reached, and to all that it had if it was cut short.
    fn call(&mut self, code: &Code, operation: &SendJobs<'a>) -> Result<()> {
        self.progress.say("updating the clone");
        if !code.is_fetched
            && let Some(known_commits) = self.share.known_commits.take()
        {
            self.share.uploader.upload_commit(code, &known_commits)?;
        }
        let mut begun = self.delivery.fates.len();
        let answer = self.share.uploader.run(operation, code, |section| {
            if is_job_section(section) {
                begun += 1;
                self.progress.say(&format!("submitting job {begun}"));
            }
        })?;
        self.delivery.has_advanced |= code.place == Place::MovedClone && answer.was_ready;
        self.delivery.warnings.extend(answer.warnings);

        self.record_fates(&operation.batch, &answer.evidence, answer.cut.is_some());
        if let Some(error) = answer.error.or(answer.cut) {
            return Err(error);
        }
        self.require_first_fate(operation)
    }

    fn record_fates(&mut self, batch: &[OpenAttempt], evidence: &Evidence, was_cut: bool) {
        let mut fates = self.share.judge.judge(batch, evidence);
        let mut doubtful = batch.to_vec();
        doubtful.retain(|open| is_in_doubt(fates.get(open.token()), was_cut));
        self.clear_up(&doubtful, &mut fates);
        for &open in batch {
            if let Some(fate) = fates.remove(open.token()) {
                self.set_fate(open, fate);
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
            self.share.uploader.laptop,
            doubtful,
            patience,
            &mut self.share.judge,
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
                Err(garbled("it ends before the first job").on(self.share.host))
            }
            _ => Ok(()),
        }
    }

    fn set_fate(&mut self, open: OpenAttempt, fate: Fate) {
        let readiness = match fate.accepted() {
            Some(accepted) => Readiness::After(vec![Parent {
                id: accepted.submission.id.clone(),
                cluster: accepted.submission.cluster.clone(),
            }]),
            None => Readiness::parent_was_not_sent(),
        };
        self.parents.insert(Need::Step(open.step.id), readiness);
        if let Some((accepted, limit)) = fate.accepted().zip(open.step.limit) {
            self.share.lanes[limit.lane].push(accepted.submission.id.number);
        }
        self.delivery.fates.insert(open.token().clone(), fate);
    }
}

fn is_in_doubt(fate: Option<&Fate>, was_cut: bool) -> bool {
    match fate {
        Some(Fate::Unknown(_)) => true,
        // After a cut, the script may be running on, and the queue was not read.
        Some(Fate::Refused(_)) | None => was_cut,
        Some(Fate::Submitted(_) | Fate::NotSent) => false,
    }
}
