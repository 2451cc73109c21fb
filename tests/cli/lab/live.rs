//! The live screen's keys, and the commands that need fewer words.

use std::io::{Read, Write};
use std::process::Stdio;

use super::interactive::echo_server;
use crate::support::{World, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn keys_follow_a_log_open_a_shell_cancel_and_rerun() {
    let world = World::lab("gpu1");
    let job = world
        .job("gpu1/mine", "echo started; sleep 200")
        .push()
        .submit("all --as ui");
    let mut terminal = world.terminal("st -w @ui --interval 1");
    terminal.shows("RUNNING").press("\r").shows("started");
    terminal
        .press("s")
        .expect("`exit` comes back")
        .press("echo in$SLURM_JOB_ID\r")
        .expect(&format!("in{}", World::id(&job)));
    terminal.press("exit\r").shows("enter close");
    let before_cancel = terminal.raw().len();
    // With the name, since the log says CANCELLED before the table does.
    terminal
        .press("x")
        .shows("Cancel")
        .press("y")
        .shows("mine.sbatch  CANCELLED");
    until("the bell", || {
        terminal.raw().as_bytes()[before_cancel..].contains(&b'\x07')
    });
    terminal
        .press("r")
        .shows("Submit 1 job to gpu1?")
        .press("y")
        .shows("RUNNING")
        .press("q")
        .exits(0);
    assert_eq!(
        world
            .queue("gpu1", "%T")
            .iter()
            .filter(|state| *state == "RUNNING")
            .count(),
        1
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn wait_log_and_show_need_no_reference_and_a_run_notifies_once() {
    let world = World::lab("hpc1 gpu1");
    let config = "laptop/.config/ct/config.toml";
    world.write(
        config,
        format!(
            "notify = 'echo \"$CT_JOB $CT_JOB_STATE\" >>~/told'\n{}",
            world.read(config)
        ),
    );
    world.ct("wait").ok().says("no live jobs");
    world
        .ct("run hpc1 train --each N=1,2,3 --as lr -y --wait")
        .ok();
    assert_eq!(world.read("laptop/told"), "@lr COMPLETED\n");

    let job = world
        .job(
            "gpu1/a",
            "until [ -e ../../go ]; do sleep 0.1; done; echo ended",
        )
        .push()
        .submit("all");
    let mut waiter = world.spawn("wait");
    until("its first answer", || {
        world.read("laptop/err").contains("gpu1: 1 ")
    });
    world.write("go", "");
    assert!(waiter.wait().unwrap().success());
    world.ct("log").ok().prints_only("ended\n");
    world.ct("show").ok().prints(&job);
    world
        .ct("sh all -- cat code.txt")
        .ok()
        .prints("gpu1: one\n")
        .prints("hpc1: one\n")
        .lacks("quota");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_tunnel_carries_stdin_and_stdout() {
    for host in ["hpc1", "strict1"] {
        let world = World::lab(host);
        world
            .job(&format!("{host}/a"), "sleep 200")
            .push()
            .submit("all");
        let mut command = world.command(&format!("exec ct tunnel last {} --stdio", echo_server(1)));
        let mut tunnel = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let request = vec![7; 100_000];
        tunnel.stdin.as_mut().unwrap().write_all(&request).unwrap();
        let mut answer = vec![0; request.len()];
        tunnel
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut answer)
            .unwrap();
        assert!(answer == request);
        drop(tunnel.stdin.take());
        assert!(tunnel.wait().unwrap().success());
    }
}
