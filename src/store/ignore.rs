//! Keeps `.ct.toml`, whose paths hold account names, out of git.

use std::fs::File;
use std::io::Write;

use super::file::{self, cannot};
use super::project_file::NAME;
use crate::git::Repo;
use crate::model::error::{Error, ErrorKind, Result};
use crate::sink::Sink;

const GITIGNORE: &str = ".gitignore";

pub fn refuse_if_tracked(repo: &Repo) -> Result<()> {
    if !repo.git.is_tracked(NAME) {
        return Ok(());
    }
    let message = format!("{NAME} is tracked by git, and it holds your paths on the clusters");
    Err(Error::new(ErrorKind::Git, message)
        .hint(format!("run `git rm --cached {NAME}`, then try again")))
}

/// Whether `.gitignore` has the line, and no later one undoes it.
pub fn has_line(repo: &Repo) -> Result<bool> {
    let text = file::read_text(&repo.top().join(GITIGNORE))?;
    let is_listed = text
        .lines()
        .any(|line| line.trim_start_matches(['\u{feff}', '/']).trim_end() == NAME);
    Ok(is_listed && repo.git.is_ignored(NAME))
}

pub fn ensure_line(repo: &Repo, sink: &dyn Sink) -> Result<()> {
    if has_line(repo)? {
        return Ok(());
    }
    let path = repo.top().join(GITIGNORE);
    let old = file::read_text(&path)?;
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if old.is_empty() || old.ends_with('\n') {
        ""
    } else {
        line_end
    };
    let cannot_write = |error| cannot("write", &path, error);
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .map_err(cannot_write)?;
    write!(file, "{gap}{NAME}{line_end}").map_err(cannot_write)?;
    sink.note(&format!("added {NAME} to {GITIGNORE}"));
    Ok(())
}
