//! st, free, log and kill on replayed answers, from Slurm 19.05 to 25.11.

use crate::support::{World, column};

#[test]
fn st_shows_one_intact_row_a_job() {
    let world = World::busy();
    world.append(
        "hpc1/.lab",
        "echo '| Welcome | quota 41% |'; printf 4821; export SQUEUE_STATES=F\n",
    );
    world
        .wrap("hpc1", "squeue", r#"[ -z "$SQUEUE_STATES" ] && real "$@""#)
        .write("connections", "");
    let st = world
        .ct("st hpc1")
        .ok()
        .prints("hpc1:4821 train RUNNING")
        .prints("/1h - node1")
        .lacks("broken")
        .lacks("\x1b");
    let st = st
        .prints("hpc1:4823_[2-9%2] sweep PENDING 0s/2d - QOS job limit per user")
        .prints("a|b ?[31m学习 PENDING");
    assert_eq!(
        (st.lines().len(), world.read("connections").as_str()),
        (5, "hpc1\n")
    );
    let json = world.ct("st gpu1 --json").ok().json();
    assert_eq!(
        column(&json["jobs"], "ref state gpus limit_seconds"),
        "gpu1:7301 RUNNING 2 86400, gpu1:7302 RUNNING 1 7200, gpu1:7303 PENDING 4 86400"
    );
    assert!(
        json["jobs"][2]["expected_start_at"]
            .as_str()
            .unwrap()
            .ends_with('Z')
    );
    world
        .ct("st all")
        .ok()
        .prints("JOB USER")
        .prints("gpu1:7301 me half")
        .says("gpu1: 1 pending, 2 running");
}

#[test]
fn a_forgotten_job_has_the_last_state_that_ct_saw() {
    let world = World::busy();
    world.ct("st").ok();
    world.remove("hpc1/replay/squeue-mine").wrap(
        "hpc1",
        "sacct",
        "echo 'Slurm accounting storage is disabled' >&2; exit 1",
    );
    world
        .ct("wait hpc1:4822")
        .exits(1)
        .prints("FAILED")
        .prints("exit 3");
    world
        .ct("wait hpc1:4821")
        .exits(1)
        .prints("UNKNOWN")
        .prints("last seen RUNNING")
        .prints("accounting is off");
    world
        .wrap(
            "hpc1",
            "sacct",
            "echo 'sacct: error: Connection refused' >&2; exit 1",
        )
        .ct("show hpc1:4821")
        .prints("accounting is down");
    // Accounting that lags still calls it RUNNING, which the queue shows to be over.
    world
        .remove("hpc1/bin/sacct")
        .ct("show hpc1:4821")
        .prints("state UNKNOWN")
        .prints("accounting has no result");
}

#[test]
fn a_failing_squeue_is_never_no_jobs() {
    let world = World::busy();
    world.set("CT_TIMEOUT", "3");
    for (squeue, kind) in [
        (
            "echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1",
            "slurm",
        ),
        ("exec sleep 20", "timeout"),
        ("echo '4821 batch train me R 0:05 1 node1'", "reply"),
    ] {
        let json = world
            .wrap("hpc1", "squeue", squeue)
            .ct("st --json")
            .exits(1)
            .lacks("no jobs")
            .json();
        assert_eq!(column(&json["errors"], "host kind"), format!("hpc1 {kind}"));
        assert_eq!(json["jobs"].as_array().unwrap().len(), 3);
    }
}

#[test]
fn an_endless_reply_is_refused() {
    let world = World::new();
    world
        .wrap("hpc1", "sacct", "exec cat /dev/zero")
        .set("CT_TIMEOUT", "300")
        .ct("st -a hpc1")
        .exits(1)
        .says("larger than 64 MiB");
}

#[test]
fn slurm_19_05_has_no_separators_and_still_gives_every_column() {
    let world = World::new();
    world
        .replay("hpc1", "captured-19.05/hpc1")
        .replay("gpu1", "captured-19.05/gpu1")
        .write("gpu1/job_7302.out", "half\n");
    let jobs = |args| column(&world.ct(args).ok().json()["jobs"], "id state gpus");
    let on_gpu1 = "7302 RUNNING 2, 7303 RUNNING 1, 7304 PENDING 4";
    assert_eq!(jobs("st gpu1 --json"), on_gpu1);
    assert_eq!(jobs("st all gpu1 --json"), on_gpu1);
    assert!(jobs("st hpc1 --json").contains("4824_[2-9%2] PENDING 0"));
    world.ct("st -a hpc1").ok().prints("broken FAILED");
    world.ct("log gpu1:7302 --out").ok().prints_only("half\n");
    assert_eq!(
        column(
            &world.ct("free gpu1 --json").ok().json()["gpus"],
            "type free total"
        ),
        "a100 2 4, a100_1g.5gb 6 7, v100 2 2"
    );
}

#[test]
fn slurm_25_11_spellings_are_read() {
    let world = World::new();
    world
        .replay("hpc1", "written/25.11")
        .write("hpc1/slurm-201_1.out", "task one\n")
        .write("hpc1/old-190.log", "forgotten\n");
    let json = world.ct("st hpc1 --json").ok().json();
    assert_eq!(
        column(&json["jobs"], "id state gpus"),
        "201_1 RUNNING 2, 203+0 EXPEDITING 0"
    );
    world
        .ct("show hpc1:204")
        .ok()
        .prints("OUT_OF_MEMORY")
        .prints("ran out of memory");
    world.ct("log hpc1:201_1").ok().prints_only("task one\n");
    world.ct("log hpc1:190").ok().prints_only("forgotten\n");
    let json = world.ct("free hpc1 --topology --json").ok().json();
    assert_eq!(
        column(&json["gpus"], "type free total"),
        "gpu 0 4, h100 8 8"
    );
    assert_eq!(
        column(&json["topology"], "name free_nodes total_nodes"),
        "b1 1 2, b2 0 0"
    );
    world
        .ct("run --check hpc1 train")
        .ok()
        .prints("on n[1-2] in main");
}

#[test]
fn free_counts_each_usable_node_once() {
    let world = World::busy();
    let json = world.ct("free gpu1 --json").ok().json();
    assert_eq!(
        column(&json["gpus"], "type free total"),
        "a100 2 4, a100_1g.5gb 6 7, v100 2 2"
    );
    assert_eq!(
        column(
            &json["partitions"],
            "name free_cpus limit_seconds waiting_jobs"
        ),
        "work 62 86400 1, mig 31 7200 0"
    );
    world
        .ct("free")
        .ok()
        .prints("hpc1 batch* 1 idle, 1 mixed 62/64 2d 9");
    world
        .ct("free --topology")
        .ok()
        .prints("hpc1 pod_b 1/1")
        .prints("gpu1 is flat");
    world.write(
        "hpc1/replay/scontrol-topology",
        "SwitchName=s Level=0 Nodes=n[1-999999999]\n",
    );
    world.ct("free --topology").exits(1).says("200000");
}

#[test]
fn log_shows_the_last_lines_of_both_streams() {
    let world = World::busy();
    world
        .write(
            "gpu1/job_7301.out",
            (1..=150)
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .write("gpu1/job_7301.err", "oops\r50%");
    assert_eq!(world.ct("log gpu1 7301 --out").ok().lines()[0], "51");
    world
        .ct("log gpu1:7301 --lines 1")
        .ok()
        .prints("job_7301.out <==\n150\n==> gpu1:7301 stderr");
    world
        .ct("log gpu1:7301 --err")
        .ok()
        .prints_only("oops\r50%");
    world
        .ct("log gpu1:7301 --err --path")
        .ok()
        .prints_only(&format!("{}\n", world.path("gpu1/job_7301.err").display()));
    world
        .ct("log gpu1:7303")
        .ok()
        .says("waiting for free resources");
    world
        .ct("log gpu1:7302")
        .exits(1)
        .says("no log at")
        .says("slurm-7302.out");
    world
        .ct("log gpu1:1")
        .exits(1)
        .says("there is no job gpu1:1");
}

#[test]
fn kill_reports_what_really_happened() {
    let world = World::busy();
    world
        .ct("kill hpc1:4822 hpc1:9")
        .exits(1)
        .says("hpc1:4822 has already ended")
        .says("no job hpc1:9")
        .prints_only("");
    world
        .ct("kill hpc1:4821")
        .exits(1)
        .says("was not cancelled, and is RUNNING");
    world.ct("kill --all").exits(2).says("hpc1:4821").says("-y");
    world
        .wrap("hpc1", "squeue", r#"[ ! -e ~/cancelled ] && real "$@""#)
        .wrap("hpc1", "scancel", "touch ~/cancelled");
    world
        .ct("kill hpc1:4821")
        .exits(1)
        .says("its result is not known")
        .prints_only("");
    world.remove("hpc1/bin/squeue").wrap(
        "hpc1",
        "scancel",
        r#"real "$@"; rm ~/replay/squeue-mine"#,
    );
    assert_eq!(
        column(
            &world.ct("kill 'hpc1:4823_[2-9%2]' --json").ok().json()["jobs"],
            "state"
        ),
        "CANCELLED"
    );
    assert!(world.read("hpc1/calls").contains("scancel -v 4823_[2-9]\n"));
}

#[test]
fn in_a_pipe_watch_appends_snapshots_and_a_closed_pipe_is_silent() {
    let world = World::busy();
    let watched = world
        .sh("{ ct st -w --interval 0.2 gpu1; echo \"status $?\" >&2; } | head -n 30")
        .lacks("\x1b");
    assert!(watched.stdout.matches("gpu1:7301").count() > 1);
    assert_eq!(watched.stderr, "status 0\n");
}

#[test]
fn sh_joins_its_words_and_returns_the_status() {
    let world = World::new();
    world.append("hpc1/.profile", "echo Welcome\n");
    world
        .ct("sh hpc1 -- ls '$HOME/demo' '|' grep -c slurm")
        .ok()
        .prints_only("1\n");
    world.ct("sh hpc1 ls -d slurm").ok().prints_only("slurm\n");
    world.ct("sh ws exit 7").exits(7);
    world
        .sh("echo piped | ct sh ws cat")
        .ok()
        .prints_only("piped\n");
    world
        .write("ws/.down", "Permission denied (password).")
        .ct("sh ws true")
        .exits(255)
        .says("ct login ws");
}

#[test]
fn what_only_ct_saw_is_kept_and_a_guessed_log_is_no_fact() {
    let world = World::busy();
    let queue = world.read("hpc1/replay/squeue-mine");
    world.write(
        "hpc1/replay/squeue-mine",
        queue.replace("<S>768<S>", "<S>35072<S>"),
    );
    world.ct("st -a hpc1").prints("exit 137");
    let accounting = world.read("hpc1/replay/sacct-jobs");
    world
        .write(
            "hpc1/replay/sacct-jobs",
            accounting.replace("<S>3:0<S>", "<S>9:0<S>"),
        )
        .write("hpc1/replay/squeue-mine", "");
    world.ct("st -a hpc1").prints("exit 137");
    world
        .ct("show hpc1:4822")
        .prints("log not found")
        .lacks("stdout");
}
