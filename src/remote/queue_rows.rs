//! The formats that ct gives squeue, and the rows that come back.

use std::collections::HashMap;

use itertools::Itertools;

use super::slurm::{self, time, value};
use crate::model::error::Result;
use crate::model::names::SlurmCluster;
use crate::model::slurm::gres;
use crate::model::slurm::job::{Exit, Job, Paths, State};
use crate::model::slurm::job_id::{JobId, JobNumber, digits};
use crate::model::units::parse_clock;
use crate::ssh::frame::{garbled, separator};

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

type Row<'a> = [&'a str; FIELDS.len()];

#[derive(Clone, Copy)]
pub enum Detail {
    /// Everyone's jobs can be 50,000 rows, and need only the first fields.
    Brief,
    Full,
}

impl Detail {
    fn fields(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Brief => &FIELDS[..18],
            Self::Full => &FIELDS,
        }
    }

    fn letters(self) -> impl Iterator<Item = &'static str> {
        self.fields()
            .iter()
            .map(|(_, letter)| *letter)
            .filter(|letter| !letter.is_empty())
    }
}

pub fn row_end() -> String {
    separator().to_lowercase()
}

/// For `-O`.
pub fn long_format(detail: Detail) -> String {
    let between = format!("{},", separator());
    detail
        .fields()
        .iter()
        .map(|(name, _)| format!("{name}:0"))
        .join(&between)
        + &row_end()
}

/// For `-o`, which old Slurm and sites' own squeues need.
pub fn short_format(detail: Detail) -> String {
    detail.letters().join(separator()) + &row_end()
}

pub fn parse(output: &str, cluster: Option<SlurmCluster>) -> Result<Vec<Job>> {
    let row_end = row_end();
    let (rows, rest) = output.rsplit_once(&row_end).unwrap_or(("", output));
    if rows.is_empty() && rest.lines().any(is_row_of_a_table) {
        return Err(garbled("squeue ignored the format"));
    }
    let gpus_by_job = parse_gpus_by_job(rest);
    let mut jobs = Vec::new();
    for row in rows.split_terminator(&row_end) {
        let Some(mut job) = split_row(row).and_then(parse_row) else {
            return Err(garbled(&format!("squeue printed {:.200}", row.trim())));
        };
        job.gpus = job.gpus.max(gpus_by_job.get(&job.raw_number()).copied());
        job.cluster = cluster.clone();
        jobs.push(job);
    }
    Ok(jobs)
}

/// From a squeue that ignored the format, which must not pass for an empty queue.
fn is_row_of_a_table(line: &str) -> bool {
    let words: Vec<_> = line.split_whitespace().collect();
    words.len() > 2 && words[0].parse::<JobId>().is_ok()
}

/// `-o` has no field for `--gpus`, so lines of `ID TRES-PER-JOB` follow its rows.
fn parse_gpus_by_job(lines: &str) -> HashMap<JobNumber, u64> {
    let mut gpus = HashMap::new();
    for line in lines.lines() {
        if let Some([id, tres]) = line.split_whitespace().collect_array()
            && let Ok(id) = id.parse::<JobId>()
        {
            gpus.insert(id.number, gres::gpus(tres));
        }
    }
    gpus
}

/// Puts each value in its field's place. The count of values tells which format answered.
fn split_row(text: &str) -> Option<Row<'_>> {
    let values: Vec<&str> = text.split(separator()).collect();
    let details = [Detail::Brief, Detail::Full];
    let is_long = details
        .iter()
        .any(|detail| detail.fields().len() == values.len());
    if !is_long
        && !details
            .iter()
            .any(|detail| detail.letters().count() == values.len())
    {
        return None;
    }
    let mut row = [""; FIELDS.len()];
    let mut values = values.into_iter();
    for (place, (_, letter)) in row.iter_mut().zip(FIELDS) {
        if is_long || !letter.is_empty() {
            *place = values.next().unwrap_or("");
        }
    }
    Some(row)
}

fn parse_row(row: Row) -> Option<Job> {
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
    ] = row;
    let id: JobId = slurm::first_field(id).parse().ok()?;
    let gpus = [
        gres::gpus(tres),
        gres::gpus(per_job),
        gpus_times(per_node, node_count),
        gpus_times(per_task, task_count),
    ];
    let mut job = Job {
        id,
        raw_id: JobNumber::parse(raw_id),
        name: name.to_owned(),
        state: State::new(state),
        reason: value(reason),
        user: value(user),
        partition: value(partition),
        nodes: value(nodes),
        gpus: gpus.into_iter().max(),
        memory_bytes: gres::memory(tres),
        elapsed_seconds: parse_clock(elapsed),
        limit_seconds: parse_clock(limit),
        submitted_at: time(submit),
        started_at: time(start),
        restarts: digits(restarts),
        paths: Paths {
            script: value(script),
            workdir: value(workdir),
            stdout: value(stdout),
            stderr: value(stderr),
        },
        ..Job::default()
    };
    if job.state.has_ended() {
        job.ended_at = time(end);
        job.exit = Exit::parse(exit);
    }
    if job.id.is_array() {
        correct_default_logs(&mut job.paths, &format!("{workdir}/slurm-{raw_id}.out"));
    }
    if workdir.contains('%') {
        make_logs_relative(&mut job.paths, &format!("{workdir}/"));
    }
    Some(job)
}

/// A waiting job may ask for a range of nodes, of which the first number counts.
fn gpus_times(request: &str, count: &str) -> u64 {
    let least: Option<u64> = count.split('-').next().and_then(digits);
    gres::gpus(request).saturating_mul(least.unwrap_or(1))
}

/// For an array with no --output, Slurm before 24.05 names a file that it never writes.
fn correct_default_logs(paths: &mut Paths, wrong_default: &str) {
    for pattern in [&mut paths.stdout, &mut paths.stderr] {
        if pattern.as_deref() == Some(wrong_default) {
            *pattern = Some("slurm-%A_%a.out".to_owned());
        }
    }
}

/// A `%` in the folder is no part of the pattern.
fn make_logs_relative(paths: &mut Paths, folder: &str) {
    for pattern in [&mut paths.stdout, &mut paths.stderr].into_iter().flatten() {
        if let Some(relative) = pattern.strip_prefix(folder) {
            *pattern = relative.to_owned();
        }
    }
}
