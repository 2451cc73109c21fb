//! What the laptop uploads to a cluster that cannot read origin: packs of commits, and LFS objects.

use std::io::Write;
use std::path::PathBuf;

use itertools::Itertools;

use super::Git;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{ObjectId, RemoteName, Sha256};
use crate::model::plan::facts::KnownCommits;
use crate::model::words::pasteable;

impl Git {
    /// Writes all of `commit` that a repository with `known_commits` lacks.
    pub fn write_pack(
        &self,
        commit: &ObjectId,
        known_commits: &KnownCommits,
        to: &mut dyn Write,
    ) -> Result<()> {
        let boundaries = self.known_commits(&known_commits.boundaries)?;
        let mut lines: Vec<_> = boundaries
            .iter()
            .map(|boundary| format!("--shallow {boundary}"))
            .collect();
        lines.push(commit.to_string());
        lines.extend(
            self.known_commits(&known_commits.tips)?
                .iter()
                .map(|tip| format!("^{tip}")),
        );
        let mut args = vec![
            "pack-objects",
            "-q",
            "--revs",
            "--thin",
            "--delta-base-offset",
            "--stdout",
        ];
        if !boundaries.is_empty() {
            args.push("--shallow");
        }
        self.call().input(lines.join("\n") + "\n").stream(&args, to)
    }

    /// The size of what `tip` has and `base` lacks. `None` if some of it is not here, and before git 2.31.
    pub fn bytes_between(&self, base: &ObjectId, tip: &ObjectId) -> Option<u64> {
        let range = format!("{base}..{tip}");
        let args = [
            "rev-list",
            "--objects",
            "--disk-usage",
            "--missing=print",
            &range,
            "--",
        ];
        let call = self.call().env("GIT_NO_LAZY_FETCH", "1");
        call.text(&args).ok()?.parse().ok()
    }

    /// The commits before `tip` whose parents this clone lacks, since it is shallow.
    pub fn boundaries_before(&self, tip: &ObjectId) -> Result<Vec<ObjectId>> {
        let Ok(listed) = std::fs::read_to_string(self.ask_for_git_path("shallow")?) else {
            return Ok(Vec::new());
        };
        let ancestry = self.ancestry(tip)?;
        let boundaries = listed.lines().filter_map(|line| line.parse().ok());
        Ok(boundaries
            .filter(|boundary| ancestry.contains(boundary))
            .collect())
    }

    /// The submodule at `path`, which has `commit`.
    pub fn submodule_with(&self, path: &str, commit: &ObjectId) -> Result<Self> {
        let submodule = Self::at(&self.folder().join(path));
        let has_commit = || {
            submodule
                .known_commits(std::slice::from_ref(commit))
                .is_ok_and(|known| !known.is_empty())
        };
        if submodule.folder().join(".git").exists()
            && (has_commit() || submodule.fetch_quietly() && has_commit())
        {
            return Ok(submodule);
        }
        let message = format!(
            "this computer does not have commit {} of the submodule {path} either",
            commit.short()
        );
        Err(Error::new(ErrorKind::Git, message)
            .hint("get it: `git submodule update --init --recursive`"))
    }

    /// Fails unless a remote has `commit`.
    pub fn require_pushed(&self, commit: &ObjectId) -> Result<()> {
        let args = [
            "rev-list",
            "-1",
            commit.as_str(),
            "--not",
            "--remotes",
            "--",
        ];
        let is_pushed = || self.text(&args).is_ok_and(|unpushed| unpushed.is_empty());
        // A server also hands out a commit that only a tag leads to.
        let is_tagged = || {
            self.text(&["ls-remote", "--tags"])
                .is_ok_and(|tags| tags.contains(commit.as_str()))
        };
        if is_pushed() || self.fetch_quietly() && is_pushed() || is_tagged() {
            return Ok(());
        }
        let folder = self.folder().display();
        let message = format!(
            "commit {} of the submodule {folder} is not on its remote",
            commit.short()
        );
        Err(Error::new(ErrorKind::Origin, message)
            .hint(format!("push it: `git -C {} push`", pasteable(folder))))
    }

    /// Where these LFS objects of `commit` are. Those that are missing here are fetched first.
    pub fn lfs_files(
        &self,
        remote: &RemoteName,
        commit: &ObjectId,
        objects: &[Sha256],
    ) -> Result<Vec<PathBuf>> {
        let storage = self
            .text(&["config", "lfs.storage"])
            .unwrap_or_else(|_| "lfs".to_owned());
        let folder = self.locate()?.common_dir.join(storage).join("objects");
        let files: Vec<_> = objects
            .iter()
            .map(|object| folder.join(lfs_path(object)))
            .collect();
        if !files.iter().all(|file| file.exists()) {
            self.bytes(&["lfs", "fetch", remote.as_str(), commit.as_str()])?;
        }
        Ok(files)
    }

    fn fetch_quietly(&self) -> bool {
        self.bytes(&["fetch", "-q"]).is_ok()
    }

    /// git stops at a commit that it does not know, even one to leave out.
    fn known_commits(&self, ids: &[ObjectId]) -> Result<Vec<ObjectId>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let call = self
            .call()
            .env("GIT_NO_LAZY_FETCH", "1")
            .input(ids.iter().unique().join("\n") + "\n");
        let answers = call.text(&["cat-file", "--batch-check=%(objectname) %(objecttype)"])?;
        answers
            .lines()
            .filter_map(|line| line.strip_suffix(" commit"))
            .map(str::parse)
            .collect()
    }
}

/// Below the folder of LFS objects.
pub fn lfs_path(object: &Sha256) -> String {
    let id = object.as_str();
    format!("{}/{}/{id}", &id[..2], &id[2..4])
}
