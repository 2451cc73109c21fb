//! Named runs, as far as they need no real Slurm.

use crate::support::{World, column};

#[test]
fn what_cannot_continue_or_be_limited_is_refused_before_it_is_sent() {
    let world = World::new();
    world
        .write("laptop/demo/slurm/hpc1/sh.sbatch", "#!/bin/sh\n")
        .write("laptop/demo/slurm/hpc1/login.sbatch", "#!/bin/bash -l\n");
    world
        .job("hpc1/once", "#SBATCH --no-requeue")
        .job("gpu1/a", "")
        .push();
    world
        .ct("run hpc1 sh --continue 1 -y")
        .exits(1)
        .says("only plain bash");
    world
        .ct("run hpc1 once --continue 1 -y")
        .exits(1)
        .says("--no-requeue");
    world
        .append("hpc1/.profile", "export BASH_ENV=~/modules\n")
        .ct("run hpc1 login --continue 1 -y")
        .exits(1)
        .says("replace BASH_ENV");
    world
        .ct("run all --max 2 -y")
        .exits(2)
        .says("within one cluster");
    world.ct("run hpc1 train --as last -y").exits(2);
    assert_eq!(world.submitted("hpc1"), "");
}

#[test]
fn a_refused_run_keeps_its_points_once_and_wait_never_sends_them() {
    let world = World::new();
    world.wrap(
        "hpc1",
        "sbatch",
        "echo 'sbatch: error: invalid account' >&2; exit 1",
    );
    for _ in 0..2 {
        world
            .ct("run hpc1 train --each N=1,2 --as lr -y -- {N}")
            .exits(1);
    }
    world
        .remove("hpc1/bin/sbatch")
        .ct("wait @lr")
        .exits(1)
        .says("@lr has 2 points not sent");
    world
        .ct("run hpc1 train --after @lr -y")
        .exits(1)
        .says("not sent");
    world.ct("show @nope").exits(1).says("its runs are @lr");
    world.ct("rerun @lr -y").ok();
    assert_eq!(world.submitted("hpc1"), "train 1 train 2");
}

#[test]
fn what_a_rerun_sent_for_a_stopped_command_is_not_sent_by_its_repetition() {
    let world = World::new();
    let cap = r#"[ -e ~/room ] || { echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1; }; rm ~/room; real "$@""#;
    let sweep = "run hpc1 train --each N=1,2,3,4 -y -- {N}";
    world.wrap("hpc1", "sbatch", cap);
    for command in [sweep, "rerun @last -y", sweep, "rerun @last -y"] {
        world.write("hpc1/room", "").ct(command);
    }
    assert_eq!(world.submitted("hpc1"), "train 1 train 2 train 3 train 4");
    assert_eq!(
        column(&world.ct("show @last --json").json()["points"], "ref"),
        "hpc1:5001, hpc1:5002, hpc1:5003, hpc1:5004"
    );
}

#[test]
fn a_rerun_that_stops_while_it_saves_its_run_still_sends_the_failed_point() {
    let world = World::new();
    world
        .ct("run hpc1 train --each N=$(seq 60 | paste -sd, -) --as lr -y -- {N}")
        .ok();
    let queue = World::fixture("captured/hpc1-squeue-mine").replace("4822", "5002");
    world.replay_my_queue("hpc1", queue);
    // There is room for an outbox of one job, and none for the file of sixty points.
    world
        .sh("trap '' XFSZ; ulimit -f 8; ct rerun @lr -y")
        .exits(1)
        .says("runs/named.lr");
    world.ct("rerun @lr -y").ok().prints_only("hpc1:5061\n");
    assert!(world.submitted("hpc1").ends_with("train 60 train 2"));
}

#[test]
fn a_large_run_is_folded_on_a_terminal_and_shown_from_one_call() {
    let world = World::new();
    world
        .ct("run hpc1 train --each N=$(seq 12 | paste -sd, -) --as lr -y")
        .ok();
    let row = World::fixture("captured/hpc1-squeue-mine")
        .lines()
        .find(|row| row.starts_with("4821"))
        .unwrap()
        .to_owned();
    let rows: String = (5001..=5012)
        .map(|id| row.replace("4821", &id.to_string()) + "\n")
        .collect();
    world
        .replay_my_queue("hpc1", rows)
        .write("hpc1/demo/slurm-5002.out", "loss 1\nloss 2\r")
        .write("connections", "");
    world
        .ct("show @lr")
        .ok()
        .prints("hpc1:5002 N=2 RUNNING 10s loss 2\n");
    assert_eq!(world.read("connections"), "hpc1\n");
    assert_eq!(world.ct("st hpc1").ok().lines().len(), 13);
    let (screen, _) = world.terminal("st hpc1").last_screen();
    assert_eq!(
        screen,
        "JOB  NAME   STATE    TIME    GPUS  WHERE/WHY\n@lr  train  RUNNING  10s/1h  -     12 jobs"
    );
}

#[test]
fn points_may_come_through_a_pipe() {
    let world = World::new();
    world
        .sh("printf 'N\\n1\\n2\\n' | ct run hpc1 train --each-from /dev/stdin -y -- {N}")
        .ok();
    assert_eq!(world.submitted("hpc1"), "train 1 train 2");
}
