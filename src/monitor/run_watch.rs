//! Looks at a run on all its clusters at once, for a caller that must compare them. It keeps the
//! pace of `ct wait` on each.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Tracking;
use super::pace::{Pace, Schedule};
use super::poll::outage_in_words;
use super::states::{LastLines, look};
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::track::describe::tally;
use crate::model::track::states::JobStates;
use crate::sink::Progress;
use crate::workspace::Workspace;

pub struct RunWatch<'a> {
    workspace: &'a Workspace,
    /// Nearly all of the time that it has watched.
    rested: Duration,
    hosts: BTreeMap<Host, HostWatch>,
}

struct HostWatch {
    schedule: Schedule,
    /// Of Slurm's, since the last rest.
    commands: usize,
    outage: Option<Error>,
    progress: Box<dyn Progress>,
}

impl<'a> RunWatch<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self {
            workspace,
            rested: Duration::ZERO,
            hosts: BTreeMap::new(),
        }
    }

    /// A cluster that has refused the login is not asked again.
    pub fn look(&mut self, run: &Run) -> Result<JobStates> {
        let tracking = Tracking::for_runs(self.workspace, [run])?;
        let used = run.steps.iter().map(|step| &step.spec.host);
        for host in used.chain(&run.spread_over) {
            self.hosts.entry(host.clone()).or_insert_with(|| HostWatch {
                schedule: Schedule::new(Pace::Waiting, tracking.config.poll_floor(host)),
                commands: 0,
                outage: None,
                progress: self.workspace.sink.progress(host, ""),
            });
        }
        let mut jobs: Vec<_> = run.jobs().collect();
        jobs.retain(|job| !self.is_lost(&job.reference.host));
        let looked = look(&tracking, &jobs, LastLines::NotWanted)?;
        interrupt::check()?;
        for (host, watch) in &mut self.hosts {
            watch.commands += looked.commands.get(host).unwrap_or(&0);
            let outage = looked.errors.iter().find(|error| error.is_about(host));
            if let Some(error) = outage.filter(|_| watch.outage.is_none()) {
                self.workspace.sink.note(&outage_in_words(host, error));
            }
            if watch.outage.as_ref().is_none_or(Error::may_pass) {
                watch.outage = outage.cloned();
            }
        }
        Ok(looked.states)
    }

    pub fn announce(&self, run: &Run, states: &JobStates) {
        let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for job in run.newest_tries() {
            let own = rows.entry(job.reference.host.clone()).or_default();
            own.extend(states.rows_of(&job).unwrap_or_default());
        }
        for (host, watch) in &self.hosts {
            if let Some(rows) = rows.get(host).filter(|rows| !rows.is_empty()) {
                watch.progress.announce(&tally(rows));
            }
        }
    }

    /// Those on a cluster that may yet answer count.
    pub fn has_live_jobs(&self, run: &Run, points: &BTreeSet<PointId>, states: &JobStates) -> bool {
        let all = run.points();
        let own = points.iter().filter_map(|id| all.get(id));
        own.flat_map(|point| point.tries())
            .any(|tried| match states.rows_of(&tried.job) {
                Some(rows) => rows.iter().any(|row| row.state.is_live()),
                None => !self.is_lost(&tried.job.reference.host),
            })
    }

    /// Of the user's, in any run.
    pub fn has_any_live_job(&mut self, host: &Host) -> bool {
        self.count(host, 1);
        let rows = Tracking::new(self.workspace).and_then(|tracking| tracking.tracker(host).live());
        rows.is_ok_and(|rows| rows.iter().any(|row| row.state.is_live()))
    }

    pub fn has_answered(&self, host: &Host) -> bool {
        self.hosts
            .get(host)
            .is_none_or(|watch| watch.outage.is_none())
    }

    /// For commands of the caller's own.
    pub fn count(&mut self, host: &Host, commands: usize) {
        if let Some(watch) = self.hosts.get_mut(host) {
            watch.commands += commands;
        }
    }

    /// For as long as the cluster that was asked most needs.
    pub fn rest(&mut self) -> Result<()> {
        let mut longest = Duration::ZERO;
        for watch in self.hosts.values_mut() {
            let commands = std::mem::take(&mut watch.commands);
            watch.schedule.note_answer(commands, self.rested);
            longest = longest.max(watch.schedule.interval());
        }
        self.rested += longest;
        let mut is_skipped = false;
        for host in self.hosts.keys() {
            is_skipped = self.workspace.runner.skip_rest(host, longest)?;
        }
        if is_skipped {
            return Ok(());
        }
        interrupt::sleep(longest)
    }

    fn is_lost(&self, host: &Host) -> bool {
        let outage = self.hosts.get(host).and_then(|watch| watch.outage.as_ref());
        outage.is_some_and(|error| !error.may_pass())
    }
}
