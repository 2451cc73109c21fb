//! What waiting jobs still wait for, as squeue prints it: `afterok:7(unfulfilled),afterany:8_*`.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;

use super::job_id::{JobId, JobNumber};

/// A waiting job, or the waiting tasks of an array.
#[derive(Clone, Debug)]
pub struct Waiter {
    pub id: JobId,
    /// As `--dependency` takes it.
    pub dependency: String,
    /// The jobs that only have to end, as under `--max`.
    pub behind: BTreeSet<JobNumber>,
    /// The jobs that it needs in any other way.
    pub parents: BTreeSet<JobNumber>,
}

type Waiters<'a> = HashMap<JobNumber, &'a Waiter>;

impl Waiter {
    pub fn parse(id: JobId, text: &str) -> Self {
        let mut waiter = Self {
            id,
            dependency: plain(text),
            behind: BTreeSet::new(),
            parents: BTreeSet::new(),
        };
        for part in waiter.dependency.split([',', '?']) {
            let (kind, ids) = part.split_once(':').unwrap_or((part, ""));
            let numbers = ids.split(':').filter_map(number_of);
            match kind {
                "afterany" => waiter.behind.extend(numbers),
                _ => waiter.parents.extend(numbers),
            }
        }
        waiter
    }
}

/// Without the states in brackets, and with `8` for `8_*`.
fn plain(text: &str) -> String {
    let mut plain = String::new();
    for piece in text.trim().split_inclusive(')') {
        plain += piece.split('(').next().unwrap_or("");
    }
    plain.replace("_*", "")
}

/// Of `8`, `8_3` or `8+10`.
fn number_of(id: &str) -> Option<JobNumber> {
    JobNumber::parse(id.split(['_', '+']).next()?)
}

/// A cancelled job counts as ended at once, so those behind it would no longer wait for what it
/// waited for. Returns the jobs that need more dependencies, with all that they are to have.
pub fn bridge_over(cancelled: &BTreeSet<JobNumber>, waiting: &[Waiter]) -> Vec<Waiter> {
    let mut waiting = waiting.to_vec();
    waiting.sort_by_key(|waiter| waiter.id.number);
    waiting.dedup_by_key(|waiter| waiter.id.number);
    let mut changed = Vec::new();
    for position in 0..waiting.len() {
        let waiter = &waiting[position];
        if cancelled.contains(&waiter.id.number) || waiter.behind.is_disjoint(cancelled) {
            continue;
        }
        let lost = lost_by(waiter, cancelled, &waiting);
        if lost.is_empty() {
            continue;
        }
        let waiter = &mut waiting[position];
        waiter.dependency += &format!(",afterany:{}", lost.iter().join(":"));
        waiter.behind.extend(lost);
        changed.push(waiter.clone());
    }
    changed
}

/// The jobs that `waiter` is behind only by way of cancelled ones.
fn lost_by(
    waiter: &Waiter,
    cancelled: &BTreeSet<JobNumber>,
    waiting: &[Waiter],
) -> BTreeSet<JobNumber> {
    let waiters: Waiters = waiting.iter().map(|job| (job.id.number, job)).collect();
    let is_cancelled = |job: &Waiter| cancelled.contains(&job.id.number);
    // Slurm cancels a job whose parent fails, so only one with no other parents can be relied on.
    let will_stay = |job: &Waiter| !is_cancelled(job) && job.parents.is_subset(&waiter.parents);
    let needed = reached(waiter, &waiters, is_cancelled);
    let kept = reached(waiter, &waiters, will_stay);
    &(&needed - &kept) - cancelled
}

/// The jobs that `start` is behind, directly or by way of those that `may_pass`.
fn reached(
    start: &Waiter,
    waiters: &Waiters,
    may_pass: impl Fn(&Waiter) -> bool,
) -> BTreeSet<JobNumber> {
    let mut reached = BTreeSet::new();
    let mut next = Vec::from_iter(&start.behind);
    while let Some(number) = next.pop() {
        if reached.insert(*number)
            && let Some(job) = waiters.get(number).filter(|job| may_pass(job))
        {
            next.extend(&job.behind);
        }
    }
    reached
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_takes_over_only_what_it_would_lose() {
        // The waiting jobs, those that are cancelled, and the new dependencies.
        for (waiting, cancelled, expected) in [
            ("2=afterany:1 3=afterany:2", "2", "3=afterany:2,afterany:1"),
            ("2=afterany:1 3=afterany:1:2", "2", ""),
            (
                "2=afterany:1(unfulfilled) 3=afterany:2 4=afterok:9_*(unfulfilled),afterany:3",
                "2 3",
                "4=afterok:9,afterany:3,afterany:1",
            ),
            (
                "2=afterany:1 3=afterany:1:2 4=afterany:2:3 5=afterany:3:4",
                "2 3",
                "4=afterany:2:3,afterany:1",
            ),
            (
                "2=afterany:1,afterok:9 3=afterany:1 4=afterany:2:3",
                "3",
                "4=afterany:2:3,afterany:1",
            ),
            ("2=(null) 3=afterany:2", "2", ""),
        ] {
            let mut waiters = Vec::new();
            for row in waiting.split(' ') {
                let (id, text) = row.split_once('=').unwrap();
                waiters.push(Waiter::parse(id.parse().unwrap(), text));
            }
            let numbers = cancelled.split(' ').filter_map(JobNumber::parse).collect();
            let changed = bridge_over(&numbers, &waiters);
            let shown = changed
                .iter()
                .map(|job| format!("{}={}", job.id, job.dependency))
                .join(" ");
            assert_eq!(shown, expected, "{waiting} without {cancelled}");
        }
    }
}
