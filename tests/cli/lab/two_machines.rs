//! A second machine, a growing run and `ct.toml`, on real Slurm.

use crate::support::{World, column};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_second_machine_takes_a_spread_run_to_its_answer() {
    let world = World::lab("hpc1 gpu1");
    let body = "#SBATCH --mem=10 -t 5\necho $N >>~/../ran\n\
                [ $N != 2 ] || [ -e ~/../fixed ] || exit 1\n\
                echo loss=0.$N; mkdir -p out; echo $N >out/$N";
    world.write("laptop/demo/ct.toml", "metrics = ['loss']\n");
    world.job("point", body).push();
    world
        .ct("run any point --each N=1,2,3 --as s --spread -y --wait")
        .exits(1);

    world.set_up_desktop();
    world.desktop("runs").ok().prints("@s").prints("1 failed");
    world.write("fixed", "");
    world.desktop("rerun @s -y --wait").ok();
    world.desktop("run @s --each N=4 -y --wait").ok();
    world.desktop("log @s").ok().prints("loss=0.1");
    world.desktop("get '@s:out/{N}' -y").ok();
    let fetched = world.sh("cat $(find ../../desktop/demo -type f -name '[0-9]') | sort");
    assert_eq!(fetched.lines().concat(), "1234");

    let shown = world.ct("show @s --json").ok().json();
    assert_eq!(
        column(&shown["points"], "state"),
        ["COMPLETED"; 4].join(", ")
    );
    world.ct("show @s").prints("last loss").prints("0.4");
    assert_eq!(world.sh("sort ../../ran").lines().concat(), "12234");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn two_machines_that_send_one_run_to_two_clusters_at_once_send_each_point_once() {
    let world = World::lab("hpc1 gpu1");
    world.job("point", "#SBATCH --hold").push();
    world.set_up_desktop();
    let mut names = Vec::new();
    for round in 0..5 {
        let sweep = format!("point --each N=a,b,c,d --as r{round} --job-name=r{round}{{N}} -y");
        std::thread::scope(|threads| {
            threads.spawn(|| world.desktop(&format!("run gpu1 {sweep}")));
            world.ct(&format!("run hpc1 {sweep}"));
        });
        world.ct(&format!("run hpc1 {sweep}")).ok();
        names.extend(["a", "b", "c", "d"].map(|value| format!("r{round}{value}")));
    }
    let mut queued = [world.queue("hpc1", "%j"), world.queue("gpu1", "%j")].concat();
    queued.sort();
    assert_eq!(queued, names);
}
