//! Asks the clusters how soon, and how many, of a run's jobs they could start.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::check::{Checked, check};
use crate::model::delivery::receipt::SubmitLimit;
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::names::{Host, ObjectId};
use crate::model::plan::rerun::same_script_on;
use crate::model::project::ledger::SbatchFile;
use crate::model::run::Run;
use crate::model::slurm::capacity::Room;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Prospect;
use crate::remote::Runner;
use crate::remote::check::{Forecast, NOW_SECONDS};
use crate::remote::nodes::{Detail, NodesQuery};
use crate::remote::waiting_reasons::WaitingReasons;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;

const REASONS_FOR_ROOM: [&str; 5] = [
    "Resources",
    "Priority",
    "None",
    "ReqNodeNotAvail",
    "Nodes required",
];

#[derive(Default)]
pub struct Prospects {
    /// Of the clusters that would take every file.
    pub by_host: BTreeMap<Host, Prospect>,
    /// Why each of the others is left out.
    pub warnings: Vec<Warning>,
    limit_seconds: Option<u64>,
    scripts: usize,
}

/// How a run's next jobs are to differ from its newest.
#[derive(Clone, Copy, Default)]
pub struct Changes<'a> {
    pub options: &'a [SbatchOption],
    pub commit: Option<&'a ObjectId>,
}

impl Prospects {
    /// `files` are each cluster's, and the first of them stands for its jobs.
    pub fn ask(
        runner: &Runner,
        records: &Records,
        commit: &ObjectId,
        files: &[SbatchFile],
        options: &[SbatchOption],
    ) -> Self {
        let mut prospects = Self::default();
        let checked = check(
            runner,
            records,
            commit,
            files,
            options,
            &mut prospects.warnings,
        );
        prospects.limit_seconds = checked.iter().find_map(|file| file.limit_seconds);
        let on_hosts = checked.chunk_by(|a, b| a.file.host == b.file.host);
        prospects.scripts = on_hosts.clone().map(<[_]>::len).max().unwrap_or(0);
        for (host, answer) in fan_out(on_hosts, |own| {
            (&own[0].file.host, prospect_of(runner, own))
        }) {
            match answer {
                Ok(prospect) => drop(prospects.by_host.insert(host.clone(), prospect)),
                Err(error) => prospects.warnings.push(error.on(host)),
            }
        }
        prospects
    }

    /// For jobs like the run's own. A cluster that lacks a script is not asked.
    pub fn for_run(
        runner: &Runner,
        records: &Records,
        run: &Run,
        hosts: &[Host],
        changes: Changes,
    ) -> Result<Self> {
        let Some(newest) = run.steps.last().map(|step| &step.spec) else {
            return Ok(Self::default());
        };
        let commit = changes.commit.unwrap_or(&newest.commit);
        let mut files = Vec::new();
        for host in hosts {
            files.extend(scripts_on(records, run, host, commit)?.unwrap_or_default());
        }
        let options = SbatchOption::without_overridden([&newest.options, changes.options].concat());
        Ok(Self::ask(runner, records, commit, &files, &options))
    }

    /// At most: a test for each script, the partitions' limits, and three that look for room.
    pub fn commands_on(&self, host: &Host) -> usize {
        let for_room = if self.by_host.contains_key(host) {
            3
        } else {
            0
        };
        self.scripts + usize::from(self.limit_seconds.is_some()) + for_room
    }

    /// Lets those clusters take jobs.
    pub fn add_to(&self, load: &mut Load) {
        load.placing.job_seconds = load.placing.job_seconds.or(self.limit_seconds);
        for (host, prospect) in &self.by_host {
            let is_full = load.full.contains(host);
            let cluster = load.cluster(host);
            cluster.takes_jobs = true;
            cluster.prospect.wait_seconds = cluster.prospect.wait_seconds.or(prospect.wait_seconds);
            if !is_full {
                cluster.prospect.room = prospect.room;
            }
        }
    }
}

/// `None` unless the host has all of the run's scripts.
fn scripts_on(
    records: &Records,
    run: &Run,
    host: &Host,
    commit: &ObjectId,
) -> Result<Option<Vec<SbatchFile>>> {
    let paths = run.steps.iter().rev().map(|step| &step.spec.path);
    let repo = &records.project.repo;
    paths
        .unique_by(|path| path.script_name())
        .map(|path| same_script_on(repo, commit, host, path))
        .collect()
}

fn prospect_of(runner: &Runner, checked: &[Checked]) -> Result<Prospect> {
    let mut starts = Vec::new();
    for Checked { file, forecast, .. } in checked {
        match forecast {
            Forecast::Accepted(start) => starts.push(start),
            Forecast::Refused(words) => {
                let message = format!("sbatch would refuse {}", file.path);
                let kind = match SubmitLimit::in_refusal(words) {
                    Some(_) => ErrorKind::SubmitLimit,
                    None => ErrorKind::Sbatch,
                };
                return Err(Error::new(kind, message).quoting(words));
            }
        }
    }
    let (first, start) = (&checked[0], starts[0]);
    let wait_seconds = start
        .seconds_from_now
        .map(|seconds| seconds.max(0).unsigned_abs());
    let host = &first.file.host;
    let partition = start.partition.as_deref().unwrap_or("");
    let nodes = runner.run(host, &NodesQuery(Detail::NodesAlone))?.nodes;
    let free = Room::of(nodes.iter().filter(|node| node.partition == partition));
    let mut room = free.jobs_that_fit(start.cpus.unwrap_or(1), &first.gpus);
    if start
        .seconds_from_now
        .is_some_and(|seconds| seconds <= NOW_SECONDS)
    {
        room = room.max(1);
    } else if room > 0 && !is_estimate_too_late(runner, host, partition)? {
        room = 0;
    }
    Ok(Prospect { room, wait_seconds })
}

/// Slurm's test puts a job behind all that wait, even those that could not use the free room.
fn is_estimate_too_late(runner: &Runner, host: &Host, partition: &str) -> Result<bool> {
    let reasons = runner.run(host, &WaitingReasons { partition })?;
    let wants_room = |reason: &String| REASONS_FOR_ROOM.iter().any(|own| reason.starts_with(own));
    Ok(!reasons.is_empty() && !reasons.iter().any(wants_room))
}
