//! Takes the steps that another machine has sent into a run.

use std::collections::HashSet;

use itertools::Itertools;
use jiff::Timestamp;

use super::Run;
use super::ids::SendNumber;
use super::step::Step;

impl Run {
    /// Passes over those that it has.
    pub fn merge(&mut self, mut steps: Vec<Step>) {
        let known: HashSet<_> = self.jobs().collect();
        steps.retain(|step| step.job().is_none_or(|job| !known.contains(&job)));
        self.make_way_for(&steps);
        self.steps.extend(steps);
        self.sort_tries();
        self.old_jobs.update(&mut self.steps);
    }

    /// Whether this machine has done nothing about it.
    pub fn is_of_other_machine(&self) -> bool {
        self.number == SendNumber::default() && self.steps.iter().all(Step::is_of_other_machine)
    }

    /// What was planned here is needless as far as `others` have made jobs for it.
    pub(super) fn make_way_for(&mut self, others: &[Step]) {
        self.steps.retain_mut(|own| {
            if own.sent().is_some() {
                return true;
            }
            for other in others {
                if other.sent().is_none() || !other.overlaps(own) {
                    continue;
                }
                if !own.is_unsent() {
                    own.is_superseded = true;
                    continue;
                }
                own.tasks = own.tasks_without(other);
                if own.tasks.is_none() {
                    return false;
                }
            }
            true
        });
    }

    /// Journals are read cluster by cluster, so a point's tries can come in any order.
    fn sort_tries(&mut self) {
        let positions = 0..self.steps.len();
        let by_point = positions.into_group_map_by(|&at| self.steps[at].point.clone());
        for positions in by_point.into_values().filter(|own| own.len() > 1) {
            let steps = positions.iter().map(|&at| self.steps[at].clone());
            let steps = steps.collect_vec();
            if !steps.iter().any(Step::is_of_other_machine) {
                continue;
            }
            let sorted = steps
                .iter()
                .sorted_by_key(|step| (step.rank().unwrap_or(Timestamp::MAX), step.job()));
            for (at, step) in positions.into_iter().zip(sorted) {
                self.steps[at] = step.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::model::run::step::StepState;
    use crate::model::samples::run_of;

    #[test]
    fn tries_get_their_order_whatever_the_clocks_and_the_order_of_reading() {
        for hours_apart in [-1, 0, 1] {
            let mut tries = run_of("a=9 a=5 a=7").steps;
            let mut before = None;
            for (step, turn) in tries.iter_mut().zip(0..) {
                if let StepState::Sent(job) = &mut step.state {
                    job.at += SignedDuration::from_hours(hours_apart * turn);
                    job.details.ranks_after = before.filter(|rank| *rank >= job.at);
                }
                step.mark_as_of_other_machine();
                before = step.rank();
            }
            for order in tries.iter().permutations(3) {
                let mut run = run_of("a");
                for step in order {
                    run.merge(vec![step.clone()]);
                    run.merge(vec![step.clone()]);
                }
                assert_eq!(run.steps, tries);
            }
        }
    }
}
