//! What is free on a set of nodes.

use std::collections::{BTreeMap, HashSet};

use crate::model::slurm::gres::UNTYPED;

/// More than any run has.
const MOST_JOBS: u64 = 100_000;

/// One node in one partition. A node in two partitions has two of these.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub partition: String,
    pub partition_is_default: bool,
    pub partition_is_up: bool,
    pub limit_seconds: Option<u64>,
    /// sinfo's word with its suffix: `mixed`, `down*`.
    pub state: String,
    pub idle_cpus: u64,
    pub cpus: u64,
    pub has_free_memory: bool,
    pub gpus: BTreeMap<String, u64>,
    pub used_gpus: BTreeMap<String, u64>,
}

impl Node {
    /// An allow-list: a state that ct does not know is not counted as room.
    fn is_usable(&self) -> bool {
        let word = self.state.trim_end_matches(['+', '~', '#', '%', '-']);
        self.partition_is_up
            && matches!(
                word,
                "idle" | "mixed" | "allocated" | "completing" | "planned"
            )
    }

    /// Slurm is keeping it for a waiting job, or is powering it down.
    fn is_spoken_for(&self) -> bool {
        self.state.starts_with("planned") || self.state.ends_with(['-', '%'])
    }

    /// `usable` is less than sinfo's count on a node that keeps some cores for itself.
    pub fn limit_cpus(&mut self, usable: u64) {
        let reserved = self.cpus.saturating_sub(usable);
        self.cpus -= reserved;
        self.idle_cpus = self.idle_cpus.saturating_sub(reserved);
    }

    fn free_cpus(&self) -> u64 {
        if self.is_spoken_for() {
            0
        } else {
            self.idle_cpus
        }
    }

    fn free_gpus(&self, kind: &str, total: u64) -> u64 {
        // GPUs are only handed out together with CPUs and memory.
        if self.free_cpus() == 0 || !self.has_free_memory {
            return 0;
        }
        // Use may be reported with a type that the node's GRES lacks, or the other way round.
        let counts_against = |used: &str| {
            used == kind || !self.gpus.contains_key(used) && (used == UNTYPED || kind == UNTYPED)
        };
        let used = self
            .used_gpus
            .iter()
            .filter(|(used, _)| counts_against(used));
        total.saturating_sub(used.map(|(_, count)| count).sum())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Share {
    pub free: u64,
    pub total: u64,
}

impl Share {
    fn add(&mut self, free: u64, total: u64) {
        self.free += free;
        self.total += total;
    }
}

/// Sums over usable nodes, each counted once. `states` counts the unusable ones too.
#[derive(Debug, Default)]
pub struct Room {
    pub states: BTreeMap<String, u64>,
    pub nodes: Share,
    pub cpus: Share,
    pub gpus: BTreeMap<String, Share>,
}

impl Room {
    pub fn of<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let mut room = Self::default();
        let (mut listed, mut summed) = (HashSet::new(), HashSet::new());
        for node in nodes {
            if listed.insert(&node.name) {
                *room.states.entry(node.state.clone()).or_default() += 1;
            }
            for kind in node.gpus.keys() {
                room.gpus.entry(kind.clone()).or_default();
            }
            if !node.is_usable() || !summed.insert(&node.name) {
                continue;
            }
            let is_free = node.state.starts_with("idle") && !node.is_spoken_for();
            room.nodes.add(is_free.into(), 1);
            room.cpus.add(node.free_cpus(), node.cpus);
            for (kind, &total) in &node.gpus {
                room.gpus
                    .entry(kind.clone())
                    .or_default()
                    .add(node.free_gpus(kind, total), total);
            }
        }
        room
    }

    /// How many jobs of this size its free CPUs and GPUs would hold, if they were on one node.
    pub fn jobs_that_fit(&self, cpus: u64, gpus: &BTreeMap<String, u64>) -> usize {
        let mut jobs = self.cpus.free / cpus.max(1);
        for (kind, &wanted) in gpus {
            let of_kind = self
                .gpus
                .iter()
                .filter(|(own, _)| kind == UNTYPED || *own == kind);
            let free: u64 = of_kind.map(|(_, share)| share.free).sum();
            jobs = jobs.min(free.checked_div(wanted).unwrap_or(jobs));
        }
        jobs.min(MOST_JOBS) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::slurm::gres::gpus_by_type;

    #[test]
    fn only_gpus_that_a_job_could_get_are_free() {
        for (state, idle_cpus, gres, used, free, total) in [
            ("mixed", 8, "gpu:a100:4", "gpu:a100:1(IDX:0)", 3, 4),
            ("mixed", 8, "gpu:4", "gpu:a100:3", 1, 4),
            ("mixed-", 8, "gpu:4", "gpu:3", 0, 4),
            ("planned", 8, "gpu:4", "gpu:0", 0, 4),
            ("idle%", 8, "gpu:4", "gpu:0", 0, 4),
            ("idle~", 8, "gpu:a100:4", "gpu:0,gpu:v100:2", 4, 4),
            ("allocated", 0, "gpu:a100:4", "gpu:a100:1", 0, 4),
            ("idle*", 8, "gpu:a100:4", "(null)", 0, 0),
            ("draining", 8, "gpu:a100:4", "gpu:a100:1", 0, 0),
            ("blocked", 8, "gpu:a100:4", "(null)", 0, 0),
        ] {
            let node = Node {
                state: state.to_owned(),
                partition_is_up: true,
                has_free_memory: true,
                idle_cpus,
                gpus: gpus_by_type(gres),
                used_gpus: gpus_by_type(used),
                ..Node::default()
            };
            let shares: Vec<_> = Room::of([&node, &node]).gpus.into_values().collect();
            assert_eq!(shares, [Share { free, total }], "{state} {gres} {used}");
        }
    }
}
