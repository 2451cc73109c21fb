//! Counts what the sequences have met.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::generate::{FLAGS_OF_POINTS, GROW_FLAGS, RERUN_FLAGS, RUN_FLAGS};
use crate::line::{GROW, Line};
use crate::site::Fault;

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    pub sequences: usize,
    pub with_two_machines: usize,
    commands: usize,
    jobs: usize,
    faults: BTreeMap<String, usize>,
    /// As `run max wait`: two flags in one command.
    pairs: BTreeSet<String>,
    /// The same, for commands that sent a job.
    pairs_that_sent: BTreeSet<String>,
    /// The report of each sequence that broke a promise.
    pub failures: Vec<String>,
}

pub fn drawn_flags(verb: &str) -> Vec<&'static str> {
    match verb {
        "run" => RUN_FLAGS
            .iter()
            .map(|(name, _)| *name)
            .chain(FLAGS_OF_POINTS)
            .collect(),
        "rerun" => RERUN_FLAGS.iter().map(|(name, _)| *name).collect(),
        GROW => GROW_FLAGS.iter().map(|(name, _)| *name).collect(),
        _ => Vec::new(),
    }
}

fn pairs_of(verb: &str, flags: Vec<&str>) -> Vec<String> {
    let pairs = flags.into_iter().sorted().array_combinations();
    pairs
        .map(|[first, second]| format!("{verb} {first} {second}"))
        .collect()
}

impl Tally {
    pub fn count(&mut self, line: &Line, jobs: usize, struck: Option<Fault>) {
        self.commands += 1;
        self.jobs += jobs;
        if let Some(fault) = struck {
            *self.faults.entry(format!("{:?}", fault.kind)).or_default() += 1;
        }
        let mut flags = drawn_flags(&line.verb);
        flags.retain(|flag| line.has(flag));
        let pairs = pairs_of(&line.verb, flags);
        if jobs > 0 {
            self.pairs_that_sent.extend(pairs.clone());
        }
        self.pairs.extend(pairs);
    }

    pub fn add(&mut self, other: Self) {
        self.sequences += other.sequences;
        self.with_two_machines += other.with_two_machines;
        self.commands += other.commands;
        self.jobs += other.jobs;
        for (kind, count) in other.faults {
            *self.faults.entry(kind).or_default() += count;
        }
        self.pairs.extend(other.pairs);
        self.pairs_that_sent.extend(other.pairs_that_sent);
        self.failures.extend(other.failures);
    }

    pub fn has_met(&self, verb: &str, flag: &str) -> bool {
        let is_in = |pair: &String| {
            pair.starts_with(&format!("{verb} ")) && pair.split(' ').any(|word| word == flag)
        };
        self.pairs.iter().any(is_in)
    }

    pub fn summary(&self) -> String {
        let all = ["run", "rerun", GROW]
            .map(|verb| pairs_of(verb, drawn_flags(verb)))
            .concat();
        let unmet = all
            .iter()
            .filter(|pair| !self.pairs.contains(*pair))
            .join(", ");
        format!(
            "{} sequences, {} with two machines, {} commands, {} jobs\nfaults that struck: {:?}\n\
             pairs of flags: {} of {} met, {} in a command that sent jobs\nnot met: {unmet}",
            self.sequences,
            self.with_two_machines,
            self.commands,
            self.jobs,
            self.faults,
            self.pairs.len(),
            all.len(),
            self.pairs_that_sent.len(),
        )
    }
}
