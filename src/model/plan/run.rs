//! A run: the jobs that one command sends. It is stored until it has ended.

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, OpenAttempt};
use super::experiment::{ExperimentId, PointId};
use super::lanes::Limit;
use super::spec::JobSpec;
use crate::model::names::{Sha256, SlurmCluster};
use crate::model::reference::{JobKey, JobRef};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    pub number: RunNumber,
    /// `None` for a run of format 1.
    pub command: Option<Command>,
    #[serde(default)]
    pub experiment: Option<ExperimentId>,
    pub started_at: Timestamp,
    /// In the order in which they are sent. A step needs only steps before it.
    pub steps: Vec<Step>,
    /// It had more steps to send than it lists, since format 1 kept only their digests.
    #[serde(default)]
    pub has_unlisted_steps: bool,
}

/// Counts a project's runs, so that their order needs no clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunNumber(pub u64);

/// What the user typed, and what that meant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub key: CommandKey,
    /// The jobs that its references stood for when it was first typed.
    pub references: Vec<JobRef>,
}

/// Equal for two commands that differ only in flags such as `-y` and `--wait`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandKey(Sha256);

/// One job of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    pub spec: JobSpec,
    pub place: Place,
    pub directives: Directives,
    /// What must succeed before its job may start.
    pub needs: Vec<Need>,
    /// For a rerun, the job that it repeats.
    pub repeats: Option<JobRef>,
    #[serde(default)]
    pub moves: Vec<Move>,
    /// What it is a try of. The planner gives every step one.
    #[serde(default)]
    pub point: Option<PointId>,
    #[serde(default)]
    pub limit: Option<Limit>,
    /// For a rerun in another folder, that of the try before, relative to the clone.
    #[serde(default)]
    pub inherits: Option<String>,
    pub state: StepState,
}

/// A waiting job on another host, which a step takes the place of.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Move {
    pub job: JobRef,
    pub cluster: Option<SlurmCluster>,
    /// Not by ct, which therefore does not release it.
    pub was_held: bool,
}

impl Move {
    pub fn rows_in(&self, queue: &[Job]) -> Vec<Job> {
        let key = JobKey {
            host: self.job.host.clone(),
            cluster: self.cluster.clone(),
            number: self.job.id.number,
        };
        let own = queue.iter().filter(|row| row.belongs_to(&key));
        own.filter_map(|row| row.narrowed_to(&self.job.id))
            .collect()
    }
}

/// Names a step within its run, also after others have been taken out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId(pub usize);

/// Where a job runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// In the clone, which is fast-forwarded first.
    MovedClone,
    /// In the clone, which must be at the commit already.
    UnmovedClone,
    Pin,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// A job that the step's host has already.
    Job(JobId),
    /// The job that an earlier step will become.
    Step(StepId),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Unsent,
    /// sbatch may have been called, and ct does not know yet what came of it.
    Sextension(Box<Attempt>),
    Sent(JobKey),
}

impl Default for CommandKey {
    fn default() -> Self {
        Self::of(&[])
    }
}

impl CommandKey {
    /// Each of `parts` has the words of one argument or flag.
    pub fn of(parts: &[Vec<String>]) -> Self {
        let text = parts.iter().map(|words| words.join("\0")).join("\0\0");
        Self(Sha256::of(text.as_bytes()))
    }
}

impl Run {
    pub fn new(started_at: Timestamp) -> Self {
        Self {
            number: RunNumber::default(),
            command: None,
            experiment: None,
            started_at,
            steps: Vec::new(),
            has_unlisted_steps: false,
        }
    }

    pub fn key(&self) -> Option<&CommandKey> {
        self.command.as_ref().map(|command| &command.key)
    }

    /// Adds a step that needs nothing yet.
    pub fn add(&mut self, spec: JobSpec, place: Place, directives: Directives) -> &mut Step {
        let id = StepId(self.steps.last().map_or(0, |last| last.id.0 + 1));
        let position = self.steps.len();
        self.steps.push(Step {
            id,
            spec,
            place,
            directives,
            needs: Vec::new(),
            repeats: None,
            moves: Vec::new(),
            point: None,
            limit: None,
            inherits: None,
            state: StepState::Unsent,
        });
        &mut self.steps[position]
    }

    pub fn unsent(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.is_unsent())
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = OpenAttempt<'_>> {
        self.steps.iter().filter_map(Step::unconfirmed)
    }
}

impl Step {
    pub fn is_unsent(&self) -> bool {
        matches!(self.state, StepState::Unsent)
    }

    pub fn unconfirmed(&self) -> Option<OpenAttempt<'_>> {
        match &self.state {
            StepState::Sextension(attempt) => Some(OpenAttempt {
                step: self,
                attempt,
            }),
            _ => None,
        }
    }

    pub fn sent_as(&self) -> Option<&JobKey> {
        match &self.state {
            StepState::Sent(job) => Some(job),
            _ => None,
        }
    }

    pub fn needed_jobs(&self) -> impl Iterator<Item = &JobId> {
        self.needs.iter().filter_map(|need| match need {
            Need::Job(id) => Some(id),
            Need::Step(_) => None,
        })
    }

    pub fn needed_steps(&self) -> impl Iterator<Item = StepId> {
        self.needs.iter().filter_map(|need| match need {
            Need::Job(_) => None,
            Need::Step(id) => Some(*id),
        })
    }

    /// Whether this is a rerun of `job`, or of a part of it.
    pub fn is_rerun_of(&self, job: &JobRef) -> bool {
        self.repeats
            .as_ref()
            .is_some_and(|own| own.host == job.host && own.id.number == job.id.number)
    }
}
