//! `ct new` and `ct seen`.

use crate::support::{World, column};

#[test]
fn a_file_is_known_by_its_committed_content() {
    let world = World::new();
    let calls = world.read("connections");
    world
        .job("hpc1/train", "echo other")
        .ct("new")
        .ok()
        .prints_only("")
        .says("uncommitted changes");
    world
        .push()
        .ct("new")
        .ok()
        .prints("hpc1 slurm/hpc1/train.sbatch changed (was b6ffed9)");
    world
        .job("hpc1/train", "echo trained")
        .push()
        .ct("new")
        .ok()
        .prints_only("");
    assert_eq!(world.read("connections"), calls);
}

#[test]
fn forget_offers_a_file_again_and_reset_offers_none() {
    let world = World::new();
    world
        .ct("seen --forget train")
        .exits(1)
        .says("more than one");
    world.ct("seen --forget slurm/hpc1/train.sbatch").ok();
    assert_eq!(
        column(&world.ct("new --json").json()["files"], "host status"),
        "hpc1 new"
    );
    world
        .job("gpu1/more", "")
        .job("elsewhere/a", "")
        .push()
        .ct("seen --reset")
        .ok()
        .says("3 sbatch files");
    world
        .ct("new")
        .ok()
        .prints_only("")
        .says("it has sbatch files: slurm/elsewhere/");
}

#[test]
fn a_missing_ledger_never_makes_old_files_new() {
    let world = World::new();
    world.job("hpc1/fresh", "").push().sh("git clean -qfx").ok();
    world.ct("run all -y").exits(1).says("ct init .");
    world.ct("init . -y").ok();
    assert_eq!(
        column(&world.ct("new --json").json()["files"], "path"),
        "slurm/hpc1/fresh.sbatch"
    );

    let settings = world
        .read("laptop/demo/.ct.toml")
        .split("[ledger]")
        .next()
        .unwrap()
        .to_owned();
    world
        .write("laptop/demo/.ct.toml", settings)
        .ct("new")
        .ok()
        .lacks("train")
        .says("lost its ledger");
    world
        .remove("laptop/demo/.git/ct/backup.toml")
        .ct("run all -y")
        .exits(1)
        .says("ct seen --reset");
    world.submit("hpc1 train");
    world.ct("new").exits(1).says("no ledger");
    assert_eq!(world.submitted("hpc1"), "train");
}

#[test]
fn an_empty_ledger_makes_the_first_file_new() {
    let world = World::bare();
    world.sh("git rm -rq slurm && mkdir -p slurm/hpc1").ok();
    world.push().ct("init . -y --clusters hpc1").ok();
    world
        .job("hpc1/first", "")
        .push()
        .ct("run all -y")
        .ok()
        .prints_only("hpc1:5001\n");
}

#[test]
fn an_old_copy_of_the_project_file_sends_nothing_twice() {
    let world = World::new();
    let old = world.read("laptop/demo/.ct.toml");
    world.job("hpc1/a", "").push().submit("all");
    world
        .write("laptop/demo/.ct.toml", &old)
        .ct("init . -y")
        .ok()
        .says("ct keeps them");
    world
        .write("laptop/demo/.ct.toml", &old)
        .ct("run all -y")
        .ok()
        .prints_only("");
    world
        .ct("seen --forget a && ct new")
        .ok()
        .prints("a.sbatch new")
        .lacks("ct keeps them");
}
