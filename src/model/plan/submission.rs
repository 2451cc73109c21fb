//! A job that sbatch took: one line of the project's history.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use super::experiment::ExperimentId;
use super::run::RunNumber;
use super::spec::JobSpec;
use crate::model::names::{RepoPath, SlurmCluster, Token};
use crate::model::reference::{JobKey, JobRef};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::{JobId, Part, Tasks};
use crate::model::slurm::sbatch_option::SbatchOption;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub id: JobId,
    pub cluster: Option<SlurmCluster>,
    /// `None` for a job from the Python ct.
    pub token: Option<Token>,
    /// `None` also for a job of format 1.
    pub run: Option<RunNumber>,
    pub at: Timestamp,
    /// The cluster's clock before the send.
    pub not_before: Option<Timestamp>,
    #[serde(flatten)]
    pub spec: JobSpec,
    #[serde(flatten)]
    pub details: JobDetails,
}

/// What ct needs to find a job, its parents and its logs once Slurm has forgotten it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobDetails {
    pub name: String,
    pub array: Option<Tasks>,
    pub paths: Paths,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub experiment: Option<ExperimentId>,
    /// Under `--max`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_share: Option<SbatchOption>,
    /// The jobs that it was to wait for.
    pub after: Vec<JobId>,
    /// The tokens of the jobs of its own run that it was to wait for.
    #[serde(deserialize_with = "one_or_many")]
    pub follows: Vec<Token>,
}

impl Submission {
    pub fn key(&self) -> JobKey {
        JobKey {
            host: self.spec.host.clone(),
            cluster: self.cluster.clone(),
            number: self.id.number,
        }
    }

    pub fn reference(&self) -> JobRef {
        JobRef::new(&self.spec.host, &self.id)
    }

    /// The job as ct knows it with no word from Slurm.
    pub fn as_job(&self) -> Job {
        let part = match &self.details.array {
            Some(tasks) => Part::Tasks(tasks.clone()),
            None => Part::Whole,
        };
        Job {
            id: JobId {
                number: self.id.number,
                part,
            },
            cluster: self.cluster.clone(),
            name: self.details.name.clone(),
            submitted_at: Some(self.at),
            paths: self.details.paths.clone(),
            ..Job::default()
        }
    }

    /// When it was sent. The laptop's clock counts only where the cluster's was not recorded.
    pub fn cluster_time(&self) -> Timestamp {
        self.not_before.unwrap_or(self.at)
    }

    /// Job ids wrap around, so Slurm may know an older job by this one's number.
    pub fn is_later_than(&self, job: &Job) -> bool {
        const ONE_DAY: i64 = 24 * 3600;
        job.submitted_at
            .is_some_and(|at| at.as_second() < self.cluster_time().as_second() - ONE_DAY)
    }
}

impl JobDetails {
    /// What sbatch will make of the script at `path` when it is called in `folder`.
    pub fn of(path: &RepoPath, directives: &Directives, folder: &str) -> Self {
        let workdir = match &directives.chdir {
            Some(chdir) if chdir.starts_with('/') => chdir.clone(),
            Some(chdir) => format!("{folder}/{chdir}"),
            None => folder.to_owned(),
        };
        let name = directives.name.as_deref().unwrap_or(path.file_name());
        Self {
            name: name.to_owned(),
            array: directives.array.clone(),
            memory_share: directives.memory_share.clone(),
            paths: Paths {
                script: Some(format!("{folder}/{path}")),
                workdir: Some(workdir),
                stdout: directives.output.clone(),
                stderr: directives.error.clone(),
            },
            ..Self::default()
        }
    }
}

/// Format 1 has one token or `null` in place of the list.
fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Token>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Tokens {
        Many(Vec<Token>),
        One(Option<Token>),
    }

    Ok(match Tokens::deserialize(from)? {
        Tokens::Many(tokens) => tokens,
        Tokens::One(token) => Vec::from_iter(token),
    })
}
