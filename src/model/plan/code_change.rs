//! What moving a clone would change under the jobs that wait or run in it.

use super::facts::{Commits, Origin, Survey};
use crate::model::error::{Error, Warning};
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::project::patterns::SBATCH_EXTENSION;
use crate::model::reference::JobRef;
use crate::model::slurm::directives::header;
use crate::model::words::some_of;

/// Each may take a look at its content, and a message names only a few.
const MOST_FILES: usize = 3;

pub struct CodeChange {
    pub host: Host,
    /// Empty if the queue could not be read.
    jobs: Vec<JobRef>,
    /// Some of them. Empty if this computer lacks the clone's commit.
    files: Vec<String>,
}

impl CodeChange {
    /// `None` if no job is in the clone, or if the move only adds files and changes job scripts, of
    /// which Slurm has its own copies.
    pub fn of(
        host: &Host,
        survey: &Survey,
        origin: &Origin,
        commits: &dyn Commits,
    ) -> Option<Self> {
        let head = survey.position.head.as_ref()?;
        let jobs = survey.exposed_jobs();
        if *head == origin.commit || jobs.is_empty() && survey.queue.is_ok() {
            return None;
        }
        let mut files = Vec::new();
        if let Some(changed) = commits.changed_or_removed(head, &origin.commit) {
            let code = changed
                .into_iter()
                .filter(|path| !is_job_script(path, head, commits));
            files.extend(code.take(MOST_FILES));
            if files.is_empty() {
                return None;
            }
        }
        Some(Self {
            host: host.clone(),
            jobs: jobs.iter().map(|job| JobRef::new(host, &job.id)).collect(),
            files,
        })
    }

    /// For a clone that is going to move.
    pub fn warning(&self) -> Warning {
        let message = format!("{} will see the new code when the clone moves", self.jobs());
        Error::warning(message).on(&self.host)
    }

    /// For a clone that stays where it is.
    pub fn in_words(&self) -> String {
        let mut files = self.files.join(", ");
        match self.files.len() {
            0 => files += "the code",
            MOST_FILES => files += " and maybe more",
            _ => {}
        }
        format!(
            "updating the clone would change {files} under {}",
            self.jobs()
        )
    }

    fn jobs(&self) -> String {
        if self.jobs.is_empty() {
            return "any live jobs, which the queue did not show,".to_owned();
        }
        some_of(&self.jobs)
    }
}

fn is_job_script(path: &str, commit: &ObjectId, commits: &dyn Commits) -> bool {
    let has_directive = |path: RepoPath| {
        let script = commits.script(commit, &path).unwrap_or_default();
        header(&script).any(|line| line.starts_with("#SBATCH"))
    };
    path.ends_with(SBATCH_EXTENSION) || path.parse().is_ok_and(has_directive)
}
