//! From selectors to the jobs that they stand for.

use itertools::Itertools;

use super::Workspace;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::RunName;
use crate::model::plan::experiment::{Experiment, ExperimentId};
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::JobId;
use crate::model::track::selector::{Selector, not_a_job};
use crate::model::words::{count, some_of};
use crate::store::experiments::Experiments;
use crate::store::history::History;
use crate::store::records::Records;

/// What some words of the command line name.
#[derive(Default)]
pub struct Selection {
    /// Those that were named one by one.
    pub jobs: Vec<JobRef>,
    pub experiments: Vec<Experiment>,
}

impl Selection {
    pub fn of(workspace: &Workspace, words: &[String]) -> Result<Self> {
        resolve(workspace, &Selector::parse_all(words)?)
    }

    /// With the newest try of each point.
    pub fn all_jobs(&self) -> Vec<JobRef> {
        self.jobs
            .iter()
            .cloned()
            .chain(self.experiments.iter().flat_map(Experiment::references))
            .collect()
    }

    /// One for each run that has points which are not sent.
    pub fn unsent_errors(&self) -> Vec<Error> {
        self.experiments.iter().filter_map(unsent_error).collect()
    }
}

pub fn unsent_error(experiment: &Experiment) -> Option<Error> {
    let id = &experiment.id;
    let points = experiment.due_points().count();
    let error = Error::new(
        ErrorKind::NoJob,
        format!("{id} has {} not sent", count(points, "point")),
    );
    (points > 0).then(|| {
        error.hint(format!(
            "`ct rerun {id} --wait` sends them as room appears, and `ct kill {id}` ends the run"
        ))
    })
}

/// The jobs that these words name. A run must have sent all its points.
pub fn jobs(workspace: &Workspace, words: &[String]) -> Result<Vec<JobRef>> {
    let selection = Selection::of(workspace, words)?;
    match selection.unsent_errors().pop() {
        Some(error) => Err(error),
        None => Ok(selection.all_jobs()),
    }
}

pub fn one_job(workspace: &Workspace, words: &[String]) -> Result<JobRef> {
    only(jobs(workspace, words)?)
}

pub fn job_of(workspace: &Workspace, selector: Selector) -> Result<JobRef> {
    only(resolve(workspace, &[selector])?.all_jobs())
}

pub fn only(references: Vec<JobRef>) -> Result<JobRef> {
    references.into_iter().exactly_one().map_err(|_| {
        Error::usage("this takes one job").hint("write HOST:ID, HOST ID, a job number or last")
    })
}

pub fn resolve(workspace: &Workspace, selectors: &[Selector]) -> Result<Selection> {
    let mut history = History::default();
    if selectors.iter().any(Selector::needs_history) {
        history = project_history(workspace)?;
    } else if !selectors.is_empty() {
        import_old_history(workspace);
    }
    let mut selection = Selection::default();
    for selector in selectors {
        match selector {
            Selector::Job(reference) => {
                workspace.cluster(reference.host.as_str())?;
                selection.jobs.push(reference.clone());
            }
            Selector::Id(id) => selection.jobs.push(by_id(&history, id)?),
            Selector::Last => selection.jobs.push(last(&history)?),
            Selector::Run(name) => selection.experiments.push(named_run(workspace, name)?),
            Selector::LastRun => selection.experiments.push(
                Experiments::of(&workspace.project()?)
                    .newest()?
                    .ok_or_else(nothing_sent)?,
            ),
            Selector::Host(host) => return Err(not_a_job(host.as_str())),
        }
    }
    Ok(selection)
}

fn named_run(workspace: &Workspace, name: &RunName) -> Result<Experiment> {
    let experiments = Experiments::of(&workspace.project()?);
    experiments
        .load(&ExperimentId::Named(name.clone()))?
        .ok_or_else(|| {
            let names: Vec<_> = experiments
                .names()
                .iter()
                .map(|name| format!("@{name}"))
                .collect();
            let hint = if names.is_empty() {
                format!("`ct run ... --as {name}` starts one")
            } else {
                format!("its runs are {}", some_of(&names))
            };
            Error::new(ErrorKind::NoJob, format!("this project has no run @{name}")).hint(hint)
        })
}

fn nothing_sent() -> Error {
    Error::new(ErrorKind::NoJob, "this project has sent no job yet")
        .hint("write HOST:ID; `ct st` lists references")
}

fn project_history(workspace: &Workspace) -> Result<History> {
    let is_outside = workspace.find_project()?.is_none();
    match workspace.project() {
        Ok(project) => Records::history_of(&project),
        Err(error) if is_outside => {
            Err(error.hint("outside a project, write HOST:ID or name the project with -p"))
        }
        Err(error) => Err(error),
    }
}

/// `HOST:ID` needs no project, but one from the Python ct has history to bring along.
fn import_old_history(workspace: &Workspace) {
    if let Ok(Some(found)) = workspace.find_project()
        && !found.project.has_history()
    {
        let _ = Records::read(&found.project);
    }
}

fn last(history: &History) -> Result<JobRef> {
    Ok(history.last()?.ok_or_else(nothing_sent)?.key().reference())
}

fn by_id(history: &History, id: &JobId) -> Result<JobRef> {
    let hosts = history.hosts_with(id.number)?;
    let references: Vec<_> = hosts.iter().map(|host| JobRef::new(host, id)).collect();
    match &references[..] {
        [only] => Ok(only.clone()),
        [] => {
            let error = Error::new(
                ErrorKind::NoJob,
                format!("this project has not sent a job {id}"),
            );
            Err(error.hint(format!("name its cluster: HOST:{id}")))
        }
        several => {
            let error = Error::new(
                ErrorKind::NoJob,
                format!("{id} is a job on more than one cluster"),
            );
            Err(error.hint(format!("write {}", several.iter().join(" or "))))
        }
    }
}
