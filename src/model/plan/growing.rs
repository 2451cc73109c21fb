//! `ct run @lr --each LR=1e-5`: new points, made like those that the run has.

use std::collections::HashMap;

use itertools::Itertools;

use super::facts::Commits;
use super::grid;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, ObjectId};
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::run::point::Point;
use crate::model::run::spec::JobSpec;
use crate::model::run::step::{Need, Step};
use crate::model::run::values::{self, Values};

/// The code that new points run.
#[derive(Clone)]
pub struct CodeOfPoints {
    pub commit: ObjectId,
    pub branch: Option<Branch>,
    pub is_snapshot: bool,
}

impl CodeOfPoints {
    /// That of the run's newest job.
    pub fn of(run: &Run) -> Option<Self> {
        let steps = run.steps.iter();
        let spec = &steps
            .max_by_key(|step| step.sent().map(|job| (job.at, job.send)))?
            .spec;
        Some(Self {
            commit: spec.commit.clone(),
            branch: spec.branch.clone(),
            is_snapshot: spec.snapshot,
        })
    }
}

/// Adds an unsent step for each of `rows` with each of the run's other values, unless it has that
/// point. Returns all those points.
pub fn grow(
    run: &mut Run,
    rows: &[Values],
    code: &CodeOfPoints,
    commits: &dyn Commits,
) -> Result<Vec<PointId>> {
    let before = run.clone();
    let points = before.points();
    let by_values = points
        .iter()
        .into_group_map_by(|point| &point.newest.spec.env);
    let in_order = points.iter().map(|point| &point.newest.spec.env);
    let models = models_for(in_order, &rows[0]);
    grid::check_size(
        rows.len(),
        models.iter().map(|model| by_values[model].len()).sum(),
    )?;

    let mut wanted = Vec::new();
    for (row, model) in rows.iter().cartesian_product(models) {
        let mut values = model.clone();
        values.extend(row.clone());
        if let Some(known) = by_values.get(&values) {
            wanted.extend(known.iter().map(|point| point.id.clone()));
            continue;
        }
        let mut new_ids = HashMap::new();
        for point in &by_values[model] {
            let mut step = step_like(point, &values, run);
            give_code(&mut step.spec, code, commits)?;
            step.needs = needs_like(point.newest, &new_ids);
            new_ids.insert(point.id, step.point.clone());
            wanted.push(step.point.clone());
            run.steps.push(step);
        }
    }
    Ok(wanted)
}

/// Of the run's values that differ only in the names of `row`, the newest.
fn models_for<'a>(all: impl Iterator<Item = &'a Values>, row: &Values) -> Vec<&'a Values> {
    let mut models = Vec::new();
    let mut positions = HashMap::new();
    for values in all {
        let mut others = values.clone();
        others.retain(|name, _| !row.contains_key(name));
        let position = *positions.entry(others).or_insert(models.len());
        if position == models.len() {
            models.push(values);
        }
        models[position] = values;
    }
    models
}

fn step_like(model: &Point, values: &Values, run: &Run) -> Step {
    let Step {
        spec,
        typed_args,
        typed_options,
        ..
    } = model.newest;
    let options = typed_options
        .as_ref()
        .unwrap_or(&model.steps[0].spec.options);
    let spec = JobSpec {
        args: values::fill_args(typed_args, values),
        options: values::fill_options(options, values),
        env: values.clone(),
        ..spec.clone()
    };
    let id = PointId::first_free(&spec.path, &spec.args, values, |id| run.has_point(id));
    Step {
        typed_args: typed_args.clone(),
        typed_options: Some(options.clone()),
        ..Step::new(id, spec)
    }
}

fn give_code(spec: &mut JobSpec, code: &CodeOfPoints, commits: &dyn Commits) -> Result<()> {
    if spec.commit == code.commit && spec.snapshot == code.is_snapshot {
        return Ok(());
    }
    let found = commits.script_named(&code.commit, &spec.host, spec.path.as_str())?;
    let Some(file) = found.filter(|file| file.key.path == spec.path) else {
        let message = format!("commit {} has no {}", code.commit.short(), spec.path);
        return Err(Error::new(ErrorKind::NoFile, message)
            .hint("name the script: `ct run HOST FILE --as NAME`"));
    };
    spec.commit = code.commit.clone();
    spec.sha256 = Some(file.sha256);
    spec.branch = code.branch.clone();
    spec.snapshot = code.is_snapshot;
    spec.pinned |= code.is_snapshot;
    spec.pin_is_automatic &= !code.is_snapshot;
    Ok(())
}

/// A link of a chain follows the new link before it, even if a rerun of its model went without.
fn needs_like(model: &Step, new_ids: &HashMap<&PointId, PointId>) -> Vec<Need> {
    let mut needs = Vec::new();
    for need in model.needs.iter().chain(&model.waived).unique() {
        match need {
            Need::Point(old) => needs.push(Need::Point(new_ids.get(old).unwrap_or(old).clone())),
            Need::Job(_) => needs.push(need.clone()),
        }
    }
    needs
}
