//! The local repository: git2 for refs, trees and blobs; the git program for the network and the index.

mod library;
mod naming;
mod network;
mod new_files;
mod pack;
mod plumbing;
mod program;
mod scripts;
mod snapshot;
mod work_tree;

use crate::model::plan::facts::Origin;
use jiff::Timestamp;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use new_files::secrets_warning;
pub use pack::lfs_path;
pub use program::Git;
pub use snapshot::SnapshotRules;
pub use snapshot::snapshot_ref;
pub use work_tree::LargeFile;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, ObjectId, RemoteName, Sha256};

const SBATCH_FOLDER: &str = "slurm";

struct Location {
    top: PathBuf,
    common_dir: PathBuf,
}

struct Commit {
    id: ObjectId,
    subject: String,
    made_at: Timestamp,
}

struct TreeFile {
    path: Vec<u8>,
    blob: ObjectId,
    is_link: bool,
}

/// The few questions that git2 answers where it can, and the git program elsewhere.
trait Objects {
    fn commit(&self, revision: &str) -> Option<Commit>;
    /// The full name of the ref that HEAD points to.
    fn head_ref(&self) -> Option<String>;

    /// By their full names.
    fn tags(&self) -> BTreeSet<String>;

    fn setting(&self, key: &str) -> Option<String>;
    /// The file at `path`, or all files below it.
    fn files(&self, commit: &ObjectId, path: &str) -> anyhow::Result<Vec<TreeFile>>;
    /// Lets it read the objects in `folder` too.
    fn add_objects(&self, folder: &Path) -> anyhow::Result<()>;

    /// Calls `each` for every blob that the repository has.
    fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        each: &mut dyn FnMut(&ObjectId, &[u8]),
    ) -> anyhow::Result<()>;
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
        if let Some((location, repository)) = library::open(folder) {
            return Ok(Self::at(&location, Box::new(repository))?);
        }
        let location = Git::at(folder).locate()?;
        let git = Git::at(&location.top.canonicalize().map_err(anyhow::Error::from)?);
        Ok(Self {
            git: git.clone(),
            ..Self::at(&location, Box::new(git))?
        })
    }

    fn at(location: &Location, objects: Box<dyn Objects>) -> anyhow::Result<Self> {
        Ok(Self {
            git: Git::at(&location.top.canonicalize()?),
            common_dir: location.common_dir.canonicalize()?,
            objects,
        })
    }

    pub fn top(&self) -> &Path {
        self.git.folder()
    }

    /// `None` on a detached HEAD.
    pub fn branch(&self) -> Option<Branch> {
        self.objects
            .head_ref()?
            .strip_prefix("refs/heads/")?
            .parse()
            .ok()
    }

    /// For work that cannot be done on a detached HEAD.
    pub fn require_branch(&self) -> Result<Branch> {
        self.branch().ok_or_else(|| {
            Error::new(ErrorKind::Git, "HEAD is not on a branch")
                .hint("switch to one: `git switch BRANCH`")
        })
    }

    pub fn commit(&self, revision: &str) -> Option<ObjectId> {
        Some(self.objects.commit(revision)?.id)
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    pub fn tags(&self) -> BTreeSet<String> {
        self.objects.tags()
    }

    /// `origin`, or in a repository that has none the upstream of `branch` or of the branch here.
    pub fn remote_for(&self, branch: &Branch) -> Result<RemoteName> {
        if self.objects.setting("remote.origin.url").is_some() {
            return Ok(RemoteName::default());
        }
        let upstream_of = |branch: &Branch| {
            self.objects
                .setting(&format!("branch.{branch}.remote"))?
                .parse()
                .ok()
        };
        upstream_of(branch)
            .or_else(|| upstream_of(&self.branch()?))
            .ok_or_else(network::no_remote)
    }

    /// The remote's `branch` as of the last fetch.
    pub fn origin(&self, branch: &Branch) -> Result<Origin> {
        let remote = self.remote_for(branch)?;
        match self.commit(&format!("refs/remotes/{remote}/{branch}")) {
            Some(commit) => Ok(Origin {
                remote,
                branch: branch.clone(),
                commit,
                is_snapshot: false,
            }),
            None => Err(network::not_on_remote(&remote, branch)),
        }
    }

    /// For a dry run: new objects can be read, and do not stay.
    pub fn set_new_objects_aside(&self) -> Result<()> {
        Ok(self
            .objects
            .add_objects(self.git.set_new_objects_aside()?)?)
    }

    /// The SHA-256 of those of `blobs` that the repository has.
    pub fn hash_blobs(&self, blobs: &[&ObjectId]) -> Result<HashMap<ObjectId, Sha256>> {
        let mut hashes = HashMap::new();
        self.objects.read_blobs(blobs, &mut |blob, content| {
            hashes.insert(blob.clone(), Sha256::of(content));
        })?;
        Ok(hashes)
    }
}
