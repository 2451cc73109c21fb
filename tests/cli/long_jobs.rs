//! Jobs that restart, and the sites that they meet.

use crate::support::{World, until};

#[test]
fn a_script_with_a_signal_of_its_own_cannot_continue() {
    let world = World::new();
    world.job("hpc1/a", "#SBATCH --signal=B:USR1@90").push();
    world
        .ct("run hpc1 a --continue 1 -y")
        .exits(1)
        .says("save on SIGTERM");
}

#[test]
#[cfg(target_os = "linux")]
fn a_plain_program_gets_the_signal_where_slurm_gives_it_to_the_shell_alone() {
    let world = World::new().with_queues();
    let program = "perl -e '$SIG{TERM} = sub { sleep 1; print qq(saved\\n); exit }; sleep 30'";
    world
        .job(
            "hpc1/a",
            &format!("#SBATCH --export=none\necho $$ >~/shell; {program}; echo went on"),
        )
        .push();
    let job = world.submit("hpc1 a --continue 1");
    assert!(world.last_sbatch("hpc1").contains("--export=BASH_ENV,"));
    world.wrap("hpc1", "squeue", "sleep 1; echo RUNNING 0:05");
    let slurm = "case $1 in show) echo proctrack/cgroup;; requeue) kill $(cat ~/shell);; esac";
    world.wrap("hpc1", "scontrol", slurm);
    assert_eq!(world.run_job(&job), "saved\n");

    world
        .remove("hpc1/demo/.ct/job.sh")
        .write("hpc1/5001/slurm_script", "true\n");
    assert!(
        world
            .run_job(&job)
            .contains("job.sh is gone, so the job cannot continue")
    );
}

#[test]
fn a_requeued_job_s_log_is_shown_whole_whether_it_is_written_anew_or_added_to() {
    for (log, shown) in [
        ("second try, longer\n", "first\nsecond try, longer\n"),
        ("first\nmore\n", "first\nmore\n"),
    ] {
        let world = World::new().with_queues();
        let job = world.submit("hpc1 train");
        world
            .end_job(&job, "RUNNING")
            .write("hpc1/demo/slurm-5001.out", "first\n");
        // All of the second try passes between two looks.
        let restart = format!(
            r#"case $*:$(cat ~/../laptop/out) in *stdout*:first) printf '{log}' >~/demo/slurm-5001.out
            sed -i 's/RUNNING/COMPLETED/; s/<S>0<S>0<S>/<S>0<S>1<S>/' ~/replay/squeue-mine;; esac; real "$@""#
        );
        world.wrap("hpc1", "squeue", &restart);
        let mut follower = world.spawn("log -f");
        until("its end", || follower.try_wait().unwrap().is_some());
        assert_eq!(world.read("laptop/out"), shown);
        assert!(world.read("laptop/err").contains("was requeued"));
        world.ct("show last").prints("restarts 1");
    }
}

#[test]
fn any_passes_over_a_partition_that_is_too_short_for_the_job() {
    let world = World::new();
    let estimate = format!(
        "echo '{}' >&2",
        World::fixture("written/25.11-sbatch").trim()
    );
    for (host, limit) in [("gpu1", "4:00:00"), ("hpc1", "2-00:00:00")] {
        world
            .wrap(host, "sbatch", &estimate)
            .write(&format!("{host}/replay/sinfo"), format!("main {limit}\n"));
    }
    world
        .ct("run any train --time 1-0 -n")
        .ok()
        .says("hpc1 expects")
        .says("the partition main allows 4h");
}

#[test]
fn a_default_for_gpus_stays_beside_a_request_for_scratch_space() {
    let world = World::new();
    world.target_setting("hpc1", "sbatch = ['--gpus=1']");
    world
        .job("hpc1/a", "#SBATCH --gres=lscratch:10")
        .job("hpc1/b", "#SBATCH --gres lscratch:1,gpu:2")
        .push();
    world.ct("run hpc1 a -n").prints("--gpus=1");
    world.ct("run hpc1 b -n").ok().lacks("--gpus=1");
}

#[test]
fn a_setup_that_lacks_conda_is_told_the_line_to_add() {
    let world = World::new();
    world.write(
        "hpc1/.bashrc",
        "case $- in *i*) ;; *) return;; esac\n. \"/opt/c/etc/profile.d/conda.sh\"\n",
    );
    world
        .wrap("hpc1", "conda", "exit 127")
        .setting("setup = 'conda env update'");
    world
        .ct("sync hpc1")
        .exits(1)
        .says("start setup with: . /opt/c/etc/profile.d/conda.sh &&");
}

#[test]
fn values_that_would_be_misread_are_refused() {
    let world = World::new();
    for values in ["[1,2],[a,b]", "(1,2)", "\"a,b\""] {
        world
            .ct(&format!("run hpc1 train -n --each 'L={values}'"))
            .exits(2)
            .says("--each-from");
    }
    world.ct("run hpc1 train -n --each \"L=[1],it's\"").ok();
    world.write("laptop/list", "adam\nsgd\n");
    world
        .ct("run hpc1 train -n --each-from ../list")
        .exits(2)
        .says("adam, looks like a value");
    world
        .ct("run hpc1 train -n --each-from ../list -- {adam}")
        .ok();
}

#[test]
fn a_snapshot_that_is_slow_to_pack_is_waited_for_and_a_large_one_is_asked_about() {
    let world = World::new();
    world.set("CT_TIMEOUT", "1");
    world.wrap(
        "laptop",
        "git",
        r#"case $* in *pack-objects*) sleep 5;; esac; real "$@""#,
    );
    world
        .write("laptop/demo/code.txt", "two")
        .submit("hpc1 train --wip");
    for name in 0..5 {
        let file = std::fs::File::create(world.path(&format!("laptop/demo/{name}"))).unwrap();
        file.set_len(45 << 20).unwrap();
    }
    let mut terminal = world.terminal("run hpc1 train --wip");
    terminal.answer("This would send 6 files", "n\r").exits(1);
}

#[test]
fn a_job_s_first_line_is_shown_before_the_queue_says_that_it_runs() {
    let world = World::new().with_queues();
    world.submit("hpc1 train");
    world.write("hpc1/demo/slurm-5001.out", "first\n");
    let mut follower = world.spawn("log -f");
    until("its line", || world.read("laptop/out") == "first\n");
    follower.kill().unwrap();
    follower.wait().unwrap();
}
