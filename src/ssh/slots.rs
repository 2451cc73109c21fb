//! Bounds how many calls run at once, since each holds pipes and macOS allows 256 open files.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Resource, getrlimit};

use crate::interrupt;
use crate::model::error::Result;

const FILES_A_CALL: u64 = 8;
const FILES_FOR_THE_REST: u64 = 64;

static TAKEN: AtomicU64 = AtomicU64::new(0);

/// The right to run one ssh, until it is dropped.
pub struct Slot(());

impl Slot {
    pub fn wait_for_one() -> Result<Self> {
        loop {
            if let Some(slot) = Self::take_below(most_slots()) {
                return Ok(slot);
            }
            interrupt::sleep(interrupt::TICK / 5)?;
        }
    }

    /// For a session that only saves time, and so must leave room for the calls.
    pub fn spare() -> Option<Self> {
        Self::take_below(most_slots() / 2)
    }

    fn take_below(most: u64) -> Option<Self> {
        let others = TAKEN.fetch_add(1, Ordering::SeqCst);
        let slot = Self(());
        if others < most { Some(slot) } else { None }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1, Ordering::SeqCst);
    }
}

fn most_slots() -> u64 {
    let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (files.saturating_sub(FILES_FOR_THE_REST) / FILES_A_CALL).max(1)
}
