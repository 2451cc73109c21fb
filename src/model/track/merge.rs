//! Joins what the queue, accounting and ct's memory say, so that each job or task has one row.

use std::collections::{BTreeSet, HashMap};

use crate::model::names::SlurmCluster;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, Part};

/// The parts of one job that already have a row.
#[derive(Default)]
struct Covered {
    whole: bool,
    tasks: BTreeSet<u32>,
    components: BTreeSet<u32>,
}

impl Covered {
    /// Claims `id`, and returns the part of it that had no row yet.
    fn claim(&mut self, id: &JobId) -> Option<JobId> {
        if self.whole {
            return None;
        }
        match id.part {
            Part::Whole => {
                self.whole = self.tasks.is_empty() && self.components.is_empty();
                self.whole.then(|| id.clone())
            }
            Part::Component(offset) => self.components.insert(offset).then(|| id.clone()),
            Part::Task(_) | Part::Tasks(_) => {
                let mut tasks = id.tasks();
                let before = tasks.len();
                tasks.retain(|index| self.tasks.insert(*index));
                if tasks.len() == before {
                    Some(id.clone())
                } else {
                    JobId::of_tasks(id.base, &tasks)
                }
            }
        }
    }
}

/// The queue is the present, so it wins. Of `recalled`, most trusted first, only a final state
/// still holds: a job that was live there and has left the queue is unknown, for reason `why`.
pub fn merge(queue: Vec<Job>, recalled: impl IntoIterator<Item = Job>, why: &str) -> Vec<Job> {
    let (ended, open): (Vec<_>, Vec<_>) =
        recalled.into_iter().partition(|job| job.state.has_ended());
    let lost = open.into_iter().map(|job| job.lost_from_sight(why));
    let mut covered: HashMap<(Option<SlurmCluster>, u64), Covered> = HashMap::new();
    let mut rows: Vec<Job> = Vec::new();
    let mut row_of: HashMap<(Option<SlurmCluster>, JobId), usize> = HashMap::new();
    for job in queue.into_iter().chain(ended).chain(lost) {
        let cluster = job.cluster.clone();
        if let Some(id) = covered
            .entry((cluster.clone(), job.id.base))
            .or_default()
            .claim(&job.id)
        {
            row_of.insert((cluster, id.clone()), rows.len());
            rows.push(Job { id, ..job });
        } else if let Some(&row) = row_of.get(&(cluster, job.id.clone())) {
            // An earlier sighting may know what accounting does not: log paths, GPUs and the signal.
            let row = &mut rows[row];
            if row.state == job.state {
                row.exit = row.telling_exit().or(job.exit).or(row.exit);
            }
            row.gpus = row.gpus.or(job.gpus);
            row.paths = std::mem::take(&mut row.paths).or(&job.paths);
        }
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::slurm::job::State;

    fn jobs(rows: &str) -> Vec<Job> {
        let job = |row: &str| {
            let (id, state) = row.split_once('=').unwrap();
            Job {
                id: id.parse().unwrap(),
                state: State::new(state),
                ..Job::default()
            }
        };
        rows.split_whitespace().map(job).collect()
    }

    #[test]
    fn each_task_gets_the_best_known_state() {
        for (queue, recalled, expected) in [
            ("1=PENDING", "1=FAILED", "1=PENDING"),
            ("", "1=RUNNING 1=COMPLETED", "1=COMPLETED"),
            ("", "1=RUNNING", "1=UNKNOWN"),
            (
                "1_3=RUNNING",
                "1_1=FAILED 1_[1-5]=PENDING",
                "1_3=RUNNING 1_1=FAILED 1_[2,4-5]=UNKNOWN",
            ),
            (
                "1_[1-9%2]=PENDING",
                "1=UNKNOWN 1_[1-9]=PENDING",
                "1_[1-9%2]=PENDING",
            ),
            (
                "1+0=RUNNING 1+1=RUNNING",
                "1=UNKNOWN",
                "1+0=RUNNING 1+1=RUNNING",
            ),
        ] {
            let merged = merge(jobs(queue), jobs(recalled), "why");
            let shown: Vec<_> = merged
                .iter()
                .map(|job| format!("{}={}", job.id, job.state))
                .collect();
            assert_eq!(shown.join(" "), expected);
        }
    }
}
