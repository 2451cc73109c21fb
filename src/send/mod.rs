//! The one path by which jobs leave.
//!
//! A command takes a [`survey`], gives its facts to the planner, and hands the plan to [`send`].
//! Once it has shown the [`Outcome`], it calls [`close`].

pub mod check;
mod deliver;
pub mod late;
mod moves;
mod outcome;
mod recover;
mod setup_output;
mod survey;
mod uploader;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use outcome::{Capped, HostReport, Outcome, is_cap_error};
pub use survey::{Contact, Revision, Surveyed, survey};
pub use uploader::Uploader;

use crate::interrupt;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::plan::attempt::{OpenAttempt, begin_attempts};
use crate::model::plan::facts::{Survey, pin_of};
use crate::model::plan::judge::{Accepted, Fate, Fates};
use crate::model::plan::planner::Plan;
use crate::model::plan::run::{Run, Step};
use crate::remote::send::{SetupRun, Tidying};
use crate::ssh::fan_out::fan_out;
use crate::store::history::History;
use crate::store::records::Records;
use crate::workspace::Workspace;
use deliver::Share;

/// Saves the tokens, sends to all hosts at once, and records what came of it.
pub fn send(
    workspace: &Workspace,
    records: &mut Records,
    surveyed: &Surveyed,
    plan: &Plan,
) -> Result<Outcome> {
    interrupt::check()?;
    // On any host, since two may share a home folder.
    let were_receipts_settled = records.outbox.is_confirmed();
    let now = whole_second();
    let mut run = plan.run.clone();
    run.number = records.next_run_number();
    begin_attempts(&mut run, &surveyed.surveys, now);
    let earlier_jobs = earlier_jobs(plan, surveyed, &records.history)?;
    save_before_sending(records, plan, &run, now)?;
    if let Err(error) = moves::hold(workspace, &run) {
        records
            .outbox
            .mark_unsent(|open| open.attempt.run == Some(run.number));
        records.save_outbox()?;
        return Err(error);
    }

    let mut shares = Vec::new();
    for (host, survey) in &surveyed.surveys {
        let steps: Vec<_> = run
            .unconfirmed()
            .filter(|open| open.host() == host)
            .collect();
        let target = records.file.settings_for(host)?;
        // A submodule or the environment can be behind in a clone that is not.
        let may_be_behind =
            surveyed.was_behind(host) || survey.has_submodules || target.setup().is_some();
        let must_advance = plan.advance.contains(host) && may_be_behind;
        if steps.is_empty() && !must_advance {
            continue;
        }
        shares.push(Share {
            host,
            uploader: Uploader::new(&workspace.runner, records, host, target, &surveyed.origin),
            known_commits: survey.known_commits.clone(),
            lanes: plan.lanes.clone(),
            setup_run: if plan.forces_setup {
                SetupRun::Always
            } else {
                SetupRun::IfChanged
            },
            must_advance,
            allows_dirty: plan.allows_dirty,
            tidying: if were_receipts_settled {
                tidying(survey, &steps)
            } else {
                Tidying::default()
            },
            judge: recover::judge_for(&records.history, host)?,
            steps,
        });
    }
    let deliveries = fan_out(shares, |share| {
        (share.host.clone(), deliver::deliver(workspace, share))
    });

    let mut outcome = Outcome {
        jobs: earlier_jobs,
        run,
        deliveries: BTreeMap::from_iter(deliveries),
        recording_error: None,
        move_errors: Vec::new(),
    };
    outcome.add_new_jobs();
    // The jobs exist, so they are reported even if they cannot be recorded. Their tokens then stay for the next run.
    let fates = outcome.deliveries.values().map(|delivery| &delivery.fates);
    outcome.recording_error = settle(records, fates).err();
    outcome.move_errors = moves::finish(workspace, &outcome);
    Ok(outcome)
}

/// The last thing that a run does, after the user has been told: until then, repeating it resumes it.
pub fn close(
    records: &mut Records,
    surveyed: &Surveyed,
    plan: &Plan,
    outcome: &Outcome,
) -> Result<()> {
    if records.outbox.runs.is_empty() {
        return Ok(());
    }
    let mut finished = BTreeSet::new();
    if !interrupt::requested() {
        finished = finished_hosts(surveyed, plan, outcome);
        if !outcome.was_cut_short() {
            records.outbox.drop_if_unsent(outcome.run.number);
        }
    }
    records
        .outbox
        .close(&outcome.run, &finished, Timestamp::now());
    records.save_outbox()
}

/// Only the ledger keeps a repeated `run all` from the hosts that are done. Any other command needs
/// its whole run for that, which therefore ends on all hosts or on none.
fn finished_hosts(surveyed: &Surveyed, plan: &Plan, outcome: &Outcome) -> BTreeSet<Host> {
    let mut finished: BTreeSet<Host> = surveyed.surveys.keys().cloned().collect();
    finished.retain(|host| outcome.is_finished_on(host));
    let is_whole = finished.len() == surveyed.hosts.len() && !plan.is_partial;
    if !is_whole && !plan.is_of_new_files {
        finished.clear();
    }
    finished
}

/// No job is sent before its token is on disk.
fn save_before_sending(
    records: &mut Records,
    plan: &Plan,
    run: &Run,
    now: Timestamp,
) -> Result<()> {
    if let Some(ledger) = &mut records.file.ledger {
        for file in &plan.skipped {
            ledger.skip(file, now);
        }
    }
    let has_jobs_to_send = run.unconfirmed().next().is_some();
    if has_jobs_to_send {
        records.require_outbox()?;
    }

    // Before the outbox, since a resumed `rerun @lr` sends only the points that are due.
    let mut experiment = plan.experiment.clone();
    experiment.take_run(run);
    if !experiment.points.is_empty() {
        records.save_experiment(&experiment)?;
    }

    if has_jobs_to_send {
        records.outbox.runs.push(run.clone());
        records.save_outbox()?;
    } else {
        records.save_ledger()?;
    }

    // After the outbox, which keeps what `@last` meant when the command was typed.
    if experiment.points.is_empty() || plan.is_late {
        return Ok(());
    }
    records.set_newest_experiment(&experiment.id)
}

/// Records the jobs, and lets go of every token whose fate is known.
fn settle<'a>(records: &mut Records, fates_by_host: impl Iterator<Item = &'a Fates>) -> Result<()> {
    let fates: BTreeMap<_, &Fate> = fates_by_host.flatten().collect();
    let mut submissions = Vec::new();
    for open in records.outbox.unconfirmed() {
        if let Some(Fate::Submitted(accepted)) = fates.get(open.token()) {
            submissions.push(accepted.submission.clone());
        }
    }
    records.outbox.mark_unsent(|open| {
        fates
            .get(open.token())
            .is_some_and(|fate| fate.made_no_job())
    });
    records.record(&submissions)
}

fn earlier_jobs(plan: &Plan, surveyed: &Surveyed, history: &History) -> Result<Vec<Accepted>> {
    if plan.is_of_new_files {
        return Ok(surveyed.recovered.clone());
    }
    let resumed = history.find_jobs(plan.run.steps.iter().filter_map(Step::sent_as))?;
    Ok(resumed.into_iter().map(Accepted::new).collect())
}

fn tidying(survey: &Survey, steps: &[OpenAttempt]) -> Tidying {
    let needed: BTreeSet<_> = steps
        .iter()
        .map(|open| pin_of(&open.step.spec.commit))
        .collect();
    let mut pins = survey.unused_pins();
    pins.retain(|pin| !needed.contains(pin));
    Tidying {
        unused_pins: pins,
        may_prune_receipts: true,
    }
}

/// The ledger keeps whole seconds, and the history is to agree with it.
fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
