//! The shapes of format 2's files, as far as they are still of use.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::names::{Sha256, SlurmCluster, Token};
use crate::model::reference::{JobKey, JobRef};
use crate::model::run::attempt::Attempt;
use crate::model::run::ids::{CommandKey, RunId, SendNumber};
use crate::model::run::spec::JobSpec;
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::store::format_1::OldDetails;

#[derive(Deserialize)]
pub struct OldOutbox {
    pub laptop: Token,
    /// Oldest first.
    #[serde(rename = "runs")]
    pub sends: Vec<OldSend>,
}

#[derive(Default, Deserialize)]
pub struct OldSend {
    pub command: Option<OldCommand>,
    #[serde(rename = "experiment")]
    pub run: Option<RunId>,
    pub started_at: Timestamp,
    pub steps: Vec<OldStep>,
    /// The outbox's.
    #[serde(skip)]
    pub laptop: Option<Token>,
}

#[derive(Deserialize)]
pub struct OldCommand {
    pub key: CommandKey,
    /// Those of `rerun`, or else of `--after`.
    pub references: Vec<JobRef>,
}

#[derive(Deserialize)]
pub struct OldStep {
    pub id: usize,
    pub spec: JobSpec,
    pub directives: Directives,
    pub needs: Vec<OldNeed>,
    pub repeats: Option<JobRef>,
    #[serde(default)]
    pub moves: Vec<OldMove>,
    pub point: Option<OldPointId>,
    pub state: OldState,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldNeed {
    Job(JobId),
    Step(usize),
}

#[derive(Deserialize)]
pub struct OldMove {
    pub job: JobRef,
    pub was_held: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OldState {
    Unsent,
    Sending(Box<OldAttempt>),
    Sent(JobKey),
}

#[derive(Deserialize)]
pub struct OldAttempt {
    pub token: Token,
    run: Option<SendNumber>,
    pub at: Timestamp,
    #[serde(flatten)]
    details: OldDetails,
    clusters: BTreeSet<SlurmCluster>,
    not_before: Timestamp,
    lookalikes: BTreeSet<JobNumber>,
    is_held_for_folders: bool,
}

#[derive(Deserialize)]
pub struct OldRun {
    pub id: RunId,
    pub max: Option<u32>,
    pub points: Vec<OldPoint>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct OldPointId {
    key: String,
    occurrence: usize,
}

#[derive(Deserialize)]
pub struct OldPoint {
    pub id: OldPointId,
    pub needs: Vec<OldPointId>,
    pub after: Vec<JobId>,
    pub jobs: Vec<JobKey>,
    /// Whichever send from `due_since` on sent one of these, it counted.
    pub due: Vec<JobSpec>,
    pub due_since: SendNumber,
}

impl OldSend {
    /// One that had no run gets the same id at each reading.
    pub fn run_id(&self) -> RunId {
        let files = self.steps.iter().map(|step| &step.spec.path);
        let text = format!("{} {:?}", self.started_at, Vec::from_iter(files));
        let token = Token::from_digest(&Sha256::of(text.as_bytes()));
        self.run.clone().unwrap_or(RunId::Unnamed(token))
    }
}

impl OldStep {
    pub fn new(id: usize, spec: JobSpec, state: OldState) -> Self {
        Self {
            id,
            spec,
            directives: Directives::default(),
            needs: Vec::new(),
            repeats: None,
            moves: Vec::new(),
            point: None,
            state,
        }
    }
}

impl OldAttempt {
    pub fn migrate(&self, laptop: &Token) -> Attempt {
        Attempt {
            token: self.token.clone(),
            laptop: laptop.clone(),
            send: self.run,
            at: self.at,
            details: self.details.migrate(),
            clusters: self.clusters.clone(),
            not_before: self.not_before,
            lookalikes: self.lookalikes.clone(),
            is_held_for_folders: self.is_held_for_folders,
        }
    }
}

impl OldRun {
    /// For sends whose run has no file: each step of the last one becomes a point.
    pub fn of_sends(id: RunId, sends: &mut [OldSend]) -> Self {
        let point_of = |step: usize| OldPointId {
            key: String::new(),
            occurrence: step,
        };
        let mut points = Vec::new();
        for step in sends
            .last_mut()
            .into_iter()
            .flat_map(|send| &mut send.steps)
        {
            let mut point = OldPoint {
                id: point_of(step.id),
                needs: Vec::new(),
                after: Vec::new(),
                jobs: Vec::new(),
                due: Vec::new(),
                due_since: SendNumber(u64::MAX),
            };
            for need in &step.needs {
                match need {
                    OldNeed::Job(job) => point.after.push(job.clone()),
                    OldNeed::Step(parent) => point.needs.push(point_of(*parent)),
                }
            }
            match &step.state {
                OldState::Sent(job) => point.jobs.push(job.clone()),
                _ => point.due.push(step.spec.clone()),
            }
            step.point = Some(point.id.clone());
            points.push(point);
        }
        Self {
            id,
            max: None,
            points,
        }
    }
}
