//! All that ct keeps about a project, loaded together and saved in an order that survives a crash.

use std::path::{Path, PathBuf};

use super::experiments::Experiments;
use super::history::History;
use super::import::Import;
use super::lock::Lock;
use super::project::Project;
use super::project_file::{self, NAME, ProjectFile};
use super::toml_file::Document;
use super::{Access, backing, file, format_1, outbox};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{FileKey, ObjectId, RepoPath};
use crate::model::plan::experiment::{Experiment, ExperimentId};
use crate::model::plan::ledger::{Entry, FileStatus, Forgotten, Ledger, SbatchFile};
use crate::model::plan::outbox::Outbox;
use crate::model::plan::run::{RunNumber, Step};
use crate::model::plan::submission::Submission;

pub struct Records<'a> {
    pub project: &'a Project,
    /// The settings in force, with the shared ledger.
    pub file: ProjectFile,
    pub history: History,
    pub outbox: Outbox,
    /// Why `outbox` is empty in place of the stored one.
    outbox_damage: Option<Error>,
    newest_run: RunNumber,
    /// The file with the ledger, as ct last read or wrote it.
    shared_file_bytes: Option<Vec<u8>>,
    /// Without it, nothing is saved.
    lock: Option<Lock>,
}

impl<'a> Records<'a> {
    /// For commands that only look. They do not wait for a run, unless there is something to import.
    pub fn read(project: &'a Project) -> Result<Self> {
        let mut records = Self::load(project, None)?;
        if Import::due(project, &records.file)?.is_some() {
            records = Self::lock(project)?;
            records.lock = None;
        }
        Ok(records)
    }

    /// The history alone, which is far less to read.
    pub fn history_of(project: &'a Project) -> Result<History> {
        match Import::due(project, &load_project_file(project)?)? {
            Some(_) => Ok(Self::lock(project)?.history),
            None => History::open(&project.state_folder()),
        }
    }

    /// The settings alone. Their ledger may lack what the history has.
    pub fn settings_of(project: &'a Project) -> Result<ProjectFile> {
        let file = load_project_file(project)?;
        match Import::due(project, &file)? {
            Some(_) => Ok(Self::lock(project)?.file),
            None => Ok(file),
        }
    }

    /// Holds the project's lock until dropped.
    pub fn lock(project: &'a Project) -> Result<Self> {
        let lock = match project.access {
            Access::ReadWrite => Some(Lock::take(&project.state_folder(), &*project.sink)?),
            Access::ReadOnly => None,
        };
        let mut records = Self::load(project, lock)?;
        if let Some(import) = Import::due(project, &records.file)? {
            records.import(&import)?;
        }
        Ok(records)
    }

    fn load(project: &'a Project, lock: Option<Lock>) -> Result<Self> {
        let shared_file_bytes = file::read(&project.shared_file)?;
        let file = load_project_file(project)?;
        let history = History::open(&project.state_folder())?;
        let (outbox, outbox_damage) = match outbox::load(&project.state_folder(), &history)? {
            outbox::Loaded::Whole(outbox) => (outbox, None),
            outbox::Loaded::Damaged(error) => (Outbox::empty(), Some(error)),
        };
        if let Some(warning) = &outbox_damage {
            project.sink.warn(warning);
        }
        let mut records = Self {
            project,
            file,
            history,
            outbox,
            outbox_damage,
            newest_run: RunNumber::default(),
            shared_file_bytes,
            lock,
        };
        records.finish_recording()?;
        records.back_ledger_with_history()?;
        Ok(records)
    }

    /// A crash may have come after the history was written, and before the ledger or the outbox.
    fn finish_recording(&mut self) -> Result<()> {
        let tokens: Vec<_> = self.outbox.unconfirmed().map(|open| open.token()).collect();
        let recorded = self.history.made_by(&tokens)?;
        self.enter_in_ledger(&recorded);
        self.outbox.mark_sent(&recorded);
        Ok(())
    }

    fn back_ledger_with_history(&mut self) -> Result<()> {
        let folder = self.writable_folder();
        let mut replay = self.history.replay()?;
        self.newest_run = replay.newest_run;
        let Some(ledger) = &mut self.file.ledger else {
            return Ok(());
        };
        if self.history.is_format_1 {
            let forgotten = format_1::forgotten_files(ledger, &replay.ledger);
            for entry in &forgotten {
                replay.ledger.forget(entry);
            }
            if !forgotten.is_empty() {
                self.history
                    .append_forgotten(forgotten, folder.as_deref())?;
            }
        }
        backing::restore_lost(self.project, ledger, &replay.ledger);
        Ok(())
    }

    fn import(&mut self, import: &Import) -> Result<()> {
        let entries = import.add_ledger_entries(self.project, &mut self.file)?;
        let jobs = import.new_jobs(self.project, &self.file, &self.history)?;
        self.history
            .append(&jobs, self.writable_folder().as_deref())?;
        if self.lock.is_none() {
            return Ok(());
        }
        if entries + jobs.len() > 0 {
            let note = format!(
                "imported from the Python ct: {entries} ledger entries, {} jobs",
                jobs.len()
            );
            self.project.sink.note(&note);
        }
        if self.project.is_set_up() {
            // Marked first, so that no crash can leave the version stamped and the import unmarked.
            import.mark_begun(self.project)?;
            self.save_ledger()?;
            self.edit(&self.project.settings_file(), |_, _| Ok(()))?;
            import.mark_done(self.project)?;
        }
        Ok(())
    }

    pub fn is_writable(&self) -> bool {
        self.lock.is_some()
    }

    pub fn has_waited(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.has_waited)
    }

    pub fn is_locked_elsewhere(&self) -> bool {
        self.lock.is_none() && Lock::is_taken(&self.project.state_folder())
    }

    pub fn require_ledger(&self) -> Result<&Ledger> {
        self.file.ledger.as_ref().ok_or_else(|| {
            let message = format!("{NAME} has no ledger, so ct cannot tell which files are new");
            Error::new(ErrorKind::Config, message)
                .hint("`ct seen --reset` starts one from what is on origin now; `ct run HOST FILE` needs none")
        })
    }

    /// For a project that has no ledger. It starts with what the history has.
    pub fn ledger_or_new(&mut self) -> Result<&mut Ledger> {
        let ledger = match self.file.ledger.take() {
            Some(ledger) => ledger,
            None => {
                let mut ledger = self.history.replay()?.ledger;
                ledger.touch_all();
                ledger
            }
        };
        Ok(self.file.ledger.insert(ledger))
    }

    /// Only sending needs it: any other command goes on without.
    pub fn require_outbox(&self) -> Result<()> {
        match &self.outbox_damage {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn next_run_number(&self) -> RunNumber {
        let stored = self.outbox.runs.iter().map(|run| run.number);
        let RunNumber(newest) = stored.fold(self.newest_run, RunNumber::max);
        RunNumber(newest + 1)
    }

    /// The sbatch files of `commit`, which the ledger can then be asked about.
    pub fn sbatch_files(&mut self, commit: &ObjectId) -> Result<Vec<SbatchFile>> {
        let repo = &self.project.repo;
        let files = repo.sbatch_files(commit, &self.file.scripts(), &*self.project.sink)?;
        if let Some(ledger) = &mut self.file.ledger {
            for file in &files {
                format_1::migrate_link_entry(ledger, file, repo, commit);
            }
        }
        Ok(files)
    }

    /// The job scripts in the targets' folders that `scripts` leaves out.
    pub fn left_out_scripts(&self, commit: &ObjectId) -> Result<Vec<RepoPath>> {
        let patterns = self.file.scripts();
        let mut paths = self.project.repo.job_scripts(commit)?;
        paths.retain(|path| {
            path.cluster_folder()
                .is_some_and(|host| self.file.targets.contains_key(&host))
        });
        paths.retain(|path| !patterns.iter().any(|pattern| pattern.matches(path)));
        Ok(paths)
    }

    /// Makes `file` new again.
    pub fn forget(&mut self, file: &FileKey) -> Result<()> {
        self.outbox
            .mark_unsent(|open| open.step.spec.file() == *file);
        let forgotten = Forgotten {
            file: file.clone(),
            sha256: None,
        };
        if let Some(ledger) = &mut self.file.ledger {
            ledger.forget(&forgotten);
        }
        self.history
            .append_forgotten(vec![forgotten], self.writable_folder().as_deref())
    }

    pub fn file_status(&self, file: &SbatchFile) -> Result<FileStatus> {
        Ok(self.outbox.file_status(file, self.require_ledger()?))
    }

    /// Writes the history, then the ledger. The outbox follows when it is next saved.
    pub fn record(&mut self, submissions: &[Submission]) -> Result<()> {
        self.history
            .append(submissions, self.writable_folder().as_deref())?;
        self.enter_in_ledger(submissions);
        self.save_ledger()?;
        self.outbox.mark_sent(submissions);
        Ok(())
    }

    /// With no ledger, one entry would make every other file look new, so none is made.
    fn enter_in_ledger(&mut self, submissions: &[Submission]) {
        let Some(ledger) = &mut self.file.ledger else {
            return;
        };
        for sent in submissions {
            if let Some(sha256) = sent.spec.ledger_sha256() {
                ledger.record(&sent.spec.file(), Entry::submitted(sha256.clone(), sent.at));
            }
        }
    }

    pub fn save_experiment(&self, experiment: &Experiment) -> Result<()> {
        if !self.is_writable() {
            return Ok(());
        }
        Experiments::of(self.project).save(experiment)
    }

    /// Makes it what `@last` means.
    pub fn set_newest_experiment(&self, id: &ExperimentId) -> Result<()> {
        if !self.is_writable() {
            return Ok(());
        }
        Experiments::of(self.project).set_newest(id)
    }

    /// What the history has of the jobs that the outbox's runs have sent in lanes.
    pub fn resumed_jobs_in_lanes(&self) -> Result<Vec<Submission>> {
        let steps = self
            .outbox
            .runs
            .iter()
            .flat_map(|run| &run.steps)
            .filter(|step| step.limit.is_some());
        self.history.find_jobs(steps.filter_map(Step::sent_as))
    }

    /// Saves the ledger first, since the outbox may have let go of tokens that only it now covers.
    pub fn save_outbox(&mut self) -> Result<()> {
        self.save_ledger()?;
        match self.writable_folder() {
            Some(folder) if self.outbox_damage.is_none() => outbox::save(&self.outbox, &folder),
            _ => Ok(()),
        }
    }

    pub fn save_ledger(&mut self) -> Result<()> {
        let Some(ledger) = &mut self.file.ledger else {
            return Ok(());
        };
        // An editor may have saved an old buffer since the ledger was read.
        if file::read(&self.project.shared_file)? != self.shared_file_bytes {
            ledger.touch_all();
        }
        if !ledger.needs_saving() {
            return Ok(());
        }
        self.edit(&self.project.shared_file, ProjectFile::write_ledger)?;
        if let Some(ledger) = &mut self.file.ledger {
            ledger.mark_saved();
        }
        Ok(())
    }

    pub fn save_settings_and_ledger(&mut self) -> Result<()> {
        // A ledger that was restored from the backup goes first, or the backup would get the stale one.
        if self.project.is_set_up() {
            self.save_ledger()?;
        }
        self.edit(&self.project.settings_file(), ProjectFile::write_settings)?;
        self.save_ledger()
    }

    /// A missing file starts from its backup, comments and all.
    fn edit(
        &mut self,
        path: &Path,
        change: fn(&ProjectFile, &mut Document) -> Result<()>,
    ) -> Result<()> {
        let Some(folder) = self.writable_folder() else {
            return Ok(());
        };
        let backup = self.project.backup_file();
        let mut document = if project_file::is_missing(path) {
            Document::open(&backup).or_else(|_| Document::parse(path, ""))?
        } else {
            Document::open(path)?
        };
        change(&self.file, &mut document)?;
        let text = document.text();
        let is_shared = path == self.project.shared_file;
        if is_shared && document.has("ledger") {
            file::replace(&backup, &text)?;
        }
        file::replace_by_way_of(&folder, path, &text)?;
        if is_shared {
            self.shared_file_bytes = Some(text.into_bytes());
        }
        Ok(())
    }

    fn writable_folder(&self) -> Option<PathBuf> {
        self.is_writable().then(|| self.project.state_folder())
    }
}

fn load_project_file(project: &Project) -> Result<ProjectFile> {
    let settings_file = project.settings_file();
    let mut file = match ProjectFile::load(&settings_file)? {
        Some(loaded) => loaded.report_to(&*project.sink),
        None => ProjectFile {
            ledger: None,
            ..backing::load_backup(project).unwrap_or_default()
        },
    };
    if settings_file != project.shared_file {
        let shared = ProjectFile::load(&project.shared_file)?;
        file.ledger = shared.and_then(|loaded| loaded.report_to(&*project.sink).ledger);
    }
    file.ledger = backing::restore_from_backup(project, file.ledger)?;
    if file.name.is_empty() {
        let folder_name = project.folder().file_name().unwrap_or_default();
        file.name = folder_name.to_string_lossy().into_owned();
    }
    Ok(file)
}
