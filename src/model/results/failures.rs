//! A run's failed jobs, by cause.

use itertools::Itertools;

use super::rows::{Row, RowJob};
use crate::model::reference::JobRef;
use crate::model::run::ids::RunId;
use crate::model::slurm::reason::Failure;
use crate::model::track::cause::Cause;
use crate::model::track::diagnosis::{Advice, Diagnosis};
use crate::model::words::pasteable;

pub struct FailureGroup {
    /// With the line of its first job.
    pub cause: Cause,
    pub jobs: Vec<JobRef>,
    pub advice: Option<Advice>,
}

#[derive(Default)]
pub struct Failures {
    /// The largest first.
    pub groups: Vec<FailureGroup>,
    /// Several jobs have failed by themselves, and all on this node.
    pub shared_node: Option<String>,
    /// Jobs have completed, and none of them there.
    pub is_node_suspect: bool,
}

struct Failed<'a> {
    job: RowJob<'a>,
    reference: JobRef,
    cause: Cause,
}

impl Failures {
    pub fn of(run: &RunId, rows: &[Row]) -> Self {
        let jobs = rows.iter().flat_map(|row| &row.jobs);
        let failed: Vec<_> = jobs.clone().copied().filter_map(Failed::of).collect();
        let mut failures = Self::default();
        let by_themselves: Vec<_> = failed
            .iter()
            .filter(|failed| !failed.cause.failure.is_cancel())
            .collect();
        if by_themselves.len() > 1
            && let Ok(Some(place)) = by_themselves
                .iter()
                .map(|failed| place_of(&failed.job))
                .all_equal_value()
        {
            let completed: Vec<_> = jobs
                .filter(|job| job.result.job.state.has_completed())
                .collect();
            let is_elsewhere = |job: &&RowJob| place_of(job).is_some_and(|other| other != place);
            failures.is_node_suspect = !completed.is_empty() && completed.iter().all(is_elsewhere);
            failures.shared_node = Some(place.1.to_owned());
        }
        let mut alike: Vec<Vec<&Failed>> = Vec::new();
        for one in &failed {
            match alike
                .iter_mut()
                .find(|group| group[0].cause.is_like(&one.cause))
            {
                Some(group) => group.push(one),
                None => alike.push(vec![one]),
            }
        }
        alike.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let is_all = alike.len() == 1 && !rows.iter().any(|row| row.has_unsent_step);
        for group in alike {
            let jobs: Vec<_> = group
                .iter()
                .map(|failed| failed.reference.clone())
                .collect();
            let selector = if is_all {
                run.to_string()
            } else {
                as_words(&jobs)
            };
            failures.groups.push(FailureGroup {
                cause: group[0].cause.clone(),
                advice: advice_for(&group, &selector, failures.is_node_suspect),
                jobs,
            });
        }
        failures
    }
}

impl<'a> Failed<'a> {
    fn of(job: RowJob<'a>) -> Option<Self> {
        Some(Self {
            job,
            reference: JobRef::new(&job.step.spec.host, &job.result.job.id),
            cause: Cause::of(&job.result.job, job.result.clues())?,
        })
    }

    fn diagnosis(&self) -> Diagnosis<'_> {
        Diagnosis {
            reference: &self.reference,
            job: &self.job.result.job,
            clues: self.job.result.clues(),
            details: self.job.step.sent().map(|sent| &sent.details),
            parents: &[],
        }
    }
}

fn place_of<'a>(job: &RowJob<'a>) -> Option<(&'a str, &'a str)> {
    Some((
        job.step.spec.host.as_str(),
        job.result.job.nodes.as_deref()?,
    ))
}

/// The job that had the most stands for them all, so that none gets less than before.
fn advice_for(group: &[&Failed], selector: &str, is_node_suspect: bool) -> Option<Advice> {
    let diagnoses = group.iter().rev().map(|failed| failed.diagnosis());
    let diagnosis = diagnoses.max_by_key(|diagnosis| match group[0].cause.failure {
        Failure::TimeLimit => diagnosis.job.limit_seconds,
        _ => diagnosis.memory().map(|(_, mebibytes)| mebibytes),
    })?;
    let nodes = group
        .iter()
        .filter_map(|failed| failed.job.result.job.nodes.as_deref());
    diagnosis.advice_after_failure(selector, &nodes.unique().join(","), is_node_suspect)
}

/// `hpc1:1,2 gpu1:7`
pub fn as_words(jobs: &[JobRef]) -> String {
    let on_hosts = jobs.chunk_by(|a, b| a.host == b.host);
    let word = |jobs: &[JobRef]| {
        let mut ids = jobs.iter().map(|job| &job.id);
        let word = format!("{}:{}", jobs[0].host, ids.join(","));
        if word.contains('[') {
            pasteable(word)
        } else {
            word
        }
    };
    on_hosts.map(word).join(" ")
}
