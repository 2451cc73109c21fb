//! Jobs after they are sent: their states, their ends and their logs.

mod authors;
mod cancel;
pub mod empty_cells;
pub mod follow;
mod health;
pub mod inspect;
mod labeller;
pub mod listing;
pub mod logs;
mod notify;
mod other_machines;
mod pace;
mod poll;
mod question;
pub mod reading;
pub mod results;
mod run_watch;
mod silence;
pub mod states;
mod tracker;
pub mod wait;

pub use cancel::JobsToCancel;
pub use labeller::Labeller;
pub use pace::{Attention, Pace};
pub use poll::{Event, HostStatus, Monitor, Watched};
pub use run_watch::RunWatch;
pub use tracker::Tracker;

use std::collections::HashMap;

use self::notify::Notifier;
use self::other_machines::OtherMachines;

use crate::model::error::Result;
use crate::model::names::{Host, Token};
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::run::submission::SentJob;
use crate::model::slurm::job::{Job, State};
use crate::model::track::group::JobGroup;
use crate::model::track::label::Labels;
use crate::ssh::Patience;
use crate::store::config::Config;
use crate::store::history::History;
use crate::store::runs::Runs;
use crate::workspace::Workspace;

/// What the trackers of all hosts share.
pub struct Tracking<'a> {
    pub workspace: &'a Workspace,
    /// Of all projects.
    pub history: History,
    config: &'a Config,
    pub notifier: Notifier,
    pub other_machines: OtherMachines<'a>,
    /// The state in which a job is taken to be when no host is asked.
    pub assumed_state: State,
    pub patience: Patience,
    /// From the runs at hand, whose word stands even if the history has lost a line.
    known: HashMap<Token, SentJob>,
}

#[derive(Clone)]
pub struct HostJobs {
    pub host: Host,
    pub jobs: Vec<Job>,
}

impl<'a> Tracking<'a> {
    pub fn new(workspace: &'a Workspace) -> Result<Self> {
        let config = workspace.config()?;
        Ok(Self {
            workspace,
            history: workspace.all_history()?,
            config,
            notifier: Notifier::new(config.notify.clone(), workspace.sink.clone()),
            other_machines: OtherMachines::new(workspace),
            assumed_state: State::new("RUNNING"),
            patience: Patience::Usual,
            known: HashMap::new(),
        })
    }

    pub fn for_runs<'r>(
        workspace: &'a Workspace,
        runs: impl IntoIterator<Item = &'r Run>,
    ) -> Result<Self> {
        let mut tracking = Self::new(workspace)?;
        for step in runs.into_iter().flat_map(|run| &run.steps) {
            if let Some(sent) = step.sent()
                && let Some(token) = &sent.token
            {
                tracking.known.insert(token.clone(), sent.clone());
            }
        }
        Ok(tracking)
    }

    pub fn groups(&self, jobs: &[NamedJob]) -> Result<Vec<JobGroup>> {
        let mut tokens: Vec<_> = jobs.iter().filter_map(|job| job.token.as_ref()).collect();
        tokens.retain(|token| !self.known.contains_key(token));
        let mut sent = self.known.clone();
        for found in self.history.made_by(&tokens)? {
            if let Some(token) = found.job.token.clone() {
                sent.insert(token, found.job);
            }
        }
        Ok(JobGroup::all_of(jobs, &sent))
    }

    pub fn group_of(&self, job: &NamedJob) -> Result<JobGroup> {
        Ok(self.groups(std::slice::from_ref(job))?.remove(0))
    }

    /// The project may then have jobs on `host` that its history lacks.
    fn has_unconfirmed_sends(&self, host: &Host) -> Result<bool> {
        let Ok(Some(found)) = self.workspace.find_project() else {
            return Ok(false);
        };
        Ok(!Runs::of(&found.project)?
            .outbox
            .unconfirmed_on(host)
            .is_empty())
    }

    /// To it, the numbers of the group's jobs stand for those jobs alone.
    pub fn tracker_for(&self, group: &JobGroup) -> Tracker<'_> {
        let mut tracker = self.tracker(&group.host);
        tracker.meant = group.sent.clone();
        tracker
    }

    pub fn tracker(&self, host: &Host) -> Tracker<'_> {
        Tracker::new(self, host)
    }

    pub fn labels(&self, hosts: &[HostJobs]) -> Result<Labels> {
        self.history
            .labels(hosts.iter().flat_map(|host| &host.jobs))
    }
}
