//! The clones on the clusters: only origin's commit runs there.

use crate::support::{World, column, until};

#[test]
fn sync_reports_each_host() {
    let world = World::new();
    world.write(
        "gpu1/.down",
        "ssh: connect to host gpu1 port 22: Connection timed out",
    );
    let json = world.ct("sync --json").exits(1).json();
    assert_eq!(
        column(&json["hosts"], "host status"),
        "gpu1 failed, hpc1 updated"
    );
    assert_eq!(column(&json["errors"], "host kind"), "gpu1 timeout");
    world.ct("sync hpc1").ok().prints("hpc1 current");
}

#[test]
fn edited_tracked_files_stop_a_run() {
    let world = World::new();
    world
        .write("hpc1/demo/code.txt", "edited")
        .write("hpc1/demo/untracked", "");
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("code.txt")
        .says("--allow-dirty")
        .lacks("untracked");
    world
        .on("hpc1", "git update-index --assume-unchanged code.txt")
        .ok();
    world.ct("run hpc1 train -y").exits(1).says("code.txt");
    world.ct("run hpc1 train -y --allow-dirty").ok();
    world.ct("sync --reset -y").ok();
    assert_eq!(
        (
            world.submitted("hpc1").as_str(),
            world.read("hpc1/demo/code.txt").as_str()
        ),
        ("train", "one\n")
    );
}

#[test]
fn a_clone_that_cannot_fast_forward_is_refused_and_can_be_reset() {
    for divergence in ["own commit", "rewound", "force-pushed"] {
        let world = World::new();
        world.ct("sync").ok();
        match divergence {
            "own commit" => world.on("hpc1", "git commit -q --allow-empty -m mine"),
            "rewound" => world.sh("git push -qf origin HEAD~:main"),
            _ => world.sh("git commit -q --amend -m other && git push -qf"),
        }
        .ok();
        let old = world.on("hpc1", "git rev-parse HEAD").stdout;
        world
            .ct("run hpc1 train -y --allow-dirty")
            .exits(1)
            .says("ct sync --reset hpc1");
        world.ct("targets").exits(1).prints("hpc1 diverged");
        world
            .write("hpc1/demo/code.txt", "edited")
            .write("hpc1/demo/result", "kept");
        world
            .ct("sync --reset hpc1")
            .exits(2)
            .says("edits in code.txt")
            .says("-y");
        let saved = column(
            &world.ct("sync --reset hpc1 -y --json").ok().json()["hosts"],
            "saved_ref",
        );
        world
            .on(
                "hpc1",
                &format!("git rev-parse {saved}^; git show {saved}:code.txt; cat result code.txt"),
            )
            .prints_only(&format!("{old}editedkeptone\n"));
        world.submit("hpc1 train");
    }
}

#[test]
fn a_reset_never_writes_over_an_untracked_file() {
    let world = World::new();
    world
        .write("hpc1/demo/code.txt", "edited")
        .write("hpc1/demo/result", "kept")
        .write("hpc1/demo/.git/info/exclude", "result\n");
    world
        .write("laptop/demo/result", "committed")
        .push()
        .ct("sync --reset hpc1 -y")
        .exits(1)
        .says("result");
    world
        .on("hpc1", "cat result code.txt")
        .prints_only("keptedited");
}

#[test]
fn a_stale_lock_and_a_missing_clone_name_their_remedies() {
    let world = World::new();
    world
        .write("hpc1/demo/.git/index.lock", "")
        .on("gpu1", "mv ../demo ../gone")
        .ok();
    world
        .ct("sync")
        .exits(1)
        .says("index.lock")
        .says("remove that file")
        .says("gpu1: there is no clone")
        .says("ct init .");
}

#[test]
fn a_job_sees_the_committed_version_of_a_submodule() {
    let world = World::new();
    for home in ["laptop", "hpc1"] {
        world.append(
            &format!("{home}/.gitconfig"),
            "[protocol \"file\"]\nallow = always\n",
        );
    }
    world
        .sh("git init -q ../lib && cd ../lib && echo 1 >v && git add v && git commit -qm 1")
        .ok();
    world.sh("git submodule -q add \"$HOME/lib\" lib").ok();
    // With this, a plain `cd lib` enters another folder.
    world
        .append("hpc1/.profile", "export CDPATH=$HOME\n")
        .write("hpc1/lib/own", "");
    world.push().submit("hpc1 train");
    assert_eq!(world.read("hpc1/demo/lib/v"), "1\n");
    world
        .sh("cd ../lib && echo 2 >v && git commit -qam 2 && cd ../demo/lib && git pull -q")
        .ok();
    world.push().submit("hpc1 train");
    assert_eq!(world.read("hpc1/demo/lib/v"), "2\n");
    world.submit("hpc1 train --pin");
    world.on("hpc1", "cat .ct/pins/*/lib/v").prints_only("2\n");
}

#[test]
fn lfs_files_without_git_lfs_are_refused_before_the_clone_moves() {
    let world = World::new();
    world.wrap(
        "hpc1",
        "git",
        r#"case " $* " in *" lfs "*) exit 1;; esac; real "$@""#,
    );
    world.write("laptop/demo/.gitattributes", "*.pt filter=lfs\n");
    world
        .write(
            "laptop/demo/model.pt",
            "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
        )
        .push();
    world
        .ct("run hpc1 train -y")
        .exits(1)
        .says("Git LFS")
        .says("model.pt");
    assert!(!world.path("hpc1/demo/.gitattributes").exists());
}

#[test]
fn a_path_may_hold_spaces_and_variables_of_the_login_shell() {
    let world = World::new();
    world.sh(r#"mkdir "../../hpc1/my scratch" && mv ../../hpc1/demo "../../hpc1/my scratch/it's here""#).ok();
    let settings = world.read("laptop/demo/.ct.toml").replace(
        "[targets.hpc1]\npath = \"~/demo\"",
        "[targets.hpc1]\npath = \"$SCRATCH/it's here\"",
    );
    world
        .write("laptop/demo/.ct.toml", settings)
        .ct("sync hpc1")
        .exits(1)
        .says("$SCRATCH/it's here");
    world
        .append("hpc1/.profile", "export SCRATCH=\"$HOME/my scratch\"\n")
        .submit("hpc1 train");
    world.ct("sh hpc1 pwd").ok().prints("my scratch/it's here");
}

#[test]
fn a_profile_that_execs_another_shell_still_gives_its_environment() {
    let world = World::new();
    world.append(
        "hpc1/.profile",
        "export FROM_PROFILE=yes\nread line\nexec sh\n",
    );
    world
        .wrap(
            "hpc1",
            "sbatch",
            r#"echo "$FROM_PROFILE" >~/seen; real "$@""#,
        )
        .submit("hpc1 train");
    assert_eq!(
        (
            world.read("hpc1/seen").as_str(),
            world.submitted("hpc1").as_str()
        ),
        ("yes\n", "train")
    );
}

#[test]
fn old_settled_receipts_are_pruned() {
    let world = World::new();
    world.submit("hpc1 train");
    world
        .on("hpc1", "touch -t 202001010000 ../.ct/receipts/*/*")
        .ok();
    world.submit("hpc1 train");
    let receipts = || world.on("hpc1", "cat ../.ct/receipts/*/????????????????");
    until("the old receipt to go", || {
        receipts().stdout == "5002\nexit 0\n"
    });
}

#[test]
fn an_idle_pin_loses_its_code_and_keeps_its_outputs() {
    let world = World::new();
    let first = world.submit("hpc1 train --pin");
    world
        .on(
            "hpc1",
            "cd .ct/pins/*/ && echo result >out && touch -t 202001010000 ../*.ready",
        )
        .ok();
    world.push().submit("hpc1 train");
    world.on("hpc1", "ls .ct/pins/*/").prints_only("out\n");
    world.ct(&format!("rerun {first} -y")).ok();
    world
        .on("hpc1", "cd .ct/pins/*/ && cat out code.txt")
        .prints_only("result\none\n");
}

#[test]
fn a_commit_that_left_origin_is_not_rerun() {
    let world = World::new();
    world.submit("hpc1 train");
    world
        .sh("git commit -q --amend -m other && git push -qf")
        .ok();
    world
        .ct("rerun last -y")
        .exits(1)
        .says("no longer on origin/main");
}

#[test]
fn targets_names_each_fault_and_its_remedy() {
    let world = World::new();
    world
        .replay("hpc1", "captured/hpc1")
        .ct("targets")
        .ok()
        .prints("hpc1 behind 22.05.8 ~/demo")
        .prints("1 commit behind readable");
    for (words, kind, remedy) in [
        ("ssh: Could not resolve hostname gpu1", "name", "HostName"),
        (
            "ssh: connect to host gpu1 port 22: Connection refused",
            "refused",
            "Port",
        ),
        (
            "Connection timed out during banner exchange",
            "timeout",
            "VPN",
        ),
        ("Host key verification failed.", "host_key", "ct login gpu1"),
        (
            "me@gpu1: Permission denied (keyboard-interactive).",
            "login",
            "ct login gpu1",
        ),
    ] {
        let json = world
            .write("gpu1/.down", words)
            .ct("targets --json")
            .exits(1)
            .says(remedy)
            .json();
        assert_eq!(column(&json["hosts"], "status"), format!("{kind}, behind"));
    }
}

#[test]
fn untracked_things_in_the_place_of_tracked_ones_are_never_removed() {
    let world = World::new();
    world
        .write("hpc1/demo/.git/info/exclude", "settings\n")
        .write("hpc1/demo/settings", "mine");
    world
        .write("laptop/demo/settings", "theirs")
        .push()
        .ct("sync hpc1")
        .exits(1)
        .says("settings");
    assert_eq!(world.read("hpc1/demo/settings"), "mine");
    world
        .on(
            "gpu1",
            "rm code.txt && mkdir code.txt && echo kept >code.txt/model",
        )
        .ok();
    world
        .ct("sync --reset gpu1 -y")
        .exits(1)
        .says("code.txt is in the way");
    world
        .on(
            "gpu1",
            "mv code.txt .. && mv slurm ../moved && ln -s ../moved slurm && cat ../code.txt/model",
        )
        .prints_only("kept\n");
    world
        .ct("sync --reset gpu1 -y")
        .exits(1)
        .says("is in the way");
    assert!(world.path("gpu1/demo/slurm").is_symlink());
}

#[test]
fn of_two_that_find_a_clone_s_lock_abandoned_one_goes_on_at_a_time() {
    let world = World::new();
    let library = concat!(env!("CARGO_MANIFEST_DIR"), "/src/remote/git.sh");
    // Each has seen the old holder by the time that the first removes its lock.
    let racer = format!(
        r#". {library}; timeout=9 delay=$1
        rm() {{ sleep "$delay"; command rm "$@"; }}
        claim_turn turn; echo in; sleep 1; echo out; command rm turn"#
    );
    world
        .write("laptop/demo/racer", racer)
        .sh("ln -s $(uname -n):99999999 turn; bash racer 0.2 & bash racer 0.6; wait")
        .prints_only("in\nout\nin\nout\n");
}

#[test]
fn a_small_change_is_uploaded_and_a_large_one_is_fetched() {
    let world = World::new();
    let has_fetched = |host: &str| world.path(&format!("{host}/demo/.git/FETCH_HEAD")).exists();
    world.target_setting("gpu1", "fetch = 'origin'");
    world.ct("sync").ok();
    assert!(!has_fetched("hpc1") && has_fetched("gpu1"));
    world
        .on("hpc1", "git status -sb")
        .prints_only("## main...origin/main\n");
    world.sh("head -c 400000 /dev/urandom >large").ok();
    world.push().ct("sync").ok();
    assert!(has_fetched("hpc1"));
}

#[test]
fn sync_reads_the_queue_only_where_a_clone_will_move() {
    let world = World::new().with_queues();
    let job = world.submit("hpc1 train");
    world.remove("hpc1/calls").ct("sync hpc1").ok();
    assert_eq!(world.read("hpc1/calls"), "");
    // Someone else's push, of which this laptop has not heard.
    world.write("laptop/demo/code.txt", "two\n").push();
    world
        .sh("git update-ref refs/remotes/origin/main HEAD~")
        .ok();
    world
        .ct("sync hpc1")
        .ok()
        .says(&format!("{job} will see the new code"));
}
