//! One script for every cluster: defaults, `run any` and `rerun --on`.

use crate::support::{World, column, until};

fn with_shared_script(hosts: &str, body: &str) -> World {
    let world = World::lab(hosts);
    world
        .write("laptop/demo/slurm/job.sh", format!("#!/bin/bash\n{body}\n"))
        .push();
    world
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_flag_beats_a_directive_and_either_beats_a_default() {
    let world = with_shared_script(
        "hpc1",
        "#SBATCH --mem-per-cpu=100M -t 7 --export=NONE\necho \"$DATA $N $SLURM_JOB_PARTITION\"",
    );
    world.target_setting(
        "hpc1",
        "sbatch = ['-p debug', '--mem=1G', '--time=9']\nenv = { DATA = '$(a), b', N = 4 }",
    );
    world
        .ct("run hpc1 job -y -f")
        .ok()
        .prints("\n$(a), b 4 debug\n");
    world
        .ct("show last")
        .ok()
        .prints("of 7m")
        .prints("defaults -pdebug DATA=");
    world
        .ct("run hpc1 job -y -f --each N=5 --sbatch=--part=batch")
        .ok()
        .prints("b 5 batch\n");
    world.ct("run --check hpc1 job").ok().prints("in debug");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn any_sends_to_the_cluster_that_expects_to_start_first() {
    let world = with_shared_script("hpc1 gpu1", "");
    world.target_setting("gpu1", "sbatch = ['--begin=now+100days']");
    world
        .ct("run any job -y")
        .ok()
        .says("Slurm's estimate")
        .says("gpu1 ")
        .prints("hpc1:");
    world
        .ct("run any job -y --sbatch=--gres=gpu:1")
        .ok()
        .says("refused")
        .prints("gpu1:");
    world
        .ct("run any job -y --sbatch=--partition=none")
        .exits(1)
        .says("nothing was sent");

    world.killed_at("*", "run any job -y --each N=1,2 --sbatch=-H");
    world.wrap(
        "hpc1",
        "sbatch",
        r#"case $* in *--test-only*) exit 1 ;; esac; real "$@""#,
    );
    let resumed = world
        .ct("run any job -y --each N=1,2 --sbatch=-H --json")
        .ok()
        .says("still means hpc1")
        .json();
    assert_eq!(column(&resumed["jobs"], "host"), "hpc1, hpc1");
    assert_eq!(
        world
            .queue("hpc1", "%r")
            .iter()
            .filter(|reason| *reason == "JobHeldUser")
            .count(),
        2
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_waiting_job_moves_and_a_refusal_leaves_it_waiting() {
    let world = World::lab("hpc1 gpu1");
    world
        .job("hpc1/a", "#SBATCH --begin=now+1hour")
        .write(
            "laptop/demo/slurm/gpu1/a.sh",
            "#!/bin/sh\necho \"on gpu1 $1 $WHERE\"\n",
        )
        .push();
    let old = world
        .target_setting("gpu1", "env = { WHERE = 'there' }")
        .submit("hpc1 a -- x");
    world
        .ct("rerun last --on gpu1 -y --sbatch=--partition=none")
        .exits(1)
        .says("refused");
    until("its old reason", || {
        world.queue("hpc1", "%T %r") == ["PENDING BeginTime"]
    });

    let witness = format!(
        r#"SLURM_CONF=${{SLURM_CONF%/gpu1/*}}/hpc1/slurm.conf squeue -h -j {} -o %r >~/seen; real "$@""#,
        World::id(&old)
    );
    world
        .wrap("gpu1", "sbatch", &witness)
        .ct("rerun last --on gpu1 -y -f")
        .ok()
        .prints("on gpu1 x there");
    assert_eq!(
        (world.read("gpu1/seen").as_str(), world.state(&old).as_str()),
        ("JobHeldUser\n", "CANCELLED")
    );

    let running = world
        .job("hpc1/train", "sleep 200")
        .push()
        .submit("hpc1 train");
    world.until_state(&running, "RUNNING");
    world
        .ct("rerun last --on gpu1 -y")
        .exits(1)
        .says("cannot move")
        .prints_only("");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_move_that_is_killed_leaves_the_old_job_held_and_its_repetition_ends_it() {
    let world = with_shared_script("hpc1 gpu1", "#SBATCH -a 1-3 --begin=now+1hour");
    let old = world.submit("gpu1 job");
    world.killed_at("*", &format!("rerun {old} --on hpc1 -y"));
    assert_eq!(world.queue("gpu1", "%T %r"), ["PENDING JobHeldUser"]);
    world.ct(&format!("rerun {old} --on hpc1 -y")).ok();
    assert_eq!(world.queue("gpu1", "%T"), ["CANCELLED"]);
    assert_eq!(world.queue("hpc1", "%T %K"), ["PENDING 1-3"]);
}
