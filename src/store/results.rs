//! `results/` has a file for each run, with what ct has read about its jobs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::project::Project;
use super::run_files::{RunFiles, Stored, read_stored};
use super::{Access, file, to_json};
use crate::model::error::{Error, Result};
use crate::model::reference::NamedJob;
use crate::model::results::kept::{JobResult, RunResults};
use crate::model::run::ids::RunId;

pub struct ResultsFile<'a> {
    project: &'a Project,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Content<Job, Rows> {
    jobs: Vec<(Job, Rows)>,
}

impl<'a> ResultsFile<'a> {
    pub fn of(project: &'a Project, run: &RunId) -> Self {
        let files = RunFiles {
            folder: project.state_folder().join("results"),
        };
        Self {
            project,
            path: files.path(run),
        }
    }

    /// A damaged file costs only what the clusters no longer have.
    pub fn load(&self) -> Result<RunResults> {
        match read_stored::<Content<NamedJob, Vec<JobResult>>>(&self.path)? {
            Stored::Present(content) => Ok(RunResults(content.jobs.into_iter().collect())),
            Stored::Missing | Stored::Older { .. } => Ok(RunResults::default()),
            Stored::Damaged(error) => {
                let warning = Error::warning(error.message);
                self.project
                    .sink
                    .warn(&warning.hint("ct reads the logs anew"));
                Ok(RunResults::default())
            }
        }
    }

    /// The table is worth showing even if this fails.
    pub fn save(&self, results: &RunResults) {
        if let Err(error) = self.try_to_save(results) {
            self.project.sink.warn(&error);
        }
    }

    fn try_to_save(&self, results: &RunResults) -> Result<()> {
        let mut jobs: Vec<_> = results.0.iter().collect();
        jobs.sort_by_key(|(job, _)| (&job.token, &job.reference.id));
        let text = to_json(Content { jobs })?;
        if self.project.access == Access::ReadOnly || file::read_text(&self.path)? == text {
            return Ok(());
        }
        file::replace(&self.path, &text)
    }
}
