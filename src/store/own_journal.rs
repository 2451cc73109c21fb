//! What a project has to add to its own journal on each cluster.

use std::collections::HashSet;

use super::VERSION;
use super::journals::Journals;
use super::records::Records;
use crate::model::error::Result;
use crate::model::journal::line::{Header, JournalLine};
use crate::model::names::{Host, Sha256};
use crate::model::run::step::Step;

impl Records<'_> {
    /// For the outcomes that the sender on the cluster has not written itself.
    pub fn add_to_journal(&self, host: &Host, lines: Vec<JournalLine>) -> Result<()> {
        if !self.is_writable() || !self.bookmarks.hosts.contains_key(host) {
            return Ok(());
        }
        self.journals().enqueue(host, lines.into_iter())
    }

    pub fn journals(&self) -> Journals {
        Journals::of(self.project)
    }

    pub(super) fn origin_digest(&self) -> Option<Sha256> {
        let repo = &self.project.repo;
        let remote = repo.remote_for(&self.file.branch).ok()?;
        Some(Sha256::of(repo.git.url_of(&remote).ok()?.as_bytes()))
    }

    /// It starts with all that this machine has sent to `host` so far.
    pub(super) fn begin_journal(&self, host: &Host) -> Result<()> {
        if !self.is_writable() {
            return Ok(());
        }
        let repo = &self.project.repo;
        let head = repo.commit("HEAD");
        let header = Header {
            version: VERSION,
            project: self.file.name.clone(),
            origin: self.origin_digest(),
            first_commit: head.and_then(|head| repo.git.first_commit(&head).ok()),
            host: host.clone(),
            targets: self.file.hosts(),
        };
        let mut lines = vec![JournalLine::Header(header)];
        lines.extend(self.own_steps_on(host)?);
        self.journals().clear_queue(host)?;
        self.journals().enqueue(host, lines.into_iter())
    }

    fn own_steps_on(&self, host: &Host) -> Result<Vec<JournalLine>> {
        let is_own = |step: &Step| {
            step.spec.host == *host && !step.is_unsent() && !step.is_of_other_machine()
        };
        let mut lines = Vec::new();
        let mut in_runs = HashSet::new();
        // The history has the jobs of a run that cannot be read.
        for run in self.runs.all(&mut Vec::new()).into_iter().rev() {
            for step in run.steps.iter().filter(|step| is_own(step)) {
                in_runs.extend(step.job());
                lines.push(JournalLine::of_step(Some(&run), step.clone()));
            }
        }
        self.history.each_submission(|sent| {
            if in_runs.contains(&sent.named()) {
                return;
            }
            let step = Step::of_lone_submission(sent);
            if is_own(&step) {
                lines.push(JournalLine::of_step(None, step));
            }
        })?;
        Ok(lines)
    }
}
