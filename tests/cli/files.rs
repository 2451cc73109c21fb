//! `ct get`

use crate::support::World;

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
