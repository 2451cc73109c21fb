//! `ct free`: the room in each partition, GPU type and leaf switch.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;

use super::Ui;
use super::table::{Fit, Table};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::capacity::{Node, Room};
use crate::model::units::brief;
use crate::remote::nodes::Nodes;

#[derive(Default, Serialize)]
pub struct FreeRoom {
    gpus: Vec<Gpus>,
    partitions: Vec<Partition>,
    topology: Vec<Leaf>,
    /// The hosts that have no topology.
    #[serde(skip)]
    flat: Vec<Host>,
}

#[derive(Serialize)]
struct Gpus {
    host: Host,
    r#type: String,
    free: u64,
    total: u64,
}

#[derive(Serialize)]
struct Partition {
    host: Host,
    name: String,
    default: bool,
    up: bool,
    limit_seconds: Option<u64>,
    waiting_jobs: Option<usize>,
    #[serde(flatten)]
    sums: Sums,
}

#[derive(Serialize)]
struct Leaf {
    host: Host,
    name: String,
    #[serde(flatten)]
    sums: Sums,
}

/// Over a partition or a leaf.
#[derive(Serialize)]
struct Sums {
    node_states: BTreeMap<String, u64>,
    free_nodes: u64,
    total_nodes: u64,
    free_cpus: u64,
    total_cpus: u64,
    gpus: Vec<Gpus>,
}

impl FreeRoom {
    pub fn add(&mut self, host: &Host, answer: &Nodes) {
        self.gpus.extend(Sums::of(host, &answer.nodes).gpus);
        self.add_partitions(host, answer);
        self.add_leaves(host, answer);
    }

    /// The default partition first.
    fn add_partitions(&mut self, host: &Host, answer: &Nodes) {
        let by_partition = answer
            .nodes
            .iter()
            .into_group_map_by(|node| &node.partition);
        let mut partitions = Vec::new();
        for (name, nodes) in by_partition {
            let any_node = nodes[0];
            partitions.push(Partition {
                host: host.clone(),
                name: name.clone(),
                default: any_node.partition_is_default,
                up: any_node.partition_is_up,
                limit_seconds: any_node.limit_seconds,
                waiting_jobs: answer
                    .waiting
                    .as_ref()
                    .map(|waiting| waiting.get(name).copied().unwrap_or(0)),
                sums: Sums::of(host, nodes),
            });
        }
        partitions.sort_by_cached_key(|partition| (!partition.default, partition.name.clone()));
        self.partitions.extend(partitions);
    }

    fn add_leaves(&mut self, host: &Host, answer: &Nodes) {
        if answer.leaves.is_empty() {
            self.flat.push(host.clone());
            return;
        }
        let by_name = answer.nodes.iter().into_group_map_by(|node| &node.name);
        for leaf in &answer.leaves {
            let nodes = leaf
                .nodes
                .iter()
                .filter_map(|name| by_name.get(name))
                .flatten();
            self.topology.push(Leaf {
                host: host.clone(),
                name: leaf.name.clone(),
                sums: Sums::of(host, nodes.copied()),
            });
        }
    }

    pub fn print_partitions(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("PARTITION", Fit::Cut),
            ("NODES", Fit::Counts),
            ("FREE CPUS", Fit::Whole),
            ("LIMIT", Fit::Whole),
            ("WAITING", Fit::Whole),
            ("GPUS", Fit::Wrap),
        ]);
        // On a terminal, a count must not wrap away from its state.
        let gap = if ui.stdout_is_terminal() {
            '\u{a0}'
        } else {
            ' '
        };
        for partition in &self.partitions {
            let star = if partition.default { "*" } else { "" };
            table.add(&[
                partition.host.as_str(),
                &format!("{}{star}", partition.name),
                &partition.states_in_words(gap),
                &partition.sums.cpus_in_words(),
                &partition.limit_seconds.map_or("none".to_owned(), brief),
                &partition
                    .waiting_jobs
                    .map_or("?".to_owned(), |count| count.to_string()),
                &partition.sums.gpus_in_words(),
            ]);
        }
        ui.table(&table)?;
        self.print_gpus(ui)
    }

    fn print_gpus(&self, ui: &Ui) -> Result<()> {
        if self.gpus.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("GPU", Fit::Cut),
            ("FREE/TOTAL", Fit::Whole),
        ]);
        for gpus in &self.gpus {
            table.add(&[
                gpus.host.as_str(),
                &gpus.r#type,
                &format!("{}/{}", gpus.free, gpus.total),
            ]);
        }
        ui.line("")?;
        ui.table(&table)
    }

    pub fn print_topology(&self, ui: &Ui) -> Result<()> {
        let mut table = Table::new(&[
            ("HOST", Fit::Whole),
            ("LEAF", Fit::Cut),
            ("IDLE NODES", Fit::Whole),
            ("FREE CPUS", Fit::Whole),
            ("GPUS", Fit::Wrap),
        ]);
        for Leaf { host, name, sums } in &self.topology {
            let nodes = format!("{}/{}", sums.free_nodes, sums.total_nodes);
            table.add(&[
                host.as_str(),
                name,
                &nodes,
                &sums.cpus_in_words(),
                &sums.gpus_in_words(),
            ]);
        }
        ui.table(&table)?;
        for host in &self.flat {
            ui.line(&format!(
                "{host} is flat: Slurm knows no switches or blocks there"
            ))?;
        }
        Ok(())
    }
}

impl Partition {
    fn states_in_words(&self, gap: char) -> String {
        let states = self
            .sums
            .node_states
            .iter()
            .map(|(state, count)| format!("{count}{gap}{state}"))
            .join(", ");
        if self.up {
            states
        } else {
            format!("{states} (closed)")
        }
    }
}

impl Sums {
    fn of<'a>(host: &Host, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let room = Room::of(nodes);
        let mut gpus = Vec::new();
        for (kind, share) in room.gpus {
            gpus.push(Gpus {
                host: host.clone(),
                r#type: kind,
                free: share.free,
                total: share.total,
            });
        }
        Self {
            node_states: room.states,
            free_nodes: room.nodes.free,
            total_nodes: room.nodes.total,
            free_cpus: room.cpus.free,
            total_cpus: room.cpus.total,
            gpus,
        }
    }

    fn cpus_in_words(&self) -> String {
        format!("{}/{}", self.free_cpus, self.total_cpus)
    }

    fn gpus_in_words(&self) -> String {
        self.gpus
            .iter()
            .map(|gpus| format!("{}:{}/{}", gpus.r#type, gpus.free, gpus.total))
            .join(" ")
    }
}
