//! From selectors to the jobs that they stand for.

use itertools::Itertools;

use super::Workspace;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::JobId;
use crate::model::track::selector::{Selector, not_a_job};
use crate::store::history::History;
use crate::store::records::Records;

/// The jobs that these words of the command line name.
pub fn jobs(workspace: &Workspace, words: &[String]) -> Result<Vec<JobRef>> {
    resolve(workspace, &Selector::parse_all(words)?)
}

pub fn one_job(workspace: &Workspace, words: &[String]) -> Result<JobRef> {
    only(jobs(workspace, words)?)
}

pub fn job_of(workspace: &Workspace, selector: Selector) -> Result<JobRef> {
    only(resolve(workspace, &[selector])?)
}

fn only(references: Vec<JobRef>) -> Result<JobRef> {
    references.into_iter().exactly_one().map_err(|_| {
        Error::usage("this takes one job").hint("write HOST:ID, HOST ID, a job number or last")
    })
}

fn resolve(workspace: &Workspace, selectors: &[Selector]) -> Result<Vec<JobRef>> {
    let mut history = History::default();
    if selectors.iter().any(Selector::needs_history) {
        history = project_history(workspace)?;
    } else if !selectors.is_empty() {
        import_old_history(workspace);
    }
    let mut references = Vec::new();
    for selector in selectors {
        references.push(match selector {
            Selector::Job(reference) => {
                workspace.cluster(reference.host.as_str())?;
                reference.clone()
            }
            Selector::Id(id) => by_id(&history, id)?,
            Selector::Last => last(&history)?,
            Selector::Host(host) => return Err(not_a_job(host.as_str())),
        });
    }
    Ok(references)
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
    match history.last()? {
        Some(sent) => Ok(sent.key().reference()),
        None => Err(
            Error::new(ErrorKind::NoJob, "this project has sent no job yet")
                .hint("write HOST:ID; `ct st` lists references"),
        ),
    }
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
