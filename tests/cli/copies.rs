//! `get` and `put` never replace the only copy of a file.

use crate::support::World;

#[test]
fn only_a_copy_from_the_same_source_is_replaced_unasked() {
    let world = World::new();
    world
        .write("hpc1/demo/out", "1")
        .write("gpu1/demo/out", "22");
    world.ct("get hpc1:out").ok();
    world
        .ct("get gpu1:out")
        .exits(1)
        .says("came from elsewhere");
    world.write("hpc1/demo/out", "333").ct("get hpc1:out").ok();
    assert_eq!(world.read("laptop/demo/out"), "333");

    world.write("laptop/a/set", "1").write("laptop/b/set", "22");
    world.ct("put ../a/set hpc1:").ok();
    world
        .ct("put ../b/set hpc1:")
        .exits(1)
        .says("came from elsewhere");
    world
        .write("laptop/a/set", "333")
        .ct("put ../a/set hpc1:")
        .ok();
    assert_eq!(world.read("hpc1/demo/set"), "333");
}

#[test]
fn a_file_that_appears_during_a_copy_is_kept_and_named() {
    let world = World::new();
    world.write("hpc1/demo/out", "theirs");
    world.wrap(
        "hpc1",
        "tar",
        r#"echo mine >~/../laptop/demo/out; real "$@""#,
    );
    world
        .ct("get hpc1:out")
        .exits(1)
        .says("out was not replaced");
    assert_eq!(world.read("laptop/demo/out"), "mine\n");
}

#[test]
fn put_obeys_the_cluster_s_umask_and_leaves_out_what_macos_strews() {
    let world = World::new();
    world.append("hpc1/.lab", "umask 027\n");
    world
        .sh("mkdir d; touch d/a d/.DS_Store d/._a; chmod 777 d/a; ct put d hpc1:")
        .ok();
    world
        .on("hpc1", "ls -A d; find d/a -perm 750")
        .prints_only("a\nd/a\n");
}

#[test]
#[cfg(target_os = "linux")]
fn get_copies_a_file_whose_name_is_not_utf_8() {
    let world = World::new();
    world
        .on("hpc1", r#"mkdir d; echo 1 >"d/$(printf 'caf\351')""#)
        .ok();
    world.ct("get hpc1:d").ok();
    assert_eq!(world.read("laptop/demo/d/caf%E9"), "1\n");
}
