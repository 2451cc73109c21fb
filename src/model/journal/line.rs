//! The lines of a journal, each of which is one JSON object. Reading one twice changes nothing.

use serde::{Deserialize, Serialize};

use crate::model::error::Result;
use crate::model::names::{Host, ObjectId, Sha256, SlurmCluster, Token};
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::step::Step;
use crate::model::run::submission::Submission;
use crate::model::slurm::job_id::JobId;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum JournalLine {
    Header(Header),
    /// Written just before sbatch is called. A job from before the journal began is sent already.
    Entry(Box<JournalEntry>),
    /// What an entry's attempt came to.
    Job(MadeJob),
    NoJob(Token),
}

/// A journal's first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub project: String,
    /// Of the git remote's address.
    pub origin: Option<Sha256>,
    pub first_commit: Option<ObjectId>,
    /// Two clusters may share a home folder.
    pub host: Host,
    /// All of its machine's.
    pub targets: Vec<Host>,
}

#[derive(Serialize, Deserialize)]
pub struct JournalEntry {
    /// `None` for a job from before ct kept runs.
    pub run: Option<RunSettings>,
    pub step: Step,
}

/// What a run has besides its steps.
#[derive(Serialize, Deserialize)]
pub struct RunSettings {
    pub id: RunId,
    pub max: Option<u32>,
    pub spread_over: Vec<Host>,
}

#[derive(Serialize, Deserialize)]
pub struct MadeJob {
    pub token: Token,
    pub id: JobId,
    pub cluster: Option<SlurmCluster>,
}

impl JournalLine {
    pub fn of_step(run: Option<&Run>, step: Step) -> Self {
        let run = run.map(|run| RunSettings {
            id: run.id.clone(),
            max: run.max,
            spread_over: run.spread_over.clone(),
        });
        Self::Entry(Box::new(JournalEntry { run, step }))
    }

    pub fn of_outcome(token: &Token, made: Option<&Submission>) -> Self {
        match made {
            Some(sent) => Self::Job(MadeJob {
                token: token.clone(),
                id: sent.job.id.clone(),
                cluster: sent.job.cluster.clone(),
            }),
            None => Self::NoJob(token.clone()),
        }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    pub fn text(&self) -> Result<String> {
        Ok(serde_json::to_string(self).map_err(anyhow::Error::from)?)
    }

    /// Whether ct can have written it into a journal of `host`.
    pub fn fits(&self, host: &Host) -> bool {
        match self {
            Self::Header(header) => header.host == *host,
            Self::Entry(entry) => entry.step.spec.host == *host && !entry.step.is_unsent(),
            Self::Job(_) | Self::NoJob(_) => true,
        }
    }
}
