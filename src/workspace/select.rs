//! From selectors to the jobs that they stand for.

use itertools::Itertools;

use super::Workspace;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::RunName;
use crate::model::reference::{JobRef, NamedJob};
use crate::model::run::Run;
use crate::model::slurm::job_id::JobId;
use crate::model::track::selector::{Selector, not_a_job};
use crate::model::words::{count, some_of};
use crate::store::history::History;
use crate::store::records::Records;
use crate::store::runs::Runs;

/// What some words of the command line name.
#[derive(Clone, Default)]
pub struct Selection {
    /// Those that were named one by one.
    pub jobs: Vec<NamedJob>,
    pub runs: Vec<Run>,
}

impl Selection {
    pub fn of(workspace: &Workspace, words: &[String]) -> Result<Self> {
        resolve(workspace, &Selector::parse_all(words)?)
    }

    /// With the newest try of each point.
    pub fn all_jobs(&self) -> Vec<NamedJob> {
        self.jobs
            .iter()
            .cloned()
            .chain(self.runs.iter().flat_map(Run::newest_tries))
            .collect()
    }

    /// One for each run that has points which are not sent.
    pub fn unsent_errors(&self) -> Vec<Error> {
        self.runs.iter().filter_map(unsent_error).collect()
    }
}

pub fn unsent_error(run: &Run) -> Option<Error> {
    let id = &run.id;
    let points = run.count_points_without_job();
    let message = format!("{id} has {} not sent", count(points, "point"));
    let hint = format!(
        "`ct rerun {id} --wait` sends them as room appears, and `ct kill {id}` ends the run"
    );
    (points > 0).then(|| Error::new(ErrorKind::NoJob, message).hint(hint))
}

/// `None` unless an interrupted move may have left some of the run's jobs held.
pub fn held_error(run: &Run) -> Option<Error> {
    let id = &run.id;
    let message = format!(
        "a move of {id} was interrupted, and may have left {} held",
        some_of(run.old_jobs.all())
    );
    let error =
        Error::new(ErrorKind::Unknown, message).hint(format!("`ct rerun {id}` finishes it"));
    (!run.old_jobs.is_empty()).then_some(error)
}

/// The jobs that these words name. A run must have sent all its points.
pub fn jobs(workspace: &Workspace, words: &[String]) -> Result<Vec<NamedJob>> {
    let selection = Selection::of(workspace, words)?;
    match selection.unsent_errors().pop() {
        Some(error) => Err(error),
        None => Ok(selection.all_jobs()),
    }
}

pub fn one_job(workspace: &Workspace, words: &[String]) -> Result<JobRef> {
    Ok(only(jobs(workspace, words)?)?.reference)
}

pub fn job_of(workspace: &Workspace, selector: Selector) -> Result<JobRef> {
    Ok(only(resolve(workspace, &[selector])?.all_jobs())?.reference)
}

pub fn only(jobs: Vec<NamedJob>) -> Result<NamedJob> {
    jobs.into_iter().exactly_one().map_err(|_| {
        Error::usage("this takes one job").hint("write HOST:ID, HOST ID, a job number or last")
    })
}

pub fn resolve(workspace: &Workspace, selectors: &[Selector]) -> Result<Selection> {
    if selectors.iter().any(Selector::is_run) {
        workspace.learn_from_other_machines()?;
    }
    match resolve_as_known(workspace, selectors) {
        // It may be the first that this machine hears of another.
        Err(error) if error.kind == ErrorKind::NoJob => {
            workspace.learn_from_all_targets()?;
            resolve_as_known(workspace, selectors)
        }
        resolved => resolved,
    }
}

fn resolve_as_known(workspace: &Workspace, selectors: &[Selector]) -> Result<Selection> {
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
                selection.jobs.push(NamedJob::by_number(reference.clone()));
            }
            Selector::Id(id) => selection.jobs.push(by_id(&history, id)?),
            Selector::Last => selection.jobs.push(last(workspace, &history)?),
            Selector::Run(name) => selection.runs.push(named_run(workspace, name)?),
            Selector::LastRun => selection.runs.push(
                Runs::of(&workspace.project()?)?
                    .newest()?
                    .ok_or_else(nothing_sent)?,
            ),
            Selector::Host(host) => return Err(not_a_job(host.as_str())),
        }
    }
    Ok(selection)
}

fn named_run(workspace: &Workspace, name: &RunName) -> Result<Run> {
    let runs = Runs::of(&workspace.project()?)?;
    if let Some(run) = runs.find(name)? {
        return Ok(run);
    }
    let names: Vec<_> = runs.names().iter().map(|name| format!("@{name}")).collect();
    let hint = if names.is_empty() {
        format!("`ct run ... --as {name}` starts one")
    } else {
        format!("its runs are {}", some_of(&names))
    };
    Err(Error::new(ErrorKind::NoJob, format!("this project has no run @{name}")).hint(hint))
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

/// On a machine that has sent nothing it is another's, which may have sent more since.
fn last(workspace: &Workspace, history: &History) -> Result<NamedJob> {
    let mut last = history.last()?;
    if last.as_ref().is_some_and(|last| last.is_of_other_machine) {
        workspace.learn_from_other_machines()?;
        last = history.last()?;
    }
    Ok(last.ok_or_else(nothing_sent)?.named())
}

fn by_id(history: &History, id: &JobId) -> Result<NamedJob> {
    let sent = history.with_numbers(&[id.number].into())?;
    let hosts = sent.iter().map(|sent| &sent.spec.host).sorted().dedup();
    let references: Vec<_> = hosts.map(|host| JobRef::new(host, id)).collect();
    let is_on_one_cluster = sent.iter().map(|sent| &sent.job.cluster).all_equal();
    let newest = sent.iter().max_by_key(|sent| sent.job.cluster_time());
    match &references[..] {
        [only] => Ok(NamedJob {
            reference: only.clone(),
            token: newest
                .filter(|_| is_on_one_cluster)
                .and_then(|sent| sent.job.token.clone()),
        }),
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
