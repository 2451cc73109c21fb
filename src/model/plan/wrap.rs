//! `--wrap`. The command is the one argument of a script of ct's own, which every commit counts as
//! having. So it is planned, stored and sent again like any other job.

use crate::model::error::{Error, Result};
use crate::model::names::{FileKey, Host, ObjectId, Sha256};
use crate::model::project::ledger::SbatchFile;
use crate::model::run::spec::WRAP_SCRIPT;
use crate::model::run::values::{self, Values};

/// Under bash, which has the `module` of the login shell.
pub const TEXT: &str = "#!/bin/bash\neval \"set --; $1\"";

pub fn file(host: &Host, commit: &ObjectId) -> Result<SbatchFile> {
    Ok(SbatchFile {
        key: FileKey {
            host: host.clone(),
            path: WRAP_SCRIPT.parse()?,
        },
        blob: commit.clone(),
        sha256: Sha256::of(TEXT.as_bytes()),
        link_sha256: None,
    })
}

/// A value that is written into a command must not become shell code there.
pub fn check_values(command: &str, rows: &[Values]) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-./,:=+@%".contains(letter);
    for (name, value) in rows.iter().flatten() {
        let is_one_word = !value.is_empty() && value.chars().all(is_plain);
        if !is_one_word && values::is_used_in(command, name) {
            let message = format!("the shell would not take {name}'s value {value:?} as it is");
            let hint = format!("in --wrap, write \"${name}\" in place of {{{name}}}");
            return Err(Error::usage(message).hint(hint));
        }
    }
    Ok(())
}
