//! Questions about the work tree, the index and ancestry.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::new_files::add_all_but;
use super::{Git, SBATCH_FOLDER};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{ObjectId, RepoPath};
use crate::model::words::{count, some_of};

/// GitHub warns above this, and refuses twice as much.
const LARGE_BYTES: u64 = 50 << 20;
const LARGE_TOTAL_BYTES: u64 = 200 << 20;

pub struct LargeFile {
    pub path: String,
    pub size: u64,
}

impl Git {
    /// The large ones among the new and edited files, but for those that Git LFS takes. The others
    /// count as one if they are large together.
    pub fn large_changes(&self) -> Result<Vec<LargeFile>> {
        let status = self.text(&["status", "--porcelain", "-z", "-uall", "--no-renames"])?;
        let mut large = Vec::new();
        let mut small_sizes = Vec::new();
        for path in status.split('\0').filter_map(|entry| entry.get(3..)) {
            let size = self
                .folder()
                .join(path)
                .symlink_metadata()
                .map_or(0, |found| found.len());
            if size <= LARGE_BYTES {
                small_sizes.push(size);
            } else if !self
                .text(&["check-attr", "filter", "--", path])?
                .ends_with(": lfs")
            {
                large.push(LargeFile {
                    path: path.to_owned(),
                    size,
                });
            }
        }
        let size = small_sizes.iter().sum();
        if size > LARGE_TOTAL_BYTES {
            let path = count(small_sizes.len(), "file");
            large.push(LargeFile { path, size });
        }
        Ok(large)
    }

    /// `git add -A` would take a file with its conflict markers for resolved.
    pub fn refuse_conflicts(&self) -> Result<()> {
        let conflicted = self.text(&["diff", "--name-only", "-z", "--diff-filter=U"])?;
        if conflicted.is_empty() {
            return Ok(());
        }
        let message = format!(
            "git has unresolved conflicts in {}",
            some_of(conflicted.split_terminator('\0'))
        );
        Err(Error::new(ErrorKind::Git, message)
            .hint("resolve them and `git add` each; `git status` shows the way back"))
    }

    /// The lines of `git status --short` for all that `git add -A` would take.
    pub fn changes(&self) -> Result<Vec<String>> {
        let call = self.call().setting("core.quotepath=off");
        let status = call.text(&["status", "--porcelain", "-uall"])?;
        Ok(status.lines().map(str::to_owned).collect())
    }

    pub fn has_sbatch_edits(&self) -> bool {
        let status = self.text(&["status", "--porcelain", "-unormal", "--", SBATCH_FOLDER]);
        status.is_ok_and(|status| !status.is_empty())
    }

    /// The tracked files that differ from HEAD, but for the sbatch files and the line that ct adds.
    pub fn edited_code(&self) -> Vec<String> {
        let call = self.call().setting("core.quotepath=off");
        let status = call
            .text(&[
                "status",
                "--porcelain",
                "-uno",
                "--ignore-submodules=untracked",
            ])
            .unwrap_or_default();
        let paths = status.lines().filter_map(|line| line.get(3..));
        let is_code =
            |path: &&str| !Path::new(path).starts_with(SBATCH_FOLDER) && *path != ".gitignore";
        paths.filter(is_code).map(str::to_owned).collect()
    }

    /// Returns whether there was anything to commit.
    pub fn commit_all_but(&self, held_back: &[String], message: &str) -> Result<bool> {
        add_all_but(self, || self.call(), held_back)?;
        let is_unchanged = self.bytes(&["diff", "--cached", "--quiet"]).is_ok();
        if is_unchanged {
            return Ok(false);
        }
        self.bytes(&["commit", "-q", &format!("--message={message}")])?;
        Ok(true)
    }

    pub fn fast_forward(&self, commit: &ObjectId) -> Result<()> {
        let hint = "ct only fast-forwards; use `git pull --rebase` for the rest";
        self.bytes(&["merge", "-q", "--ff-only", commit.as_str()])
            .map_err(|error| error.hint(hint))?;
        Ok(())
    }

    pub fn is_tracked(&self, path: &str) -> bool {
        self.text(&["ls-files", "--", path])
            .is_ok_and(|listed| !listed.is_empty())
    }

    pub fn is_ignored(&self, path: &str) -> bool {
        self.bytes(&["check-ignore", "-q", "--no-index", "--", path])
            .is_ok()
    }

    pub fn files_of(&self, commit: &ObjectId) -> Vec<RepoPath> {
        self.paths_listed_by(&["ls-tree", "-r", "-z", "--name-only", commit.as_str()])
    }

    /// Those that are tracked, or that `ct push` would add.
    pub fn work_tree_files(&self, folder: &str) -> Vec<RepoPath> {
        self.paths_listed_by(&[
            "ls-files",
            "-z",
            "-c",
            "-o",
            "--exclude-standard",
            "--",
            folder,
        ])
    }

    fn paths_listed_by(&self, args: &[&str]) -> Vec<RepoPath> {
        let listed = self.text(args).unwrap_or_default();
        listed
            .split('\0')
            .filter_map(|path| path.parse().ok())
            .collect()
    }

    /// Absolute paths.
    pub fn tracked_files(&self) -> Result<HashSet<PathBuf>> {
        let listed = self.bytes(&["ls-files", "-z", "--recurse-submodules"])?;
        let mut files = HashSet::new();
        for path in listed.split(|&byte| byte == 0) {
            files.insert(self.folder().join(OsStr::from_bytes(path)));
        }
        Ok(files)
    }

    /// How many commits `tip` has that `base` lacks; `None` if this clone lacks either.
    pub fn commits_between(&self, base: &ObjectId, tip: &ObjectId) -> Option<usize> {
        if base == tip {
            return Some(0);
        }
        let range = format!("{base}..{tip}");
        self.text(&["rev-list", "--count", &range, "--"])
            .ok()?
            .parse()
            .ok()
    }

    /// None if this clone lacks either commit.
    pub fn differing(&self, commits: [&ObjectId; 2], pathspecs: &[&str]) -> Vec<String> {
        if pathspecs.is_empty() {
            return Vec::new();
        }
        let command = [
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            commits[0].as_str(),
            commits[1].as_str(),
            "--",
        ];
        let listed = self
            .text(&[&command, pathspecs].concat())
            .unwrap_or_default();
        listed.split_terminator('\0').map(str::to_owned).collect()
    }

    /// `None` if this clone lacks either commit.
    pub fn changed_or_removed(&self, old: &ObjectId, new: &ObjectId) -> Option<Vec<String>> {
        let command = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=MDT"];
        let commits = [old.as_str(), new.as_str(), "--"];
        let listed = self.text(&[&command[..], &commits].concat()).ok()?;
        Some(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Whether `commit` is `tip` or comes before it.
    /// `None` if this clone lacks either commit.
    pub fn all_differing(&self, old: &ObjectId, new: &ObjectId) -> Option<Vec<String>> {
        let names = self
            .text(&[
                "diff-tree",
                "-r",
                "-z",
                "--name-only",
                old.as_str(),
                new.as_str(),
            ])
            .ok()?;
        Some(names.split_terminator('\0').map(String::from).collect())
    }

    pub fn is_ancestor(&self, commit: &ObjectId, tip: &ObjectId) -> bool {
        self.commits_between(tip, commit) == Some(0)
    }

    /// `tip` and all commits before it.
    pub fn ancestry(&self, tip: &ObjectId) -> Result<HashSet<ObjectId>> {
        let listed = self.text(&["rev-list", tip.as_str(), "--"])?;
        listed.lines().map(str::parse).collect()
    }

    pub fn last_commit_before(&self, tip: &ObjectId, time: Timestamp) -> Option<ObjectId> {
        let limit = format!("--min-age={}", time.as_second());
        let args = [
            "rev-list",
            "-1",
            "--first-parent",
            &limit,
            tip.as_str(),
            "--",
        ];
        self.text(&args).ok()?.parse().ok()
    }

    pub fn first_commit(&self, tip: &ObjectId) -> Result<ObjectId> {
        let roots = self.text(&["rev-list", "--max-parents=0", tip.as_str(), "--"])?;
        roots.lines().last().unwrap_or("").parse()
    }

    /// The main work tree first.
    pub fn work_trees(&self) -> Vec<PathBuf> {
        let listed = self
            .bytes(&["worktree", "list", "--porcelain"])
            .unwrap_or_default();
        let mut trees = Vec::new();
        for line in listed.split(|&byte| byte == b'\n') {
            if let Some(path) = line.strip_prefix(b"worktree ") {
                trees.push(OsStr::from_bytes(path).into());
            }
        }
        trees
    }
}
