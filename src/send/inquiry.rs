//! What a command wants a survey to find out.

use crate::git::Repo;
use crate::model::error::Result;
use crate::model::journal::claim::Claim;
use crate::model::names::{Branch, Host};
use crate::model::plan::facts::Origin;
use crate::workspace::Workspace;

pub struct Inquiry<'a> {
    pub hosts: &'a [Host],
    pub revision: &'a Revision,
    pub contact: Contact,
    /// What it may send, so that no other machine does meanwhile.
    pub claim: Claim,
}

/// How much of the clusters a command looks at before it plans.
#[derive(Clone, Copy, PartialEq)]
pub enum Contact {
    /// No host is asked, and each gets the survey of a clone on which all is well.
    Assume,
    Survey,
    /// For a command that sends no job, and so needs the queue only where a clone will change.
    Glance,
}

/// The code that a command is about.
pub enum Revision {
    TipOf(Branch),
    /// `--wip`, with the project's branch.
    WorkTree(Branch),
    /// As it was found earlier.
    Known(Origin),
}

impl Revision {
    pub(super) fn resolve(&self, workspace: &Workspace, repo: &Repo) -> Result<Origin> {
        match self {
            Self::TipOf(branch) => workspace.fetch_origin(repo, branch),
            Self::WorkTree(branch) => workspace.snapshot(repo, branch),
            Self::Known(origin) => Ok(origin.clone()),
        }
    }

    pub(super) fn is_snapshot(&self) -> bool {
        match self {
            Self::TipOf(_) => false,
            Self::WorkTree(_) => true,
            Self::Known(origin) => origin.is_snapshot,
        }
    }
}
