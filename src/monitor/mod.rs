//! Jobs after they are sent: their states, their ends and their logs.

mod cancel;
pub mod experiment;
pub mod follow;
pub mod inspect;
mod labeller;
pub mod listing;
pub mod logs;
mod notify;
mod pace;
mod poll;
mod question;
mod tracker;
pub mod wait;

pub use cancel::JobsToCancel;
pub use labeller::Labeller;
pub use pace::{Attention, Pace};
pub use poll::{Event, HostStatus, Monitor, Watched};
pub use tracker::Tracker;

use self::notify::Notifier;

use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::track::label::Labels;
use crate::store::config::Config;
use crate::store::history::History;
use crate::workspace::Workspace;

/// What the trackers of all hosts share.
pub struct Tracking<'a> {
    pub workspace: &'a Workspace,
    /// Of all projects.
    pub history: History,
    config: &'a Config,
    pub notifier: Notifier,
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
        })
    }

    pub fn tracker(&self, host: &Host) -> Tracker<'_> {
        Tracker::new(self, host)
    }

    pub fn labels(&self, hosts: &[HostJobs]) -> Result<Labels> {
        self.history
            .labels(hosts.iter().flat_map(|host| &host.jobs))
    }
}
