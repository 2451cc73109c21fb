//! The sbatch files of a commit.

use std::path::Path;

use itertools::Itertools;

use super::{Repo, SBATCH_FOLDER, TreeFile};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{FileKey, ObjectId, RepoPath};
use crate::model::plan::facts::Commits;
use crate::model::plan::ledger::SbatchFile;
use crate::model::slurm::directives::LARGEST_SCRIPT;
use crate::sink::Sink;

const MOST_LINKS: usize = 8;

impl Repo {
    /// The `.sbatch` files at any depth below each `slurm/HOST/`.
    pub fn sbatch_files(&self, commit: &ObjectId, sink: &dyn Sink) -> Result<Vec<SbatchFile>> {
        let mut found = Vec::new();
        for file in self.objects.files(commit, SBATCH_FOLDER)? {
            if file.path.ends_with(b".sbatch")
                && let Some(key) = key_of(&file.path, sink)
            {
                found.push((key, file.blob));
            }
        }
        let blobs: Vec<_> = found.iter().map(|(_, blob)| blob).collect();
        let hashes = self.hash_blobs(&blobs)?;
        let mut files = Vec::new();
        for (key, blob) in found {
            let Some(sha256) = hashes.get(&blob).cloned() else {
                let message = format!("git cannot read {}", key.path);
                return Err(Error::new(ErrorKind::Git, message).hint("run `git fsck`"));
            };
            files.push(SbatchFile { key, blob, sha256 });
        }
        Ok(files)
    }

    /// A path that exists as typed, from the top folder; any other name as it is.
    pub fn path_from_top(&self, typed: &str) -> String {
        match self.existing_file(Path::new(typed)) {
            Some(path) if path.starts_with(SBATCH_FOLDER) => path,
            _ => typed.to_owned(),
        }
    }

    fn existing_file(&self, path: &Path) -> Option<String> {
        if !path.is_file() {
            return None;
        }
        // Only the folder is resolved, since the file may be a link.
        let folder = Path::new(".").join(path).parent()?.canonicalize().ok()?;
        let absolute = folder.join(path.file_name()?);
        Some(absolute.strip_prefix(self.top()).ok()?.to_str()?.to_owned())
    }

    fn file_at(&self, commit: &ObjectId, path: &RepoPath) -> Result<Option<TreeFile>> {
        let files = self.objects.files(commit, path.as_str())?;
        Ok(files
            .into_iter()
            .find(|file| file.path == path.as_str().as_bytes()))
    }

    /// `None` for a blob that is too large to be a script.
    fn text_of(&self, blob: &ObjectId) -> Result<Option<String>> {
        let mut text = None;
        self.objects.read_blobs(&[blob], &mut |_, content| {
            if content.len() <= LARGEST_SCRIPT {
                text = Some(String::from_utf8_lossy(content).into_owned());
            }
        })?;
        Ok(text)
    }
}

impl Commits for Repo {
    fn script(&self, commit: &ObjectId, path: &RepoPath) -> Result<String> {
        let mut current = path.clone();
        for _ in 0..MOST_LINKS {
            let file = self
                .file_at(commit, &current)?
                .ok_or_else(|| not_in_git(path))?;
            let text = self.text_of(&file.blob)?.ok_or_else(|| too_large(path))?;
            if !file.is_link {
                return Ok(text);
            }
            current = current.follow_link(&text).ok_or_else(|| not_in_git(path))?;
        }
        Err(not_in_git(path))
    }

    fn subject(&self, commit: &ObjectId) -> String {
        match self.objects.commit(commit.as_str()) {
            Some(commit) => commit.subject,
            None => String::new(),
        }
    }

    fn is_ancestor(&self, commit: &ObjectId, tip: &ObjectId) -> bool {
        self.git.is_ancestor(commit, tip)
    }
}

/// A file belongs to the cluster that its folder is named after.
fn key_of(path: &[u8], sink: &dyn Sink) -> Option<FileKey> {
    let Some(path) = parse_path(path) else {
        let name = String::from_utf8_lossy(path);
        sink.warn(&Error::warning(format!(
            "{name} is left out: rename it in UTF-8"
        )));
        return None;
    };
    let Some([_, folder, _]) = path.as_str().splitn(3, '/').collect_array() else {
        sink.warn(&Error::warning(format!(
            "{path} is left out: it is not in a cluster's folder"
        )));
        return None;
    };
    let host = folder.parse().ok()?;
    Some(FileKey { host, path })
}

fn parse_path(path: &[u8]) -> Option<RepoPath> {
    str::from_utf8(path).ok()?.parse().ok()
}

fn not_in_git(path: &RepoPath) -> Error {
    Error::new(
        ErrorKind::NoFile,
        format!("{path} does not lead to a file that is in git"),
    )
    .hint("commit the script itself, then push")
}

fn too_large(path: &RepoPath) -> Error {
    let message = format!(
        "{path} is larger than {} MiB, Slurm's limit",
        LARGEST_SCRIPT >> 20
    );
    Error::new(ErrorKind::NoFile, message).hint("move its data to another file")
}
