//! `--wip`: a commit of the work tree as it is. It is made in a copy of the index, so the index,
//! the branch and the stash stay as they were.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::Git;
use super::new_files::{add_all_but, secrets_warning};
use super::program::Call;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::ObjectId;
use crate::model::words::first_of;
use crate::sink::Sink;

const MESSAGE: &str = "Snapshot of the work tree, by ct run --wip";
const SUBMODULE_MODE: &str = "160000";

/// The ref that keeps a snapshot from git's housekeeping, here and on a cluster.
pub fn snapshot_ref(commit: &ObjectId) -> String {
    format!("refs/ct/snapshots/{commit}")
}

pub struct SnapshotRules<'a> {
    /// Files of this name are left out, even if they are tracked.
    pub private_name: &'a str,
    /// Whether a new file is a copy that `ct get` made, which would hide the cluster's own.
    pub is_fetched: &'a dyn Fn(&Path) -> bool,
    pub sink: &'a dyn Sink,
}

struct ScratchIndex<'a> {
    git: &'a Git,
    path: PathBuf,
}

impl Git {
    /// The same work tree on the same HEAD gives the same commit.
    pub fn snapshot(&self, rules: &SnapshotRules) -> Result<ObjectId> {
        let tree = self.tree_of_files(rules)?;
        let commit = self.commit_on_head(&tree)?;
        if !self.sets_new_objects_aside() {
            self.bytes(&["update-ref", &snapshot_ref(&commit), commit.as_str()])?;
        }
        Ok(commit)
    }

    /// Keeps a snapshot that has come from a cluster, if `pack` has all of it that is not here.
    pub fn take_snapshot(&self, commit: &ObjectId, pack: Vec<u8>) -> Result<()> {
        let id = commit.as_str();
        let call = self.call().input(pack);
        call.text(&["index-pack", "--stdin", "--fix-thin"])?;
        self.bytes(&["rev-list", "--quiet", "--objects", id, "--not", "--all"])?;
        self.bytes(&["update-ref", &snapshot_ref(commit), id])?;
        Ok(())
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

    fn tree_of_files(&self, rules: &SnapshotRules) -> Result<String> {
        let folder = tempfile::tempdir().map_err(anyhow::Error::from)?;
        let index = ScratchIndex {
            git: self,
            path: folder.path().join("index"),
        };
        copy_with_time(&self.ask_for_git_path("index")?, &index.path)
            .map_err(anyhow::Error::from)?;

        let mut private = Vec::new();
        let mut submodules = Vec::new();
        let mut marked = Vec::new();
        let entries = self.text(&["ls-files", "-z", "-v", "--stage"])?;
        for entry in entries.split_terminator('\0').filter_map(Entry::parse) {
            if Path::new(entry.path).ends_with(rules.private_name) {
                private.push(entry.path);
            } else if entry.mode == SUBMODULE_MODE {
                submodules.push(entry.path);
            } else if entry.is_marked && self.folder().join(entry.path).is_file() {
                marked.push(entry);
            }
        }
        self.name_hidden_edits(&marked, rules.sink)?;
        add_all_but(self, || index.call(), &self.new_files_that_stay(rules)?)?;
        index.update("--force-remove", &private)?;
        for path in submodules {
            index.take_edits_of_submodule(path, rules)?;
        }
        index.call().text(&["write-tree"])
    }

    /// Names them too.
    fn new_files_that_stay(&self, rules: &SnapshotRules) -> Result<Vec<String>> {
        let mut staying = Vec::new();
        let mut secrets = Vec::new();
        for path in self.new_files()? {
            if path.ends_with('/') {
                let message =
                    format!("{path} is a repository of its own, and is left out of the snapshot");
                rules.sink.warn(&Error::warning(message));
                staying.push(path);
            } else if Path::new(&path).ends_with(rules.private_name)
                || (rules.is_fetched)(&self.folder().join(&path))
            {
                staying.push(path);
            } else if self.is_secret(&path) {
                secrets.push(path);
            }
        }
        if let Some(warning) = secrets_warning(&secrets) {
            rules.sink.warn(&warning);
        }
        Ok([staying, secrets].concat())
    }

    /// People mark a file to keep their own settings or keys in it out of commits.
    fn name_hidden_edits(&self, marked: &[Entry], sink: &dyn Sink) -> Result<()> {
        if marked.is_empty() {
            return Ok(());
        }
        let paths = marked.iter().map(|entry| entry.path).join("\n") + "\n";
        let blobs = self
            .call()
            .input(paths)
            .text(&["hash-object", "--stdin-paths"])?;
        let edited = marked
            .iter()
            .zip(blobs.lines())
            .filter(|(entry, blob)| entry.blob != *blob);
        let edited: Vec<_> = edited.map(|(entry, _)| entry.path).collect();
        if !edited.is_empty() {
            let message = format!(
                "these edits stay behind, since the files are marked assume-unchanged or skip-worktree: {}",
                first_of(20, edited)
            );
            sink.warn(&Error::warning(message).hint("`git update-index` takes the mark off"));
        }
        Ok(())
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

/// A line of `git ls-files -v --stage`.
struct Entry<'a> {
    /// As assume-unchanged or skip-worktree.
    is_marked: bool,
    mode: &'a str,
    blob: &'a str,
    path: &'a str,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let (fields, path) = line.split_once('\t')?;
        let [tag, mode, blob, _] = fields.split(' ').collect_array()?;
        Some(Self {
            is_marked: matches!(tag, "h" | "s" | "S"),
            mode,
            blob,
            path,
        })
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
    fn take_edits_of_submodule(&self, path: &str, rules: &SnapshotRules) -> Result<()> {
        let submodule = Git::at(&self.git.folder().join(path));
        if !submodule.folder().join(".git").exists() || submodule.changes()?.is_empty() {
            return Ok(());
        }
        if self.git.sets_new_objects_aside() {
            submodule.set_new_objects_aside()?;
        }
        let commit = submodule.snapshot(rules)?;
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
