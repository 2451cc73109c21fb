//! Cases in which Slurm's answers are easy to misread.

use crate::support::{World, column, until};

const UNTIL_GO: &str = "until [ -e ../../go ]; do sleep 0.1; done";

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn cancelling_an_array_s_waiting_tasks_leaves_the_running_ones_in_view() {
    let world = World::lab("hpc1");
    let array = world
        .job("hpc1/a", &format!("#SBATCH -a 1-6%2\n{UNTIL_GO}"))
        .push()
        .submit("all");
    world.until_state(&format!("{array}_2"), "RUNNING");
    world.ct(&format!("kill '{array}_[3-6]'")).ok();
    world
        .ct("st hpc1")
        .ok()
        .prints(&format!("{array}_1 a.sbatch RUNNING"))
        .prints(&format!("{array}_2 "));
    world
        .write("go", "")
        .ct(&format!("wait {array}_1 {array}_2"))
        .ok();
    let planned = world.ct("rerun last -n --json").ok().json();
    assert_eq!(
        column(&planned["planned"], "options"),
        r#"["--array=3-6%2"]"#
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_that_names_its_own_cluster_hides_no_other() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "#SBATCH -H --clusters=hpc1")
        .job("hpc1/b", "#SBATCH -H")
        .push();
    let [named, plain] = world.ct("run all -y").ok().lines().try_into().unwrap();
    let listed = world
        .ct("st hpc1")
        .ok()
        .prints(&format!("{plain} b.sbatch PENDING"));
    assert_eq!(listed.stdout.matches(&format!("{named} ")).count(), 1);
    world
        .ct(&format!("kill {named},{}", World::id(&plain)))
        .ok();
    assert_eq!(world.queue("hpc1", "%T"), ["CANCELLED", "CANCELLED"]);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn queries_ask_the_slurm_that_the_login_files_chose() {
    for line in [
        "export SLURM_CONF=${SLURM_CONF%/hpc1/*}/beta/slurm.conf",
        "export SLURM_CLUSTERS=beta",
    ] {
        let world = World::lab("hpc1");
        let job = world
            .append("hpc1/.profile", &format!("{line}\n"))
            .job("hpc1/a", "#SBATCH -H")
            .push()
            .submit("all");
        assert!(job.starts_with("hpc1:9000"), "{job}");
        world
            .ct("st hpc1")
            .ok()
            .prints(&format!("{job} a.sbatch PENDING"));
        world.ct("kill last").ok();
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn show_names_the_commit_that_a_waiting_job_found() {
    let world = World::lab("hpc1");
    let job = world.job("hpc1/a", "#SBATCH -H").push().submit("all");
    world
        .write("laptop/demo/code.txt", "two\n")
        .push()
        .ct("sync")
        .ok();
    world.control("release", &job);
    world.until_state(&job, "COMPLETED");
    let head = world.sh("git rev-parse --short=7 HEAD").stdout;
    world
        .ct("show last")
        .ok()
        .prints(&format!("found {}", head.trim()));
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_child_of_a_cancelled_task_never_runs() {
    let world = World::lab("hpc1");
    let array = world
        .job("hpc1/a", "#SBATCH -a 1-5 --begin=now+3600")
        .push()
        .submit("all");
    let mut cases = vec![("3", 3), ("[1,2,4,5]", 4)];
    // Other versions give an array's last waiting task no record of its own.
    if (22..26).contains(&world.slurm_year()) {
        cases.push(("5", 5));
    }
    for (parents, cancelled) in cases {
        let child = world.submit(&format!("hpc1 train --after '{array}_{parents}'"));
        world.ct(&format!("kill {array}_{cancelled}")).ok();
        world.until_state(&child, "CANCELLED");
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn logs_are_found_under_odd_names() {
    let world = World::lab("hpc1");
    world.job("hpc1/slash", "#SBATCH -J a/b -o %x-%j.out\necho slash");
    world.job("hpc1/brackets", "#SBATCH --array=[1-2]\necho brackets");
    world.job(
        "hpc1/het",
        "#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\necho het",
    );
    world
        .job("hpc1/renamed", "#SBATCH -H -o %x-%j.out\necho renamed")
        .push();
    let [brackets, het, renamed, slash] = world.ct("run all -y").ok().lines().try_into().unwrap();
    world
        .on(
            "hpc1",
            &format!("scontrol update job={} Name=other", World::id(&renamed)),
        )
        .ok();
    world.control("release", &renamed);
    for (job, text) in [
        (brackets, "brackets"),
        (het, "het"),
        (renamed, "renamed"),
        (slash, "slash"),
    ] {
        until(text, || {
            world
                .ct(&format!("log {job}"))
                .lines()
                .contains(&text.to_owned())
        });
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_command_in_a_job_answers_at_once_whatever_the_job_s_shape() {
    let world = World::lab_alone("gpu1");
    world.job("gpu1/wide", "#SBATCH -N 2 --gpus=3\nsleep 200");
    world
        .job(
            "gpu1/het",
            "#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 1\nsleep 200",
        )
        .push();
    for job in world.ct("run all -y").ok().lines() {
        until("its start", || world.state(&job).starts_with("RUNNING"));
        let mut shell = world.spawn(&format!("sh {job} -- 'printf early; sleep 100'"));
        until("its first words", || world.read("laptop/out") == "early");
        shell.kill().unwrap();
        shell.wait().unwrap();
        world.remove("laptop/out");
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_child_goes_to_its_parent_s_cluster_or_nowhere() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "#SBATCH -H -M beta")
        .job("hpc1/b", "#SBATCH -M hpc1,beta")
        .job("hpc1/c", "#SBATCH -M hpc1")
        .push();
    let sent = world
        .ct("run hpc1 a b c --chain -y --json")
        .exits(1)
        .says("would take it away")
        .json();
    assert_eq!(column(&sent["jobs"], "cluster"), "beta, beta");
    world.ct(&format!(
        "kill {}",
        column(&sent["jobs"], "ref").replace(',', "")
    ));
}
