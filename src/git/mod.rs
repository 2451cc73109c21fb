//! The local repository: git2 for refs, trees and blobs; the git program for the network and the index.

mod library;
pub mod network;
mod program;
mod work_tree;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use program::Git;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Branch, Host, ObjectId, RepoPath, Sha256};
use crate::model::plan::ledger::SbatchFile;
use crate::model::slurm::directives::LARGEST_SCRIPT;
use crate::view;

const SBATCH_FOLDER: &str = "slurm";
const MOST_LINKS: usize = 8;

struct TreeFile {
    path: Vec<u8>,
    blob: ObjectId,
    is_link: bool,
}

/// The few questions that git2 answers where it can, and the git program elsewhere.
trait Objects {
    /// The commit that `revision` names, and its subject.
    fn commit(&self, revision: &str) -> Option<(ObjectId, String)>;
    /// The full name of the ref that HEAD points to.
    fn head_ref(&self) -> Option<String>;
    /// The file at `path`, or all files below it.
    fn files(&self, commit: &ObjectId, path: &str) -> Result<Vec<TreeFile>>;
    /// Calls `each` for every blob that the repository has.
    fn read_blobs(&self, blobs: &[&ObjectId], each: &mut dyn FnMut(&ObjectId, &[u8]))
    -> Result<()>;
}

pub struct Repo {
    /// Runs git in the top folder of the work tree.
    pub git: Git,
    /// The git directory that linked work trees share.
    pub common_dir: PathBuf,
    objects: Box<dyn Objects>,
}

impl Repo {
    /// The repository around `folder`.
    pub fn discover(folder: &Path) -> Result<Self> {
        let (top, common_dir, objects): (_, _, Box<dyn Objects>) = match library::open(folder) {
            Some((top, common_dir, repository)) => (top, common_dir, Box::new(repository)),
            None => {
                let (top, common_dir) = Git::at(folder).locate()?;
                (top.clone(), common_dir, Box::new(Git::at(&top)))
            }
        };
        Ok(Self {
            git: Git::at(&top.canonicalize()?),
            common_dir: common_dir.canonicalize()?,
            objects,
        })
    }

    pub fn top(&self) -> &Path {
        self.git.folder()
    }

    /// A path that exists as typed, from the top folder; any other name as it is.
    pub fn path_from_top(&self, typed: &str) -> String {
        let path = Path::new(typed);
        // Only the folder is resolved, since the file may be a link.
        let folder = Path::new(".")
            .join(path)
            .parent()
            .and_then(|folder| folder.canonicalize().ok());
        let whole = folder
            .zip(path.file_name())
            .filter(|_| path.is_file())
            .map(|(folder, name)| folder.join(name));
        let inside = whole
            .as_ref()
            .and_then(|whole| whole.strip_prefix(self.top()).ok()?.to_str());
        inside
            .filter(|path| path.starts_with(SBATCH_FOLDER))
            .unwrap_or(typed)
            .to_owned()
    }

    /// `None` on a detached HEAD.
    pub fn branch(&self) -> Option<Branch> {
        self.objects
            .head_ref()?
            .strip_prefix("refs/heads/")?
            .parse()
            .ok()
    }

    pub fn commit(&self, revision: &str) -> Option<ObjectId> {
        self.objects.commit(revision).map(|(id, _)| id)
    }

    pub fn subject(&self, commit: &ObjectId) -> String {
        self.objects
            .commit(commit.as_str())
            .map(|(_, subject)| subject)
            .unwrap_or_default()
    }

    /// `origin/BRANCH` as of the last fetch.
    pub fn origin_commit(&self, branch: &Branch) -> Result<ObjectId, Error> {
        self.commit(&format!("refs/remotes/origin/{branch}"))
            .ok_or_else(|| network::not_on_origin(branch))
    }

    /// The `.sbatch` files at any depth below each `slurm/HOST/`.
    pub fn sbatch_files(&self, commit: &ObjectId) -> Result<Vec<SbatchFile>> {
        let mut found = Vec::new();
        for file in self
            .objects
            .files(commit, SBATCH_FOLDER)?
            .into_iter()
            .filter(|f| f.path.ends_with(b".sbatch"))
        {
            let Some(path) = str::from_utf8(&file.path)
                .ok()
                .and_then(|path| path.parse::<RepoPath>().ok())
            else {
                view::warn(format!(
                    "{} is left out: rename it in UTF-8",
                    String::from_utf8_lossy(&file.path)
                ));
                continue;
            };
            if let [_, host, _] = path.as_str().splitn(3, '/').collect::<Vec<_>>()[..]
                && let Ok(host) = host.parse::<Host>()
            {
                found.push((host, path, file.blob));
            } else if path.as_str().matches('/').count() == 1 {
                view::warn(format!(
                    "{path} is left out: it is not in a cluster's folder"
                ));
            }
        }
        let hashes = self.hash_blobs(&found.iter().map(|(_, _, blob)| blob).collect::<Vec<_>>())?;
        let file = |(host, path, blob): (Host, RepoPath, ObjectId)| {
            let missing = || {
                Error::new(ErrorKind::Git, format!("git cannot read {path}")).hint("run `git fsck`")
            };
            Ok(SbatchFile {
                sha256: hashes.get(&blob).ok_or_else(missing)?.clone(),
                host,
                path,
                blob,
            })
        };
        found.into_iter().map(file).collect()
    }

    /// The SHA-256 of those of `blobs` that the repository has.
    pub fn hash_blobs(&self, blobs: &[&ObjectId]) -> Result<HashMap<ObjectId, Sha256>> {
        let mut hashes = HashMap::new();
        self.objects.read_blobs(blobs, &mut |blob, content| {
            drop(hashes.insert(blob.clone(), Sha256::of(content)))
        })?;
        Ok(hashes)
    }

    /// The text that sbatch will read for `path` at `commit`, through any links.
    pub fn script(&self, commit: &ObjectId, path: &RepoPath) -> Result<String, Error> {
        let refuse = |why: &str, hint: &str| {
            Error::new(ErrorKind::NoFile, format!("{path} {why}")).hint(hint)
        };
        let not_in_git = || {
            refuse(
                "does not lead to a file that is in git",
                "commit the script itself, then push",
            )
        };
        let mut current = path.clone();
        for _ in 0..MOST_LINKS {
            let files = self.objects.files(commit, current.as_str())?;
            let file = files
                .iter()
                .find(|file| file.path == current.as_str().as_bytes())
                .ok_or_else(not_in_git)?;
            let mut text = None;
            self.objects.read_blobs(&[&file.blob], &mut |_, content| {
                text = (content.len() <= LARGEST_SCRIPT)
                    .then(|| String::from_utf8_lossy(content).into_owned());
            })?;
            let why = format!("is larger than {} MiB, Slurm's limit", LARGEST_SCRIPT >> 20);
            let text = text.ok_or_else(|| refuse(&why, "move its data to another file"))?;
            if !file.is_link {
                return Ok(text);
            }
            current = current.follow_link(&text).ok_or_else(not_in_git)?;
        }
        Err(not_in_git())
    }
}
