//! How a live job is doing: the age of its log, the use of its GPUs, and its place in the queue.

use itertools::Itertools;
use serde::Serialize;

use super::shell::{self, Style};
use super::{Operation, interactive, log_list, slurm};
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::slurm::hostlist;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::digits;
use crate::model::slurm::log_pattern::Piece;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::Word;

const LIBRARY: &str = include_str!("health.sh");

/// The seconds since each file was last written, by the cluster's clock.
pub struct LogAges<'a>(pub &'a [Vec<Piece>]);

impl Operation for LogAges<'_> {
    /// For those that fitted.
    type Answer = Vec<Option<u64>>;

    fn script(&self) -> Script {
        let mut script = Script::new(log_list::needs_of(self.0.iter().flatten()), &[LIBRARY]);
        log_list::define(&mut script, "each_log", self.0);
        script.line("section times each_log time_of; section clock date +%s");
        for path in self.0.iter().take(1) {
            script.by_hand(format!("ls -l {}", shell::log_path(path, Style::ByHand)));
        }
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Vec<Option<u64>>> {
        let now: Option<u64> = reply.output("clock").and_then(digits);
        let times = reply.section("times")?.output.lines();
        Ok(times
            .map(|time| Some(now?.saturating_sub(digits(time)?)))
            .collect())
    }

    fn assumed_answer(&self) -> Vec<Option<u64>> {
        Vec::new()
    }
}

/// A GPU that cannot say one of these, as under MIG, has `None`.
#[derive(Serialize)]
pub struct GpuSample {
    pub node: String,
    pub index: u32,
    pub use_percent: Option<u32>,
    pub memory_used_bytes: Option<u64>,
    pub memory_total_bytes: Option<u64>,
}

/// It is a step of the job, which costs the controller. So it is never polled.
pub struct SampleGpus<'a>(pub &'a Job);

impl Operation for SampleGpus<'_> {
    /// The inner error says why there is no sample.
    type Answer = Result<Vec<GpuSample>>;

    fn script(&self) -> Script {
        let Self(job) = self;
        let nodes = job.nodes.as_deref().and_then(hostlist::expand);
        let count = nodes.map_or(1, |nodes| nodes.len());
        let cluster = slurm::cluster_option(job.cluster.as_ref());
        let options = format!("--jobid={} -N{count} -n{count}{cluster}", job.raw_number());
        let mut script = Script::new(Needs::Login, &[interactive::LIBRARY, LIBRARY]);
        script.line(format!("section gpus sample_gpus {options}"));
        script.by_hand(format!("srun --overlap {options} nvidia-smi"));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Self::Answer> {
        let section = reply.section("gpus")?;
        let mut samples: Vec<_> = section.output.lines().filter_map(parse_sample).collect();
        if samples.is_empty() {
            return Ok(Err(
                Error::warning("the GPUs gave no sample").quoting(&section.stderr)
            ));
        }
        samples.sort_by_key(|sample| (sample.node.clone(), sample.index));
        Ok(Ok(samples))
    }

    fn assumed_answer(&self) -> Self::Answer {
        Ok(Vec::new())
    }
}

fn parse_sample(line: &str) -> Option<GpuSample> {
    let [node, index, percent, used, total] = line.split(',').map(str::trim).collect_array()?;
    let bytes = |mebibytes| Some(u64::from(digits::<u32>(mebibytes)?) << 20);
    Some(GpuSample {
        node: node.to_owned(),
        index: digits(index)?,
        use_percent: digits(percent),
        memory_used_bytes: bytes(used),
        memory_total_bytes: bytes(total),
    })
}

#[derive(Clone, Copy, Serialize)]
pub struct QueuePlace {
    /// From 1, by priority.
    pub place: u32,
    pub of: u32,
}

pub struct PlaceInQueue<'a>(pub &'a Job);

impl Operation for PlaceInQueue<'_> {
    /// `None` if the site does not show it.
    type Answer = Option<QueuePlace>;

    fn script(&self) -> Script {
        let Self(job) = self;
        let partition = Word::text(job.partition.as_deref().unwrap_or(""));
        let options = format!(
            "-p {partition}{}",
            slurm::cluster_option(job.cluster.as_ref())
        );
        let mut script = Script::new(Needs::Login, &[slurm::LIBRARY, LIBRARY]);
        script.line(format!(
            "section place place_in_queue {} {options}",
            Word::text(&job.id)
        ));
        script.by_hand(format!("squeue -t PENDING --sort=-p,i {options}"));
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<Option<QueuePlace>> {
        let numbers = reply
            .output("place")
            .unwrap_or("")
            .split(' ')
            .filter_map(digits);
        Ok(numbers
            .collect_array()
            .map(|[place, of]| QueuePlace { place, of }))
    }

    fn assumed_answer(&self) -> Option<QueuePlace> {
        None
    }
}
