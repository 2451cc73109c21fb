//! Jump hosts, refused logins, and servers that allow few sessions.

use std::fs;

use socket2::{Domain, SockAddr, Socket, Type};

use crate::support::{World, until};

fn sshd_log() -> String {
    fs::read_to_string(format!("{}/log/sshd", std::env::var("CT_LAB").unwrap())).unwrap()
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_jump_host_gets_no_empty_password() {
    let world = World::lab("hpc1");
    world
        .ct("init --clusters hpc1,gated1")
        .ok()
        .says("ct login gated1");
    for (command, status) in [
        ("st gated1", 1),
        ("sh gated1 true", 255),
        ("login gated1", 1),
    ] {
        world
            .sh(&format!("setsid -w ct {command}"))
            .exits(status)
            .says("login");
    }
    assert!(!sshd_log().contains("Failed password"));
    assert!(!sshd_log().contains("Failed none"));
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_run_reads_the_login_files_once_and_they_get_none_of_its_input() {
    let world = World::lab("hpc1 gpu1");
    world.append("hpc1/.profile", "cat >/dev/null; echo login >>~/logins\n");
    world.append("gpu1/.login", "cat >/dev/null; echo login >>~/logins\n");
    world.write("laptop/demo/code.txt", "edited\n");
    for host in ["hpc1", "gpu1"] {
        world.submit(&format!("{host} train --wip"));
        assert_eq!(world.read(&format!("{host}/logins")), "login\n");
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_quiet_log_level_hides_no_cause_and_the_user_s_timeout_counts() {
    let world = World::lab("hpc1");
    world.append(
        "laptop/.ssh/config",
        "  LogLevel QUIET\n  ConnectTimeout 61\n",
    );
    world.wrap("laptop", "ssh", r#"echo "$*" >>~/calls; real "$@""#);
    world.ct("init --clusters hpc1,dead").ok();
    world.ct("st dead").exits(1).says("refused the connection");
    let calls = world.read("laptop/calls");
    assert!(
        calls
            .lines()
            .any(|call| call.contains("ConnectTimeout=61") && call.contains("-- dead"))
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn calls_take_turns_where_sshd_allows_one_session() {
    let world = World::lab("single1");
    world.ct("login --close").ok();
    world.ct("login single1").ok();
    // From here on, a second login would fail, as under MFA.
    world.sh("sed -i '/IdentityFile/d' ~/.ssh/config").ok();
    world.ct("run single1 train -y --wait").ok();
    world
        .sh("ct st & first=$!; ct show last && wait $first")
        .ok()
        .prints("trained");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_refused_login_is_tried_once_and_ct_login_ends_the_wait() {
    let world = World::lab("hpc1");
    let job = world.job("hpc1/a", "#SBATCH -H").push().submit("all");
    let refusal = r#"case $* in *ControlMaster=auto*)
        [ ! -e ~/locked ] || { echo >>~/tries; echo 'Permission denied (publickey).' >&2; exit 255; } ;; esac
        case $* in -G*) echo >>~/looks ;; esac; real "$@""#;
    let mut waiter = world.wrap("laptop", "ssh", refusal).spawn("wait last");
    until("the first answer", || {
        world.read("laptop/err").contains("1 pending")
    });
    world.write("laptop/locked", "").ct("login --close").ok();
    until("the refusal", || {
        world
            .read("laptop/err")
            .contains("waiting for `ct login hpc1`")
    });
    until("some looks for a master", || {
        world.read("laptop/looks").len() > 6
    });
    assert_eq!(world.read("laptop/tries"), "\n");

    world.control("release", &job);
    world.remove("laptop/locked").ct("login hpc1").ok();
    assert!(waiter.wait().unwrap().success());
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn each_alias_of_a_forge_has_its_own_master() {
    let world = World::lab("hpc1");
    let origin = world.path("origin.git");
    world
        .sh(&format!(
            "git remote set-url origin hub:{}",
            origin.display()
        ))
        .ok();
    world
        .sh("git config url.forge:.insteadOf hub: && ct new")
        .ok();
    world
        .sh("git config --remove-section url.forge: && git config url.dead:.insteadOf hub:")
        .ok();
    world.ct("new").exits(1).says("refused");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_frozen_master_of_the_user_s_is_passed_over_and_left_alone() {
    let world = World::lab("hpc1");
    let path = world.path("master");
    let config = world.read("laptop/.ssh/config");
    let own = format!("Host hpc1\n ControlPath {}\n", path.display());
    world.write("laptop/.ssh/config", own + &config);

    // To a client, a stopped ssh is a socket that never accepts. Its queue is full after the first run.
    let frozen = Socket::new(Domain::UNIX, Type::STREAM, None).unwrap();
    frozen.bind(&SockAddr::unix(&path).unwrap()).unwrap();
    frozen.listen(0).unwrap();
    for _ in 0..2 {
        world.ct("login --close").ok();
        world.terminal("st hpc1").exits(0);
    }
    assert!(path.exists());
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn closing_all_connections_closes_that_of_git_too() {
    let world = World::lab("hpc1");
    let url = format!("forge:{}", world.path("origin.git").display());
    world.sh(&format!("git remote set-url origin {url}")).ok();
    // Only a new connection goes by the config.
    world.ct("new").ok();
    let config = "laptop/.ssh/config";
    world.write(
        config,
        format!("Host forge\nProxyCommand false\n{}", world.read(config)),
    );
    world.ct("new").ok();
    world.ct("login --close").ok();
    world.ct("new").exits(1);
}
