//! Repeating an interrupted run of named jobs sends only the rest.
//!
//! A run is marked unfinished in the outbox before it sends, and the mark goes once the user has been told.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::Dispatch;
use super::plan::{Item, Plan};
use super::settle::Outcome;
use crate::interrupt;
use crate::model::error::Error;
use crate::model::plan::order::{Intent, Submission};
use crate::store::outbox::Unfinished;
use crate::view::{self, text};

/// After this long, naming an interrupted run's files again is a new wish.
const RESUMABLE_SECONDS: i64 = 7 * 86400;

impl Dispatch<'_> {
    pub(super) fn mark_unfinished(&mut self, intents: &[Intent], at: Timestamp) {
        let after = self.records.history.all().len();
        for host in self.surveys.keys() {
            let own = intents.iter().filter(|intent| intent.order.host == *host);
            let orders: Vec<_> = own.map(|intent| intent.order.key()).collect();
            if !orders.is_empty() {
                self.records.outbox.unfinished.push(Unfinished {
                    host: host.clone(),
                    at,
                    after,
                    orders,
                });
            }
        }
    }

    /// Whether `sent` is the job that `item` asks for. It is not if the user has cancelled it, or
    /// has pushed new code and the job is not known to be well.
    fn stands_for(&self, sent: &Submission, item: &Item) -> bool {
        let queue = self
            .surveys
            .get(&sent.order.host)
            .and_then(|survey| survey.jobs.as_deref().ok());
        let states: Vec<_> = queue
            .into_iter()
            .flatten()
            .filter(|job| job.id.base == sent.id.base)
            .map(|job| &job.state)
            .collect();
        let is_well = !states.is_empty() && !states.iter().any(|state| state.has_failed());
        item.repeats != Some(sent.id.base)
            && sent.order.branch == item.order.branch
            && !states.iter().any(|state| state.is_cancelled())
            && (sent.order.commit == item.order.commit || is_well)
    }

    /// Leaves out what an interrupted run of the same orders had sent.
    pub(super) fn resume(&self, plan: &mut Plan) {
        let mut earlier = HashMap::new();
        for run in &self.records.outbox.unfinished {
            let orders: BTreeSet<_> = run.orders.iter().collect();
            let since = self
                .records
                .history
                .all()
                .iter()
                .skip(run.after)
                .map(|sent| (sent.order.key(), sent));
            earlier.extend(since.filter(|(key, _)| orders.contains(key)));
        }
        let mut resumed = HashMap::new();
        for mut item in std::mem::take(&mut plan.items) {
            let key = item.order.key();
            if let Some(sent) = earlier
                .get(&key)
                .filter(|sent| self.stands_for(sent, &item))
            {
                resumed.insert(key, &sent.id);
                plan.resumed.push((*sent).clone());
                continue;
            }
            if let Some(parent) = item.follows.as_ref().and_then(|key| resumed.get(key)) {
                (item.follows, item.after) = (None, vec![(*parent).clone()]);
            }
            plan.items.push(item);
        }
        if !plan.resumed.is_empty() {
            let jobs = plan
                .resumed
                .iter()
                .map(|sent| format!("{} as {}", sent.order.path.file_name(), sent.reference()));
            view::note(format!(
                "not sent again, since the interrupted run had sent them: {}",
                text::some_of(jobs)
            ));
        }
    }

    /// The last step, after the user has been told: until then, repeating the run resumes it.
    pub(super) fn close(&mut self, plan: &Plan, outcome: &Outcome) -> Result<(), Error> {
        let (history, outbox) = (self.records.history.all(), &mut self.records.outbox);
        if outbox.unfinished.is_empty() && outcome.intents.is_empty() {
            return Ok(());
        }
        let orders = plan
            .items
            .iter()
            .map(|item| &item.order)
            .chain(plan.resumed.iter().map(|sent| &sent.order));
        let own: BTreeSet<_> = orders.map(|order| order.key()).collect();
        let unsettled: BTreeSet<_> = outbox
            .sending
            .iter()
            .map(|intent| intent.order.key())
            .collect();
        outbox.unfinished.retain_mut(|run| {
            let has_finished = outcome
                .hosts
                .get(&run.host)
                .map_or(self.surveys.contains_key(&run.host), |sent| {
                    sent.is_finished
                });
            if has_finished
                && !interrupt::requested()
                && !run.orders.iter().any(|key| unsettled.contains(key))
            {
                let sent: BTreeSet<_> = history
                    .iter()
                    .skip(run.after)
                    .map(|sent| sent.order.key())
                    .collect();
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
