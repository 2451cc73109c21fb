//! Runs that are cut by a cap, moved and repeated.

use crate::support::{World, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_sweep_that_is_capped_moved_and_interrupted_runs_each_point_once() {
    let world = World::lab("hpc1 gpu1");
    let body = "echo $N >>~/../points";
    world
        .job("hpc1/a", &format!("#SBATCH --qos=capped4\n{body}"))
        .job("gpu1/a", body)
        .push();
    let parent = world.submit("hpc1 train --sbatch=--hold");
    let sweep =
        format!("run hpc1 a --each N=$(seq 6 | paste -sd, -) --as lr --max 3 --after {parent} -y");
    world.ct(&sweep).exits(1).says("limit on queued jobs");

    let moving = "rerun @lr --on gpu1 -y";
    world.ct(moving).exits(1).says("on another cluster");
    for job in world.queue("hpc1", "%j %i") {
        if let Some(id) = job.strip_prefix("a.sbatch ") {
            let later = format!("scontrol update JobId={id} StartTime=now+1hour");
            world.on("hpc1", &later).ok();
        }
    }
    world.control("release", &parent);
    world.until_state(&parent, "COMPLETED");

    let killer = r#"real "$@"; kill -9 "$(cat ~/../pid)"; sleep 1"#;
    world.wrap("gpu1", "sbatch", killer);
    world
        .sh(&format!("echo $$ >../../pid; exec ct {moving}"))
        .exits(-1);
    world.remove("gpu1/bin/sbatch");
    world.ct(&format!("{moving} --wait")).ok();
    world
        .sh("sort ../../points")
        .prints_only("1\n2\n3\n4\n5\n6\n");
    assert_eq!(
        world.queue("hpc1", "%j %T"),
        [
            "a.sbatch CANCELLED",
            "a.sbatch CANCELLED",
            "train.sbatch COMPLETED"
        ]
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_move_names_the_jobs_that_it_would_cancel_and_can_take_them_along() {
    let world = World::lab("hpc1 gpu1");
    let parent = world.submit("hpc1 train --sbatch=--begin=now+1hour");
    let child = world.submit(&format!("hpc1 train --after {parent} -- child"));
    world
        .ct(&format!("rerun {parent} --on gpu1 -y"))
        .exits(1)
        .says(&format!("what waits for it: {child}"));
    assert_eq!(world.queue("hpc1", "%T"), ["PENDING", "PENDING"]);
    let moved = world
        .ct(&format!("rerun {parent} {child} --on gpu1 -y"))
        .ok()
        .lines();
    assert_eq!(world.queue("hpc1", "%T"), ["CANCELLED", "CANCELLED"]);
    let dependency = format!("afterok:{}", World::id(&moved[0]));
    assert!(world.queue("gpu1", "%E")[1].starts_with(&dependency));
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn max_holds_after_a_long_stretch_of_a_sweep_is_cancelled() {
    let world = World::lab("hpc1");
    world.job("hpc1/a", "#SBATCH --begin=now+1hour").push();
    let jobs = world
        .ct("run hpc1 a --each N=$(seq 12 | paste -sd, -) --max 1 -y")
        .ok()
        .lines();
    world.ct(&format!("kill {}", jobs[1..11].join(" "))).ok();
    let first = format!("afterany:{}", World::id(&jobs[0]));
    let look = format!("squeue -h -j {} -o %E", World::id(&jobs[11]));
    until("the last job to wait for the first", || {
        world.on("hpc1", &look).stdout.contains(&first)
    });
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn the_same_command_sends_an_array_s_failed_task_again() {
    let world = World::lab("hpc1");
    let body = "#SBATCH -a 1-2\necho $SLURM_ARRAY_TASK_ID >>tasks\n[ $SLURM_ARRAY_TASK_ID = 1 ] || [ -e fixed ]";
    world.job("hpc1/a", body).push();
    let command = "run hpc1 a --as x -y --wait";
    world.ct(command).exits(1);
    world.write("hpc1/demo/fixed", "").ct(command).ok();
    world.on("hpc1", "sort tasks").prints_only("1\n2\n2\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn one_waiting_task_moves_and_the_others_stay_free() {
    let world = World::lab("hpc1 gpu1");
    let array = world.submit("hpc1 train --sbatch=-a1-3 --sbatch=--begin=now+1hour");
    let moving = format!("rerun {array}_2 --on gpu1 -y");
    world
        .ct(&format!("{moving} --sbatch=-pnone"))
        .exits(1)
        .says("refused");
    assert!(!world.queue("hpc1", "%r").concat().contains("JobHeld"));
    world.ct(&moving).ok();
    assert_eq!(world.queue("hpc1", "%T %K"), ["CANCELLED 2", "PENDING 1,3"]);
    assert_eq!(world.queue("gpu1", "%T %K"), ["PENDING 2"]);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_that_starts_just_before_its_move_keeps_no_hold() {
    let world = World::lab("hpc1 gpu1");
    world.job("long", "#SBATCH --mem=10\nsleep 100").push();
    let job = world.submit("hpc1 long --begin=now+1hour");
    let starter = r#"if [ "$1" = uhold ]; then
        real update JobId="$2" StartTime=now
        until [ "$(squeue -h -j "$2" -o %T)" = RUNNING ]; do sleep 0.2; done
    fi
    real "$@""#;
    world
        .wrap("hpc1", "scontrol", starter)
        .set("CT_TIMEOUT", "60");
    world
        .ct(&format!("rerun {job} --on gpu1 -y"))
        .exits(1)
        .says("has not moved");
    assert_ne!(world.queue("hpc1", "%Q"), ["0"]);
}
