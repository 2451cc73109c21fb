//! The last that ct saw of each job on a host, for when Slurm forgets it and accounting is off.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::VERSION;
use super::file::{self, Durability};
use crate::model::names::Host;
use crate::model::slurm::job::Job;

#[derive(Default, Serialize, Deserialize)]
pub struct Seen<T = Job> {
    version: u32,
    /// This Slurm is 22.05 or newer, so one squeue lists all states.
    pub lists_all: bool,
    pub jobs: Vec<T>,
}

/// Tells whether a save would add anything but later clock readings.
#[derive(Clone, Copy, PartialEq)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a Job>, lists_all: bool) -> Self {
        let mut hasher = DefaultHasher::new();
        lists_all.hash(&mut hasher);
        jobs.into_iter()
            .for_each(|job| (&job.id, job.state.as_str(), &job.paths.stdout).hash(&mut hasher));
        Self(hasher.finish())
    }
}

/// A cache: when it cannot be read or written, ct knows less and says so.
pub struct Sightings {
    path: PathBuf,
}

impl Sightings {
    pub fn of(state_folder: &Path, host: &Host) -> Self {
        Self {
            path: state_folder.join(".sightings").join(format!("{host}.json")),
        }
    }

    pub fn load(&self) -> Seen {
        let bytes = file::read(&self.path).ok().flatten().unwrap_or_default();
        serde_json::from_slice::<Seen>(&bytes)
            .ok()
            .filter(|seen| seen.version <= VERSION)
            .unwrap_or_default()
    }

    pub fn save(&self, jobs: &[&Job], lists_all: bool) {
        if let Ok(text) = serde_json::to_vec(&Seen {
            version: VERSION,
            lists_all,
            jobs: jobs.to_vec(),
        }) {
            let _ = file::replace(&self.path, &text, None, Durability::Cached);
        }
    }
}
