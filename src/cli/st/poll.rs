//! `ct st -w`: asks one host again and again, at its own pace.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use super::Scope;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::monitor::{Tracker, Tracking};

/// Sites ban an address that fails to log in again and again.
const BETWEEN_LOGINS: Duration = Duration::from_secs(300);

/// Keeps a watch of many days from growing.
const MOST_ENDED: usize = 5000;

/// With the position of its host.
pub type Answer = (usize, Result<Vec<Job>, Error>);

/// One host's jobs from poll to poll. A job that ends stays in view.
struct Follower<'a> {
    tracker: Tracker<'a>,
    scope: &'a Scope,
    /// What had ended before the watch began; `None` before the first answer.
    hidden: Option<HashSet<JobId>>,
    shown: BTreeSet<u64>,
}

impl Follower<'_> {
    fn look(&mut self) -> Result<Vec<Job>, Error> {
        let mut jobs = match (self.scope, &self.hidden) {
            (Scope::Everyone, _) => return self.tracker.everyone(),
            (Scope::WithEnded(_), None) => self.scope.jobs(&mut self.tracker)?,
            _ => self.tracker.mine(&self.shown)?,
        };
        let is_old = |job: &&Job| !job.state.is_live() && matches!(self.scope, Scope::Live);
        let hidden = self.hidden.get_or_insert_with(|| {
            jobs.iter()
                .filter(is_old)
                .map(|job| job.id.clone())
                .collect()
        });
        // A requeued job comes back into view.
        for job in jobs.iter().filter(|job| job.state.is_live()) {
            hidden.remove(&job.id);
        }
        jobs.retain(|job| !hidden.contains(&job.id));
        jobs.sort_by_key(|job| (!job.state.is_live(), Reverse(job.id.base)));
        jobs.truncate(jobs.partition_point(|job| job.state.is_live()) + MOST_ENDED);
        self.shown = jobs.iter().map(|job| job.id.base).collect();
        Ok(jobs)
    }
}

pub fn poll(
    tracking: &Tracking,
    host: &Host,
    scope: &Scope,
    interval: Duration,
    position: usize,
    sender: &Sender<Answer>,
) -> Result<(), Error> {
    let mut follower = Follower {
        tracker: tracking.host(host),
        scope,
        hidden: None,
        shown: BTreeSet::new(),
    };
    loop {
        let (started, answer) = (Instant::now(), follower.look());
        let needs_login = answer
            .as_ref()
            .is_err_and(|error| matches!(error.kind, ErrorKind::Login | ErrorKind::HostKey));
        interrupt::check()?;
        sender
            .send((position, answer))
            .map_err(|_| Error::interrupted())?;
        interrupt::sleep(interval.saturating_sub(started.elapsed()).max(interval / 2))?;
        while needs_login
            && started.elapsed() < BETWEEN_LOGINS
            && tracking.ssh.open_master(host).is_none()
        {
            interrupt::sleep(interval)?;
        }
    }
}
