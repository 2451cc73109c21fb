//! `.git/ct/runs/`: a file for each experiment, and one that says which is the newest.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::history::History;
use super::project::Project;
use super::{VERSION, Version, check_version, file, outbox, to_json};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{RunName, Sha256};
use crate::model::plan::experiment::{Experiment, ExperimentId};
use crate::model::plan::outbox::Outbox;
use crate::model::words::pasteable;

const UNNAMED: &str = "unnamed.";
/// Longer than a command waits for room to send.
const UNNAMED_ARE_KEPT: Duration = Duration::from_secs(30 * 86400);

pub struct Experiments {
    state_folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Newest {
    id: ExperimentId,
}

impl Experiments {
    pub fn of(project: &Project) -> Self {
        Self {
            state_folder: project.state_folder(),
        }
    }

    /// With each point's tries.
    pub fn load(&self, id: &ExperimentId) -> Result<Option<Experiment>> {
        let Some(mut experiment) = read::<Experiment>(&self.path(id))? else {
            return Ok(None);
        };
        let history = History::open(&self.state_folder)?;
        // Read before the history's lines, so that a job is in one of them whenever it is recorded.
        let outbox = self.outbox(&history)?;
        let found = history.find_jobs(experiment.jobs())?;
        let known = found.into_iter().map(|sent| (sent.key(), sent)).collect();
        let due: BTreeSet<_> = experiment
            .due_points()
            .flat_map(|point| &point.due)
            .map(|spec| spec.point_key())
            .collect();
        let later = match experiment.due_since() {
            Some(run) => history.since_run(run, |sent| due.contains(&sent.spec.point_key()))?,
            None => Vec::new(),
        };
        experiment.fill_in(
            known,
            later,
            &outbox
                .unconfirmed()
                .map(|open| &open.step.spec)
                .collect_vec(),
        );
        Ok(Some(experiment))
    }

    pub fn load_or_new(&self, id: ExperimentId) -> Result<Experiment> {
        Ok(self.load(&id)?.unwrap_or_else(|| Experiment::new(id)))
    }

    pub fn newest(&self) -> Result<Option<Experiment>> {
        if let Some(id) = self.newest_id()? {
            return self.load(&id);
        }
        let history = History::open(&self.state_folder)?;
        let Some(last) = history.last()? else {
            return Ok(None);
        };
        Ok(history
            .find(&last.host, last.id.number)?
            .map(Experiment::of_one_job))
    }

    pub fn newest_id(&self) -> Result<Option<ExperimentId>> {
        Ok(read::<Newest>(&self.folder().join("newest"))?.map(|newest| newest.id))
    }

    /// Those with points that an interrupt, a lost link or a submit cap has kept back.
    pub fn stopped(&self) -> Result<Vec<Experiment>> {
        let outbox = self.outbox(&History::open(&self.state_folder)?)?;
        let mut stopped = Vec::new();
        for id in outbox.stopped_experiments(Timestamp::now()) {
            stopped.extend(
                self.load(id)?
                    .filter(|experiment| experiment.due_since().is_some()),
            );
        }
        Ok(stopped)
    }

    pub fn names(&self) -> Vec<RunName> {
        let name_of = |path: PathBuf| {
            path.file_name()?
                .to_str()?
                .strip_prefix("named.")?
                .rsplitn(3, '.')
                .nth(2)?
                .parse()
                .ok()
        };
        self.files().filter_map(name_of).sorted().collect()
    }

    /// The caller holds the lock.
    pub(super) fn save(&self, experiment: &Experiment) -> Result<()> {
        file::replace(&self.path(&experiment.id), &to_json(experiment)?)
    }

    pub(super) fn set_newest(&self, id: &ExperimentId) -> Result<()> {
        self.remove_old_unnamed(id);
        file::replace(
            &self.folder().join("newest"),
            &to_json(Newest { id: id.clone() })?,
        )
    }

    /// The newest can look old too, if the disk's clock is behind the laptop's.
    fn remove_old_unnamed(&self, newest: &ExperimentId) {
        let spared = self.path(newest);
        for path in self.files() {
            if path != spared && is_unnamed(&path) && is_old(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn outbox(&self, history: &History) -> Result<Outbox> {
        Ok(match outbox::load(&self.state_folder, history)? {
            outbox::Loaded::Whole(outbox) => outbox,
            outbox::Loaded::Damaged(_) => Outbox::empty(),
        })
    }

    fn folder(&self) -> PathBuf {
        self.state_folder.join("runs")
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(self.folder())
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    }

    /// The digest keeps `lr` and `LR` apart on macOS.
    fn path(&self, id: &ExperimentId) -> PathBuf {
        self.folder().join(match id {
            ExperimentId::Named(name) => format!(
                "named.{name}.{}.json",
                Sha256::of(name.as_str().as_bytes()).short()
            ),
            ExperimentId::Unnamed(token) => format!("{UNNAMED}{token}.json"),
        })
    }
}

fn is_unnamed(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(UNNAMED))
}

fn is_old(path: &Path) -> bool {
    let Ok(saved) = path.metadata().and_then(|found| found.modified()) else {
        return false;
    };
    saved.elapsed().is_ok_and(|age| age > UNNAMED_ARE_KEPT)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(bytes) = file::read(path)? else {
        return Ok(None);
    };
    if let Ok(Version { version }) = serde_json::from_slice(&bytes) {
        check_version(version, VERSION, path)?;
    }
    serde_json::from_slice(&bytes).map(Some).map_err(|cause| {
        let hint = format!(
            "its jobs are still in the history; `rm {}` lets the name start anew",
            pasteable(path.display())
        );
        Error::new(
            ErrorKind::Config,
            format!("{} is damaged: {cause}", path.display()),
        )
        .hint(hint)
    })
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::model::names::Token;

    #[test]
    fn old_unnamed_runs_are_removed_but_never_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let experiments = Experiments {
            state_folder: folder.path().to_owned(),
        };
        let save_long_ago = |id: ExperimentId| {
            experiments.save(&Experiment::new(id.clone())).unwrap();
            let file = fs::File::open(experiments.path(&id)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            id
        };
        let named = save_long_ago(ExperimentId::Named("lr".parse().unwrap()));
        let earlier = save_long_ago(ExperimentId::Unnamed(Token::random()));
        let newest = save_long_ago(ExperimentId::Unnamed(Token::random()));

        experiments.set_newest(&newest).unwrap();

        assert!(experiments.load(&named).unwrap().is_some());
        assert!(experiments.load(&earlier).unwrap().is_none());
        assert!(experiments.newest().unwrap().is_some());
    }
}
