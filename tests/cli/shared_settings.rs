//! `ct.toml`

use crate::support::{World, column};

const FILE: &str = "laptop/demo/ct.toml";

fn defaults(world: &World) -> String {
    let json = world.ct("run hpc1 train -n --json").ok().json();
    column(&json["planned"], "defaults")
}

#[test]
fn the_personal_file_wins_and_targets_says_which_did() {
    let world = World::new().with_queues();
    world
        .write(FILE, "setup = 'touch shared'\noutputs = ['out']\n[targets.hpc1]\nsbatch = ['--mem=1G', '--qos=low']\nenv = { A = 1, B = 1 }\n[targets.other]\npath = '~/x'")
        .setting("setup = 'touch own'")
        .target_setting("hpc1", "sbatch = ['--mem-per-cpu=2G']\nenv = { B = 2, HF_TOKEN = 'hf_abcdef' }");
    assert_eq!(
        defaults(&world),
        r#"{"options":["--qos=low","--mem-per-cpu=2G"],"env":{"A":"1","B":"2","HF_TOKEN":"***"},"passed_env":[]}"#
    );
    world.ct("sync hpc1").ok();
    world.on("hpc1", "ls").prints("own").lacks("shared");
    world
        .ct("targets")
        .prints("outputs ct.toml [\"out\"]")
        .prints("setup .ct.toml \"touch own\"")
        .prints("targets.hpc1.env.A ct.toml 1")
        .prints("targets.hpc1.env.B .ct.toml 2")
        .lacks("touch shared")
        .lacks("hf_abcdef")
        .lacks("targets.other");
}

#[test]
fn it_gives_scripts_metrics_and_setup_and_is_never_copied() {
    let world = World::new().with_queues();
    world.write(
        FILE,
        "scripts = ['*.job']\nmetrics = ['acc']\nsetup = 'touch ../ready'",
    );
    world
        .write(
            "laptop/demo/slurm/hpc1/a.job",
            "#!/bin/bash\n#SBATCH -t 1\necho acc 0.5\n",
        )
        .push();
    let job = world.submit("all -t hpc1 --as a");
    assert!(world.path("hpc1/ready").exists());
    world.run_job(&job);
    world.ct("show @a").prints("last acc").prints("0.5");
    world.ct("init . -y").ok();
    assert!(!world.read("laptop/demo/.ct.toml").contains("*.job"));
}

#[test]
fn a_variable_that_only_it_names_leaves_only_after_a_yes() {
    let world = World::new().with_queues();
    world
        .write(FILE, "pass_env = ['KEY']")
        .set("KEY", "hush")
        .set("MORE", "more");
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("only ct.toml asks for KEY");
    let answer = |keys| {
        let mut terminal = world.terminal("run hpc1 train");
        terminal
            .answer("Submit", "y")
            .answer("asks for KEY", keys)
            .exits(0);
    };
    answer("\r");
    assert_eq!(world.submitted("hpc1"), "");
    answer("y");
    assert!(world.read("hpc1/5001/environment").contains("hush"));
    world.ct("run hpc1 train -y").ok();

    world.write(FILE, "[targets.hpc1]\npass_env = ['KEY', 'MORE']");
    world
        .ct("rerun last -y")
        .exits(1)
        .says("asks for MORE from");
    world.ct("rerun last -y --env MORE").ok();
    world
        .setting("pass_env = ['MORE']")
        .ct("run hpc1 train -y")
        .ok();
}

#[test]
fn it_can_make_nothing_run_here_and_a_broken_one_stops_only_sending() {
    let world = World::new().with_queues();
    let job = world.submit("hpc1 train");
    world.write(FILE, "notify = 'touch ~/ran'\nfetch = 'laptop'");
    world.end_job(&job, "COMPLETED");
    world.ct("wait last").ok();
    world.ct("new").says("does not use the key notify");
    assert!(!world.path("laptop/ran").exists());

    world.write(FILE, "<<<<<<< HEAD\n");
    world.ct("show last").ok().says("ct.toml, line 1");
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("ct.toml, line 1");
    assert_eq!(world.states_in_queue("hpc1"), "5001 COMPLETED");
}

#[test]
fn init_takes_its_clusters_and_their_paths() {
    let world = World::new();
    world.write(FILE, "[targets.hpc1]\npath = '~/team/demo'");
    world
        .sh("rm -rf .ct.toml .git/ct ../../hpc1/demo slurm/hpc1")
        .ok();
    world
        .push()
        .ct("init . -y")
        .ok()
        .says("hpc1: cloned to ~/team/demo");
}
