//! From references as typed to hosts and ids.

use crate::model::error::{Error, ErrorKind};
use crate::model::slurm::job_id::JobId;
use crate::model::track::reference::{self, JobRef, Typed};
use crate::store::history::History;
use crate::store::records::Records;
use crate::workspace::Workspace;

pub fn references(workspace: &Workspace, words: &[String]) -> Result<Vec<JobRef>, Error> {
    let typed = reference::parse(words)?;
    let history = if typed.iter().all(|typed| matches!(typed, Typed::Full(_))) {
        // No project is needed, but one from the Python ct has history to bring along.
        if let Ok(Some((project, _))) = workspace.find_project()
            && !project.has_history()
        {
            let _ = Records::read(&project);
        }
        History::default()
    } else {
        let needs_project = |error: Error| match error.kind {
            ErrorKind::Config if workspace.find_project().is_ok() => {
                error.hint("outside a project, write HOST:ID")
            }
            _ => error,
        };
        Records::read(&workspace.project().map_err(needs_project)?)?.history
    };
    let resolve = |typed| match typed {
        Typed::Full(reference) => workspace
            .cluster(reference.host.as_str())
            .map(|_| reference),
        Typed::Bare(id) => by_number(&history, id),
        Typed::Last => history
            .all()
            .iter()
            .max_by_key(|sent| sent.at)
            .map(|sent| sent.reference())
            .ok_or_else(|| {
                Error::new(ErrorKind::NoJob, "this project has sent no job yet")
                    .hint("write HOST:ID; `ct st` lists references")
            }),
    };
    typed.into_iter().map(resolve).collect()
}

pub fn reference(workspace: &Workspace, words: &[String]) -> Result<JobRef, Error> {
    let [only] = <[JobRef; 1]>::try_from(references(workspace, words)?).map_err(|_| {
        Error::new(ErrorKind::Usage, "this takes one job")
            .hint("write HOST:ID, HOST ID, a job number or last")
    })?;
    Ok(only)
}

fn by_number(history: &History, id: JobId) -> Result<JobRef, Error> {
    let sent = history.all().iter().filter(|sent| sent.id.base == id.base);
    let hosts: std::collections::BTreeSet<_> = sent.map(|sent| &sent.order.host).collect();
    let references: Vec<_> = hosts
        .into_iter()
        .map(|host| JobRef::new(host, &id))
        .collect();
    match &references[..] {
        [only] => Ok(only.clone()),
        [] => Err(Error::new(
            ErrorKind::NoJob,
            format!("this project has not sent a job {id}"),
        )
        .hint(format!("name its cluster: HOST:{id}"))),
        several => {
            let choices: Vec<_> = several.iter().map(JobRef::to_string).collect();
            Err(Error::new(
                ErrorKind::NoJob,
                format!("{id} is a job on more than one cluster"),
            )
            .hint(format!("write {}", choices.join(" or "))))
        }
    }
}
