//! What must be in the queue, the history and the ledger once a round is over.

use std::collections::BTreeSet;

use serde_json::Value;

use super::HOSTS;
use crate::support::World;

/// Jobs are named as `HOST NAME`, and an array as `HOST NAME[TASKS]`.
#[derive(Default)]
pub struct Model {
    /// Each waits exactly once, and nothing else does.
    pub queued: BTreeSet<String>,
    /// They are named as `any NAME`, since ct chooses.
    pub has_any_host: bool,
    /// Each of these waits for the one before it.
    pub chain: Vec<String>,
    /// The jobs that are being moved. Each must be held once its twin is queued.
    pub moving: Vec<String>,
    /// The files that `run all` must still offer.
    pub new_files: BTreeSet<String>,
}

struct Row {
    job: String,
    /// `HOST:NUMBER`
    reference: String,
    reason: String,
    dependency: String,
}

impl Model {
    pub fn check(&self, world: &World, story: &str) {
        let rows = waiting_rows(world);
        let mut queued: Vec<_> = rows.iter().map(|row| self.name_of(row)).collect();
        queued.sort();
        assert_eq!(
            queued,
            Vec::from_iter(self.queued.clone()),
            "the queue\n{story}"
        );
        let held = rows.iter().filter(|row| row.reason.starts_with("JobHeld"));
        assert_eq!(held.count(), 0, "held jobs\n{story}");

        let recorded = recorded_references(world);
        for row in &rows {
            let lines = recorded.iter().filter(|known| **known == row.reference);
            assert_eq!(
                lines.count(),
                1,
                "{} in the history\n{story}",
                row.reference
            );
        }

        let row_of = |job: &String| rows.iter().find(|row| row.job == *job).unwrap();
        for pair in self.chain.windows(2) {
            let awaited = format!("afterok:{}", World::id(&row_of(&pair[0]).reference));
            let dependency = &row_of(&pair[1]).dependency;
            assert!(dependency.contains(&awaited), "{awaited}\n{story}");
        }

        assert_eq!(offered_files(world), self.new_files, "new files\n{story}");
    }

    fn name_of(&self, row: &Row) -> String {
        match row.job.split_once(' ') {
            Some((_, name)) if self.has_any_host && !self.queued.contains(&row.job) => {
                format!("any {name}")
            }
            _ => row.job.clone(),
        }
    }

    /// Holds at every moment, and so also just after a strike.
    pub fn check_moves(&self, world: &World, story: &str) {
        if self.moving.is_empty() {
            return;
        }
        let rows = waiting_rows(world);
        for old in &self.moving {
            let is_successor = |row: &Row| row.job != *old && is_twin(&row.job, old);
            let can_run = |row: &Row| row.job == *old && !row.reason.starts_with("JobHeld");
            let can_both_run = rows.iter().any(is_successor) && rows.iter().any(can_run);
            assert!(!can_both_run, "{old} and its twin can run\n{story}");
        }
    }
}

fn is_twin(one: &str, other: &str) -> bool {
    one.split(' ').nth(1) == other.split(' ').nth(1)
}

fn waiting_rows(world: &World) -> Vec<Row> {
    let mut rows = Vec::new();
    for host in HOSTS {
        for line in world.queue(host, "%T|%j|%i|%r|%E") {
            let fields: Vec<_> = line.split('|').collect();
            let ["PENDING", name, id, reason, dependency] = fields[..] else {
                continue;
            };
            let (number, tasks) = id.split_once('_').unwrap_or((id, ""));
            rows.push(Row {
                job: format!("{host} {name}{tasks}"),
                reference: format!("{host}:{number}"),
                reason: reason.to_owned(),
                dependency: dependency.to_owned(),
            });
        }
    }
    rows
}

/// A full disk may have left a torn line.
fn recorded_references(world: &World) -> Vec<String> {
    let mut references = Vec::new();
    for line in world.read("laptop/demo/.git/ct/history.jsonl").lines() {
        if let Ok(job) = serde_json::from_str::<Value>(line)
            && let (Some(host), Some(id)) = (job["host"].as_str(), job["id"].as_str())
        {
            let number = id.split('_').next().unwrap();
            references.push(format!("{host}:{number}"));
        }
    }
    references
}

fn offered_files(world: &World) -> BTreeSet<String> {
    let listed = world.ct("new --json").ok().lacks("unknown").json();
    let files = listed["files"].as_array().unwrap().iter();
    files
        .map(|file| file["path"].as_str().unwrap().to_owned())
        .collect()
}

/// Takes the queued jobs out from under their cap, as if they had ended, and keeps them in view.
pub fn make_room(world: &World) {
    let ids = waiting_ids(world, "hpc1");
    let update = "scontrol update JobId=$id QOS=normal || exit";
    world
        .on("hpc1", &format!("for id in {ids}; do {update}; done"))
        .ok();
}

pub fn cancel_all(world: &World) {
    for host in HOSTS {
        let ids = waiting_ids(world, host);
        if !ids.is_empty() {
            world.on(host, &format!("scancel {ids}"));
        }
    }
}

fn waiting_ids(world: &World, host: &str) -> String {
    let rows = world.queue(host, "%T %F");
    let ids: Vec<_> = rows
        .iter()
        .filter_map(|row| row.strip_prefix("PENDING "))
        .collect();
    ids.join(" ")
}
