//! From a sweep to its answer: metrics, means, failures, costs and comparisons.

use crate::support::{World, column};

const TABLE: &str = "show @lr --min val_loss --metric acc";

/// Two rates with three seeds each. One job has failed, one has diverged, and one still runs.
fn sweep() -> World {
    let world = World::new().with_queues();
    world
        .ct("run hpc1 train --each LR=0.1,0.2 --each SEED=1,2,3 --as lr -y")
        .ok();
    for (id, state, log) in [
        (
            5001,
            "COMPLETED",
            "val_loss=0.9 acc=0.1\nval_loss=0.5 acc=0.7\nval_loss=0.6 acc=0.6",
        ),
        (5002, "COMPLETED", "val_loss=0.7 acc=0.8"),
        (5003, "FAILED", "val_loss=0.1\nKeyError: 'x'"),
        (5004, "COMPLETED", "val_loss=nan acc=0.123456789"),
        (5005, "COMPLETED", "val_loss=0.2 acc=0.9"),
        (5006, "RUNNING", "starting"),
    ] {
        world.write(&format!("hpc1/demo/slurm-{id}.out"), log);
        world.end_job(&format!("hpc1:{id}"), state);
    }
    world
}

fn snapshot(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!(name, text) });
}

#[test]
fn the_table_its_means_its_curves_and_its_csv() {
    let world = sweep();
    let mut text = String::new();
    for args in [
        TABLE.to_owned(),
        format!("{TABLE} --over SEED"),
        format!("{TABLE} --csv"),
        format!("{TABLE} --over SEED --csv"),
        "show hpc1:5001 --min val_loss --plot".to_owned(),
        "show hpc1:5001 hpc1:5005 --metric acc".to_owned(),
    ] {
        let outcome = world.ct(&args).ok();
        text += &format!("$ ct {args}\n{}{}\n", outcome.stdout, outcome.stderr);
    }
    snapshot("results", &text);
    world
        .ct("show @lr --min val_loss --plot")
        .prints("* hpc1:5003 LR=0.1 SEED=3");
}

#[test]
fn json_has_full_precision_and_the_first_min_or_max_sorts() {
    let world = sweep();
    let json = world
        .ct("show @lr --max acc --min val_loss --metric val_loss --over SEED --json")
        .json();
    let points = &json["points"];
    assert_eq!(
        column(points, "ref"),
        "hpc1:5005, hpc1:5002, hpc1:5001, hpc1:5004, hpc1:5003, hpc1:5006"
    );
    assert_eq!(
        points[2]["metrics"].to_string(),
        r#"{"acc":0.7,"last val_loss":0.6,"val_loss":0.5}"#
    );
    assert_eq!(points[3]["metrics"]["acc"], 0.123_456_789);
    assert_eq!(points[3]["metrics"]["val_loss"], "nan");
    assert!(points[5]["metrics"]["acc"].is_null());
    assert_eq!(
        column(&json["groups"], "env n missing"),
        r#"{"LR":"0.1"} 2 1, {"LR":"0.2"} 2 1"#
    );
    let sd = json["groups"][0]["metrics"]["acc"]["sd"].as_f64().unwrap();
    assert!((sd - 0.005_f64.sqrt()).abs() < 1e-12);
}

#[test]
fn it_reads_what_training_scripts_print() {
    let world = World::new().with_queues();
    let job = world.submit("hpc1 train");
    world.end_job(&job, "COMPLETED");
    let keras = "\x1b[1m469/469\x1b[0m \x1b[32m━━━━\x1b[0m \x1b[1m3s\x1b[0m 5ms/step - loss: 0.4100 - val_loss: 3.1000e-01";
    let lightning = "Epoch 3:  90%|█████ | 9/10 [00:01<00:00, 9.5it/s, v_num=0, val_loss=0.5]\rEpoch 3: 100%|██████| 10/10 [00:01<00:00, 9.5it/s, v_num=0, val_loss=0.310]\r";
    for (label, log, expected) in [
        ("val_loss", keras, "0.31"),
        ("loss", keras, "0.41"),
        (
            "loss",
            "1/2 - loss: 0.9\x08\x08\x08\x082/2 - loss: 0.8",
            "0.8",
        ),
        ("val_loss", lightning, "0.31"),
        ("loss", lightning, "null"),
        (
            "test_acc",
            "│         test_acc          │    0.9120000004768372     │",
            "0.9120000004768372",
        ),
        (
            "loss",
            "{'loss': 0.31, 'learning_rate': 4.5e-05, 'eval_loss': 0.2}",
            "0.31",
        ),
        ("loss", "{'loss': '0.31', 'epoch': '1'}", "0.31"),
        (
            "eval_loss",
            "  eval_loss               =     0.3100",
            "0.31",
        ),
        (
            "val_loss",
            "{\"step\":1,\"val_loss\":0.31,\"val_loss_step\":9}\r\n{\"val_loss\": null}",
            "0.31",
        ),
        ("val/loss", "step 7 val/loss 0.31", "0.31"),
        (
            "loss",
            "val/loss 0.31 val-loss=1 loss2 3 losses 4 loss_a=5",
            "null",
        ),
        (
            "loss",
            "loss: tensor(0.3100, device='cuda:0', grad_fn=<NllLossBackward0>)",
            "0.31",
        ),
        ("loss", "loss=np.float64(-.5).", "-0.5"),
        ("Test acc", "Test acc: 91.2% (912/1000)", "91.2"),
        ("acc", "\x1b[36macc\x1b[0m=\x1b[1;32m0.5\x1b[0m", "0.5"),
        ("tokens", "tokens: 1,234,567 in all", "1234567.0"),
        ("loss", "loss: 0,31 loss info loss 1.2.3", "null"),
        ("loss", "loss=0.3\nloss=NaN", "\"nan\""),
        ("loss", "loss=-Infinity", "\"-inf\""),
        ("a.*[c]\\$", "abc=1 a.*[c]\\$=2", "2.0"),
        ("loss", "\0\0loss=7\0", "7.0"),
    ] {
        world.write("hpc1/demo/slurm-5001.out", log);
        let json = world
            .ct(&format!("show {job} --metric '{label}' --json"))
            .ok()
            .json();
        assert_eq!(
            json["jobs"][0]["metrics"][label].to_string(),
            expected,
            "{log:?}"
        );
    }
}

#[test]
fn a_long_series_keeps_its_extremes_and_its_shape() {
    let world = World::new().with_queues();
    world.end_job(&world.submit("hpc1 train"), "COMPLETED");
    let log: String = (0..5000)
        .map(|step: i32| format!("loss {}\n", (step - 2501).abs()))
        .collect();
    world.write("hpc1/demo/slurm-5001.out", log);
    world.ct("show last --min loss").prints("min loss 0\n");
    let plot = world.ct("show last --plot").prints("5000 numbers").lines();
    assert!(
        plot[2].contains("|*") && plot[2].ends_with('*'),
        "{plot:#?}"
    );
    assert!(plot[13].ends_with('*') && plot[13].len() < 50, "{plot:#?}");
}

#[test]
fn a_file_can_stand_in_for_the_log_and_settings_for_the_flags() {
    let world = sweep();
    world.write("hpc1/demo/runs/0.1-2/m.jsonl", "{\"f1\": 0.25}\n");
    world.write("hpc1/demo/runs/0.2-1.csv", "step,f1\r\n1,0.5\r\n2,\r\n");
    let first = |args: &str| {
        world.ct(&format!("show @lr {args} --json")).json()["points"][0]["metrics"].to_string()
    };
    assert_eq!(
        first("--max f1 --from 'runs/{LR}-{SEED}.csv'"),
        r#"{"f1":0.5}"#
    );
    world.setting("metrics = [{ max = 'f1' }]\nmetrics_from = '~/demo/runs/{LR}-{SEED}/m.jsonl'");
    assert_eq!(first(""), r#"{"f1":0.25}"#);
    assert_eq!(first("--max acc"), r#"{"acc":0.9}"#);
    world.write("hpc1/demo/runs/0.1", "f1 0.777");
    world
        .ct("show @lr --from 'runs/{LR}'")
        .says("several jobs share")
        .lacks("0.777");
}

#[test]
fn slips_and_flags_that_do_not_go_together_are_named() {
    let world = sweep();
    world
        .ct("show @lr --min loss")
        .ok()
        .says("no number follows loss")
        .says("has val_loss, acc");
    for (args, reason) in [
        ("@lr --min acc --over seed", "its values are LR, SEED"),
        ("@lr --over SEED", "need a metric"),
        ("@lr --from x", "need a metric"),
        ("last --csv", "one run"),
        ("@lr @lr --metric acc --over SEED", "one run"),
        ("@lr @lr --plot", "one job, or one run"),
        ("@lr last", "two of a kind"),
        ("@lr --plot --json", "cannot be used with"),
        ("@lr --csv --json", "cannot be used with"),
    ] {
        world.ct(&format!("show {args}")).exits(2).says(reason);
    }
}

#[test]
fn a_value_that_looks_like_a_formula_stays_text() {
    let world = World::new().with_queues();
    world
        .ct("run hpc1 train --each 'V==1+1,-2,@a' --as v -y")
        .ok();
    world
        .ct("show @v --csv")
        .prints(",'=1+1,")
        .prints(",-2,")
        .prints(",'@a,");
}

#[test]
fn the_table_outlives_its_logs_and_its_cluster() {
    let world = sweep();
    world.write("hpc1/demo/slurm-5006.out", "val_loss=0.8");
    let before = world.ct(&format!("{TABLE} --over SEED")).ok().stdout;
    world.sh("rm ../../hpc1/demo/slurm-*").ok();
    world
        .ct(TABLE)
        .ok()
        .says("may be stale")
        .says(": hpc1:5006\n");
    world
        .ct("show hpc1:5001 --min val_loss")
        .prints("min val_loss 0.5");
    world.ct("show hpc1:5003").prints("it raised KeyError");
    world
        .ct("show @lr --metric f1")
        .says("hpc1:5004, hpc1:5005: the log is missing");
    world.write("hpc1/.down", "Connection refused");
    let outcome = world
        .ct(&format!("{TABLE} --over SEED"))
        .exits(1)
        .says(": hpc1:5006\n");
    assert_eq!(outcome.stdout, before);
    world
        .ct("runs")
        .exits(1)
        .prints("4 completed, 1 failed, 1 running (stale)");
}

#[test]
fn a_job_that_ended_long_ago_is_read_once() {
    let world = World::new().with_queues();
    world.end_job(&world.submit("hpc1 train --as a"), "COMPLETED");
    world.write("hpc1/demo/slurm-5001.out", "loss 1 acc 2");
    let long_ago = jiff::Timestamp::now().as_second() - 3600;
    let queue = world.read("hpc1/replay/squeue-mine");
    world.write(
        "hpc1/replay/squeue-mine",
        queue.replace("<S>1<S>N/A<S>/", &format!("<S>1<S>{long_ago}<S>/")),
    );
    let table = world.ct("show @a --metric loss").ok().stdout;
    world
        .remove("connections")
        .ct("show @a --metric loss")
        .prints_only(&table);
    assert_eq!(world.read("connections"), "");
    world.ct("show @a --metric acc").prints("0s 2\n");
    assert_eq!(world.read("connections"), "hpc1\n");
}

#[test]
fn failures_are_grouped_and_each_next_command_works_when_pasted() {
    let world = World::new().with_queues();
    world
        .ct("run hpc1 train --each N=1,2,3,4,5,6 --as f -y")
        .ok();
    for (id, state, log) in [
        (5001, "OUT_OF_MEMORY", ""),
        (5002, "FAILED", "MemoryError"),
        (5003, "TIMEOUT", ""),
        (5004, "NODE_FAIL", ""),
        (
            5005,
            "FAILED",
            "RuntimeError: CUDA out of memory. Tried to allocate 2 GiB\nbye",
        ),
        (
            5006,
            "FAILED",
            "ModuleNotFoundError: No module named 'torch'",
        ),
    ] {
        world.write(&format!("hpc1/demo/slurm-{id}.out"), log);
        world.end_job(&format!("hpc1:{id}"), state);
    }
    snapshot("failures", &world.ct("show @f").ok().stdout);
    world
        .ct("show hpc1:5005")
        .prints("why it ran out of GPU memory\n | RuntimeError: CUDA");
    let failures = &world.ct("show @f --json").json()["failures"];
    for (position, option) in ["--mem=16G", "--time=2:00:00", "--exclude=node1"]
        .into_iter()
        .enumerate()
    {
        world
            .sh(&format!(
                "{} -y",
                failures[position]["next"].as_str().unwrap()
            ))
            .ok();
        assert!(world.last_sbatch("hpc1").contains(option));
    }
    assert_eq!(
        world.ct("show @f --json").json()["counts"].to_string(),
        r#"{"FAILED":2,"PENDING":4}"#
    );
}

#[test]
fn runs_lists_the_newest_first_and_counts_every_try() {
    let world = World::new().with_queues();
    world.ct("runs").ok().says("no runs yet");
    world.end_job(&world.submit("hpc1 train --as a"), "FAILED");
    world.ct("rerun @a -y").ok();
    world.end_job("hpc1:5002", "COMPLETED");
    let queue = world
        .read("hpc1/replay/squeue-mine")
        .replace("cpu=1", "gres/gpu=2");
    world.write(
        "hpc1/replay/squeue-mine",
        queue.replace("<S>0:00<S>", "<S>45:00<S>"),
    );
    world.submit("gpu1 train");
    let runs = &world.ct("runs --json").ok().json()["runs"];
    assert_eq!(
        column(runs, "name counts gpu_hours"),
        r#"null {"PENDING":1} 0.0, a {"COMPLETED":1} 3.0"#
    );
    world
        .ct(&format!("show {}", runs[0]["ref"].as_str().unwrap()))
        .prints("gpu1:5001");
    world.ct("show @a").prints("3.00 GPU-hours");
}

#[test]
fn two_runs_differ_in_their_files_even_if_one_is_a_snapshot() {
    let world = sweep();
    world.write("laptop/demo/code.txt", "two\n");
    world
        .ct("run gpu1 train --each LR=0.1 --each SEED=1,2,3 --as new --wip --qos=high -y")
        .ok();
    let json = world.ct("show @lr @new --min val_loss --json").ok().json();
    assert_eq!(
        column(&json["differences"], "what"),
        "LR, script, options, cluster, commit, state, points, best point, min val_loss"
    );
    assert_eq!(json["differences"][7]["a"], "LR=0.2 SEED=2");
    assert_eq!(json["differences"][8]["a"], 0.2);
    world
        .on("gpu1", "cd .ct/pins/*/ && echo acc=0.3 >slurm-5001.out")
        .ok();
    world.end_job("gpu1:5001", "COMPLETED");
    world
        .ct("show @lr @new --metric acc")
        .prints("mean of last acc at shared points 0.6 0.3");
    assert_eq!(json["files"].to_string(), r#"["code.txt"]"#);
    world
        .sh(json["diff_command"].as_str().unwrap())
        .prints("-one\n+two");
}

#[test]
fn a_silent_log_is_marked_and_gpus_are_sampled_only_when_asked() {
    let world = sweep();
    let queue = world
        .read("hpc1/replay/squeue-mine")
        .replace("cpu=1", "gres/gpu=1");
    world.write(
        "hpc1/replay/squeue-mine",
        queue.replace("RUNNING<S>0:00", "RUNNING<S>50:00"),
    );
    world
        .on("hpc1", "touch -t 202001010000 slurm-5006.out")
        .ok();
    world.wrap(
        "hpc1",
        "srun",
        r#"[ "$1" = --help ] || { touch ~/sampled; echo 'node1, 0, 97, 2048, [N/A]'; }"#,
    );
    world.ct("show @lr").prints("starting; silent for ");
    let mut terminal = world.terminal("st -w hpc1");
    terminal.shows("silent for ").press("i").shows("partition");
    world.write("hpc1/demo/slurm-5006.out", "loss 2\nloss 1\n");
    terminal.press("p").shows("2 |*");
    assert!(!world.path("hpc1/sampled").exists());
    world
        .ct("show hpc1:5006")
        .prints("gpu 0 97% in use, 2.00 GiB of ?, on node1")
        .prints("log last written ");
}
