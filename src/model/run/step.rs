//! One job of a run, from the moment that it is planned.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, OpenAttempt};
use super::ids::PointId;
use super::spec::JobSpec;
use super::submission::{JobDetails, SentJob, Submission};
use crate::model::names::Token;
use crate::model::project::ledger::{Content, Ledger, Status};
use crate::model::reference::NamedJob;
use crate::model::slurm::job_id::Tasks;
use crate::model::slurm::sbatch_option::SbatchOption;

/// It has all that is needed to send it, so it does not matter which command does, or when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub point: PointId,
    pub spec: JobSpec,
    /// As they were typed, with `{LR}` still in them.
    pub typed_args: Vec<String>,
    /// The same for sbatch's options. `None` if an earlier release stored the step.
    pub typed_options: Option<Vec<SbatchOption>>,
    /// For an array.
    pub tasks: Option<Tasks>,
    /// What must succeed before its job may start.
    pub needs: Vec<Need>,
    /// What an earlier try waited for, and this one goes without.
    pub waived: Vec<Need>,
    /// The try that it repeats.
    pub repeats: Option<NamedJob>,
    /// The arguments by which `ct run` knows its point, if a rerun has replaced them.
    pub args_of_point: Option<Vec<String>>,
    /// The waiting job on another cluster that it takes the place of, or those tasks of it.
    pub replaces: Option<NamedJob>,
    /// That job was cancelled, since its parent has moved. So the move cannot be called off.
    pub has_lost_old_job: bool,
    /// It is planned because its file is new to the ledger, and so only for as long as that is.
    pub is_for_new_file: bool,
    /// The folder of the try before, relative to the clone. Another pin gets copies of its files.
    pub inherits: Option<String>,
    /// Another machine has sent the same while ct did not know what came of it. So it is not due
    /// again if it has made no job.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_superseded: bool,
    pub state: StepState,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// From `--after`.
    Job(NamedJob),
    /// The newest try of the point before it in a chain.
    Point(PointId),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Unsent,
    /// sbatch may have been called, and ct does not know yet what came of it.
    Sending(Box<Attempt>),
    Sent(Box<SentJob>),
}

impl Step {
    /// A point's first step, which needs nothing yet.
    pub fn new(point: PointId, spec: JobSpec) -> Self {
        Self {
            point,
            typed_args: spec.args.clone(),
            typed_options: None,
            spec,
            tasks: None,
            needs: Vec::new(),
            waived: Vec::new(),
            repeats: None,
            args_of_point: None,
            replaces: None,
            has_lost_old_job: false,
            is_for_new_file: false,
            inherits: None,
            is_superseded: false,
            state: StepState::Unsent,
        }
    }

    /// For a job that only the history has.
    pub fn of_submission(point: PointId, sent: Submission) -> Self {
        Self {
            tasks: sent.job.details.array.clone(),
            state: StepState::Sent(Box::new(sent.job)),
            ..Self::new(point, sent.spec)
        }
    }

    /// The same as a point of its own, with no run around it.
    pub fn of_lone_submission(sent: Submission) -> Self {
        let spec = &sent.spec;
        let point = PointId::first_free(&spec.path, &spec.args, &spec.env, |_| false);
        Self::of_submission(point, sent)
    }

    pub fn point_args(&self) -> &[String] {
        self.args_of_point.as_ref().unwrap_or(&self.spec.args)
    }

    pub fn is_unsent(&self) -> bool {
        matches!(self.state, StepState::Unsent)
    }

    /// Whether another run has sent the new file that it is waiting to send.
    pub fn is_sent_by(&self, ledger: &Ledger) -> bool {
        let Some(sha256) = self.spec.ledger_sha256() else {
            return false;
        };
        let status = ledger.status_of(&self.spec.file(), &Content::Sha256(sha256.clone()));
        self.is_unsent() && self.is_for_new_file && status == Some(Status::Submitted)
    }

    pub fn unconfirmed(&self) -> Option<OpenAttempt<'_>> {
        match &self.state {
            StepState::Sending(attempt) => Some(OpenAttempt {
                spec: &self.spec,
                attempt,
            }),
            _ => None,
        }
    }

    pub fn sent(&self) -> Option<&SentJob> {
        match &self.state {
            StepState::Sent(job) => Some(job),
            _ => None,
        }
    }

    pub fn token(&self) -> Option<&Token> {
        match &self.state {
            StepState::Unsent => None,
            StepState::Sending(attempt) => Some(&attempt.token),
            StepState::Sent(job) => job.token.as_ref(),
        }
    }

    pub fn sent_at(&self) -> Option<Timestamp> {
        match &self.state {
            StepState::Unsent => None,
            StepState::Sending(attempt) => Some(attempt.at),
            StepState::Sent(job) => Some(job.at),
        }
    }

    /// Orders the tries of a point. It is when it was sent, but later than each try that its machine
    /// knew of, since clocks differ. `None` until it is sent.
    pub fn rank(&self) -> Option<Timestamp> {
        let just_after = |before: Timestamp| before.checked_add(SignedDuration::from_nanos(1)).ok();
        let after_others = self.details()?.ranks_after.and_then(just_after);
        after_others.or(self.sent_at())
    }

    pub fn is_of_other_machine(&self) -> bool {
        self.details()
            .is_some_and(|details| details.is_of_other_machine)
    }

    fn details(&self) -> Option<&JobDetails> {
        match &self.state {
            StepState::Unsent => None,
            StepState::Sending(attempt) => Some(&attempt.details),
            StepState::Sent(job) => Some(&job.details),
        }
    }

    /// For a step from a journal. Each machine counts its own sends.
    pub fn mark_as_of_other_machine(&mut self) {
        let (send, details) = match &mut self.state {
            StepState::Unsent => return,
            StepState::Sending(attempt) => (&mut attempt.send, &mut attempt.details),
            StepState::Sent(job) => (&mut job.send, &mut job.details),
        };
        *send = None;
        details.is_of_other_machine = true;
        self.spec.mark_as_of_other_machine();
    }

    pub fn job(&self) -> Option<NamedJob> {
        Some(self.sent()?.named(&self.spec.host))
    }

    pub fn submission(&self) -> Option<Submission> {
        Some(Submission {
            job: self.sent()?.clone(),
            spec: self.spec.clone(),
        })
    }

    /// Whether `job` is this step's, or some tasks of it.
    pub fn has_made(&self, job: &NamedJob) -> bool {
        self.sent().is_some_and(|sent| {
            sent.id.number == job.reference.id.number
                && sent.token == job.token
                && self.spec.host == job.reference.host
        })
    }

    /// Empty unless it is an array.
    pub fn indexes(&self) -> BTreeSet<u32> {
        self.tasks.iter().flat_map(Tasks::indexes).collect()
    }

    /// Whether the two would do some of the same work.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self.point != other.point {
            return false;
        }
        self.tasks.is_none()
            || other.tasks.is_none()
            || !self.indexes().is_disjoint(&other.indexes())
    }

    /// The tasks that `other` leaves to this step; `None` if there are none.
    pub(super) fn tasks_without(&self, other: &Self) -> Option<Tasks> {
        other.tasks.as_ref()?;
        Tasks::from_indexes(&(&self.indexes() - &other.indexes()))
    }
}
