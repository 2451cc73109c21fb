//! Sends steps that are due, for a command that has sent its plan and goes on looking after its run.

use super::findings::Findings;
use super::inquiry::{Contact, Inquiry, Revision};
use super::outcome::Stopped;
use super::survey::survey;
use super::{end, send};
use crate::model::delivery::judge::Accepted;
use crate::model::error::{Error, Result};
use crate::model::journal::claim::Claim;
use crate::model::names::Host;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Origin;
use crate::model::plan::planner;
use crate::model::plan::request::{JobSettings, Request, RerunWork, Work};
use crate::model::plan::select::Policy;
use crate::model::run::Run;
use crate::store::records::Records;
use crate::store::runs::Runs;
use crate::workspace::Workspace;

pub type OnSent<'a> = &'a (dyn Fn(&[Accepted]) -> Result<()> + Sync);

#[derive(Clone, Copy)]
pub struct DueSender<'a> {
    pub workspace: &'a Workspace,
    /// As the first send had them.
    pub plan: &'a Plan,
    pub origin: &'a Origin,
    pub on_sent: OnSent<'a>,
}

/// What came of one try to send.
pub(super) struct Round {
    pub jobs: Vec<Accepted>,
    pub errors: Vec<Error>,
    pub stopped: Vec<Stopped>,
    /// Each step has had its turn.
    pub is_finished: bool,
}

impl DueSender<'_> {
    pub fn stored_run(&self) -> Result<Run> {
        self.load(&Runs::of(&self.workspace.project()?)?)
    }

    /// Holds the lock only for this long. `policy_for` gets the run as it is by then.
    pub(super) fn send(
        &self,
        hosts: &[Host],
        mut findings: Findings,
        policy_for: impl FnOnce(&Run) -> Policy,
    ) -> Result<Round> {
        let workspace = self.workspace;
        let project = workspace.project()?;
        let records = &mut Records::lock(&project)?;
        let in_doubt = self.load(&records.runs)?.hosts_in_doubt();
        findings.catch_up(workspace, records, &in_doubt)?;
        // Another command may have given the steps a later commit, which it has fetched.
        let origin = project.repo.origin(&self.origin.branch);
        let revision = Revision::Known(origin.unwrap_or_else(|_| self.origin.clone()));
        let inquiry = Inquiry {
            hosts,
            revision: &revision,
            contact: Contact::Survey,
            claim: Claim {
                is_of_new_files: self.plan.is_of_new_files,
                ..Claim::of_run(&self.plan.run.id)
            },
        };
        let mut surveyed = survey(workspace, records, inquiry, findings)?;

        let run = self.load(&records.runs)?;
        let policy = policy_for(&run);
        surveyed
            .findings
            .look_at_jobs(workspace, records, &run, &policy)?;
        let request = Request {
            run,
            command: None,
            policy,
            work: Work::Steps(RerunWork::default()),
            settings: JobSettings {
                allows_dirty: self.plan.allows_dirty,
                is_balanced: self.plan.is_balanced,
                ..JobSettings::default()
            },
        };
        let plan = planner::plan(&request, &surveyed.facts(records, &[]))?;
        let outcome = send(workspace, records, &surveyed, &plan)?;

        let mut errors = [surveyed.errors_with(&plan), outcome.errors()].concat();
        let jobs = [&surveyed.findings.recovered[..], &outcome.jobs].concat();
        errors.extend((self.on_sent)(&jobs).err());
        errors.extend(end(records, &plan, false).err());
        Ok(Round {
            jobs,
            errors,
            stopped: outcome.stopped(&surveyed),
            is_finished: outcome.is_finished_but_for(&[]),
        })
    }

    fn load(&self, runs: &Runs) -> Result<Run> {
        runs.load_or_new(self.plan.run.id.clone())
    }
}
