//! `ct run any --spread`, and `ct rerun --on any`.

use itertools::Itertools;

use crate::support::{World, column, until};

const SPREAD: &str = "run any train --each N=1,2,3,4,5,6,7,8 --as s --spread -y";

fn clusters(room_on_gpu1: usize, room_on_hpc1: usize) -> World {
    let world = World::new().with_queues();
    world
        .can_start("gpu1", room_on_gpu1)
        .can_start("hpc1", room_on_hpc1);
    world
}

fn with_a_failed_point_on_each() -> World {
    let world = clusters(4, 4);
    world
        .ct("run any train --each N=1,2 --as s --spread -y")
        .ok();
    world
        .end_job("gpu1:5001", "FAILED")
        .end_job("hpc1:5001", "FAILED");
    world
}

/// How many jobs wait on gpu1 and on hpc1.
fn waiting(world: &World) -> [usize; 2] {
    ["gpu1", "hpc1"].map(|host| world.states_in_queue(host).matches("PENDING").count())
}

fn assert_each_point_waits_once(world: &World, points: usize) {
    let counts = &world.ct("show @s --json").json()["counts"];
    assert_eq!(counts.to_string(), format!(r#"{{"PENDING":{points}}}"#));
    assert_eq!(waiting(world).iter().sum::<usize>(), points);
}

#[test]
fn the_split_follows_the_room_and_is_shown_before_the_question() {
    let world = clusters(1, 3);
    world
        .ct(&format!("{SPREAD} -n"))
        .ok()
        .says("HOST  CAN START  GETS\ngpu1  1 now      2\nhpc1  3 now      6");
    let mut terminal = world.terminal(SPREAD.trim_end_matches(" -y"));
    terminal
        .expect("3 now")
        .answer("Submit 8 jobs to gpu1, hpc1?", "y")
        .exits(0);
    assert_eq!(waiting(&world), [2, 6]);
    world.ct(SPREAD).ok().prints_only("");
    world.ct("show @s").prints("gpu1:5002").prints("hpc1:5006");
    world.ct("kill @s").ok();
    assert_eq!(waiting(&world), [0, 0]);
}

#[test]
fn t_narrows_it_and_a_cluster_without_the_script_gets_nothing() {
    let world = clusters(4, 4);
    world.ct(&format!("{SPREAD} -t gpu1")).ok();
    world.job("hpc1/own", "").push();
    world.ct("run any own --each N=1,2 --spread -y").ok();
    assert_eq!(waiting(&world), [8, 2]);
    world
        .ct("rerun @s --on any -y")
        .ok()
        .says("no point is known to start sooner");
}

#[test]
fn a_chain_stays_on_one_cluster_also_when_it_moves() {
    let world = clusters(2, 2);
    world.job("eval", "").push();
    let chain = "run any train eval --chain --each N=1,2,3,4 --as s --spread -y";
    world.ct(chain).ok();
    let hosts_by_value = || {
        let jobs = &world.ct("show @s --json").json()["jobs"];
        column(jobs, "env host")
            .split(", ")
            .sorted()
            .dedup()
            .join(" ")
    };
    assert_eq!(
        hosts_by_value(),
        r#"{"N":"1"} gpu1 {"N":"2"} hpc1 {"N":"3"} gpu1 {"N":"4"} hpc1"#
    );

    world
        .end_job("gpu1:5001", "COMPLETED")
        .can_start("gpu1", 0)
        .can_start("hpc1", 9);
    world
        .sh("sed -i s/Priority/None/ ../../hpc1/replay/squeue-mine")
        .ok();
    world.ct("rerun @s --on any -y").ok();
    assert_eq!(
        hosts_by_value(),
        r#"{"N":"1"} gpu1 {"N":"2"} hpc1 {"N":"3"} hpc1 {"N":"4"} hpc1"#
    );
    assert!(world.last_sbatch("hpc1").contains("afterok:5005 "));
}

#[test]
fn a_cluster_that_is_down_refuses_or_is_capped_costs_only_its_share() {
    let refusal =
        "[ $1 = --test-only ] || { echo 'sbatch: error: Invalid account' >&2; exit 1; }\nif [";
    for (trouble, expected) in [("down", [0, 8]), ("cap", [1, 7]), ("refusal", [0, 8])] {
        let world = clusters(4, 4);
        match trouble {
            "down" => world.write("gpu1/.down", "Connection refused"),
            "cap" => world.leave_room("gpu1", 1),
            _ => world.wrap(
                "gpu1",
                "sbatch",
                &world.read("gpu1/bin/sbatch").replacen("if [", refusal, 1),
            ),
        };
        let outcome = world.ct(SPREAD).ok().says("warning: gpu1");
        assert_eq!(outcome.lines().len(), 8);
        assert_eq!(waiting(&world), expected);
        assert_each_point_waits_once(&world, 8);
        world.ct("st").lacks("not sent");
    }
}

#[test]
fn what_no_cluster_takes_is_kept_and_is_an_error() {
    let world = clusters(4, 4);
    world.leave_room("gpu1", 1).leave_room("hpc1", 2);
    world.ct(SPREAD).exits(1).says("@s has 5 points not sent");
    world.leave_room("hpc1", 9).ct("rerun @s --on any -y").ok();
    assert_eq!(waiting(&world), [1, 7]);
}

#[test]
fn a_send_whose_fate_is_unknown_goes_to_no_other_cluster() {
    let world = clusters(4, 4);
    world.killed_after_next_job("gpu1", SPREAD);
    world.write("gpu1/.down", "Connection refused");
    world.ct(SPREAD).exits(1);
    assert_eq!(waiting(&world)[1], 4);
    world.remove("gpu1/.down").ct(SPREAD).ok();
    assert_each_point_waits_once(&world, 8);
}

#[test]
fn rerun_moves_what_waits_sends_what_failed_and_leaves_the_rest() {
    let world = clusters(8, 0);
    world.ct(SPREAD).ok();
    world.can_start("gpu1", 0).ct("rerun @s --on any -y").ok();
    assert_eq!(waiting(&world), [8, 0]);

    world
        .end_job("gpu1:5001", "RUNNING")
        .end_job("gpu1:5002", "FAILED");
    world
        .on(
            "gpu1",
            "sed -i /^5003/s/Priority/JobHeldUser/ ../replay/squeue-mine",
        )
        .ok();
    world.can_start("gpu1", 0).can_start("hpc1", 9);
    world
        .ct("rerun @s --on any -n")
        .ok()
        .prints("moves gpu1:5008");
    world
        .ct("rerun @s --on any --mem 2G -y")
        .ok()
        .says("was gpu1:5002");
    assert!(
        world
            .states_in_queue("gpu1")
            .starts_with("5001 RUNNING, 5002 FAILED, 5003 HELD, 5004 CANCELLED")
    );
    assert_eq!(waiting(&world), [0, 6]);
}

#[test]
fn max_holds_for_the_whole_run() {
    let world = clusters(4, 4);
    world.ct(&format!("{SPREAD} --max 3")).ok();
    world.ct("run @s --each N=9,10 -y").ok();
    assert_each_point_waits_once(&world, 10);
    let calls = world.read("gpu1/calls") + &world.read("hpc1/calls");
    let free = calls
        .lines()
        .filter(|call| call.contains("--parsable") && !call.contains("afterany"));
    assert_eq!(free.count(), 3);
}

#[test]
fn what_cannot_go_with_it_is_refused_with_the_reason() {
    let world = clusters(1, 1);
    let job = world.submit("hpc1 train --as s");
    for (args, reason) in [
        ("run hpc1 train --spread", "goes with `run any`"),
        ("run all --spread", "goes with `run any`"),
        ("run any train --spread --after last", "--after"),
        ("run any train --spread --check", "--check"),
        ("run any train --spread -f", "--follow"),
        ("run @s --each N=1 --spread", "does not go with"),
        (&format!("rerun {job} --on any"), "takes a whole run"),
        ("rerun @s --on any --after last", "no --after"),
    ] {
        world.ct(args).exits(2).says(reason);
    }
}

#[test]
fn it_goes_with_the_flags_that_say_what_to_run() {
    let world = clusters(1, 1);
    world
        .set("KEY", "value")
        .write("laptop/points.csv", "N\n1\n2\n");
    for (flags, field, expected) in [
        ("train --wip", "snapshot", "true"),
        ("train --pin --branch main --allow-dirty", "pinned", "true"),
        ("train --no-pin --again --continue 2", "continues", "2"),
        ("train --env KEY --time 5", "passed_env", r#"["KEY"]"#),
        ("--wrap 'echo {N}'", "path", ".ct/wrap"),
    ] {
        let args = format!("run any {flags} --each-from ../points.csv --spread -y");
        let plan = world.ct(&format!("{args} -n --json")).ok().json();
        let both = format!("gpu1 {expected}, hpc1 {expected}");
        assert_eq!(column(&plan["planned"], &format!("host {field}")), both);
        assert_eq!(world.ct(&args).ok().lines().len(), 2);
    }
}

#[test]
fn a_command_stays_open_until_each_point_has_a_job() {
    let world = clusters(4, 4);
    let unnamed = SPREAD.replace(" --as s", "");
    world.leave_room("gpu1", 1).leave_room("hpc1", 1);
    world.ct(&unnamed).exits(1);
    world
        .write("gpu1/.down", "Connection refused")
        .leave_room("hpc1", 99);
    world.ct(&unnamed).exits(1);
    world.remove("gpu1/.down").ct(&unnamed).ok();
    assert_eq!(waiting(&world), [1, 7]);
}

#[test]
fn a_failed_point_that_one_cluster_cannot_take_goes_to_the_other_with_its_new_options() {
    let world = with_a_failed_point_on_each();
    world.write("gpu1/demo/code.txt", "edited");
    world
        .ct("rerun @s --on any --mem 2G -y")
        .ok()
        .says("warning: gpu1");
    assert_eq!(waiting(&world), [0, 2]);
    assert!(world.last_sbatch("hpc1").contains("--mem=2G"));
}

#[test]
fn growing_sends_only_the_new_points_and_a_cap_is_waited_out() {
    let world = clusters(4, 4);
    world.leave_room("gpu1", 0).leave_room("hpc1", 1);
    world
        .ct("run any train --each N=1,2 --as s --spread -y")
        .exits(1);
    world.leave_room("hpc1", 9);
    assert_eq!(world.ct("run @s --each N=3 -y").ok().lines().len(), 1);

    let lifting = world
        .read("hpc1/bin/sbatch")
        .replace("exit 1;", "echo 1 >~/room; exit 1;");
    world.leave_room("hpc1", 0).wrap("hpc1", "sbatch", &lifting);
    let mut waiter = world.spawn("run @s --each N=4 -y --wait");
    until("the late job", || waiting(&world) == [0, 3]);
    waiter.kill().unwrap();
    waiter.wait().unwrap();
}

#[test]
fn a_cluster_that_max_leaves_nothing_costs_only_its_own_points() {
    let world = with_a_failed_point_on_each();
    world
        .ct("rerun @s --max 1 -y")
        .exits(1)
        .says("gpu1: its jobs were not sent");
    assert_eq!(waiting(&world), [0, 1]);
}

#[test]
fn a_rebalance_calls_off_a_stopped_move_that_it_does_not_choose() {
    let world = World::new().with_queues();
    world.can_start("hpc1", 0).can_start("gpu1", 0);
    world.ct("run hpc1 train --each N=1,2 --as s -y").ok();
    world.leave_room("gpu1", 0);
    world.ct("rerun @s --on gpu1 -y").exits(1);
    world.leave_room("gpu1", 9);
    world.ct("rerun @s --on any -y").ok().prints_only("");
    world.ct("rerun @s -y").prints_only("");
}

#[test]
fn a_limit_that_comes_later_gives_each_lane_to_one_cluster() {
    let world = World::new().with_queues();
    world.can_start("hpc1", 2).can_start("gpu1", 2);
    world
        .ct("run any train --each N=1,2 --as s --spread -y")
        .ok();
    let wider = "run any train --each N=1,2,3,4 --as s --spread --max 1 -y";
    let sent = world.ct(wider).ok().lines();
    assert_eq!(sent.len(), 2);
    assert_eq!(sent[0][..4], sent[1][..4]);
}

#[test]
fn a_cluster_s_only_array_keeps_to_its_share_of_the_limit() {
    let world = World::new().with_queues();
    world.can_start("hpc1", 2).can_start("gpu1", 2);
    world.job("tasks", "#SBATCH --array=1-3").push();
    world
        .ct("run any tasks --each N=1,2 --spread --max 2 -y")
        .ok();
    for host in ["hpc1", "gpu1"] {
        assert!(world.last_sbatch(host).contains("--array=1-3%1"));
    }
}

#[test]
fn each_log_of_a_spread_run_stands_under_its_own_job() {
    let world = with_a_failed_point_on_each();
    world.write("gpu1/demo/slurm-5001.out", "first");
    world.write("hpc1/demo/slurm-5001.out", "second\n");
    for command in ["log @s", "log @s -f"] {
        let lines = world.ct(command).lines();
        let starts = lines
            .iter()
            .map(|line| line.split(" stdout").next().unwrap());
        assert_eq!(
            Vec::from_iter(starts),
            ["==> gpu1:5001", "first", "==> hpc1:5001", "second"]
        );
    }
}
