//! One call of sbatch: what ct writes down first, so that it can find the job whatever happens.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::ids::SendNumber;
use super::spec::JobSpec;
use super::submission::{JobDetails, SentJob, Submission};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, SlurmCluster, Token};
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::words::{pasteable, some_of};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub token: Token,
    /// Names the folder on the cluster that gets its receipt.
    pub laptop: Token,
    pub send: Option<SendNumber>,
    pub at: Timestamp,
    pub details: JobDetails,
    /// The `--clusters` of the job, where a lost one has to be looked for.
    pub clusters: BTreeSet<SlurmCluster>,
    /// The cluster's clock before the send.
    pub not_before: Timestamp,
    /// Jobs from the same script that were in the queue before the send.
    pub lookalikes: BTreeSet<JobNumber>,
    /// ct adds `--hold`, and its script releases the job once it has made the log folders.
    pub is_held_for_folders: bool,
}

/// An attempt of which ct does not know yet whether it made a job.
#[derive(Clone, Copy)]
pub struct OpenAttempt<'a> {
    pub spec: &'a JobSpec,
    pub attempt: &'a Attempt,
}

impl<'a> OpenAttempt<'a> {
    pub fn host(&self) -> &'a Host {
        &self.spec.host
    }

    pub fn token(&self) -> &'a Token {
        &self.attempt.token
    }

    /// The history's line for the job that this attempt made.
    pub fn submission(&self, number: JobNumber, cluster: Option<SlurmCluster>) -> Submission {
        let job = SentJob {
            id: JobId::whole(number),
            cluster,
            token: Some(self.attempt.token.clone()),
            send: self.attempt.send,
            at: self.attempt.at,
            not_before: Some(self.attempt.not_before),
            submitted_at: None,
            details: self.attempt.details.clone(),
        };
        Submission {
            job,
            spec: self.spec.clone(),
        }
    }
}

/// The Slurm clusters that any of `batch` may go to, besides the host's own.
pub fn named_clusters(batch: &[OpenAttempt]) -> BTreeSet<SlurmCluster> {
    batch
        .iter()
        .flat_map(|open| open.attempt.clusters.clone())
        .collect()
}

/// Says what to check, and how to tell ct. `unknown` are of one host; `None` if there are none.
pub fn unknown_error(unknown: &[OpenAttempt], why: &str) -> Option<Error> {
    let first = unknown.first()?;
    let host = first.host();
    let path = pasteable(&first.spec.path);
    let files = some_of(unknown.iter().map(|open| open.spec.label()));
    let hint = format!(
        "ct asks again at the next `ct run` or `ct sync`, and sends nothing by guess. \
         Or look with `ct st -a {host}`: if the job is there, `ct seen --sent {path} {host}:ID`; \
         if not, `ct seen --forget {path}`"
    );
    let message = format!("it is unknown whether a job was made for {files}");
    let error = Error::new(ErrorKind::Unknown, message).quoting(why);
    Some(error.hint(hint).on(host))
}

/// The earliest submit time of a job that is sent after the login node's clock shows `clock`. The
/// controller's clock may be a little behind.
pub fn earliest_submit_second(clock: Timestamp) -> i64 {
    clock.as_second() - 5
}
