//! Where the features of a run meet: caps, moves, parents, names and reused numbers.

use crate::support::{World, column};

const SWEEP: &str = "run hpc1 train --each LR=1,2,3,4 --as lr -y -- {LR}";
const MOVE: &str = "rerun @lr --on gpu1 -y";
const ALL_SENT: &str = "train 1 train 2 train 3 train 4";
const HISTORY: &str = "laptop/demo/.git/ct/history.jsonl";

fn with_sweep() -> World {
    let world = World::new().with_queues();
    world.ct(SWEEP).ok();
    world
}

fn points(world: &World, fields: &str) -> String {
    column(&world.ct("show @lr --json").json()["points"], fields)
}

#[test]
fn a_capped_move_leaves_each_point_one_job_and_any_command_finishes_it() {
    for next in [MOVE, "rerun @lr -y"] {
        let world = with_sweep();
        world.leave_room("gpu1", 2).ct(MOVE).exits(1);
        assert_eq!(
            world.states_in_queue("hpc1"),
            "5001 CANCELLED, 5002 CANCELLED, 5003 PENDING, 5004 PENDING"
        );
        world.end_job("hpc1:5003", "RUNNING");
        world.leave_room("gpu1", 9).ct(next).ok();
        assert_eq!(
            points(&world, "ref state"),
            "gpu1:5001 PENDING, gpu1:5002 PENDING, hpc1:5003 RUNNING, gpu1:5003 PENDING"
        );
        assert!(world.states_in_queue("hpc1").ends_with("5004 CANCELLED"));
        assert_eq!(world.submitted("gpu1"), "train 1 train 2 train 4");
    }
}

#[test]
fn a_refused_move_leaves_the_run_as_it_was() {
    let world = with_sweep();
    world.wrap("gpu1", "sbatch", "echo 'sbatch: error: no' >&2; exit 1");
    world.ct(MOVE).exits(1).says("refused");
    assert_eq!(world.states_in_queue("hpc1").matches("PENDING").count(), 4);
    world.restore_sbatch("gpu1");
    world.ct("st").ok().lacks("not sent");
    world.ct("rerun @lr -y").exits(1).says("4 pending");
    assert_eq!(world.submitted("gpu1"), "");
}

#[test]
fn a_job_that_has_run_and_was_requeued_does_not_move() {
    let world = with_sweep();
    let restart = "/^5001</s/<S>0<S>0<S>/<S>0<S>1<S>/";
    world.sh(&format!("sed -i '{restart}' ../../hpc1/replay/squeue-mine"));
    world.ct(MOVE).exits(1).says("hpc1:5001 has already run");
    assert!(world.states_in_queue("hpc1").starts_with("5001 PENDING"));
    assert_eq!(world.submitted("gpu1"), "train 2 train 3 train 4");
}

#[test]
fn a_point_is_the_same_on_any_cluster() {
    let world = with_sweep();
    let estimate = World::fixture("written/25.11-sbatch");
    world.wrap("hpc1", "sbatch", "exit 1");
    world.wrap("gpu1", "sbatch", &format!("echo '{}' >&2", estimate.trim()));
    world
        .ct(&SWEEP.replace("hpc1", "any"))
        .ok()
        .says("gpu1 expects to start it first")
        .says("left out 4 points")
        .prints_only("");
}

#[test]
fn late_jobs_of_a_rerun_keep_its_parent() {
    let world = with_sweep();
    world.end_job("hpc1:5001", "FAILED");
    world.end_job("hpc1:5002", "FAILED");
    let parent = world.submit("hpc1 train -- data");
    world
        .leave_room("hpc1", 1)
        .ct(&format!("rerun @lr --after {parent} -y"))
        .exits(1);
    world.leave_room("hpc1", 9).ct("rerun @lr -y").ok();
    let call = world.last_sbatch("hpc1");
    assert!(
        call.contains("afterok:5005") && call.ends_with(" 2"),
        "{call}"
    );
}

#[test]
fn after_a_cap_another_time_limit_goes_only_to_the_rest() {
    let world = World::new().with_queues();
    let sweep = SWEEP.replace("--as lr", "--time 5");
    world.leave_room("hpc1", 2).ct(&sweep).exits(1);
    world
        .leave_room("hpc1", 9)
        .ct(&sweep.replace("--time 5", "--time 50"))
        .ok()
        .says("not sent again")
        .says("LR=2 as hpc1:5002");
    assert_eq!(world.submitted("hpc1"), ALL_SENT);
    assert!(world.last_sbatch("hpc1").contains("--time=50"));
}

#[test]
fn a_full_queue_is_a_cap() {
    for words in [
        "Slurm job queue full, sleeping and retrying",
        "Slurm temporarily unable to accept job, sleeping and retrying",
    ] {
        let world = World::new();
        let refusal = format!("echo 'sbatch: error: {words}' >&2; exit 1");
        world.wrap("hpc1", "sbatch", &refusal);
        world.ct(SWEEP).exits(1).says("limit on queued jobs");
        world.ct("st").says("@lr has 4 points not sent");
    }
}

#[test]
fn other_arguments_under_one_name_replace_its_points_only_when_asked() {
    let world = with_sweep();
    for id in 5001..=5004 {
        world.end_job(&format!("hpc1:{id}"), "FAILED");
    }
    let fixed = format!("{SWEEP} --epochs 50");
    world
        .ct(&fixed)
        .exits(2)
        .says("other arguments")
        .says("a new name");
    world
        .terminal(&fixed.replace(" -y", ""))
        .answer("Replace those points?", "y\r")
        .answer("Submit 4 jobs to hpc1?", "y\r")
        .exits(0);
    assert_eq!(points(&world, "state"), ["PENDING"; 4].join(", "));
    world.ct("rerun @lr -y").exits(1).says("4 pending");
}

#[test]
fn a_rerun_s_new_arguments_must_keep_the_point_s_value() {
    let world = with_sweep();
    world
        .ct("rerun hpc1:5001 -y -- --epochs 9")
        .exits(2)
        .says("edit these: -- '{LR}'");
    world.submit("hpc1 train");
    world.ct("rerun hpc1:5002 -y -- {LR} --epochs 9").ok();
    assert!(world.last_sbatch("hpc1").ends_with(" 2 --epochs 9"));
}

#[test]
fn a_bare_wait_fails_for_unsent_points_and_for_a_job_that_has_just_crashed() {
    let world = World::new().with_queues();
    world.leave_room("hpc1", 1).ct(SWEEP).exits(1);
    world.end_job("hpc1:5001", "COMPLETED");
    world.ct("wait").exits(1).says("3 points not sent");
    world.ct("kill @lr");
    world.leave_room("hpc1", 1).submit("hpc1 train");
    world.end_job("hpc1:5002", "FAILED");
    world.ct("wait").exits(1).prints("hpc1:5002");
}

#[test]
fn under_max_dependencies_grow_in_step_with_the_points() {
    let world = World::new();
    world
        .ct("run hpc1 train --each N=$(seq 100 | paste -sd, -) --max 2 -y")
        .ok();
    let lane = (5084..=5098).step_by(2).map(|id| format!(":{id}"));
    let dependency = format!("afterany{} ", lane.collect::<String>());
    assert!(world.last_sbatch("hpc1").contains(&dependency));
}

#[test]
fn a_run_never_touches_a_later_job_that_has_one_of_its_numbers() {
    let world = with_sweep();
    let two_days = 2 * 24 * 3600;
    let later = format!("echo $(($(real \"$@\") + {two_days}))");
    world.write("hpc1/calls", "");
    world.write("hpc1/replay/squeue-mine", "");
    world.wrap("hpc1", "date", &later);
    assert_eq!(world.submit("hpc1 train"), "hpc1:5001");
    assert_eq!(points(&world, "state"), ["UNKNOWN"; 4].join(", "));
    world.ct("kill @lr");
    assert_eq!(world.states_in_queue("hpc1"), "5001 PENDING");
    world.ct("kill last").ok();
    assert_eq!(world.states_in_queue("hpc1"), "5001 CANCELLED");
}

#[test]
fn of_two_unknown_sends_of_a_file_the_user_says_which_made_the_job() {
    let world = World::new();
    let timeout = "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1";
    world.wrap("hpc1", "sbatch", timeout);
    world.wrap("hpc1", "squeue", timeout);
    for name in ["one", "two"] {
        world.ct(&format!("run hpc1 train --as {name} -y -- {name}"));
    }
    let asked = world.ct("seen --sent train hpc1:77").exits(1);
    let line = asked.stderr.lines().find(|line| line.contains(" two at "));
    let token = line.unwrap().split_whitespace().next().unwrap();
    world.ct(&format!("seen --sent {token} hpc1:77")).ok();
    for (name, reference) in [("one", "null"), ("two", "hpc1:77")] {
        let shown = world.ct(&format!("show @{name} --json")).json();
        assert_eq!(column(&shown["points"], "ref"), reference);
    }
}

#[test]
fn a_run_s_own_record_stands_when_its_history_is_damaged() {
    let world = with_sweep();
    world.write(HISTORY, world.read(HISTORY).replace("\"5002\"", "\"50"));
    assert_eq!(points(&world, "state"), ["PENDING"; 4].join(", "));
    world.ct(SWEEP).ok().prints_only("");
}

#[test]
fn a_dry_run_under_a_name_contacts_no_cluster() {
    let world = with_sweep();
    world.write("connections", "");
    let wider = SWEEP.replace(",4", ",4,5").replace("-y", "-n");
    world.ct(&wider).ok().prints("LR=5");
    assert_eq!(world.read("connections"), "");
}

#[test]
fn a_file_of_too_many_points_is_refused() {
    World::new()
        .sh("(echo N; seq 200000) >big.csv; ct run hpc1 train --each-from big.csv -y")
        .exits(2)
        .says("more than 1000");
}
