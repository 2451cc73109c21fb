//! What a run is going to do.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::json::EmptyList;
use super::table::{Fit, Table};
use super::{Stream, Ui};
use crate::model::error::Result;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Facts;
use crate::model::plan::job::{Parent, PlannedJob};
use crate::model::project::ledger::{FileStatus, Status};
use crate::model::run::spec::JobSpec;
use crate::model::run::values;
use crate::model::secrets::MASK;
use crate::model::words::{count, first_of, some_of};

/// On a terminal, a larger sweep is shown as its grid.
const MOST_LISTED_POINTS: usize = 6;
const MOST_LISTED_VALUES: usize = 8;

/// The object of `-n --json`.
#[derive(Serialize)]
pub struct Planned<'a> {
    jobs: EmptyList,
    planned: Vec<&'a JobSpec>,
}

impl<'a> Planned<'a> {
    pub fn of(plan: &'a Plan) -> Self {
        Self {
            jobs: [],
            planned: plan.jobs.iter().map(|job| &job.step.spec).collect(),
        }
    }
}

/// The commits, then a row for each job.
pub fn print(ui: &Ui, stream: Stream, plan: &Plan, facts: &Facts) -> Result<()> {
    let origin = facts.origin;
    let mut commits: BTreeSet<_> = plan.jobs.iter().map(|job| &job.step.spec.commit).collect();
    if commits.is_empty() {
        commits.insert(&origin.commit);
    }
    for commit in commits {
        if plan
            .jobs
            .iter()
            .any(|job| job.step.spec.snapshot && job.step.spec.commit == *commit)
        {
            let when = if *commit == origin.commit {
                ""
            } else {
                ", as it was then"
            };
            ui.line_to(
                stream,
                &format!("snapshot {} of the work tree{when}", commit.short()),
            )?;
            continue;
        }
        let mut line = format!("commit {}", commit.short());
        if *commit == origin.commit {
            line += &format!(" ({origin})");
        }
        ui.line_to(
            stream,
            &format!("{line} {}", facts.commits.describe(commit)),
        )?;
    }

    let mut table = Table::new(&[
        ("HOST", Fit::Whole),
        ("FILE", Fit::Cut),
        ("STATUS", Fit::State),
        ("WITH", Fit::Wrap),
    ]);
    if plan.jobs.iter().all(|job| details(job).is_empty()) {
        table.hide("WITH");
    }
    for sweep in sweeps(plan) {
        if stream.is_terminal() && sweep.len() > MOST_LISTED_POINTS {
            let spec = &sweep[0].step.spec;
            table.add(&[
                spec.host.as_str(),
                spec.path.as_str(),
                &count(sweep.len(), "job"),
                &format!("{} {}", grid_of(&sweep), shared_details(sweep[0])),
            ]);
            continue;
        }
        for job in sweep {
            table.add(&[
                job.step.spec.host.as_str(),
                job.step.spec.path.as_str(),
                &status(plan, job),
                &details(job),
            ]);
        }
    }
    ui.table_to(stream, &table)?;
    match plan.run.max {
        Some(max) => ui.line_to(stream, &format!("at most {max} at once")),
        None => Ok(()),
    }
}

/// `Submit 2 jobs to hpc1`
pub fn question(plan: &Plan, noun: &str) -> String {
    let hosts = plan.jobs.iter().map(|job| &job.step.spec.host).unique();
    format!(
        "Submit {} to {}",
        count(plan.jobs.len(), noun),
        some_of(hosts)
    )
}

/// `would fast-forward hpc1 and submit 2 jobs`
pub fn summary(plan: &Plan) -> String {
    let jobs = count(plan.jobs.len(), "job");
    if plan.advance.is_empty() {
        return format!("would submit {jobs}");
    }
    format!(
        "would fast-forward {} and submit {jobs}",
        some_of(&plan.advance)
    )
}

/// Why the job is in the plan.
pub fn status(plan: &Plan, job: &PlannedJob) -> String {
    let step = &job.step;
    if let Some(old) = &step.replaces {
        return format!("moves {old}");
    }
    if let Some(old) = &step.repeats {
        return format!("was {old}");
    }
    if step.spec.run_name.is_some() {
        return "new point".to_owned();
    }
    if step.spec.snapshot {
        return "snapshot".to_owned();
    }
    if step.spec.is_wrapped() {
        return String::new();
    }
    match plan.file_statuses.get(&step.spec.file()) {
        Some(FileStatus::Seen(Status::Submitted)) => "ran before".to_owned(),
        Some(FileStatus::Seen(Status::Skipped)) => "skipped before".to_owned(),
        Some(status) => status.to_string(),
        None => String::new(),
    }
}

/// The stretches of jobs that differ only in their values.
fn sweeps(plan: &Plan) -> Vec<Vec<&PlannedJob>> {
    let are_alike = |one: &&PlannedJob, other: &&PlannedJob| {
        one.step.spec.file() == other.step.spec.file()
            && !one.step.spec.env.is_empty()
            && one.step.replaces.is_none()
            && other.step.replaces.is_none()
            && shared_details(one) == shared_details(other)
    };
    let mut jobs = plan.jobs.iter().collect_vec();
    if plan.is_balanced {
        jobs.sort_by_key(|job| &job.step.spec.host);
    }
    jobs.chunk_by(are_alike).map(<[_]>::to_vec).collect()
}

/// `LR=1,2 × SEED=1,2,3`
fn grid_of(jobs: &[&PlannedJob]) -> String {
    let rows = jobs.iter().map(|job| &job.step.spec.env);
    let mut size: usize = 1;
    let mut axes = Vec::new();
    for name in rows.clone().flat_map(|row| row.keys()).unique() {
        let values: Vec<_> = rows
            .clone()
            .filter_map(|row| row.get(name))
            .unique()
            .collect();
        size = size.saturating_mul(values.len());
        axes.push(format!(
            "{name}={}",
            first_of(MOST_LISTED_VALUES, values).replace(", ", ",")
        ));
    }
    let part = if size == jobs.len() { "" } else { "some of " };
    format!("{part}{}", axes.join(" × "))
}

fn details(job: &PlannedJob) -> String {
    let spec = &job.step.spec;
    let words = [
        values::display(&spec.env),
        settings_of(job),
        spec.args_in_words(),
    ];
    words.iter().filter(|word| !word.is_empty()).join(" ")
}

/// With `{LR}` still in the arguments.
fn shared_details(job: &PlannedJob) -> String {
    let typed = JobSpec {
        args: job.step.typed_args.clone(),
        ..job.step.spec.clone()
    };
    format!("{} {}", settings_of(job), typed.args_in_words())
        .trim()
        .to_owned()
}

fn settings_of(job: &PlannedJob) -> String {
    let spec = &job.step.spec;
    let mut words = Vec::new();
    if !spec.defaults.env.is_empty() {
        words.push(values::display(&spec.defaults.env));
    }
    let passed = &spec.passed_env | &spec.defaults.passed_env;
    words.extend(passed.iter().map(|name| format!("{name}={MASK}")));
    words.extend(spec.all_options().iter().map(ToString::to_string));
    if spec.continues > 0 {
        words.push(format!("--continue={}", spec.continues));
    }
    if spec.pinned {
        words.push("pinned".to_owned());
    }
    for parent in &job.parents {
        words.push(match parent {
            Parent::Job(parent) => format!("after {parent}"),
            Parent::Planned(_) => "chained".to_owned(),
        });
    }
    words.dedup();
    words.join(" ")
}
