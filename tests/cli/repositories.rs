//! push, pull, and the kinds of repository that people have.

use crate::support::World;

#[test]
fn push_keeps_the_project_file_out_of_git() {
    let world = World::new();
    world
        .write("laptop/demo/.gitignore", "*.log\r\n.ct.toml\r\n!*.toml")
        .job("hpc1/a", "")
        .ct("push")
        .ok();
    assert_eq!(
        world.read("laptop/demo/.gitignore"),
        "*.log\r\n.ct.toml\r\n!*.toml\r\n.ct.toml\r\n"
    );
    world
        .sh("git show --stat --format=%s origin/main")
        .prints("ct push")
        .prints("a.sbatch")
        .lacks(".ct.toml");
    world
        .sh("git add -f .ct.toml && ct push -m x")
        .exits(1)
        .says("git rm --cached .ct.toml");
    world
        .sh("git rm -q --cached .ct.toml && git switch -qc me/try && touch x && ct push -m '-m x'")
        .ok();
    world
        .sh("git log -1 --format=%s '@{upstream}'")
        .prints_only("-m x\n");
}

#[test]
fn pull_only_fast_forwards() {
    let world = World::new();
    world
        .sh("git reset -q --hard HEAD~ && ct pull")
        .ok()
        .says("1 commit");
    world
        .sh("git commit -q --amend -m other && ct pull")
        .exits(1)
        .says("git pull --rebase");
}

#[test]
fn push_inside_another_repository_needs_the_project_named() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .sh("git init -q ../other && cd ../other && ct push")
        .exits(1)
        .says("-p demo");
    world.sh("cd ../other && ct pull").exits(1);
    world
        .sh("cd ../other && ct run all -n")
        .ok()
        .says("this repository is not a ct project");
    world
        .sh("cd ../other && ct push -p demo && ct new")
        .ok()
        .prints("a.sbatch");
}

#[test]
fn linked_work_trees_and_links_share_one_ledger_and_history() {
    let world = World::new();
    world.append("laptop/.config/ct/config.toml", "other = \"/nowhere\"\n");
    world
        .job("hpc1/a", "")
        .push()
        .sh("git worktree add -q -b side ../side && ln -s demo ../link")
        .ok();
    world
        .sh("cd ../side && ct run all -y")
        .ok()
        .prints_only("hpc1:5001\n");
    for folder in ["demo", "link", "side"] {
        world
            .sh(&format!("cd ../{folder} && ct run all -y && ct show 5001"))
            .ok()
            .prints("a.sbatch");
    }
    assert_eq!(world.submitted("hpc1"), "a");
    assert!(!world.path("laptop/side/.ct.toml").exists());
}

fn works_after(remaking: &str) {
    let world = World::bare();
    world.sh(remaking).ok();
    let world = world.set_up();
    world.sh("git clone -q \"$(git ls-remote --get-url)\" ../colleague && cd ../colleague && echo '#!/bin/sh' >slurm/hpc1/a.sbatch && git add -A && git commit -qm a && git push -q").ok();
    world.ct("run all -y").ok().prints_only("hpc1:5001\n");
    world
        .sh("ct pull && ct rerun last -y && ct new")
        .ok()
        .says("nothing new");
}

#[test]
fn a_partial_clone_works() {
    works_after(
        "git -C ../../origin.git config uploadpack.allowFilter true; url=file://$(git remote get-url origin); rm -rf .git && git clone -q -n --filter=blob:none \"$url\" ../new && mv ../new/.git . && git reset -q",
    );
}

#[test]
fn a_sha256_repository_works() {
    works_after(
        "url=$(git remote get-url origin); rm -rf .git \"$url\"; export GIT_DEFAULT_HASH=sha256; git init -q --bare \"$url\" && git init -q && git remote add origin \"$url\" && git add -A && git commit -qm first && git push -q origin main",
    );
}

#[test]
#[ignore = "needs git 2.45 or newer; tests/run runs it where there is one"]
fn a_reftable_repository_works() {
    works_after(
        "url=$(git remote get-url origin); rm -rf .git; git clone -q -n --ref-format=reftable \"$url\" ../new && mv ../new/.git . && git reset -q",
    );
}

#[test]
fn an_origin_that_never_answers_meets_a_deadline() {
    let (world, silent) = (
        World::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    world
        .sh(&format!(
            "git remote set-url origin git://{}/demo",
            silent.local_addr().unwrap()
        ))
        .ok();
    world
        .set("CT_TIMEOUT", "1")
        .ct("new")
        .exits(1)
        .says("git fetch did not end in time")
        .lacks("nothing new");
}

#[test]
fn a_remote_of_another_name_works_on_both_sides() {
    works_after("git remote rename origin forge");
    let world = World::new();
    world.on("hpc1", "git remote rename origin lab").ok();
    world
        .job("hpc1/a", "")
        .sh("git remote rename origin forge && ct push && ct run all -y")
        .ok()
        .says("(forge/main)");
}
