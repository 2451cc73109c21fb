//! No job is sent twice or left out, whatever is edited or interrupted.

use crate::support::{World, column};

const PROJECT: &str = "laptop/demo/.ct.toml";
const HISTORY: &str = "laptop/demo/.git/ct/history.jsonl";

#[test]
fn an_editor_s_save_during_a_run_makes_nothing_new() {
    let world = World::new();
    world.write("old.toml", world.read(PROJECT));
    world.job("hpc1/a", "").push().submit("all");
    world.wrap(
        "hpc1",
        "sbatch",
        r#"cp ~/../old.toml ~/../laptop/demo/.ct.toml; real "$@""#,
    );
    world.job("hpc1/b", "").push().submit("all");
    assert!(world.read(PROJECT).contains("a.sbatch"));

    world
        .write(PROJECT, world.read("old.toml"))
        .remove("laptop/demo/.git/ct/backup.toml");
    world.ct("run all -y").ok().says("ct keeps them");
    assert_eq!(world.submitted("hpc1"), "a b");
}

#[test]
fn a_forgotten_file_is_new_once_even_if_an_editor_brings_back_the_ledger() {
    let world = World::new();
    world.job("hpc1/a", "").push().submit("all");
    world.ct("seen --forget a").ok();
    let without_a = world.read(PROJECT);
    world.submit("all");
    world
        .write(PROJECT, without_a)
        .ct("run all -y")
        .ok()
        .prints_only("");
    assert_eq!(world.submitted("hpc1"), "a a");
}

#[test]
fn what_format_1_had_forgotten_stays_new() {
    let world = World::new();
    let without_a = world.read(PROJECT);
    world.job("hpc1/a", "").push().submit("all");
    world.write(
        HISTORY,
        world
            .read(HISTORY)
            .replace(r#""version":3"#, r#""version":1"#),
    );
    world
        .write(PROJECT, &without_a)
        .write("laptop/demo/.git/ct/backup.toml", without_a);
    world.submit("hpc1 train");
    world.ct("new").ok().prints("a.sbatch new");
}

#[test]
fn a_rerun_that_lost_one_host_repeats_only_there() {
    let world = World::new();
    world.submit("hpc1 train");
    world.submit("gpu1 train");
    let rerun = "rerun hpc1:5001 gpu1:5001 -y";
    world
        .write("gpu1/.down", "Connection timed out")
        .ct(rerun)
        .exits(1);
    world
        .remove("gpu1/.down")
        .ct(rerun)
        .ok()
        .says("not sent again");
    assert_eq!(world.submitted("hpc1"), "train train");
    assert_eq!(world.submitted("gpu1"), "train train");
}

#[test]
fn last_keeps_its_meaning_when_a_command_is_repeated() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("hpc1/b", "")
        .push()
        .submit("hpc1 train");
    let queue = World::fixture("captured/hpc1-squeue-mine").replace("4821", "5001");
    world.replay_my_queue("hpc1", queue);
    let run = "run hpc1 a b --after last -y";
    world.killed_at("*a.sbatch", run).ct("sync").ok();
    world.ct(run).ok().says("still means hpc1:5001");
    assert_eq!(world.submitted("hpc1"), "train a b");
    assert_eq!(world.read("hpc1/calls").matches("afterok:5001").count(), 2);
}

#[test]
fn again_starts_an_interrupted_command_afresh() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    world
        .killed_at("*a.sbatch", "run hpc1 a b -y")
        .ct("run hpc1 a b -y --again")
        .ok();
    assert_eq!(world.submitted("hpc1"), "a a b");
}

#[test]
fn a_refusal_ends_a_run() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    world.wrap(
        "hpc1",
        "sbatch",
        r#"case $* in *b.sbatch) echo "sbatch: error: no" >&2; exit 1;; esac; real "$@""#,
    );
    world.ct("run hpc1 a b -y").exits(1);
    world.remove("hpc1/bin/sbatch").ct("run hpc1 a b -y").ok();
    assert_eq!(world.submitted("hpc1"), "a a b");
}

#[test]
fn a_clock_that_was_set_back_does_not_reorder_jobs() {
    let world = World::new();
    world.submit("hpc1 train");
    let year = jiff::Timestamp::now().strftime("\"at\":\"%Y").to_string();
    world.write(HISTORY, world.read(HISTORY).replace(&year, "\"at\":\"2999"));
    world.submit("gpu1 train");
    world.ct("show last").ok().prints("gpu1:5001");
}

#[test]
fn one_script_at_two_commits_is_rerun_twice() {
    let world = World::new();
    world.submit("hpc1 train");
    world.push().submit("hpc1 train");
    world
        .ct("rerun 5001 5002 -y")
        .ok()
        .prints_only("hpc1:5003\nhpc1:5004\n");
}

#[test]
fn a_chain_may_come_back_to_a_file() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .push()
        .ct("run hpc1 a train a --chain -y")
        .ok();
    assert_eq!(world.submitted("hpc1"), "a train a");
}

#[test]
fn a_link_changes_with_the_file_that_it_leads_to() {
    let world = World::new();
    world
        .write("laptop/demo/job.sh", "#!/bin/sh\n")
        .sh("ln -s ../../job.sh slurm/hpc1/a.sbatch")
        .ok();
    world.push().submit("all");
    world
        .append("laptop/demo/job.sh", "true\n")
        .push()
        .ct("new")
        .ok()
        .prints("a.sbatch changed");
}

#[test]
fn a_reset_of_the_ledger_leaves_submitted_files_submitted() {
    let world = World::new();
    world.submit("hpc1 train");
    let files = world.ct("seen --reset --json").ok().json();
    assert_eq!(
        column(&files["files"], "host status"),
        "gpu1 skipped, hpc1 submitted"
    );
}

#[test]
fn an_emptied_project_file_is_restored() {
    let world = World::new();
    let settings = format!("pin = true # mine\n{}", world.read(PROJECT));
    world.write(PROJECT, settings).submit("hpc1 train");
    let saved = world.read(PROJECT);
    world
        .write(PROJECT, "")
        .ct("new")
        .exits(1)
        .says("`ct init .` there restores it");
    world.ct("init . -y").ok();
    assert_eq!(world.read(PROJECT), saved);
}

#[test]
fn a_damaged_outbox_stops_only_sending_and_its_hint_works() {
    let world = World::new();
    world
        .write("laptop/demo/.git/ct/backup.toml", "[ledger.hp")
        .write("laptop/demo/.git/ct/outbox.json", "");
    world
        .ct("new && ct st -a && ct sync")
        .ok()
        .says("is damaged");
    let refusal = world.ct("run hpc1 train -y").exits(1).stderr;
    world.sh(refusal.rsplit('`').nth(1).unwrap()).ok();
    world.submit("hpc1 train");
}
