//! Where a clone was at some time.

use jiff::Timestamp;

use super::Operation;
use crate::model::error::Result;
use crate::model::names::{Host, ObjectId};
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

/// `None` if git's record does not go back that far.
pub struct CommitAt<'a> {
    /// Absolute.
    pub folder: &'a str,
    pub time: Timestamp,
}

impl Operation for CommitAt<'_> {
    type Answer = Option<ObjectId>;

    fn script(&self) -> Script {
        let revision = Word::text(format!("HEAD@{{{}}}", self.time.as_second()));
        let command = format!(
            "git --git-dir {}/.git rev-parse --verify {revision}",
            Word::text(self.folder)
        );
        let mut script = Script::new(Needs::Shell, &[]);
        script.line(format!("section commit {command}"));
        script.by_hand(command);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Option<ObjectId>> {
        let section = reply.section("commit")?;
        // For too early a time, git warns and gives its oldest entry.
        if !section.stderr.is_empty() {
            return Ok(None);
        }
        Ok(section.output.trim().parse().ok())
    }

    fn assumed_answer(&self) -> Option<ObjectId> {
        None
    }
}
