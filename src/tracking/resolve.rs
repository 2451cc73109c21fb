//! From references as typed to hosts and ids.

use crate::context::Context;
use crate::model::fault::{Fault, Kind};
use crate::model::job_id::JobId;
use crate::model::reference::{self, JobRef, Typed};
use crate::store::history::History;
use crate::store::records::Records;

pub fn references(context: &Context, words: &[String]) -> Result<Vec<JobRef>, Fault> {
    let typed = reference::parse(words)?;
    let history = if typed.iter().all(|typed| matches!(typed, Typed::Full(_))) {
        // No project is needed, but one from the Python ct has history to bring along.
        if let Ok(Some((project, _))) = context.find_project()
            && !project.has_history()
        {
            let _ = Records::read(&project);
        }
        History::default()
    } else {
        let needs_project = |fault: Fault| match fault.kind {
            Kind::Config if context.find_project().is_ok() => {
                fault.hint("outside a project, write HOST:ID")
            }
            _ => fault,
        };
        Records::read(&context.project().map_err(needs_project)?)?.history
    };
    let resolve = |typed| match typed {
        Typed::Full(reference) => context.cluster(reference.host.as_str()).map(|_| reference),
        Typed::Bare(id) => by_number(&history, id),
        Typed::Last => history
            .all()
            .iter()
            .max_by_key(|sent| sent.at)
            .map(|sent| sent.reference())
            .ok_or_else(|| {
                Fault::new(Kind::NoJob, "this project has sent no job yet")
                    .hint("write HOST:ID; `ct st` lists references")
            }),
    };
    typed.into_iter().map(resolve).collect()
}

pub fn reference(context: &Context, words: &[String]) -> Result<JobRef, Fault> {
    let [only] = <[JobRef; 1]>::try_from(references(context, words)?).map_err(|_| {
        Fault::new(Kind::Usage, "this takes one job")
            .hint("write HOST:ID, HOST ID, a job number or last")
    })?;
    Ok(only)
}

fn by_number(history: &History, id: JobId) -> Result<JobRef, Fault> {
    let sent = history.all().iter().filter(|sent| sent.id.base == id.base);
    let hosts: std::collections::BTreeSet<_> = sent.map(|sent| &sent.order.host).collect();
    let references: Vec<_> = hosts
        .into_iter()
        .map(|host| JobRef::new(host, &id))
        .collect();
    match &references[..] {
        [only] => Ok(only.clone()),
        [] => Err(
            Fault::new(Kind::NoJob, format!("this project has not sent a job {id}"))
                .hint(format!("name its cluster: HOST:{id}")),
        ),
        several => {
            let choices: Vec<_> = several.iter().map(JobRef::to_string).collect();
            Err(Fault::new(
                Kind::NoJob,
                format!("{id} is a job on more than one cluster"),
            )
            .hint(format!("write {}", choices.join(" or "))))
        }
    }
}
