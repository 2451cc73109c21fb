//! The jobs that `ct st` lists for one host, once or from poll to poll.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use super::Tracker;
use super::health::SilenceWatch;
use crate::model::error::Result;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};

/// Keeps a watch of many days from growing.
const MOST_ENDED: usize = 5000;

/// Whose jobs are listed.
pub enum Scope {
    Everyone,
    Live,
    /// With the numbers of the project's jobs on the host.
    WithEnded(BTreeSet<JobNumber>),
}

/// A job that ends stays in view.
pub struct Listing {
    scope: Scope,
    /// What had ended before the first look, and is not shown; `None` until that look.
    hidden: Option<HashSet<JobId>>,
    shown: BTreeSet<JobNumber>,
    silences: SilenceWatch,
}

impl Scope {
    pub fn jobs(&self, tracker: &mut Tracker) -> Result<Vec<Job>> {
        match self {
            Self::Everyone => tracker.everyone(),
            Self::Live => tracker.live(),
            Self::WithEnded(numbers) => tracker.with_ended(numbers),
        }
    }
}

impl Listing {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            hidden: None,
            shown: BTreeSet::new(),
            silences: SilenceWatch::default(),
        }
    }

    pub(super) fn look(&mut self, tracker: &mut Tracker) -> Result<Vec<Job>> {
        let is_first = self.hidden.is_none();
        let mut jobs = match &self.scope {
            Scope::Everyone => return tracker.everyone(),
            Scope::WithEnded(numbers) if is_first => tracker.with_ended(numbers)?,
            _ => tracker.mine(&self.shown)?,
        };
        let hides_ended = is_first && matches!(self.scope, Scope::Live);
        let hidden = self.hidden.get_or_insert_default();
        for job in &jobs {
            if job.state.is_live() {
                // A requeued job comes back into view.
                hidden.remove(&job.id);
            } else if hides_ended {
                hidden.insert(job.id.clone());
            }
        }
        jobs.retain(|job| !hidden.contains(&job.id));
        jobs.sort_by_key(|job| (!job.state.is_live(), Reverse(job.id.number)));
        let live = jobs.partition_point(|job| job.state.is_live());
        jobs.truncate(live + MOST_ENDED);
        self.shown = jobs.iter().map(|job| job.id.number).collect();
        self.silences
            .mark(&tracker.tracking.workspace.runner, &tracker.host, &mut jobs);
        Ok(jobs)
    }
}
