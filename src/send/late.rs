//! Under `--wait`, sends the steps that a site's limit on queued jobs has stopped, as room appears.

use std::ops::ControlFlow::{self, Break, Continue};

use itertools::Itertools;

use super::due::DueSender;
use super::findings::Findings;
use super::outcome::Stopped;
use crate::model::delivery::judge::Accepted;
use crate::model::delivery::receipt::SubmitLimit;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::select::{Moves, Policy, Wanted, select};
use crate::model::run::Run;
use crate::model::words::count;
use crate::monitor::listing::{Listing, Scope};
use crate::monitor::states::{LastLines, look};
use crate::monitor::{Event, HostStatus, Monitor, Pace, Tracking, Watched};

/// For one host.
pub struct LateSender<'a> {
    pub sender: DueSender<'a>,
    pub stopped: Stopped,
}

#[derive(Default)]
pub struct Late {
    pub jobs: Vec<Accepted>,
    pub errors: Vec<Error>,
    /// Each step has had its turn.
    pub is_finished: bool,
}

impl LateSender<'_> {
    pub fn send_all(mut self) -> Late {
        let mut late = Late::default();
        match self.watch_for_room(&mut late) {
            Ok(is_finished) => late.is_finished = is_finished,
            Err(error) => late.errors.push(error),
        }
        late
    }

    fn watch_for_room(&mut self, late: &mut Late) -> Result<bool> {
        let host = self.stopped.host.clone();
        let progress = self.sender.workspace.sink.progress(&host, "");
        let tracking = Tracking::new(self.sender.workspace)?;
        let watched = Watched::Listing(Listing::new(Scope::Live));
        Monitor::new(tracking.tracker(&host), watched, Pace::Waiting).watch(|event, status| {
            let jobs = count(self.stopped.steps.len(), "job");
            progress.announce(&format!("waiting for room to send {jobs}"));
            match event {
                Event::Answer { .. } => self.send_if_room(status, late),
                Event::Outage { error, .. } if status.may_recover_from(&error) => Ok(Continue(())),
                Event::Outage { error, .. } => Err(error),
            }
        })
    }

    fn send_if_room(&mut self, status: &HostStatus, late: &mut Late) -> Result<ControlFlow<bool>> {
        let live = status.jobs.iter().filter(|job| job.state.is_live());
        let live: usize = live.map(|job| job.id.count()).sum();
        let has_no_room =
            self.stopped.limit == SubmitLimit::OfUser && live >= self.stopped.live_jobs && live > 0;
        if has_no_room && self.has_work_in(&self.sender.stored_run()?)? {
            self.stopped.live_jobs = live;
            return Ok(Continue(()));
        }
        let hosts = [self.stopped.host.clone()];
        let mut round = self
            .sender
            .send(&hosts, Findings::default(), |run| self.policy(run))?;
        let is_stuck = live == 0 && round.jobs.is_empty();
        late.jobs.append(&mut round.jobs);
        if let Some(stopped) = round.stopped.pop() {
            self.stopped = stopped;
        }
        let mut must_go_on = false;
        let mut lasting = Vec::new();
        for error in round.errors {
            if error.kind == ErrorKind::SubmitLimit
                && is_stuck
                && self.stopped.limit == SubmitLimit::OfUser
            {
                let hint =
                    "none of your jobs is left to wait for, so check your --account and --qos";
                return Err(error.hint(hint));
            } else if error.kind == ErrorKind::SubmitLimit {
                must_go_on = true;
            } else if error.may_pass() || error.needs_login() {
                self.sender.workspace.sink.warn(&error);
                must_go_on = true;
            } else {
                lasting.push(error);
            }
        }
        // The next round finds out anew what is unknown.
        lasting.retain(|error| !must_go_on || error.kind != ErrorKind::Unknown);
        late.errors.extend(lasting);
        Ok(if must_go_on {
            Continue(())
        } else {
            Break(round.is_finished)
        })
    }

    /// `ct kill` may have dropped the steps, another command sent them, or their old jobs started.
    fn has_work_in(&self, run: &Run) -> Result<bool> {
        let policy = self.policy(run);
        let unsent = run.steps.iter().filter(|step| step.is_unsent());
        let old_jobs: Vec<_> = unsent.filter_map(|step| step.replaces.clone()).collect();
        let tracking = Tracking::for_runs(self.sender.workspace, [run])?;
        let looked = look(&tracking, &old_jobs, LastLines::NotWanted)?;
        let selection = select(run, &looked.states, &policy);
        Ok(!selection.due.is_empty() || !looked.errors.is_empty())
    }

    /// Not the points that another command has since given to another cluster.
    fn policy(&self, run: &Run) -> Policy {
        let points = run.points();
        let mut wanted = Vec::new();
        for id in self.stopped.steps.iter().map(|step| &step.point).unique() {
            let mut unsent = points.get(id).into_iter().flat_map(|point| point.unsent());
            if unsent.all(|step| step.spec.host == self.stopped.host) {
                wanted.push(Wanted::Point(id.clone()));
            }
        }
        Policy {
            wanted,
            moves: Moves::Finish,
            ..Policy::default()
        }
    }
}
