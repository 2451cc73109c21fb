//! Under one name, a point that is live or completed is not sent again.

use std::collections::{BTreeSet, HashMap};

use super::experiment::{Experiment, PointId, PointRecord};
use super::planner::Plan;
use super::run::{Need, Run, Step};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::ObjectId;
use crate::model::slurm::job_id::JobId;
use crate::model::words::{count, some_of};

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    ToSend,
    Done,
    Unknown,
}

/// Gives each step that has no point yet the one with its script, arguments and values.
pub(super) fn name_points(run: &mut Run, experiment: &Experiment) {
    let mut known = HashMap::new();
    for point in &experiment.points {
        // A rerun may have given it other arguments.
        if let Some(spec) = point.spec() {
            known
                .entry(PointId {
                    key: spec.point_key(),
                    ..point.id
                })
                .or_insert(&point.id);
        }
        known.insert(point.id.clone(), &point.id);
    }
    let mut occurrences = HashMap::new();
    for step in run.steps.iter_mut().filter(|step| step.point.is_none()) {
        let key = step.spec.point_key();
        let occurrence = occurrences
            .entry(key.clone())
            .and_modify(|count| *count += 1)
            .or_insert(0);
        let id = PointId {
            key,
            occurrence: *occurrence,
        };
        step.point = Some(known.get(&id).copied().cloned().unwrap_or(id));
    }
}

pub(super) fn leave_out_what_was_sent(plan: &mut Plan, commit: &ObjectId) {
    let points: HashMap<_, _> = plan
        .experiment
        .points
        .iter()
        .map(|point| (&point.id, point))
        .collect();
    let mut left_out: HashMap<_, &PointRecord> = HashMap::new();
    let mut done = Vec::new();
    let mut unknown = Vec::new();
    for mut step in std::mem::take(&mut plan.run.steps) {
        let point = step.point.as_ref().and_then(|id| points.get(id));
        let Some(&point) = point.filter(|point| standing(point) != Standing::ToSend) else {
            let parents = step
                .needed_steps()
                .filter_map(|parent| left_out.get(&parent));
            match jobs_to_follow(&step, parents.copied()) {
                Ok(jobs) => {
                    step.needs.retain(
                        |need| !matches!(need, Need::Step(parent) if left_out.contains_key(parent)),
                    );
                    step.needs.extend(jobs.into_iter().map(Need::Job));
                    plan.run.steps.push(step);
                }
                Err(error) => plan.errors.push(error),
            }
            continue;
        };
        left_out.insert(step.id, point);
        if standing(point) == Standing::Done {
            done.push(point);
        } else {
            unknown.push(step.spec.label());
        }
    }
    let live = done
        .iter()
        .filter(|point| point.rows.iter().any(|row| row.state.is_live()));
    plan.already_live = live
        .filter_map(|point| point.tries.last().cloned())
        .collect();
    let name = &plan.experiment.id;
    if !done.is_empty() {
        let commits: BTreeSet<_> = done
            .iter()
            .filter_map(|point| point.spec())
            .map(|spec| spec.commit.short())
            .collect();
        let other_code = if commits.contains(commit.short()) {
            String::new()
        } else {
            format!(", not with this code ({})", commit.short())
        };
        plan.notes.push(format!("left out {} of {name}, live or completed at commit {}{other_code}; --again sends them anyway", count(done.len(), "point"), some_of(commits)));
    }
    if !unknown.is_empty() {
        let message = format!(
            "left out, since the result is UNKNOWN: {}",
            some_of(unknown)
        );
        plan.warnings.push(Error::warning(message).hint(format!(
            "`ct show {name}` has their jobs, which `ct rerun` takes; --again sends every point"
        )));
    }
}

/// Of an array with some good tasks, the others are for `rerun`.
fn standing(point: &PointRecord) -> Standing {
    if point.is_unconfirmed {
        Standing::Unknown
    } else if point.tries.is_empty() {
        Standing::ToSend
    } else if point.rows.is_empty() || point.rows.iter().any(|row| row.state.is_unknown()) {
        Standing::Unknown
    } else if point.rows.iter().all(|row| row.state.has_failed()) {
        Standing::ToSend
    } else {
        Standing::Done
    }
}

/// The jobs that `step` must wait for, of parents that are not sent with it.
pub(super) fn jobs_to_follow<'a>(
    step: &Step,
    parents: impl Iterator<Item = &'a PointRecord>,
) -> Result<Vec<JobId>, Error> {
    let mut jobs = Vec::new();
    for parent in parents {
        if !parent.rows.is_empty() && parent.rows.iter().all(|row| row.state.has_completed()) {
            continue;
        }
        let parts = parent.current_parts();
        if parts.is_empty()
            || parent.is_unconfirmed
            || parts
                .iter()
                .any(|part| part.reference.host != step.spec.host)
        {
            let message = format!(
                "{} was not sent: the point before it has no job on this cluster, and has not completed",
                step.spec.label()
            );
            return Err(Error::new(ErrorKind::Dependency, message).on(&step.spec.host));
        }
        jobs.extend(parts.into_iter().map(|part| part.reference.id));
    }
    Ok(jobs)
}
