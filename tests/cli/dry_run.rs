//! `-n` and `CT_SSH=echo` change nothing, and `CT_TRACE=1` shows the scripts.

use crate::support::{Transcript, World};

/// All files but git's record of the last fetch, and the stand-in's own logs.
fn all_files(world: &World) -> String {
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
    let (before, calls) = (all_files(&world), world.read("connections"));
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
    assert_eq!(all_files(&world), before);
    assert!(!world.read("hpc1/calls").contains("scancel"));
}

fn echoing() -> World {
    let world = World::new();
    world.submit("hpc1 train");
    world
        .job("hpc1/a b", "#SBATCH -o logs/%j/out -e logs/errors/%j")
        .push();
    world.job("hpc1/unpushed", "").set("CT_SSH", "echo");
    world
}

/// Those that ask several hosts at once come last.
const COMMANDS: [&str; 38] = [
    "run hpc1 train -y --time 7 -- 'x y'",
    "run all -t hpc1",
    "run hpc1 train 'a b' --chain --after last --each LR=1 --pin --wait",
    "run --check hpc1 train",
    "rerun last --json",
    "run hpc1 train --each N=1,2,3 --as lr --max 2 --continue 1 -- {N}",
    "show @last",
    "rerun @last",
    "run hpc1 unpushed --wip",
    "run any train -t hpc1",
    "rerun last --on gpu1",
    "put slurm hpc1:data",
    "sync hpc1",
    "sync --reset hpc1",
    "st hpc1",
    "st -w all hpc1",
    "st -a hpc1 --json",
    "free hpc1 --topology",
    "log hpc1:1",
    "log -f hpc1:1_2",
    "kill hpc1:1 'hpc1:2_[1-3]'",
    "kill --all hpc1",
    "show hpc1:1",
    "wait last",
    "get 'hpc1:results/*.pt'",
    "sh hpc1 -- nvidia-smi",
    "sh hpc1:1",
    "sh hpc1 --alloc --time 1h",
    "tunnel last 0:8888",
    "login hpc1",
    "login --close hpc1",
    "push",
    "pull",
    "new",
    "seen --reset",
    "targets",
    "init",
    "init .",
];

#[test]
fn echo_prints_what_a_person_would_type() {
    let mut transcript = Transcript::new(echoing);
    for args in &COMMANDS[..35] {
        transcript = transcript.in_pipe(args);
    }
    transcript.matches("echo");
    let world = echoing();
    world
        .ct("targets")
        .ok()
        .prints("gpu1: git ls-remote origin main\n");
    world
        .ct("init")
        .ok()
        .prints("gpu1: sbatch --version\n")
        .prints("ws: true\n");
    world
        .ct("init .")
        .ok()
        .prints("hpc1: git clone -b main ")
        .says("hpc1: would clone to ~/demo");
}

#[test]
fn echo_writes_nothing() {
    let world = echoing();
    let before = all_files(&world);
    for args in COMMANDS {
        world.ct(args).ok();
    }
    assert_eq!(all_files(&world), before);
}

/// The arguments of each call of `program` that `ct ARGS` prints under echo, and of each that it makes.
fn shown_and_made(world: &World, program: &str, args: &str) -> [Vec<Vec<String>>; 2] {
    let mut shown = Vec::new();
    for line in world.sh(&format!("CT_SSH=echo ct {args}")).ok().lines() {
        let words = shlex::split(line.strip_prefix("hpc1: ").unwrap()).unwrap();
        if let Some(position) = words.iter().position(|word| word == program) {
            shown.push(words[position + 1..].to_vec());
        }
    }
    let record = r#"printf '%s\0' "$@" >>~/argv; printf '\036' >>~/argv; real "$@""#;
    world
        .write("hpc1/argv", "")
        .wrap("hpc1", program, record)
        .ct(args);
    // The real call has the folder that it is made in before the script's path.
    let calls = world
        .read("hpc1/argv")
        .replace(&format!("{}/", world.path("hpc1/demo").display()), "");
    let split = |call: &str| call.split_terminator('\0').map(str::to_owned).collect();
    [shown, calls.split_terminator('\x1e').map(split).collect()]
}

#[test]
fn each_sbatch_and_scancel_line_is_the_argv_of_a_real_run() {
    let world = World::new();
    world
        .job(
            "hpc1/it's",
            "#SBATCH --export=NONE -d singleton -o runs/%j/out",
        )
        .push()
        .replay("hpc1", "captured/hpc1");
    for (program, args, calls) in [
        ("sbatch", "run all -y -t hpc1", 1),
        (
            "sbatch",
            r#"run hpc1 train -y --time 7 --sbatch='--comment=a b' -- 'x y' '' '$(z)' "it's""#,
            1,
        ),
        (
            "sbatch",
            r#"run hpc1 train "it's" -y --each 'A=1,b c' --after hpc1:4821"#,
            4,
        ),
        ("sbatch", "run hpc1 train -y --sbatch=--hold", 1),
        ("sbatch", "rerun last -y --time 90m", 1),
        ("scancel", "kill hpc1:4821 'hpc1:4823_[2-8:2]' hpc1:4824", 1),
    ] {
        let [shown, made] = shown_and_made(&world, program, args);
        assert_eq!(shown, made, "{args}");
        assert_eq!(made.len(), calls, "{args}");
    }
}

#[test]
fn trace_prints_whole_scripts_and_times_the_real_calls() {
    let world = World::new();
    world.ct("sync").ok();
    world.set("CT_TRACE", "1");
    let real = world
        .ct("run hpc1 train -y")
        .ok()
        .prints_only("hpc1:5001\n");
    assert_eq!(real.stderr.matches("# ---- hpc1 took ").count(), 2);
    real.says("# ---- on hpc1 ----\ntag=")
        .says("can_keep_receipts() {");
    let echoed = world
        .sh("CT_SSH=echo ct st hpc1")
        .ok()
        .says("try_squeue() {")
        .lacks(" took ");
    echoed.prints_only("hpc1: squeue -t all -u \"$USER\"\n");
}
