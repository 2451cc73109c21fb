//! What each command prints, in the usual case and for its main errors. `snapshots/` has the text.

use crate::support::{Transcript, World};

const DOWN: &str = "ssh: connect to host gpu1 port 22: Connection timed out";

fn with_new_files() -> World {
    let world = World::new();
    world
        .job("hpc1/prepare", "")
        .job("hpc1/train", "#SBATCH -o logs/%j.out")
        .job("gpu1/eval", "")
        .push();
    world
}

#[test]
fn help() {
    let commands = "init run new st free log kill sync push pull sh targets seen login show wait rerun get put tunnel completions";
    let mut transcript = Transcript::new(World::bare)
        .in_pipe("--help")
        .in_pipe("nonsense");
    for command in commands.split(' ') {
        transcript = transcript.in_pipe(&format!("{command} --help"));
    }
    transcript.in_pipe("completions fish").matches("help");
}

#[test]
fn init() {
    Transcript::new(World::bare)
        .prepare(|world| {
            world
                .replay("hpc1", "captured/hpc1")
                .write("gpu1/.down", DOWN)
        })
        .prepare(|world| {
            world
                .set("CT_CONFIG", "../ct.toml")
                .set("CT_SSH_CONFIG", "../.ssh/config")
        })
        .ct("init --clusters hcp1")
        .ct("init --clusters hpc1,gpu1 --workstations ws")
        .ct("init nowhere")
        .ct("init . -n")
        .answering("init .", &[("Path for one", "\r"), ("[Y/n]", "\r")])
        .ct("init . -y")
        .prepare(|world| world.remove("gpu1/.down"))
        .ct("init . -y")
        .matches("init");
}

#[test]
fn run_all() {
    Transcript::new(with_new_files)
        .ct("run all -n")
        .in_pipe("run all -n --json")
        .answering("run all", &[("Cancel", "jj\r")])
        .prepare(|world| world.write("gpu1/.down", DOWN))
        .ct("run all -y")
        .prepare(|world| world.remove("gpu1/.down"))
        .ct("run all -y")
        .prepare(|world| world.job("hpc1/unpushed", ""))
        .ct("run all -y")
        .ct("run all train")
        .matches("run_all");
}

#[test]
fn run_named() {
    Transcript::new(with_new_files)
        .answering("run hpc1 train", &[("[Y/n]", "n\r")])
        .ct("run hpc1 train -y --time 90m -- 'x y'")
        .ct("run hpc1 prepare train --chain --each LR=1,2 --pin -y")
        .ct("run hpc1 prepare -y --after hpc1:9")
        .ct("run hpc1 prepare -y --after gpu1:9")
        .in_pipe("run gpu1 eval -y --json")
        .ct("run hpc1 trian")
        .ct("run hcp1 train")
        .ct("run")
        .prepare(|world| world.write("hpc1/demo/code.txt", "edited"))
        .ct("run hpc1 train -y")
        .matches("run_named");
}

#[test]
fn run_when_sbatch_fails() {
    Transcript::new(with_new_files)
        .prepare(|world| {
            world.wrap(
                "hpc1",
                "sbatch",
                "echo 'sbatch: error: invalid partition' >&2; exit 1",
            )
        })
        .ct("run hpc1 prepare train --chain -y")
        .ct("run --check train")
        .prepare(|world| {
            world.wrap(
                "hpc1",
                "sbatch",
                "echo 'sbatch: error: Socket timed out' >&2; exit 1",
            )
        })
        .ct("run all -y -t hpc1")
        .ct("new")
        .ct("sync hpc1")
        .ct("seen --sent prepare hpc1:77")
        .matches("run_when_sbatch_fails");
}

#[test]
fn rerun() {
    Transcript::new(with_new_files)
        .ct("rerun last")
        .ct("run hpc1 prepare train --chain -y")
        .ct("rerun last -n --time 8h")
        .prepare(|world| world.push())
        .ct("rerun 5001 5002 -y --latest")
        .ct("rerun hpc1:5001 -y")
        .ct("rerun hpc1:1 -y")
        .matches("rerun");
}

#[test]
fn new_and_seen() {
    Transcript::new(with_new_files)
        .ct("new")
        .in_pipe("new --json")
        .ct("new --branch nope")
        .ct("seen")
        .in_pipe("seen --json")
        .ct("seen --reset -n")
        .ct("seen --reset")
        .ct("new")
        .ct("seen --forget train")
        .ct("seen --forget eval")
        .matches("new_and_seen");
}

#[test]
fn st() {
    Transcript::new(World::busy)
        .ct("st")
        .ct("st -a hpc1")
        .ct("st all gpu1")
        .in_pipe("st gpu1 --json")
        .ct("st ws")
        .prepare(|world| {
            world
                .remove("hpc1/replay/squeue-mine")
                .write("gpu1/.down", DOWN)
        })
        .ct("st")
        .in_pipe("st --json")
        .matches("st");
}

#[test]
fn free() {
    Transcript::new(World::busy)
        .ct("free")
        .ct("free --topology")
        .in_pipe("free gpu1 --json")
        .prepare(|world| world.write("gpu1/.down", DOWN))
        .ct("free gpu1")
        .matches("free");
}

#[test]
fn log_show_and_wait() {
    Transcript::new(World::busy)
        .prepare(|world| world.write("hpc1/slurm-4822.out", "loading\nKeyError: 'lr'\n"))
        .prepare(|world| {
            world
                .write("gpu1/job_7301.out", "epoch 1\n")
                .write("gpu1/job_7301.err", "warning\n")
        })
        .ct("log hpc1:4822")
        .ct("log -f hpc1 4822")
        .in_pipe("log gpu1:7301")
        .in_pipe("log gpu1:7301 --path")
        .ct("log gpu1:7303")
        .in_pipe("log gpu1:7302")
        .ct("log hpc1")
        .ct("show hpc1:1")
        .in_pipe("show hpc1:4822")
        .in_pipe("show hpc1:4822 --json")
        .in_pipe("show gpu1:7303")
        .ct("wait hpc1:4822")
        .ct("wait hpc1:4821 hpc1:1 --timeout 0")
        .matches("log_show_and_wait");
}

#[test]
fn kill() {
    Transcript::new(World::busy)
        .ct("kill hpc1:4821 -n")
        .ct("kill hpc1:4821 hpc1:4822 hpc1:9")
        .answering("kill --all gpu1", &[("[y/N]", "\r")])
        .prepare(|world| world.wrap("hpc1", "scancel", "rm ~/replay/squeue-mine"))
        .ct("kill hpc1 4821 4823")
        .ct("kill --all hpc1")
        .matches("kill");
}

#[test]
fn sync_and_targets() {
    Transcript::new(World::busy)
        .ct("targets")
        .in_pipe("targets --json")
        .ct("sync -n")
        .ct("sync")
        .in_pipe("sync --json")
        .prepare(|world| {
            world
                .write("hpc1/demo/code.txt", "edited")
                .write("gpu1/.down", DOWN)
        })
        .ct("targets")
        .ct("sync")
        .ct("sync --reset hpc1 -y")
        .matches("sync_and_targets");
}

#[test]
fn push_and_pull() {
    Transcript::new(World::new)
        .prepare(|world| world.job("hpc1/eval", ""))
        .ct("push -n")
        .ct("push -m 'Add eval'")
        .ct("pull")
        .prepare(|world| {
            world.sh("git reset -q --hard HEAD~").ok();
            world
        })
        .ct("pull -n")
        .ct("pull")
        .ct("pull -p nope")
        .matches("push_and_pull");
}

#[test]
fn sh_get_login_and_tunnel() {
    Transcript::new(World::busy)
        .prepare(|world| world.write("hpc1/demo/out/model.pt", "weights"))
        .ct("sh hpc1 -- cat code.txt")
        .ct("sh hpc1 --time 1h")
        .ct("sh hpc1:4822 true")
        .ct("get hpc1:out -n")
        .ct("get hpc1:out hpc1:code.txt hpc1:nothing")
        .ct("get results")
        .ct("tunnel hpc1:4822 0:8888")
        .ct("tunnel last 0")
        .prepare(|world| world.write("gpu1/.down", DOWN))
        .ct("login")
        .ct("login --close hpc1")
        .matches("sh_get_login_and_tunnel");
}
