//! Named runs, limits, and results that outlive pins.

use crate::support::{World, column, until};

const UNTIL_GO: &str = "until [ -e ../../go ]; do sleep 0.1; done";

impl World {
    fn points(&self, run: &str, fields: &str) -> String {
        column(
            &self.ct(&format!("show {run} --json")).ok().json()["points"],
            fields,
        )
    }

    fn count_in_queue(&self, host: &str, state: &str) -> usize {
        self.queue(host, "%T")
            .iter()
            .filter(|found| *found == state)
            .count()
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_named_sweep_is_shown_rerun_widened_and_fetched() {
    let world = World::lab("hpc1");
    let body = "#SBATCH --export=NONE\n[ \"$1\" != 2 ] || [ -e ../fixed ] || { echo diverged; exit 1; }\nmkdir -p out; echo $1 >out/$LR; echo \"$CT_RUN $2 ${#CT_COMMIT}\"";
    world.job("hpc1/a", body).push();
    world
        .ct("run hpc1 a --each LR=1,2,3 --as lr -y --wait --sbatch=-Jlr{LR} -- {LR} {{LR}}")
        .exits(1);
    assert_eq!(
        world.points("@lr", "state last_line"),
        "COMPLETED lr {LR} 40, FAILED diverged, COMPLETED lr {LR} 40"
    );
    world
        .ct("show @last")
        .ok()
        .prints("LR=2 FAILED")
        .prints("3 points: 2 completed, 1 failed; 0.00 GPU-hours");
    world.ct("st @lr -a").ok().prints("lr2 LR=2 FAILED");

    world.write("hpc1/fixed", "").submit("hpc1 train");
    assert_eq!(world.ct("rerun @lr -y").ok().lines().len(), 1);
    world.ct("wait @lr").ok().lacks("FAILED");
    world.ct("st @lr -a").ok().lacks("FAILED").lacks("train");
    world.ct("rerun @lr -y").exits(1).says("3 completed");

    let widened = world
        .push()
        .ct("run hpc1 a --each LR=1,2,3,4 --as lr -y --wait -- {LR} {{LR}}")
        .ok()
        .says("left out 3 points of @lr")
        .says("--again");
    assert_eq!(widened.lines().len(), 1);
    world
        .ct("rerun last -y -f -- 5 x{LR}")
        .ok()
        .prints("lr x4 40");
    assert_eq!(world.points("@lr", "state").matches("COMPLETED").count(), 4);
    assert_eq!(
        world.ct("log @lr").ok().stdout.matches("==> hpc1:").count(),
        4
    );
    world
        .sh("ct get '@lr:out/{LR}' && cat out/*")
        .ok()
        .prints_only("1\n2\n3\n5\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_rerun_of_a_run_keeps_each_chain_s_order() {
    let world = World::lab("gpu1");
    world
        .job("gpu1/a", "echo a$N >>order$N")
        .job(
            "gpu1/b",
            "[ $N = 1 ] || [ -e ../fixed ] || exit 1; sleep 1; echo b$N >>order$N",
        )
        .job("gpu1/c", "echo c$N >>order$N");
    world
        .write("laptop/points.csv", "\u{feff}N\r\n1\r\n2\r\n")
        .push();
    world
        .ct("run gpu1 a b c --chain --each-from ../points.csv -y --wait")
        .exits(1);
    let again = world
        .write("gpu1/fixed", "")
        .ct("rerun @last -y --wait --json")
        .ok()
        .json();
    assert_eq!(column(&again["jobs"], "name"), "b.sbatch, c.sbatch");
    world
        .on("gpu1", "cat order1 order2")
        .prints_only("a1\nb1\nc1\na2\nb2\nc2\n");
    world.ct("run gpu1 a --after @last -y --wait").ok();
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_point_of_unknown_result_is_named_and_not_sent_again() {
    let world = World::lab("gpu1");
    // So that it leaves no record of its end.
    world.job("gpu1/train", "exec true").push();
    let job = world.submit("gpu1 train --as lr");
    world.wrap(
        "gpu1",
        "squeue",
        &format!(r#"real "$@" | grep -v '^{}'; true"#, World::id(&job)),
    );
    world
        .ct("run gpu1 train --as lr -y")
        .ok()
        .says("UNKNOWN: slurm/gpu1/train.sbatch")
        .prints_only("");
    world
        .ct("rerun @lr -y")
        .exits(1)
        .says("UNKNOWN")
        .prints_only("");
    world.submit("gpu1 train --as lr --again");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn at_most_k_jobs_run_at_once_also_after_a_cancel_and_a_widening() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", UNTIL_GO)
        .job("hpc1/array", &format!("#SBATCH -a 1-5\n{UNTIL_GO}"))
        .push();
    let jobs = world
        .ct("run hpc1 a --each N=1,2,3,4,5,6 --max 2 --as k -y")
        .ok()
        .lines();
    world.ct(&format!("kill {} {}", jobs[2], jobs[3])).ok();
    world.ct("run hpc1 a --each N=7,8 --as k -y").ok();
    // Slurm has looked at the others by the time that it starts a later job.
    world.until_state(&world.submit("hpc1 train"), "COMPLETED");
    assert_eq!(world.count_in_queue("hpc1", "RUNNING"), 2);
    world.ct(&format!("kill {}", jobs[0])).ok();
    world.until_state(&jobs[4], "RUNNING");
    world.ct("kill @k").ok();

    world.submit("hpc1 array --max 3");
    until("three tasks", || {
        world
            .queue("hpc1", "%T %K")
            .contains(&"PENDING 4-5%3".to_owned())
    });
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn under_a_cap_wait_sends_the_rest_as_room_appears_and_kill_drops_it() {
    let world = World::lab_alone("hpc1");
    world
        .job(
            "hpc1/a",
            &format!(
                "#SBATCH --qos=capped\n{}; cat code.txt",
                UNTIL_GO.replace("../..", "~/..")
            ),
        )
        .push();
    world
        .ct("run hpc1 a --each N=1,2,3,4,5 --as cap -y")
        .exits(1)
        .says("QOSMaxSubmitJobPerUserLimit");
    world.ct("st").ok().says("@cap has 3 points not sent");
    world.ct("show @cap").ok().prints("3 not sent");

    let mut sender = world.spawn("rerun @cap -y --wait");
    until("its wait", || {
        world.read("laptop/err").contains("waiting for room")
    });
    world
        .write("laptop/demo/code.txt", "two\n")
        .push()
        .ct("seen --reset")
        .ok()
        .lacks("another ct");
    world.write("go", "");
    assert!(
        sender.wait().unwrap().success(),
        "{}",
        world.read("laptop/err")
    );
    assert_eq!(world.points("@cap", "last_line"), "one, one, one, one, one");
    assert_eq!(
        world
            .read("laptop/demo/.git/ct/history.jsonl")
            .lines()
            .count(),
        5
    );
    world.ct("st").ok().lacks("not sent");

    let mut sender = world
        .remove("go")
        .remove("laptop/err")
        .spawn("run hpc1 a --each N=1,2,3 -y --wait");
    until("its wait", || {
        world.read("laptop/err").contains("waiting for room")
    });
    world.ct("kill @last").ok().says("dropped 1 point");
    assert!(!sender.wait().unwrap().success());
    assert_eq!(world.points("@last", "state"), "CANCELLED, CANCELLED");

    world
        .ct("run hpc1 a --sbatch=--array=1-3 -y --wait")
        .exits(1)
        .says("none of your jobs is left")
        .says("QOSMaxSubmit");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_continues_past_its_time_limit_and_a_failure_ends_it() {
    let world = World::lab("gpu1");
    // Slurm may signal sleep first, and the script must still be there for its own signal.
    let saver = "#SBATCH -t 1 --export=NONE\n[ ! -e saved ] || { echo resumed; exit; }\ntrap 'echo saving; : >saved; exit 0' TERM\necho started; while :; do sleep 300 & wait; done";
    world
        .job("gpu1/long", saver)
        .job("gpu1/fails", "#SBATCH -t 1\nexit 3")
        .push();
    let failing = world.submit("gpu1 fails --continue 2");
    let long = world.submit("gpu1 long --continue 2");
    let child = world.submit("gpu1 train --after last");
    world.until_state(&failing, "FAILED");
    world.until_state(&long, "RUNNING");
    world.ct("st gpu1").ok().prints("part 1 of 3");
    until("half the limit", || {
        world
            .queue("gpu1", "%j %L")
            .iter()
            .any(|row| row.starts_with("long.sbatch 0:2"))
    });
    world.until_state(&long, "PENDING");
    world.ct(&format!("show {long}")).ok().prints("part 2 of 3");
    assert_eq!(world.state(&child), "PENDING");

    // Slurm would hold it back for two minutes. With no pause at all, it often fails the launch.
    world
        .on(
            "gpu1",
            &format!("scontrol update job={} StartTime=now+3", World::id(&long)),
        )
        .ok();
    world.ct(&format!("wait {long} {child}")).ok();
    world
        .ct(&format!("log {long}"))
        .ok()
        .prints("started\n")
        .prints("saving\n")
        .prints("resumed\n");
    assert_ne!(world.state(&failing), "PENDING");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn outputs_are_shared_and_a_rerun_sees_its_first_try_s_files() {
    let world = World::lab("hpc1");
    world
        .job(
            "hpc1/a",
            "mkdir -p out; echo x >>out/log; echo y >>top.txt; cat out/log top.txt | xargs",
        )
        .write("laptop/demo/out/.gitkeep", "")
        .push()
        .ct("sync")
        .ok();
    world.ct("run hpc1 a --pin -y -f").ok().prints("\nx y\n");
    world
        .push()
        .ct("rerun last --latest -y -f")
        .ok()
        .prints("x x y y\n");
    world
        .ct("get hpc1:top.txt")
        .exits(1)
        .says("a pinned job has a folder of its own");
    world
        .write("hpc1/demo/top.txt", "")
        .ct("get hpc1:top.txt -o ../got")
        .ok()
        .says("pins hold more matches");

    world
        .setting("outputs = ['out/', 'deep/er']")
        .write("laptop/demo/code.txt", "two");
    world.ct("run hpc1 a --wip -y -f").ok().prints("\nx y\n");
    world
        .write("laptop/demo/code.txt", "three")
        .ct("run hpc1 a --wip -y -f")
        .ok()
        .prints("\nx x y\n");
    // The first snapshot's files have been removed by now, and come back.
    world
        .write("laptop/demo/code.txt", "two")
        .ct("run hpc1 a --wip -y -f")
        .ok()
        .prints("\nx x x y y\n");
    world
        .on(
            "hpc1",
            "cat out/log out/.gitkeep && git status --porcelain -uno",
        )
        .ok()
        .prints_only("x\nx\nx\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_rerun_waits_again_and_kill_takes_every_live_try() {
    let world = World::lab("hpc1");
    let parent = world.submit("hpc1 train --as prep --sbatch=--hold");
    let first = world.submit("hpc1 train --as fin --after @prep");
    world.ct("kill @fin").ok();
    world
        .ct("rerun @fin -y")
        .ok()
        .says(&format!("after {parent}"));
    world
        .ct(&format!("rerun {first} -y --after @prep"))
        .ok()
        .says("there will be two of it");
    assert_eq!(world.count_in_queue("hpc1", "PENDING"), 3);
    world.ct("kill @fin").ok();
    assert_eq!(world.count_in_queue("hpc1", "PENDING"), 1);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn late_points_keep_the_command_s_choice_not_to_pin() {
    let world = World::lab_alone("hpc1");
    world
        .setting("pin = true")
        .job("hpc1/a", "#SBATCH --qos=capped\nsleep 1; pwd")
        .push();
    world
        .ct("run hpc1 a --each N=1,2,3 --no-pin -y --wait")
        .ok()
        .says("as room appears");
    world
        .ct("show @last")
        .ok()
        .prints("3 completed")
        .lacks(".ct/pins");
}
