//! What run, rerun and sync show and ask on their way through [`crate::send`].

use super::flags::{Afresh, Afterwards, Answers, Limits};
use super::{Done, log, push};
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, RunName};
use crate::model::plan::experiment::{Experiment, ExperimentId};
use crate::model::plan::facts::{Facts, Origin};
use crate::model::plan::judge::Accepted;
use crate::model::plan::planner::Plan;
use crate::model::plan::review::Review;
use crate::model::plan::run::{Command, CommandKey};
use crate::model::reference::{HostIds, JobRef};
use crate::model::track::label::Label;
use crate::model::words::{count, some_of};
use crate::monitor::logs::Streams;
use crate::monitor::{HostJobs, Tracking, wait};
use crate::send::late::{Late, LateSender};
use crate::send::{self, Capped, Contact, Revision, Surveyed};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::experiments::Experiments;
use crate::store::records::Records;
use crate::view::jobs::JobList;
use crate::view::plan::Planned;
use crate::view::prompt::Enter;
use crate::view::sent::SentJobs;
use crate::view::{self, Report, Stream, Ui};
use crate::workspace::{Workspace, local_work};

/// A new job's log is shown whole, even if it waited its turn behind another's.
const ALL_LINES: u32 = 1_000_000_000;

/// A command that was interrupted keeps what its references meant then, and any other has `meant_now`.
pub fn command(
    ui: &Ui,
    records: &Records,
    key: CommandKey,
    meant_now: Result<Vec<JobRef>>,
    afresh: &Afresh,
) -> Result<Command> {
    let interrupted = afresh.interrupted_run(records, &key);
    let Some(command) = interrupted.and_then(|run| run.command.clone()) else {
        let references = meant_now?;
        return Ok(Command { key, references });
    };
    if meant_now.as_ref() != Ok(&command.references) {
        let jobs = some_of(&command.references);
        ui.note(&format!(
            "this command was interrupted, and still means {jobs}; --again starts afresh"
        ));
    }
    Ok(command)
}

/// Surveys `hosts`, and says what came to light about earlier runs.
pub fn survey(
    ui: &Ui,
    workspace: &Workspace,
    records: &mut Records,
    hosts: &[Host],
    revision: &Revision,
    contact: Contact,
) -> Result<Surveyed> {
    let surveyed = send::survey(workspace, records, hosts, revision, contact)?;
    for Accepted { submission, .. } in &surveyed.recovered {
        ui.note(&format!(
            "an interrupted run had sent {} as {}",
            submission.spec.label(),
            submission.reference()
        ));
    }

    Ok(surveyed)
}

/// Warns of local work that the clusters will not see, and offers to push it, which moves `origin`.
pub fn warn_about_unpushed_work(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    repo: &Repo,
    origin: &mut Origin,
) -> Result<()> {
    if let Some(warning) = local_work::other_branch(repo, origin) {
        ui.warn(&warning);
    }
    if let Some(warning) = local_work::uncommitted(repo, origin) {
        ui.warn(&warning);
    }
    let Some(warning) = local_work::unpushed(repo, origin) else {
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

/// Says what the planner left out, and why. The answer to a question may hang on a host that has failed.
pub fn tell_of_omissions(ui: &Ui, plan: &Plan, errors: &[Error]) {
    ui.errors_before_question(errors);
    ui.warn_of_all(&plan.warnings);
    for note in &plan.notes {
        ui.note(note);
    }
    if let Some(note) = view::plan::resumed(plan) {
        ui.note(&note);
    }
}

/// Shows the commit, the jobs and the warnings.
pub fn preview(ui: &Ui, stream: Stream, plan: &Plan, facts: &Facts) -> Result<Review> {
    view::plan::print(ui, stream, plan, facts)?;
    let review = Review::of_plan(plan, facts);
    ui.warn_of_all(&review.warnings);
    Ok(review)
}

/// For jobs that the user named: shows them, and asks.
pub fn confirm(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    plan: &Plan,
    facts: &Facts,
) -> Result<bool> {
    if plan.jobs_to_send() == 0 {
        return Ok(true);
    }
    preview(ui, Stream::Stderr, plan, facts)?;
    answers.confirm(
        ui,
        workspace,
        &format!("Submit {}?", count(plan.jobs_to_send(), "job")),
        Enter::Yes,
    )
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
        preview(ui, Stream::Stdout, plan, facts).and_then(|_| ui.line(&view::plan::summary(plan)))
    };
    Done::with_errors(errors).after(printed)
}

pub fn cancel(ui: &Ui, afterwards: &Afterwards, errors: Vec<Error>) -> Done {
    ui.note("cancelled; nothing was sent");
    finish_with_json(ui, afterwards, &[], Done::with_errors(errors))
}

/// Sends the plan, shows what came of it, and lets go of the project's lock before any waiting.
pub fn submit_plan(
    ui: &Ui,
    workspace: &Workspace,
    mut records: Records,
    surveyed: Surveyed,
    plan: &Plan,
    afterwards: &Afterwards,
) -> Result<Done> {
    let outcome = send::send(workspace, &mut records, &surveyed, plan)?;
    let mut errors = [surveyed.errors_with(plan), outcome.errors()].concat();
    if workspace.is_echo() {
        return Ok(Done::with_errors(errors));
    }
    for report in outcome.reports() {
        view::sent::print_host(ui, &report, &surveyed);
    }
    // None of these may keep the others from happening.
    if !afterwards.json {
        errors.extend(SentJobs(&outcome.jobs).print(ui).err());
    }
    if !plan.skipped.is_empty() {
        let names = some_of(plan.skipped.iter().map(|file| &file.key.path));
        ui.note(&format!(
            "{} marked skipped: {names}",
            count(plan.skipped.len(), "file")
        ));
    }
    errors.extend(send::close(&mut records, &surveyed, plan, &outcome).err());
    if !errors
        .iter()
        .any(|error| error.kind == ErrorKind::Interrupted)
    {
        errors.extend(interrupt::check().err());
    }
    drop(records);
    let capped = outcome.capped(&surveyed);
    let mut jobs = outcome.jobs;
    if afterwards.wait {
        jobs.extend(plan.already_live.iter().cloned().map(Accepted::new));
    }
    if afterwards.wait && !capped.is_empty() && !interrupt::requested() {
        errors.retain(|error| !send::is_cap_error(error));
        ui.warn_of_all(&errors);
        for late in send_late(ui, workspace, plan, &surveyed.origin, capped, afterwards) {
            jobs.extend(late.jobs);
            errors.extend(late.errors);
        }
    }
    Ok(finish(
        ui,
        workspace,
        afterwards,
        jobs,
        Done::with_errors(errors),
    ))
}

fn send_late(
    ui: &Ui,
    workspace: &Workspace,
    plan: &Plan,
    origin: &Origin,
    capped: Vec<Capped>,
    afterwards: &Afterwards,
) -> Vec<Late> {
    let on_sent = |jobs: &[Accepted]| {
        for Accepted { submission, .. } in jobs {
            ui.done(&format!(
                "sent {} as {}",
                submission.spec.label(),
                submission.reference()
            ));
        }
        if !afterwards.json && !ui.stdout_is_terminal() {
            let _ = SentJobs(jobs).print(ui);
        }
    };
    fan_out(capped, |capped| {
        ui.note(&format!(
            "{}: the site's limit on queued jobs is reached; ct sends the rest as room appears",
            capped.host
        ));
        LateSender {
            workspace,
            plan,
            origin,
            capped,
            on_sent: &on_sent,
        }
        .send_all()
    })
}

/// The named run as it stands, or else a new one. Loaded after the survey, it has what that brought to light.
pub fn experiment(
    records: &Records,
    name: Option<&RunName>,
    limits: &Limits,
) -> Result<Experiment> {
    let id = name
        .cloned()
        .map_or_else(ExperimentId::unnamed, ExperimentId::Named);
    let mut experiment = Experiments::of(records.project).load_or_new(id)?;
    experiment.max = limits.max.or(experiment.max);
    Ok(experiment)
}

/// `-f`, `--wait` and `--json`. The jobs exist, so no failure here may hide them.
fn finish(
    ui: &Ui,
    workspace: &Workspace,
    afterwards: &Afterwards,
    mut jobs: Vec<Accepted>,
    mut done: Done,
) -> Done {
    if (afterwards.wait || afterwards.follow) && !interrupt::requested() {
        // Said now as well, since the end may be hours away.
        for error in &done.errors {
            ui.error(error);
        }
        match Tracking::new(workspace) {
            Ok(tracking) => done.add(follow_or_wait(ui, &tracking, afterwards, &mut jobs)),
            Err(error) => done.errors.push(error),
        }
    }
    if let Some(Accepted { submission, .. }) = jobs.last()
        && !(afterwards.wait || afterwards.follow || afterwards.json)
    {
        ui.next_step(&match &submission.spec.run_name {
            Some(name) => format!("`ct show @{name}` shows the results as they come"),
            None => format!(
                "`ct st` shows the jobs, and `ct log -f {}` the output",
                submission.reference()
            ),
        });
    }
    if interrupt::requested() && !jobs.is_empty() {
        ui.note("the jobs that were sent go on; `ct st` shows them");
    }
    finish_with_json(ui, afterwards, &jobs, done)
}

fn finish_with_json(ui: &Ui, afterwards: &Afterwards, jobs: &[Accepted], done: Done) -> Done {
    if !afterwards.json {
        return done;
    }
    let printed = ui.json(SentJobs(jobs), &done.errors);
    done.after(printed)
}

/// Follows the jobs or waits for them. Waiting puts their results in `jobs`.
fn follow_or_wait(
    ui: &Ui,
    tracking: &Tracking,
    afterwards: &Afterwards,
    jobs: &mut Vec<Accepted>,
) -> Done {
    let references: Vec<_> = jobs.iter().map(|job| job.submission.reference()).collect();
    let mut done = Done::ok();
    if afterwards.follow {
        done = follow_each(ui, tracking, &references);
    }
    if afterwards.wait {
        let labels = jobs
            .iter()
            .map(|job| (job.submission.key(), Label::of(&job.submission)))
            .collect();
        tracking.notifier.expect(&references, &labels);
        let waited = wait::until_ended(tracking, &references, None);
        if !afterwards.json {
            done = done.after(print_results(ui, tracking, &waited.hosts));
        }
        *jobs = with_results(jobs, &waited.hosts);
        let has_succeeded = waited.have_all_completed();
        done.add(Done::with_errors(waited.errors).failing_unless(has_succeeded));
    }
    done
}

fn follow_each(ui: &Ui, tracking: &Tracking, references: &[JobRef]) -> Done {
    let mut done = Done::ok();
    for reference in references {
        match log::follow(
            ui,
            tracking,
            &HostIds::of(reference),
            Streams::Both,
            ALL_LINES,
        ) {
            Ok(followed) => done.add(followed),
            Err(error) => done.errors.push(error),
        }
    }
    done
}

/// In a pipe, stdout has the references alone.
fn print_results(ui: &Ui, tracking: &Tracking, hosts: &[HostJobs]) -> Result<()> {
    let stream = if ui.stdout_is_terminal() {
        Stream::Stdout
    } else {
        Stream::Stderr
    };
    let values = tracking.labels(hosts)?;
    ui.table_to(stream, &JobList::new(hosts, &values).table())
}

/// Each job becomes the rows that the wait ended with, if it has any.
fn with_results(jobs: &[Accepted], results: &[HostJobs]) -> Vec<Accepted> {
    let mut updated = Vec::new();
    for sent in jobs {
        let key = sent.submission.key();
        let on_host = results.iter().filter(|result| result.host == key.host);
        let rows = on_host.flat_map(|result| &result.jobs);
        let own: Vec<_> = rows.filter(|row| row.belongs_to(&key)).collect();
        for &row in &own {
            updated.push(Accepted {
                job: row.clone(),
                ..sent.clone()
            });
        }
        if own.is_empty() {
            updated.push(sent.clone());
        }
    }
    updated
}
