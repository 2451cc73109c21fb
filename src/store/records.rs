//! All that ct keeps about a project, loaded together and saved in an order that survives a crash.

use std::collections::HashMap;
use std::path::Path;

use super::file::{self, Durability};
use super::history::History;
use super::import::Import;
use super::lock::Lock;
use super::outbox::Outbox;
use super::project::Project;
use super::project_file::{self, NAME, ProjectFile};
use super::toml_file;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::model::plan::ledger::{Content, Entry, Ledger, SbatchFile, Standing, Status};
use crate::model::plan::order::Submission;
use crate::view;

pub struct Records<'a> {
    pub project: &'a Project,
    /// The settings in force, with the shared ledger.
    pub file: ProjectFile,
    pub history: History,
    pub outbox: Outbox,
    lock: Option<Lock>,
}

impl<'a> Records<'a> {
    /// For commands that only look. They do not wait for a run, unless there is something to import.
    pub fn read(project: &'a Project) -> Result<Self, Error> {
        let mut records = Self::load(project, None)?;
        if let Some(import) = Import::due(project, &records.file)? {
            if !project.is_read_only {
                return Ok(Self {
                    lock: None,
                    ..Self::lock(project)?
                });
            }
            records.import(import)?;
        }
        Ok(records)
    }

    /// Holds the project's lock until dropped.
    pub fn lock(project: &'a Project) -> Result<Self, Error> {
        let lock = (!project.is_read_only)
            .then(|| Lock::take(&project.state_folder()))
            .transpose()?;
        let mut records = Self::load(project, lock)?;
        if let Some(import) = Import::due(project, &records.file)? {
            records.import(import)?;
        }
        Ok(records)
    }

    fn load(project: &'a Project, lock: Option<Lock>) -> Result<Self, Error> {
        let own = project.settings_file();
        let mut file = match ProjectFile::load(&own)? {
            Some(file) => file,
            None => ProjectFile {
                ledger: None,
                ..ProjectFile::load_backup(&project.backup_file())?.unwrap_or_default()
            },
        };
        if own != project.shared_file {
            file.ledger = ProjectFile::load(&project.shared_file)?.and_then(|shared| shared.ledger);
        }
        restore_from_backup(project, &mut file.ledger)?;
        if file.name.is_empty() {
            file.name = project
                .folder()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned();
        }
        let folder = project.state_folder();
        let (outbox, history) = (Outbox::load(&folder)?, History::load(&folder)?);
        let mut records = Self {
            project,
            file,
            history,
            outbox,
            lock,
        };
        records.finish_settling();
        Ok(records)
    }

    /// A crash may have come after the history was written, and before the ledger or the outbox.
    fn finish_settling(&mut self) {
        if self.outbox.sending.is_empty() {
            return;
        }
        let by_token: HashMap<_, _> = self
            .history
            .all()
            .iter()
            .filter_map(|sent| Some((sent.token.as_ref()?, sent)))
            .collect();
        let ledger = &mut self.file.ledger;
        self.outbox.sending.retain(|intent| {
            by_token
                .get(&intent.token)
                .inspect(|sent| enter(ledger, sent))
                .is_none()
        });
    }

    fn import(&mut self, import: Import) -> Result<(), Error> {
        let jobs = import.apply(self.project, &mut self.file, &self.history)?;
        self.history
            .append(&jobs, self.writable_folder().as_deref())?;
        if self.lock.is_some() && self.project.is_set_up() {
            // Marked first, so that no crash can leave the version stamped and the import unmarked.
            import.mark(self.project, false)?;
            self.save_ledger()?;
            self.write(&self.project.settings_file(), |_| Some(()))?;
            import.mark(self.project, true)?;
        }
        Ok(())
    }

    fn writable_folder(&self) -> Option<std::path::PathBuf> {
        self.lock.as_ref().map(|_| self.project.state_folder())
    }

    pub fn has_waited(&self) -> bool {
        self.lock.as_ref().is_some_and(|lock| lock.has_waited)
    }

    pub fn is_run_elsewhere(&self) -> bool {
        self.lock.is_none() && Lock::is_taken(&self.project.state_folder())
    }

    pub fn ledger(&self) -> Result<&Ledger, Error> {
        self.file.ledger.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Config, format!("{NAME} has no ledger, so ct cannot tell which files are new"))
                .hint("`ct seen --reset` starts one from what is on origin now; `ct run HOST FILE` needs none")
        })
    }

    pub fn standing(&self, file: &SbatchFile) -> Result<Standing, Error> {
        let mut orders = self.outbox.sending.iter().map(|intent| &intent.order);
        if orders
            .any(|order| order.path == file.path && order.sha256.as_ref() == Some(&file.sha256))
        {
            return Ok(Standing::Unknown);
        }
        Ok(self.ledger()?.standing(file))
    }

    /// Those of `files` that are for `hosts`, and new or changed.
    pub fn offered<'f>(
        &self,
        files: &'f [SbatchFile],
        hosts: &[Host],
    ) -> Result<Vec<&'f SbatchFile>, Error> {
        self.ledger()?;
        let is_offered = |file: &&SbatchFile| {
            self.standing(file)
                .is_ok_and(|standing| standing.is_offered())
        };
        Ok(files
            .iter()
            .filter(|file| hosts.contains(&file.host))
            .filter(is_offered)
            .collect())
    }

    pub fn warn_of_folders_without_target(&self, files: &[SbatchFile]) {
        for on_host in files
            .chunk_by(|a, b| a.host == b.host)
            .filter(|files| !self.file.targets.contains_key(&files[0].host))
        {
            let error = Error::new(
                ErrorKind::NoHost,
                format!(
                    "slurm/{}/ has sbatch files, and is not a target",
                    on_host[0].host
                ),
            );
            view::warn_of(&error.hint("if it is one of your clusters, `ct init .` adds it"));
        }
    }

    /// Writes the history, then the ledger. Their tokens leave the outbox when it is next saved.
    pub fn settle(&mut self, submissions: &[Submission]) -> Result<(), Error> {
        self.history
            .append(submissions, self.writable_folder().as_deref())?;
        submissions
            .iter()
            .for_each(|sent| enter(&mut self.file.ledger, sent));
        self.save_ledger()?;
        let tokens: std::collections::HashSet<_> = submissions
            .iter()
            .filter_map(|sent| sent.token.as_ref())
            .collect();
        self.outbox
            .sending
            .retain(|intent| !tokens.contains(&intent.token));
        Ok(())
    }

    /// Saves the ledger first, since the outbox may have let go of tokens that only it now covers.
    pub fn save_outbox(&mut self) -> Result<(), Error> {
        self.save_ledger()?;
        self.writable_folder()
            .map_or(Ok(()), |folder| self.outbox.save(&folder))
    }

    pub fn save_ledger(&mut self) -> Result<(), Error> {
        let Some(ledger) = self
            .file
            .ledger
            .as_ref()
            .filter(|ledger| ledger.is_touched())
        else {
            return Ok(());
        };
        self.write(&self.project.shared_file, |document| {
            project_file::write_ledger(ledger, document)
        })?;
        self.file.ledger.iter_mut().for_each(Ledger::saved);
        Ok(())
    }

    /// Saves the settings too.
    pub fn save_all(&mut self) -> Result<(), Error> {
        // A ledger that was mended from the backup goes first, or the backup would get the stale one.
        if self.project.is_set_up() {
            self.save_ledger()?;
        }
        self.write(&self.project.settings_file(), |document| {
            self.file.write_settings(document)
        })?;
        self.save_ledger()
    }

    /// A missing file starts from its backup, comments and all.
    fn write(
        &self,
        path: &Path,
        change: impl FnOnce(&mut toml_edit::Table) -> Option<()>,
    ) -> Result<(), Error> {
        let Some(folder) = self.writable_folder() else {
            return Ok(());
        };
        let mut has_ledger = false;
        let backup = self.project.backup_file();
        let text = toml_file::edited(if path.exists() { path } else { &backup }, |document| {
            change(document)?;
            has_ledger = document.contains_key("ledger");
            Some(())
        })?;
        if has_ledger && path == self.project.shared_file {
            file::replace(&backup, text.as_bytes(), None, Durability::Synced)?;
        }
        file::replace(path, text.as_bytes(), Some(&folder), Durability::Synced)
    }
}

/// With no ledger, one entry would make every other file look new, so none is made.
fn enter(ledger: &mut Option<Ledger>, sent: &Submission) {
    if let (Some(ledger), Some(sha256)) = (ledger, &sent.order.sha256) {
        let entry = Entry {
            content: Content::Sha256(sha256.clone()),
            status: Status::Submitted,
            at: sent.at,
        };
        ledger.record(&sent.order.host, &sent.order.path, entry);
    }
}

/// An editor's old buffer or a copied file can take the ledger back in time, and its jobs would go out again.
fn restore_from_backup(project: &Project, ledger: &mut Option<Ledger>) -> Result<(), Error> {
    let backup = project.backup_file();
    if ledger.is_some() && file::read(&backup)? == file::read(&project.shared_file)? {
        return Ok(());
    }
    let Some(mut backup) = ProjectFile::load_backup(&backup)?.and_then(|backup| backup.ledger)
    else {
        return Ok(());
    };
    let Some(ledger) = ledger else {
        view::warn(format!(
            "{NAME} has lost its ledger; using the copy in the git directory"
        ));
        backup.touch_all();
        *ledger = Some(backup);
        return Ok(());
    };
    for (host, path, entry) in backup
        .entries()
        .filter(|(_, _, entry)| entry.status == Status::Submitted)
    {
        if ledger
            .versions(host, path)
            .iter()
            .all(|known| known.content != entry.content)
        {
            let error = Error::new(
                ErrorKind::Config,
                format!("{NAME} lacks entries of files that were submitted; ct keeps them"),
            );
            view::warn_of(&error.hint("to offer a file again, use `ct seen --forget PATH`"));
            ledger.record(host, path, entry.clone());
        }
    }
    Ok(())
}
