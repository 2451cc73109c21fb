//! The one path by which jobs leave.
//!
//! A command gathers its [`Findings`] and takes a [`survey`], gives their facts to the planner, and
//! hands the plan to [`send`]. Once it has shown the [`Outcome`], it calls [`end`].

mod addresses;
pub mod balancer;
pub mod check;
mod deliver;
pub mod due;
mod findings;
mod holding;
mod inquiry;
pub mod late;
mod moves;
mod other_machines;
mod outcome;
pub mod prospects;
mod recover;
mod secrets;
mod setup_output;
mod survey;
mod surveyor;
mod tags;
mod uploader;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

pub use addresses::clean_addresses;
pub use findings::Findings;
pub use inquiry::{Contact, Inquiry, Revision};
pub use other_machines::fetch_commits_of;
pub use outcome::{HostReport, Outcome, Stopped};
pub use secrets::unconfirmed_variables;
pub use survey::{Surveyed, survey};
pub use uploader::Uploader;

use self::deliver::HostBatch;
use self::secrets::Secrets;
use crate::interrupt;
use crate::model::delivery::outgoing::{Departure, OutgoingJob};
use crate::model::error::Result;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Survey;
use crate::model::run::ids::SendNumber;
use crate::model::run::moves::Hold;
use crate::remote::checkout::{SetupRun, Tidying};
use crate::remote::send::Journaling;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::workspace::{Workspace, journals};

/// More would keep the user waiting, and have their turn in a later send.
const MOST_PINS_TIDIED: usize = 20;

/// For so long, a second check for edits would tell no more than the survey's did.
const FRESH_SURVEY: Duration = Duration::from_secs(1);

/// Saves the tokens, sends to all hosts at once, and records what came of it.
pub fn send<'a>(
    workspace: &Workspace,
    records: &mut Records,
    surveyed: &Surveyed,
    plan: &'a Plan,
) -> Result<Outcome<'a>> {
    interrupt::check()?;
    Secrets::of(&records.file.targets).check(plan)?;
    // On any host, since two may share a home folder.
    let may_tidy = records.runs.outbox.is_confirmed();
    let departure = Departure {
        laptop: &records.runs.outbox.laptop,
        number: records.next_send_number(),
        at: whole_second(),
    };
    let (number, now) = (departure.number, departure.at);
    let jobs = departure.begin(plan, &surveyed.surveys);
    save_before_sending(records, plan, &jobs, number, now)?;

    let mut outcome = Outcome::new(plan, surveyed, jobs);
    holding::hold(workspace, &mut outcome);
    let batches = batches(workspace, records, surveyed, &outcome, may_tidy)?;
    let deliveries = fan_out(batches, |batch| deliver::deliver(workspace, batch));
    outcome.add(deliveries);

    // The jobs exist, so they are reported even if they cannot be recorded. Their tokens then stay for the next run.
    let recorded = recover::confirm(records, &outcome.fates, |token| {
        outcome.open_in_journal.contains(token)
    });
    outcome.loose_ends.extend(recorded.err());
    if !interrupt::requested() {
        journals::upload(workspace, records, &outcome.hosts_in_reach());
    }
    if let Some(run) = records.runs.outbox.run_mut(&plan.run.id) {
        let failed = outcome.tries_to_call_off();
        run.call_off(|step| failed.iter().any(|own| own.overlaps(step)) && !step.has_lost_old_job);
        let errors = if outcome.is_overtaken() {
            moves::leave_unfinished(run)
        } else {
            moves::finish(workspace, run, &outcome.old_hosts())
        };
        outcome.loose_ends.extend(errors);
    }
    Ok(outcome)
}

/// The last thing that a command does, after the user has been told. Until it `has_finished`,
/// repeating it goes on with it.
pub fn end(records: &mut Records, plan: &Plan, has_finished: bool) -> Result<()> {
    if let Some(command) = plan.command.as_ref().filter(|_| has_finished)
        && let Some(run) = records.runs.outbox.run_mut(&plan.run.id)
    {
        run.end(&command.key);
    }
    records.save_runs()
}

/// No job is sent before its token is on disk, and none is held before that is.
fn save_before_sending(
    records: &mut Records,
    plan: &Plan,
    jobs: &[OutgoingJob],
    number: SendNumber,
    now: Timestamp,
) -> Result<()> {
    if !jobs.is_empty() {
        records.require_undamaged()?;
    }
    if let Some(ledger) = &mut records.file.ledger {
        for file in &plan.skipped {
            ledger.skip(file, now);
        }
    }
    let mut run = plan.run_with(jobs.iter().map(OutgoingJob::step).collect(), number);
    for job in &plan.jobs {
        if let Some(old) = &job.step.replaces {
            run.old_jobs.add(Hold {
                job: old.clone(),
                was_held: job.is_old_job_held,
            });
        }
    }
    let outbox = &mut records.runs.outbox;
    if !run.steps.is_empty() || outbox.run(&run.id).is_some() {
        outbox.put(run);
    }
    records.save_runs()
}

fn batches<'a>(
    workspace: &'a Workspace,
    records: &'a Records,
    surveyed: &'a Surveyed,
    outcome: &'a Outcome,
    may_tidy: bool,
) -> Result<Vec<HostBatch<'a>>> {
    let plan = outcome.plan;
    let mut batches = Vec::new();
    for (host, survey) in &surveyed.surveys {
        let mut jobs: Vec<_> = outcome.outgoing_to(host).collect();
        jobs.retain(|job| !outcome.fates.contains_key(job.token()));
        let target = records.file.settings_for(host)?;
        // A submodule or the environment can be behind in a clone that is not.
        let lacks_tags = surveyed.lacking_tags.contains(host);
        let may_be_behind = lacks_tags
            || surveyed.was_behind(host)
            || survey.has_submodules
            || target.setup().is_some();
        let mut tidying = Tidying::default();
        if may_tidy {
            tidying = tidying_for(survey, &jobs);
        }
        let has_work = may_be_behind || !tidying.finished_pins.is_empty();
        let must_advance = plan.advance.contains(host) && has_work;
        if jobs.is_empty() && !must_advance {
            continue;
        }
        let stays_as_seen = !has_work && !workspace.sink.has_asked();
        let mut clone_head = None;
        if surveyed.was_behind(host) && !surveyed.origin.is_snapshot {
            clone_head = survey.position.head.clone();
        }
        batches.push(HostBatch {
            clone_head,
            unedited_until: stays_as_seen.then_some(surveyed.taken_at + FRESH_SURVEY),
            host,
            journaling: Journaling {
                bookmark: records.bookmarks.hosts.get(host),
                run: &plan.run,
                claim: &surveyed.claim,
            },
            uploader: Uploader::new(&workspace.runner, records, host, target, &surveyed.origin),
            known_commits: survey.known_commits.clone(),
            lanes: plan.lanes.get(host).cloned().unwrap_or_default(),
            setup_run: if plan.forces_setup {
                SetupRun::Always
            } else {
                SetupRun::IfChanged
            },
            must_advance,
            lacks_tags,
            allows_dirty: plan.allows_dirty,
            tidying,
            secrets: Secrets::of(&records.file.targets),
            judge: recover::judge_for_new(&records.history, host)?,
            jobs,
        });
    }
    Ok(batches)
}

fn tidying_for(survey: &Survey, jobs: &[&OutgoingJob]) -> Tidying {
    let needed: BTreeSet<_> = jobs.iter().filter_map(|job| job.spec().pin()).collect();
    let mut unused_pins = survey.unused_pins();
    unused_pins.sort_by_key(|pin| !pin.is_automatic);
    unused_pins.truncate(MOST_PINS_TIDIED);
    let mut finished_pins = unused_pins.clone();
    finished_pins.retain(|pin| pin.is_automatic);
    unused_pins.retain(|pin| !needed.contains(pin));
    Tidying {
        finished_pins,
        unused_pins,
        may_prune_receipts: true,
    }
}

/// The ledger keeps whole seconds, and the history is to agree with it.
fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
