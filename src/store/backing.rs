//! Keeps a ledger from going back in time, as it would when an editor saves an old buffer. The
//! history has every job, and the copy of `.ct.toml` in the git directory has the rest.

use super::file;
use super::project::Project;
use super::project_file::{NAME, ProjectFile};
use crate::model::error::{Error, Result};
use crate::model::project::ledger::{Ledger, Status};

/// `None` also if the copy is damaged, since the next save replaces it. It gives no warnings: the
/// user has had them for the file itself.
pub fn load_backup(project: &Project) -> Option<ProjectFile> {
    let loaded = ProjectFile::load(&project.backup_file()).ok()??;
    Some(loaded.value)
}

/// `ledger` with what it has lost since ct last saved it.
pub fn restore_from_backup(project: &Project, ledger: Option<Ledger>) -> Result<Option<Ledger>> {
    if ledger.is_some() && file::read(&project.backup_file())? == file::read(&project.shared_file)?
    {
        return Ok(ledger);
    }
    let Some(mut saved) = load_backup(project).and_then(|backup| backup.ledger) else {
        return Ok(ledger);
    };
    let Some(mut ledger) = ledger else {
        let message = format!("{NAME} has lost its ledger; using the copy in the git directory");
        project.sink.warn(&Error::warning(message));
        saved.touch_all();
        return Ok(Some(saved));
    };
    restore_lost(project, &mut ledger, &saved);
    for (file, entry) in saved.entries() {
        let is_skipped_here = ledger.status_of(&file, &entry.content) == Some(Status::Skipped);
        if entry.status == Status::Submitted && is_skipped_here {
            ledger.record(&file, entry.clone());
        }
    }
    Ok(Some(ledger))
}

/// Gives `ledger` each entry that it lacks, and that is `submitted` in `source`.
pub fn restore_lost(project: &Project, ledger: &mut Ledger, source: &Ledger) {
    let mut has_lost_any = false;
    for (file, entry) in source.entries() {
        let own = ledger.status_of(&file, &entry.content);
        if entry.status == Status::Submitted && own.is_none() {
            has_lost_any = true;
            ledger.record(&file, entry.clone());
        }
    }
    if has_lost_any {
        let message = format!("{NAME} lacks entries of files that were submitted; ct keeps them");
        let hint = "to offer a file again, use `ct seen --forget PATH`";
        project.sink.warn(&Error::warning(message).hint(hint));
    }
}
