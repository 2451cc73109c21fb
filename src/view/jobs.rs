//! How jobs look in a table and in a sentence.

use std::collections::{BTreeMap, HashMap};

use super::json::JobObject;
use super::table::{Fit, Table};
use super::text::from_now;
use crate::model::names::Host;
use crate::model::plan::grid::{self, Point};
use crate::model::plan::order::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::units::brief;

/// The jobs that `--each` sent, by host and number.
pub type Sweeps = HashMap<(Host, u64), Submission>;

/// A job with its host.
pub type Row<'a> = (&'a Host, &'a Job);

pub fn rows(hosts: &[(Host, Vec<Job>)]) -> Vec<Row<'_>> {
    hosts
        .iter()
        .flat_map(|(host, jobs)| jobs.iter().map(move |job| (host, job)))
        .collect()
}

fn values<'a>(sweeps: &'a Sweeps, (host, job): Row) -> Option<&'a Point> {
    (!sweeps.is_empty())
        .then(|| sweeps.get(&(host.clone(), job.id.base)))?
        .map(|sent| &sent.order.env)
}

pub fn objects<'a>(rows: &[Row<'a>], sweeps: &'a Sweeps) -> Vec<JobObject<'a>> {
    rows.iter()
        .map(|&(host, job)| JobObject::new(host, job, values(sweeps, (host, job))))
        .collect()
}

/// Where it runs, why it waits, how it ended, or why that is not known.
pub fn note(job: &Job) -> String {
    if job.state.is_unknown() {
        let last = job
            .last_state
            .as_ref()
            .map(|state| format!("last seen {state}; "));
        return last.unwrap_or_default() + job.reason.as_deref().unwrap_or("");
    }
    if job.state.is_waiting() {
        let start = job
            .started_at
            .filter(|start| *start > jiff::Timestamp::now());
        let start = start.map(|start| format!("; starts {}", from_now(start)));
        return why_waiting(job.reason.as_deref()) + &start.unwrap_or_default();
    }
    if job.state.has_ended() {
        let parts = [
            job.telling_exit().map(|exit| exit.to_string()),
            job.ended_at.map(from_now),
        ];
        return parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    }
    job.nodes.clone().unwrap_or_default()
}

/// `3m20s/1h`
pub fn time(job: &Job) -> String {
    let shown = |seconds: Option<u64>| seconds.map_or("-".to_owned(), brief);
    format!(
        "{}/{}",
        shown(job.elapsed_seconds),
        shown(job.limit_seconds)
    )
}

pub fn table(rows: &[Row], sweeps: &Sweeps, with_user: bool) -> Table {
    table_with(rows, sweeps, with_user, |_| None)
}

/// `age` marks the rows of a host that has not answered lately.
pub fn table_with(
    rows: &[Row],
    sweeps: &Sweeps,
    with_user: bool,
    age: impl Fn(&Host) -> Option<String>,
) -> Table {
    let with_values = rows.iter().any(|row| values(sweeps, *row).is_some());
    let columns = [
        Some(("JOB", Fit::Whole)),
        with_user.then_some(("USER", Fit::Cut)),
        Some(("NAME", Fit::Cut)),
        with_values.then_some(("VALUES", Fit::Wrap)),
        Some(("STATE", Fit::State)),
        Some(("TIME", Fit::Whole)),
        Some(("GPUS", Fit::Whole)),
        Some(("WHERE/WHY", Fit::Wrap)),
    ];
    let mut table = Table::new(columns.into_iter().flatten());
    for &(host, job) in rows {
        let cells = [
            Some(format!("{host}:{}", job.id)),
            with_user.then(|| job.user.clone().unwrap_or_default()),
            Some(job.name.clone()),
            with_values.then(|| {
                values(sweeps, (host, job))
                    .map(grid::display)
                    .unwrap_or_default()
            }),
            Some(job.state.to_string()),
            Some(time(job)),
            Some(
                job.gpus
                    .filter(|count| *count > 0)
                    .map(|count| count.to_string())
                    .unwrap_or_default(),
            ),
            Some(age(host).map_or_else(|| note(job), |age| format!("({age}) {}", note(job)))),
        ];
        table.add(cells.into_iter().flatten());
    }
    table
}

/// `2 pending, 1 running`, counting each array task.
pub fn tally<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> String {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for job in jobs {
        *counts.entry(job.state.as_str()).or_default() += job.id.count();
    }
    counts
        .iter()
        .map(|(state, count)| format!("{count} {}", state.to_lowercase()))
        .collect::<Vec<_>>()
        .join(", ")
}

/// `hpc1:4821 FAILED after 3s: the script exited with status 1`
pub fn sentence(host: &Host, job: &Job) -> String {
    let after = job
        .elapsed_seconds
        .filter(|_| job.state.has_ended())
        .map(|seconds| format!(" after {}", brief(seconds)));
    let detail = match Failure::of(job) {
        Some(Failure::Cancelled) => String::new(),
        Some(failure) => format!(": {}", failure.in_words()),
        None if job.state.has_ended() => String::new(),
        None if job.state.is_running() => format!(" on {}", note(job)),
        None => format!(": {}", note(job)),
    };
    format!(
        "{host}:{} {}{}{detail}",
        job.id,
        job.state,
        after.unwrap_or_default()
    )
}
