//! Says why jobs have no numbers.

use std::collections::BTreeMap;

use super::reading::{self, JobToRead};
use crate::model::error::{Error, Warning};
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::results::kept::Gap;
use crate::model::results::metric::Metrics;
use crate::model::words::{first_of, some_of};
use crate::remote::Runner;

pub fn warn_of_empty_cells(
    runner: &Runner,
    metrics: &Metrics,
    jobs: BTreeMap<&Host, Vec<JobToRead>>,
) {
    let mut gaps: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut read = Vec::new();
    for (host, jobs) in &jobs {
        for job in jobs.iter().filter(|job| job.result.job.may_have_written()) {
            let row = &job.result.job;
            match job.result.gap_in(metrics) {
                // It may not have got that far.
                Some(Gap::Missing) if !row.state.has_completed() => {}
                Some(gap) => gaps
                    .entry(gap)
                    .or_default()
                    .push(JobRef::new(host, &row.id)),
                None => read.push((*host, job)),
            }
        }
    }
    for (gap, jobs) in gaps {
        runner.sink.warn(&gap_warning(gap, &jobs, metrics));
    }
    if let Some(warning) = unknown_labels(runner, metrics, &read) {
        runner.sink.warn(&warning);
    }
}

fn gap_warning(gap: Gap, jobs: &[JobRef], metrics: &Metrics) -> Warning {
    let file = metrics.from.as_deref().unwrap_or("the log");
    let why = match gap {
        Gap::Missing => format!("{file} is missing"),
        Gap::Shared => format!("several jobs share {file}"),
        Gap::AnotherJobs => format!("another job wrote {file}"),
    };
    let warning = Error::warning(format!("no numbers for {}: {why}", some_of(jobs)));
    match (gap, &metrics.from) {
        (Gap::Missing, None) => warning,
        (Gap::Missing, Some(_)) => warning.hint("the path starts at the job's folder, and {NAME} is a value of --each"),
        (_, None) => warning.hint("name the logs with %j"),
        (_, Some(_)) => warning.hint("each job needs a path of its own, as in {LR}-{SEED}; without --from, ct reads the logs"),
    }
}

/// About the labels that no job has. It names those that one job does have.
fn unknown_labels(
    runner: &Runner,
    metrics: &Metrics,
    jobs: &[(&Host, &JobToRead)],
) -> Option<Warning> {
    let mut unknown = metrics.labels();
    unknown.retain(|label| {
        let mut results = jobs.iter().map(|(_, job)| &job.result);
        results.all(|result| result.series(metrics, label).is_none())
    });
    if unknown.is_empty() {
        return None;
    }
    let (host, example) = jobs
        .iter()
        .min_by_key(|(_, job)| !job.result.job.state.has_completed())?;
    let place = metrics.from.as_deref().unwrap_or("the logs");
    let warning = Error::warning(format!(
        "no number follows {} in {place}",
        some_of(&unknown)
    ));
    let labels = reading::labels_of(runner, host, metrics, example).unwrap_or_default();
    if labels.is_empty() {
        return Some(warning);
    }
    let example = JobRef::new(host, &example.result.job.id);
    Some(warning.hint(format!("{example} has {}", first_of(12, labels))))
}
