//! Keeps `.ct.toml`, whose paths hold account names, out of git.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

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
    Ok(is_listed_in(&repo.top().join(GITIGNORE))? && repo.git.is_ignored(NAME))
}

pub fn ensure_line(repo: &Repo, sink: &dyn Sink) -> Result<()> {
    if !has_line(repo)? {
        add_line(&repo.top().join(GITIGNORE))?;
        sink.note(&format!("added {NAME} to {GITIGNORE}"));
    }
    Ok(())
}

/// `.gitignore` is not the same on every branch.
pub(super) fn exclude_on_every_branch(git_folder: &Path) -> Result<()> {
    let folder = git_folder.join("info");
    let path = folder.join("exclude");
    if is_listed_in(&path)? {
        return Ok(());
    }
    fs::create_dir_all(&folder).map_err(|error| cannot("write", &path, error))?;
    add_line(&path)
}

fn is_listed_in(path: &Path) -> Result<bool> {
    let text = file::read_text(path)?;
    let mut lines = text.lines();
    Ok(lines.any(|line| line.trim_start_matches(['\u{feff}', '/']).trim_end() == NAME))
}

fn add_line(path: &Path) -> Result<()> {
    let old = file::read_text(path)?;
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if old.is_empty() || old.ends_with('\n') {
        ""
    } else {
        line_end
    };
    let cannot_write = |error| cannot("write", path, error);
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .map_err(cannot_write)?;
    write!(file, "{gap}{NAME}{line_end}").map_err(cannot_write)
}
