//! The flags of `ct run`: overrides, grids, chains, checks and pins.

use crate::support::{World, column};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn overrides_and_arguments_arrive_as_typed() {
    let world = World::lab("hpc1");
    world
        .job(
            "hpc1/a",
            "#SBATCH -t 5\nprintf '[%s]' \"$@\"; squeue -h -j $SLURM_JOB_ID -o '%l %q %k'",
        )
        .push();
    let run = world
        .ct("run hpc1 a -y -f --time 90m --sbatch=--qos=high --sbatch '--comment=a b' -- --lr '$(x) \"y\"' '' -y")
        .ok();
    run.prints("[--lr][$(x) \"y\"][][-y]1:30:00 high a b\n")
        .says("COMPLETED");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_grid_is_one_job_a_point() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "#SBATCH --export=NONE\necho \"$LR/$SEED\"")
        .job("hpc1/shared", "#SBATCH -o one.log\necho $A")
        .push();
    world
        .ct("run hpc1 shared --each A=1,2 -y --wait")
        .ok()
        .says("each gets one-%j.log");
    world
        .on("hpc1", "cat one-*.log | sort")
        .prints_only("1\n2\n");
    world.ct("log last").prints_only("2\n");
    let json = world
        .ct("run hpc1 a --each 'LR=1e-3,a b' --each SEED=1,2 -y --wait --json")
        .ok()
        .json();
    assert_eq!(
        column(&json["jobs"], "state"),
        "COMPLETED, COMPLETED, COMPLETED, COMPLETED"
    );
    world
        .sh(&format!(
            "for job in {}; do ct log $job; done",
            column(&json["jobs"], "ref").replace(',', "")
        ))
        .prints_only("1e-3/1\n1e-3/2\na b/1\na b/2\n");
    world.ct("st -a").prints("a.sbatch LR=a b SEED=2 COMPLETED");
    world.ct("show last").prints("values LR=a b SEED=2");
    world
        .ct("run hpc1 a --each LR=1 --sbatch=--export=ALL,LR=9,SEED=9 -y -f")
        .ok()
        .prints("\n1/9\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_chain_runs_in_order_and_a_failure_ends_it() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/z", "sleep 1; echo z >>order")
        .job("hpc1/a", "echo a >>order")
        .job("hpc1/fails", "sleep 2; exit 1")
        .job("hpc1/bad", "#SBATCH -p none")
        .push();
    world.ct("run hpc1 z a --chain -y --wait").ok();
    let json = world
        .ct("run hpc1 fails z a --chain -y --wait --json")
        .exits(1)
        .json();
    assert_eq!(
        column(&json["jobs"], "state"),
        "FAILED, CANCELLED, CANCELLED"
    );
    let [parent, child] = [0, 1].map(|position| json["jobs"][position]["ref"].as_str().unwrap());
    world
        .ct(&format!("rerun {child} -n"))
        .ok()
        .says("will not wait for it");
    world
        .ct(&format!("show {child}"))
        .ok()
        .prints(&format!("after {parent}"));
    let again = world
        .ct(&format!("rerun {child} {parent} -y --wait --json"))
        .exits(1)
        .json();
    assert_eq!(
        column(&again["jobs"], "name state"),
        "fails.sbatch FAILED, z.sbatch CANCELLED"
    );
    world
        .ct("run hpc1 bad a --chain -y")
        .exits(1)
        .says("a.sbatch was not sent")
        .prints_only("");
    let failed = json["jobs"][0]["ref"].as_str().unwrap();
    world
        .ct(&format!("run hpc1 a -y --after {failed}"))
        .exits(1)
        .says("FAILED")
        .prints_only("");
    world
        .ct("run hpc1 a -y --after hpc1:1")
        .exits(1)
        .says("no job hpc1:1");
    world.submit("hpc1 z");
    world
        .ct("run hpc1 a -y --after last '--sbatch=-dafter:1?after:2'")
        .exits(1)
        .says("cannot be combined");
    world.ct("run hpc1 a -y --after last --wait").ok();
    assert_eq!(world.read("hpc1/demo/order"), "z\na\nz\na\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn check_asks_about_the_committed_script_and_sends_nothing() {
    let world = World::lab("hpc1 gpu1");
    world.job("gpu1/train", "#SBATCH --gres=gpu:h200:1").push();
    let head = world.on("gpu1", "git rev-parse HEAD").stdout;
    let json = world.ct("run --check train --json").exits(1).json();
    assert_eq!(
        column(&json["checks"], "host status partition"),
        "hpc1 ok batch, gpu1 refused null"
    );
    assert!(json["checks"][0]["expected_start_at"].is_string());
    world
        .ct("run --check hpc1 train --sbatch=-pnone")
        .exits(1)
        .prints("invalid partition");
    world.on("gpu1", "git rev-parse HEAD").prints_only(&head);
    assert!(world.queue("hpc1", "%i").is_empty());
    world.ct("new").prints("gpu1/train.sbatch changed");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_pinned_job_runs_its_commit_whatever_is_synced() {
    let world = World::lab("hpc1");
    world
        .append("laptop/demo/.gitignore", ".venv\ndata/*\n")
        .write("laptop/demo/data/README", "")
        .sh("git add -f data")
        .ok();
    world
        .write("hpc1/demo/.venv/tool", "venv\n")
        .write("hpc1/demo/data/set", "data\n")
        .write("hpc1/demo/older", "");
    world.write(
        "laptop/demo/.ct.toml",
        format!("pin = true\n{}", world.read("laptop/demo/.ct.toml")),
    );
    let reference = world
        .job(
            "hpc1/a",
            "#SBATCH --hold -o logs/%j.out\ncat code.txt .venv/tool data/set | tee result",
        )
        .push()
        .submit("hpc1 a");
    world
        .write("laptop/demo/code.txt", "two\n")
        .push()
        .ct("sync")
        .ok()
        .prints("updated");

    world
        .on("hpc1", "touch -t 202001010000 .ct/pins/*.ready")
        .ok();
    world.submit("hpc1 train --no-pin");
    world.control("release", &reference);
    world
        .ct(&format!("log -f {reference}"))
        .ok()
        .prints_only("one\nvenv\ndata\n");
    world
        .ct("get hpc1:result")
        .exits(1)
        .says(&format!("ct get {reference}:result"));
    world
        .ct(&format!("get {reference}:result && cat result"))
        .ok()
        .prints_only("one\nvenv\ndata\n");
    world
        .ct(&format!("get {reference}:. -o all -n"))
        .ok()
        .prints("result")
        .lacks("hpc1:.venv")
        .says("left out, since they are links")
        .lacks("older");
    world
        .on(
            "hpc1",
            "git status --porcelain | grep -v slurm-; ls .ct/pins/*/older",
        )
        .prints_only("?? older\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_submit_cap_stops_a_sweep_and_the_same_command_sends_the_rest() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "#SBATCH --hold --qos=capped\necho $N >>points")
        .push();
    let sweep = "run hpc1 a --each N=1,2,3,4 -y";
    let first = world
        .ct(sweep)
        .exits(1)
        .says("wait until")
        .lacks("mend the file")
        .lines();
    world.ct(sweep).exits(1);
    for reference in &first {
        world.control("release", reference);
        world.ct(&format!("wait {reference}")).ok();
    }
    let all = world.ct(sweep).ok().lines();
    assert_eq!((all.len(), &all[..2]), (4, &first[..]));
    for reference in &all[2..] {
        world.control("release", reference);
        world.ct(&format!("wait {reference}")).ok();
    }
    assert_eq!(world.read("hpc1/demo/points"), "1\n2\n3\n4\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_passed_variable_reaches_jobs_under_any_shell_also_in_a_large_sweep() {
    let world = World::lab("hpc1 gpu1");
    world
        .job("a", "#SBATCH --export=NONE\necho \"$API_KEY\"")
        .push();
    world.set("API_KEY", "it's, a $secret");
    for host in ["hpc1", "gpu1"] {
        let followed = world.ct(&format!("run {host} a --env API_KEY -y -f")).ok();
        followed.prints("\nit's, a $secret\n");
    }
    let sweep = "run gpu1 a --env API_KEY --each N=$(seq 30 | paste -sd, -) -y --sbatch=-H";
    let sent = world
        .ct(&format!("{sweep} -- \"{}\"", "'".repeat(150)))
        .ok();
    assert_eq!(sent.lines().len(), 30);
}
