//! Sends a plan that the user has agreed to.

use itertools::Itertools;

use super::afterwards;
use super::later::Submitter;
use crate::cli::Done;
use crate::cli::flags::{Afterwards, Answers};
use crate::interrupt;
use crate::model::error::{ErrorKind, Result};
use crate::model::plan::decision::Plan;
use crate::model::words::{count, some_of};
use crate::send::{self, Outcome, Surveyed};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::prompt::Enter;
use crate::view::sent::SentJobs;
use crate::view::{self, Report, Ui};
use crate::workspace::Workspace;

/// Lets go of the project's lock before any waiting.
pub fn submit_plan(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    flags: &Afterwards,
    mut records: Records,
    surveyed: Surveyed,
    plan: &Plan,
) -> Result<Done> {
    if !confirm_shared_variables(ui, workspace, answers, &mut records, plan)? {
        return Ok(super::cancel(ui, flags, surveyed.errors_with(plan)));
    }
    let outcome = send::send(workspace, &mut records, &surveyed, plan)?;
    let mut errors = [surveyed.errors_with(plan), outcome.errors()].concat();
    if let Err(end) = workspace.runner.require_real_answers() {
        return Ok(Done::with_errors(errors).after(Err(end)));
    }
    // None of these may keep the others from happening.
    errors.extend(print_outcome(ui, &outcome, &surveyed, plan, flags).err());
    let has_finished =
        outcome.is_finished_but_for(&[]) || outcome.is_false_start() && !plan.is_repeat();
    errors.extend(send::end(&mut records, plan, has_finished && !plan.is_balanced).err());
    if !errors
        .iter()
        .any(|error| error.kind == ErrorKind::Interrupted)
    {
        errors.extend(interrupt::check().err());
    }
    drop(records);

    let mut submitter = Submitter {
        ui,
        workspace,
        plan,
        flags,
        jobs: outcome.jobs.clone(),
        errors,
    };
    let stopped = outcome.stopped(&surveyed);
    if plan.is_balanced && !interrupt::requested() {
        let balanced = submitter.balance(&surveyed.origin);
        submitter.errors.extend(balanced.err());
    } else if flags.wait && !stopped.is_empty() && !interrupt::requested() {
        let is_finished = submitter.send_late(&surveyed.origin, &stopped);
        let ended = submitter.end_late(
            &stopped,
            is_finished && outcome.is_finished_but_for(&stopped),
        );
        submitter.errors.extend(ended.err());
    }
    if flags.wait && !plan.is_balanced {
        submitter.add_jobs_left_alone();
    }
    let done = Done::with_errors(submitter.errors);
    Ok(afterwards::finish(
        ui,
        workspace,
        flags,
        &plan.run,
        submitter.jobs,
        done,
    ))
}

/// `-y` does not answer this, and with no answer the send refuses them.
fn confirm_shared_variables(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    records: &mut Records,
    plan: &Plan,
) -> Result<bool> {
    let names = send::unconfirmed_variables(&records.file.targets, plan);
    if names.is_empty() || answers.are_given(workspace) || !ui.can_ask() {
        return Ok(true);
    }
    let question = format!(
        "ct.toml asks for {} from this computer. Pass that to its jobs from now on?",
        names.iter().join(", ")
    );
    if !ui.confirm(&question, Enter::No)? {
        return Ok(false);
    }
    records.allow_variables(&names)?;
    Ok(true)
}

fn print_outcome(
    ui: &Ui,
    outcome: &Outcome,
    surveyed: &Surveyed,
    plan: &Plan,
    flags: &Afterwards,
) -> Result<()> {
    for report in outcome.reports() {
        view::sent::print_host(ui, &report, surveyed);
    }
    if !plan.skipped.is_empty() {
        let names = some_of(plan.skipped.iter().map(|file| &file.key.path));
        let files = count(plan.skipped.len(), "file");
        ui.note(&format!("{files} marked skipped: {names}"));
    }
    if flags.json {
        return Ok(());
    }
    SentJobs(&outcome.jobs).print(ui)
}
