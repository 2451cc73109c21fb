//! Saves the tokens, sends to all hosts at once, and records what came of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::Dispatch;
use super::judge::{self, Fate};
use super::plan::{Item, Plan};
use super::send::{Sender, Sent};
use crate::interrupt;
use crate::model::error::Error;
use crate::model::names::{Host, Token};
use crate::model::plan::order::{Intent, Traces};
use crate::monitor::Tracking;
use crate::remote::send::Place;
use crate::remote::survey::{Survey, pin_of};
use crate::ssh::fan_out::fan_out;
use crate::view::progress::Progress;

/// What a send did.
pub(super) struct Outcome {
    /// One for each item of the plan, in its order.
    pub intents: Vec<Intent>,
    pub fates: HashMap<Token, Fate>,
    pub hosts: BTreeMap<Host, Sent>,
}

fn intent(item: &Item, survey: &Survey, at: Timestamp) -> Intent {
    let pin = if item.place == Place::Pinned {
        format!("/{}", pin_of(&item.order.commit))
    } else {
        String::new()
    };
    let traces = Traces::of(
        &item.order.path,
        &item.directives,
        &format!("{}{pin}", survey.folder),
    );
    let alike = survey
        .jobs
        .iter()
        .flatten()
        .filter(|job| job.paths.has_script_of(&traces.paths));
    // Older ones are ruled out by their time, which keeps a sweep's outbox small.
    let alike = alike.filter(|job| {
        job.submitted_at
            .is_none_or(|at| at.as_second() >= survey.clock.as_second() - 10)
    });
    let clusters = item
        .directives
        .clusters
        .iter()
        .chain([&survey.site_clusters])
        .flat_map(|list| list.split(','));
    Intent {
        token: Token::random(),
        at,
        order: item.order.clone(),
        clusters: Vec::from_iter(
            clusters
                .filter_map(|name| name.parse().ok())
                .collect::<BTreeSet<_>>(),
        ),
        is_held_for_folders: item.directives.needs_hold(),
        not_before: survey.clock,
        lookalikes: Vec::from_iter(alike.map(|job| job.id.base).collect::<BTreeSet<_>>()),
        traces,
    }
}

impl Dispatch<'_> {
    /// Fast-forwards `hosts`, and returns those that reached origin's commit.
    pub fn advance(&mut self, hosts: BTreeSet<Host>) -> Result<BTreeSet<Host>, Error> {
        let outcome = self.send(&Plan {
            advance: hosts,
            ..Plan::default()
        })?;
        self.errors
            .extend(outcome.hosts.values().flat_map(|sent| sent.errors.clone()));
        Ok(outcome
            .hosts
            .into_iter()
            .filter(|(_, sent)| sent.has_advanced)
            .map(|(host, _)| host)
            .collect())
    }

    pub(super) fn send(&mut self, plan: &Plan) -> Result<Outcome, Error> {
        interrupt::check()?;
        let (tracking, now) = (Tracking::new(self.workspace)?, whole_second());
        let mut intents: Vec<_> = plan
            .items
            .iter()
            .map(|item| intent(item, &self.surveys[&item.order.host], now))
            .collect();
        let tokens: HashMap<_, _> = intents
            .iter()
            .map(|intent| (intent.order.key(), intent.token.clone()))
            .collect();
        for (item, intent) in plan.items.iter().zip(&mut intents) {
            intent.traces.after.clone_from(&item.after);
            intent.traces.follows = item
                .follows
                .as_ref()
                .and_then(|key| tokens.get(key))
                .cloned();
        }
        // On any host, since two may share a home folder.
        let are_receipts_settled = self.records.outbox.sending.is_empty();
        self.save_intents(plan, &intents, now)?;

        let (progress, mut shares) = (Progress::new(), Vec::new());
        for (host, survey) in &self.surveys {
            let jobs: Vec<_> = plan
                .items
                .iter()
                .zip(&intents)
                .filter(|(item, _)| item.order.host == *host)
                .collect();
            // A submodule can be behind in a clone that is not.
            let advances =
                plan.advance.contains(host) && (self.is_behind(host) || survey.has_submodules);
            if jobs.is_empty() && !advances {
                continue;
            }
            let in_use: Vec<_> = jobs
                .iter()
                .map(|(item, _)| pin_of(&item.order.commit))
                .collect();
            let sender = Sender {
                tracking: &tracking,
                host,
                path: self.records.file.clone_on(host)?,
                branch: &self.branch,
                laptop: &self.records.outbox.laptop,
                allows_dirty: plan.allows_dirty,
                unused_pins: survey
                    .unused_pins()
                    .into_iter()
                    .filter(|pin| !in_use.contains(pin))
                    .collect(),
                are_receipts_settled,
                taken: judge::taken_ids(&self.records.history, host, &intents),
                opened: self.opened.remove(host),
                line: progress.line(host, "connecting"),
                sent: Sent::default(),
            };
            shares.push((sender, jobs, advances.then_some(&self.commit)));
        }
        let results = fan_out(shares, |(sender, jobs, advance_to)| {
            (sender.host.clone(), sender.send(&jobs, advance_to))
        });
        let mut hosts: BTreeMap<Host, Sent> = results.into_iter().collect();
        let fates = hosts
            .values_mut()
            .flat_map(|sent| sent.fates.drain())
            .collect();
        // The jobs exist, so they are reported even if they cannot be recorded; their tokens stay for the next run.
        if let Err(error) = self.settle(&fates) {
            self.errors.push(error);
            hosts.values_mut().for_each(|sent| sent.is_finished = false);
        }
        Ok(Outcome {
            intents,
            fates,
            hosts,
        })
    }

    /// No job is sent before its token is on disk.
    fn save_intents(
        &mut self,
        plan: &Plan,
        intents: &[Intent],
        now: Timestamp,
    ) -> Result<(), Error> {
        if let Some(ledger) = &mut self.records.file.ledger {
            plan.skipped.iter().for_each(|file| ledger.skip(file, now));
        }
        if intents.is_empty() {
            return self.records.save_ledger();
        }
        self.mark_unfinished(intents, now);
        self.records.outbox.sending.extend_from_slice(intents);
        self.records.save_outbox()
    }

    /// Records the jobs, and lets go of every token whose fate is known.
    pub(super) fn settle(&mut self, fates: &HashMap<Token, Fate>) -> Result<(), Error> {
        let sending = &mut self.records.outbox.sending;
        let submissions = sending
            .iter()
            .filter_map(|intent| match fates.get(&intent.token) {
                Some(Fate::Submitted { submission, .. }) => Some((**submission).clone()),
                _ => None,
            });
        let submissions: Vec<_> = submissions.collect();
        sending.retain(|intent| {
            !matches!(
                fates.get(&intent.token),
                Some(Fate::NotSent | Fate::Refused(_))
            )
        });
        self.records.settle(&submissions)
    }
}

fn whole_second() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
