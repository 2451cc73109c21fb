//! `ct run @NAME --each`

use crate::support::{World, column};

const SWEEP: &str =
    "run hpc1 train --each LR=1,2 --each SEED=7,8 --as lr --comment=lr{LR} -y -- --lr {LR}";

fn sweep() -> World {
    let world = World::new().with_queues();
    world.ct(SWEEP).ok();
    world
}

fn planned(world: &World, flags: &str, fields: &str) -> String {
    let args = format!("run @lr -n --json {flags}");
    column(&world.ct(&args).ok().json()["planned"], fields)
}

#[test]
fn new_points_have_the_run_s_other_values_arguments_and_options() {
    let world = sweep();
    world.end_job("hpc1:5001", "FAILED");
    assert_eq!(
        planned(&world, "--each LR=1,3", "env args options"),
        r#"{"LR":"3","SEED":"7"} ["--lr","3"] ["--comment=lr3"], {"LR":"3","SEED":"8"} ["--lr","3"] ["--comment=lr3"]"#
    );
    world
        .ct("run @lr --each LR=1,3 -y")
        .prints_only("hpc1:5005\nhpc1:5006\n")
        .says("left out 2 points of @lr");
    world.ct("run @lr --each LR=3 -y").ok().prints_only("");
    assert_eq!(world.ct("run @last --each SEED=9 -y").lines().len(), 3);
    let wider = SWEEP.replace("1,2", "2,3").replace("7,8", "7,8,9");
    world.ct(&wider).ok().prints_only("");
}

#[test]
fn they_run_the_run_s_commit_unless_told_otherwise() {
    let world = sweep();
    let head = || world.sh("git rev-parse HEAD").stdout.trim().to_owned();
    let old = head();
    world.write("laptop/demo/code.txt", "two").push();
    let one = "--each LR=3 --each SEED=7";
    assert_eq!(planned(&world, one, "commit"), old);
    assert_eq!(
        planned(&world, &format!("{one} --latest"), "commit"),
        head()
    );
    world
        .ct(&format!("run @lr {one} -y"))
        .ok()
        .says("--latest takes");

    world.write("laptop/demo/code.txt", "three");
    let wip = "--each LR=4 --each SEED=7 --wip";
    assert_eq!(planned(&world, wip, "snapshot pinned"), "true true");
    world.ct(&format!("run @lr {wip} -y")).ok();
    world.on("hpc1", "cat .ct/pins/*/code.txt").prints("three");
}

#[test]
fn flags_add_to_what_the_run_has() {
    let world = sweep();
    world.set("KEY", "value");
    let flags = "--each LR=3 --each SEED=7 --mem 4G --pin --continue 2 --env KEY -- --rate {LR}";
    assert_eq!(
        planned(&world, flags, "options pinned continues passed_env args"),
        r#"["--comment=lr3","--mem=4G"] true 2 ["KEY"] ["--rate","3"]"#
    );
    world.write("laptop/new.csv", "LR,SEED\n5,6\n");
    world
        .ct("run @lr --each-from ../new.csv --after hpc1:5001 --max 1 -y")
        .ok();
    let sbatch = world.last_sbatch("hpc1");
    assert!(
        sbatch.contains("afterok:5001,afterany:5001:5002:5003:5004"),
        "{sbatch}"
    );
}

#[test]
fn a_new_chain_has_links_of_its_own() {
    let world = World::new().with_queues();
    world.job("hpc1/eval", "").push();
    world
        .ct("run hpc1 train eval --chain --each LR=1 --as lr -y")
        .ok();
    world
        .ct("run @lr --each LR=2 -y")
        .prints_only("hpc1:5003\nhpc1:5004\n");
    assert!(
        world
            .last_sbatch("hpc1")
            .contains("--dependency=afterok:5003 ")
    );
}

#[test]
fn an_interrupted_command_sends_only_the_rest() {
    let world = sweep();
    world.killed_after_next_job("hpc1", "run @lr --each LR=3,4 -y");
    world
        .restore_sbatch("hpc1")
        .ct("run @lr --each LR=3,4 -y")
        .ok();
    assert_eq!(world.states_in_queue("hpc1").matches("PENDING").count(), 8);
}

#[test]
fn what_cannot_go_with_it_is_refused_with_the_reason() {
    let world = sweep();
    for (args, reason) in [
        ("@lr", "needs new values"),
        ("@lr --each lr=3", "did you mean LR?"),
        ("@lr --each LR=3 -- --fast", "lack {LR}"),
        ("@lr --each LR=3 --wrap 'echo {LR}'", "ran a script"),
        ("hpc1 train --latest", "goes with `ct run @NAME`"),
    ] {
        world.ct(&format!("run -y {args}")).exits(2).says(reason);
    }
    for flag in "train|-t hpc1|--as b|--branch b|--chain|--no-pin|--check|--again".split('|') {
        let args = format!("run @lr --each LR=3 {flag}");
        world.ct(&args).exits(2).says("does not go with");
    }
    world.ct("run @lr --each LR=3 --latest --wip").exits(2);
    world.ct("show @lr").prints("4 points");
}

#[test]
fn new_points_that_cannot_be_sent_are_not_kept_without_their_options() {
    let world = sweep();
    world.write(
        "hpc1/.down",
        "ssh: connect to host hpc1: Connection refused",
    );
    world.ct("run @lr --each LR=3 --time 9 -y").exits(1);
    world.remove("hpc1/.down");
    world.ct("show @lr").ok().prints("4 points");
}

#[test]
fn a_job_that_has_been_rerun_points_to_its_newer_try() {
    let world = sweep();
    world.end_job("hpc1:5001", "FAILED");
    world.ct("show hpc1:5001").prints("ct rerun hpc1:5001");
    world.ct("rerun @lr -y").ok();
    world.ct("show hpc1:5001").prints("ct show hpc1:5005");
    world.ct("show 5002 5004").prints("LR").lacks("arguments");
    world.ct("kill hpc1").exits(2).says("ct kill --all hpc1");
}
