//! `ct sync`

mod reset;

use std::collections::BTreeSet;

use super::Done;
use super::flags::{Answers, Format};
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::claim::Claim;
use crate::model::names::{Branch, Host};
use crate::model::plan::code_change::CodeChange;
use crate::model::plan::decision::Plan;
use crate::remote::checkout::SetupRun;
use crate::send::{self, Contact, Findings, Inquiry, Revision, Surveyed};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::clones::{CloneRow, CloneStatus, Clones};
use crate::view::prompt::Enter;
use crate::workspace::local_work::Edits;
use crate::workspace::{Workspace, local_work};
use reset::Resetter;

/// Fast-forward the clones to origin's commit; start nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct sync
  ct sync hpc1 --branch sweep
  ct sync --reset hpc1        after a force-push, or edits on the cluster")]
pub struct Args {
    /// Clusters, or `all` [default: all]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// The branch to check out [default: the project's]
    #[arg(long, value_name = "B")]
    pub branch: Option<Branch>,
    /// Set a clone's own commits and edits aside under a ref, then move it
    #[arg(long)]
    reset: bool,
    /// Run the project's setup command, even if nothing has changed
    #[arg(long)]
    setup: bool,

    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub format: Format,
}

/// What has happened to the clones so far.
#[derive(Default)]
struct Synced {
    /// The hosts that are to be fast-forwarded.
    to_move: BTreeSet<Host>,
    moved: BTreeSet<Host>,
    reset: BTreeSet<Host>,
    /// Has what was set aside, on each host that was reset.
    saved_ref: String,
    errors: Vec<Error>,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let named: Vec<_> = args
        .targets
        .iter()
        .filter(|target| *target != "all")
        .cloned()
        .collect();
    let hosts = records.file.select(&named)?;
    if args.setup
        && !hosts
            .iter()
            .any(|host| records.file.targets[host].setup().is_some())
    {
        return Err(
            Error::new(ErrorKind::Config, "there is no setup command to run")
                .hint(r#"put one at the top of .ct.toml, as in setup = "uv sync""#),
        );
    }
    let revision = Revision::TipOf(args.branch.as_ref().unwrap_or(&records.file.branch).clone());
    let inquiry = Inquiry {
        hosts: &hosts,
        revision: &revision,
        contact: if args.reset {
            Contact::Survey
        } else {
            Contact::Glance
        },
        claim: Claim::default(),
    };
    let mut surveyed = send::survey(workspace, &mut records, inquiry, Findings::default())?;

    if let Some(warning) = local_work::other_branch(&project.repo, &surveyed.origin) {
        ui.warn(&warning);
    }
    let unpushed = local_work::unpushed(&project.repo, &surveyed.origin, &Edits::default());
    ui.warn_of_all(unpushed.as_slice());
    if !args.reset {
        ui.errors_before_question(&surveyed.findings.errors);
    }
    let reached: Vec<_> = surveyed.surveys.keys().cloned().collect();
    send::clean_addresses(workspace, &records, &surveyed.origin.remote, &reached)?;
    let mut synced = Synced {
        to_move: reached.into_iter().collect(),
        errors: surveyed.findings.errors.clone(),
        ..Synced::default()
    };
    if args.reset {
        let resetter = Resetter {
            ui,
            workspace,
            answers: &args.answers,
            setup_run: if args.setup {
                SetupRun::Always
            } else {
                SetupRun::IfChanged
            },
            records: &records,
            surveyed: &surveyed,
        };
        resetter.reset_where_needed(&mut synced)?;
    } else {
        warn_of_edits(ui, &surveyed);
    }
    confirm_moves_under_jobs(
        ui,
        workspace,
        &args.answers,
        &project.repo,
        &surveyed,
        &mut synced,
    )?;
    if !args.answers.dry_run {
        fast_forward(
            ui,
            workspace,
            args,
            &mut records,
            &mut surveyed,
            &mut synced,
        )?;
    }
    let rows = hosts
        .iter()
        .map(|host| row(host, &records, &surveyed, &synced))
        .collect();
    let report = Clones {
        hosts: rows,
        origin_commit: &surveyed.origin.commit,
    };
    let printed = args.format.show(ui, &report, &synced.errors);
    Ok(Done::with_errors(synced.errors).after(printed))
}

fn warn_of_edits(ui: &Ui, surveyed: &Surveyed) {
    for (host, survey) in &surveyed.surveys {
        if let Some(warning) = survey.position.dirty_error(host) {
            ui.warn(&warning);
        }
    }
}

/// Without a terminal, the warning is all.
fn confirm_moves_under_jobs(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    repo: &Repo,
    surveyed: &Surveyed,
    synced: &mut Synced,
) -> Result<()> {
    for host in synced.to_move.clone() {
        let survey = &surveyed.surveys[&host];
        let Some(change) = CodeChange::of(&host, survey, &surveyed.origin, repo) else {
            continue;
        };
        ui.warn(&change.warning());
        if ui.can_ask()
            && !answers.confirm(ui, workspace, &format!("Move {host} anyway?"), Enter::Yes)?
        {
            synced.leave_alone(&host);
        }
    }
    Ok(())
}

fn fast_forward(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    records: &mut Records,
    surveyed: &mut Surveyed,
    synced: &mut Synced,
) -> Result<()> {
    let plan = Plan {
        forces_setup: args.setup,
        ..Plan::only_advancing(synced.to_move.clone())
    };
    let outcome = send::send(workspace, records, surveyed, &plan)?;
    for report in outcome.reports() {
        ui.warn_of_all(&report.warnings);
    }
    synced.errors.extend(outcome.errors());
    synced.moved = synced
        .to_move
        .iter()
        .filter(|host| outcome.has_advanced(host))
        .cloned()
        .collect();
    Ok(())
}

impl Synced {
    fn leave_alone(&mut self, host: &Host) {
        self.to_move.remove(host);
        let error = Error::new(ErrorKind::Diverged, "the clone was left as it is");
        self.errors.push(
            error
                .hint(format!("run `ct sync {host}` when you are ready"))
                .on(host),
        );
    }

    /// A job of unknown fate says nothing about the clone.
    fn has_failed(&self, host: &Host) -> bool {
        self.errors
            .iter()
            .any(|error| error.is_about(host) && error.kind != ErrorKind::Unknown)
    }
}

fn row<'a>(
    host: &'a Host,
    records: &'a Records,
    surveyed: &'a Surveyed,
    synced: &'a Synced,
) -> CloneRow<'a> {
    let status = if synced.reset.contains(host) {
        CloneStatus::Reset
    } else if synced.has_failed(host) {
        CloneStatus::Failed
    } else if !surveyed.was_behind(host) {
        CloneStatus::Current
    } else if synced.moved.contains(host) {
        CloneStatus::Updated
    } else {
        CloneStatus::Behind
    };
    let previous_head = surveyed
        .surveys
        .get(host)
        .and_then(|survey| survey.position.head.as_ref());
    let head = match status {
        CloneStatus::Reset | CloneStatus::Updated => Some(&surveyed.origin.commit),
        CloneStatus::Current | CloneStatus::Behind => previous_head,
        // A failure may have come before the move or after it.
        CloneStatus::Failed => None,
    };
    let saved_ref = (status == CloneStatus::Reset).then_some(synced.saved_ref.as_str());
    CloneRow {
        host,
        path: records.file.clone_on(host).ok(),
        status,
        head,
        previous_head,
        saved_ref,
    }
}
