//! sacct and sstat.

use super::slurm::{self, time, value};
use crate::model::error::Error;
use crate::model::names::SlurmCluster;
use crate::model::slurm::gres;
use crate::model::slurm::job::{Exit, Job, Paths, State};
use crate::model::slurm::job_id::number;
use crate::model::units::{parse_clock, parse_size};
use crate::ssh::frame::{Reply, separator};
use crate::ssh::script::{Needs, Script, Word};

pub const LIBRARY: &str = include_str!("accounting.sh");

/// All of these are in 19.05; one that sacct does not know would fail the whole call.
const FIELDS: &str = "JobID,JobIDRaw,State,ExitCode,Elapsed,Timelimit,Submit,Start,End,User,Partition,\
                      NodeList,AllocTRES,ReqTRES,Reason,WorkDir,JobName";
const IDS_A_CALL: usize = 400;

/// Accounting that is down must not cost much more than accounting that is off.
const SECTION: &str = "long_section $((timeout / 2 + 1))";

pub fn script(jobs: &[(Option<SlurmCluster>, u64)]) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
    add(&mut script, jobs, false);
    script
}

/// Asks about `jobs`, and with `last_day` about all that the user ran in 24 hours.
pub fn add(script: &mut Script, jobs: &[(Option<SlurmCluster>, u64)], last_day: bool) {
    script.library(LIBRARY);
    let mut calls = Vec::new();
    if last_day {
        calls.push(format!(
            "{SECTION} accounting accounting {FIELDS} -X -S \"$(hours_ago 24)\""
        ));
    }
    for group in jobs
        .chunk_by(|a, b| a.0 == b.0)
        .flat_map(|group| group.chunks(IDS_A_CALL))
    {
        let (name, option) = slurm::addressed("accounting", group[0].0.as_ref());
        let ids: Vec<_> = group.iter().map(|(_, id)| id.to_string()).collect();
        calls.push(format!(
            "{SECTION} {name} accounting {FIELDS} -X -j {}{option}",
            ids.join(",")
        ));
    }
    script.line(calls.join(" &&\n"));
}

/// The rows of `sacct -p`. Fields are counted, not lines, since a name may hold a newline.
pub fn rows<const N: usize>(output: &str) -> Vec<[&str; N]> {
    let values: Vec<&str> = output.split(separator()).collect();
    let mut rows = values.as_chunks::<N>().0.to_vec();
    rows.iter_mut()
        .for_each(|row| row[0] = slurm::first_field(row[0]));
    rows
}

/// The jobs that accounting knows, and why it could not be asked about the rest.
pub fn parse(reply: &Reply) -> (Vec<Job>, Option<String>) {
    let mut jobs = Vec::new();
    for (cluster, section) in reply.all("accounting") {
        if !section.succeeded() {
            let why = match section.complaint.lines().next().unwrap_or("") {
                _ if section.timed_out() => "accounting did not answer".to_owned(),
                words if words.contains("disabled") || section.status == 127 => {
                    "accounting is off".to_owned()
                }
                words => format!("accounting is down ({words})"),
            };
            return (jobs, Some(why));
        }
        let cluster = cluster.parse().ok();
        let rows = rows(&section.output).into_iter().filter_map(parse_row);
        jobs.extend(rows.map(|job| Job {
            cluster: Clone::clone(&cluster),
            ..job
        }));
    }
    (jobs, None)
}

fn parse_row(row: [&str; 17]) -> Option<Job> {
    let [
        id,
        raw_id,
        state,
        exit,
        elapsed,
        limit,
        submit,
        start,
        end,
        user,
        partition,
        nodes,
        given,
        asked,
        reason,
        workdir,
        name,
    ] = row;
    let state = State::new(state);
    Some(Job {
        id: id.parse().ok()?,
        raw_id: number(raw_id),
        name: name.to_owned(),
        reason: value(reason),
        user: value(user),
        partition: value(partition),
        nodes: value(nodes),
        // Accounting lists GPUs only where the site tracks them, so none listed is not none.
        gpus: Some(gres::gpus(given).max(gres::gpus(asked))).filter(|count| *count > 0),
        memory_bytes: gres::memory(given).or_else(|| gres::memory(asked)),
        elapsed_seconds: parse_clock(elapsed),
        limit_seconds: parse_clock(limit),
        submitted_at: time(submit),
        started_at: time(start),
        ended_at: time(end),
        exit: Exit::parse(exit).filter(|_| state.has_ended()),
        paths: Paths {
            workdir: value(workdir),
            ..Paths::default()
        },
        state,
        ..Job::default()
    })
}

/// The peak memory of a job's sections: from sstat while it runs, from sacct afterwards.
pub fn usage_script(job: &Job) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY]);
    let id = Word::text(job.raw_id.unwrap_or(job.id.base));
    let (_, option) = slurm::addressed("usage", job.cluster.as_ref());
    // sstat knows only the host's own cluster.
    script.line(match job.state.is_running() && job.cluster.is_none() {
        true => format!("{SECTION} usage ask sstat -a -n -P -o JobID,MaxRSS -j {id}"),
        false => {
            format!(
                "{SECTION} usage ask sacct -n -P -u \"$user\" -o JobIDRaw,MaxRSS -j {id}{option}"
            )
        }
    });
    script
}

pub fn parse_usage(reply: &Reply, job: &Job) -> Result<Option<u64>, Error> {
    let names = [
        job.raw_id.unwrap_or(job.id.base).to_string(),
        job.id.to_string(),
    ];
    let rows = reply
        .section("usage")?
        .output
        .lines()
        .filter_map(|line| line.split_once('|'));
    let own = rows.filter(|(section, _)| {
        names
            .iter()
            .any(|name| section.split('.').next() == Some(name))
    });
    Ok(own
        .filter_map(|(_, size)| parse_size(size))
        .max()
        .filter(|bytes| *bytes > 0))
}
