//! What run, rerun and sync show and ask on their way through [`crate::send`].

mod afterwards;
mod later;
pub mod spread;
mod submit;

pub use submit::submit_plan;

use super::flags::{Afterwards, Answers};
use super::{Done, push};
use crate::git::Repo;
use crate::model::error::{Error, Result};
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::{Facts, Origin};
use crate::model::plan::request::Request;
use crate::model::plan::{planner, review};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::invocation::Invocation;
use crate::model::words::some_of;
use crate::send::{Findings, Surveyed};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::plan::Planned;
use crate::view::prompt::Enter;
use crate::view::{self, Stream, Ui};
use crate::workspace::local_work::Edits;
use crate::workspace::{Workspace, local_work};

/// The run as it is once ct has found out what it can about the run's doubts, wherever they are.
pub fn load_run(
    workspace: &Workspace,
    records: &mut Records,
    id: &RunId,
    findings: &mut Findings,
) -> Result<Option<Run>> {
    let in_doubt = records.runs.outbox.run(id).map(Run::hosts_in_doubt);
    findings.catch_up(workspace, records, &in_doubt.unwrap_or_default())?;
    records.runs.load(id)
}

/// `earlier` is what the references meant when the command was first typed, if it was interrupted.
pub fn meant_jobs(
    ui: &Ui,
    earlier: Option<&[NamedJob]>,
    meant_now: Result<Vec<NamedJob>>,
) -> Result<Vec<NamedJob>> {
    let Some(earlier) = earlier else {
        return meant_now;
    };
    let references =
        |jobs: &[NamedJob]| -> Vec<_> { jobs.iter().map(|job| job.reference.clone()).collect() };
    if !earlier.is_empty() && meant_now.map(|jobs| references(&jobs)) != Ok(references(earlier)) {
        note_first_meaning(ui, &some_of(earlier));
    }
    Ok(earlier.to_vec())
}

/// `after` is what `--after` means now.
pub fn give_after_its_meaning(
    ui: &Ui,
    records: &Records,
    command: &mut Invocation,
    after: Result<Vec<NamedJob>>,
) -> Result<()> {
    let earlier = records.runs.outbox.repeated_by(command);
    command.after = meant_jobs(ui, earlier.map(|earlier| &earlier.command.after[..]), after)?;
    Ok(())
}

pub fn note_first_meaning(ui: &Ui, meaning: &str) {
    ui.note(&format!(
        "this command was interrupted, and still means {meaning}; --again starts afresh"
    ));
}

/// A parent is remembered for long, so one that ct has sent gets its token, unless the queue shows
/// that its number is another job's by now.
pub fn add_tokens(parents: &mut [NamedJob], records: &Records, surveyed: &Surveyed) -> Result<()> {
    let found = records.history.find_each(parents)?;
    for (parent, sent) in parents.iter_mut().zip(found) {
        let (Some(sent), None) = (sent, &parent.token) else {
            continue;
        };
        let rows = surveyed
            .surveys
            .get(&sent.spec.host)
            .map(|survey| survey.listed_jobs());
        let mut rows = rows
            .unwrap_or_default()
            .iter()
            .filter(|row| row.belongs_to(&sent.key()));
        if rows.all(|row| sent.job.is_shown_by(row)) {
            parent.token = sent.job.token;
        }
    }
    Ok(())
}

/// Warns of local work that the clusters will not see, and offers to push it, which moves `origin`.
pub fn warn_about_unpushed_work(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    repo: &Repo,
    edits: &Edits,
    origin: &mut Origin,
) -> Result<()> {
    if let Some(warning) = local_work::other_branch(repo, origin) {
        ui.warn(&warning);
    }
    if let Some(warning) = local_work::uncommitted(repo, origin, edits) {
        ui.warn(&warning);
    }
    let Some(warning) = local_work::unpushed(repo, origin, edits) else {
        return Ok(());
    };
    ui.warn(&warning);
    // -y never pushes.
    if !answers.are_given(workspace)
        && ui.confirm("Commit and push everything first?", Enter::Yes)?
    {
        push::commit_and_push(ui, workspace, answers, repo, local_work::DEFAULT_MESSAGE)?;
        *origin = repo.origin(&origin.branch)?;
    }
    Ok(())
}

/// Where the plan leaves a clone alone for its live jobs, says so and offers to update it instead.
/// `None` if the user backs out.
pub fn plan(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    request: &mut Request,
    facts: &Facts,
) -> Result<Option<Plan>> {
    let plan = planner::plan(request, facts)?;
    for change in &plan.kept_clones {
        ui.note(&format!("{}: {}", change.host, change.in_words()));
    }
    if plan.kept_clones.is_empty() {
        return Ok(Some(plan));
    }
    if answers.are_given(workspace) || !ui.can_ask() {
        ui.note("so the clone stays as it is, and new jobs are pinned to their commit");
        return Ok(Some(plan));
    }
    let choices = [
        ("Leave the clone alone, and pin the new jobs", false),
        ("Update the clone, and with it those jobs' code", true),
    ];
    match ui.choose("What about the clone", &choices, false)? {
        Some(true) => request.settings.updates_clone = true,
        Some(false) => return Ok(Some(plan)),
        None => return Ok(None),
    }
    planner::plan(request, facts).map(Some)
}

/// Says what the planner left out, and why. The answer to a question may hang on a host that has failed.
pub fn tell_of_omissions(ui: &Ui, plan: &Plan, errors: &[Error]) {
    if plan.is_balanced {
        ui.warn_of_all(errors);
    } else {
        ui.errors_before_question(errors);
    }
    ui.warn_of_all(&plan.warnings);
    view::left_alone::tell_of_interrupted(ui, plan);
    view::left_alone::tell_of_unknown(ui, plan);
}

/// Shows the commit, the jobs and the warnings.
pub fn preview(ui: &Ui, stream: Stream, plan: &Plan, facts: &Facts) -> Result<()> {
    view::plan::print(ui, stream, plan, facts)?;
    ui.warn_of_all(&review::warnings(plan, facts));
    Ok(())
}

/// For jobs that the user named: shows them, and asks.
pub fn confirm(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    plan: &Plan,
    facts: &Facts,
) -> Result<bool> {
    if plan.jobs.is_empty() {
        return Ok(true);
    }
    preview(ui, Stream::Stderr, plan, facts)?;
    answers.confirm(
        ui,
        workspace,
        &format!("{}?", view::plan::question(plan, "job")),
        Enter::Yes,
    )
}

/// The end of a command whose jobs are made from steps: shows the plan, asks, and sends it.
pub fn offer(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    afterwards: &Afterwards,
    records: Records,
    surveyed: Surveyed,
    plan: &Plan,
) -> Result<Done> {
    let facts = surveyed.facts(&records, &[]);
    let errors = surveyed.errors_with(plan);
    if answers.dry_run {
        return Ok(show_only(ui, plan, &facts, afterwards, errors));
    }
    if !confirm(ui, workspace, answers, plan, &facts)? {
        return Ok(cancel(ui, afterwards, errors));
    }
    submit_plan(ui, workspace, answers, afterwards, records, surveyed, plan)
}

/// The end of `-n`.
pub fn show_only(
    ui: &Ui,
    plan: &Plan,
    facts: &Facts,
    afterwards: &Afterwards,
    errors: Vec<Error>,
) -> Done {
    let printed = if afterwards.json {
        ui.json(Planned::of(plan), &errors)
    } else {
        preview(ui, Stream::Stdout, plan, facts).and_then(|()| ui.line(&view::plan::summary(plan)))
    };
    Done::with_errors(errors).after(printed)
}

pub fn cancel(ui: &Ui, afterwards: &Afterwards, errors: Vec<Error>) -> Done {
    ui.note("cancelled; nothing was sent");
    afterwards::print_json(ui, afterwards, &[], Done::with_errors(errors))
}
