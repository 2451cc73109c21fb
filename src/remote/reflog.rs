//! Where a clone has been.

use jiff::Timestamp;

use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::{Host, ObjectId};
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// With the clone's absolute path.
pub struct ReadReflog<'a>(pub &'a str);

/// Each commit with the time since which the clone had it, the newest first.
#[derive(Default)]
pub struct Reflog(Vec<(ObjectId, Timestamp)>);

impl Reflog {
    /// The commit that an unpinned job found when it started, if git's record goes back that far.
    pub fn commit_found_by(&self, job: &Job, sent: &Submission) -> Option<&ObjectId> {
        let start = job.actual_start().filter(|_| !sent.spec.pinned)?;
        let (commit, _) = self.0.iter().find(|(_, since)| *since <= start)?;
        Some(commit)
    }

    /// Each line is `COMMIT HEAD@{SECONDS ZONE}`.
    pub(super) fn parse(reply: &Reply) -> Self {
        let entry = |line: &str| {
            let (commit, rest) = line.split_once(" HEAD@{")?;
            Some((commit.parse().ok()?, slurm::time(rest.split(' ').next()?)?))
        };
        Self(
            reply
                .output("reflog")
                .unwrap_or("")
                .lines()
                .filter_map(entry)
                .collect(),
        )
    }
}

impl ReadReflog<'_> {
    pub(super) fn add_to(&self, script: &mut Script) {
        let git = format!("git --git-dir {}/.git", Word::text(self.0));
        script.line(format!(
            "section reflog {git} log -g -n 1000 --date=raw '--format=%H %gd' HEAD --"
        ));
        script.by_hand(format!("{git} reflog --date=iso"));
    }
}

impl Operation for ReadReflog<'_> {
    type Answer = Reflog;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Shell, &[]);
        self.add_to(&mut script);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Reflog> {
        Ok(Reflog::parse(reply))
    }

    fn assumed_answer(&self) -> Reflog {
        Reflog::default()
    }
}
