//! The runs that are unfinished, and with them every attempt that is not confirmed.

use jiff::Timestamp;

use super::Run;
use super::attempt::OpenAttempt;
use super::ids::RunId;
use super::invocation::Invocation;
use super::spec::JobSpec;
use super::submission::Submission;
use crate::model::names::{Host, Token};
use crate::model::project::ledger::{FileStatus, Ledger, SbatchFile};

#[derive(Clone, Debug)]
pub struct Outbox {
    /// Names this clone's folder of receipts on each cluster.
    pub laptop: Token,
    /// The one that a command last worked on comes last.
    pub runs: Vec<Run>,
}

/// A command that did not end, and its run.
#[derive(Clone, Copy)]
pub struct Interrupted<'a> {
    pub run: &'a Run,
    pub command: &'a Invocation,
}

impl Outbox {
    pub fn empty() -> Self {
        Self {
            laptop: Token::random(),
            runs: Vec::new(),
        }
    }

    pub fn run(&self, id: &RunId) -> Option<&Run> {
        self.runs.iter().find(|run| run.id == *id)
    }

    pub fn run_mut(&mut self, id: &RunId) -> Option<&mut Run> {
        self.runs.iter_mut().find(|run| run.id == *id)
    }

    pub fn put(&mut self, run: Run) {
        self.runs.retain(|other| other.id != run.id);
        self.runs.push(run);
    }

    /// The same for a run that no command here has worked on just now.
    pub fn put_in_place(&mut self, run: Run) {
        match self.run_mut(&run.id) {
            Some(old) => *old = run,
            None => self.runs.insert(0, run),
        }
    }

    pub fn unconfirmed(&self) -> impl Iterator<Item = OpenAttempt<'_>> {
        self.runs.iter().flat_map(Run::unconfirmed)
    }

    pub fn unconfirmed_on(&self, host: &Host) -> Vec<OpenAttempt<'_>> {
        self.unconfirmed()
            .filter(|open| open.host() == host)
            .collect()
    }

    pub fn is_confirmed(&self) -> bool {
        self.unconfirmed().next().is_none()
    }

    /// What the ledger says of `file`, unless it may be on its way.
    pub fn file_status(&self, file: &SbatchFile, ledger: &Ledger) -> FileStatus {
        for OpenAttempt { spec, .. } in self.unconfirmed() {
            if spec.ledger_sha256() == Some(&file.sha256) && spec.file() == file.key {
                return FileStatus::Unknown;
            }
        }
        ledger.file_status(file)
    }

    /// Whether a job like this may be on its way.
    pub fn may_have_sent(&self, spec: &JobSpec) -> bool {
        self.unconfirmed().any(|open| open.spec.is_like(spec))
    }

    /// The newest first.
    pub fn interrupted(&self, now: Timestamp) -> Vec<Interrupted<'_>> {
        let mut all = Vec::new();
        for run in self.runs.iter().rev() {
            for command in run.interrupted(now) {
                all.push(Interrupted { run, command });
            }
        }
        all
    }

    pub fn repeated_by(&self, typed: &Invocation) -> Option<Interrupted<'_>> {
        let mut all = self.interrupted(typed.typed_at).into_iter();
        all.find(|earlier| earlier.command.is_repeated_by(typed))
    }

    pub fn mark_sent(&mut self, submissions: &[Submission]) {
        for run in &mut self.runs {
            run.mark_sent(submissions);
        }
    }

    pub fn mark_unsent(&mut self, made_no_job: impl Fn(OpenAttempt) -> bool) {
        for run in &mut self.runs {
            run.mark_unsent(&made_no_job);
        }
    }
}
