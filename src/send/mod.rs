//! The one path by which jobs leave.
//!
//! A command takes a [`survey`], gives its facts to the planner, and hands the plan to [`send`].
//! Once it has shown the [`Outcome`], it calls [`close`].

pub mod check;
mod deliver;
mod outcome;
mod recover;
mod survey;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

pub use outcome::{HostReport, Outcome};
pub use survey::{Contact, Surveyed, survey};

use crate::interrupt;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::plan::attempt::{OpenAttempt, begin_attempts};
use crate::model::plan::facts::{Survey, pin_of};
use crate::model::plan::judge::{Accepted, Fate, Fates};
use crate::model::plan::planner::Plan;
use crate::model::plan::run::{Run, Step};
use crate::remote::send::Tidying;
use crate::ssh::fan_out::fan_out;
use crate::store::history::History;
use crate::store::records::Records;
use crate::workspace::Workspace;
use deliver::Share;

/// Saves the tokens, sends to all hosts at once, and records what came of it.
pub fn send(
    workspace: &Workspace,
    records: &mut Records,
    surveyed: &mut Surveyed,
    plan: &Plan,
) -> Result<Outcome> {
    interrupt::check()?;
    // On any host, since two may share a home folder.
    let were_receipts_settled = records.outbox.is_settled();
    let now = whole_second();
    let mut run = plan.run.clone();
    begin_attempts(&mut run, &surveyed.surveys, now);
    save_before_sending(records, plan, &run, now)?;

    let mut shares = Vec::new();
    for (host, survey) in &surveyed.surveys {
        let steps: Vec<_> = run.unsettled().filter(|open| open.host() == host).collect();
        // A submodule can be behind in a clone that is not.
        let may_be_behind = surveyed.was_behind(host) || survey.has_submodules;
        let must_advance = plan.advance.contains(host) && may_be_behind;
        if steps.is_empty() && !must_advance {
            continue;
        }
        shares.push(Share {
            host,
            clone: records.file.clone_on(host)?,
            origin: &surveyed.origin,
            laptop: &records.outbox.laptop,
            must_advance,
            allows_dirty: plan.allows_dirty,
            tidying: Tidying {
                unused_pins: pins_to_thin(survey, &steps),
                may_prune_receipts: were_receipts_settled,
            },
            judge: recover::judge_for(&records.history, host, &steps),
            session: surveyed.sessions.remove(host),
            steps,
        });
    }
    let deliveries = fan_out(shares, |share| {
        (share.host.clone(), deliver::deliver(workspace, share))
    });

    let mut outcome = Outcome {
        jobs: earlier_jobs(plan, surveyed, &records.history),
        run,
        deliveries: BTreeMap::from_iter(deliveries),
        recording_error: None,
    };
    outcome.add_new_jobs();
    // The jobs exist, so they are reported even if they cannot be recorded. Their tokens then stay for the next run.
    let fates = outcome.deliveries.values().map(|delivery| &delivery.fates);
    outcome.recording_error = settle(records, fates).err();
    Ok(outcome)
}

/// The last thing that a run does, after the user has been told: until then, repeating it resumes it.
pub fn close(records: &mut Records, surveyed: &Surveyed, outcome: &Outcome) -> Result<()> {
    if records.outbox.runs.is_empty() {
        return Ok(());
    }
    let mut finished: BTreeSet<Host> = surveyed.surveys.keys().cloned().collect();
    finished.retain(|host| outcome.is_finished_on(host) && !interrupt::requested());
    records
        .outbox
        .close(&outcome.run, &finished, Timestamp::now());
    records.save_outbox()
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
    if run.unsettled().next().is_none() {
        return records.save_ledger();
    }
    records.outbox.runs.push(run.clone());
    records.save_outbox()
}

/// Records the jobs, and lets go of every token whose fate is known.
fn settle<'a>(records: &mut Records, fates_by_host: impl Iterator<Item = &'a Fates>) -> Result<()> {
    let fates: BTreeMap<_, &Fate> = fates_by_host.flatten().collect();
    let mut submissions = Vec::new();
    for open in records.outbox.unsettled() {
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

fn earlier_jobs(plan: &Plan, surveyed: &Surveyed, history: &History) -> Vec<Accepted> {
    if plan.claims_recovered {
        return surveyed.recovered.clone();
    }
    let resumed = plan.run.steps.iter().filter_map(Step::sent_as);
    let submissions = resumed.filter_map(|job| history.find(&job.host, job.number));
    submissions
        .map(|submission| Accepted::new(submission.clone()))
        .collect()
}

fn pins_to_thin(survey: &Survey, steps: &[OpenAttempt]) -> Vec<String> {
    let needed: BTreeSet<_> = steps
        .iter()
        .map(|open| pin_of(&open.step.spec.commit))
        .collect();
    let mut pins = survey.unused_pins();
    pins.retain(|pin| !needed.contains(pin));
    pins
}

/// The ledger keeps whole seconds, and the history is to agree with it.
fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
