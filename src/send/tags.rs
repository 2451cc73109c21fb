//! A clone that has the commit fetches nothing, and so would miss a tag that was pushed later.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::Repo;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::plan::facts::{Origin, Survey};
use crate::workspace::Workspace;

/// The hosts that read origin themselves, and lack a tag of origin's that leads to its commit.
pub(super) fn hosts_that_lack_one(
    workspace: &Workspace,
    repo: &Repo,
    origin: &Origin,
    surveys: &BTreeMap<Host, Survey>,
) -> Result<BTreeSet<Host>> {
    let hosts_without = |tags: &BTreeSet<String>| {
        let mut hosts = BTreeSet::new();
        for (host, survey) in surveys {
            if survey.known_commits.is_none() && !tags.is_subset(&survey.position.tags) {
                hosts.insert(host.clone());
            }
        }
        hosts
    };
    // Each test costs more than the one before, and the first nearly always ends it.
    if workspace.is_read_only() || hosts_without(&repo.tags()).is_empty() {
        return Ok(BTreeSet::new());
    }
    let reachable = repo.git.tags_before(&origin.commit)?;
    if hosts_without(&reachable).is_empty() {
        return Ok(BTreeSet::new());
    }
    let pushed = repo.git.tags_on(&origin.remote, &workspace.runner.ssh)?;
    Ok(hosts_without(&(&reachable & &pushed)))
}
