//! `rerun @lr`: the points that failed or were never sent, in their chains' order.

use std::collections::HashMap;

use super::experiment::{Experiment, PointId, PointRecord};
use super::request::PastJob;
use super::rerun::RerunPlanner;
use super::run::{Need, StepId};
use super::widening::jobs_to_follow;
use crate::model::error::{Error, Result};
use crate::model::slurm::job::Job;
use crate::model::words::some_of;

impl RerunPlanner<'_> {
    pub(super) fn add_points(&mut self, is_wanted: impl Fn(&PointRecord) -> bool) {
        let experiment = &self.request.experiment;
        let mut steps_of_points = HashMap::new();
        let mut unknown = Vec::new();
        let mut tried: Vec<PastJob> = Vec::new();
        for point in experiment.points.iter().filter(|point| is_wanted(point)) {
            if point.is_unconfirmed
                || point.due.is_empty()
                    && point
                        .rows
                        .iter()
                        .any(|row| row.state.is_unknown() && !row.id.is_array())
            {
                unknown.extend(point.spec().map(|spec| spec.label()));
                continue;
            }
            let first_new = self.plan.run.steps.len();
            let added = self
                .add_point(point, &mut tried)
                .and_then(|()| self.set_needs(point, first_new, &steps_of_points));
            if let Err(error) = added {
                self.plan.run.steps.truncate(first_new);
                self.plan.errors.push(error);
            }
            let steps: Vec<_> = self.plan.run.steps[first_new..]
                .iter()
                .map(|step| step.id)
                .collect();
            if !steps.is_empty() {
                steps_of_points.insert(&point.id, steps);
            }
        }
        if !unknown.is_empty() {
            self.warn(format!(
                "left out, since the result is UNKNOWN; name a job to send it anyway: {}",
                some_of(unknown)
            ));
        }
    }

    /// Adds to `tried` each job that it sends again.
    fn add_point(&mut self, point: &PointRecord, tried: &mut Vec<PastJob>) -> Result<()> {
        for due in &point.due {
            let spec = self.changed(due.clone(), &due.env, &due.label())?;
            self.add_step(spec)?;
        }
        if !point.due.is_empty() {
            return Ok(());
        }
        for job in past_jobs(point, &self.request.experiment) {
            let is_to_send =
                |row: &Job| row.state.has_failed() || self.is_move() && row.state.is_waiting();
            if job.rows.iter().any(is_to_send) {
                self.check_move(&job, tried)?;
                self.add(&job, &[])?;
                tried.push(job);
            }
        }
        Ok(())
    }

    fn set_needs(
        &mut self,
        point: &PointRecord,
        first_new: usize,
        steps_of_points: &HashMap<&PointId, Vec<StepId>>,
    ) -> Result<()> {
        let experiment = &self.request.experiment;
        for step in &mut self.plan.run.steps[first_new..] {
            let (sent_too, others): (Vec<_>, Vec<_>) = point
                .needs
                .iter()
                .partition(|id| steps_of_points.contains_key(id));
            let mut jobs = jobs_to_follow(
                step,
                others.into_iter().filter_map(|id| experiment.point(id)),
            )?;
            if self.rerun.after.is_empty() && point.tries.is_empty() {
                jobs.extend_from_slice(&point.after);
            } else if self.rerun.after.is_empty() && !point.after.is_empty() {
                let message = format!(
                    "{} ran after other jobs, and will not wait for them now",
                    experiment.id
                );
                self.plan
                    .warnings
                    .push(Error::warning(message).hint("--after REF makes it wait again"));
            }
            step.needs = sent_too
                .into_iter()
                .flat_map(|id| &steps_of_points[id])
                .copied()
                .map(Need::Step)
                .collect();
            step.needs.extend(jobs.into_iter().map(Need::Job));
            step.point = Some(point.id.clone());
        }
        Ok(())
    }
}

/// One for each part of the point's newest try, with the rows of that part.
fn past_jobs(point: &PointRecord, experiment: &Experiment) -> Vec<PastJob> {
    let parents = point
        .needs
        .iter()
        .filter_map(|id| experiment.point(id))
        .flat_map(PointRecord::current_parts);
    let parents: Vec<_> = parents
        .map(|part| part.reference.id)
        .chain(point.after.clone())
        .collect();
    let mut jobs = Vec::new();
    for part in point.current_parts() {
        let submission = part.submission.clone();
        let rows = point
            .rows
            .iter()
            .filter(|row| row.id.number == submission.id.number)
            .cloned()
            .collect();
        jobs.push(PastJob {
            reference: submission.reference(),
            submission,
            parents: parents.clone(),
            rows,
        });
    }
    jobs
}
