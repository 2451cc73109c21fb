//! `--wip`: a commit of the work tree as it is. It is made in a copy of the index, so the index,
//! the branch and the stash stay as they were.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Git;
use super::program::Call;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::ObjectId;
use crate::sink::Sink;

const MESSAGE: &str = "Snapshot of the work tree, by ct run --wip";
const SUBMODULE_MODE: &str = "160000";

/// The ref that keeps a snapshot from git's housekeeping, here and on a cluster.
pub fn snapshot_ref(commit: &ObjectId) -> String {
    format!("refs/ct/snapshots/{commit}")
}

struct ScratchIndex<'a> {
    git: &'a Git,
    path: PathBuf,
}

impl Git {
    /// Files called `private_name` are left out. The same work tree on the same HEAD gives the same commit.
    pub fn snapshot(&self, private_name: &str, sink: &dyn Sink) -> Result<ObjectId> {
        let tree = self.tree_of_files(private_name, sink)?;
        let commit = self.commit_on_head(&tree)?;
        if !self.sets_new_objects_aside() {
            self.bytes(&["update-ref", &snapshot_ref(&commit), commit.as_str()])?;
        }
        Ok(commit)
    }

    pub fn files_added_by(&self, commit: &ObjectId) -> Result<Vec<String>> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--no-commit-id",
            "--name-only",
            "--diff-filter=A",
            commit.as_str(),
        ];
        Ok(self
            .text(&args)?
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    fn tree_of_files(&self, private_name: &str, sink: &dyn Sink) -> Result<String> {
        let folder = tempfile::tempdir().map_err(anyhow::Error::from)?;
        let index = ScratchIndex {
            git: self,
            path: folder.path().join("index"),
        };
        copy_with_time(&self.ask_for_git_path("index")?, &index.path)
            .map_err(anyhow::Error::from)?;

        // Each entry is `TAG MODE ID STAGE<tab>PATH`, or `? PATH` for one that is not tracked.
        let entries = self.text(&[
            "ls-files",
            "-z",
            "-v",
            "--stage",
            "--others",
            "--exclude-standard",
        ])?;
        let mut pathspecs = vec![".".to_owned()];
        let mut assumed_unchanged = Vec::new();
        let mut private = Vec::new();
        let mut submodules = Vec::new();
        for entry in entries.split_terminator('\0') {
            let untracked = entry.strip_prefix("? ");
            let path = untracked
                .or_else(|| Some(entry.split_once('\t')?.1))
                .unwrap_or_default();
            if path.ends_with('/') {
                sink.warn(&Error::warning(format!(
                    "{path} is a repository of its own, and is left out of the snapshot"
                )));
                pathspecs.push(format!(":(exclude,literal){path}"));
            } else if Path::new(path).ends_with(private_name) {
                private.push(path);
            } else if entry.starts_with('h') {
                assumed_unchanged.push(path);
            } else if untracked.is_none() && entry.split(' ').nth(1) == Some(SUBMODULE_MODE) {
                submodules.push(path);
            }
        }
        index.update("--no-assume-unchanged", &assumed_unchanged)?;
        let add: Vec<_> = ["add", "-A", "--"]
            .into_iter()
            .chain(pathspecs.iter().map(String::as_str))
            .collect();
        index.call().run(&add)?;
        index.update("--force-remove", &private)?;
        for path in submodules {
            index.take_edits_of_submodule(path, private_name, sink)?;
        }
        index.call().text(&["write-tree"])
    }

    fn commit_on_head(&self, tree: &str) -> Result<ObjectId> {
        let date = self
            .text(&[
                "log",
                "-1",
                "--no-show-signature",
                "--format=@%ct +0000",
                "HEAD",
                "--",
            ])
            .map_err(|_| {
                Error::new(ErrorKind::Git, "a snapshot needs a commit to start from")
                    .hint("make one: `ct push`")
            })?;
        let mut call = self.call().setting("i18n.commitEncoding=UTF-8");
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "ct"), ("EMAIL", "ct@localhost"), ("DATE", &date)] {
                call = call.env(&format!("GIT_{role}_{field}"), value);
            }
        }
        call.text(&[
            "commit-tree",
            "--no-gpg-sign",
            "-p",
            "HEAD",
            "-m",
            MESSAGE,
            tree,
        ])?
        .parse()
    }
}

impl ScratchIndex<'_> {
    fn call(&self) -> Call {
        self.git
            .call()
            .env("GIT_INDEX_FILE", &self.path)
            .setting("core.splitIndex=false")
    }

    fn update(&self, option: &str, paths: &[&str]) -> Result<()> {
        if !paths.is_empty() {
            self.call().input(paths.iter().join("\0")).run(&[
                "update-index",
                option,
                "-z",
                "--stdin",
            ])?;
        }
        Ok(())
    }

    /// A submodule with edits gets a snapshot of its own.
    fn take_edits_of_submodule(
        &self,
        path: &str,
        private_name: &str,
        sink: &dyn Sink,
    ) -> Result<()> {
        let submodule = Git::at(&self.git.folder().join(path));
        if !submodule.folder().join(".git").exists() || submodule.changes()?.is_empty() {
            return Ok(());
        }
        if self.git.sets_new_objects_aside() {
            submodule.set_new_objects_aside()?;
        }
        let commit = submodule.snapshot(private_name, sink)?;
        self.call().run(&[
            "update-index",
            "--cacheinfo",
            SUBMODULE_MODE,
            commit.as_str(),
            path,
        ])?;
        Ok(())
    }
}

/// git tells by the index's own time which entries may hide an edit.
fn copy_with_time(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::copy(from, to)?;
    fs::File::options()
        .write(true)
        .open(to)?
        .set_modified(from.metadata()?.modified()?)
}
