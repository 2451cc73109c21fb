//! A secret stays on its machine until the user names it.

use crate::support::World;

/// Every file in which ct or git could have kept `secret`, and every command line that had it.
fn places_with(world: &World, secret: &str) -> String {
    let search = format!(
        "grep -rlF --exclude-dir=bin {secret} laptop hpc1/demo hpc1/.ct hpc1/calls commands"
    );
    world.sh(&format!("cd ../.. && {search} | sort")).stdout
}

fn with_logged_commands() -> World {
    let world = World::new().with_queues();
    let stand_in = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/stand_in/ssh");
    let log = format!("echo \"$@\" >>{}", world.path("commands").display());
    world.wrap(
        "laptop",
        "logged",
        &format!("{log}; exec {stand_in} \"$@\""),
    );
    world.set("CT_SSH", "logged").set("CT_TRACE", "1");
    world
}

#[test]
fn new_files_that_are_plainly_secrets_are_held_back_until_git_add() {
    let world = World::new();
    for name in [
        ".env",
        "keys/id_ed25519",
        "key.pem",
        ".env.example",
        "new.py",
    ] {
        world.write(&format!("laptop/demo/{name}"), "x");
    }
    let held_back = "secrets: .env, key.pem, keys/id_ed25519";
    world
        .ct("run hpc1 train --wip -y")
        .ok()
        .says(held_back)
        .says("snapshot: .env.example, new.py\n");
    world.ct("push -n").ok().says(held_back).prints_only(
        "would commit as \"ct push\":\n  ?? .env.example\n  ?? new.py\nwould push main to origin\n",
    );
    world
        .remove("laptop/demo/code.txt")
        .ct("push -y")
        .ok()
        .says("`git add .env` includes one");
    world
        .sh("git ls-tree --name-only origin/main")
        .prints_only(".env.example\n.gitignore\nnew.py\nslurm\n");
    world
        .sh("git add key.pem && ct push -y && git ls-tree --name-only origin/main")
        .prints("key.pem");
}

#[test]
fn a_snapshot_lacks_marked_edits_and_fetched_results_and_can_list_all_new_files() {
    let world = World::new();
    world.write("laptop/demo/local.yaml", "1\n").push();
    world.sh("git update-index --assume-unchanged code.txt; git update-index --skip-worktree local.yaml").ok();
    world
        .sh("echo mine | tee code.txt local.yaml; touch $(seq -f new%g 30)")
        .ok();
    world
        .write("hpc1/demo/out/loss", "1\n")
        .ct("get hpc1:out")
        .ok();
    world.write("hpc1/demo/out/loss", "22\n");
    world.ct("run hpc1 train --wip -n").ok().says("new9\n");
    world
        .ct("run hpc1 train --wip -y")
        .ok()
        .says("skip-worktree: code.txt, local.yaml")
        .says("-n lists them all");
    world
        .on("hpc1", "cd .ct/pins/*/ && cat code.txt local.yaml out/loss")
        .prints_only("one\n1\n22\n");
}

#[test]
fn a_passed_variable_reaches_the_job_and_nothing_else() {
    let world = with_logged_commands();
    world
        .job(
            "hpc1/a",
            "#SBATCH --export=NONE\necho \"$WANDB_API_KEY $OTHER\"",
        )
        .push();
    world.setting("pass_env = ['OTHER']").set("OTHER", "second");
    world
        .ct("run hpc1 a -y --env WANDB_API_KEY")
        .exits(1)
        .says("WANDB_API_KEY is not set");
    world
        .ct("run hpc1 a -y --env KEY=hunter2")
        .exits(2)
        .lacks("hunter2");
    assert_eq!(world.submitted("hpc1"), "");

    world.set("WANDB_API_KEY", "hunter2 'a'\nb");
    world
        .ct("run hpc1 a -y --env WANDB_API_KEY")
        .ok()
        .says("WANDB_API_KEY=***")
        .lacks("hunter2");
    assert!(world.last_sbatch("hpc1").contains("OTHER,WANDB_API_KEY"));
    assert_eq!(places_with(&world, "hunter2"), "");
    assert_eq!(world.run_job("hpc1:5001"), "hunter2 'a'\nb second\n");
    world
        .set("WANDB_API_KEY", "renewed")
        .ct("rerun last -y")
        .ok();
    assert_eq!(world.run_job("hpc1:5002"), "renewed second\n");
}

#[test]
fn a_secret_among_a_target_s_defaults_is_masked_and_stored_only_where_it_was_typed() {
    let world = with_logged_commands();
    world.job("hpc1/a", "echo $HF_TOKEN $MAX_TOKENS").push();
    world.target_setting("hpc1", "env = { HF_TOKEN = 'hunter2', MAX_TOKENS = 9 }");
    for line in [
        "ct run hpc1 a -n --json",
        "CT_SSH=echo ct run hpc1 a",
        "ct run hpc1 a -y",
        "ct show last",
    ] {
        world.sh(line).ok().lacks("hunter2");
    }
    world.ct("show last").prints("HF_TOKEN=*** MAX_TOKENS=9");
    let with_its_backup = "laptop/demo/.ct.toml\nlaptop/demo/.git/ct/backup.toml\n";
    assert_eq!(places_with(&world, "hunter2"), with_its_backup);
    assert_eq!(world.run_job("hpc1:5001"), "hunter2 9\n");
}

#[test]
fn credentials_in_origin_s_address_stay_on_the_laptop_and_leave_a_clone_that_has_them() {
    let world = with_logged_commands();
    let address = "https://hunter2@127.0.0.1:1/demo.git";
    let with_token =
        format!(r#"case $* in *"--get-url origin") exec echo {address};; esac; real "$@""#);
    world.wrap("laptop", "git", &with_token);
    world.on("hpc1", "rm -rf ../demo").ok();
    world
        .on("gpu1", &format!("git remote set-url origin {address}"))
        .ok();
    world
        .ct("init . -y")
        .ok()
        .says("gpu1: the clone had your credentials")
        .lacks("hunter2");
    assert_eq!(places_with(&world, "hunter2"), "");
    assert!(!world.read("gpu1/demo/.git/config").contains("hunter2"));
    world.submit("hpc1 train");
}

#[test]
fn the_project_file_is_ignored_on_a_branch_from_before_ct() {
    World::new()
        .sh("git checkout -q HEAD~ && git add -A && git status --porcelain")
        .ok()
        .prints_only("");
}
