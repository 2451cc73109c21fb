//! Objects through git2, which starts no process.

use jiff::Timestamp;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use git2::{ErrorCode, FileMode, ObjectType, Oid, Repository, TreeEntry};

use super::{Commit, Location, Objects, TreeFile};
use crate::model::names::ObjectId;

/// `None` where libgit2 would fail or mislead: reftable, SHA-256 and partial clones.
pub fn open(folder: &Path) -> Option<(Location, Repository)> {
    // git checked each object when it arrived, and ct reads most of them once.
    git2::opts::strict_hash_verification(false);
    let repository = Repository::discover(folder).ok()?;
    if is_partial_clone(&repository).ok()? {
        return None;
    }
    let location = Location {
        top: repository.workdir()?.to_owned(),
        common_dir: repository.commondir().to_owned(),
    };
    Some((location, repository))
}

fn is_partial_clone(repository: &Repository) -> Result<bool> {
    let config = repository.config()?;
    let mut settings = config.entries(Some("promisor|partialclone"))?;
    Ok(settings.next().is_some())
}

fn collect_files(
    repository: &Repository,
    entry: &TreeEntry,
    path: Vec<u8>,
    files: &mut Vec<TreeFile>,
) -> Result<()> {
    match entry.kind() {
        Some(ObjectType::Tree) => {
            for child in &repository.find_tree(entry.id())? {
                let child_path = [&path, b"/".as_slice(), child.name_bytes()].concat();
                collect_files(repository, &child, child_path, files)?;
            }
        }
        Some(ObjectType::Blob) => files.push(TreeFile {
            path,
            blob: entry.id().to_string().parse()?,
            is_link: entry.filemode() == i32::from(FileMode::Link),
        }),
        _ => {}
    }
    Ok(())
}

impl Objects for Repository {
    fn commit(&self, revision: &str) -> Option<Commit> {
        let commit = self.revparse_single(revision).ok()?.peel_to_commit().ok()?;
        let subject = commit.summary_bytes().unwrap_or_default();
        Some(Commit {
            id: commit.id().to_string().parse().ok()?,
            subject: String::from_utf8_lossy(subject).into_owned(),
            made_at: Timestamp::from_second(commit.time().seconds()).unwrap_or_default(),
        })
    }

    fn head_ref(&self) -> Option<String> {
        let head = self.find_reference("HEAD").ok()?;
        Some(String::from_utf8_lossy(head.symbolic_target_bytes()?).into_owned())
    }

    fn tags(&self) -> BTreeSet<String> {
        let mut tags = BTreeSet::new();
        for tag in self
            .references_glob("refs/tags/*")
            .into_iter()
            .flatten()
            .flatten()
        {
            tags.insert(String::from_utf8_lossy(tag.name_bytes()).into_owned());
        }
        tags
    }

    fn setting(&self, key: &str) -> Option<String> {
        self.config().ok()?.get_string(key).ok()
    }

    fn files(&self, commit: &ObjectId, path: &str) -> Result<Vec<TreeFile>> {
        let tree = self.find_commit(Oid::from_str(commit.as_str())?)?.tree()?;
        let mut files = Vec::new();
        match tree.get_path(Path::new(path)) {
            Ok(entry) => collect_files(self, &entry, path.into(), &mut files)?,
            Err(error) if error.code() == ErrorCode::NotFound => {}
            Err(error) => return Err(error.into()),
        }
        Ok(files)
    }

    fn add_objects(&self, folder: &Path) -> Result<()> {
        Ok(self.odb()?.add_disk_alternate(&folder.to_string_lossy())?)
    }

    fn read_blobs(
        &self,
        blobs: &[&ObjectId],
        each: &mut dyn FnMut(&ObjectId, &[u8]),
    ) -> Result<()> {
        let database = self.odb()?;
        for blob in blobs {
            if let Ok(id) = Oid::from_str(blob.as_str())
                && let Ok(object) = database.read(id)
            {
                each(blob, object.data());
            }
        }
        Ok(())
    }
}
