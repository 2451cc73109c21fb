//! The copy of `.ct.toml` in the git directory. An editor's old buffer or a copied file can take
//! the ledger back in time, and its jobs would go out again.

use super::file;
use super::project::Project;
use super::project_file::{NAME, ProjectFile};
use crate::model::error::{Error, Result};
use crate::model::plan::ledger::{Ledger, Status};

/// With no warnings, since the user has had them for the file itself.
pub fn load(project: &Project) -> Result<Option<ProjectFile>> {
    let loaded = ProjectFile::load(&project.backup_file())?;
    Ok(loaded.map(|loaded| loaded.value))
}

/// `ledger` with what it has lost since ct last saved it.
pub fn mend_ledger(project: &Project, ledger: Option<Ledger>) -> Result<Option<Ledger>> {
    if ledger.is_some() && file::read(&project.backup_file())? == file::read(&project.shared_file)?
    {
        return Ok(ledger);
    }
    let Some(mut saved) = load(project)?.and_then(|backup| backup.ledger) else {
        return Ok(ledger);
    };
    let Some(mut ledger) = ledger else {
        let message = format!("{NAME} has lost its ledger; using the copy in the git directory");
        project.sink.warn(&Error::warning(message));
        saved.touch_all();
        return Ok(Some(saved));
    };
    if restore_submitted(&mut ledger, &saved) > 0 {
        let warning = Error::warning(format!(
            "{NAME} lacks entries of files that were submitted; ct keeps them"
        ));
        project
            .sink
            .warn(&warning.hint("to offer a file again, use `ct seen --forget PATH`"));
    }
    Ok(Some(ledger))
}

/// Returns how many entries had to be put back.
fn restore_submitted(ledger: &mut Ledger, saved: &Ledger) -> usize {
    let mut restored = 0;
    for file in saved.files() {
        for entry in saved.versions(&file) {
            let is_known = ledger
                .versions(&file)
                .iter()
                .any(|known| known.content == entry.content);
            if entry.status == Status::Submitted && !is_known {
                ledger.record(&file, entry.clone());
                restored += 1;
            }
        }
    }
    restored
}
