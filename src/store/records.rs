//! All that ct keeps about a project, loaded together and saved in an order that survives a crash.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::history::History;
use super::import::Import;
use super::lock::Lock;
use super::project::Project;
use super::project_file::{self, NAME, ProjectFile};
use super::toml_file::Document;
use super::{Access, backup, file, outbox};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::ledger::{Content, Entry, Ledger, SbatchFile, Standing, Status};
use crate::model::plan::outbox::Outbox;
use crate::model::plan::submission::Submission;

pub struct Records<'a> {
    pub project: &'a Project,
    /// The settings in force, with the shared ledger.
    pub file: ProjectFile,
    pub history: History,
    pub outbox: Outbox,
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
        let file = load_project_file(project)?;
        let history = History::load(&project.state_folder())?;
        let outbox = outbox::load(&project.state_folder(), &history)?;
        let mut records = Self {
            project,
            file,
            history,
            outbox,
            lock,
        };
        records.finish_recording();
        Ok(records)
    }

    /// A crash may have come after the history was written, and before the ledger or the outbox.
    fn finish_recording(&mut self) {
        if self.outbox.is_settled() {
            return;
        }
        let tokens: HashSet<_> = self
            .outbox
            .unsettled()
            .map(|open| Some(open.token()))
            .collect();
        let history = self.history.all().iter();
        let recorded: Vec<_> = history
            .filter(|sent| tokens.contains(&sent.token.as_ref()))
            .cloned()
            .collect();
        self.enter_in_ledger(&recorded);
        self.outbox.mark_sent(&recorded);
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
            self.edit(&self.project.settings_file(), |_| Ok(()))?;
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

    pub fn standing(&self, file: &SbatchFile) -> Result<Standing> {
        Ok(self.outbox.standing(file, self.require_ledger()?))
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
            if let Some(sha256) = &sent.spec.sha256 {
                let entry = Entry {
                    content: Content::Sha256(sha256.clone()),
                    status: Status::Submitted,
                    at: sent.at,
                };
                ledger.record(&sent.spec.file(), entry);
            }
        }
    }

    /// Saves the ledger first, since the outbox may have let go of tokens that only it now covers.
    pub fn save_outbox(&mut self) -> Result<()> {
        self.save_ledger()?;
        match self.writable_folder() {
            Some(folder) => outbox::save(&self.outbox, &folder),
            None => Ok(()),
        }
    }

    pub fn save_ledger(&mut self) -> Result<()> {
        if let Some(ledger) = &self.file.ledger
            && ledger.needs_saving()
        {
            self.edit(&self.project.shared_file, |document| {
                project_file::write_ledger(ledger, document)
            })?;
        }
        if let Some(ledger) = &mut self.file.ledger {
            ledger.mark_saved();
        }
        Ok(())
    }

    pub fn save_settings_and_ledger(&mut self) -> Result<()> {
        // A ledger that was mended from the backup goes first, or the backup would get the stale one.
        if self.project.is_set_up() {
            self.save_ledger()?;
        }
        self.edit(&self.project.settings_file(), |document| {
            self.file.write_settings(document)
        })?;
        self.save_ledger()
    }

    /// A missing file starts from its backup, comments and all.
    fn edit(&self, path: &Path, change: impl FnOnce(&mut Document) -> Result<()>) -> Result<()> {
        let Some(folder) = self.writable_folder() else {
            return Ok(());
        };
        let backup = self.project.backup_file();
        let mut document = Document::open(if path.exists() { path } else { &backup })?;
        change(&mut document)?;
        let text = document.text();
        if document.has("ledger") && path == self.project.shared_file {
            file::replace(&backup, &text)?;
        }
        file::replace_by_way_of(&folder, path, &text)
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
            ..backup::load(project)?.unwrap_or_default()
        },
    };
    if settings_file != project.shared_file {
        let shared = ProjectFile::load(&project.shared_file)?;
        file.ledger = shared.and_then(|loaded| loaded.report_to(&*project.sink).ledger);
    }
    file.ledger = backup::mend_ledger(project, file.ledger)?;
    if file.name.is_empty() {
        let folder_name = project.folder().file_name().unwrap_or_default();
        file.name = folder_name.to_string_lossy().into_owned();
    }
    Ok(file)
}
