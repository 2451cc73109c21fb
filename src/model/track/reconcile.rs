//! Joins what the queue, accounting and ct's memory say, so that each job or task has one row.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::names::SlurmCluster;
use crate::model::run::submission::SentJob;
use crate::model::slurm::job::{Exit, Job};
use crate::model::slurm::job_id::{JobId, JobNumber, Part};

const SOME_TASKS_CANCELLED: &str =
    "the array's waiting tasks were cancelled, and Slurm does not say which they were";

/// What accounting had to say.
#[derive(Clone, Debug, Default)]
pub struct Accounting {
    pub jobs: Vec<Job>,
    /// What jobs wrote about their own ends. Slurm's word beats it, even if ct only remembers that.
    pub own_records: Vec<Job>,
    pub status: AccountingStatus,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum AccountingStatus {
    #[default]
    NotAsked,
    Answered,
    /// With the cause in words: `accounting is off`.
    Unavailable(String),
}

impl AccountingStatus {
    /// For a job that has left the queue with no result.
    fn why_unknown(&self) -> String {
        match self {
            Self::NotAsked => "Slurm has forgotten it".to_owned(),
            Self::Answered => {
                "Slurm has forgotten it, and accounting has no result for it".to_owned()
            }
            Self::Unavailable(cause) => format!("Slurm has forgotten it, and {cause}"),
        }
    }
}

/// The rows of one host's jobs. The queue is the present, so it wins. Of the others, most
/// trusted first, only a final state still holds: a job that was live there and has left the
/// queue is unknown.
pub fn reconcile(
    queue: &[Job],
    accounting: &Accounting,
    remembered: &[Job],
    sent: &[SentJob],
) -> Vec<Job> {
    let sent_as: HashMap<JobNumber, &SentJob> =
        sent.iter().map(|sent| (sent.id.number, sent)).collect();
    let mut past = [&accounting.jobs[..], remembered, &accounting.own_records].concat();
    past.retain(|job| {
        !sent_as
            .get(&job.id.number)
            .is_some_and(|sent| sent.is_later_than(job))
    });
    past.extend(sent.iter().map(|sent| sent.as_row()));
    let mut queue = queue.to_vec();
    let cut_arrays = take_out_remainders(&mut queue, &mut past);
    let (ended, without_result): (Vec<_>, Vec<_>) =
        past.into_iter().partition(|job| job.state.has_ended());

    let mut rows = Rows::default();
    for job in queue.into_iter().chain(ended) {
        rows.add(job);
    }
    let why = accounting.status.why_unknown();
    for job in without_result {
        let why = if cut_arrays.contains(&job.id.number) {
            SOME_TASKS_CANCELLED
        } else {
            &why
        };
        rows.add(job.lost_from_sight(why));
    }
    for job in &mut rows.jobs {
        if let Some(sent) = sent_as.get(&job.id.number) {
            job.paths.fill_from(&sent.details.paths);
            job.gpus = job.gpus.or(sent.details.gpus);
            job.submitted_name = Some(sent.details.name.clone());
            // An array that was cancelled before it could start is listed without its tasks.
            if job.id.part == Part::Whole
                && job.state.is_cancelled()
                && sent.details.array.is_some()
            {
                job.id = sent.as_row().id;
            }
        }
    }
    rows.jobs
}

/// Once an array's waiting tasks are cancelled, Slurm lists them under its bare number, as if they
/// were the whole array. Returns the arrays that had such a row.
fn take_out_remainders(queue: &mut Vec<Job>, past: &mut Vec<Job>) -> HashSet<JobNumber> {
    let mut arrays = HashSet::new();
    let mut have_begun = HashSet::new();
    for job in queue
        .iter()
        .chain(past.iter())
        .filter(|job| job.id.is_array())
    {
        arrays.insert(job.id.number);
        if job.nodes.is_some() {
            have_begun.insert(job.id.number);
        }
    }
    let is_remainder = |job: &mut Job| {
        let is_bare = job.id.part == Part::Whole
            && job.state.is_cancelled()
            && arrays.contains(&job.id.number);
        is_bare && (have_begun.contains(&job.id.number) || !could_never_start(job))
    };
    let remainders = queue
        .extract_if(.., is_remainder)
        .chain(past.extract_if(.., is_remainder));
    remainders.map(|job| job.id.number).collect()
}

/// A cancelled job keeps the reason for which it waited.
fn could_never_start(job: &Job) -> bool {
    let reason = job.reason.as_deref().unwrap_or("");
    ["JobHeld", "Dependency", "BeginTime"]
        .iter()
        .any(|start| reason.starts_with(start))
}

/// One row for each job or task, from the first of `jobs` that has it.
pub fn first_of_each(jobs: impl IntoIterator<Item = Job>) -> Vec<Job> {
    let mut rows = Rows::default();
    for job in jobs {
        rows.add(job);
    }
    rows.jobs
}

#[derive(Default)]
struct Rows {
    jobs: Vec<Job>,
    listed: HashMap<(Option<SlurmCluster>, JobNumber), Listed>,
}

/// The parts of one job that already have a row.
#[derive(Default)]
struct Listed {
    is_whole: bool,
    tasks: BTreeSet<u32>,
    components: BTreeSet<u32>,
    positions: HashMap<Part, usize>,
}

impl Rows {
    fn add(&mut self, job: Job) {
        let listed = self
            .listed
            .entry((job.cluster.clone(), job.id.number))
            .or_default();
        if let Some(id) = listed.claim(&job.id) {
            listed.positions.insert(id.part.clone(), self.jobs.len());
            self.jobs.push(Job { id, ..job });
        } else if let Some(&position) = listed.positions.get(&job.id.part) {
            complete(&mut self.jobs[position], &job);
        }
    }
}

impl Listed {
    /// Claims `id`, and returns the part of it that had no row yet.
    fn claim(&mut self, id: &JobId) -> Option<JobId> {
        if self.is_whole {
            return None;
        }
        let is_new = match id.part {
            Part::Task(_) | Part::Tasks(_) => return self.claim_tasks(id),
            Part::Component(offset) => self.components.insert(offset),
            Part::Whole => {
                self.is_whole = self.tasks.is_empty() && self.components.is_empty();
                self.is_whole
            }
        };
        is_new.then(|| id.clone())
    }

    fn claim_tasks(&mut self, id: &JobId) -> Option<JobId> {
        let asked = id.tasks();
        let mut new = BTreeSet::new();
        for &index in &asked {
            if self.tasks.insert(index) {
                new.insert(index);
            }
        }
        // Slurm's own spelling has the throttle.
        if new.len() == asked.len() {
            return Some(id.clone());
        }
        JobId::of_tasks(id.number, &new)
    }
}

/// An earlier sighting may know what accounting does not: log paths, GPUs and the signal.
fn complete(row: &mut Job, earlier: &Job) {
    if row.state == earlier.state {
        // sacct drops a status's highest bit, and so gives 137 as 9.
        let had_high_bit = |before: &Exit| {
            row.exit
                .is_some_and(|now| before.code.checked_sub(128) == Some(now.code))
        };
        let whole = earlier.exit.filter(had_high_bit);
        row.exit = whole.or(row.telling_exit()).or(earlier.exit).or(row.exit);
    }
    row.gpus = row.gpus.or(earlier.gpus);
    row.restarts = row.restarts.max(earlier.restarts);
    row.paths.fill_from(&earlier.paths);
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::model::samples::{jobs, submission};

    fn answered(rows: &str) -> Accounting {
        Accounting {
            own_records: Vec::new(),
            jobs: jobs(rows),
            status: AccountingStatus::Answered,
        }
    }

    #[test]
    fn each_task_gets_the_best_known_state() {
        // The queue, accounting, what ct remembers, what it sent, and the result.
        for (queue, accounting, remembered, sent, expected) in [
            ("1=PENDING", "1=FAILED", "", "", "1=PENDING"),
            ("", "1=RUNNING", "1=COMPLETED", "", "1=COMPLETED"),
            ("", "1=FAILED", "1=CANCELLED", "", "1=FAILED"),
            ("", "1=RUNNING", "", "", "1=UNKNOWN"),
            ("", "", "", "1", "1=UNKNOWN"),
            ("1=CANCELLED 1_1=RUNNING", "", "", "", "1_1=RUNNING"),
            (
                "1=CANCELLED 1_2=RUNNING",
                "1_[3-4]=CANCELLED",
                "",
                "1_[1-4]",
                "1_2=RUNNING 1_[3-4]=CANCELLED 1_1=UNKNOWN",
            ),
            (
                "1=CANCELLED",
                "",
                "1_1=COMPLETED",
                "1_[1-2]",
                "1_1=COMPLETED 1_2=UNKNOWN",
            ),
            ("1=CANCELLED", "", "", "1", "1=CANCELLED"),
            (
                "1_3=RUNNING",
                "1_1=FAILED",
                "",
                "1_[1-5]",
                "1_3=RUNNING 1_1=FAILED 1_[2,4-5]=UNKNOWN",
            ),
            (
                "1_[1-9%2]=PENDING",
                "",
                "1=UNKNOWN 1_[1-9]=PENDING",
                "",
                "1_[1-9%2]=PENDING",
            ),
            (
                "1+0=RUNNING 1+1=RUNNING",
                "",
                "",
                "1",
                "1+0=RUNNING 1+1=RUNNING",
            ),
        ] {
            let sent: Vec<_> = sent
                .split_whitespace()
                .map(|id| submission(id, "a").job)
                .collect();
            let rows = reconcile(
                &jobs(queue),
                &answered(accounting),
                &jobs(remembered),
                &sent,
            );
            let shown = rows
                .iter()
                .map(|job| format!("{}={}", job.id, job.state))
                .join(" ");
            assert_eq!(shown, expected);
        }
    }

    #[test]
    fn an_unknown_job_says_why_and_what_it_last_was() {
        for (status, expected) in [
            (AccountingStatus::NotAsked, "Slurm has forgotten it"),
            (
                AccountingStatus::Answered,
                "Slurm has forgotten it, and accounting has no result for it",
            ),
            (
                AccountingStatus::Unavailable("it is off".into()),
                "Slurm has forgotten it, and it is off",
            ),
        ] {
            let accounting = Accounting {
                own_records: Vec::new(),
                jobs: Vec::new(),
                status,
            };
            let rows = reconcile(&[], &accounting, &jobs("1=RUNNING"), &[]);
            assert_eq!(rows[0].reason.as_deref(), Some(expected));
            assert_eq!(rows[0].last_state.as_ref().unwrap().as_str(), "RUNNING");
        }
    }

    #[test]
    fn an_older_job_of_the_same_number_lends_no_result() {
        let mut accounting = answered("1=COMPLETED");
        accounting.jobs[0].submitted_at = Some(jiff::Timestamp::UNIX_EPOCH);
        let rows = reconcile(&[], &accounting, &[], &[submission("1", "a").job]);
        assert!(rows[0].state.is_unknown());
    }

    #[test]
    fn the_history_fills_in_the_paths() {
        let rows = reconcile(
            &[],
            &answered("1_2=FAILED"),
            &[],
            &[submission("1_[2]", "a").job],
        );
        assert_eq!(rows[0].paths.workdir.as_deref(), Some("/demo"));
    }
}
