//! Stored files: as people save them, when they are broken, and from earlier versions.

use crate::support::{World, column};

const PROJECT: &str = "laptop/demo/.ct.toml";
const OUTBOX: &str = "laptop/demo/.git/ct/outbox.json";
const CONFIG: &str = "laptop/.config/ct/config.toml";

#[test]
fn a_broken_or_newer_file_is_named_and_left_alone() {
    let world = World::new();
    for file in [PROJECT, CONFIG] {
        let good = world.read(file);
        for (text, words) in [
            (b"# note\nname = \"demo\nx".as_slice(), ".toml, line 2"),
            (b"\n\nbranch = 3\nclusters = 3\n", "invalid type"),
            (b"\n# caf\xe9\n", "line 2: this is not UTF-8"),
            (
                b"version = 2\nbranch = 3\nclusters = 3\n",
                "format version 2",
            ),
            (b"version = 2\n", "upgrade ct"),
        ] {
            world.write(file, text).ct("init . -y").exits(1).says(words);
            assert_eq!(std::fs::read(world.path(file)).unwrap(), text);
        }
        world.write(file, good);
    }
}

#[test]
fn a_save_keeps_comments_unknown_keys_and_line_ends() {
    let world = World::new();
    let typed = "\u{feff}# mine\r\nversion = 1\r\n'name' = 'demo' # short\r\nbrnach = \"x\"\r\ntargets = { hpc1 = { path = '~/demo' } }\r\n";
    world.write(PROJECT, format!("{typed}\r\n[ledger] # what ran\r\n"));
    world
        .ct("run all -y")
        .ok()
        .says("brnach")
        .says("did you mean branch?");
    let saved = world.read(PROJECT);
    assert!(
        saved.starts_with(typed) && saved.contains("[ledger] # what ran\r\n"),
        "{saved}"
    );
    assert_eq!(saved.matches('\n').count(), saved.matches("\r\n").count());
    world.ct("run all -y").ok().says("nothing new");

    let typed = "clusters = [\n  'hpc1', # big\n  'gpu1',\n] # two\ncolour = true\n";
    world
        .write(CONFIG, typed)
        .ct("init --clusters hpc1,gpu1")
        .ok()
        .says("colour");
    assert!(
        world.read(CONFIG).starts_with(typed),
        "{}",
        world.read(CONFIG)
    );
}

fn python_project() -> World {
    let world = World::new();
    world.sh("rm -r .git/ct").ok();
    let commit = world.sh("git rev-parse --short HEAD").stdout;
    for (name, path) in [("project.toml", PROJECT), ("config.toml", CONFIG)] {
        world.write(path, World::fixture(&format!("formats/python/{name}")));
    }
    for name in ["seen.jsonl", "jobs.jsonl"] {
        let lines =
            World::fixture(&format!("formats/python/{name}")).replace("c921f45", commit.trim());
        world.write(&format!("laptop/.local/state/ct/demo/{name}"), lines);
    }
    world
}

#[test]
fn the_python_ct_s_state_is_imported_and_left_as_it_was() {
    let world = python_project();
    let before = world.sh("cksum ../.local/state/ct/demo/*").stdout;
    world
        .job("hpc1/fresh", "")
        .push()
        .ct("run all -n")
        .ok()
        .lacks("train");
    assert_eq!(
        world.read(PROJECT),
        World::fixture("formats/python/project.toml")
    );
    world
        .write("hpc1/demo/slurm-4821.out", "from before\n")
        .ct("log 4821")
        .ok()
        .says("imported")
        .prints_only("from before\n");
    world
        .ct("run all -y")
        .ok()
        .prints_only("hpc1:5001\n")
        .lacks("imported");
    assert!(
        world
            .read(PROJECT)
            .contains("git:00000000000000000000000000000000000000aa submitted")
    );
    world.ct("rerun 4821 -y").ok();
    world
        .sh("cksum ../.local/state/ct/demo/*")
        .prints_only(&before);
}

#[test]
fn what_the_python_ct_sends_later_is_not_offered() {
    let world = python_project();
    world.job("hpc1/later", "").push().ct("new").prints("later");
    let blob = world
        .sh("git rev-parse HEAD:slurm/hpc1/later.sbatch")
        .stdout;
    let line = serde_json::json!({"target": "hpc1", "path": "slurm/hpc1/later.sbatch", "blob": blob.trim(), "status": "submitted", "at": jiff::Timestamp::now()});
    world
        .append(
            "laptop/.local/state/ct/demo/seen.jsonl",
            &format!("\n{line}\n"),
        )
        .ct("new")
        .ok()
        .prints_only("");
}

#[test]
fn format_version_1_opens_whole() {
    let world = World::new();
    for (name, path) in [
        ("project.toml", PROJECT),
        ("config.toml", CONFIG),
        ("history.jsonl", "laptop/demo/.git/ct/history.jsonl"),
        ("outbox.json", "laptop/demo/.git/ct/outbox.json"),
        ("imported.json", "laptop/demo/.git/ct/imported.json"),
        (
            "sightings.json",
            "laptop/.local/state/ct/.sightings/hpc1.json",
        ),
        (
            "receipt",
            "hpc1/.ct/receipts/00000000000000aa/00000000000000cc",
        ),
    ] {
        world.write(path, World::fixture(&format!("formats/1/{name}")));
    }
    // The mark says that these two bytes were imported, so the project is not offered them again.
    world.write("laptop/.local/state/ct/demo/seen.jsonl", "{}");
    assert_eq!(
        column(&world.ct("seen --json").ok().json()["files"], "status"),
        "skipped, submitted, skipped, unknown"
    );
    let shown = world.ct("show 4821 --json").ok().json();
    assert_eq!(
        column(&shown["jobs"], "state exit_code pinned options args env"),
        r#"FAILED 3 true ["--qos=high"] ["two words"] {"LR":"1e-3"}"#
    );
    world
        .ct("sync hpc1")
        .ok()
        .says("had sent slurm/hpc1/eval.sbatch LR=1e-3 as hpc1:4830");
    assert_eq!(
        world.read("laptop/demo/.git/ct/imported.json"),
        World::fixture("formats/1/imported.json")
    );
}

#[test]
fn a_torn_line_of_history_costs_only_itself() {
    let world = World::new();
    world.submit("hpc1 train");
    world
        .append(
            "laptop/demo/.git/ct/history.jsonl",
            "{\"version\":1,\"id\":\"9",
        )
        .submit("hpc1 train");
    assert_eq!(
        column(&world.ct("st -a --json").json()["jobs"], "id"),
        "5002, 5001"
    );
}

#[test]
fn a_setting_below_the_ledger_is_told_where_it_belongs() {
    World::new()
        .append(PROJECT, "pin = true\n")
        .ct("new")
        .exits(1)
        .says("belongs at the top");
}

/// A project in the state in which one of the `formats` samples left `run hpc1 a b c`, today.
fn interrupted_project(sample: &str) -> World {
    let world = World::of_the_samples();
    world
        .job("hpc1/a", "")
        .job("hpc1/b", "")
        .job("hpc1/c", "")
        .push();
    let sample = format!(
        "{}/tests/fixtures/formats/{sample}",
        env!("CARGO_MANIFEST_DIR")
    );
    world
        .sh(&format!(
            "cp {sample}/project.toml .ct.toml && cp {sample}/*.json* .git/ct/"
        ))
        .ok();
    world.sh(&format!(
        "mkdir -p ../../hpc1/.ct && cp -R {sample}/receipts ../../hpc1/.ct/"
    ));
    let today = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
    world.write(OUTBOX, world.read(OUTBOX).replace("2026-12-25", &today));
    // The stand-in's sbatch goes on from the two jobs that the sample has.
    world.write("hpc1/calls", "sbatch --parsable\nsbatch --parsable\n");
    world
}

#[test]
fn a_run_that_format_1_left_unsettled_or_half_sent_is_resumed() {
    for sample in ["1/unsettled", "1/half-sent"] {
        let world = interrupted_project(sample);
        // Another run in between must not end the interrupted one.
        world.ct("run all -y -t gpu1").ok();
        world
            .ct("run hpc1 a b c -y")
            .ok()
            .prints_only("hpc1:5001\nhpc1:5002\nhpc1:5003\n");
        assert_eq!(world.submitted("hpc1"), "c", "{sample}");
        assert!(world.read(OUTBOX).contains(r#""unfinished":[]"#));
        world.ct("new").ok().prints_only("");
    }
}

#[test]
fn an_unknown_send_stays_unknown_in_either_format() {
    for sample in ["1/unknown", "2"] {
        let world = interrupted_project(sample);
        assert_eq!(
            column(&world.ct("new --json").json()["files"], "status"),
            "unknown, new"
        );
        world
            .ct("run hpc1 a b c --chain -y")
            .exits(1)
            .says("unknown whether a job was made for slurm/hpc1/b.sbatch");
        assert_eq!(world.submitted("hpc1"), "", "{sample}");
        world.ct("seen --sent b hpc1:5002").ok();
        world.replay("hpc1", "captured/hpc1");
        world.replay_my_queue(
            "hpc1",
            World::fixture("captured/hpc1-squeue-mine").replace("4821", "5002"),
        );
        world
            .ct("run hpc1 a b c --chain -y")
            .ok()
            .prints_only("hpc1:5001\nhpc1:5002\nhpc1:5003\n");
        world.ct("show 5002").ok().prints("after hpc1:5001");
        assert!(
            world
                .read("hpc1/calls")
                .contains("--dependency=afterok:5002")
        );
    }
}

#[test]
fn a_second_machine_learns_the_python_ct_s_jobs_once() {
    let world = python_project();
    world.ct("sync").ok();
    world
        .set_up_desktop()
        .says("another machine has sent 1 job");
    world.remove("desktop/demo/.git/ct/journals.json");
    world.desktop("sync").ok().lacks("another machine");
}

#[test]
fn the_digest_of_a_long_history_follows_it() {
    const HISTORY: &str = "laptop/demo/.git/ct/history.jsonl";
    let world = World::new();
    world.job("hpc1/a", "").push().ct("run all -y").ok();
    let line = world.read(HISTORY);
    world.write(HISTORY, line.repeat(3000)).ct("sync").ok();
    assert!(
        world
            .read("laptop/demo/.git/ct/digest.json")
            .contains("a.sbatch")
    );
    let lose_ledger = "sed -i '/a.sbatch/d' .ct.toml .git/ct/backup.toml";
    world.sh(lose_ledger).ok();
    world.ct("new").ok().prints_only("");
    world.ct("seen --forget a").ok();
    world.ct("new").ok().prints("a.sbatch");

    // Another history of the same length is read anew.
    world.write(HISTORY, line.replace("a.sbatch", "b.sbatch").repeat(3000));
    world.ct("new").ok().prints("a.sbatch");
}
