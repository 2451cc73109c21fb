//! show, wait, rerun and get.

use crate::support::{World, column, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn show_explains_a_failure_and_offers_the_next_command() {
    let world = World::lab("hpc1");
    world.job(
        "hpc1/hungry",
        "#SBATCH --mem=20M\nx=$(head -c 80M /dev/zero | tr '\\0' x); sleep 100; echo ${#x}",
    );
    world
        .job(
            "hpc1/slow",
            "#SBATCH -t 10 -e err.%j\necho warming up >&2; sleep 200",
        )
        .push();
    let [hungry, slow] = world
        .ct("run all -y -- an argument")
        .ok()
        .lines()
        .try_into()
        .unwrap();
    until("its stderr", || {
        world
            .ct(&format!("show {slow}"))
            .stdout
            .contains("| warming up")
    });
    world
        .ct(&format!("show {slow}"))
        .ok()
        .prints("arguments an argument")
        .prints("of 10m")
        .prints("next ct log -f");
    world.ct(&format!("wait {hungry}")).exits(1);
    until("its usage", || {
        world.ct(&format!("show {hungry} --json")).json()["jobs"][0]["peak_memory_bytes"].as_u64()
            > Some(20 << 20)
    });
    world
        .ct(&format!("show {hungry}"))
        .ok()
        .prints("ran out of memory")
        .prints("of 20.00 MiB")
        .prints("--mem=40M");

    // A deadline that has come is the quickest way to a time limit.
    world
        .on(
            "hpc1",
            &format!("scontrol update job={} EndTime=now+2", World::id(&slow)),
        )
        .ok();
    world
        .ct(&format!("wait {slow}"))
        .exits(1)
        .prints("TIMEOUT")
        .lacks("exit 0");
    world
        .ct(&format!("show {slow}"))
        .ok()
        .prints("reached its time limit")
        .prints(&format!("next ct rerun {slow} --time"));
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn wait_survives_a_dropped_link_with_one_call_a_poll() {
    let world = World::lab("hpc1 gpu1");
    let body = "until [ -e ../../go ]; do sleep 0.1; done";
    let references = world
        .job("hpc1/a", body)
        .job("hpc1/b", body)
        .job("gpu1/a", body)
        .push()
        .ct("run all -y")
        .ok()
        .lines()
        .join(" ");
    world.wrap(
        "laptop",
        "ssh",
        r#"[ ! -e ~/cut ] || exit 255; case $* in *squeue*) echo >>~/calls ;; esac; real "$@""#,
    );
    world
        .ct(&format!("wait {references} --timeout 0"))
        .exits(1)
        .says("timed out");
    assert_eq!(world.read("laptop/calls"), "\n\n");
    let mut waiter = world
        .write("laptop/cut", "")
        .spawn(&format!("wait {references} --json"));
    until("the outage", || {
        world.read("laptop/err").contains("trying again")
    });
    world.write("go", "").remove("laptop/cut");
    assert!(waiter.wait().unwrap().success());
    let json: serde_json::Value = serde_json::from_str(&world.read("laptop/out")).unwrap();
    assert_eq!(
        column(&json["jobs"], "state"),
        "COMPLETED, COMPLETED, COMPLETED"
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn rerun_sends_the_same_commit_and_arguments() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "echo \"$(cat code.txt) $1 $X\"")
        .push()
        .ct("run hpc1 a --each X=x -y --wait -- arg")
        .ok();
    world.write("laptop/demo/code.txt", "two\n").push();
    world
        .ct("rerun last -y -f")
        .ok()
        .prints("one arg x")
        .lacks("pinned");
    world.ct("sync").ok();
    world
        .ct("rerun last -y -f --time 7")
        .ok()
        .prints("one arg x")
        .says("pinned");
    world.ct("show last").prints("of 7m");
    world
        .ct("rerun last -y -f --latest")
        .ok()
        .prints("two arg x");
    world.ct("rerun hpc1:1 -y").exits(1).says("did not send");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn rerun_of_an_array_sends_only_the_tasks_that_failed() {
    let world = World::lab("gpu1");
    world
        .job(
            "gpu1/a",
            "#SBATCH -a 1-5%4\n[ -e ../fixed ] || [ $((SLURM_ARRAY_TASK_ID % 2)) = 1 ]",
        )
        .push()
        .ct("run all -y --wait")
        .exits(1);
    world.ct("show last").prints("3 completed, 2 failed");
    let array = column(&world.ct("show last --json").json()["jobs"], "ref")
        .split('_')
        .next()
        .unwrap()
        .to_owned();
    let planned = world
        .ct(&format!(
            "rerun '{array}_[1-2]' {array} {array}_9 -n --json"
        ))
        .exits(1)
        .says("no task")
        .json();
    assert_eq!(
        column(&planned["planned"], "options"),
        r#"["--array=4%4"], ["--array=1-2%4"]"#
    );
    let json = world
        .write("gpu1/fixed", "")
        .ct("rerun last -y --wait --json")
        .ok()
        .json();
    let tasks: Vec<_> = column(&json["jobs"], "id")
        .split(", ")
        .map(|id| id.split_once('_').unwrap().1.to_owned())
        .collect();
    assert_eq!(tasks, ["2", "4"]);
    world.ct("rerun last -y").exits(1).says("no task");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn get_copies_from_a_host_that_prints_a_greeting() {
    let world = World::lab("gpu1");
    world
        .on("gpu1", "mkdir out && head -c 5M /dev/urandom >'out/a b'")
        .ok();
    world
        .ct("get gpu1:out && cmp 'out/a b' '../../gpu1/demo/out/a b' && ct get 'gpu1:o*'")
        .ok()
        .says("1 unchanged");
}
