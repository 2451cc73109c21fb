//! A point: a script with its arguments and values, through all its tries on any cluster.

use std::collections::{BTreeSet, HashMap};

use super::ids::PointId;
use super::spec::JobSpec;
use super::step::Step;
use crate::model::reference::NamedJob;
use crate::model::slurm::job_id::JobId;

/// A run's steps, point by point.
pub struct Points<'a> {
    in_order: Vec<Point<'a>>,
    positions: HashMap<&'a PointId, usize>,
}

pub struct Point<'a> {
    pub id: &'a PointId,
    /// Oldest first.
    pub steps: Vec<&'a Step>,
    pub newest: &'a Step,
}

/// A job that speaks for its point: the newest, or of an array the tasks that no later job has.
#[derive(Clone)]
pub struct Try<'a> {
    pub job: NamedJob,
    pub step: &'a Step,
}

impl Try<'_> {
    /// Empty unless it is of an array.
    pub fn tasks(&self) -> BTreeSet<u32> {
        let id = &self.job.reference.id;
        if id.is_array() {
            id.tasks()
        } else {
            self.step.indexes()
        }
    }

    /// `None` if it has none of `tasks`.
    pub fn part_within(&self, tasks: &BTreeSet<u32>) -> Option<NamedJob> {
        let id = JobId::of_tasks(self.job.reference.id.number, &(&self.tasks() & tasks))?;
        Some(self.job.part(id))
    }
}

impl<'a> Points<'a> {
    pub fn of(steps: &'a [Step]) -> Self {
        let mut in_order: Vec<Point> = Vec::new();
        let mut positions = HashMap::new();
        for step in steps {
            let position = *positions.entry(&step.point).or_insert(in_order.len());
            if position == in_order.len() {
                in_order.push(Point {
                    id: &step.point,
                    steps: Vec::new(),
                    newest: step,
                });
            }
            in_order[position].steps.push(step);
            in_order[position].newest = step;
        }
        Self {
            in_order,
            positions,
        }
    }

    pub fn get(&self, id: &PointId) -> Option<&Point<'a>> {
        Some(&self.in_order[*self.positions.get(id)?])
    }

    pub fn iter(&self) -> impl Iterator<Item = &Point<'a>> {
        self.in_order.iter()
    }
}

impl<'a> Point<'a> {
    pub fn unsent(&self) -> impl Iterator<Item = &'a Step> {
        self.steps.iter().copied().filter(|step| step.is_unsent())
    }

    pub fn is_unconfirmed(&self) -> bool {
        self.steps.iter().any(|step| step.unconfirmed().is_some())
    }

    /// A point that is only yet to move still has its job.
    pub fn lacks_a_job(&self) -> bool {
        self.is_unconfirmed() || self.unsent().any(|step| step.replaces.is_none())
    }

    pub fn last_sent(&self) -> Option<&'a Step> {
        let mut steps = self.steps.iter().copied();
        steps.rfind(|step| step.sent().is_some())
    }

    /// What it last ran with, or will first run with.
    pub fn spec(&self) -> &'a JobSpec {
        &self.last_sent().unwrap_or(self.newest).spec
    }

    /// Of all its steps, oldest first.
    pub fn jobs(&self) -> Vec<NamedJob> {
        self.steps.iter().filter_map(|step| step.job()).collect()
    }

    /// Oldest first.
    pub fn tries(&self) -> Vec<Try<'a>> {
        let mut tries = Vec::new();
        let mut tried_later = BTreeSet::new();
        for &step in self.steps.iter().rev() {
            let Some(job) = step.job() else {
                continue;
            };
            let tasks = step.indexes();
            let own = &tasks - &tried_later;
            if tries.is_empty() || own == tasks && !tasks.is_empty() {
                tries.push(Try { job, step });
            } else if let Some(id) = JobId::of_tasks(job.reference.id.number, &own) {
                let job = job.part(id);
                tries.push(Try { job, step });
            }
            if tasks.is_empty() {
                break;
            }
            tried_later.extend(tasks);
        }
        tries.reverse();
        tries
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use crate::model::samples::run_of;

    #[test]
    fn a_point_means_the_newest_try_of_each_task() {
        for (jobs, expected) in [
            ("1 2", "h:2"),
            ("1_[1-5] 2_[2,4]", "h:1_[1,3,5] h:2"),
            ("1_[1-3] 2_[1-3]", "h:2"),
            ("1_[1-3] 2_[2] 3_[3] 4_[2]", "h:1_1 h:3 h:4"),
        ] {
            let steps: Vec<_> = jobs.split(' ').map(|id| format!("a={id}")).collect();
            let run = run_of(&steps.join(" "));
            assert_eq!(run.newest_tries().iter().join(" "), expected);
        }
    }
}
