//! `ct targets`

use super::Done;
use super::flags::Format;
use crate::git::Git;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::facts::{Commits, Origin, Position};
use crate::model::project::target::Fetch;
use crate::remote::doctor::{CheckHealth, ExpectedClone, Health};
use crate::ssh::fan_out::{fan_out, side_by_side};
use crate::store::project_file::ProjectFile;
use crate::store::records::Records;
use crate::store::setting_sources;
use crate::store::upload_hosts::UploadHosts;
use crate::view::Ui;
use crate::view::targets::{TargetRow, TargetStatus, Targets};
use crate::workspace::{Found, Workspace};

/// Check each host: the connection, Slurm, the clone and origin
#[derive(clap::Args)]
#[command(after_help = "\
In a project this checks its targets, and elsewhere every cluster.

Examples:
  ct targets
  ct targets --json")]
pub struct Args {
    #[command(flatten)]
    pub format: Format,
}

/// What the clones are compared with.
struct Standard<'a> {
    git: &'a Git,
    origin: Origin,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let found = workspace.find_project()?;
    let records = found
        .as_ref()
        .map(|found| Records::read(&found.project))
        .transpose()?;
    let settings = records.as_ref().map(|records| &records.file);
    let hosts = hosts_to_check(workspace, settings, found.as_ref().map(|found| found.how))?;

    let upload_hosts = records
        .as_ref()
        .map(|records| UploadHosts::of(records.project));
    let expected = |host| expected_clone(settings?, upload_hosts.as_ref()?, host);
    let (standard, answers) = side_by_side(
        || {
            records
                .as_ref()
                .map(|records| fetch_standard(workspace, records))
                .transpose()
        },
        || {
            fan_out(&hosts, |host| {
                workspace.runner.run(
                    host,
                    &CheckHealth {
                        clone: expected(host),
                    },
                )
            })
        },
    );
    workspace.runner.require_real_answers()?;
    let mut errors = Vec::new();
    let standard = standard.unwrap_or_else(|error| {
        errors.push(error);
        None
    });
    let mut rows = Vec::new();
    for (host, answer) in hosts.iter().zip(answers) {
        let may_upload = settings
            .and_then(|settings| settings.targets.get(host))
            .is_some_and(|target| target.fetch != Some(Fetch::Origin));
        let answer = answer.map(|mut health| {
            health
                .errors
                .retain(|error| !may_upload || error.kind != ErrorKind::Origin);
            health
        });
        let mut row = examine(host, answer, standard.as_ref(), &mut errors);
        row.path = expected(host).map(|clone| clone.path);
        row.is_uploaded_to = may_upload
            && (row.reads_origin == Some(false)
                || expected(host).is_some_and(|clone| !clone.tries_origin));
        if let Some((records, head)) = records.as_ref().zip(row.head.as_ref()) {
            row.head_in_words = records.project.repo.describe(head);
        }
        rows.push(row);
    }
    let mut report = Targets {
        hosts: rows,
        settings: None,
    };
    if let Some(records) = &records {
        report.settings = setting_sources::list(records.project)?;
    }
    let printed = args.format.show(ui, &report, &errors);
    Ok(Done::with_errors(errors).after(printed))
}

/// In a project its targets; elsewhere the other clusters too.
fn hosts_to_check(
    workspace: &Workspace,
    settings: Option<&ProjectFile>,
    how: Option<Found>,
) -> Result<Vec<Host>> {
    let mut hosts = Vec::new();
    if let Some(settings) = settings {
        hosts.extend(settings.targets.keys().cloned());
    }
    if hosts.is_empty() || how != Some(Found::Chosen) {
        for cluster in workspace.clusters(&[])? {
            if !hosts.contains(&cluster) {
                hosts.push(cluster);
            }
        }
    }
    Ok(hosts)
}

fn expected_clone<'a>(
    settings: &'a ProjectFile,
    upload_hosts: &UploadHosts,
    host: &Host,
) -> Option<ExpectedClone<'a>> {
    let target = settings.targets.get(host)?;
    Some(ExpectedClone {
        path: &target.path,
        branch: &settings.branch,
        tries_origin: !upload_hosts.contains(host, target),
    })
}

fn fetch_standard<'a>(workspace: &Workspace, records: &'a Records) -> Result<Standard<'a>> {
    let repo = &records.project.repo;
    Ok(Standard {
        git: &repo.git,
        origin: workspace.fetch_origin(repo, &records.file.branch)?,
    })
}

/// Adds what is wrong with the host to `errors`.
fn examine<'a>(
    host: &'a Host,
    answer: Result<Health>,
    standard: Option<&Standard>,
    errors: &mut Vec<Error>,
) -> TargetRow<'a> {
    let reachable = answer.is_ok();
    let mut health = answer.unwrap_or_else(|error| Health {
        errors: vec![error],
        ..Health::default()
    });
    let position = health.position.unwrap_or_default();
    health.errors.extend(position.dirty_error(host));
    let mut status = TargetStatus::Ok;
    let mut behind = None;
    if let Some(standard) = standard
        && let Some(head) = &position.head
    {
        behind = standard.git.commits_between(head, &standard.origin.commit);
        health.errors.extend(standard.divergence(host, &position));
        if *head != standard.origin.commit {
            status = TargetStatus::Behind;
        }
    }
    if let Some(first) = health.errors.first() {
        status = TargetStatus::Failed(first.kind);
    }
    errors.extend(health.errors);
    TargetRow {
        host,
        status,
        reachable,
        slurm_version: health.slurm_version,
        path: None,
        head: position.head,
        behind,
        is_uploaded_to: false,
        head_in_words: String::new(),
        reads_origin: health.reads_origin,
    }
}

impl Standard<'_> {
    /// A clone on another branch has that branch's commits, and a run switches it.
    fn divergence(&self, host: &Host, position: &Position) -> Option<Error> {
        let is_on_branch = position.branch.as_ref() == Some(&self.origin.branch);
        if !is_on_branch
            || self
                .git
                .is_ancestor(position.head.as_ref()?, &self.origin.commit)
        {
            return None;
        }
        let error = Error::new(
            ErrorKind::Diverged,
            "the clone has commits that origin lacks",
        );
        Some(
            error
                .hint(format!("`ct sync --reset {host}` sets them aside"))
                .on(host),
        )
    }
}
