//! `ct get`, and what `ct push` takes.

use crate::support::{World, until};

#[test]
fn files_folders_and_globs_arrive_whole_and_only_once() {
    let world = World::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    world
        .append("hpc1/.lab", "echo Welcome\n")
        .write("hpc1/demo/out/a b/it's\n[1].bin", &bytes)
        .write("hpc1/demo/out/-empty", "");
    world
        .write("hpc1/demo/runs/1/m.json", "1")
        .write("hpc1/demo/runs/2/m.json", "2")
        .write("hpc1/elsewhere/x/y", "y");
    world
        .ct("get hpc1:out -n")
        .ok()
        .prints("would copy hpc1:out/-empty");
    world
        .ct("get hpc1:out 'hpc1:runs/*/m.[i-k]son'")
        .ok()
        .says("copied 4 files")
        .says("`ct push` would commit it");
    assert_eq!(
        std::fs::read(world.path("laptop/demo/out/a b/it's\n[1].bin")).unwrap(),
        bytes
    );
    world
        .write("hpc1/demo/runs/2/m.json", "22")
        .ct("get hpc1:out hpc1:runs")
        .ok()
        .says("copied 1 file")
        .says("3 unchanged");
    world
        .ct("get 'hpc1:~/elsewhere/x' hpc1:../elsewhere -o new/place")
        .ok();
    world
        .sh("cat runs/2/m.json new/place/x/y new/place/elsewhere/x/y")
        .prints_only("22yy");
    world
        .ct("get hpc1:nothing")
        .exits(1)
        .says("no file matches nothing");
    world.ct("get 'hpc1:$(touch hit);`touch hit`'").exits(1);
    assert!(!world.path("hpc1/demo/hit").exists());
}

#[test]
fn nothing_is_written_outside_the_destination_or_over_a_tracked_file() {
    let world = World::new();
    world
        .write("hpc1/demo/code.txt", "theirs")
        .write("hpc1/demo/out/x", "x")
        .write("hpc1/demo/.ct.toml", "")
        .write("hpc1/demo/fine", "1");
    world.sh("mkdir ../outside && ln -s ../outside out").ok();
    world
        .ct("get hpc1:.")
        .exits(1)
        .says("git tracks them here: code.txt")
        .says("a link leads out")
        .says("plain path: .ct.toml");
    world
        .sh("cat code.txt fine; ls ../outside")
        .prints_only("one\n1");
    world
        .write("gpu1/demo/fine", "2")
        .ct("get hpc1:fine gpu1:fine -o both")
        .exits(1)
        .says("goes to the same place");
}

#[test]
fn a_file_that_was_edited_here_is_replaced_only_by_consent() {
    let world = World::new();
    world
        .write("hpc1/demo/out/a", "1")
        .write("hpc1/demo/out/b", "1")
        .ct("get hpc1:out")
        .ok();
    world
        .write("hpc1/demo/out/a", "22")
        .write("hpc1/demo/out/b", "22")
        .write("laptop/demo/out/a", "mine");
    world
        .ct("get hpc1:out")
        .exits(1)
        .says("not replaced")
        .says("out/a");
    world
        .terminal("get hpc1:out")
        .answer("Replace 1 file? [y/N]", "\r")
        .exits(1);
    world.sh("cat out/a out/b").prints_only("mine22");
    world
        .sh("ct get hpc1:out -y && cat out/a")
        .ok()
        .prints_only("22");
}

#[test]
fn modes_and_hard_links_arrive_and_no_link_leads_into_git() {
    let world = World::new();
    world.on("hpc1", "mkdir out hooks && echo 'echo ran' >out/a && chmod 755 out/a && ln out/a out/b && cp out/a hooks/").ok();
    world
        .sh("ct get hpc1:out && out/a && out/b && ls -A")
        .ok()
        .prints("ran\nran\n")
        .lacks("partial");
    world
        .sh("ln -s .git/hooks hooks && ct get hpc1:hooks")
        .exits(1)
        .says("belongs to git");
    assert!(!world.path("laptop/demo/.git/hooks/a").exists());
}

#[test]
fn a_killed_get_leaves_nothing_to_commit_and_the_next_one_clears_up() {
    let world = World::new();
    world.write("hpc1/demo/big", vec![7; 1 << 20]);
    world.wrap(
        "hpc1",
        "tar",
        r#"real "$@" | head -c 500000; while [ ! -e ~/go ]; do sleep 0.1; done"#,
    );
    let mut getter = world.spawn("get hpc1:big");
    until("a partial file", || {
        world.sh("ls .ct-partial").lines().len() == 1
    });
    getter.kill().unwrap();
    getter.wait().unwrap();
    world
        .write("hpc1/go", "")
        .sh("git status --porcelain -uall")
        .prints_only("");
    world.ct("get hpc1:big").exits(1);
    assert!(!world.path("laptop/demo/big").exists());
    world.remove("hpc1/bin/tar").ct("get hpc1:big").ok();
    world.sh("ls -A").lacks("partial").prints("big");
}

#[test]
fn push_refuses_conflicts_and_asks_about_a_large_file() {
    let world = World::new();
    world.sh("git checkout -qb side && echo side >code.txt && git commit -qam side && git checkout -q main").ok();
    world
        .sh("echo main >code.txt && git commit -qam main && git merge side")
        .exits(1);
    world
        .ct("push -y")
        .exits(1)
        .says("unresolved conflicts in code.txt");
    world
        .sh("git merge --abort && dd if=/dev/null of=model.pt bs=1 seek=60000000")
        .ok();
    world.ct("push").exits(2).says("model.pt (57.22 MiB)");
    world.terminal("push").answer("[y/N]", "n").exits(1);
    world.sh("git ls-files").lacks("model.pt");
    world
        .sh("ct push -y && git ls-tree origin/main")
        .ok()
        .prints("model.pt");
}

#[test]
fn put_mirrors_get() {
    let world = World::new();
    world.append(
        "hpc1/.lab",
        "echo Welcome; export SCRATCH=$LAB_ACCOUNT/scratch\n",
    );
    world
        .write("laptop/demo/data/a b/it's\n[1]", "1")
        .write("laptop/demo/data/.hidden", "2")
        .write("laptop/sets/x/y", "3");
    world.sh("chmod 755 data/.hidden && ln -s .. data/loop && mkdir ../../hpc1/big && ln -s ../big ../../hpc1/demo/linked").ok();
    world
        .ct("put data/.hidden hpc1: -n")
        .ok()
        .prints("would copy data/.hidden to hpc1:");
    world.sh("rm data/loop && ct put data hpc1: && ct put ~/sets/x 'hpc1:$SCRATCH/in/here' && ct put '../sets/*/y' hpc1:linked").ok();
    world.on("hpc1", "test -x data/.hidden && cat data/a*/* ../scratch/in/here/x/y ../big/x/y && find .. -name .ct-partial").ok().prints_only("Welcome\n133");

    world
        .write("laptop/demo/data/.hidden", "22")
        .ct("put data hpc1:")
        .ok()
        .says("copied 1 file (2 B); 1 unchanged");
    world
        .write("hpc1/demo/data/.hidden", "theirs")
        .ct("put data hpc1:")
        .exits(1)
        .says("not replaced");
    world.ct("put data hpc1: -y").ok();
    assert_eq!(world.read("hpc1/demo/data/.hidden"), "22");
    world
        .ct("put nothing hpc1:")
        .exits(1)
        .says("no file matches nothing");
    world
        .ct("put data 'hpc1:$UNSET/x'")
        .exits(1)
        .says("not set");
    world.ct("put data hpc1").exits(2).says("HOST:[DEST]");
}

#[test]
fn put_never_writes_over_a_tracked_file_or_into_git() {
    let world = World::new();
    world
        .write("laptop/other/code.txt", "mine")
        .on("hpc1", "ln -s demo ../link && ln -s .git/hooks hooks")
        .ok();
    for destination in ["hpc1:", "'hpc1:~/link'"] {
        world
            .ct(&format!("put ~/other/code.txt {destination} -y"))
            .exits(1)
            .says("git tracks them");
    }
    world
        .ct("put ~/other/code.txt hpc1:hooks -y")
        .exits(1)
        .says("belongs to git");
    world
        .write("laptop/demo/unsynced", "")
        .push()
        .ct("put unsynced hpc1:")
        .exits(1)
        .says("git tracks them");
    assert_eq!(world.read("hpc1/demo/code.txt"), "one\n");
}

#[test]
fn a_cut_put_leaves_no_half_file() {
    let world = World::new();
    world
        .write("laptop/demo/data/a", "small")
        .write("laptop/demo/data/b", vec![7; 1 << 20]);
    world
        .wrap("hpc1", "tar", r#"head -c 500000 | real "$@""#)
        .ct("put data hpc1:")
        .exits(1);
    world.on("hpc1", "ls -A").lacks("data").lacks("partial");
}

#[test]
fn the_warning_about_ignoring_names_the_file_where_it_lands() {
    World::new()
        .write("hpc1/demo/logs/a.out", "")
        .ct("get hpc1:logs -o saved")
        .ok()
        .says("does not ignore saved/logs/a.out");
}
