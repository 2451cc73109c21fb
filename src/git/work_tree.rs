//! Questions about the work tree, the index and ancestry.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::{Git, SBATCH_FOLDER};
use crate::model::error::Error;
use crate::model::names::ObjectId;

impl Git {
    /// The lines of `git status --short` for all that `git add -A` would take.
    pub fn changes(&self) -> Result<Vec<String>, Error> {
        let status = self.text(&["-c", "core.quotepath=off", "status", "--porcelain", "-uall"])?;
        Ok(status.lines().map(str::to_owned).collect())
    }

    pub fn has_sbatch_edits(&self) -> bool {
        self.text(&["status", "--porcelain", "-unormal", "--", SBATCH_FOLDER])
            .is_ok_and(|status| !status.is_empty())
    }

    /// Returns whether there was anything to commit.
    pub fn commit_all(&self, message: &str) -> Result<bool, Error> {
        self.bytes(&["add", "-A"])?;
        if self.bytes(&["diff", "--cached", "--quiet"]).is_ok() {
            return Ok(false);
        }
        self.bytes(&["commit", "-q", &format!("--message={message}")])
            .map(|_| true)
    }

    pub fn fast_forward(&self, commit: &ObjectId) -> Result<(), Error> {
        let merged = self.bytes(&["merge", "-q", "--ff-only", commit.as_str()]);
        merged.map(drop).map_err(|error| {
            error.hint("ct only fast-forwards; use `git pull --rebase` for the rest")
        })
    }

    pub fn is_tracked(&self, path: &str) -> bool {
        self.text(&["ls-files", "--", path])
            .is_ok_and(|listed| !listed.is_empty())
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.bytes(&["check-ignore", "-q", "--no-index", "--", path])
            .is_ok()
    }

    /// Absolute paths.
    pub fn tracked_files(&self) -> Result<HashSet<PathBuf>, Error> {
        let listed = self.bytes(&["ls-files", "-z", "--recurse-submodules"])?;
        Ok(listed
            .split(|&byte| byte == 0)
            .map(|path| self.folder().join(OsStr::from_bytes(path)))
            .collect())
    }

    /// How many commits `tip` has that `base` lacks; `None` if this clone lacks either.
    pub fn commits_between(&self, base: &ObjectId, tip: &ObjectId) -> Option<usize> {
        if base == tip {
            return Some(0);
        }
        self.text(&["rev-list", "--count", &format!("{base}..{tip}"), "--"])
            .ok()?
            .parse()
            .ok()
    }

    /// `tip` and all commits before it.
    pub fn ancestry(&self, tip: &ObjectId) -> Result<HashSet<ObjectId>, Error> {
        self.text(&["rev-list", tip.as_str(), "--"])?
            .lines()
            .map(str::parse)
            .collect()
    }

    pub fn first_commit(&self, tip: &ObjectId) -> Result<ObjectId, Error> {
        let roots = self.text(&["rev-list", "--max-parents=0", tip.as_str(), "--"])?;
        roots.lines().last().unwrap_or("").parse()
    }

    /// The main work tree first.
    pub fn work_trees(&self) -> Vec<PathBuf> {
        let listed = self
            .bytes(&["worktree", "list", "--porcelain"])
            .unwrap_or_default();
        let paths = listed
            .split(|&byte| byte == b'\n')
            .filter_map(|line| line.strip_prefix(b"worktree "));
        paths.map(|path| OsStr::from_bytes(path).into()).collect()
    }
}
