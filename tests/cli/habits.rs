//! What Slurm's users type by habit works, or is answered with what to type.

use crate::support::World;

#[test]
fn sbatch_s_long_options_work_as_they_are() {
    let world = World::new().with_queues();
    world.submit("hpc1 --exclusive train --gres=gpu:2 --mem 32G --sbatch --qos=high -- --mem 1");
    let call = world.last_sbatch("hpc1");
    assert!(
        call.contains(" --exclusive --gres=gpu:2 --mem=32G --qos=high /"),
        "{call}"
    );
    assert!(call.ends_with("train.sbatch --mem 1"), "{call}");
    world.ct("-p demo rerun last --mem 64G -y").ok();
    assert!(world.last_sbatch("hpc1").contains("--qos=high --mem=64G "));

    world.set("CT_SSH", "echo");
    world
        .ct("sh --alloc hpc1 --gres gpu:1")
        .ok()
        .prints("--gres=gpu:1");
    world
        .ct("sh hpc1 du --exclude x")
        .ok()
        .prints("du --exclude x");
}

#[test]
fn a_slip_is_answered_with_what_to_type() {
    let world = World::new();
    for (args, advice) in [
        (
            "run hpc1 train --partiton long",
            "did you mean --partition?",
        ),
        ("run hpc1 train -J name", "did you mean --job-name?"),
        ("run hpc1 train -t 2:00:00", "write --time 2:00:00"),
        ("run hpc1 train -n 4", "write --ntasks 4"),
        ("run hpc1 train -p gpu", "write --partition gpu"),
        ("run hpc1 train --mem", "--mem needs a value"),
        ("run hpc1 train -n2", "write --ntasks 2"),
        ("run hpc1 train --test-only", "that is --check"),
        (
            "run hpc1 train --dependency=afterok:hpc1:7",
            "--after takes",
        ),
        ("run hpc1 train --each LR=1,2 -- {lr}", "write {LR}"),
        (
            "run hpc1 train --export=ALL,LANG",
            "--env LANG passes yours",
        ),
        ("run hpc1 gpu1", "ct run all -t hpc1,gpu1"),
        ("rerun last --wip", "ct run HOST FILE --wip"),
        ("sh hpc1 --aloc", "did you mean --alloc?"),
        ("squeue", "`ct st`"),
        ("scancel 7", "`ct kill`"),
    ] {
        assert_ne!(world.ct(args).says(advice).status, 0);
    }
    assert_eq!(world.submitted("hpc1"), "");
    world
        .ct("run hpc1 slurm/gpu1/train.sbatch -y")
        .ok()
        .says("in gpu1's folder, and goes to hpc1");
}

#[test]
fn all_means_every_cluster_to_kill_and_free_too() {
    let world = World::busy();
    assert_eq!(world.ct("free all").ok().stdout, world.ct("free").stdout);
    let world = World::new().with_queues();
    world.submit("gpu1 train");
    world.ct("kill all").exits(2).says("no terminal");
    world.ct("kill all -y").ok();
    assert_eq!(world.states_in_queue("gpu1"), "5001 CANCELLED");
}

#[test]
fn python_is_unbuffered_unless_the_user_says_otherwise() {
    let world = World::new().with_queues();
    world
        .job("a", "#SBATCH --export=NONE\necho \"[$PYTHONUNBUFFERED]\"")
        .push();
    assert_eq!(world.run_job(&world.submit("hpc1 a")), "[1]\n");
    assert!(world.last_sbatch("hpc1").contains(",PYTHONUNBUFFERED"));
    world.append("hpc1/.profile", "export PYTHONUNBUFFERED=\n");
    assert_eq!(world.run_job(&world.submit("hpc1 a")), "[]\n");
    world.target_setting("gpu1", "env = { PYTHONUNBUFFERED = '' }");
    assert_eq!(world.run_job(&world.submit("gpu1 a")), "[]\n");
}

#[test]
fn run_s_short_help_fits_one_screen() {
    let lines = World::new().ct("run -h").ok().lines();
    assert!(
        lines.len() < 24 && lines.iter().all(|line| line.len() <= 80),
        "{lines:#?}"
    );
}

#[test]
fn an_allocation_gets_those_of_the_target_s_defaults_that_salloc_takes() {
    let world = World::new();
    world.target_setting(
        "hpc1",
        "sbatch = ['--account=lab', '--mem=1G', '-o logs/%j']",
    );
    world
        .sh("CT_SSH=echo ct sh hpc1 --alloc --mem 2G")
        .prints("salloc -J interactive --account=lab --mem=2G srun");
}

#[test]
fn a_path_in_one_job_s_folder_has_that_job_s_values() {
    let world = World::new().with_queues();
    world.ct("run hpc1 train --each LR=1,2 -y").ok();
    world.write("hpc1/demo/runs/2/loss", "0.1");
    world.ct("get 'hpc1:5002:runs/{LR}'").ok();
    assert_eq!(world.read("laptop/demo/runs/2/loss"), "0.1");
}

#[test]
fn echo_shows_the_checkout_of_another_branch() {
    let world = World::new();
    world.sh("git push -q origin HEAD:dev").ok();
    world
        .sh("CT_SSH=echo ct run hpc1 train --branch dev")
        .prints("hpc1: git checkout dev\n");
}

#[test]
fn a_tag_that_is_pushed_later_reaches_the_clone() {
    let world = World::new().with_queues();
    world.ct("sync").ok();
    world.sh("git tag -am one v1 && git push -q origin v1").ok();
    world.ct("sync hpc1").ok();
    world.on("hpc1", "git describe").prints_only("v1\n");
    world.submit("gpu1 train");
    world.on("gpu1", "git describe").prints_only("v1\n");
    // A tag that origin lacks is no reason to fetch.
    world
        .sh("git tag mine; rm ../../hpc1/demo/.git/FETCH_HEAD")
        .ok();
    world.ct("sync hpc1").ok();
    assert!(!world.path("hpc1/demo/.git/FETCH_HEAD").exists());
}

#[test]
fn a_command_on_a_host_ends_and_prints_as_under_ssh() {
    let world = World::new();
    world.write("ws/.down", "Connection refused");
    world.ct("sh ws -- true").exits(255).says("refused");
    world.ct("sh all --tty -- true").exits(2);
}

#[test]
fn an_allocation_says_that_the_clone_is_behind() {
    let world = World::new();
    world.wrap("hpc1", "salloc", "true");
    world.ct("sh hpc1 --alloc").says("behind origin/main");
    world.ct("sync").ok();
    world.ct("sh hpc1 --alloc").lacks("behind");
}

#[test]
fn a_sweep_s_plan_is_its_grid() {
    let world = World::new().with_queues();
    let mut terminal =
        world.terminal("run hpc1 train --each LR=1,2,3,4 --each SEED=1,2,3,4,5,6 -- --lr {LR}");
    terminal.answer("Submit 24 jobs to hpc1?", "y");
    let (screen, _) = terminal.last_screen();
    insta::with_settings!({filters => vec![(r"\d+y ago", "6y ago"), (r"\d+d ago", "6y ago")], prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!("grid", screen) });
}
