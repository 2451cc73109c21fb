//! Looks at each clone, while origin is fetched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use itertools::Itertools;

use super::findings::Findings;
use super::inquiry::{Contact, Inquiry, Revision};
use super::surveyor::Surveyor;
use super::{other_machines, tags};
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::journal::claim::{Claim, ClaimStamp};
use crate::model::names::Host;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::{Facts, Origin, Survey};
use crate::model::project::ledger::SbatchFile;
use crate::remote::survey::SurveyAnswer;
use crate::ssh::fan_out::side_by_side;
use crate::store::records::Records;
use crate::workspace::Workspace;
use crate::workspace::journals::{JournalAnswers, exchange};

/// Only another machine's work calls for more than one.
const MOST_ROUNDS: usize = 3;

pub struct Surveyed {
    pub origin: Origin,
    /// One for each host that answered, or is assumed to have.
    pub surveys: BTreeMap<Host, Survey>,
    /// When the hosts were asked.
    pub(super) taken_at: Instant,
    pub(super) lacking_tags: BTreeSet<Host>,
    pub(super) claim: Claim,
    /// Another machine has added to a claimed run, so what was read of it before is out of date.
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
    records.runs_learnt_of.clear();
    let mut rounds = SurveyRounds {
        workspace,
        inquiry,
        findings,
        latest_claim: ClaimStamp::default(),
        known_origin: None,
    };
    let mut round = rounds.next(records)?;
    for _ in 1..MOST_ROUNDS {
        if round.is_out_of_date {
            round = rounds.next(records)?;
        }
    }
    let SurveyRounds {
        inquiry, findings, ..
    } = rounds;
    let mut lacking_tags = BTreeSet::new();
    if inquiry.contact != Contact::Assume {
        other_machines::warn_of_unasked(
            workspace,
            records,
            &inquiry.claim,
            &findings.failed_calls(),
        );
        let repo = &records.project.repo;
        lacking_tags = tags::hosts_that_lack_one(workspace, repo, &round.origin, &round.surveys)?;
    }
    Ok(Surveyed {
        origin: round.origin,
        surveys: round.surveys,
        taken_at: round.taken_at,
        lacking_tags,
        has_run_changed: inquiry
            .claim
            .runs
            .iter()
            .any(|id| records.runs_learnt_of.contains(id)),
        claim: inquiry.claim,
        findings,
    })
}

struct SurveyRounds<'a> {
    workspace: &'a Workspace,
    inquiry: Inquiry<'a>,
    findings: Findings,
    latest_claim: ClaimStamp,
    known_origin: Option<Revision>,
}

/// One call to each host.
struct SurveyRound {
    origin: Origin,
    surveys: BTreeMap<Host, Survey>,
    taken_at: Instant,
    /// It has met a later claim, a job on its way, a machine that was not known, or a clone that has
    /// failed before its journals were read.
    is_out_of_date: bool,
}

impl SurveyRounds<'_> {
    fn next(&mut self, records: &mut Records) -> Result<SurveyRound> {
        let hosts = self.inquiry.hosts.iter().cloned().collect();
        if self.inquiry.contact != Contact::Assume || !records.is_writable() {
            self.findings.catch_up(self.workspace, records, &hosts)?;
        }
        self.inquiry.claim.stamp = ClaimStamp::after(self.latest_claim);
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
        self.findings.claimed_runs.clone_from(&claim.runs);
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
        let failed = self.findings.failed_calls();
        hosts.retain(|host| {
            let is_surveyed =
                self.inquiry.hosts.contains(host) && !self.findings.silent_hosts.contains(host);
            self.inquiry.contact != Contact::Assume
                && !is_surveyed
                && !failed.iter().any(|error| error.is_about(host))
        });
        hosts
    }

    fn ask(
        &mut self,
        records: &Records,
        elsewhere: &[Host],
    ) -> Result<(SurveyRound, JournalAnswers)> {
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
        let round = SurveyRound {
            origin,
            surveys,
            taken_at,
            is_out_of_date: false,
        };
        Ok((round, readings))
    }
}
