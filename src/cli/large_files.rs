//! The question before git takes a file that would stay in its history for good.

use super::flags::Answers;
use crate::git::LargeFile;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::words::some_of;
use crate::view::prompt::Enter;
use crate::view::{Ui, text};
use crate::workspace::Workspace;

/// Fails unless there are no such files, or the user wants to `verb` them.
pub fn confirm(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    files: &[LargeFile],
    verb: &str,
) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let names = some_of(
        files
            .iter()
            .map(|file| format!("{} ({})", file.path, text::bytes(file.size))),
    );
    if answers.confirm(
        ui,
        workspace,
        &format!("This would {verb} {names}. Go on?"),
        Enter::No,
    )? {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Git,
        format!("stopped, since it would {verb} {names}"),
    )
    .hint("add data and checkpoints to .gitignore"))
}
