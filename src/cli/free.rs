//! `ct free`

use std::collections::{BTreeMap, HashMap};

use serde::Serialize;

use super::flags::Format;
use crate::model::error::{Done, Error, sift};
use crate::model::names::Host;
use crate::model::slurm::capacity::{Node, Room};
use crate::model::units::brief;
use crate::remote::nodes::{self, Nodes};
use crate::ssh::fan_out::{fan_out, in_waves};
use crate::view;
use crate::view::table::{Fit, Table};
use crate::workspace::Workspace;

/// Show where there is room: partitions, nodes and GPUs
#[derive(clap::Args)]
#[command(after_help = "\
Counts are free/total, over the nodes that can take jobs.

Examples:
  ct free
  ct free hpc1 --topology     would --switches=1 fit?")]
pub struct Args {
    /// [default: all clusters]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// Show the free nodes and GPUs under each leaf switch or block
    #[arg(long)]
    topology: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct Gpus {
    host: Host,
    r#type: String,
    free: u64,
    total: u64,
}

/// The sums over a partition or a leaf.
#[derive(Serialize)]
struct Sums {
    node_states: BTreeMap<String, u64>,
    free_nodes: u64,
    total_nodes: u64,
    free_cpus: u64,
    total_cpus: u64,
    gpus: Vec<Gpus>,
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

#[derive(Default, Serialize)]
struct Report {
    gpus: Vec<Gpus>,
    partitions: Vec<Partition>,
    topology: Vec<Leaf>,
}

impl Sums {
    fn of<'a>(host: &Host, nodes: impl IntoIterator<Item = &'a Node>) -> Self {
        let Room {
            states,
            nodes,
            cpus,
            gpus,
        } = Room::of(nodes);
        let gpus = gpus.into_iter().map(|(kind, share)| Gpus {
            host: host.clone(),
            r#type: kind,
            free: share.free,
            total: share.total,
        });
        Self {
            node_states: states,
            free_nodes: nodes.free,
            total_nodes: nodes.total,
            free_cpus: cpus.free,
            total_cpus: cpus.total,
            gpus: gpus.collect(),
        }
    }

    fn cpus(&self) -> String {
        format!("{}/{}", self.free_cpus, self.total_cpus)
    }

    fn gpus(&self) -> String {
        self.gpus
            .iter()
            .map(|gpus| format!("{}:{}/{}", gpus.r#type, gpus.free, gpus.total))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Report {
    fn of(answers: &[(&Host, Nodes)]) -> Self {
        let mut report = Self::default();
        for &(
            host,
            Nodes {
                ref nodes,
                ref waiting,
                ref leaves,
            },
        ) in answers
        {
            report.gpus.extend(Sums::of(host, nodes).gpus);
            let (mut by_partition, mut by_name) =
                (BTreeMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
            for node in nodes {
                by_partition
                    .entry((!node.partition_is_default, &node.partition))
                    .or_default()
                    .push(node);
                by_name.entry(&node.name).or_default().push(node);
            }
            report
                .partitions
                .extend(by_partition.into_iter().map(|((_, name), nodes)| {
                    Partition {
                        host: host.clone(),
                        name: name.clone(),
                        default: nodes[0].partition_is_default,
                        up: nodes[0].partition_is_up,
                        limit_seconds: nodes[0].limit_seconds,
                        waiting_jobs: waiting
                            .as_ref()
                            .map(|waiting| waiting.get(name).copied().unwrap_or(0)),
                        sums: Sums::of(host, nodes),
                    }
                }));
            report.topology.extend(leaves.iter().map(|(name, members)| {
                let nodes = members
                    .iter()
                    .filter_map(|member| by_name.get(member))
                    .flatten()
                    .copied();
                Leaf {
                    host: host.clone(),
                    name: name.clone(),
                    sums: Sums::of(host, nodes),
                }
            }));
        }
        report
    }

    fn print_partitions(&self) -> Result<(), Error> {
        let whole = |title| (title, Fit::Whole);
        let columns = [
            whole("HOST"),
            ("PARTITION", Fit::Cut),
            ("NODES", Fit::Wrap),
            whole("FREE CPUS"),
            whole("LIMIT"),
            whole("WAITING"),
            ("GPUS", Fit::Wrap),
        ];
        let mut table = Table::new(columns);
        for partition in &self.partitions {
            // On a terminal, a count must not wrap away from its state.
            let gap = if view::stdout_is_terminal() {
                '\u{a0}'
            } else {
                ' '
            };
            let states: Vec<_> = partition
                .sums
                .node_states
                .iter()
                .map(|(state, count)| format!("{count}{gap}{state}"))
                .collect();
            table.add([
                partition.host.to_string(),
                format!(
                    "{}{}",
                    partition.name,
                    if partition.default { "*" } else { "" }
                ),
                states.join(", ") + if partition.up { "" } else { " (closed)" },
                partition.sums.cpus(),
                partition.limit_seconds.map_or("none".to_owned(), brief),
                partition
                    .waiting_jobs
                    .map_or("?".to_owned(), |count| count.to_string()),
                partition.sums.gpus(),
            ]);
        }
        table.print()?;
        let mut table = Table::new([whole("HOST"), ("GPU", Fit::Cut), whole("FREE/TOTAL")]);
        self.gpus.iter().for_each(|gpus| {
            table.add([
                gpus.host.as_str(),
                &gpus.r#type,
                &format!("{}/{}", gpus.free, gpus.total),
            ])
        });
        if !self.gpus.is_empty() {
            view::line("")?;
        }
        table.print()
    }

    fn print_leaves(&self) -> Result<(), Error> {
        let mut table = Table::new([
            ("HOST", Fit::Whole),
            ("LEAF", Fit::Cut),
            ("IDLE NODES", Fit::Whole),
            ("FREE CPUS", Fit::Whole),
            ("GPUS", Fit::Wrap),
        ]);
        for Leaf { host, name, sums } in &self.topology {
            table.add([
                host.to_string(),
                name.clone(),
                format!("{}/{}", sums.free_nodes, sums.total_nodes),
                sums.cpus(),
                sums.gpus(),
            ]);
        }
        table.print()
    }
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let (hosts, ssh, script) = (
        workspace.clusters(&args.clusters)?,
        &workspace.ssh,
        nodes::script(args.topology),
    );
    let ask = |host| Ok((host, ssh.ask(host, &script, nodes::parse)?));
    let mut errors = Vec::new();
    if args.format.json {
        let answers = sift(fan_out(&hosts, ask), &mut errors);
        view::json::print(Report::of(&answers), &errors)?;
        return Ok(errors.into());
    }
    in_waves(&hosts, ask, |wave| {
        let answers = sift(wave, &mut errors);
        let report = Report::of(&answers);
        if !args.topology {
            return report.print_partitions();
        }
        report.print_leaves()?;
        let mut flat = answers.iter().filter(|(_, nodes)| nodes.leaves.is_empty());
        flat.try_for_each(|(host, _)| {
            view::line(format!(
                "{host} is flat: Slurm knows no switches or blocks there"
            ))
        })
    })?;
    Ok(errors.into())
}
