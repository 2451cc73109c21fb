//! sinfo, the waiting jobs and the topology: where there is room.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::capacity::Node;
use crate::model::slurm::gres::gpus_by_type;
use crate::model::slurm::hostlist::{self, MOST_NODES};
use crate::model::slurm::job_id::{JobId, digits};
use crate::model::units::parse_clock;
use crate::ssh::frame::garbled;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

pub struct NodesQuery(pub Detail);

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    NodesAlone,
    WithQueue,
    WithTopology,
}

#[derive(Default)]
pub struct Nodes {
    pub nodes: Vec<Node>,
    /// Jobs by partition; `None` if squeue could not be asked.
    pub waiting: Option<BTreeMap<String, usize>>,
    /// None on a flat cluster.
    pub leaves: Vec<Leaf>,
}

/// A leaf switch or a block.
pub struct Leaf {
    pub name: String,
    pub nodes: Vec<String>,
}

impl Operation for NodesQuery {
    type Answer = Nodes;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, include_str!("nodes.sh")]);
        script.line("section nodes nodes || finish");
        script.by_hand("sinfo -N -O nodelist,partition,statelong,cpusstate,gres,gresused");
        if self.0 == Detail::NodesAlone {
            return script;
        }
        script.line("section waiting ask squeue --noheader -t PENDING -o '%i %P'");
        script.by_hand("squeue -t PENDING");
        script.line("section specialised specialised_nodes");
        script.by_hand("scontrol show node");
        if self.0 == Detail::WithTopology {
            script.line("section topology ask scontrol show topology");
            script.by_hand("scontrol show topology");
        }
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Nodes> {
        let rows = slurm::output(reply.section("nodes")?, "sinfo")?;
        let mut nodes: Vec<_> = rows.lines().filter_map(parse_node).collect();
        if nodes.is_empty() && !rows.trim().is_empty() {
            return Err(garbled(&format!("sinfo printed {:.200}", rows.trim())));
        }
        let specialised = reply.output("specialised").unwrap_or("");
        let usable_cpus: HashMap<_, _> =
            specialised.lines().filter_map(parse_usable_cpus).collect();
        for node in &mut nodes {
            if let Some(&usable) = usable_cpus.get(node.name.as_str()) {
                node.limit_cpus(usable);
            }
        }
        let mut leaves = Vec::new();
        if let Some(section) = reply.find("topology")
            && !section.stderr.contains("No topology")
        {
            leaves = parse_leaves(slurm::output(section, "scontrol")?)?;
        }
        let waiting = reply.output("waiting").map(parse_waiting);
        Ok(Nodes {
            nodes,
            waiting,
            leaves,
        })
    }

    fn assumed_answer(&self) -> Nodes {
        Nodes::default()
    }
}

fn parse_node(row: &str) -> Option<Node> {
    let mut fields = row.split_whitespace();
    let [
        name,
        partition,
        available,
        limit,
        state,
        cpus,
        memory,
        used_memory,
        gres,
    ] = fields.next_array()?;
    let used_gres: String = fields.collect();
    let [_allocated, idle, _other, total] = cpus.split('/').collect_array()?;
    let has_free_memory = match (digits::<u64>(memory), digits::<u64>(used_memory)) {
        (Some(total), Some(used)) => used < total,
        _ => true,
    };
    Some(Node {
        name: name.to_owned(),
        partition: partition.trim_end_matches('*').to_owned(),
        partition_is_default: partition.ends_with('*'),
        partition_is_up: available == "up",
        limit_seconds: parse_clock(limit),
        state: state.to_owned(),
        idle_cpus: digits::<u32>(idle)?.into(),
        cpus: digits::<u32>(total)?.into(),
        has_free_memory,
        gpus: gpus_by_type(gres),
        used_gpus: gpus_by_type(&used_gres),
    })
}

/// A node's name, and how many of its CPUs jobs can get.
fn parse_usable_cpus(line: &str) -> Option<(&str, u64)> {
    let number = |key| field(line, key).and_then(digits::<u32>).map(u64::from);
    let reserved = match number("CoreSpecCount=") {
        Some(cores) => cores * number("ThreadsPerCore=").unwrap_or(1),
        None => hostlist::expand(&format!("[{}]", field(line, "CPUSpecList=")?))?.len() as u64,
    };
    Some((
        field(line, "NodeName=")?,
        number("CPUTot=")?.saturating_sub(reserved),
    ))
}

fn parse_waiting(rows: &str) -> BTreeMap<String, usize> {
    let mut waiting = BTreeMap::new();
    for row in rows.lines() {
        let (id, partitions) = row.trim().split_once(' ').unwrap_or_default();
        let Ok(id) = id.parse::<JobId>() else {
            continue;
        };
        for partition in partitions.split(',') {
            *waiting.entry(partition.to_owned()).or_default() += id.count();
        }
    }
    waiting
}

fn parse_leaves(lines: &str) -> Result<Vec<Leaf>> {
    let mut leaves = Vec::new();
    let mut total = 0;
    for line in lines.lines() {
        let Some((name, list)) = leaf_name(line).zip(field(line, "Nodes=")) else {
            continue;
        };
        let nodes = match hostlist::expand(list) {
            Some(nodes) if total + nodes.len() <= MOST_NODES => nodes,
            _ => {
                let cause = format!("is malformed or brings the count above {MOST_NODES}");
                return Err(garbled(&format!("the node list of {name} {cause}")));
            }
        };
        total += nodes.len();
        leaves.push(Leaf {
            name: name.to_owned(),
            nodes,
        });
    }
    Ok(leaves)
}

fn leaf_name(line: &str) -> Option<&str> {
    match field(line, "Level=") {
        Some("0") => field(line, "SwitchName="),
        _ => field(line, "BlockName="),
    }
}

fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split_whitespace()
        .find_map(|word| word.strip_prefix(key))
}
