//! The calls of one round of a survey.

use jiff::Timestamp;

use super::inquiry::{Contact, Inquiry, Revision};
use crate::model::error::{Error, Result};
use crate::model::names::{Host, Token};
use crate::model::plan::facts::Origin;
use crate::remote::Operation;
use crate::remote::survey::{SurveyAnswer, SurveyClone};
use crate::ssh::fan_out::{fan_out, side_by_side};
use crate::store::history::History;
use crate::store::records::Records;
use crate::store::upload_hosts::UploadHosts;
use crate::workspace::Workspace;
use crate::workspace::journals::{JournalAnswers, JournalReader};

/// The parts of the records that the hosts' threads share.
pub struct Surveyor<'a> {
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
    pub fn new(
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
    pub fn visit_all(
        &self,
        hosts: &[Host],
        elsewhere: &[Host],
        unread: &mut Vec<Error>,
    ) -> (JournalAnswers, Answers) {
        side_by_side(
            || self.journals.read(elsewhere, unread),
            || fan_out(hosts, |host| self.visit(host)),
        )
    }

    /// A glance leaves out the queue of a clone that is at rest, which none is if origin has moved.
    pub fn add_missing_queues(
        &mut self,
        hosts: &[Host],
        answers: Answers,
        origin: &Origin,
    ) -> Answers {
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
