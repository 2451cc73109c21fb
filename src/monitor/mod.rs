//! Following jobs after they are sent: their states, their ends and their logs.

mod cancel;
pub mod follow;
pub mod logs;
pub mod resolve;
mod tracker;
pub mod wait;

use std::path::PathBuf;
use std::time::Duration;

pub use tracker::Tracker;

use crate::model::error::Error;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::track::reference::JobRef;
use crate::ssh::Ssh;
use crate::store::history::History;
use crate::workspace::Workspace;

/// What the trackers of all hosts share.
pub struct Tracking {
    pub ssh: Ssh,
    pub history: History,
    state_folder: PathBuf,
    is_dry: bool,
}

impl Tracking {
    pub fn new(workspace: &Workspace) -> Result<Self, Error> {
        Ok(Self {
            ssh: workspace.ssh.clone(),
            history: workspace.all_history()?,
            state_folder: workspace.state_folder.clone(),
            is_dry: workspace.is_dry,
        })
    }

    pub fn host(&self, host: &Host) -> Tracker<'_> {
        Tracker::new(self, host)
    }

    /// The rows of one job, of which there is at least one.
    pub fn job(&self, reference: &JobRef) -> Result<Vec<Job>, Error> {
        self.host(&reference.host).job(&reference.id)
    }
}

/// How long to leave a cluster alone: 2 s at first, slowing to 30 s after ten minutes.
pub fn poll_interval(waited: Duration) -> Duration {
    (waited / 20).clamp(Duration::from_secs(2), Duration::from_secs(30))
}
