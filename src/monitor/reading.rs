//! Reads the numbers and the clues that the results of one host's jobs lack.

use std::collections::{BTreeSet, HashSet};

use super::Tracking;
use super::authors::Authors;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::results::kept::{Gap, JobResult, Reading, series_key};
use crate::model::results::metric::{Metrics, labels_in};
use crate::model::results::rows::values_of_task;
use crate::model::run::submission::Submission;
use crate::model::run::values::{self, Values};
use crate::model::slurm::log_pattern::{self, Piece, log_paths};
use crate::remote::Runner;
use crate::remote::results::{FileNumbers, ReadAnswer, ReadEnds, ReadResults, Wanted};

/// A job to read about.
pub struct JobToRead<'a> {
    pub result: &'a mut JobResult,
    /// `None` for a job that ct did not send.
    pub sent: Option<Submission>,
}

pub fn read(
    tracking: &Tracking,
    host: &Host,
    metrics: &Metrics,
    jobs: &mut [JobToRead],
) -> Result<()> {
    let mut sources = Vec::new();
    let mut failed_logs = Vec::new();
    for job in jobs.iter() {
        sources.push(job.lacking_sources(metrics)?);
        failed_logs.push(job.logs_with_unread_clues());
    }
    let shared = shared_paths(&sources);
    let mut with_times = false;
    for (job, paths) in jobs.iter_mut().zip(&mut sources) {
        if paths.iter().any(|path| shared.contains(path)) {
            paths.retain(|path| !shared.contains(path));
            job.result.gap = paths.is_empty().then_some(Gap::Shared);
        }
        with_times |= paths.iter().any(|path| !job.is_named_in(path));
    }
    let wanted = Wanted {
        metrics,
        sources: &sources.concat(),
        failed_logs: &failed_logs.concat(),
        with_times,
    };
    let answer = match read_all(&tracking.workspace.runner, host, wanted) {
        Ok(answer) => answer,
        Err(error) => {
            for job in jobs {
                job.result.keep_old_numbers(metrics);
            }
            return Err(error);
        }
    };

    let since = jobs
        .iter()
        .flat_map(|job| &job.sent)
        .map(|sent| sent.job.at);
    let pattern = metrics.from.as_deref().unwrap_or("");
    let mut authors = Authors::new(&tracking.history, host, pattern, since.min());
    let (mut files, mut clues) = (answer.files.into_iter(), answer.clues.into_iter());
    for ((job, sources), logs) in jobs.iter_mut().zip(sources).zip(failed_logs) {
        if !sources.is_empty() {
            let found = sources.iter().zip(files.by_ref());
            let found = found.filter_map(|(path, file)| Some((path, file?)));
            job.take_numbers(metrics, found.collect(), &mut authors)?;
        }
        let lines: Vec<_> = clues.by_ref().take(logs.len()).flatten().collect();
        if !lines.is_empty() {
            let (value, stage) = (lines.concat(), job.result.stage);
            job.result.clues = Some(Reading { value, stage });
        }
    }
    Ok(())
}

/// The labels near the end of one job's log.
pub fn labels_of(
    runner: &Runner,
    host: &Host,
    metrics: &Metrics,
    job: &JobToRead,
) -> Result<Vec<String>> {
    let text = runner.run(host, &ReadEnds(&job.sources(metrics)?))?;
    Ok(labels_in(&text))
}

/// In one call, unless the paths do not fit.
fn read_all(runner: &Runner, host: &Host, mut wanted: Wanted) -> Result<ReadAnswer> {
    let mut all = ReadAnswer::default();
    while !wanted.sources.is_empty() || !wanted.failed_logs.is_empty() {
        let operation = ReadResults::new(&wanted);
        if operation.source_count + operation.failed_count == 0 {
            return Err(Error::usage("the labels and paths are too long to send"));
        }
        let answer = runner.run(host, &operation)?;
        all.files.extend(answer.files);
        all.clues.extend(answer.clues);
        wanted.sources = &wanted.sources[operation.source_count..];
        wanted.failed_logs = &wanted.failed_logs[operation.failed_count..];
    }
    Ok(all)
}

/// The numbers in such a file are no one job's.
fn shared_paths(sources: &[Vec<Vec<Piece>>]) -> BTreeSet<Vec<Piece>> {
    let mut seen = HashSet::new();
    let paths = sources.iter().flatten();
    paths
        .filter(|path| !seen.insert(log_pattern::display(path)))
        .cloned()
        .collect()
}

impl JobToRead<'_> {
    fn lacking_sources(&self, metrics: &Metrics) -> Result<Vec<Vec<Piece>>> {
        if !self.result.lacks_numbers(metrics) {
            return Ok(Vec::new());
        }
        self.sources(metrics)
    }

    fn logs_with_unread_clues(&self) -> Vec<Vec<Piece>> {
        if !self.result.lacks_clues() {
            return Vec::new();
        }
        log_paths(&self.result.job)
    }

    fn sources(&self, metrics: &Metrics) -> Result<Vec<Vec<Piece>>> {
        let job = &self.result.job;
        let Some(from) = &metrics.from else {
            return Ok(log_paths(job));
        };
        // Only what the user typed is for the shell to expand, and no value is.
        let (start, rest) = match from.split_once('/') {
            Some((start, rest)) if start.starts_with(['~', '$']) => {
                (Piece::Folder(start.parse()?), rest)
            }
            Some(("", rest)) => (Piece::Text(String::new()), rest),
            _ => match &job.paths.workdir {
                Some(folder) => (Piece::Text(folder.clone()), from.as_str()),
                None => return Ok(Vec::new()),
            },
        };
        let rest = values::fill(rest, &self.values());
        Ok(vec![vec![
            start,
            Piece::Text("/".to_owned()),
            Piece::Text(rest),
        ]])
    }

    fn values(&self) -> Values {
        let none = Values::new();
        let values = self.sent.as_ref().map_or(&none, |sent| &sent.spec.env);
        values_of_task(values, &self.result.job.id.part)
    }

    fn is_named_in(&self, path: &[Piece]) -> bool {
        log_pattern::is_named_after(&log_pattern::display(path), self.result.job.id.number)
    }

    /// `found` has stdout first. The first file that has a label speaks for it.
    fn take_numbers(
        &mut self,
        metrics: &Metrics,
        found: Vec<(&Vec<Piece>, FileNumbers)>,
        authors: &mut Authors,
    ) -> Result<()> {
        let mut gap = Gap::Missing;
        let mut own = Vec::new();
        for (path, file) in found {
            if let Some(time) = file.changed_at.filter(|_| !self.is_named_in(path))
                && authors.is_another_s(time, &self.result.job, self.sent.as_ref())?
            {
                gap = Gap::AnotherJobs;
                continue;
            }
            own.push(file.series);
        }
        if own.is_empty() {
            self.result.keep_old_numbers(metrics);
            self.result.gap = Some(gap);
            return Ok(());
        }
        for (position, label) in metrics.labels().into_iter().enumerate() {
            let value = own.iter().find_map(|series| series[position].clone());
            let stage = self.result.stage;
            self.result
                .series
                .insert(series_key(metrics, label), Reading { value, stage });
        }
        Ok(())
    }
}
