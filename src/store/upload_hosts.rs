//! The clusters that could not read origin, so that no later run waits for them to try.

use std::path::PathBuf;

use super::project::Project;
use super::{Access, file};
use crate::model::names::Host;
use crate::model::project::target::{Fetch, Target};

/// An empty file for each.
#[derive(Clone)]
pub struct UploadHosts {
    folder: PathBuf,
    access: Access,
}

impl UploadHosts {
    pub fn of(project: &Project) -> Self {
        Self {
            folder: project.state_folder().join("carried"),
            access: project.access,
        }
    }

    /// Whether the host gets its commits from the laptop without trying origin.
    pub fn contains(&self, host: &Host, target: &Target) -> bool {
        match target.fetch {
            Some(fetch) => fetch == Fetch::Laptop,
            None => self.folder.join(host.as_str()).exists(),
        }
    }

    pub fn add(&self, host: &Host) {
        if self.access == Access::ReadWrite {
            file::replace_cache(&self.folder.join(host.as_str()), "");
        }
    }
}
