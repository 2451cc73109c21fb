//! sinfo, the waiting jobs and the topology: where there is room.

use std::collections::BTreeMap;

use super::slurm;
use crate::model::error::Error;
use crate::model::slurm::capacity::Node;
use crate::model::slurm::gres::gpus_by_type;
use crate::model::slurm::hostlist::{self, MOST_NODES};
use crate::model::slurm::job_id::{JobId, number};
use crate::model::units::parse_clock;
use crate::ssh::frame::{Reply, garbled};
use crate::ssh::script::{Needs, Script};

pub struct Nodes {
    pub nodes: Vec<Node>,
    /// Jobs by partition; `None` if squeue could not be asked.
    pub waiting: Option<BTreeMap<String, usize>>,
    /// Each leaf switch or block with its nodes. None on a flat cluster.
    pub leaves: Vec<(String, Vec<String>)>,
}

pub fn script(with_topology: bool) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, include_str!("nodes.sh")]);
    script.line("section nodes nodes || finish");
    script.line("section waiting ask squeue --noheader -t PENDING -o '%i %P'");
    if with_topology {
        script.line("section topology ask scontrol show topology");
    }
    script
}

pub fn parse(reply: &Reply) -> Result<Nodes, Error> {
    let rows = slurm::output(reply.section("nodes")?, "sinfo")?;
    let nodes: Vec<_> = rows.lines().filter_map(parse_node).collect();
    if nodes.is_empty() && !rows.trim().is_empty() {
        return Err(garbled(&format!("sinfo printed {:.200}", rows.trim())));
    }
    let leaves = match reply.find("topology") {
        Some(section) if !section.complaint.contains("No topology") => {
            parse_leaves(slurm::output(section, "scontrol")?)?
        }
        _ => Vec::new(),
    };
    Ok(Nodes {
        nodes,
        waiting: reply.output("waiting").map(parse_waiting),
        leaves,
    })
}

fn parse_node(row: &str) -> Option<Node> {
    let fields: Vec<_> = row.split_whitespace().collect();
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
        ref used_gres @ ..,
    ] = fields[..]
    else {
        return None;
    };
    let cpus: Vec<u32> = cpus.split('/').map(number).collect::<Option<_>>()?;
    let [_allocated, idle, _other, total] = cpus[..] else {
        return None;
    };
    let memory = number::<u64>(memory).zip(number::<u64>(used_memory));
    Some(Node {
        name: name.to_owned(),
        partition: partition.trim_end_matches('*').to_owned(),
        partition_is_default: partition.ends_with('*'),
        partition_is_up: available == "up",
        limit_seconds: parse_clock(limit),
        state: state.to_owned(),
        idle_cpus: idle.into(),
        cpus: total.into(),
        has_free_memory: memory.is_none_or(|(total, used)| used < total),
        gpus: gpus_by_type(gres),
        used_gpus: gpus_by_type(&used_gres.concat()),
    })
}

fn parse_waiting(rows: &str) -> BTreeMap<String, usize> {
    let mut waiting = BTreeMap::new();
    for (id, partitions) in rows.lines().filter_map(|row| row.trim().split_once(' ')) {
        let Ok(count) = id.parse().map(|id: JobId| id.count()) else {
            continue;
        };
        for partition in partitions.split(',') {
            *waiting.entry(partition.to_owned()).or_default() += count;
        }
    }
    waiting
}

fn parse_leaves(lines: &str) -> Result<Vec<(String, Vec<String>)>, Error> {
    let (mut leaves, mut total) = (Vec::new(), 0);
    for line in lines.lines() {
        let field = |key: &str| {
            line.split_whitespace()
                .find_map(|word| word.strip_prefix(key))
        };
        let name = field("SwitchName=")
            .filter(|_| field("Level=") == Some("0"))
            .or_else(|| field("BlockName="));
        let Some((name, list)) = name.zip(field("Nodes=")) else {
            continue;
        };
        let nodes = hostlist::expand(list)
            .filter(|nodes| total + nodes.len() <= MOST_NODES)
            .ok_or_else(|| {
                garbled(&format!(
                    "the node list of {name} is malformed or brings the count above {MOST_NODES}"
                ))
            })?;
        total += nodes.len();
        leaves.push((name.to_owned(), nodes));
    }
    Ok(leaves)
}
