//! What a send must see to if the project is used from more than one machine.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::findings::Findings;
use crate::model::error::{Error, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::journal::claim::{Claim, Stamp};
use crate::model::names::Host;
use crate::model::run::Run;
use crate::model::run::ids::RunId;
use crate::model::run::spec::JobSpec;
use crate::remote::snapshot_download::DownloadSnapshot;
use crate::store::records::Records;
use crate::workspace::Workspace;
use crate::workspace::journals::exchange_with;

/// The targets on which another machine may have sent part of the claimed run.
pub(super) fn hosts_of_claim(records: &Records, claim: &Claim) -> Vec<Host> {
    if claim.run.is_none() {
        return Vec::new();
    }
    let bookmarks = &records.bookmarks;
    let mut hosts = records.file.targets.keys().cloned().collect_vec();
    if !bookmarks.has_other_machines() {
        hosts.retain(|host| !bookmarks.hosts.contains_key(host));
    }
    hosts
}

/// A job that ct has held on one of `hosts` must not be released if another machine has sent one in
/// its place, or is about to.
pub(super) fn claim_runs_with_holds(
    workspace: &Workspace,
    records: &mut Records,
    hosts: &BTreeSet<Host>,
) -> Result<()> {
    let runs = records.runs.outbox.runs.iter();
    let jobs = runs.flat_map(|run| run.old_jobs.all().map(move |job| (run, job)));
    let held = jobs.map(|(run, job)| (run.id.clone(), job.reference.host.clone()));
    let mut held = held.unique().collect_vec();
    held.retain(|(_, host)| hosts.contains(host));
    for (id, host) in held {
        let mut claim = Claim::of_run(&id);
        claim.stamp = Stamp::after(Stamp::default());
        let exchanged = exchange_with(workspace, records, &[host], Some(&claim))?;
        if records.bookmarks.has_other_machines() {
            claim.stamp = Stamp::after(exchanged.latest_claim);
            let targets = hosts_of_claim(records, &claim);
            exchange_with(workspace, records, &targets, Some(&claim))?;
        }
    }
    Ok(())
}

pub(super) fn warn_of_unasked(
    workspace: &Workspace,
    records: &Records,
    claim: &Claim,
    findings: &Findings,
) {
    let Some(run) = &claim.run else {
        return;
    };
    for host in hosts_of_claim(records, claim) {
        if let Some(cause) = findings.why_unasked(&host) {
            let mut warning = unasked_warning(run, &host, "it cannot be asked");
            warning.hint.clone_from(&cause.hint);
            workspace.sink.warn(&warning.quoting(&cause.message));
        }
    }
    let bookmarks = records.bookmarks.hosts.values();
    let of_others: BTreeSet<_> = bookmarks.flat_map(Bookmark::targets_of_others).collect();
    for host in of_others {
        if !records.file.targets.contains_key(host) {
            let warning = unasked_warning(run, host, "it is no target here");
            let hint = format!("`ct init . -t {host}` makes it one");
            workspace.sink.warn(&warning.hint(hint));
        }
    }
}

fn unasked_warning(run: &RunId, host: &Host, why: &str) -> Error {
    let message = format!("another machine may have sent points of {run} there, and {why}");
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
