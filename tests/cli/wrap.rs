//! `--wrap` makes a job like any other.

use crate::support::{World, column};

const CALL: &str = "/.ct/wrap cat code.txt";

#[test]
fn a_command_runs_from_the_commit_with_the_target_s_defaults() {
    let world = World::new().with_queues();
    world.target_setting("hpc1", "sbatch = ['--account=lab']");
    world.submit("hpc1 --wrap 'cat code.txt' --gpus=1");
    let call = world.last_sbatch("hpc1");
    assert!(call.contains("--account=lab --gpus=1 "), "{call}");
    assert!(call.ends_with(&format!("demo{CALL}")), "{call}");
    world
        .on("hpc1", "bash .ct/wrap 'echo $# | cat - code.txt'")
        .prints_only("0\none\n");
    world.on("hpc1", "git status --short").prints_only("");
    world.ct("seen").lacks("wrap");
}

#[test]
fn it_can_be_a_snapshot_be_sent_again_and_be_moved() {
    let world = World::new().with_queues();
    world.write("laptop/demo/code.txt", "two\n");
    let job = world.submit("hpc1 --wip --wrap 'cat code.txt'");
    assert!(world.last_sbatch("hpc1").contains("/.ct/pins/"));
    world.ct(&format!("rerun {job} --on gpu1 -y")).ok();
    assert!(world.last_sbatch("gpu1").ends_with(CALL));
    world
        .on("gpu1", "cd .ct/pins/*/ && bash .ct/wrap 'cat code.txt'")
        .prints_only("two\n");
    world.ct("rerun last --latest --continue 2 -y").ok();
    assert!(world.last_sbatch("gpu1").ends_with(CALL));
    world
        .ct("rerun last -y -- --lr 2")
        .exits(2)
        .says("--wrap 'cat code.txt'");
    world.ct("rerun last -y --wrap 'wc code.txt'").ok();
    assert!(world.last_sbatch("gpu1").ends_with("/.ct/wrap wc code.txt"));
    world.submit("hpc1 train");
    world
        .ct("rerun last -y --wrap true")
        .exits(2)
        .says("ran a script");
}

#[test]
fn a_sweep_fills_in_plain_values_and_is_not_sent_twice() {
    let world = World::new().with_queues();
    let sweep = "run any --wrap 'echo {LR} ${LR}' --each LR=1,2 --as lr --max 1 -y --json";
    world.ct(sweep).ok();
    let points = &world.ct("show @lr --json").json()["points"];
    assert_eq!(
        column(points, "args"),
        r#"["echo 1 ${LR}"], ["echo 2 ${LR}"]"#
    );
    assert_eq!(column(&world.ct(sweep).ok().json()["jobs"], "ref"), "");
    world
        .ct(&sweep.replace("echo", "printf"))
        .exits(2)
        .says("as in `--wrap 'echo 1");
}

#[test]
fn what_cannot_go_with_it_is_refused() {
    let world = World::new();
    for (args, reason) in [
        ("hpc1 --wrap echo hi", "whole command in quotes"),
        ("hpc1 --wrap x -- y", "cannot be used with"),
        ("hpc1 --wrap x --chain", "cannot be used with"),
        ("hpc1 --wrap ''", "a value is required"),
        ("train --wrap x", "takes no files"),
        ("--wrap x", "which cluster?"),
        ("all --wrap x", "goes to one cluster"),
        ("hpc1 --wrap 'echo {A}' --each 'A=;id'", r#"write "$A""#),
    ] {
        world.ct(&format!("run -y {args}")).exits(2).says(reason);
    }
    world.ct("run --check --wrap true").ok().prints("gpu1");
}
