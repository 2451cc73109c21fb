//! The files that `git add -A` would take for the first time, and those of them that must stay here.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use super::Git;
use super::program::Call;
use crate::model::error::{Error, Result, Warning};
use crate::model::secrets::{TELLING_BYTES, is_secret_file};
use crate::model::words::{first_of, pasteable};

const LIST_NEW_FILES: [&str; 4] = ["ls-files", "-z", "--others", "--exclude-standard"];

impl Git {
    /// A repository inside this one is listed with a slash at its end.
    pub(super) fn new_files(&self) -> Result<Vec<String>> {
        let listed = self.text(&LIST_NEW_FILES)?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    pub fn new_secrets(&self) -> Result<Vec<String>> {
        let mut files = self.new_files()?;
        files.retain(|path| self.is_secret(path));
        Ok(files)
    }

    pub(super) fn is_secret(&self, path: &str) -> bool {
        let whole_path = self.folder().join(path);
        // Of a link, git takes only where it leads.
        if whole_path.is_symlink() || whole_path.is_dir() {
            return false;
        }
        let mut start = Vec::new();
        // Of a file that cannot be read, the name must do.
        let _ = File::open(whole_path)
            .and_then(|file| file.take(TELLING_BYTES).read_to_end(&mut start));
        is_secret_file(path, &String::from_utf8_lossy(&start))
    }
}

/// `git add -A`, but for some new files, of which there may be more than a command line takes.
pub(super) fn add_all_but(git: &Git, call: impl Fn() -> Call, held_back: &[String]) -> Result<()> {
    if held_back.is_empty() {
        return call().run(&["add", "-A"]).map(drop);
    }
    call().run(&["add", "-u"])?;
    let held_back: HashSet<_> = held_back.iter().map(String::as_str).collect();
    let listed = git.bytes(&LIST_NEW_FILES)?;
    let mut paths = Vec::new();
    for path in listed
        .split(|&byte| byte == 0)
        .filter(|path| !path.is_empty() && !held_back.contains(&*String::from_utf8_lossy(path)))
    {
        paths.extend(path.strip_suffix(b"/").unwrap_or(path));
        paths.push(0);
    }
    call()
        .input(paths)
        .run(&["update-index", "--add", "--replace", "-z", "--stdin"])?;
    Ok(())
}

/// `None` if there are none.
pub fn secrets_warning(secrets: &[String]) -> Option<Warning> {
    let hint = format!(
        "`git add {}` includes one, and .gitignore ends this warning; --env NAME gives a job a token",
        pasteable(secrets.first()?)
    );
    let message = format!(
        "held back, since they look like secrets: {}",
        first_of(20, secrets)
    );
    Some(Error::warning(message).hint(hint))
}
