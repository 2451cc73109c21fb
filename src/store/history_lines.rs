//! The kinds of line that the history has.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::names::{FileKey, Host, ObjectId, RepoPath, Sha256, SlurmCluster, Token};
use crate::model::project::ledger::{Entry, Forgotten};
use crate::model::reference::{JobKey, NamedJob};
use crate::model::run::ids::SendNumber;
use crate::model::run::spec::WRAP_SCRIPT;
use crate::model::run::submission::may_be_live;
use crate::model::slurm::job_id::JobId;

/// The few fields of a job's line that are quick to read from every line.
#[derive(Clone, Serialize, Deserialize)]
pub struct Summary {
    pub host: Host,
    pub id: JobId,
    pub at: Timestamp,
    pub pinned: Option<bool>,
    cluster: Option<SlurmCluster>,
    token: Option<Token>,
    #[serde(rename = "run")]
    pub(super) send: Option<SendNumber>,
    pub commit: ObjectId,
    path: RepoPath,
    sha256: Option<Sha256>,
    #[serde(default)]
    snapshot: bool,
    #[serde(default)]
    pub is_of_other_machine: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ForgetLine {
    pub forgotten: Vec<Forgotten>,
}

impl Summary {
    pub fn may_be_live(&self, now: Timestamp) -> bool {
        may_be_live(self.at, now)
    }

    pub fn named(&self) -> NamedJob {
        NamedJob {
            reference: self.key().reference(),
            token: self.token.clone(),
        }
    }

    /// `None` for a job that the ledger does not count.
    pub(super) fn ledger_entry(&self) -> Option<(FileKey, Entry)> {
        let is_on_origin = !self.snapshot && self.path.as_str() != WRAP_SCRIPT;
        let sha256 = self.sha256.clone().filter(|_| is_on_origin)?;
        let file = FileKey {
            host: self.host.clone(),
            path: self.path.clone(),
        };
        Some((file, Entry::submitted(sha256, self.at)))
    }

    pub fn key(&self) -> JobKey {
        JobKey {
            host: self.host.clone(),
            cluster: self.cluster.clone(),
            number: self.id.number,
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(line: &str) -> Option<T> {
    serde_json::from_str(line).ok()
}
