//! Looks at each clone, while origin is fetched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use itertools::Itertools;
use jiff::Timestamp;

use super::findings::Findings;
use super::{other_machines, tags};
use crate::git::Repo;
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::journal::claim::{Claim, Stamp};
use crate::model::names::{Branch, Host, Token};
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::{Facts, Origin, Survey};
use crate::model::project::ledger::SbatchFile;
use crate::remote::Operation;
use crate::remote::survey::{SurveyAnswer, SurveyClone};
use crate::ssh::fan_out::{fan_out, side_by_side};
use crate::store::history::History;
use crate::store::records::Records;
use crate::store::upload_hosts::UploadHosts;
use crate::workspace::Workspace;
use crate::workspace::journals::{JournalReader, Readings, exchange};

/// Only another machine's work calls for more than one.
const MOST_ROUNDS: usize = 3;

/// What a command wants to know before it plans.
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
    pub(super) claim: Claim,
    /// Another machine has added to the claimed run, so what was read of it before is out of date.
    pub has_run_changed: bool,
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
    inquiry: Inquiry,
    findings: Findings,
) -> Result<Surveyed> {
    let mut rounds = Rounds {
        workspace,
        inquiry,
        findings,
        latest_claim: Stamp::default(),
        known_origin: None,
        has_run_changed: false,
    };
    let mut round = rounds.next(records)?;
    for _ in 1..MOST_ROUNDS {
        if round.is_out_of_date {
            round = rounds.next(records)?;
        }
    }
    let Rounds {
        inquiry, findings, ..
    } = rounds;
    let mut lacking_tags = BTreeSet::new();
    if inquiry.contact != Contact::Assume {
        other_machines::warn_of_unasked(workspace, records, &inquiry.claim, &findings);
        let repo = &records.project.repo;
        lacking_tags = tags::hosts_that_lack_one(workspace, repo, &round.origin, &round.surveys)?;
    }
    Ok(Surveyed {
        origin: round.origin,
        surveys: round.surveys,
        taken_at: round.taken_at,
        lacking_tags,
        claim: inquiry.claim,
        has_run_changed: rounds.has_run_changed,
        findings,
    })
}

struct Rounds<'a> {
    workspace: &'a Workspace,
    inquiry: Inquiry<'a>,
    findings: Findings,
    latest_claim: Stamp,
    known_origin: Option<Revision>,
    has_run_changed: bool,
}

/// One call to each host.
struct Round {
    origin: Origin,
    surveys: BTreeMap<Host, Survey>,
    taken_at: Instant,
    /// It has met a later claim, a job on its way, or a machine that was not known.
    is_out_of_date: bool,
}

impl Rounds<'_> {
    fn next(&mut self, records: &mut Records) -> Result<Round> {
        let hosts = self.inquiry.hosts.iter().cloned().collect();
        if self.inquiry.contact != Contact::Assume || !records.is_writable() {
            self.findings.catch_up(self.workspace, records, &hosts)?;
        }
        self.inquiry.claim.stamp = Stamp::after(self.latest_claim);
        let elsewhere = self.other_hosts(records);
        let (mut round, readings) = self.ask(records, &elsewhere)?;
        self.known_origin = Some(Revision::Known(round.origin.clone()));

        let exchanged = exchange(self.workspace, records, readings)?;
        for error in exchanged.errors {
            let is_surveyed = hosts.iter().any(|host| error.is_about(host));
            round.surveys.retain(|host, _| !error.is_about(host));
            if is_surveyed {
                self.findings.note_silence([error]);
            } else {
                self.findings.unread_journals.push(error);
            }
        }
        let claim = &self.inquiry.claim;
        self.has_run_changed |= claim.run.iter().any(|id| exchanged.runs.contains(id));
        self.latest_claim = exchanged.latest_claim;
        self.findings.check_again(&exchanged.hosts_in_doubt);
        let is_new = |host: &Host| !elsewhere.contains(host);
        round.is_out_of_date = exchanged.latest_claim > claim.stamp
            || !exchanged.hosts_in_doubt.is_disjoint(&hosts)
            || self.other_hosts(records).iter().any(is_new);
        round.is_out_of_date &= records.is_writable();
        Ok(round)
    }

    /// Those that get no survey, and may have part of the run.
    fn other_hosts(&self, records: &Records) -> Vec<Host> {
        let mut hosts = other_machines::hosts_of_claim(records, &self.inquiry.claim);
        hosts.retain(|host| {
            self.inquiry.contact != Contact::Assume
                && !self.inquiry.hosts.contains(host)
                && self.findings.why_unasked(host).is_none()
        });
        hosts
    }

    fn ask(&mut self, records: &Records, elsewhere: &[Host]) -> Result<(Round, Readings)> {
        let repo = &records.project.repo;
        let revision = self.known_origin.as_ref().unwrap_or(self.inquiry.revision);
        let mut surveyor = Surveyor::new(self.workspace, records, &self.inquiry, revision);
        let mut hosts = self.inquiry.hosts.to_vec();
        hosts.retain(|host| !self.findings.silent_hosts.contains(host));
        let unread = &mut self.findings.unread_journals;
        let taken_at = Instant::now();
        let (origin, (mut readings, answers)) = side_by_side(
            || revision.resolve(self.workspace, repo),
            || surveyor.visit_all(&hosts, elsewhere, unread),
        );
        interrupt::check()?;
        let origin = origin?;
        let answers = surveyor.add_missing_queues(&hosts, answers, &origin);
        let mut surveys = BTreeMap::new();
        for (host, answer) in hosts.into_iter().zip(answers) {
            match answer {
                Ok(SurveyAnswer { survey, journals }) => {
                    readings.extend(journals.map(|reading| (host.clone(), reading)));
                    surveys.insert(host, survey);
                }
                Err(error) => self.findings.note_silence([error]),
            }
        }
        let round = Round {
            origin,
            surveys,
            taken_at,
            is_out_of_date: false,
        };
        Ok((round, readings))
    }
}

/// The parts of the records that the hosts' threads share.
struct Surveyor<'a> {
    workspace: &'a Workspace,
    contact: Contact,
    journals: JournalReader<'a>,
    history: &'a History,
    laptop: &'a Token,
    upload_hosts: UploadHosts,
    is_of_snapshot: bool,
    may_write: bool,
    /// Origin as it was last fetched.
    at_rest: Option<Origin>,
}

type Answers = Vec<Result<SurveyAnswer>>;

impl<'a> Surveyor<'a> {
    fn new(
        workspace: &'a Workspace,
        records: &'a Records,
        inquiry: &'a Inquiry,
        revision: &Revision,
    ) -> Self {
        let at_rest = match (inquiry.contact, revision) {
            (Contact::Glance, Revision::TipOf(branch)) => records.project.repo.origin(branch).ok(),
            _ => None,
        };
        Self {
            workspace,
            contact: inquiry.contact,
            journals: JournalReader {
                claim: records.is_writable().then_some(&inquiry.claim),
                ..JournalReader::new(workspace, records)
            },
            history: &records.history,
            laptop: &records.runs.outbox.laptop,
            upload_hosts: UploadHosts::of(records.project),
            is_of_snapshot: revision.is_snapshot(),
            may_write: records.is_writable(),
            at_rest,
        }
    }

    /// Of the hosts `elsewhere` only the journals are read, and one that fails adds to `unread`.
    fn visit_all(
        &self,
        hosts: &[Host],
        elsewhere: &[Host],
        unread: &mut Vec<Error>,
    ) -> (Readings, Answers) {
        side_by_side(
            || self.journals.read(elsewhere, unread),
            || fan_out(hosts, |host| self.visit(host)),
        )
    }

    /// A glance leaves out the queue of a clone that is at rest, which none is if origin has moved.
    fn add_missing_queues(&mut self, hosts: &[Host], answers: Answers, origin: &Origin) -> Answers {
        let at_rest = self.at_rest.take();
        if at_rest.is_none_or(|known| known.commit == origin.commit) {
            return answers;
        }
        fan_out(hosts.iter().zip(answers), |(host, answer)| match &answer {
            Ok(answer) if answer.survey.queue.is_err() => self.visit(host),
            _ => answer,
        })
    }

    fn visit(&self, host: &Host) -> Result<SurveyAnswer> {
        let operation = self.operation(host)?;
        if self.contact == Contact::Assume {
            return Ok(operation.assumed_answer());
        }
        let _progress = self.workspace.sink.progress(host, "looking at the clone");
        self.workspace.runner.run(host, &operation)
    }

    fn operation(&self, host: &Host) -> Result<SurveyClone<'_>> {
        let now = Timestamp::now();
        let target = self.journals.file.settings_for(host)?;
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
            journals: self.journals.query(host),
        })
    }
}
