//! The run that a rerun adds its steps to.

use itertools::Itertools;

use crate::cli::sending;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::invocation::Invocation;
use crate::model::run::submission::Submission;
use crate::model::track::selector::not_a_job;
use crate::send::Findings;
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::workspace::Workspace;
use crate::workspace::journals::exchange_with;
use crate::workspace::select::Selection;

/// `rerun @lr`. To a command that was interrupted, `@last` means what it meant then.
pub fn whole_run(
    ui: &Ui,
    workspace: &Workspace,
    records: &mut Records,
    command: &Invocation,
    selection: Result<Selection>,
    findings: &mut Findings,
) -> Result<Run> {
    let run = match records.runs.outbox.repeated_by(command) {
        Some(earlier) => {
            ui.note(&format!(
                "this command was interrupted, and sends only the rest of {}; --again also sends what has failed since",
                earlier.run.id
            ));
            earlier.run.clone()
        }
        None => selection?.runs.pop().ok_or_else(|| not_a_job("@"))?,
    };
    Ok(sending::load_run(workspace, records, &run.id, findings)?.unwrap_or(run))
}

/// Gives the command's jobs their tokens. Jobs of several runs, or of none, make a new one.
pub fn run_of_jobs(
    workspace: &Workspace,
    records: &mut Records,
    command: &mut Invocation,
    findings: &mut Findings,
) -> Result<Run> {
    learn_of_unknown(workspace, records, &command.jobs)?;
    let submissions = find_all(records, &mut command.jobs)?;
    let all = records.runs.outbox.interrupted(command.typed_at);
    let earlier = all
        .iter()
        .find(|earlier| earlier.command.has_any_of(&command.jobs));
    let id = common_run(
        records,
        &submissions,
        earlier.map(|earlier| &earlier.run.id),
    )?;
    let stored = sending::load_run(workspace, records, &id, findings)?;
    let mut run = stored.unwrap_or_else(|| Run::new(id));
    for sent in submissions {
        if run.step_of(&sent.named()).is_none() {
            run.adopt(records.past_job(sent)?);
        }
    }
    Ok(run)
}

/// Another machine may have sent them.
fn learn_of_unknown(workspace: &Workspace, records: &mut Records, jobs: &[NamedJob]) -> Result<()> {
    let found = records.history.find_each(jobs)?;
    let unknown = jobs.iter().zip(found).filter(|(_, sent)| sent.is_none());
    let hosts = unknown.map(|(job, _)| job.reference.host.clone());
    let mut hosts = hosts.unique().collect_vec();
    hosts.retain(|host| records.file.targets.contains_key(host));
    exchange_with(workspace, records, &hosts, None)?.require_all_hosts()
}

/// Sorts `jobs` host by host, parents before their children.
fn find_all(records: &Records, jobs: &mut Vec<NamedJob>) -> Result<Vec<Submission>> {
    jobs.sort();
    let found = records.history.find_each(jobs)?;
    let mut submissions = Vec::new();
    for (job, sent) in jobs.iter_mut().zip(found) {
        let Some(sent) = sent else {
            let message =
                format!("this project did not send {job}, so ct does not know its script");
            let hint = "use `ct run HOST FILE`, or name the job's project with -p";
            return Err(Error::new(ErrorKind::NoJob, message).hint(hint));
        };
        job.token = sent.job.token.clone();
        submissions.push(sent);
    }
    jobs.dedup();
    let default = &records.file.branch;
    if !submissions
        .iter()
        .map(|sent| sent.spec.branch.as_ref().unwrap_or(default))
        .all_equal()
    {
        return Err(Error::usage("these jobs came from different branches")
            .hint("rerun each branch's jobs on their own"));
    }
    Ok(submissions)
}

/// `interrupted` is the run in which a rerun of some of the jobs has begun.
fn common_run(
    records: &Records,
    jobs: &[Submission],
    interrupted: Option<&RunId>,
) -> Result<RunId> {
    let on_their_own = "rerun each run's jobs on their own";
    let Ok(name) = jobs
        .iter()
        .map(|sent| &sent.spec.run_name)
        .all_equal_value()
    else {
        return Err(Error::usage("these jobs are of different named runs").hint(on_their_own));
    };
    if let Some(name) = name {
        return Ok(RunId::Named(name.clone()));
    }
    let mut runs = jobs.iter().map(|sent| sent.job.details.run.as_ref());
    let common = runs.clone().all_equal_value().ok().flatten();
    let id = interrupted
        .or(common)
        .cloned()
        .unwrap_or_else(RunId::unnamed);
    // The command that goes on with such a run would not know of the new tries.
    let is_unfinished = |other: &RunId| *other != id && records.runs.outbox.run(other).is_some();
    match runs.find_map(|run| run.filter(|run| is_unfinished(run))) {
        Some(other) => {
            let message = format!("these jobs are of different runs, and {other} is not finished");
            Err(Error::usage(message).hint(on_their_own))
        }
        None => Ok(id),
    }
}
