//! What a run is going to do.

use std::collections::BTreeSet;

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
use crate::model::words::{arguments, count, some_of};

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
            ui.line_to(
                stream,
                &format!("snapshot {} of the work tree", commit.short()),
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
    for job in &plan.jobs {
        table.add(&[
            job.step.spec.host.as_str(),
            job.step.spec.path.as_str(),
            &status(plan, job),
            &details(job),
        ]);
    }
    ui.table_to(stream, &table)?;
    match plan.run.max {
        Some(max) => ui.line_to(stream, &format!("at most {max} at once")),
        None => Ok(()),
    }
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
    match plan.file_statuses.get(&step.spec.file()) {
        Some(FileStatus::Seen(Status::Submitted)) => "ran before".to_owned(),
        Some(FileStatus::Seen(Status::Skipped)) => "skipped before".to_owned(),
        Some(status) => status.to_string(),
        None => String::new(),
    }
}

fn details(job: &PlannedJob) -> String {
    let spec = &job.step.spec;
    let mut words = Vec::new();
    if !spec.env.is_empty() {
        words.push(values::display(&spec.env));
    }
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
    if !spec.args.is_empty() {
        words.push(format!("-- {}", arguments(&spec.args)));
    }
    words.join(" ")
}
