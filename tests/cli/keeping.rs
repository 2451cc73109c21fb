//! Nothing that ct removes or writes over on a cluster is the only copy.

use crate::support::{World, column, until};

const AGE_PINS: &str = "touch -t 202001010000 .ct/pins/*.ready";

/// Returns the ref that has what was set aside.
fn reset(world: &World) -> String {
    column(
        &world.ct("sync --reset hpc1 -y --json").ok().json()["hosts"],
        "saved_ref",
    )
}

fn with_submodule() -> World {
    let world = World::new();
    for home in ["laptop", "hpc1"] {
        world.append(
            &format!("{home}/.gitconfig"),
            "[protocol \"file\"]\nallow = always\n[submodule]\nrecurse = true\n",
        );
    }
    world
        .sh("git init -q ../lib && cd ../lib && echo 1 >v && git add v && git commit -qm 1")
        .ok();
    world.sh("git submodule -q add \"$HOME/lib\" lib").ok();
    world.push();
    world
}

#[test]
fn a_reset_keeps_a_staged_version_and_an_edit_that_only_its_content_shows() {
    let world = World::new();
    world.on("hpc1", "git config core.trustctime false && echo two >code.txt && touch -t 202001010000 code.txt && git add code.txt").ok();
    world
        .on(
            "hpc1",
            "echo six >code.txt && touch -t 202001010000 code.txt .git/index",
        )
        .ok();
    let saved = reset(&world);
    world
        .on(
            "hpc1",
            &format!("git show {saved}:code.txt {saved}^2:code.txt; cat code.txt"),
        )
        .prints_only("six\ntwo\none\n");
}

#[test]
fn a_rebase_and_a_detached_commit_are_not_left_behind() {
    let world = World::new();
    world
        .on(
            "hpc1",
            "git checkout -q --detach && git commit -q --allow-empty -m mine",
        )
        .ok();
    world.ct("sync hpc1").exits(1).says("mine");
    world
        .on("hpc1", "git rebase -q --exec false HEAD~")
        .exits(1);
    world
        .ct("sync --reset hpc1 -y")
        .exits(1)
        .says("a rebase is in progress");
    world.ct("sh hpc1 -- git rebase --abort").ok();
    let saved = reset(&world);
    world
        .on("hpc1", &format!("git log --format=%s {saved}"))
        .prints("mine");
}

#[test]
fn work_in_a_submodule_is_listed_and_kept() {
    let world = with_submodule();
    world.submit("hpc1 train");
    world
        .on(
            "hpc1",
            "cd lib && git commit -q --allow-empty -m mine && echo edited >v",
        )
        .ok();
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("lib/v, lib (a commit of its own)");
    let saved = reset(&world);
    world
        .on(
            "hpc1",
            &format!("cd lib && git show {saved}:v && git log -1 --format=%s {saved}^ && cat v"),
        )
        .prints_only("edited\nmine\n1\n");
    world.submit("hpc1 train");
}

#[test]
fn a_submodule_that_cannot_be_read_warns_and_a_stale_one_needs_the_override() {
    let world = with_submodule();
    world.target_setting("hpc1", "fetch = 'origin'");
    world
        .sh("mv ../lib ../hidden && ct run hpc1 train -y")
        .ok()
        .says("cannot update a submodule");
    world
        .sh("mv ../hidden ../lib && ct run hpc1 train -y")
        .ok()
        .lacks("submodule");
    world.sh("cd lib && git commit -q --allow-empty -m unpushed && git config -f ../.git/config push.recurseSubmodules no").ok();
    world
        .push()
        .ct("run hpc1 train -y")
        .exits(1)
        .says("at another commit")
        .says("--allow-dirty");
    world.submit("hpc1 train --allow-dirty");
}

#[test]
fn results_that_a_job_committed_in_a_pin_stay() {
    let world = World::new();
    world.submit("hpc1 train --pin");
    world
        .on(
            "hpc1",
            &format!(
                "{AGE_PINS} && cd .ct/pins/*/ && echo 1 >out && git add out && git commit -qm out"
            ),
        )
        .ok();
    world.submit("hpc1 train");
    world.push().submit("hpc1 train");
    world.on("hpc1", "cat .ct/pins/*/out").prints_only("1\n");
    world
        .ct("rerun 5001 -y")
        .exits(1)
        .says("a job has made a commit in the pin .ct/pins/");
}

#[test]
fn a_pin_in_a_shared_home_stays_until_each_cluster_is_done_with_it() {
    let world = World::new();
    world
        .sh("cd ../../gpu1 && rm -rf demo && ln -s ../hpc1/demo")
        .ok();
    world.submit("hpc1 train --pin");
    world.submit("gpu1 train --pin");
    world.on("hpc1", AGE_PINS).ok();
    world.push().submit("gpu1 train");
    world.on("hpc1", "cat .ct/pins/*/code.txt").ok();
    world.submit("hpc1 train");
    world.on("hpc1", "cat .ct/pins/*/code.txt").exits(1);
}

#[test]
fn a_pin_prunes_no_work_tree_of_the_user_s() {
    let world = World::new();
    world
        .on(
            "hpc1",
            "git worktree add -q ../mine && mv ../mine ../unmounted",
        )
        .ok();
    world.submit("hpc1 train --pin");
    world
        .on("hpc1", "mv ../unmounted ../mine && git -C ../mine status")
        .ok();
}

#[test]
fn an_edit_in_a_pin_is_named_with_a_hint_that_works() {
    let world = World::new();
    world.submit("hpc1 train --pin");
    world
        .on("hpc1", "cd .ct/pins/*/ && echo edited >code.txt")
        .ok();
    let refusal = world
        .ct("run hpc1 train --pin -y")
        .exits(1)
        .says("in the pin .ct/pins/")
        .stderr;
    world.sh(refusal.rsplit('`').nth(1).unwrap()).ok();
    world.submit("hpc1 train --pin");
}

#[test]
fn a_purged_clone_is_named_and_rebuilt() {
    for purge in [
        "rm .git/HEAD code.txt .git/objects/??/*",
        "rm .git/HEAD .git/config",
        "rm code.txt .git/objects/??/*",
    ] {
        let world = World::new();
        world
            .write("hpc1/demo/results/model", "kept\n")
            .write("hpc1/demo/slurm/gpu1/train.sbatch", "edited\n");
        // A repository further up must not pass for the clone.
        world
            .on("hpc1", &format!("git init -q .. && {purge} -f"))
            .ok();
        world
            .ct("run hpc1 train -y")
            .exits(1)
            .says("is damaged")
            .says("ct sync --reset hpc1");
        world.ct("init . -y").lacks("another repository");
        let saved = reset(&world);
        world
            .on(
                "hpc1",
                &format!("cat results/model code.txt; git show {saved}:slurm/gpu1/train.sbatch"),
            )
            .prints_only("kept\none\nedited\n");
        world.submit("hpc1 train");
    }
}

#[test]
fn a_clone_of_another_account_gets_git_s_cause_and_remedy() {
    let world = World::new();
    world.append(
        "hpc1/.profile",
        "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1\n",
    );
    for args in ["sync hpc1", "init . -y"] {
        world
            .ct(args)
            .exits(1)
            .says("belongs to another account")
            .says("safe.directory");
    }
}

#[test]
fn a_command_that_is_killed_and_repeated_waits_for_its_git() {
    for (git_command, args) in [
        ("checkout", "sync --reset hpc1 -y"),
        ("clone", "init . -y"),
        ("worktree", "run hpc1 train --pin -y"),
    ] {
        let world = World::new();
        world.write("hpc1/demo/code.txt", "edited");
        if git_command == "clone" {
            world.on("hpc1", "rm -rf ../demo").ok();
        }
        let slow = format!(
            r#"case " $* " in *" {git_command} "*)
                mkdir ~/busy || exit; sleep 2; real "$@"; status=$?; rmdir ~/busy; exit $status;;
            esac; real "$@""#
        );
        // Like sshd's, this session outlives its client.
        world
            .append("hpc1/.lab", "trap '' TERM\n")
            .wrap("hpc1", "git", &slow);
        let mut first = world.spawn(args);
        until("git", || world.path("hpc1/busy").exists());
        first.kill().unwrap();
        first.wait().unwrap();
        world.ct(args).ok();
    }
}

#[test]
fn a_batch_stops_when_the_clone_moves_under_it() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    world.wrap("hpc1", "sbatch", r#"real "$@"; git reset -q --hard HEAD~"#);
    world
        .ct("run all -y")
        .exits(1)
        .says("the clone moved")
        .says("not sent: slurm/hpc1/b.sbatch");
    assert_eq!(world.submitted("hpc1"), "a");
}

#[test]
fn a_submodule_s_untracked_files_pass_to_an_automatic_pin_and_back() {
    let world = with_submodule().with_queues();
    world
        .job("hpc1/a", "cat lib/weights | tee lib/out")
        .push()
        .submit("hpc1 train");
    world
        .write("hpc1/demo/lib/weights", "w\n")
        .write("laptop/demo/code.txt", "two")
        .push();
    assert_eq!(world.run_job(&world.submit("hpc1 a")), "w\n");
    world.ct("sync hpc1 -y").ok();
    assert_eq!(world.read("hpc1/demo/lib/out"), "w\n");
}
