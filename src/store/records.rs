//! All that ct keeps about a project, loaded together and saved in an order that survives a crash.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::history::History;
use super::import::Import;
use super::journals::{Bookmarks, Journals};
use super::lock::Lock;
use super::project::Project;
use super::project_file::{self, NAME, ProjectFile};
use super::runs::Runs;
use super::shared_settings::SharedSettings;
use super::toml_file::Document;
use super::{Access, allowed_env, backing, file, format_1};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::line::JournalLine;
use crate::model::names::{FileKey, ObjectId, RepoPath};
use crate::model::project::ledger::{Entry, FileStatus, Forgotten, Ledger, SbatchFile};
use crate::model::reference::NamedJob;
use crate::model::run::PastJob;
use crate::model::run::ids::{RunId, SendNumber};
use crate::model::run::submission::Submission;

pub struct Records<'a> {
    pub project: &'a Project,
    /// The settings in force, with the shared ledger.
    pub file: ProjectFile,
    pub history: History,
    pub runs: Runs,
    pub bookmarks: Bookmarks,
    /// Those that the journals have changed.
    pub runs_learnt_of: BTreeSet<RunId>,
    newest_send: SendNumber,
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
        Self::load_to_change(project, lock)
    }

    /// `None` if another command holds the lock, or if this one is to change nothing.
    pub fn lock_if_free(project: &'a Project) -> Result<Option<Self>> {
        if project.access == Access::ReadOnly {
            return Ok(None);
        }
        match Lock::take_if_free(&project.state_folder()) {
            Some(lock) => Self::load_to_change(project, Some(lock)).map(Some),
            None => Ok(None),
        }
    }

    fn load_to_change(project: &'a Project, lock: Option<Lock>) -> Result<Self> {
        let mut records = Self::load(project, lock)?;
        if records.is_writable() {
            records.runs.upgrade()?;
            if let Some(git_folder) = project.state_folder().parent() {
                super::ignore::exclude_on_every_branch(git_folder)?;
            }
        }
        if let Some(import) = Import::due(project, &records.file)? {
            records.import(&import)?;
        }
        Ok(records)
    }

    fn load(project: &'a Project, lock: Option<Lock>) -> Result<Self> {
        let shared_file_bytes = file::read(&project.shared_file)?;
        let file = load_project_file(project)?;
        let history = History::open(&project.state_folder())?;
        let runs = Runs::open(&project.state_folder(), &history)?;
        if let Some(warning) = &runs.damage {
            project.sink.warn(warning);
        }
        let mut records = Self {
            project,
            file,
            history,
            runs,
            bookmarks: Journals::of(project).bookmarks()?,
            runs_learnt_of: BTreeSet::new(),
            newest_send: SendNumber::default(),
            shared_file_bytes,
            lock,
        };
        let recorded = records.runs.confirm_from(&records.history)?;
        records.enter_in_ledger(&recorded);
        records.back_ledger_with_history()?;
        Ok(records)
    }

    fn back_ledger_with_history(&mut self) -> Result<()> {
        let folder = self.writable_folder();
        let mut digest = self.history.digest(self.is_writable())?;
        self.newest_send = digest.newest_send;
        let Some(ledger) = &mut self.file.ledger else {
            return Ok(());
        };
        if self.history.is_format_1 {
            let forgotten = format_1::forgotten_files(ledger, &digest.ledger);
            for entry in &forgotten {
                digest.ledger.forget(entry);
            }
            if !forgotten.is_empty() {
                self.history
                    .append_forgotten(forgotten, folder.as_deref())?;
            }
        }
        backing::restore_lost(self.project, ledger, &digest.ledger);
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
        self.lock.is_none() && self.runs.are_locked()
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
                let mut ledger = self.history.digest(false)?.ledger;
                ledger.touch_all();
                ledger
            }
        };
        Ok(self.file.ledger.insert(ledger))
    }

    /// Only sending needs it: any other command goes on without.
    pub fn require_undamaged(&self) -> Result<()> {
        match self
            .runs
            .damage
            .as_ref()
            .or(self.file.shared_damage.as_ref())
        {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn allow_variables(&mut self, names: &BTreeSet<String>) -> Result<()> {
        for target in self.file.targets.values_mut() {
            target.unconfirmed_env.retain(|name| !names.contains(name));
        }
        allowed_env::add(self.project, names)
    }

    pub fn next_send_number(&self) -> SendNumber {
        let SendNumber(newest) = self.newest_send.max(self.runs.highest_number());
        SendNumber(newest + 1)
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
        let unknown = self.runs.outbox.unconfirmed();
        let unknown = unknown.filter(|open| open.spec.file() == *file);
        let lines = unknown.map(|open| JournalLine::NoJob(open.token().clone()));
        self.add_to_journal(&file.host, lines.collect())?;
        self.runs
            .outbox
            .mark_unsent(|open| open.spec.file() == *file);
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
        Ok(self.runs.outbox.file_status(file, self.require_ledger()?))
    }

    /// Only its run knows how its arguments were typed.
    pub fn past_job(&self, sent: Submission) -> Result<PastJob> {
        let mut job = self.history.past_job(sent)?;
        if let Some(id) = &job.submission.job.details.run
            && let Some(run) = self.runs.load(id)?
            && let Some(step) = run.step_of(&job.submission.named())
        {
            job.typed_args = step.typed_args.clone();
        }
        Ok(job)
    }

    /// For each of `jobs` that its own run has tried again since, the newest tries.
    pub fn later_tries(&self, jobs: &[NamedJob]) -> Result<HashMap<NamedJob, Vec<NamedJob>>> {
        let mut later = HashMap::new();
        let sent = self.history.find_each(jobs)?.into_iter().flatten();
        for id in sent.filter_map(|sent| sent.job.details.run).unique() {
            let run = self.runs.load_or_new(id)?;
            for job in jobs {
                later.extend(run.tries_in_place_of(job).map(|tries| (job.clone(), tries)));
            }
        }
        Ok(later)
    }

    /// Writes the history, then the ledger. The runs follow when they are next saved.
    pub fn record(&mut self, submissions: &[Submission]) -> Result<()> {
        self.history
            .append(submissions, self.writable_folder().as_deref())?;
        self.enter_in_ledger(submissions);
        self.save_ledger()?;
        self.runs.outbox.mark_sent(submissions);
        Ok(())
    }

    /// With no ledger, one entry would make every other file look new, so none is made.
    fn enter_in_ledger(&mut self, submissions: &[Submission]) {
        let Some(ledger) = &mut self.file.ledger else {
            return;
        };
        for sent in submissions {
            if let Some(sha256) = sent.spec.ledger_sha256() {
                ledger.record(
                    &sent.spec.file(),
                    Entry::submitted(sha256.clone(), sent.job.at),
                );
            }
        }
    }

    /// Saves the ledger first, since the runs may have let go of tokens that only it now covers.
    pub fn save_runs(&mut self) -> Result<()> {
        self.save_ledger()?;
        if self.is_writable() {
            self.runs.save()?;
        }
        Ok(())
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
    add_shared_settings(project, &mut file)?;
    Ok(file)
}

/// Someone else may have broken the file, which must not keep the user from watching jobs.
fn add_shared_settings(project: &Project, file: &mut ProjectFile) -> Result<()> {
    match SharedSettings::load(project.repo.top()) {
        Ok(Some(loaded)) => file.shared = loaded.report_to(&*project.sink),
        Ok(None) => return Ok(()),
        Err(error) => {
            project.sink.warn(&error);
            file.shared_damage = Some(error);
        }
    }
    let allowed = allowed_env::load(project)?;
    for (host, target) in &mut file.targets {
        file.shared.complete(host, target, &allowed);
    }
    Ok(())
}
