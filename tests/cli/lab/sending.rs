//! Sending, to clusters as they are found in the field.

use crate::support::{World, column};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn every_kind_of_account_runs_new_files_in_its_login_environment() {
    let hosts = "hpc1 gpu1 mod1 zsh1 fish1 far1";
    let world = World::lab(hosts);
    for host in hosts.split(' ') {
        let body = "#SBATCH -o logs/%u/%x/%j/out\nmodule load cuda\ncat code.txt\nenv | grep -E '^(CT_S|CT_P|SLURM_TIME_F|GIT_)'\ntrue";
        world.job(&format!("{host}/lr(0.1) it's $x!"), body);
    }
    let references = world
        .write("laptop/demo/code.txt", "two\n")
        .push()
        .ct("run all -y --wait")
        .ok()
        .lines();
    assert_eq!(references.len(), 6);
    for reference in &references {
        let log = world.ct(&format!("log {reference}")).ok().stdout;
        assert!(log.ends_with("\ntwo\n"), "{reference}: {log}");
        assert_eq!(
            log.starts_with("loaded cuda"),
            reference.starts_with("mod1")
        );
    }
    world
        .ct("st && ct free && ct sync && ct targets")
        .ok()
        .lacks("quota")
        .lacks("Welcome");
    for host in hosts.split(' ') {
        world
            .ct(&format!("sh {host} -- squeue --version '|' wc -l"))
            .ok()
            .prints_only("1\n");
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn the_true_id_is_found_behind_any_wrapper() {
    let world = World::lab("hpc1");
    world.job("hpc1/train", "#SBATCH --hold").push();
    for (wrapper, site_message) in [
        (
            r#"echo "Welcome to Big3"; real "$@""#,
            "hpc1 says: Welcome to Big3",
        ),
        (r#"echo "Submitted batch job $(real "$@")""#, ""),
        (r#"echo 41; real "$@""#, ""),
        (
            r#"real "$@" >/dev/null; echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1"#,
            "",
        ),
        (
            r#"real "$@" >/dev/null; echo "the site's hook failed"; exit 1"#,
            "",
        ),
        (r#"real --quiet "$@""#, ""),
    ] {
        let before = world.queue("hpc1", "hpc1:%i");
        let sent = world
            .wrap("hpc1", "sbatch", wrapper)
            .ct("run hpc1 train -y -- an argument")
            .ok()
            .says(site_message)
            .lines();
        assert_eq!(
            world.queue("hpc1", "hpc1:%i"),
            [before, sent].concat(),
            "{wrapper}"
        );
    }
    world.ct("run hpc1 train -y").ok();
    world
        .job("hpc1/folder", "#SBATCH -o runs/%j/out")
        .push()
        .ct("run all -y")
        .exits(1)
        .says("scontrol release");
    // None of the jobs above may pass for one that was never made.
    world
        .wrap(
            "hpc1",
            "sbatch",
            "echo 'Socket timed out on send/recv operation'; exit 1",
        )
        .ct("run hpc1 train -y")
        .exits(1)
        .says("unknown");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_lost_job_is_found_in_accounting_after_slurm_forgets_it() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/quick", "true")
        .push()
        .wrap("hpc1", "squeue", "exit 1")
        .wrap("hpc1", "sacct", "exit 1");
    world
        .wrap(
            "hpc1",
            "sbatch",
            r#"real "$@" >~/id; echo 'Socket timed out'; exit 1"#,
        )
        .ct("run all -y")
        .exits(1)
        .says("unknown");
    let reference = format!("hpc1:{}", world.read("hpc1/id").trim());
    world.until_forgotten(&reference);
    world.remove("hpc1/bin/squeue").remove("hpc1/bin/sacct");
    if world
        .on("hpc1", "sacct --helpformat")
        .stdout
        .contains("SubmitLine")
    {
        world
            .ct("run all -y")
            .ok()
            .prints_only(&format!("{reference}\n"));
    } else {
        world
            .ct("run all -y")
            .exits(1)
            .says("unknown")
            .prints_only("");
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_on_another_cluster_is_addressed_there() {
    let world = World::lab("hpc1");
    world
        .job(
            "hpc1/far",
            "#SBATCH --clusters=beta\necho on $SLURM_CLUSTER_NAME; sleep 100",
        )
        .push();
    let reference = world.submit("all");
    assert!(reference.starts_with("hpc1:9000"));
    crate::support::until("its log", || world.ct("log last").stdout == "on beta\n");
    world
        .sh("cd / && ct st")
        .ok()
        .prints(&format!("{reference} far.sbatch RUNNING"));
    world.ct(&format!("kill {reference}")).ok();
    world.ct("wait last").exits(1).prints("CANCELLED");
    world
        .append("hpc1/.profile", "export SLURM_CLUSTERS=beta\n")
        .wrap("hpc1", "sbatch", r#"real "$@" >/dev/null"#);
    assert!(world.submit("hpc1 train").starts_with("hpc1:9000"));
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn over_quota_nothing_is_doubled_or_lost() {
    let world = World::lab("hpc1");
    world.job("hpc1/a", "#SBATCH --hold").push();
    for is_synced in [false, true] {
        world
            .write("hpc1/.bashrc", "trap '' XFSZ; ulimit -f 0\n")
            .ct("run all -y")
            .exits(1)
            .says("File too large");
        world.remove("hpc1/.bashrc").ct("sync").ok();
        assert_eq!(world.queue("hpc1", "%j"), [""; 0], "synced: {is_synced}");
    }
    world.submit("all");
    assert_eq!(world.queue("hpc1", "%j"), ["a.sbatch"]);
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_refused_script_gets_sbatch_s_words_and_the_mend() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/abbreviated", "#SBATCH --node=1")
        .job("hpc1/stray", "#SBATCH -J a b")
        .job("hpc1/waits", "#SBATCH --wait\nsleep 100");
    world
        .write(
            "laptop/demo/slurm/hpc1/crlf.sbatch",
            "#!/bin/sh\r\ntrue\r\n",
        )
        .write("laptop/demo/slurm/hpc1/bom.sbatch", "\u{feff}#!/bin/sh\n");
    let run = world
        .push()
        .ct("run all -y")
        .exits(1)
        .says("ambiguous")
        .says("DOS line breaks")
        .says("save it with LF")
        .says("byte order mark");
    assert_eq!(run.lines(), world.queue("hpc1", "hpc1:%i"));
    assert_eq!(
        column(&world.ct("new --json").json()["files"], "status"),
        "new, new, new, new"
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn an_origin_that_the_cluster_cannot_read_costs_only_that_host() {
    let world = World::lab("hpc1 gpu1 mod1");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world
        .on(
            "hpc1",
            &format!(
                "git remote set-url origin git://{}/demo",
                silent.local_addr().unwrap()
            ),
        )
        .ok();
    world
        .on("gpu1", "git remote set-url origin forge:demo.git")
        .ok();
    world
        .job("hpc1/a", "")
        .job("gpu1/a", "")
        .job("mod1/a", "")
        .push()
        .set("CT_TIMEOUT", "6");
    world
        .target_setting("hpc1", "fetch = 'origin'")
        .target_setting("gpu1", "fetch = 'origin'");
    world
        .ct("run all -y")
        .exits(1)
        .prints("mod1:")
        .says("hpc1: the git remote did not answer")
        .says("ForwardAgent yes");
    assert_eq!(
        column(
            &world.ct("targets --json").exits(1).json()["hosts"],
            "reads_origin"
        ),
        "false, false, true"
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_job_sees_the_content_of_lfs_files() {
    let world = World::lab("hpc1");
    world.wrap(
        "hpc1",
        "git-lfs",
        &format!(
            "exec {}/tools/git-lfs \"$@\"",
            std::env::var("CT_LAB").unwrap()
        ),
    );
    world.sh("git lfs install && git lfs track '*.pt' && cp ../.gitconfig ../../hpc1/ && git remote set-url origin file://$(git remote get-url origin)").ok();
    world
        .on(
            "hpc1",
            "git remote set-url origin file://$(git remote get-url origin)",
        )
        .ok();
    world
        .write("laptop/demo/model.pt", "weights\n")
        .job("hpc1/a", "cat model.pt")
        .push();
    world.ct("run all -y -f").ok().prints("\nweights\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn moving_a_clone_under_live_jobs_warns_and_asks_on_a_terminal() {
    let world = World::lab("hpc1");
    world.submit("hpc1 train --pin --sbatch=--hold");
    world.ct("sync").ok().lacks("new code");
    let reference = world.submit("hpc1 train --sbatch=--hold");
    world.write("laptop/demo/code.txt", "two\n").push();
    world
        .terminal("sync")
        .expect(&reference)
        .answer("Move hpc1 anyway?", "n\r")
        .exits(1);
    world
        .terminal("run all")
        .expect(&reference)
        .answer("Leave the clone alone", "\r")
        .exits(0);
    world.job("hpc1/a", "cat code.txt | tee result").push();
    world.ct("run hpc1 a -y -f").ok().prints("\ntwo\n");
    assert_eq!(world.read("hpc1/demo/code.txt"), "one\n");
    world
        .ct("sync")
        .ok()
        .says("will see the new code")
        .prints("updated");
    assert_eq!(world.read("hpc1/demo/result"), "two\n");
    world.ct("log last").ok().prints_only("two\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn origin_is_fetched_over_ssh_and_its_failures_are_quoted() {
    let world = World::lab("hpc1");
    world
        .sh("git remote set-url origin forge:../origin.git")
        .ok();
    world.job("hpc1/a", "").push().sh("git update-ref -d refs/remotes/origin/main && git reset -q --hard HEAD~ && git reflog expire --expire=now --all && git gc -q --prune=now").ok();
    world.ct("new && ct new").ok().prints("a.sbatch new");
    world
        .sh("git remote set-url origin dead:demo.git && ct new")
        .exits(1)
        .says("Connection refused");
    world
        .sh("git remote set-url origin mfa1:../origin.git")
        .ok();
    world
        .terminal("new")
        .answer("passphrase", "123456\r")
        .expect("a.sbatch")
        .exits(0);
}
