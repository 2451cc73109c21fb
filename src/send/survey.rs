//! Looks at each clone, while origin is fetched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;

use super::findings::Findings;
use super::tags;
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, Host, Token};
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::{Facts, Origin, Survey};
use crate::model::project::ledger::SbatchFile;
use crate::remote::Operation;
use crate::remote::survey::SurveyClone;
use crate::ssh::fan_out::{fan_out, side_by_side};
use crate::store::history::History;
use crate::store::project_file::ProjectFile;
use crate::store::records::Records;
use crate::store::upload_hosts::UploadHosts;
use crate::workspace::Workspace;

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
    fn resolve(&self, workspace: &Workspace, repo: &Repo) -> Result<Origin> {
        match self {
            Self::TipOf(branch) => workspace.fetch_origin(repo, branch),
            Self::WorkTree(branch) => workspace.snapshot(repo, branch),
            Self::Known(origin) => Ok(origin.clone()),
        }
    }

    fn is_snapshot(&self) -> bool {
        match self {
            Self::TipOf(_) => false,
            Self::WorkTree(_) => true,
            Self::Known(origin) => origin.is_snapshot,
        }
    }
}

pub struct Surveyed {
    pub origin: Origin,
    /// One for each host that answered, or is assumed to have.
    pub surveys: BTreeMap<Host, Survey>,
    /// When the hosts were asked.
    pub(super) taken_at: Instant,
    pub(super) lacking_tags: BTreeSet<Host>,
    pub findings: Findings,
}

impl Surveyed {
    /// All that has gone wrong before anything is sent.
    pub fn errors_with(&self, plan: &Plan) -> Vec<Error> {
        let errors = self.findings.errors.iter().chain(&plan.errors);
        errors
            .unique_by(|error| error.to_string())
            .cloned()
            .collect()
    }

    /// Whether the host answered, and its clone was not yet origin's commit on the branch.
    pub fn was_behind(&self, host: &Host) -> bool {
        self.surveys
            .get(host)
            .is_some_and(|survey| !survey.position.is_at(&self.origin))
    }

    /// `files` are those of origin's commit.
    pub fn facts<'a>(&'a self, records: &'a Records, files: &'a [SbatchFile]) -> Facts<'a> {
        Facts {
            origin: &self.origin,
            files,
            commits: &records.project.repo,
            surveys: &self.surveys,
            targets: &records.file.targets,
            ledger: records.file.ledger.as_ref(),
            outbox: &records.runs.outbox,
            states: &self.findings.states,
            pin_setting: records.file.pin,
        }
    }
}

/// `findings` are what the command has learnt so far.
pub fn survey(
    workspace: &Workspace,
    records: &mut Records,
    hosts: &[Host],
    revision: &Revision,
    contact: Contact,
    mut findings: Findings,
) -> Result<Surveyed> {
    if contact != Contact::Assume || !records.is_writable() {
        findings.catch_up(workspace, records, &hosts.iter().cloned().collect())?;
    }
    let repo = &records.project.repo;
    let at_rest = match (contact, revision) {
        (Contact::Glance, Revision::TipOf(branch)) => repo.origin(branch).ok(),
        _ => None,
    };
    let mut surveyor = Surveyor {
        at_rest,
        workspace,
        contact,
        file: &records.file,
        history: &records.history,
        laptop: &records.runs.outbox.laptop,
        upload_hosts: UploadHosts::of(records.project),
        is_of_snapshot: revision.is_snapshot(),
        may_write: records.is_writable(),
    };
    let mut hosts = hosts.to_vec();
    hosts.retain(|host| !findings.silent_hosts.contains(host));
    let taken_at = Instant::now();
    let (origin, mut answers) = side_by_side(
        || revision.resolve(workspace, repo),
        || fan_out(&hosts, |host| surveyor.visit(host)),
    );
    interrupt::check()?;
    let origin = origin?;
    if surveyor
        .at_rest
        .take()
        .is_some_and(|known| known.commit != origin.commit)
    {
        let lacks_queue =
            |answer: &Result<Survey>| answer.as_ref().is_ok_and(|survey| survey.queue.is_err());
        answers = fan_out(hosts.iter().zip(answers), |(host, answer)| {
            if lacks_queue(&answer) {
                surveyor.visit(host)
            } else {
                answer
            }
        });
    }
    let mut surveys = BTreeMap::new();
    for (host, answer) in hosts.into_iter().zip(answers) {
        match answer {
            Ok(survey) => drop(surveys.insert(host, survey)),
            Err(error) => findings.note_silence([error]),
        }
    }
    let mut lacking_tags = BTreeSet::new();
    if contact != Contact::Assume {
        lacking_tags = tags::hosts_that_lack_one(workspace, repo, &origin, &surveys)?;
    }
    Ok(Surveyed {
        origin,
        taken_at,
        lacking_tags,
        surveys,
        findings,
    })
}

/// The parts of the records that the hosts' threads share.
struct Surveyor<'a> {
    workspace: &'a Workspace,
    contact: Contact,
    file: &'a ProjectFile,
    history: &'a History,
    laptop: &'a Token,
    upload_hosts: UploadHosts,
    is_of_snapshot: bool,
    may_write: bool,
    /// Origin as it was last fetched.
    at_rest: Option<Origin>,
}

impl Surveyor<'_> {
    fn visit(&self, host: &Host) -> Result<Survey> {
        let operation = self.operation(host)?;
        if self.contact == Contact::Assume {
            return Ok(operation.assumed_answer());
        }
        let _progress = self.workspace.sink.progress(host, "looking at the clone");
        self.workspace.runner.run(host, &operation)
    }

    fn operation(&self, host: &Host) -> Result<SurveyClone<'_>> {
        let now = Timestamp::now();
        let target = self.file.settings_for(host)?;
        let elsewhere = self.history.on_named_clusters(host)?;
        let recent = elsewhere.iter().filter(|sent| sent.may_be_live(now));
        let is_uploaded_to = self.upload_hosts.contains(host, target);
        Ok(SurveyClone {
            host: host.clone(),
            laptop: self.laptop,
            path: &target.path,
            at_rest: self.at_rest.as_ref(),
            may_write: self.may_write,
            lists_commits: self.is_of_snapshot || is_uploaded_to,
            clusters: recent.filter_map(|sent| sent.key().cluster).collect(),
        })
    }
}
