//! What a send must see to if the project is used from more than one machine.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::error::{Error, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::journal::claim::{Claim, ClaimStamp};
use crate::model::names::Host;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::spec::JobSpec;
use crate::model::words::some_of;
use crate::remote::snapshot_download::DownloadSnapshot;
use crate::store::records::Records;
use crate::workspace::Workspace;
use crate::workspace::journals::exchange_with;

/// The targets on which another machine may have sent part of a claimed run.
pub(super) fn hosts_of_claim(records: &Records, claim: &Claim) -> Vec<Host> {
    if claim.runs.is_empty() || !records.bookmarks.has_other_machines() {
        return Vec::new();
    }
    records.file.hosts()
}

/// Outside of a survey. Fails unless all that other machines have sent for the run is then known.
pub(super) fn claim_run(workspace: &Workspace, records: &mut Records, run: &RunId) -> Result<()> {
    let mut claim = Claim::of_run(run);
    let hosts = hosts_of_claim(records, &claim);
    claim.stamp = ClaimStamp::after(ClaimStamp::default());
    let mut exchanged = exchange_with(workspace, records, &hosts, Some(&claim))?;
    if exchanged.latest_claim > claim.stamp {
        claim.stamp = ClaimStamp::after(exchanged.latest_claim);
        exchanged = exchange_with(workspace, records, &hosts, Some(&claim))?;
    }
    exchanged.require_all_hosts()
}

/// `failures` are those of the hosts that could not be asked.
pub(super) fn warn_of_unasked(
    workspace: &Workspace,
    records: &Records,
    claim: &Claim,
    failures: &[&Error],
) {
    let runs = &some_of(&claim.runs);
    for host in hosts_of_claim(records, claim) {
        if let Some(cause) = failures.iter().find(|error| error.is_about(&host)) {
            let mut warning = unasked_warning(runs, &host, "it cannot be asked");
            warning.hint.clone_from(&cause.hint);
            workspace.sink.warn(&warning.quoting(&cause.message));
        }
    }
    let bookmarks = records.bookmarks.hosts.values();
    let of_others: BTreeSet<_> = bookmarks.flat_map(Bookmark::targets_of_others).collect();
    for host in of_others {
        if !claim.runs.is_empty() && !records.file.targets.contains_key(host) {
            let warning = unasked_warning(runs, host, "it is no target here");
            let hint = format!("`ct init . -t {host}` makes it one");
            workspace.sink.warn(&warning.hint(hint));
        }
    }
}

fn unasked_warning(runs: &str, host: &Host, why: &str) -> Error {
    let message = format!("another machine may have sent points of {runs} there, and {why}");
    Error::warning(message).on(host)
}

/// Gets the commits of the points that another machine has sent last. The planner says which points
/// cannot do without one that stays missing.
pub fn fetch_commits_of(workspace: &Workspace, records: &Records, run: &Run) {
    let repo = &records.project.repo;
    let points = run.points();
    let steps = points.iter().map(|point| point.newest);
    let of_others = steps.filter(|step| step.is_of_other_machine());
    for step in of_others.unique_by(|step| &step.spec.commit) {
        if repo.commit(step.spec.commit.as_str()).is_none()
            && let Err(error) = fetch_commit(workspace, records, &step.spec)
        {
            let commit = step.spec.commit.short();
            let words = format!("cannot get commit {commit}, which another machine has sent; ");
            workspace.sink.warn(&error.prefixed(&words));
        }
    }
}

/// A snapshot is only on the cluster, and builds on origin's commits.
fn fetch_commit(workspace: &Workspace, records: &Records, spec: &JobSpec) -> Result<()> {
    let repo = &records.project.repo;
    let branch = spec.branch.as_ref().unwrap_or(&records.file.branch);
    workspace.fetch_origin(repo, branch)?;
    if !spec.snapshot {
        return Ok(());
    }
    let operation = DownloadSnapshot {
        clone: records.file.clone_on(&spec.host)?,
        commit: &spec.commit,
        branch,
    };
    let pack = workspace.runner.run(&spec.host, &operation)?;
    repo.git.take_snapshot(&spec.commit, pack)
}
