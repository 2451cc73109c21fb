//! Keeps two machines from sending the same at the same time.
//!
//! A command puts its claim on each cluster, and then reads the journals there. Its sender writes
//! each entry, and then stops if a later claim has come. So the later command knows all that the
//! earlier one will ever send. No claim has to be given back, and none makes anyone wait.

use std::fmt;

use jiff::Timestamp;

use crate::model::names::Sha256;
use crate::model::run::ids::RunId;

#[derive(Clone, Default)]
pub struct Claim {
    pub runs: Vec<RunId>,
    /// `ct run all`
    pub is_of_new_files: bool,
    pub stamp: ClaimStamp,
}

/// Orders the claims. It follows the clock, so that a new one is usually the latest at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClaimStamp(pub u64);

impl Claim {
    pub fn of_run(id: &RunId) -> Self {
        Self {
            runs: vec![id.clone()],
            ..Self::default()
        }
    }

    /// What it is about, as parts of file names.
    pub fn subjects(&self) -> Vec<String> {
        let mut subjects = Vec::new();
        for id in &self.runs {
            let digest = Sha256::of(id.to_string().as_bytes());
            subjects.push(format!("{:.16}", digest.as_str()));
        }
        if self.is_of_new_files {
            subjects.push("all".to_owned());
        }
        subjects
    }
}

impl ClaimStamp {
    /// Its random part keeps two machines that pass the same claim from getting the same.
    pub fn after(other: Self) -> Self {
        let now = u64::try_from(Timestamp::now().as_nanosecond()).unwrap_or(0);
        Self(now.max(other.0).saturating_add(fastrand::u64(1..1_000_000)))
    }
}

/// With all its digits, so that the names of claims sort as their stamps do.
impl fmt::Display for ClaimStamp {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{:020}", self.0)
    }
}
