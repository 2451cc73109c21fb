//! Results on the cluster that has no accounting, and the health of live jobs.

use crate::support::{World, column, until};

impl World {
    /// As if Slurm had forgotten every job while the laptop was shut.
    fn forget_jobs_on(&self, host: &str) -> &Self {
        self.sh("rm -rf ~/.local/state/ct/.sightings").ok();
        self.wrap(host, "squeue", r#"case $* in *'%T %r'*) real "$@" ;; esac"#)
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_records_its_own_end_and_a_killed_one_never_completes() {
    let world = World::lab("gpu1");
    let cases = [
        (
            "plain",
            "set -eux; sleep 9 & echo \"done $(date) [${BASH_ENV-}]\"",
            "COMPLETED 0",
        ),
        (
            "waits",
            "cd /; sleep 1 & true & false & wait",
            "COMPLETED 0",
        ),
        ("exits", "PATH=; exit 137", "FAILED 137"),
        ("set_e", "set -e; false; true", "FAILED 1"),
        ("execs", "exec true", "UNKNOWN null"),
        ("traps", "trap 'echo mine' EXIT", "UNKNOWN null"),
        (
            "signal",
            "(sleep 1; kill -USR1 $$) & sleep 20",
            "UNKNOWN null",
        ),
        (
            "signal_in_wait",
            "(sleep 1; kill $$; sleep 9) & wait",
            "UNKNOWN null",
        ),
        (
            "signal_in_call",
            "x=$(sleep 1; kill $$; sleep 9)",
            "UNKNOWN null",
        ),
        ("cancel", "touch ../up; sleep 60", "UNKNOWN null"),
        (
            "saves",
            "trap 'exit 0' TERM; touch ../saving; sleep 60 & wait",
            "UNKNOWN null",
        ),
    ];
    for (name, body, _) in cases {
        world.job(&format!("gpu1/{name}"), body);
    }
    let names = cases.map(|(name, ..)| name).join(" ");
    let jobs = world
        .push()
        .ct(&format!("run gpu1 {names} --as ends -y"))
        .ok()
        .lines();
    for (job, mark) in [(&jobs[9], "gpu1/up"), (&jobs[10], "gpu1/saving")] {
        until(mark, || world.path(mark).exists());
        world
            .on("gpu1", &format!("scancel {}", World::id(job)))
            .ok();
    }
    until("the ends", || {
        !world
            .queue("gpu1", "%T")
            .iter()
            .any(|state| state.ends_with("ING"))
    });
    let rows = &world.forget_jobs_on("gpu1").ct("show @ends --json").json()["jobs"];
    assert_eq!(
        column(rows, "state exit_code"),
        cases.map(|(.., end)| end).join(", ")
    );
    world
        .ct(&format!("log {}", jobs[0]))
        .prints("[]")
        .lacks("ct_");
    world.ct(&format!("log {}", jobs[5])).prints_only("mine\n");
    assert_eq!(world.ct("rerun @ends -y").ok().lines().len(), 2);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn each_task_of_an_array_has_its_own_end_and_its_own_numbers() {
    let world = World::lab("gpu1");
    let body = "#SBATCH --array=1-3 --export=NONE --error=%A_%a.err\necho loss $SLURM_ARRAY_TASK_ID >&2; [ $SLURM_ARRAY_TASK_ID != 3 ]";
    world
        .job("gpu1/a", body)
        .push()
        .ct("run gpu1 a --as a -y --wait")
        .exits(1);
    world
        .forget_jobs_on("gpu1")
        .ct("show @a --min loss --over TASK")
        .ok()
        .prints("1.5 ± 0.7071 2 1");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_live_job_shows_its_gpus_or_its_place_in_the_queue() {
    let world = World::lab_alone("gpu1");
    world.wrap("gpu1", "nvidia-smi", "echo '0, 55, 1024, 40960'");
    world
        .job(
            "gpu1/a",
            "#SBATCH --gres=gpu:1 --exclusive --nodelist=gpu01\necho up; sleep 60",
        )
        .push();
    let jobs = world.ct("run gpu1 a --each N=1,2 -y").ok().lines();
    world.until_state(&jobs[0], "RUNNING");
    world
        .ct(&format!("show {}", jobs[0]))
        .ok()
        .prints("gpu 0 55% in use, 1.00 GiB of 40.00 GiB, on gpu01");
    until("its place", || {
        world
            .ct(&format!("show {}", jobs[1]))
            .stdout
            .contains("place 1 of 1,")
    });
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_file_that_another_run_wrote_is_not_taken_for_this_one_s() {
    let world = World::lab("hpc1");
    let body = "sleep $PAUSE; [ $LOSS = none ] || echo loss=$LOSS >numbers";
    world.job("hpc1/a", body).push();
    let send = |name: &str, values: &str| {
        let args = format!("run hpc1 a --as {name} --each {values} -y --wait");
        world.ct(&args).ok()
    };
    let table = |name: &str| world.ct(&format!("show @{name} --min loss --from numbers"));
    send("old", "LOSS=0.9 --each PAUSE=0");
    send("new", "LOSS=0.125 --each PAUSE=3");
    table("new").prints("0.125\n");
    table("old")
        .says("another job wrote numbers")
        .lacks("0.125");

    world.on("hpc1", "touch -d '-1 min' numbers").ok();
    send("none", "LOSS=none --each PAUSE=0");
    table("none")
        .says("another job wrote numbers")
        .lacks("0.125");
    table("new").prints("0.125\n");
}
