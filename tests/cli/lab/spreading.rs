//! A spread run on real Slurm.

use crate::support::{World, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_waiting_run_leaves_a_cluster_that_has_filled_and_each_point_runs_once() {
    let world = World::lab_alone("hpc1 gpu1");
    let marks = world.path("ran").display().to_string();
    let body = format!(
        "#SBATCH -c 32 --mem=10 -t 5\necho $N >>{marks}; until [ -e {marks}.end ]; do sleep 0.2; done"
    );
    world.job("point", &body).push();
    world
        .ct("run any point --each N=1,2,3,4,5,6 --as s --spread -y")
        .ok()
        .says("gpu1  2 now      3")
        .says("hpc1  2 now      3");
    until("the first four", || world.read("ran").lines().count() == 4);

    // Held until the other job runs, or backfill may start it on the node that is free first.
    let rows = world.queue("gpu1", "%T %i");
    let last = rows[0].strip_prefix("PENDING ").unwrap();
    let others = "sbatch -o /dev/null -N 2 -c 32 --mem=10 -t 600 --wrap 'sleep 300'";
    world
        .on("gpu1", &format!("scontrol uhold {last}; {others}"))
        .ok();
    world.write("ran.end", "");
    until("the other job", || {
        world
            .queue("gpu1", "%j %T")
            .contains(&"wrap RUNNING".to_owned())
    });
    world.on("gpu1", &format!("scontrol release {last}")).ok();
    until("Slurm's estimate", || {
        let rows = world.queue("gpu1", "%r %S");
        rows.iter().any(|row| row.starts_with("Resources 2"))
    });
    until("the end of hpc1's share", || {
        world.queue("hpc1", "%T") == ["COMPLETED"; 3]
    });
    world.ct("rerun @s -y --wait").ok().says("moves gpu1:");
    let mut ran: Vec<_> = world.read("ran").lines().map(String::from).collect();
    ran.sort();
    assert_eq!(ran.concat(), "123456");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn jobs_that_wait_for_their_time_do_not_hide_free_room() {
    let world = World::lab_alone("hpc1 gpu1");
    world.job("point", "#SBATCH -c 32 --mem=10 -t 5").push();
    let later = "sbatch -o /dev/null -N 2 -c 32 --mem=10 -t 600 --begin=now+1day --wrap true";
    world.on("hpc1", later).ok();
    until("its reason", || world.queue("hpc1", "%r") == ["BeginTime"]);
    world
        .ct("run any point --each N=1,2 --spread -n")
        .ok()
        .says("hpc1  2 now");
}
