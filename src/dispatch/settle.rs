//! Saves the tokens, sends to all hosts at once, and records what came of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::Dispatch;
use super::judge::{self, Fate};
use super::plan::{Item, Plan};
use super::send::{Sender, Sent};
use crate::cluster::send::Place;
use crate::cluster::survey::{Survey, pin_of};
use crate::interrupt;
use crate::model::fault::Fault;
use crate::model::names::{Host, Token};
use crate::model::order::{Intent, Traces};
use crate::ssh::fan_out::fan_out;
use crate::store::outbox::Unfinished;
use crate::tracking::Tracking;
use crate::ui::progress::Progress;

/// After this long, naming an interrupted run's files again is a new wish.
const RESUMABLE_SECONDS: i64 = 7 * 86400;

/// What a send did.
pub(super) struct Outcome {
    /// One for each item of the plan, in its order.
    pub intents: Vec<Intent>,
    pub fates: HashMap<Token, Fate>,
    pub hosts: BTreeMap<Host, Sent>,
}

fn intent(item: &Item, survey: &Survey, at: Timestamp) -> Intent {
    let pin = if item.place == Place::Pinned { format!("/{}", pin_of(&item.order.commit)) } else { String::new() };
    let traces = Traces::of(&item.order.path, &item.directives, &format!("{}{pin}", survey.folder));
    let alike = survey.jobs.iter().flatten().filter(|job| job.paths.script == traces.paths.script);
    // Older ones are ruled out by their time, which keeps a sweep's outbox small.
    let alike = alike.filter(|job| job.submitted_at.is_none_or(|at| at.as_second() >= survey.clock.as_second() - 10));
    Intent {
        token: Token::random(),
        at,
        order: item.order.clone(),
        clusters: item
            .directives
            .clusters
            .iter()
            .flat_map(|list| list.split(','))
            .filter_map(|name| name.parse().ok())
            .collect(),
        not_before: survey.clock,
        lookalikes: Vec::from_iter(alike.map(|job| job.id.base).collect::<BTreeSet<_>>()),
        traces,
    }
}

impl Dispatch<'_> {
    /// Fast-forwards `hosts`, and returns those that reached origin's commit.
    pub fn advance(&mut self, hosts: BTreeSet<Host>) -> Result<BTreeSet<Host>, Fault> {
        let outcome = self.send(&Plan { advance: hosts, ..Plan::default() })?;
        self.faults.extend(outcome.hosts.values().flat_map(|sent| sent.faults.clone()));
        Ok(outcome.hosts.into_iter().filter(|(_, sent)| sent.has_advanced).map(|(host, _)| host).collect())
    }

    pub(super) fn send(&mut self, plan: &Plan) -> Result<Outcome, Fault> {
        interrupt::check()?;
        let (tracking, now) = (Tracking::new(self.context)?, whole_second());
        let intents: Vec<_> =
            plan.items.iter().map(|item| intent(item, &self.surveys[&item.order.host], now)).collect();
        let unsettled: BTreeSet<_> =
            self.records.outbox.sending.iter().map(|intent| intent.order.host.clone()).collect();
        self.save_intents(plan, &intents, now)?;

        let (progress, mut shares) = (Progress::new(), Vec::new());
        for (host, survey) in &self.surveys {
            let jobs: Vec<_> = plan.items.iter().zip(&intents).filter(|(item, _)| item.order.host == *host).collect();
            // A submodule can be behind in a clone that is not.
            let advances = plan.advance.contains(host) && (self.is_behind(host) || survey.has_submodules);
            if jobs.is_empty() && !advances {
                continue;
            }
            let in_use: Vec<_> = jobs.iter().map(|(item, _)| pin_of(&item.order.commit)).collect();
            let sender = Sender {
                tracking: &tracking,
                host,
                path: self.records.file.clone_on(host)?,
                branch: &self.branch,
                laptop: &self.records.outbox.laptop,
                allows_dirty: plan.allows_dirty,
                unused_pins: survey.unused_pins().into_iter().filter(|pin| !in_use.contains(pin)).collect(),
                are_receipts_settled: !unsettled.contains(host),
                taken: judge::taken_ids(&self.records.history, host, &intents),
                opened: self.opened.remove(host),
                line: progress.line(host, "connecting"),
                sent: Sent::default(),
            };
            shares.push((sender, jobs, advances.then_some(&self.commit)));
        }
        let results =
            fan_out(shares, |(sender, jobs, advance_to)| (sender.host.clone(), sender.send(&jobs, advance_to)));
        let mut hosts: BTreeMap<Host, Sent> = results.into_iter().collect();
        let fates = hosts.values_mut().flat_map(|sent| sent.fates.drain()).collect();
        // The jobs exist, so they are reported even if they cannot be recorded; their tokens stay for the next run.
        if let Err(fault) = self.settle(&fates) {
            self.faults.push(fault);
            hosts.values_mut().for_each(|sent| sent.is_finished = false);
        }
        Ok(Outcome { intents, fates, hosts })
    }

    /// No job is sent before its token is on disk.
    fn save_intents(&mut self, plan: &Plan, intents: &[Intent], now: Timestamp) -> Result<(), Fault> {
        if let Some(ledger) = &mut self.records.file.ledger {
            plan.skipped.iter().for_each(|file| ledger.skip(file, now));
        }
        if intents.is_empty() {
            return self.records.save_ledger();
        }
        let after = self.records.history.all().len();
        for host in self.surveys.keys() {
            let orders: Vec<_> =
                intents.iter().filter(|intent| intent.order.host == *host).map(|intent| intent.order.key()).collect();
            if !orders.is_empty() {
                self.records.outbox.unfinished.push(Unfinished { host: host.clone(), at: now, after, orders });
            }
        }
        self.records.outbox.sending.extend_from_slice(intents);
        self.records.save_outbox()
    }

    /// Records the jobs, and lets go of every token whose fate is known.
    pub(super) fn settle(&mut self, fates: &HashMap<Token, Fate>) -> Result<(), Fault> {
        let sending = &mut self.records.outbox.sending;
        let submissions = sending.iter().filter_map(|intent| match fates.get(&intent.token) {
            Some(Fate::Submitted { submission, .. }) => Some((**submission).clone()),
            _ => None,
        });
        let submissions: Vec<_> = submissions.collect();
        sending.retain(|intent| !matches!(fates.get(&intent.token), Some(Fate::NotSent | Fate::Refused(_))));
        self.records.settle(&submissions)
    }

    /// The last step, after the user has been told: until then, repeating the run resumes it.
    pub(super) fn close(&mut self, plan: &Plan, outcome: &Outcome) -> Result<(), Fault> {
        let (history, outbox) = (self.records.history.all(), &mut self.records.outbox);
        if outbox.unfinished.is_empty() && outcome.intents.is_empty() {
            return Ok(());
        }
        let orders = plan.items.iter().map(|item| &item.order).chain(plan.resumed.iter().map(|sent| &sent.order));
        let own: BTreeSet<_> = orders.map(|order| order.key()).collect();
        let unsettled: BTreeSet<_> = outbox.sending.iter().map(|intent| intent.order.key()).collect();
        outbox.unfinished.retain_mut(|run| {
            let has_finished =
                outcome.hosts.get(&run.host).map_or(self.surveys.contains_key(&run.host), |sent| sent.is_finished);
            if has_finished && !interrupt::requested() && !run.orders.iter().any(|key| unsettled.contains(key)) {
                let sent: BTreeSet<_> = history.iter().skip(run.after).map(|sent| sent.order.key()).collect();
                run.orders.retain(|key| !own.contains(key));
                if run.orders.iter().all(|key| sent.contains(key)) {
                    return false;
                }
            }
            Timestamp::now().as_second() - run.at.as_second() < RESUMABLE_SECONDS
        });
        self.records.save_outbox()
    }
}

fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
