//! st, log, kill and login.

use std::net::TcpListener;

use crate::support::{World, column, until};

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn logs_are_found_by_every_pattern_also_after_slurm_forgets() {
    let world = World::lab("gpu1");
    world
        .job("gpu1/node", "#SBATCH -o out.%j.%N.log\necho by node")
        .job(
            "gpu1/array",
            "#SBATCH -a 1-2\necho task $SLURM_ARRAY_TASK_ID",
        );
    world.job(
        "gpu1/split",
        "#SBATCH -o job_%j.out -e job_%j.err\necho out; echo err >&2; exit 3",
    );
    let [array, node, split] = world
        .push()
        .ct("run all -y")
        .ok()
        .lines()
        .try_into()
        .unwrap();
    let foreign = format!(
        "gpu1:{}",
        world
            .on("gpu1", "sbatch --parsable -o 'x_%5j' --wrap 'echo foreign'")
            .stdout
            .trim()
    );
    world
        .ct(&format!("wait {array} {node} {split} {foreign}"))
        .exits(1);
    for is_forgotten in [false, true] {
        if is_forgotten {
            [&array, &node, &split, &foreign]
                .into_iter()
                .for_each(|reference| world.until_forgotten(reference));
        }
        world
            .ct(&format!("log {node}"))
            .ok()
            .prints_only("by node\n");
        world
            .ct(&format!("log {foreign}"))
            .ok()
            .prints_only("foreign\n");
        world
            .ct(&format!("log {split}"))
            .ok()
            .prints(".out <==\nout\n")
            .prints(".err <==\nerr\n");
        world
            .ct(&format!("log {array}_2"))
            .ok()
            .prints_only("task 2\n");
        world
            .ct(&format!("log {array}"))
            .ok()
            .prints(&format!("==> {array}_1 stdout"))
            .prints("task 1")
            .prints("task 2");
        world
            .ct("st -a")
            .ok()
            .prints(&format!("{split} split.sbatch FAILED"))
            .prints("exit 3")
            .says("accounting is off");
    }
    world.remove("laptop/.local/state/ct/.sightings/gpu1.json");
    world.on("gpu1", "rm -r ../.ct/ends").ok();
    world
        .ct("st -a")
        .ok()
        .prints(&format!("{split} split.sbatch UNKNOWN"))
        .prints("accounting is off");
    world
        .ct(&format!("log {array} && ct log {node}"))
        .ok()
        .prints("task 2")
        .prints("by node");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn accounting_tells_of_jobs_that_ct_never_saw_end() {
    let world = World::lab("hpc1");
    let ours = world.job("hpc1/a", "exit 4").push().submit("all");
    let foreign = format!(
        "hpc1:{}",
        world
            .on("hpc1", "sbatch --parsable -J other --wrap 'echo hello'")
            .stdout
            .trim()
    );
    world.until_forgotten(&ours);
    world.until_forgotten(&foreign);
    world
        .ct(&format!("log {foreign}"))
        .ok()
        .prints_only("hello\n");
    let listed = column(
        &world.ct("st -a --json").ok().json()["jobs"],
        "ref state exit_code",
    );
    assert!(
        listed.contains(&format!("{ours} FAILED 4"))
            && listed.contains(&format!("{foreign} COMPLETED 0")),
        "{listed}"
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn follow_waits_resumes_after_a_cut_and_ends_with_the_result() {
    let world = World::lab("hpc1");
    let body = "#SBATCH --hold\nfor i in $(seq 60); do printf '\\r%s%%\\036' $i; sleep 0.1; done; until [ -e go ]; do sleep 0.1; done; echo done; exit 2";
    let reference = world.job("hpc1/a", body).push().submit("all");
    let mut follower = world.spawn("log -f last");
    until("the reason", || {
        world.read("laptop/err").contains("held by its owner")
    });
    world.control("release", &reference);
    for progress in ["\r5%", "\r30%"] {
        until("progress", || world.read("laptop/out").contains(progress));
        world.ct("login --close").ok();
    }
    world.write("hpc1/demo/go", "");
    assert_eq!(follower.wait().unwrap().code(), Some(1));
    assert_eq!(
        world.read("laptop/out"),
        world.read(&format!("hpc1/demo/slurm-{}.out", World::id(&reference)))
    );
    assert!(
        world
            .read("laptop/err")
            .contains(&format!("{reference} FAILED after"))
    );
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn an_interrupted_follow_leaves_nothing_on_the_login_node() {
    let world = World::lab("hpc1");
    let reference = world
        .job("hpc1/a", "echo started; sleep 100")
        .push()
        .submit("all");
    world
        .terminal("log -f last")
        .expect("started")
        .press("\x03")
        .exits(130);
    let readers = format!(
        "grep -ls 'slurm[-]{}.out' /proc/[0-9]*/cmdline",
        World::id(&reference)
    );
    until("the reader to end", || world.sh(&readers).stdout.is_empty());
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_requeued_job_is_pending_and_keeps_its_log() {
    let world = World::lab("hpc1");
    let reference = world
        .job("hpc1/a", "#SBATCH -o fixed.log\necho first try; sleep 100")
        .push()
        .submit("all");
    until("its log", || {
        world.ct("log last").stdout.contains("first try")
    });
    world.control("requeue", &reference);
    world.until_state(&reference, "PENDING");
    world
        .ct("st")
        .ok()
        .prints(&format!("{reference} a.sbatch PENDING"));
    world.ct("log last").ok().prints("first try");
    world.ct("wait last --timeout 0").exits(1).says("timed out");
    world.submit("hpc1 a --sbatch=--hold");
    world.ct("log last").ok().prints_only("").says("held");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn kill_takes_every_reference_that_st_prints() {
    let world = World::lab_alone("hpc1 gpu1");
    world
        .job("hpc1/array", "#SBATCH -a 0-20:2%2 --hold")
        .job("gpu1/a", "#SBATCH -J 'a|b'\nsleep 100")
        .push();
    let [running, array] = world.ct("run all -y").ok().lines().try_into().unwrap();
    world.ct(&format!("kill {array}_0 '{array}_[2-4]'")).ok();
    let printed = column(&world.ct("st hpc1 --json").json()["jobs"], "ref");
    assert!(printed.ends_with("%2]"), "{printed}");
    world
        .ct(&format!("kill '{printed}'"))
        .ok()
        .prints("cancelled");
    world
        .ct(&format!("kill {array} hpc1:1"))
        .exits(1)
        .says("already ended")
        .says("no job hpc1:1");
    world.until_state(&running, "RUNNING");
    world
        .terminal("kill --all")
        .expect(&running)
        .answer("Cancel 1 job? [y/N]", "\r")
        .exits(0);
    assert_eq!(
        column(
            &world.ct("kill --all gpu1 -y --json").ok().json()["jobs"],
            "ref name state"
        ),
        format!("{running} a|b CANCELLED")
    );
    world.sh("ct kill $(ct run hpc1 array -y)").ok();
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn free_counts_a_half_used_node_and_leaves_out_a_down_one() {
    let world = World::lab_alone("gpu1 hpc1");
    let reference = world
        .job("gpu1/a", "#SBATCH --gres=gpu:a100:2\nsleep 100")
        .push()
        .submit("all");
    world.until_state(&reference, "RUNNING");
    assert_eq!(
        column(
            &world.ct("free gpu1 --json").ok().json()["gpus"],
            "type free total"
        ),
        "a100 2 4, a100_1g.5gb 7 7, v100 2 2"
    );
    assert_eq!(
        column(
            &world.ct("st gpu1 --json").ok().json()["jobs"],
            "gpus nodes"
        ),
        "2 gpu01"
    );
    world
        .ct("free --topology")
        .ok()
        .prints("hpc1 pod_a")
        .prints("gpu1 is flat");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn st_works_with_a_site_s_own_squeue_and_names_a_qos_limit() {
    let world = World::lab("hpc1");
    world
        .job("hpc1/a", "#SBATCH --qos=single\necho hello; sleep 100")
        .push();
    let (first, second) = (world.submit("hpc1 a"), world.submit("hpc1 a"));
    until("the limit", || {
        world.ct("st").stdout.contains("QOS job limit per user")
    });
    let site = r#"for word; do case $word in -[uopjtwl] | --noheader) ;; -*) echo "unknown option $word" >&2; exit 2 ;; esac; done; real "$@""#;
    world
        .wrap("hpc1", "squeue", site)
        .append("hpc1/.lab", "export SQUEUE_FORMAT=%u SQUEUE_NAMES=none\n");
    world
        .ct("st")
        .ok()
        .prints(&format!("{first} a.sbatch RUNNING"))
        .prints(&format!("{second} a.sbatch PENDING"));
    world
        .ct(&format!(
            "log {first} && ct kill {first} {second} && ct st all"
        ))
        .ok()
        .prints("hello");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_host_that_prompts_needs_one_login() {
    let world = World::lab("hpc1");
    world
        .ct("init --clusters hpc1,mfa1")
        .ok()
        .says("run `ct login mfa1`");
    world
        .ct("st mfa1")
        .exits(1)
        .says("run `ct login mfa1`")
        .lacks("unreachable");
    world
        .terminal("login")
        .answer("passphrase", "123456\r")
        .expect("mfa1: logged in")
        .exits(0);
    world
        .ct("st mfa1 && ct login mfa1")
        .ok()
        .says("already logged in");
    world.ct("login --close mfa1").ok().says("closed");
    world.ct("st mfa1").exits(1);

    let config = world.read("laptop/.ssh/config");
    let own = format!(
        "Host mfa1\n ControlMaster auto\n ControlPersist 60\n ControlPath {}/master\n",
        world.root.display()
    );
    world
        .write("laptop/.ssh/config", own + &config)
        .wrap("laptop", "askpass", "echo 123456");
    world.sh("SSH_ASKPASS=askpass SSH_ASKPASS_REQUIRE=force DISPLAY=: ssh -T mfa1 true >/dev/null 2>&1").ok();
    world
        .ct("st mfa1 && ct login --close && ct st mfa1 && ssh -O exit mfa1")
        .ok();
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn each_way_of_being_unreachable_is_told_apart() {
    let world = World::lab("hpc1");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let extra = format!(
        "Host stuck\n Port {}\nHost changed\n HostKeyAlias other\nHost behind\n ProxyJump mfa1\n\
         Host hpc1\n RemoteCommand tmux\n RequestTTY force\n PermitLocalCommand yes\n LocalCommand echo 1\n",
        silent.local_addr().unwrap().port()
    );
    world
        .write(
            "laptop/.ssh/config",
            extra + &world.read("laptop/.ssh/config"),
        )
        .set("CT_TIMEOUT", "9");
    world.ct("login --close && ct init --clusters hpc1,dead,stuck,changed,behind,ws --workstations ''").ok();
    let json = world.sh("cd / && ct targets --json").exits(1).json();
    assert_eq!(
        column(&json["hosts"], "host status"),
        "hpc1 behind, dead refused, stuck timeout, changed host_key, behind login, ws no_slurm"
    );
    world.job("ws/a", "").push().ct("init . -y").ok();
    world
        .ct("run ws a -y")
        .exits(1)
        .says("sbatch is not on the PATH, even in a login shell");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn watch_keeps_a_job_s_result_and_survives_a_frozen_master() {
    let world = World::lab("gpu1");
    let reference = world
        .job(
            "gpu1/watched",
            "until [ -e go ]; do sleep 0.1; done; exit 9",
        )
        .push()
        .submit("all");
    world.until_state(&reference, "RUNNING");
    world
        .wrap(
            "laptop",
            "ssh",
            r#"for word; do case $word in ControlPath=\"*) echo "$word" >~/path ;; esac; done; real "$@""#,
        )
        .set("CT_TIMEOUT", "3");
    let mut terminal = world.terminal("st -w --interval 0.5");
    terminal.resize(100, 120).expect(&reference);
    let find_master = || {
        let check =
            r#"timeout 2 ssh -o "$(cat ../path)" -O check gpu1 2>&1 | grep pid= | tr -dc 0-9"#;
        world.sh(check).stdout
    };
    let master = find_master();
    world.sh(&format!("kill -STOP {master}")).ok();
    until("a new master", || {
        let answering = find_master();
        !answering.is_empty() && answering != master
    });
    world.write("gpu1/demo/go", "");
    terminal.expect("exit 9").press("q").exits(0);
    world.sh(&format!("kill -KILL {master}")).ok();
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn killing_an_array_keeps_the_results_of_tasks_that_had_ended() {
    let world = World::lab("gpu1");
    let array = world
        .job(
            "gpu1/a",
            "#SBATCH -a 1-4%1\n[ $SLURM_ARRAY_TASK_ID = 1 ] || sleep 100",
        )
        .push()
        .submit("all");
    world.until_state(&format!("{array}_2"), "RUNNING");
    world
        .ct("kill last")
        .ok()
        .prints(&format!("cancelled {array} "));
    assert_eq!(
        column(
            &world.ct("wait last --json").exits(1).json()["jobs"],
            "state"
        ),
        "COMPLETED, CANCELLED, CANCELLED"
    );
}
