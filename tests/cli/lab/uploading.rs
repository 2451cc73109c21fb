//! Clusters that cannot read origin, and snapshots of the work tree.

use crate::support::{World, column, until};

impl World {
    /// Keeps git on `host` from every remote, and counts its tries in `~/tries`.
    fn cut_off(&self, host: &str) -> &Self {
        let settings = format!(
            "[url \"nowhere:\"]\ninsteadOf = {0}/origin.git\ninsteadOf = {0}/laptop\ninsteadOf = file://\n[core]\nsshCommand = echo >>~/tries && false\n[ssh]\nvariant = ssh\n",
            self.root.display()
        );
        self.append(&format!("{host}/.gitconfig"), &settings)
    }

    fn clone_anew(&self, host: &str) -> &Self {
        std::fs::remove_dir_all(self.path(&format!("{host}/demo"))).unwrap();
        self
    }
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_cluster_that_cannot_read_origin_gets_its_commits_from_the_laptop() {
    let world = World::lab("gpu1");
    // A small commit would be uploaded in any case.
    world.sh("head -c 400000 /dev/urandom >large").ok();
    world.cut_off("gpu1").job("gpu1/a", "cat code.txt").push();
    world
        .ct("run all -y --wait")
        .ok()
        .says("gpu1 cannot read origin");
    world.remove("gpu1/tries");
    world.write("laptop/demo/code.txt", "two\n").push();
    world
        .write("laptop/demo/code.txt", "unpushed\n")
        .sh("git commit -qam unpushed")
        .ok();
    world
        .ct("run gpu1 a -y --pin -f")
        .ok()
        .prints("\ntwo\n")
        .lacks("cannot read");
    assert_eq!(world.read("gpu1/tries"), "");
    assert_eq!(
        column(&world.ct("targets --json").ok().json()["hosts"], "carried"),
        "true"
    );
    world
        .on("gpu1", "git log --all --format=%s")
        .ok()
        .lacks("unpushed");

    world.on("gpu1", "rm .git/HEAD").ok();
    world.ct("sync --reset -y").ok();
    world
        .on("gpu1", "git fsck && cat code.txt")
        .ok()
        .prints("two");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn the_first_clone_is_carried_with_its_submodules_also_from_a_shallow_laptop() {
    let world = World::lab("gpu1");
    world.append("laptop/.gitconfig", "[protocol \"file\"]\nallow = always\n");
    let library = |name: &str| {
        format!(
            "git init -q ~/{name} && cd ~/{name} && echo {name} >v && git add v && git commit -qm 1"
        )
    };
    world.sh(&library("inner")).ok();
    world
        .sh(&format!(
            "{} && git submodule -q add ~/inner 'in ner' && git commit -qm 2",
            library("outer")
        ))
        .ok();
    world
        .sh("git submodule -q add ~/outer lib && git submodule -q update --init --recursive")
        .ok();
    world
        .job("gpu1/a", "cat lib/v 'lib/in ner/v'")
        .push()
        .sh("git fetch -q --depth=1")
        .ok();

    world
        .cut_off("gpu1")
        .clone_anew("gpu1")
        .ct("init . -y")
        .ok()
        .says("cannot read origin")
        .lacks("warning");
    world
        .on("gpu1", "git fsck && git status --porcelain")
        .ok()
        .prints_only("");
    world.ct("run gpu1 a -y -f").ok().prints("outer\ninner\n");
    world
        .write("laptop/demo/lib/v", "edited\n")
        .ct("run gpu1 a -y -f --wip")
        .ok()
        .prints("edited\ninner\n");

    world.sh("git -C lib commit -qam unpushed").ok();
    world
        .push()
        .ct("run gpu1 a -y")
        .exits(1)
        .says("is not on its remote");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn lfs_files_are_carried_and_a_shallow_cluster_takes_a_merge() {
    let world = World::lab("hpc1");
    world.wrap(
        "hpc1",
        "git-lfs",
        &format!(
            "exec {}/tools/git-lfs \"$@\"",
            std::env::var("CT_LAB").unwrap()
        ),
    );
    world.push().push().ct("sync").ok();
    world.on("hpc1", "git fetch -q --depth=1 && git reflog expire --expire=now --all && git gc -q --prune=now").ok();
    world.sh("git lfs install && git lfs track '*.pt' && cp ../.gitconfig ../../hpc1/ && git remote set-url origin file://$(git remote get-url origin)").ok();
    world.sh("git checkout -qb side HEAD~2 && git commit -q --allow-empty -m side && git checkout -q main && git merge -q side -m merge").ok();
    world
        .write("laptop/demo/model.pt", "weights\n")
        .job("hpc1/a", "cat model.pt")
        .push();
    world
        .cut_off("hpc1")
        .target_setting("hpc1", "fetch = 'laptop'");
    world.ct("run all -y -f").ok().prints("\nweights\n");
    assert_eq!(world.read("hpc1/tries"), "");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_snapshot_runs_the_work_tree_and_changes_nothing() {
    let world = World::lab("gpu1");
    world
        .append("laptop/demo/.gitignore", "secret\n")
        .push()
        .ct("sync")
        .ok();
    world
        .write("laptop/demo/code.txt", "staged\n")
        .sh("git add code.txt && git add -f .ct.toml")
        .ok();
    world
        .write("laptop/demo/code.txt", "edited\n")
        .write("laptop/demo/new file", "new\n")
        .write("laptop/demo/secret", "");
    world.job("gpu1/a", "cat code.txt 'new file'; ls -A");
    let state = || {
        world.sh("git status --porcelain; git rev-parse HEAD; git stash list; git ls-remote; cksum .ct.toml; git -C ../../gpu1/demo status -sb").stdout
    };
    let before = state();
    let ran = world
        .ct("run gpu1 a --wip -y -f")
        .ok()
        .says("new in the snapshot: new file, slurm/gpu1/a.sbatch");
    ran.prints("edited\nnew\n")
        .lacks("secret")
        .lacks(".ct.toml");
    assert_eq!(state(), before);

    let shown = world
        .ct("show last")
        .ok()
        .prints("a snapshot of the work tree")
        .lines();
    let command = shown
        .iter()
        .find_map(|line| line.strip_prefix("changes"))
        .unwrap();
    world.sh(command).ok().prints("+edited");
    world.sh("git rm -q --cached .ct.toml").ok();
    world
        .write("laptop/demo/code.txt", "later\n")
        .push()
        .ct("new")
        .ok()
        .prints("a.sbatch new");
    world
        .sh("git gc -q --prune=now && ct rerun last -y -f")
        .ok()
        .prints("edited\nnew\n");
    world
        .ct("rerun last -y -f --latest")
        .ok()
        .prints("later\nnew\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn a_snapshot_s_files_go_once_its_jobs_have_ended() {
    let world = World::lab("hpc1");
    world
        .job(
            "hpc1/a",
            "#SBATCH --export=NONE\necho \"$PYTHONPATH\" >result",
        )
        .write("laptop/demo/src/lib.py", "");
    let held = world.submit("hpc1 a --wip --sbatch=--hold");
    for round in 0..3 {
        let job = world
            .write("laptop/demo/code.txt", round.to_string())
            .submit("hpc1 a --wip");
        world.until_state(&job, "COMPLETED");
    }
    assert_eq!(world.on("hpc1", "ls .ct/pins/*/code.txt").lines().len(), 2);
    assert_eq!(
        world
            .on("hpc1", "grep -l 'pins/.*/src:' .ct/pins/*/result")
            .lines()
            .len(),
        3
    );
    world.control("release", &held);
    world.until_state(&held, "COMPLETED");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn setup_runs_in_the_login_environment_when_its_files_change() {
    let world = World::lab("mod1");
    world.setting("setup = 'module load uv; cat uv.lock >>~/log; [ ! -e ~/broken ]'");
    world
        .write("laptop/demo/uv.lock", "1\n")
        .push()
        .ct("run mod1 train -y")
        .ok()
        .says("mod1 | loaded uv");
    world
        .write("laptop/demo/code.txt", "two")
        .push()
        .ct("run mod1 train -y")
        .ok()
        .lacks("setup");
    world.ct("sync --setup").ok();
    world
        .write("laptop/demo/uv.lock", "2\n")
        .ct("run mod1 train -y --wip")
        .ok()
        .says("set up with another uv.lock")
        .says("`ct push`");
    world
        .write("mod1/broken", "")
        .push()
        .ct("run mod1 train -y")
        .exits(1)
        .says("setup failed")
        .prints_only("");
    world.remove("mod1/broken").ct("sync").ok();
    world.ct("sync").ok();
    assert_eq!(world.read("mod1/log"), "1\n1\n2\n2\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn setup_shows_its_output_as_it_comes_and_never_runs_twice_at_once() {
    let world = World::lab("hpc1");
    world.target_setting("hpc1", "setup = 'echo start | tee -a ~/log; until [ -e ~/go ]; do sleep 0.1; done; echo end >>~/log'");
    world
        .sh("git clone -q ../../origin.git ../other && cp .ct.toml ../other/")
        .ok();
    let mut first = world.spawn("sync");
    until("its first line", || {
        world.read("laptop/err").contains("hpc1 | start")
    });
    let mut second = world
        .write("laptop/calls", "")
        .wrap("hpc1", "readlink", r#"echo >>~/../laptop/calls; real "$@""#)
        .command("cd ../other && ct sync --setup >/dev/null 2>&1")
        .spawn()
        .unwrap();
    until("the second to wait", || {
        world.read("laptop/calls").len() > 2
    });
    world.write("hpc1/go", "");
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    assert_eq!(world.read("hpc1/log"), "start\nend\nstart\nend\n");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn put_copies_to_a_host_that_prints_a_greeting() {
    let world = World::lab("gpu1");
    world
        .sh("mkdir data && head -c 5000000 /dev/urandom >'data/a b'")
        .ok();
    world.ct("put data gpu1: && cmp 'data/a b' '../../gpu1/demo/data/a b' && ct put data gpu1: && ct get gpu1:data").ok().says("copied 0 files (0 B); 1 unchanged");
}
