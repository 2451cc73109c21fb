//! The start of a run: settles what earlier runs left open and looks at each clone, while origin is fetched.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::recover::{judge_for, recover};
use super::settle;
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, Host};
use crate::model::plan::attempt::unknown_error;
use crate::model::plan::facts::{Facts, Origin, Survey};
use crate::model::plan::judge::{Accepted, Fate, Fates};
use crate::model::plan::ledger::SbatchFile;
use crate::model::plan::outbox::Outbox;
use crate::model::plan::planner::Plan;
use crate::model::plan::submission::Submission;
use crate::remote::Operation;
use crate::remote::survey::SurveyClone;
use crate::ssh::Patience;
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
}

/// The code that a command is about.
pub enum Revision {
    TipOf(Branch),
    /// `--wip`, with the project's branch.
    WorkTree(Branch),
    /// As an earlier survey found it.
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

    /// What [`Self::resolve`] will find, unless someone else has pushed.
    fn expected(&self, repo: &Repo) -> Option<Origin> {
        match self {
            Self::TipOf(branch) => repo.origin(branch).ok(),
            Self::WorkTree(_) | Self::Known(_) => None,
        }
    }

    fn is_snapshot(&self) -> bool {
        matches!(
            self,
            Self::WorkTree(_)
                | Self::Known(Origin {
                    is_snapshot: true,
                    ..
                })
        )
    }
}

pub struct Surveyed {
    pub origin: Origin,
    /// All that were asked.
    pub hosts: Vec<Host>,
    /// One for each host that answered, or is assumed to have.
    pub surveys: BTreeMap<Host, Survey>,
    /// Jobs that an earlier run had sent without learning of it.
    pub recovered: Vec<Accepted>,
    pub errors: Vec<Error>,
    resumed_jobs: Vec<Submission>,
}

impl Surveyed {
    /// All that has gone wrong before anything is sent.
    pub fn errors_with(&self, plan: &Plan) -> Vec<Error> {
        [&self.errors[..], &plan.errors].concat()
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
            outbox: &records.outbox,
            resumed_jobs: &self.resumed_jobs,
            pins_by_default: records.file.pin,
            now: Timestamp::now(),
        }
    }
}

pub fn survey(
    workspace: &Workspace,
    records: &mut Records,
    hosts: &[Host],
    revision: &Revision,
    contact: Contact,
) -> Result<Surveyed> {
    let surveyor = Surveyor {
        workspace,
        contact,
        file: &records.file,
        history: &records.history,
        outbox: &records.outbox,
        upload_hosts: UploadHosts::of(records.project),
        is_of_snapshot: revision.is_snapshot(),
        can_settle: records.is_writable(),
        expected: revision.expected(&records.project.repo),
    };
    let (origin, visits) = side_by_side(
        || revision.resolve(workspace, &records.project.repo),
        || fan_out(hosts, |host| surveyor.visit(host)),
    );
    // What recovery learnt can be learnt again, so stopping here loses nothing.
    interrupt::check()?;
    let mut surveyed = Surveyed {
        origin: origin?,
        hosts: hosts.to_vec(),
        surveys: BTreeMap::new(),
        recovered: Vec::new(),
        errors: Vec::new(),
        resumed_jobs: Vec::new(),
    };
    let mut fates = Fates::new();
    for (host, visit) in hosts.iter().zip(visits) {
        match visit.survey {
            Ok(survey) => {
                surveyed.surveys.insert(host.clone(), survey);
            }
            Err(error) => surveyed.errors.push(error),
        }
        fates.extend(visit.fates);
    }
    settle_recovered(records, &fates, &mut surveyed)?;
    surveyed.resumed_jobs = records.resumed_jobs_in_lanes()?;
    for error in hosts
        .iter()
        .filter_map(|host| still_unknown(&records.outbox, host, &fates))
    {
        // A command that may not settle them has not failed to.
        if records.is_writable() {
            surveyed.errors.push(error);
        } else {
            workspace.sink.warn(&error);
        }
    }
    Ok(surveyed)
}

fn settle_recovered(records: &mut Records, fates: &Fates, surveyed: &mut Surveyed) -> Result<()> {
    if fates.is_empty() {
        return Ok(());
    }
    for open in records.outbox.unconfirmed() {
        if let Some(Fate::Submitted(accepted)) = fates.get(open.token()) {
            surveyed
                .errors
                .extend(accepted.still_held_error(open.attempt));
            surveyed.recovered.push((**accepted).clone());
        }
    }
    settle(records, std::iter::once(fates))?;
    records.save_outbox()
}

fn still_unknown(outbox: &Outbox, host: &Host, fates: &Fates) -> Option<Error> {
    let unknown = outbox.unconfirmed_on(host);
    let why = unknown
        .iter()
        .find_map(|open| match fates.get(open.token()) {
            Some(Fate::Unknown(why)) => Some(why.as_str()),
            _ => None,
        });
    unknown_error(&unknown, why.unwrap_or(""))
}

/// The parts of the records that the hosts' threads share.
struct Surveyor<'a> {
    workspace: &'a Workspace,
    contact: Contact,
    file: &'a ProjectFile,
    history: &'a History,
    outbox: &'a Outbox,
    upload_hosts: UploadHosts,
    is_of_snapshot: bool,
    /// Recovery writes on the cluster, which is of no use if its result cannot be saved.
    can_settle: bool,
    expected: Option<Origin>,
}

struct Visit {
    survey: Result<Survey>,
    /// Of earlier runs' attempts. Some may be known even if the survey failed.
    fates: Fates,
}

impl Surveyor<'_> {
    fn visit(&self, host: &Host) -> Visit {
        let mut fates = Fates::new();
        let survey = match self.contact {
            Contact::Assume => self.operation(host).map(|survey| survey.assumed_answer()),
            Contact::Survey => self.look(host, &mut fates),
        };
        Visit { survey, fates }
    }

    fn look(&self, host: &Host, fates: &mut Fates) -> Result<Survey> {
        let _progress = self.workspace.sink.progress(host, "looking at the clone");
        let runner = &self.workspace.runner;
        let unconfirmed = self.outbox.unconfirmed_on(host);
        if self.can_settle && !unconfirmed.is_empty() {
            let mut judge = judge_for(self.history, host)?;
            recover(
                runner,
                &self.outbox.laptop,
                &unconfirmed,
                Patience::Usual,
                &mut judge,
                fates,
            )?;
        }
        runner.run(host, &self.operation(host)?)
    }

    fn operation(&self, host: &Host) -> Result<SurveyClone<'_>> {
        let now = Timestamp::now();
        let target = self.file.settings_for(host)?;
        let elsewhere = self.history.on_named_clusters(host)?;
        let recent = elsewhere.iter().filter(|sent| sent.may_be_live(now));
        let is_uploaded_to = self.upload_hosts.contains(host, target);
        let may_fetch = self.can_settle && !is_uploaded_to;
        Ok(SurveyClone {
            host: host.clone(),
            laptop: &self.outbox.laptop,
            path: &target.path,
            lists_commits: self.is_of_snapshot || is_uploaded_to,
            expected: self.expected.as_ref().filter(|_| may_fetch),
            clusters: recent.filter_map(|sent| sent.key().cluster).collect(),
        })
    }
}
