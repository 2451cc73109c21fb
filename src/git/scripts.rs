//! The sbatch files of a commit.

use crate::model::names::{FileKey, Host, ObjectId, RepoPath, Sha256};
use crate::model::project::patterns::{SBATCH_EXTENSION, ScriptPattern, USUAL_EXTENSIONS};
use crate::model::units::from_now;
use std::path::Path;

use jiff::Timestamp;

use super::{Repo, SBATCH_FOLDER, TreeFile};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::plan::facts::Commits;
use crate::model::plan::wrap;
use crate::model::project::ledger::SbatchFile;
use crate::model::run::spec::WRAP_SCRIPT;
use crate::model::slurm::directives::LARGEST_SCRIPT;
use crate::sink::Sink;

const MOST_LINKS: usize = 8;

impl Repo {
    /// The files at any depth below each `slurm/HOST/` that match one of `patterns`.
    pub fn sbatch_files(
        &self,
        commit: &ObjectId,
        patterns: &[ScriptPattern],
        sink: &dyn Sink,
    ) -> Result<Vec<SbatchFile>> {
        let mut found = Vec::new();
        for file in self.objects.files(commit, SBATCH_FOLDER)? {
            if let Some(key) = key_of(&file.path, sink)
                && patterns.iter().any(|pattern| pattern.matches(&key.path))
                && self.counts_as_script(commit, &key.path, &file)
            {
                found.push((key, file));
            }
        }
        self.with_hashes(commit, found)
    }

    /// The job scripts below `slurm/` with a usual extension, whatever `scripts` says.
    pub fn job_scripts(&self, commit: &ObjectId) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for file in self.objects.files(commit, SBATCH_FOLDER)? {
            if let Some(path) = parse_path(&file.path)
                && USUAL_EXTENSIONS.contains(&path.extension())
                && self.counts_as_script(commit, &path, &file)
            {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    pub(super) fn paths_below(&self, commit: &ObjectId, folder: &str) -> Result<Vec<RepoPath>> {
        let files = self.objects.files(commit, folder)?;
        Ok(files
            .iter()
            .filter_map(|file| parse_path(&file.path))
            .collect())
    }

    pub fn file_at_key(&self, commit: &ObjectId, key: FileKey) -> Result<Option<SbatchFile>> {
        match self.file_at(commit, &key.path)? {
            Some(file) => Ok(self.with_hashes(commit, vec![(key, file)])?.pop()),
            None => Ok(None),
        }
    }

    /// With another extension than `.sbatch`, it may be a helper that job scripts call.
    fn counts_as_script(&self, commit: &ObjectId, path: &RepoPath, file: &TreeFile) -> bool {
        if path.extension() == SBATCH_EXTENSION {
            return true;
        }
        let text = if file.is_link {
            self.script(commit, path).ok()
        } else {
            self.text_of(&file.blob).ok().flatten()
        };
        text.is_some_and(|text| text.lines().any(|line| line.starts_with("#SBATCH")))
    }

    fn with_hashes(
        &self,
        commit: &ObjectId,
        found: Vec<(FileKey, TreeFile)>,
    ) -> Result<Vec<SbatchFile>> {
        let blobs: Vec<_> = found.iter().map(|(_, file)| &file.blob).collect();
        let hashes = self.hash_blobs(&blobs)?;
        let mut files = Vec::new();
        for (key, listed) in found {
            let Some(sha256) = hashes.get(&listed.blob).cloned() else {
                let message = format!("git cannot read {}", key.path);
                return Err(Error::new(ErrorKind::Git, message).hint("run `git fsck`"));
            };
            let mut file = SbatchFile {
                key,
                blob: listed.blob,
                sha256,
                link_sha256: None,
            };
            if listed.is_link {
                self.take_content_of_target(commit, &mut file);
            }
            files.push(file);
        }
        Ok(files)
    }

    /// Of what `path` led to in the last commit up to `tip` that was made by `time`.
    pub fn sha256_as_of(&self, tip: &ObjectId, time: Timestamp, path: &RepoPath) -> Option<Sha256> {
        let commit = self.git.last_commit_before(tip, time)?;
        self.sha256_of(&self.final_blob(&commit, path).ok()?)
    }

    /// A link that leads nowhere keeps its own text, and is refused when it is sent.
    fn take_content_of_target(&self, commit: &ObjectId, link: &mut SbatchFile) {
        link.link_sha256 = Some(link.sha256.clone());
        if let Ok(blob) = self.final_blob(commit, &link.key.path)
            && let Some(sha256) = self.sha256_of(&blob)
        {
            link.blob = blob;
            link.sha256 = sha256;
        }
    }

    fn sha256_of(&self, blob: &ObjectId) -> Option<Sha256> {
        self.hash_blobs(&[blob]).ok()?.remove(blob)
    }

    /// The blob that `path` leads to, through any links.
    fn final_blob(&self, commit: &ObjectId, path: &RepoPath) -> Result<ObjectId> {
        let mut current = path.clone();
        for _ in 0..MOST_LINKS {
            let file = self
                .file_at(commit, &current)?
                .ok_or_else(|| not_in_git(path))?;
            if !file.is_link {
                return Ok(file.blob);
            }
            let target = self.text_of(&file.blob)?.ok_or_else(|| not_in_git(path))?;
            current = current
                .follow_link(&target)
                .ok_or_else(|| not_in_git(path))?;
        }
        Err(not_in_git(path))
    }

    /// A path that exists as typed, from the top folder; any other name as it is. A bare name counts as
    /// a path only in a cluster's folder.
    pub fn path_from_top(&self, typed: &str) -> String {
        match self.existing_file(Path::new(typed)) {
            Some(path)
                if typed.contains('/')
                    || path.starts_with(SBATCH_FOLDER) && path.matches('/').count() > 1 =>
            {
                path
            }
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
        if path.as_str() == WRAP_SCRIPT {
            return Ok(wrap::TEXT.to_owned());
        }
        let blob = self.final_blob(commit, path)?;
        self.text_of(&blob)?.ok_or_else(|| too_large(path))
    }

    /// Looking a path up would read its whole folder again for each file.
    fn script_of(&self, commit: &ObjectId, file: &SbatchFile) -> Result<String> {
        let path = &file.key.path;
        if file.link_sha256.is_some() || path.as_str() == WRAP_SCRIPT {
            return self.script(commit, path);
        }
        self.text_of(&file.blob)?.ok_or_else(|| too_large(path))
    }

    fn script_named(
        &self,
        commit: &ObjectId,
        host: &Host,
        name: &str,
    ) -> Result<Option<SbatchFile>> {
        if name == WRAP_SCRIPT {
            return wrap::file(host, commit).map(Some);
        }
        self.find_script(commit, host, name)
    }

    fn differing(&self, commits: [&ObjectId; 2], pathspecs: &[&str]) -> Vec<String> {
        self.git.differing(commits, pathspecs)
    }

    fn changed_or_removed(&self, old: &ObjectId, new: &ObjectId) -> Option<Vec<String>> {
        self.git.changed_or_removed(old, new)
    }

    fn describe(&self, commit: &ObjectId) -> String {
        match self.objects.commit(commit.as_str()) {
            Some(commit) => format!("{} ({})", commit.subject, from_now(commit.made_at)),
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
        if name.ends_with(SBATCH_EXTENSION) {
            sink.warn(&Error::warning(format!(
                "{name} is left out: rename it in UTF-8"
            )));
        }
        return None;
    };
    Some(FileKey {
        host: path.cluster_folder()?,
        path,
    })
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
