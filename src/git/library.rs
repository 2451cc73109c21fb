//! Objects through git2, which starts no process.

use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ErrorCode, FileMode, ObjectType, Oid, Repository, TreeEntry};

use super::{Objects, TreeFile};
use crate::model::names::ObjectId;

/// The top folder, the common git directory and the repository; `None` where libgit2 would fail
/// or mislead: reftable, SHA-256 and partial clones.
pub fn open(folder: &Path) -> Option<(PathBuf, PathBuf, Repository)> {
    // git checked each object when it arrived, and ct reads most of them once.
    git2::opts::strict_hash_verification(false);
    let repository = Repository::discover(folder).ok()?;
    let is_partial = {
        let config = repository.config().ok()?;
        config
            .entries(Some("promisor|partialclone"))
            .ok()?
            .next()
            .is_some()
    };
    (!is_partial).then_some((
        repository.workdir()?.to_owned(),
        repository.commondir().to_owned(),
        repository,
    ))
}

fn collect(
    repository: &Repository,
    entry: &TreeEntry,
    path: Vec<u8>,
    files: &mut Vec<TreeFile>,
) -> Result<()> {
    match entry.kind() {
        Some(ObjectType::Tree) => {
            for child in &repository.find_tree(entry.id())? {
                collect(
                    repository,
                    &child,
                    [&path, b"/".as_slice(), child.name_bytes()].concat(),
                    files,
                )?;
            }
        }
        Some(ObjectType::Blob) => {
            let is_link = entry.filemode() == i32::from(FileMode::Link);
            files.push(TreeFile {
                path,
                blob: entry.id().to_string().parse()?,
                is_link,
            });
        }
        _ => {}
    }
    Ok(())
}

impl Objects for Repository {
    fn commit(&self, revision: &str) -> Option<(ObjectId, String)> {
        let commit = self.revparse_single(revision).ok()?.peel_to_commit().ok()?;
        let subject =
            String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default()).into_owned();
        Some((commit.id().to_string().parse().ok()?, subject))
    }

    fn head_ref(&self) -> Option<String> {
        Some(
            String::from_utf8_lossy(self.find_reference("HEAD").ok()?.symbolic_target_bytes()?)
                .into_owned(),
        )
    }

    fn files(&self, commit: &ObjectId, path: &str) -> Result<Vec<TreeFile>> {
        let mut files = Vec::new();
        match self
            .find_commit(Oid::from_str(commit.as_str())?)?
            .tree()?
            .get_path(Path::new(path))
        {
            Ok(entry) => collect(self, &entry, path.into(), &mut files)?,
            Err(error) if error.code() == ErrorCode::NotFound => {}
            Err(error) => return Err(error.into()),
        }
        Ok(files)
    }

    fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        each: &mut dyn FnMut(&ObjectId, &[u8]),
    ) -> Result<()> {
        let database = self.odb()?;
        for blob in blobs {
            if let Ok(object) = Oid::from_str(blob.as_str()).and_then(|id| database.read(id)) {
                each(blob, object.data());
            }
        }
        Ok(())
    }
}
