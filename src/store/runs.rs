//! `runs/` has a file for each run, and `outbox.json` lists those that are unfinished. Both live in
//! the git directory, out of reach of editors and `git clean`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::history::History;
use super::lock::Lock;
use super::project::Project;
use super::run_files::{RunFiles, Stored, damage_error, read_stored};
use super::{file, format_2, to_json};
use crate::model::error::{Error, Result, successes};
use crate::model::names::{RunName, Token};
use crate::model::run::Run;
use crate::model::run::ids::{RunId, SendNumber};
use crate::model::run::outbox::Outbox;
use crate::model::run::submission::Submission;

pub(super) const INDEX: &str = "outbox.json";

pub struct Runs {
    pub outbox: Outbox,
    /// An unfinished run could not be read. It may have had jobs on their way, so nothing may be sent.
    pub(super) damage: Option<Error>,
    folder: PathBuf,
    files: RunFiles,
    newest_finished: Option<Newest>,
    /// What is on disk, as far as that is in the present format.
    saved_index: Option<Index>,
    saved_runs: HashMap<RunId, Run>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Index {
    laptop: Token,
    /// A run is listed before its file says that it is unfinished, and until after.
    unfinished: Vec<RunId>,
    newest_finished: Option<Newest>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Newest {
    id: RunId,
    number: SendNumber,
}

impl Runs {
    /// For commands that only look.
    pub fn of(project: &Project) -> Result<Self> {
        let history = History::open(&project.state_folder())?;
        let mut runs = Self::open(&project.state_folder(), &history)?;
        runs.confirm_from(&history)?;
        Ok(runs)
    }

    pub(super) fn open(folder: &Path, history: &History) -> Result<Self> {
        let mut runs = Self {
            outbox: Outbox::empty(),
            damage: None,
            folder: folder.to_owned(),
            files: RunFiles::in_folder(folder),
            newest_finished: None,
            saved_index: None,
            saved_runs: HashMap::new(),
        };
        let path = folder.join(INDEX);
        match read_stored::<Index>(&path)? {
            Stored::Present(index) => runs.read_listed(index)?,
            Stored::Older { version, bytes } => match format_2::outbox(version, &bytes, history)? {
                Ok(old) => runs.read_older(old, history)?,
                Err(cause) => runs.damage = Some(damage_error(&path, &cause)),
            },
            Stored::Missing => runs.read_all(),
            Stored::Damaged(error) => runs.damage = Some(error),
        }
        Ok(runs)
    }

    fn read_listed(&mut self, index: Index) -> Result<()> {
        self.outbox.laptop = index.laptop.clone();
        self.newest_finished = index.newest_finished.clone();
        for id in &index.unfinished {
            match read_stored::<Run>(&self.files.path(id))? {
                Stored::Present(run) => {
                    self.saved_runs.insert(id.clone(), run.clone());
                    self.outbox.runs.push(run);
                }
                Stored::Damaged(error) => self.damage = Some(error),
                // The command that listed it went no further.
                Stored::Older { .. } | Stored::Missing => {}
            }
        }
        self.saved_index = Some(index);
        Ok(())
    }

    fn read_older(&mut self, old: format_2::OldOutbox, history: &History) -> Result<()> {
        self.outbox.laptop = old.laptop.clone();
        self.outbox.runs = format_2::unfinished_runs(old, &self.files, history)?;
        self.take_older_newest();
        Ok(())
    }

    /// The index has nothing that the runs do not, but for a name that each attempt has too.
    fn read_all(&mut self) {
        self.take_older_newest();
        for path in self.files.paths() {
            if let Ok(Stored::Present(run)) = read_stored::<Run>(&path) {
                self.saved_runs.insert(run.id.clone(), run.clone());
                self.outbox.runs.push(run);
            }
        }
        self.outbox.runs.sort_by_key(|run| run.number);
    }

    fn take_older_newest(&mut self) {
        self.newest_finished = format_2::newest(&self.files).map(|id| Newest {
            id,
            number: SendNumber::default(),
        });
    }

    /// A crash may have come after the history was written, and before the runs. Returns those jobs.
    pub(super) fn confirm_from(&mut self, history: &History) -> Result<Vec<Submission>> {
        let tokens: Vec<_> = self.outbox.unconfirmed().map(|open| open.token()).collect();
        let recorded = history.made_by(&tokens)?;
        self.outbox.mark_sent(&recorded);
        Ok(recorded)
    }

    pub fn load(&self, id: &RunId) -> Result<Option<Run>> {
        if let Some(run) = self.outbox.run(id) {
            return Ok(Some(run.clone()));
        }
        let path = self.files.path(id);
        match read_stored(&path)? {
            Stored::Present(run) => Ok(Some(run)),
            Stored::Older { bytes, .. } => {
                let history = History::open(&self.folder)?;
                let run = format_2::finished_run(&bytes, &history)?;
                run.map(Some).map_err(|cause| damage_error(&path, &cause))
            }
            Stored::Missing => Ok(None),
            Stored::Damaged(error) => Err(error),
        }
    }

    pub fn load_or_new(&self, id: RunId) -> Result<Run> {
        Ok(self.load(&id)?.unwrap_or_else(|| Run::new(id)))
    }

    /// The run of this name, or else the unnamed one whose token starts so.
    pub fn find(&self, name: &RunName) -> Result<Option<Run>> {
        if let Some(run) = self.load(&RunId::Named(name.clone()))? {
            return Ok(Some(run));
        }
        let unfinished = self.outbox.runs.iter().map(|run| run.id.clone());
        let mut ids = unfinished.chain(self.files.ids());
        match ids.find(|id| id.to_string() == format!("@{name}")) {
            Some(id) => self.load(&id),
            None => Ok(None),
        }
    }

    /// `@last`. Before this machine has kept a run, that is the last job's run, or else that job.
    pub fn newest(&self) -> Result<Option<Run>> {
        if let Some(newest) = self.newest_of_all() {
            return self.load(&newest.id);
        }
        let history = History::open(&self.folder)?;
        let Some(last) = history.last_submission()? else {
            return Ok(None);
        };
        if let Some(id) = &last.job.details.run
            && let Some(run) = self.load(id)?
        {
            return Ok(Some(run));
        }
        let mut run = Run::new(RunId::unnamed());
        run.adopt(history.past_job(last)?);
        Ok(Some(run))
    }

    fn newest_of_all(&self) -> Option<Newest> {
        let mut newest = self.newest_finished.clone();
        for run in &self.outbox.runs {
            if run.is_of_other_machine() {
                continue;
            }
            if newest
                .as_ref()
                .is_none_or(|other| run.number > other.number)
            {
                newest = Some(Newest {
                    id: run.id.clone(),
                    number: run.number,
                });
            }
        }
        newest
    }

    /// The newest first. One that cannot be read adds to `errors`.
    pub fn all(&self, errors: &mut Vec<Error>) -> Vec<Run> {
        let unfinished = self.outbox.runs.iter().map(|run| run.id.clone());
        let ids = unfinished.chain(self.files.ids()).unique();
        let loaded = successes(ids.map(|id| self.load(&id)), errors);
        let mut runs: Vec<_> = loaded.into_iter().flatten().collect();
        runs.retain(|run| !run.steps.is_empty());
        runs.sort_by_key(|run| std::cmp::Reverse((run.last_sent_at(), run.number)));
        runs
    }

    pub fn names(&self) -> Vec<RunName> {
        let ids = self.files.ids();
        ids.iter()
            .filter_map(RunId::name)
            .cloned()
            .sorted()
            .collect()
    }

    /// Whether some ct is sending now, and so may yet finish what is unfinished.
    pub fn are_locked(&self) -> bool {
        Lock::is_taken(&self.folder)
    }

    pub(super) fn highest_number(&self) -> SendNumber {
        let of_commands = self.newest_of_all().map(|newest| newest.number);
        let of_attempts = self
            .outbox
            .unconfirmed()
            .filter_map(|open| open.attempt.send);
        of_attempts.chain(of_commands).max().unwrap_or_default()
    }

    /// Writes an older outbox in the present format. Its runs go first, since it is their only record.
    pub(super) fn upgrade(&mut self) -> Result<()> {
        if self.saved_index.is_some() || self.damage.is_some() || !self.folder.join(INDEX).exists()
        {
            return Ok(());
        }
        self.save_runs()?;
        self.save_index()?;
        let _ = fs::remove_file(format_2::newest_path(&self.files));
        Ok(())
    }

    /// Saves what has changed, and then lets go of the runs that are finished. The caller holds the lock.
    pub(super) fn save(&mut self) -> Result<()> {
        if self.damage.is_some() || self.outbox.runs.is_empty() {
            return Ok(());
        }
        self.save_index()?;
        self.save_runs()?;
        let newest = self.newest_of_all();
        let now = Timestamp::now();
        self.outbox.runs.retain(|run| run.is_unfinished(now));
        let outbox = &self.outbox;
        self.saved_runs.retain(|id, _| outbox.run(id).is_some());
        if newest
            .as_ref()
            .is_some_and(|newest| self.outbox.run(&newest.id).is_none())
        {
            self.newest_finished = newest;
        }
        self.save_index()
    }

    fn save_index(&mut self) -> Result<()> {
        let index = Index {
            laptop: self.outbox.laptop.clone(),
            unfinished: self.outbox.runs.iter().map(|run| run.id.clone()).collect(),
            newest_finished: self.newest_finished.clone(),
        };
        if self.saved_index.as_ref() != Some(&index) {
            file::replace(&self.folder.join(INDEX), &to_json(&index)?)?;
            self.saved_index = Some(index);
        }
        Ok(())
    }

    fn save_runs(&mut self) -> Result<()> {
        for run in &self.outbox.runs {
            if self.saved_runs.get(&run.id) != Some(run) {
                file::replace(&self.files.path(&run.id), &to_json(run)?)?;
                self.saved_runs.insert(run.id.clone(), run.clone());
            }
        }
        Ok(())
    }
}
