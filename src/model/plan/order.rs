//! One job on its way: ordered, then intended, then submitted. These are stored formats.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::names::{Branch, Host, ObjectId, RepoPath, Sha256, SlurmCluster, Token};
use crate::model::plan::grid::{self, Point};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::{JobId, Part, Tasks};
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::reference::JobRef;

/// All that it takes to send a job, and to send it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub host: Host,
    pub path: RepoPath,
    pub commit: ObjectId,
    /// The Python ct recorded neither the file's SHA-256 nor the branch.
    pub sha256: Option<Sha256>,
    pub branch: Option<Branch>,
    #[serde(default)]
    pub pinned: bool,
    #[serde(default)]
    pub options: Vec<SbatchOption>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Point,
}

impl Order {
    /// Equal for two orders that a user would call the same job, whatever else was committed between.
    pub fn key(&self) -> Sha256 {
        let options = self
            .options
            .iter()
            .map(SbatchOption::as_str)
            .collect::<Vec<_>>()
            .join("\0");
        let sha256 = self.sha256.as_ref().map_or("", Sha256::as_str);
        let (args, env) = (self.args.join("\0"), grid::display(&self.env));
        let parts = [
            self.host.as_str(),
            self.path.as_str(),
            sha256,
            &options,
            &args,
            &env,
        ];
        Sha256::of(parts.join("\0\0").as_bytes())
    }

    /// The file, and the values that tell this job from others of its sweep.
    pub fn label(&self) -> String {
        format!("{} {}", self.path, grid::display(&self.env))
            .trim_end()
            .to_owned()
    }
}

/// What ct needs to find a job, its parents and its logs once Slurm has forgotten it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traces {
    pub name: String,
    pub array: Option<Tasks>,
    pub paths: Paths,
    /// The jobs that it was to wait for, and in a chain the token of the one before it.
    pub after: Vec<JobId>,
    pub follows: Option<Token>,
}

impl Traces {
    /// What sbatch will make of the script at `path` when it is called in `folder`.
    pub fn of(path: &RepoPath, directives: &Directives, folder: &str) -> Self {
        let workdir = match &directives.chdir {
            Some(chdir) if chdir.starts_with('/') => chdir.clone(),
            Some(chdir) => format!("{folder}/{chdir}"),
            None => folder.to_owned(),
        };
        Self {
            name: directives
                .name
                .clone()
                .unwrap_or_else(|| path.file_name().to_owned()),
            array: directives.array.clone(),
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

/// Saved before sbatch is called, and kept until ct knows what became of the call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub token: Token,
    pub at: Timestamp,
    #[serde(flatten)]
    pub order: Order,
    #[serde(flatten)]
    pub traces: Traces,
    /// The `--clusters` of the job, where a lost one has to be looked for.
    pub clusters: Vec<SlurmCluster>,
    /// The cluster's clock before the send.
    pub not_before: Timestamp,
    /// Jobs from the same script that were in the queue before the send.
    pub lookalikes: Vec<u64>,
    /// ct adds `--hold`, and its script releases the job once it has made the log folders.
    pub is_held_for_folders: bool,
}

/// One line of the project's history.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submission {
    pub id: JobId,
    pub cluster: Option<SlurmCluster>,
    pub token: Option<Token>,
    pub at: Timestamp,
    #[serde(flatten)]
    pub order: Order,
    #[serde(flatten)]
    pub traces: Traces,
}

impl Submission {
    pub fn of(intent: &Intent, id: u64, cluster: Option<SlurmCluster>) -> Self {
        Self {
            id: JobId::whole(id),
            cluster,
            token: Some(intent.token.clone()),
            at: intent.at,
            order: intent.order.clone(),
            traces: intent.traces.clone(),
        }
    }

    pub fn reference(&self) -> JobRef {
        JobRef::new(&self.order.host, &self.id)
    }

    /// The job as ct knows it with no word from Slurm.
    pub fn as_job(&self) -> Job {
        Job {
            id: JobId {
                base: self.id.base,
                part: self.traces.array.clone().map_or(Part::Whole, Part::Tasks),
            },
            cluster: self.cluster.clone(),
            name: self.traces.name.clone(),
            submitted_at: Some(self.at),
            paths: self.traces.paths.clone(),
            ..Job::default()
        }
    }

    /// Job ids wrap around, so Slurm may know an older job by this one's number.
    pub fn is_later_than(&self, job: &Job) -> bool {
        const CLOCK_DIFFERENCE: i64 = 24 * 3600;
        job.submitted_at
            .is_some_and(|at| at.as_second() < self.at.as_second() - CLOCK_DIFFERENCE)
    }
}
