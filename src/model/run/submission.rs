//! A job that sbatch took, as its run and the project's history keep it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::ids::{RunId, SendNumber};
use super::spec::JobSpec;
use crate::model::names::{Host, RepoPath, SlurmCluster, Token};
use crate::model::reference::{JobKey, JobRef, NamedJob};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::{JobId, Part, Tasks};
use crate::model::slurm::sbatch_option::SbatchOption;

/// How far Slurm's submit time may be from what ct knows of it, in seconds.
const NEAR_SLURM_S_OWN_TIME: i64 = 60;
const NEAR_THE_CLUSTER_S_CLOCK: i64 = 24 * 3600;

/// One line of the history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    #[serde(flatten)]
    pub job: SentJob,
    #[serde(flatten)]
    pub spec: JobSpec,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SentJob {
    pub id: JobId,
    pub cluster: Option<SlurmCluster>,
    /// `None` for a job from the Python ct.
    pub token: Option<Token>,
    #[serde(rename = "run")]
    pub send: Option<SendNumber>,
    /// By the laptop's clock.
    pub at: Timestamp,
    /// The cluster's clock before the send.
    pub not_before: Option<Timestamp>,
    /// As the queue showed it just after the send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted_at: Option<Timestamp>,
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
    #[serde(rename = "experiment", skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// Under `--max`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<usize>,
    #[serde(rename = "memory_share", skip_serializing_if = "Option::is_none")]
    pub memory: Option<SbatchOption>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub records_end: bool,
    /// The rank of the try before it, if that is not before its own time. See `Step::rank`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks_after: Option<Timestamp>,
    /// ct has it from that machine's journal.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_of_other_machine: bool,
    /// Accounting may not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u64>,
    /// The earlier jobs that it was to wait for.
    pub after: Vec<JobId>,
    /// The tokens of the jobs of its own send that it was to wait for.
    pub follows: Vec<Token>,
}

/// Few jobs wait and run for more than a month.
pub fn may_be_live(sent_at: Timestamp, now: Timestamp) -> bool {
    now.duration_since(sent_at) < SignedDuration::from_hours(30 * 24)
}

impl Submission {
    /// The clone or the pin that it was sent from.
    pub fn top_folder(&self) -> Option<&str> {
        let script = self.job.details.paths.script.as_ref()?;
        script
            .strip_suffix(self.spec.path.as_str())?
            .strip_suffix('/')
    }

    pub fn key(&self) -> JobKey {
        self.job.key(&self.spec.host)
    }

    pub fn reference(&self) -> JobRef {
        JobRef::new(&self.spec.host, &self.job.id)
    }

    pub fn named(&self) -> NamedJob {
        self.job.named(&self.spec.host)
    }
}

impl SentJob {
    pub fn key(&self, host: &Host) -> JobKey {
        JobKey {
            host: host.clone(),
            cluster: self.cluster.clone(),
            number: self.id.number,
        }
    }

    pub fn named(&self, host: &Host) -> NamedJob {
        NamedJob {
            reference: JobRef::new(host, &self.id),
            token: self.token.clone(),
        }
    }

    /// The job as ct knows it with no word from Slurm.
    pub fn as_row(&self) -> Job {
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
            submitted_at: Some(self.submitted_at.unwrap_or(self.at)),
            paths: self.details.paths.clone(),
            ..Job::default()
        }
    }

    /// When it was sent. The laptop's clock counts only where the cluster's was not recorded.
    pub fn cluster_time(&self) -> Timestamp {
        self.submitted_at.or(self.not_before).unwrap_or(self.at)
    }

    /// Whether `row`, which has this job's number, is this job. Slurm gives numbers out again, and
    /// it also gives a requeued job a new submit time.
    pub fn is_shown_by(&self, row: &Job) -> bool {
        if !self.is_earlier_than(row) {
            return !self.is_later_than(row);
        }
        match row.restarts {
            Some(restarts) => restarts > 0 && self.looks_like(row),
            None => self.looks_like(row),
        }
    }

    pub fn is_later_than(&self, row: &Job) -> bool {
        self.seconds_before(row) < -self.tolerance()
    }

    pub fn is_earlier_than(&self, row: &Job) -> bool {
        self.seconds_before(row) > self.tolerance()
    }

    pub fn waits_for(&self, parent: &NamedJob) -> bool {
        let number = parent.reference.id.number;
        let follows = |token: &Token| self.details.follows.contains(token);
        self.details.after.iter().any(|id| id.number == number)
            || parent.token.as_ref().is_some_and(follows)
    }

    fn seconds_before(&self, row: &Job) -> i64 {
        let own = self.cluster_time();
        row.submitted_at.unwrap_or(own).as_second() - own.as_second()
    }

    fn tolerance(&self) -> i64 {
        match self.submitted_at {
            Some(_) => NEAR_SLURM_S_OWN_TIME,
            None => NEAR_THE_CLUSTER_S_CLOCK,
        }
    }

    /// Accounting lists no script.
    fn looks_like(&self, row: &Job) -> bool {
        let paths = &self.details.paths;
        if row.paths.script.is_some() && paths.script.is_some() {
            return row.paths.has_script_of(paths) || paths.has_script_of(&row.paths);
        }
        row.name == self.details.name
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
            memory: directives.memory.clone(),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::{now, submission};

    #[test]
    fn a_reused_number_is_another_job_and_a_requeue_is_not() {
        let mut sent = submission("1", "a").job;
        sent.submitted_at = Some(now());
        // The hours after the send, the row's restarts, its script, and whether it is the job.
        for (hours, restarts, script, expected) in [
            (0, Some(0), "a", true),
            (-1, Some(0), "a", false),
            (1, Some(0), "a", false),
            (1, Some(1), "a", true),
            (1, Some(1), "b", false),
            (1, None, "a", true),
            (1, None, "b", false),
        ] {
            let row = Job {
                submitted_at: Some(now() + SignedDuration::from_hours(hours)),
                restarts,
                ..submission("1", script).job.as_row()
            };
            assert_eq!(
                sent.is_shown_by(&row),
                expected,
                "{hours} {restarts:?} {script}"
            );
        }
    }
}
