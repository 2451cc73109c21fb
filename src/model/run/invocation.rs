//! A command that has not ended: what was typed, and what its words meant then.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::ids::{CommandKey, PointId, SendNumber};
use crate::model::reference::NamedJob;

/// After this long, repeating an interrupted command is a new wish.
const RESUMABLE_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub key: CommandKey,
    pub typed_at: Timestamp,
    /// Its first send.
    pub since: SendNumber,
    /// The jobs that `ct rerun` was given one by one.
    pub jobs: Vec<NamedJob>,
    /// The jobs of `--after`.
    pub after: Vec<NamedJob>,
    /// It had `--again`.
    pub is_again: bool,
    /// Those that it has sent, or was about to.
    pub points: BTreeSet<PointId>,
}

impl Invocation {
    pub fn is_resumable(&self, now: Timestamp) -> bool {
        now.duration_since(self.typed_at) < RESUMABLE_FOR
    }

    /// Whether `typed` goes on with this command, and so must mean the same jobs by its words.
    pub fn is_repeated_by(&self, typed: &Self) -> bool {
        self.key == typed.key && (self.is_again || !typed.is_again)
    }

    pub fn has_any_of(&self, jobs: &[NamedJob]) -> bool {
        jobs.iter().any(|job| self.jobs.contains(job))
    }
}
