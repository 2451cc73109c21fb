//! What a run is going to do.

use std::collections::BTreeSet;

use serde::Serialize;

use super::json::EmptyList;
use super::table::{Fit, Table};
use super::{Stream, Ui};
use crate::model::error::Result;
use crate::model::plan::facts::Facts;
use crate::model::plan::grid;
use crate::model::plan::ledger::{FileStatus, Status};
use crate::model::plan::planner::Plan;
use crate::model::plan::run::{Need, Step};
use crate::model::plan::spec::JobSpec;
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
            planned: plan.run.unsent().map(|step| &step.spec).collect(),
        }
    }
}

/// The commits, then a row for each job.
pub fn print(ui: &Ui, stream: Stream, plan: &Plan, facts: &Facts) -> Result<()> {
    let origin = facts.origin;
    let mut commits: BTreeSet<_> = plan.run.unsent().map(|step| &step.spec.commit).collect();
    if commits.is_empty() {
        commits.insert(&origin.commit);
    }
    for commit in commits {
        if plan
            .run
            .unsent()
            .any(|step| step.spec.snapshot && step.spec.commit == *commit)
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
    if plan.run.unsent().all(|step| details(step).is_empty()) {
        table.hide("WITH");
    }
    for step in plan.run.unsent() {
        table.add(&[
            step.spec.host.as_str(),
            step.spec.path.as_str(),
            &status(plan, step),
            &details(step),
        ]);
    }
    ui.table_to(stream, &table)?;
    match plan.experiment.max {
        Some(max) => ui.line_to(stream, &format!("at most {max} at once")),
        None => Ok(()),
    }
}

/// `would fast-forward hpc1 and submit 2 jobs`
pub fn summary(plan: &Plan) -> String {
    let jobs = count(plan.jobs_to_send(), "job");
    if plan.advance.is_empty() {
        return format!("would submit {jobs}");
    }
    format!(
        "would fast-forward {} and submit {jobs}",
        some_of(&plan.advance)
    )
}

/// `None` unless the plan goes on from an interrupted run.
pub fn resumed(plan: &Plan) -> Option<String> {
    let mut jobs = Vec::new();
    for step in &plan.run.steps {
        if let Some(job) = step.sent_as() {
            jobs.push(format!(
                "{} as {}",
                step.spec.path.file_name(),
                job.reference()
            ));
        }
    }
    if jobs.is_empty() {
        return None;
    }
    Some(format!(
        "not sent again, since the interrupted run had sent them: {}; --again sends them anyway",
        some_of(jobs)
    ))
}

/// Why the step is in the plan.
pub fn status(plan: &Plan, step: &Step) -> String {
    if let Some(job) = &step.repeats {
        let verb = if step.moves.is_empty() {
            "was"
        } else {
            "moves"
        };
        return format!("{verb} {job}");
    }
    if step.spec.run_name.is_some() {
        let earlier = step
            .point
            .as_ref()
            .and_then(|id| plan.experiment.point(id)?.tries.last());
        return earlier.map_or("new point".to_owned(), |sent| {
            format!("was {}", sent.reference())
        });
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

fn details(step: &Step) -> String {
    let spec = &step.spec;
    let mut words = Vec::new();
    if !spec.env.is_empty() {
        words.push(grid::display(&spec.env));
    }
    if !spec.defaults.env.is_empty() {
        words.push(grid::display(&spec.defaults.env));
    }
    words.extend(spec.all_options().iter().map(ToString::to_string));
    if spec.continues > 0 {
        words.push(format!("--continue={}", spec.continues));
    }
    if spec.pinned {
        words.push("pinned".to_owned());
    }
    for need in &step.needs {
        words.push(match need {
            Need::Job(id) => format!("after {}:{id}", spec.host),
            Need::Step(_) => "chained".to_owned(),
        });
    }
    words.dedup();
    if !spec.args.is_empty() {
        words.push(format!("-- {}", arguments(&spec.args)));
    }
    words.join(" ")
}
