//! `-n` and `CT_SSH=echo` change nothing.

use crate::support::World;

/// All files but git's record of the last fetch, and the stand-in's own logs.
fn snapshot(world: &World) -> String {
    world
        .sh("cd ../..; find . -type f ! -name FETCH_HEAD ! -name calls ! -name connections -exec cksum {} + | sort")
        .ok()
        .stdout
}

#[test]
fn a_dry_run_shows_what_it_would_do() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .push()
        .job("hpc1/unpushed", "")
        .replay("hpc1", "captured/hpc1")
        .write("gpu1/demo/code.txt", "edited");
    let (before, calls) = (snapshot(&world), world.read("connections"));
    world
        .ct("run all -n")
        .ok()
        .prints("a.sbatch new")
        .prints("submit 1 job")
        .says("uncommitted");
    world.ct("run hpc1 train -n").ok().prints("train.sbatch");
    assert_eq!(world.read("connections"), calls);
    world.ct("sync -n").ok().prints("hpc1 behind");
    world.ct("sync --reset -n").ok().says("edits in code.txt");
    world.ct("push -n").ok().prints("unpushed.sbatch");
    world.ct("pull -n").ok().says("up to date");
    world
        .ct("kill hpc1:4821 -n")
        .ok()
        .prints("would cancel hpc1:4821");
    world
        .ct("kill --all -n")
        .ok()
        .prints("would cancel hpc1:4823_[2-9%2]");
    world.ct("seen --reset -n").ok().says("would");
    world.ct("init . -n").ok().says("would");
    assert_eq!(snapshot(&world), before);
    assert!(!world.read("hpc1/calls").contains("scancel"));
}

#[test]
fn echo_prints_every_script_and_writes_nothing() {
    let world = World::new();
    world.submit("hpc1 train");
    world
        .job("hpc1/a b", "")
        .push()
        .job("hpc1/unpushed", "")
        .set("CT_SSH", "echo");
    let before = snapshot(&world);
    for (args, script) in [
        (
            "run all",
            "sbatch --parsable \"$PWD\"/'slurm/hpc1/a b.sbatch'",
        ),
        (
            "run hpc1 train 'a b' --chain --after last --wait",
            "--dependency=afterok:",
        ),
        ("run --check train", "--test-only"),
        ("rerun last", "sbatch --parsable"),
        ("sync", "merge -q --ff-only"),
        ("sync --reset", "update-ref"),
        ("st", "squeue"),
        ("st -w", "squeue"),
        ("st -a --json", "sacct"),
        ("free", "sinfo"),
        ("log -f hpc1:1", "slurm-1.out"),
        ("kill hpc1:1", "scancel -v 1"),
        ("kill --all", "squeue"),
        ("show last", "squeue"),
        ("wait last", "squeue"),
        ("get hpc1:results", "stat -L"),
        ("sh hpc1 -- nvidia-smi", "nvidia-smi"),
        ("sh last", "--jobid=5001"),
        ("tunnel last 0:8888", "/dev/tcp/"),
        ("targets", "ls-remote"),
        ("login hpc1", "on hpc1"),
        ("init", "sbatch --version"),
        ("init .", "git clone"),
        ("push", "would push"),
        ("pull", ""),
        ("new", "a b.sbatch"),
        ("seen --reset", ""),
    ] {
        world.ct(args).ok().prints(script).lacks("no jobs on");
    }
    assert_eq!(snapshot(&world), before);
}
