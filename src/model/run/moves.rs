//! The old jobs of moves. Each is written down before ct holds it, and stays so until it is known
//! to be cancelled or released. So any later command can finish a move.

use serde::{Deserialize, Serialize};

use super::step::Step;
use crate::model::reference::NamedJob;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OldJobs {
    /// Their new jobs are not sent yet.
    held: Vec<Hold>,
    pub to_cancel: Vec<NamedJob>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub job: NamedJob,
    /// By the user, so ct does not release it.
    pub was_held: bool,
}

impl OldJobs {
    pub fn all(&self) -> impl Iterator<Item = &NamedJob> {
        let held = self.held.iter().map(|hold| &hold.job);
        held.chain(&self.to_cancel)
    }

    pub fn is_empty(&self) -> bool {
        self.all().next().is_none()
    }

    /// A job that an earlier move has left held looks as if the user had held it.
    pub fn add(&mut self, mut hold: Hold) {
        for earlier in std::mem::take(&mut self.held) {
            hold.was_held &= earlier.was_held || !earlier.job.overlaps(&hold.job);
            if let Some(job) = earlier.job.without(&hold.job) {
                self.held.push(Hold { job, ..earlier });
            }
        }
        self.held.push(hold);
    }

    /// Those whose new jobs are known not to exist.
    pub fn to_release(&self, steps: &[Step]) -> Vec<Hold> {
        let mut holds = self.held.clone();
        holds.retain(|hold| new_step_of(&hold.job, steps).is_none_or(Step::is_unsent));
        // Another machine's may come before a step that is planned here.
        let on_their_way = steps.iter().filter(|step| step.unconfirmed().is_some());
        for old in on_their_way.filter_map(|step| step.replaces.as_ref()) {
            holds.retain(|hold| !hold.job.overlaps(old));
        }
        holds
    }

    /// Once it is cancelled or released.
    pub fn remove(&mut self, job: &NamedJob) {
        self.held.retain(|hold| hold.job != *job);
        self.to_cancel.retain(|other| other != job);
    }

    /// None is to be released.
    pub fn give_up(&mut self) {
        let held = self.held.drain(..).map(|hold| hold.job);
        self.to_cancel.extend(held);
    }

    /// An old job goes once its new one is sent. It also goes with its parent, since Slurm would cancel it.
    pub(super) fn update(&mut self, steps: &mut [Step]) {
        let has_moved = |hold: &mut Hold| {
            new_step_of(&hold.job, steps).is_some_and(|step| step.sent().is_some())
        };
        let moved = self.held.extract_if(.., has_moved);
        self.to_cancel.extend(moved.map(|hold| hold.job));

        let mut checked = 0;
        while let Some(parent) = self.to_cancel.get(checked).cloned() {
            for child in children_of(&parent, steps) {
                self.take_old_job_from(&child, steps);
            }
            checked += 1;
        }
    }

    fn take_old_job_from(&mut self, child: &NamedJob, steps: &mut [Step]) {
        for step in steps.iter_mut().filter(|step| step.sent().is_none()) {
            if let Some(job) = step.replaces.take_if(|job| job.overlaps(child)) {
                step.has_lost_old_job = true;
                self.remove(&job);
                self.to_cancel.push(job);
            }
        }
    }
}

fn new_step_of<'a>(job: &NamedJob, steps: &'a [Step]) -> Option<&'a Step> {
    let replaces_it = |step: &&Step| step.replaces.as_ref().is_some_and(|old| old.overlaps(job));
    steps.iter().rfind(replaces_it)
}

fn children_of(parent: &NamedJob, steps: &[Step]) -> Vec<NamedJob> {
    let mut children = Vec::new();
    for step in steps {
        let waits = step.sent().is_some_and(|job| job.waits_for(parent));
        if waits && step.spec.host == parent.reference.host {
            children.extend(step.job());
        }
    }
    children
}
