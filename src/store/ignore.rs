//! Keeps `.ct.toml`, whose paths hold account names, out of git.

use std::fs::File;
use std::io::Write;

use super::file::{self, cannot};
use super::project_file::NAME;
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind};

const GITIGNORE: &str = ".gitignore";

pub fn refuse_if_tracked(repo: &Repo) -> Result<(), Error> {
    if !repo.git.is_tracked(NAME) {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Git,
        format!("{NAME} is tracked by git, and it holds your paths on the clusters"),
    )
    .hint(format!("run `git rm --cached {NAME}`, then try again")))
}

fn read(repo: &Repo) -> Result<String, Error> {
    Ok(
        String::from_utf8_lossy(&file::read(&repo.top().join(GITIGNORE))?.unwrap_or_default())
            .into_owned(),
    )
}

/// Whether `.gitignore` has the line, and no later one undoes it.
pub fn has_line(repo: &Repo) -> Result<bool, Error> {
    let is_listed = read(repo)?
        .lines()
        .any(|line| line.trim_start_matches(['\u{feff}', '/']).trim_end() == NAME);
    Ok(is_listed && repo.git.is_ignored(NAME))
}

/// Returns whether the line had to be added.
pub fn restore_line(repo: &Repo) -> Result<bool, Error> {
    if has_line(repo)? {
        return Ok(false);
    }
    let (path, old) = (repo.top().join(GITIGNORE), read(repo)?);
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if old.is_empty() || old.ends_with('\n') {
        ""
    } else {
        line_end
    };
    let opened = File::options().create(true).append(true).open(&path);
    opened
        .and_then(|mut file| write!(file, "{gap}{NAME}{line_end}"))
        .map_err(|error| cannot("write", &path, error))?;
    Ok(true)
}
