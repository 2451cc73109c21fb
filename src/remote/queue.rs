//! squeue.

use std::collections::{HashMap, HashSet};

use super::slurm::{self, time, value};
use crate::model::error::Error;
use crate::model::names::SlurmCluster;
use crate::model::slurm::gres;
use crate::model::slurm::job::{Exit, Job, Paths, State};
use crate::model::slurm::job_id::{JobId, number};
use crate::model::units::parse_clock;
use crate::ssh::frame::{Reply, garbled, separator};
use crate::ssh::script::{Needs, Script};

pub const LIBRARY: &str = include_str!("queue.sh");

/// Each field's name for `-O`, and its letter for `-o` if it has one.
const FIELDS: [(&str, &str); 25] = [
    ("jobarrayid", "%i"),
    ("jobid", "%A"),
    ("state", "%T"),
    ("timeused", "%M"),
    ("timelimit", "%l"),
    ("submittime", "%V"),
    ("starttime", "%S"),
    ("username", "%u"),
    ("partition", "%P"),
    ("numnodes", "%D"),
    ("nodelist", "%N"),
    ("tres-per-node", "%b"),
    ("reason", "%r"),
    ("name", "%j"),
    ("tres-alloc", ""),
    ("tres-per-job", ""),
    ("tres-per-task", ""),
    ("numtasks", ""),
    ("endtime", "%e"),
    ("workdir", "%Z"),
    ("command", "%o"),
    ("exit_code", ""),
    ("restartcnt", ""),
    ("stdout", ""),
    ("stderr", ""),
];
/// Everyone's jobs can be 50,000 rows, and need only the first fields.
const BRIEF: usize = 18;

#[derive(Clone, Copy, PartialEq)]
pub enum Selection {
    /// Live jobs of all users.
    Everyone,
    /// The user's jobs, with the ended ones that Slurm still holds.
    Mine,
    /// One job, whoever owns it.
    One(u64),
}

fn row_end() -> String {
    separator().to_lowercase()
}

/// A query that starts with the queue.
pub fn script(selection: Selection, clusters: &[SlurmCluster], known_to_list_all: bool) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, LIBRARY]);
    add(&mut script, selection, clusters);
    if !known_to_list_all && selection != Selection::Everyone {
        script.line(format_args!(
            "section version lists_all_states || queue queue ''{}",
            selector(selection)
        ));
    }
    script
}

fn selector(selection: Selection) -> String {
    match selection {
        Selection::Everyone => String::new(),
        Selection::Mine => " -u \"$user\"".to_owned(),
        Selection::One(id) => format!(" -j {id}"),
    }
}

pub fn add(script: &mut Script, selection: Selection, clusters: &[SlurmCluster]) {
    let (fields, states) = if selection == Selection::Everyone {
        (&FIELDS[..BRIEF], "''")
    } else {
        (&FIELDS[..], "'-t all'")
    };
    let long: Vec<_> = fields.iter().map(|(name, _)| format!("{name}:0")).collect();
    let short: Vec<_> = fields
        .iter()
        .map(|(_, letter)| *letter)
        .filter(|l| !l.is_empty())
        .collect();
    script.set("row_end", row_end());
    script.set(
        "long_format",
        long.join(&format!("{},", separator())) + &row_end(),
    );
    script.set("short_format", short.join(separator()) + &row_end());
    for cluster in slurm::and_default(clusters) {
        let (name, option) = slurm::addressed("queue", cluster);
        script.line(format_args!(
            "queue {name} {states}{}{option}",
            selector(selection)
        ));
    }
}

/// Whether this Slurm is new enough that [`script`] need not ask again.
pub fn lists_all(reply: &Reply) -> bool {
    reply.output("version").is_some()
}

pub fn parse(reply: &Reply) -> Result<Vec<Job>, Error> {
    reply.section("queue")?;
    let mut jobs = Vec::new();
    for (cluster, section) in reply.all("queue") {
        // `-M` may name the host's own cluster, and old Slurm is asked twice.
        let listed: HashSet<_> = jobs
            .iter()
            .map(|job: &Job| (job.id.clone(), job.submitted_at))
            .collect();
        let mut rows = parse_rows(slurm::output(section, "squeue")?, cluster.parse().ok())?;
        rows.retain(|job| {
            listed.is_empty() || !listed.contains(&(job.id.clone(), job.submitted_at))
        });
        if jobs.is_empty() {
            jobs = rows
        } else {
            jobs.append(&mut rows)
        }
    }
    Ok(jobs)
}

fn parse_rows(output: &str, cluster: Option<SlurmCluster>) -> Result<Vec<Job>, Error> {
    let row_end = row_end();
    let (rows, rest) = output.rsplit_once(&row_end).unwrap_or(("", output));
    // Lines of `ID TRES-PER-JOB` follow the rows of `-o`. Any other line about a job is a table
    // from a squeue that ignored the format, and must not pass for an empty queue.
    let mut whole_job_gpus = HashMap::new();
    for words in rest
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>())
    {
        match (
            words.first().and_then(|id| id.parse::<JobId>().ok()),
            &words[..],
        ) {
            (Some(id), [_, tres]) => drop(whole_job_gpus.insert(id.base, gres::gpus(tres))),
            (Some(_), [_, _, ..]) if rows.is_empty() => {
                return Err(garbled("squeue ignored the format"));
            }
            _ => {}
        }
    }
    let parse = |row: &str| {
        let mut job = parse_row(row)
            .ok_or_else(|| garbled(&format!("squeue printed {:.200}", row.trim())))?;
        let gpus = job.raw_id.and_then(|id| whole_job_gpus.get(&id));
        job.gpus = job.gpus.max(gpus.copied());
        job.cluster = cluster.clone();
        Ok(job)
    };
    rows.split_terminator(&row_end).map(parse).collect()
}

fn parse_row(row: &str) -> Option<Job> {
    let mut values = Vec::with_capacity(FIELDS.len());
    values.extend(row.split(separator()));
    // The count of values tells which of the four formats answered.
    let is_long = [BRIEF, FIELDS.len()].contains(&values.len());
    let asked = || (0..FIELDS.len()).filter(|&index| is_long || !FIELDS[index].1.is_empty());
    if ![
        asked().count(),
        asked().filter(|&index| index < BRIEF).count(),
    ]
    .contains(&values.len())
    {
        return None;
    }
    let mut fields = [""; FIELDS.len()];
    asked()
        .zip(values)
        .for_each(|(index, value)| fields[index] = value);
    let [
        id,
        raw_id,
        state,
        elapsed,
        limit,
        submit,
        start,
        user,
        partition,
        node_count,
        nodes,
        per_node,
        reason,
        name,
        tres,
        per_job,
        per_task,
        task_count,
        end,
        workdir,
        script,
        exit,
        restarts,
        stdout,
        stderr,
    ] = fields;

    let (id, state): (JobId, _) = (slurm::first_field(id).parse().ok()?, State::new(state));
    // A waiting job may ask for a range of nodes.
    let times = |count: &str| {
        count
            .split('-')
            .next()
            .and_then(number::<u32>)
            .map_or(1, u64::from)
    };
    let gpus = [
        (tres, "1"),
        (per_job, "1"),
        (per_node, node_count),
        (per_task, task_count),
    ];
    // For an array with no --output, Slurm before 24.05 names a file that it never writes.
    let wrong_default =
        (id.is_array() && !stdout.is_empty()).then(|| format!("{workdir}/slurm-{raw_id}.out"));
    let log = |pattern: &str| match &wrong_default {
        Some(wrong) if wrong == pattern => Some("slurm-%A_%a.out".to_owned()),
        _ => value(pattern),
    };
    Some(Job {
        raw_id: number(raw_id),
        name: name.to_owned(),
        reason: value(reason),
        user: value(user),
        partition: value(partition),
        nodes: value(nodes),
        gpus: gpus
            .iter()
            .map(|(request, count)| gres::gpus(request).saturating_mul(times(count)))
            .max(),
        memory_bytes: gres::memory(tres),
        elapsed_seconds: parse_clock(elapsed),
        limit_seconds: parse_clock(limit),
        submitted_at: time(submit),
        started_at: time(start),
        ended_at: time(end).filter(|_| state.has_ended()),
        exit: Exit::parse(exit).filter(|_| state.has_ended()),
        restarts: number(restarts).unwrap_or(0),
        paths: Paths {
            script: value(script),
            workdir: value(workdir),
            stdout: log(stdout),
            stderr: log(stderr),
        },
        id,
        state,
        ..Job::default()
    })
}
