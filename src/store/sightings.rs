//! The last that ct saw of each job on a host, for when Slurm forgets it and accounting is off.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Access, VERSION, file};
use crate::model::names::Host;
use crate::model::slurm::job::Job;

/// Of jobs that have left the queue, so many are remembered for each host.
const MOST_ENDED: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
pub struct Sightings {
    version: u32,
    /// This Slurm is 22.05 or newer, so one squeue lists all states.
    #[serde(rename = "lists_all")]
    pub lists_all_states: bool,
    /// Its squeue needed no other way of asking.
    #[serde(default)]
    pub takes_usual_options: bool,
    /// The newest first.
    pub jobs: Vec<Job>,
}

impl Sightings {
    /// In place of its own, it has what is worth keeping of `jobs`.
    pub fn with_jobs(&self, jobs: impl IntoIterator<Item = Job>) -> Self {
        let mut seen: Vec<Job> = jobs.into_iter().filter(Job::was_ever_seen).collect();
        seen.sort_unstable_by(|a, b| (b.submitted_at, &b.id).cmp(&(a.submitted_at, &a.id)));
        let mut jobs = Vec::new();
        let mut ended = 0;
        for job in seen {
            if !job.state.is_live() {
                ended += 1;
            }
            if job.state.is_live() || ended <= MOST_ENDED {
                jobs.push(job);
            }
        }
        Self {
            version: VERSION,
            jobs,
            ..*self
        }
    }

    /// Whether the two differ by more than later clock readings.
    fn differs_from(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&Job, &Job)| {
            a.id == b.id && a.state == b.state && a.paths.stdout == b.paths.stdout
        };
        self.lists_all_states != other.lists_all_states
            || self.takes_usual_options != other.takes_usual_options
            || self.jobs.len() != other.jobs.len()
            || !self.jobs.iter().zip(&other.jobs).all(is_same)
    }
}

/// A cache: when it cannot be read or written, ct knows less and says so.
pub struct SightingsFile {
    path: PathBuf,
    access: Access,
}

impl SightingsFile {
    pub fn of(state_folder: &Path, host: &Host, access: Access) -> Self {
        Self {
            path: state_folder.join(".sightings").join(format!("{host}.json")),
            access,
        }
    }

    pub fn load(&self) -> Sightings {
        let text = file::read_text(&self.path).unwrap_or_default();
        match serde_json::from_str::<Sightings>(&text) {
            Ok(sightings) if sightings.version <= VERSION => sightings,
            _ => Sightings::default(),
        }
    }

    /// Saves `new` if it adds to `loaded`.
    pub fn update(&self, loaded: &Sightings, new: &Sightings) {
        if self.access == Access::ReadWrite
            && new.differs_from(loaded)
            && let Ok(text) = serde_json::to_string(new)
        {
            file::replace_cache(&self.path, &text);
        }
    }
}
