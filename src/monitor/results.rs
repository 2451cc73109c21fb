//! Brings what is kept of some runs' results up to date.

use std::collections::{BTreeMap, HashMap};

use super::Tracking;
use super::health::{may_be_long_silent, measure_silence};
use super::reading::{self, JobToRead};
use super::states::{LastLines, look};
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::results::kept::RunResults;
use crate::model::results::metric::Metrics;
use crate::model::run::Run;
use crate::ssh::fan_out::fan_out;

/// Asks each host once about the jobs that may have changed. Returns the errors of those that
/// did not answer, whose jobs stay as they were last seen.
pub fn update_states(
    tracking: &Tracking,
    runs: &[Run],
    results: &mut [RunResults],
    lines: LastLines,
) -> Result<Vec<Error>> {
    let mut jobs = Vec::new();
    for (run, results) in runs.iter().zip(&*results) {
        jobs.extend(
            run.jobs()
                .filter(|job| !results.is_settled(job, lines == LastLines::Wanted)),
        );
    }
    let mut looked = look(tracking, &jobs, lines)?;
    for (run, results) in runs.iter().zip(results) {
        for job in run.jobs() {
            let Some(rows) = looked.states.rows_of(&job) else {
                results.mark_stale(&job);
                continue;
            };
            results.update(&job, rows);
            for row in results.0.get_mut(&job).into_iter().flatten() {
                if lines == LastLines::Wanted {
                    row.take_last_line(looked.last_lines.remove(&job));
                }
                row.found_commit = looked
                    .found_commits
                    .get(&job)
                    .cloned()
                    .or(row.found_commit.take());
            }
        }
    }
    Ok(looked.errors)
}

/// Reads the logs of the run's newest tries, but on the hosts that `errors` is about. It adds to those.
pub fn read_logs(
    tracking: &Tracking,
    run: &Run,
    results: &mut RunResults,
    metrics: &Metrics,
    errors: &mut Vec<Error>,
) {
    let is_down = |host: &Host| errors.iter().any(|error| error.is_about(host));
    let answers = fan_out(jobs_to_read(run, results), |(host, mut jobs)| {
        if is_down(host) {
            for job in jobs {
                job.result.keep_old_numbers(metrics);
            }
            return Ok(());
        }
        reading::read(tracking, host, metrics, &mut jobs)?;
        let rows = jobs.into_iter().map(|job| &mut job.result.job);
        measure_silence(
            &tracking.workspace.runner,
            host,
            rows.filter(|row| may_be_long_silent(row)).collect(),
        )
    });
    errors.extend(answers.into_iter().filter_map(Result::err));
}

/// The rows of each point's newest tries.
pub fn jobs_to_read<'a>(
    run: &'a Run,
    results: &'a mut RunResults,
) -> BTreeMap<&'a Host, Vec<JobToRead<'a>>> {
    let mut rows: HashMap<_, _> = results.0.iter_mut().collect();
    let mut jobs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for tried in run.points().iter().flat_map(|point| point.tries()) {
        let spec = &tried.step.spec;
        for result in rows.remove(&tried.job.whole()).into_iter().flatten() {
            if result.job.narrowed_to(&tried.job.reference.id).is_some() {
                let sent = tried.step.submission();
                jobs.entry(&spec.host)
                    .or_default()
                    .push(JobToRead { result, sent });
            }
        }
    }
    jobs
}
