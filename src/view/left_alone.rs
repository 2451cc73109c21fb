//! Says which jobs a command does not send again, and why.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::Ui;
use crate::model::error::Error;
use crate::model::names::ObjectId;
use crate::model::plan::decision::Plan;
use crate::model::plan::select::Why;
use crate::model::words::{count, some_of};
use crate::sink::Sink;

pub fn tell_of_interrupted(ui: &Ui, plan: &Plan) {
    let mut jobs = Vec::new();
    for left in plan.left_alone_since(Why::Interrupted) {
        jobs.push(format!("{} as {}", left.step.spec.label(), left.job));
    }
    if !jobs.is_empty() {
        ui.note(&format!(
            "not sent again, since an interrupted command had sent them: {}; --again sends them anyway",
            some_of(jobs)
        ));
    }
}

pub fn tell_of_unknown(ui: &Ui, plan: &Plan) {
    let unknown = plan.left_alone_since(Why::UnknownResult);
    let labels: Vec<_> = unknown.map(|left| left.step.spec.label()).collect();
    if labels.is_empty() {
        return;
    }
    let message = format!("left out, since the result is UNKNOWN: {}", some_of(labels));
    let hint = format!(
        "`ct show {}` has their jobs, which `ct rerun` sends anyway",
        plan.run.id
    );
    ui.warn(&Error::warning(message).hint(hint));
}

/// `commit` is the one that the command is about.
pub fn tell_of_others(ui: &Ui, plan: &Plan, commit: &ObjectId) {
    let commits: BTreeSet<_> = plan
        .left_alone_since(Why::NotFailed)
        .map(|left| left.step.spec.commit.short())
        .collect();
    if commits.is_empty() {
        return;
    }
    let mut other_code = String::new();
    if !commits.contains(commit.short()) {
        other_code = format!(", not with this code ({})", commit.short());
    }
    ui.note(&format!(
        "left out {}, live or completed at commit {}{other_code}; --again sends them anyway",
        points_of(plan, Why::NotFailed),
        some_of(commits)
    ));
}

/// For a command that sends only new points.
pub fn tell_of_known(ui: &Ui, plan: &Plan) {
    if plan.left_alone_since(Why::NotFailed).next().is_some() {
        ui.note(&format!(
            "left out {}, sent before; `ct rerun {}` sends any that failed",
            points_of(plan, Why::NotFailed),
            plan.run.id
        ));
    }
}

pub fn tell_of_not_asked(ui: &Ui, plan: &Plan) {
    if plan.left_alone_since(Why::NotAsked).next().is_some() {
        ui.note(&format!(
            "left out {}, sent before; -n asks no cluster, and without it any that have failed are sent too",
            points_of(plan, Why::NotAsked)
        ));
    }
}

/// `3 points of @lr`
fn points_of(plan: &Plan, why: Why) -> String {
    let points = plan.left_alone_since(why).map(|left| &left.step.point);
    format!(
        "{} of {}",
        count(points.unique().count(), "point"),
        plan.run.id
    )
}
