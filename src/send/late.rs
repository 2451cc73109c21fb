//! Under `--wait`, sends the points that a site's submit cap has stopped, as room appears.

use std::collections::HashSet;
use std::ops::ControlFlow::{self, Break, Continue};

use super::outcome::{Capped, is_cap_error};
use super::{Contact, Revision, close, send, survey};
use crate::model::error::{Error, Result};
use crate::model::plan::experiment::{Experiment, PointId};
use crate::model::plan::facts::{Facts, Origin};
use crate::model::plan::judge::Accepted;
use crate::model::plan::planner::{self, Plan};
use crate::model::plan::request::{Request, Rerun, RerunCommit, Retries, Work};
use crate::model::words::count;
use crate::monitor::listing::{Listing, Scope};
use crate::monitor::{Event, HostStatus, Monitor, Pace, Tracking, Watched};
use crate::store::experiments::Experiments;
use crate::store::records::Records;
use crate::workspace::Workspace;

/// For one host.
pub struct LateSender<'a> {
    pub workspace: &'a Workspace,
    /// As the first send had them.
    pub plan: &'a Plan,
    pub origin: &'a Origin,
    pub capped: Capped,
    pub on_sent: &'a (dyn Fn(&[Accepted]) + Sync),
}

#[derive(Default)]
pub struct Late {
    pub jobs: Vec<Accepted>,
    pub errors: Vec<Error>,
}

impl LateSender<'_> {
    pub fn send_all(mut self) -> Late {
        let mut late = Late::default();
        let ended = self.watch_for_room(&mut late);
        late.errors.extend(ended.err());
        late
    }

    fn watch_for_room(&mut self, late: &mut Late) -> Result<()> {
        let host = self.capped.host.clone();
        let progress = self.workspace.sink.progress(&host, "");
        let tracking = Tracking::new(self.workspace)?;
        let mut monitor = Monitor::new(
            tracking.tracker(&host),
            Watched::Listing(Listing::new(Scope::Live)),
            Pace::Waiting,
        );
        monitor.watch(|event, status| {
            progress.announce(&format!(
                "waiting for room to send {}",
                count(self.capped.points.len(), "job")
            ));
            match event {
                Event::Answer { .. } => self.send_if_room(status, late),
                Event::Outage { error, .. } if status.may_recover_from(&error) => Ok(Continue(())),
                Event::Outage { error, .. } => Err(error),
            }
        })
    }

    fn send_if_room(&mut self, status: &HostStatus, late: &mut Late) -> Result<ControlFlow<()>> {
        let project = self.workspace.project()?;
        // `ct kill` may have dropped them, or another command sent them.
        if self
            .still_due(&self.load(&Experiments::of(&project))?)
            .is_empty()
        {
            return Ok(Break(()));
        }
        let live: usize = status
            .jobs
            .iter()
            .filter(|job| job.state.is_live())
            .map(|job| job.id.count())
            .sum();
        if live >= self.capped.live_jobs && live > 0 {
            self.capped.live_jobs = live;
            return Ok(Continue(()));
        }
        let sent_before = late.jobs.len();
        let mut errors = self.send_once(&mut Records::lock(&project)?, late)?;
        let cap_error = errors.extract_if(.., |error| is_cap_error(error)).last();
        let must_try_again = errors
            .iter()
            .any(|error| error.may_pass() || error.needs_login());
        errors.retain(|error| !must_try_again || !error.is_about(&self.capped.host));
        late.errors.extend(errors);
        match cap_error {
            Some(error) if live == 0 && late.jobs.len() == sent_before => Err(error
                .hint("none of your jobs is left to wait for, so check your --account and --qos")),
            Some(_) => Ok(Continue(())),
            None if must_try_again => Ok(Continue(())),
            None => Ok(Break(())),
        }
    }

    /// Holds the lock only for this long. Returns what went wrong.
    fn send_once(&mut self, records: &mut Records, late: &mut Late) -> Result<Vec<Error>> {
        let revision = Revision::Known(self.origin.clone());
        let surveyed = survey(
            self.workspace,
            records,
            std::slice::from_ref(&self.capped.host),
            &revision,
            Contact::Survey,
        )?;
        let experiment = self.load(&Experiments::of(records.project))?;
        let due = self.still_due(&experiment);
        let leaves_others = due.len() < experiment.due_points().count();
        let facts = Facts {
            // Each point says whether it is pinned, as the command decided.
            pins_by_default: false,
            ..surveyed.facts(records, &[])
        };
        let mut plan = planner::plan(&self.request(experiment, due), &facts)?;
        plan.is_partial |= leaves_others;
        plan.is_late = true;

        let outcome = send(self.workspace, records, &surveyed, &plan)?;
        let jobs = [&surveyed.recovered[..], &outcome.jobs].concat();
        (self.on_sent)(&jobs);
        late.jobs.extend(jobs);
        close(records, &surveyed, &plan, &outcome)?;
        if let Some(capped) = outcome.capped(&surveyed).pop() {
            self.capped = capped;
        }
        Ok([surveyed.errors_with(&plan), outcome.errors()].concat())
    }

    fn request(&self, experiment: Experiment, due: HashSet<PointId>) -> Request {
        Request {
            work: Work::Rerun(Rerun {
                retries: Retries::DuePoints(due),
                commit: RerunCommit::Same,
                other_host: None,
                args: None,
                after: Vec::new(),
            }),
            command: self.plan.run.command.clone().unwrap_or_default(),
            experiment,
            starts_afresh: true,
            options: Vec::new(),
            continues: None,
            allows_dirty: self.plan.allows_dirty,
        }
    }

    fn load(&self, experiments: &Experiments) -> Result<Experiment> {
        experiments.load_or_new(self.plan.experiment.id.clone())
    }

    fn still_due(&self, experiment: &Experiment) -> HashSet<PointId> {
        // A point that a later command has given another commit is that command's to send.
        let commits: HashSet<_> = self
            .plan
            .run
            .steps
            .iter()
            .map(|step| &step.spec.commit)
            .collect();
        let own = experiment
            .due_points()
            .filter(|point| point.due.iter().all(|spec| commits.contains(&spec.commit)));
        let due = own.map(|point| &point.id);
        due.filter(|id| self.capped.points.contains(id))
            .cloned()
            .collect()
    }
}
