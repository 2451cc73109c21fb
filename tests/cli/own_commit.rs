//! A live job keeps its code, and a pin that the user did not ask for stays out of the way.

use crate::support::{World, column};

/// hpc1:5001 waits in the clone with the code `one`, and origin has `two`.
fn with_waiting_job(body: &str) -> World {
    let world = World::new().with_queues();
    world
        .job("hpc1/a", "cat code.txt")
        .job("hpc1/b", body)
        .push();
    world.submit("hpc1 a");
    world.write("laptop/demo/code.txt", "two\n").push();
    world
}

#[test]
fn each_job_runs_its_own_commit_and_its_results_come_to_the_clone() {
    let world =
        with_waiting_job("cat code.txt earlier slurm/notes | tee result; mkdir out; echo 3 >out/c");
    world
        .write("hpc1/demo/earlier", "1\n")
        .write("hpc1/demo/slurm/notes", "2\n");
    world
        .ct("run all -y -t hpc1")
        .ok()
        .says("would change code.txt under hpc1:5001");
    assert_eq!(world.run_job("hpc1:5002"), "two\n1\n2\n");
    world
        .ct("get hpc1:result hpc1:out -o ../got")
        .ok()
        .lacks("warning");
    assert_eq!(world.read("laptop/got/out/c"), "3\n");
    assert_eq!(world.run_job("hpc1:5001"), "one\n");

    world.ct("sync hpc1").ok().lacks("warning");
    world
        .on("hpc1", "cat result out/c; ls .ct/pins/*/code.txt")
        .prints_only("two\n1\n2\n3\n");
    world.ct("log 5002").ok().prints_only("two\n1\n2\n");
    world
        .ct("get hpc1:5002:out hpc1:result -o ../got")
        .ok()
        .says("2 unchanged");
}

#[test]
fn a_result_whose_name_the_clone_has_by_then_is_named_and_both_stay() {
    let world = with_waiting_job("echo mine >result");
    world.run_job(&world.submit("hpc1 b"));
    world
        .write("hpc1/demo/result", "other\n")
        .run_job("hpc1:5001");
    let warning = world.ct("sync hpc1").ok().says("same names: result").stderr;
    world.sh(warning.rsplit('`').nth(1).unwrap()).exits(0);
    world
        .on("hpc1", "cat result .ct/pins/*/result")
        .prints_only("other\nmine\n");
}

#[test]
fn new_files_and_changed_job_scripts_move_the_clone_unasked() {
    let world = World::new().with_queues();
    world
        .write("laptop/demo/slurm/any.sh", "#!/bin/sh\n#SBATCH -t 1\n")
        .push();
    world.submit("hpc1 train");
    world
        .write("laptop/demo/new.py", "")
        .append("laptop/demo/slurm/any.sh", "true\n");
    world.job("hpc1/train", "true").push();
    world
        .ct("run all -y")
        .ok()
        .says("moved to")
        .lacks("pin")
        .lacks("warning");
}

#[test]
fn the_user_can_have_the_clone_updated_all_the_same() {
    let ways: [fn(&World); 4] = [
        |world| {
            drop(
                world
                    .ct("run hpc1 b -y --no-pin")
                    .ok()
                    .says("hpc1:5001 will see the new code"),
            )
        },
        |world| drop(world.setting("pin = false").submit("hpc1 b")),
        |world| {
            drop(
                world
                    .ct("sync hpc1 -y")
                    .ok()
                    .says("hpc1:5001 will see the new code"),
            )
        },
        |world| {
            let mut terminal = world.terminal("run hpc1 b");
            terminal
                .answer("Leave the clone alone", "j\r")
                .answer("Submit 1 job to hpc1?", "y\r")
                .exits(0);
        },
    ];
    for way in ways {
        let world = with_waiting_job("");
        way(&world);
        assert_eq!(world.read("hpc1/demo/code.txt"), "two\n");
    }
}

#[test]
fn where_a_pin_cannot_be_right_nothing_is_sent() {
    for (body, flags, why) in [
        ("python ~/demo/train.py", "", "it names the clone's path"),
        ("cat ~/demo/code.txt", "--wip", "the clone's version"),
        ("cat ../data", "", "a path with .."),
        ("", "--after last", "would not see the files of hpc1:5001"),
        ("cd $HOME/demo", "--pin", "it changes to the clone"),
        (
            "pip install -e .",
            "--wip",
            "would point the shared environment",
        ),
    ] {
        let world = with_waiting_job(body);
        world
            .ct(&format!("run hpc1 b -y {flags}"))
            .exits(1)
            .says(why);
        assert_eq!(world.submitted("hpc1"), "a");
    }
    let world = with_waiting_job("");
    world.setting("setup = 'true'\nsetup_files = ['code.txt']");
    world
        .ct("run hpc1 b -y")
        .exits(1)
        .says("setup is due")
        .says("ct sync hpc1");
}

#[test]
fn a_child_and_a_rerun_see_what_a_job_in_an_automatic_pin_wrote() {
    let world = with_waiting_job("echo x >>made; cat made");
    let parent = world.submit("hpc1 b");
    world.run_job("hpc1:5001");
    let child = world.submit(&format!("hpc1 b --after {parent}"));
    world.run_job(&parent);
    assert_eq!(world.run_job(&child), "x\nx\n");
    world.ct("rerun last --latest -y").ok().lacks("pinned");
    assert_eq!(world.run_job("hpc1:5004"), "x\nx\nx\n");
}

#[test]
fn a_run_s_table_has_the_commit_that_a_job_found() {
    let world = with_waiting_job("");
    world.sh("ct sync hpc1 -y").ok();
    world.run_job("hpc1:5001");
    let head = world.sh("git rev-parse HEAD").stdout;
    let shown = world.ct("show @last --json").json();
    assert_eq!(column(&shown["points"], "found_commit"), head.trim());
    world
        .ct("show @last")
        .prints(&head[..7])
        .says("the clone had moved");
}

#[test]
fn a_rerun_of_an_old_commit_may_name_the_clone_s_data() {
    let world = World::new().with_queues();
    world.write("hpc1/demo/data/set", "data\n");
    world.job("hpc1/a", "cat code.txt ~/demo/data/set").push();
    world.run_job(&world.submit("hpc1 a"));
    world.write("laptop/demo/code.txt", "two\n").push();
    world.ct("sync && ct rerun last -y").ok();
    assert_eq!(world.run_job("hpc1:5002"), "one\ndata\n");
}

#[test]
fn a_tracked_file_that_a_job_has_edited_in_an_automatic_pin_is_named() {
    let world = with_waiting_job("echo three >code.txt");
    world.run_job(&world.submit("hpc1 b"));
    world
        .ct("get hpc1:code.txt -o ../got")
        .ok()
        .says("pins hold more matches");
    world.ct("sync hpc1 -y").ok().says("same names: code.txt");
}

#[test]
fn a_tracked_link_that_leaves_the_clone_cannot_be_in_an_automatic_pin() {
    let world = World::new().with_queues();
    world
        .write("hpc1/datasets/set", "")
        .sh("ln -s ../datasets data")
        .ok();
    world.push().submit("hpc1 train");
    world.write("laptop/demo/code.txt", "two").push();
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("data is a link that leaves the clone");
    assert_eq!(world.submitted("hpc1"), "train");
}
