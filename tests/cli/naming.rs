//! Scripts by any name, in any folder.

use crate::support::{World, column};

const SCRIPT: &str = "#!/bin/sh\n#SBATCH -t 1\n";

#[test]
fn a_name_finds_one_script() {
    let world = World::new();
    for path in [
        "slurm/hpc1/train.sh",
        "slurm/hpc1/a.slurm",
        "slurm/a.sbatch",
        "slurm/b.sh",
        "slurm/hpc1/c.sh",
        "slurm/hpc1/c.job",
        "slurm/hpc1/sub/d.sh",
        "jobs/e f.sl",
        "top.sh",
        "slurm/gpu1/g.sh",
    ] {
        world.write(&format!("laptop/demo/{path}"), SCRIPT);
    }
    world
        .write("laptop/demo/slurm/hpc1/a.yaml", "lr: 1\n")
        .push();
    for (typed, expected) in [
        ("train", "slurm/hpc1/train.sbatch"),
        ("train.sh", "slurm/hpc1/train.sh"),
        ("a", "slurm/hpc1/a.slurm"),
        ("slurm/a.sbatch", "slurm/a.sbatch"),
        ("b", "slurm/b.sh"),
        ("d", "slurm/hpc1/sub/d.sh"),
        ("'jobs/e f'", "jobs/e f.sl"),
        ("./top.sh", "top.sh"),
    ] {
        assert_eq!(
            column(
                &world.ct(&format!("run hpc1 {typed} -n --json")).ok().json()["planned"],
                "path"
            ),
            expected
        );
    }
    world
        .sh("cd jobs && ct run hpc1 ../top.sh -n")
        .ok()
        .prints("hpc1 top.sh");
    world
        .ct("run hpc1 c -n")
        .exits(1)
        .says("more than one file is called c");
    world.ct("run hpc1 g -n").exits(1).says("no script g");
    world
        .write("laptop/demo/late.sh", SCRIPT)
        .ct("run hpc1 late.sh -y")
        .exits(1)
        .says("--wip");
}

#[test]
fn run_all_offers_what_scripts_matches_and_init_offers_the_endings() {
    let world = World::new();
    world
        .write("laptop/demo/slurm/hpc1/a.sh", SCRIPT)
        .write("laptop/demo/slurm/hpc1/helper.sh", "#!/bin/sh\n")
        .write("laptop/demo/slurm/shared.sh", SCRIPT)
        .push();
    world
        .ct("run all -y")
        .ok()
        .says("leaves out slurm/hpc1/a.sh;")
        .lacks("helper")
        .lacks("shared")
        .prints_only("");
    world.ct("init .").ok().says("with -y");
    world
        .terminal("init .")
        .answer("Add *.sh to `scripts`?", "y")
        .expect("1 sbatch file on origin marked skipped")
        .exits(0);
    assert!(
        world
            .read("laptop/demo/.ct.toml")
            .contains(r#"scripts = ["*.sbatch", "*.sh"]"#)
    );
    world.write("laptop/demo/slurm/hpc1/b.sh", SCRIPT).push();
    assert_eq!(
        column(
            &world.ct("new --json").ok().lacks("leaves out").json()["files"],
            "path"
        ),
        "slurm/hpc1/b.sh"
    );
}

#[test]
fn a_target_needs_no_folder() {
    let world = World::bare();
    world.sh("git rm -qr slurm").ok();
    world.write("laptop/demo/slurm/job.slurm", SCRIPT).push();
    world
        .ct("init . -y --clusters hpc1,gpu1")
        .exits(1)
        .says("`ct init . -t hpc1`");
    world.ct("init . -y -t hpc1,gpu1").ok();
    world.ct("run all -y").ok().prints_only("");
    world.ct("run gpu1 -n").ok().prints("gpu1 slurm/job.slurm");
    world
        .ct("complete-word -- ct run any j")
        .ok()
        .prints_only("job.slurm\n");
}

#[test]
fn a_host_named_any_keeps_its_name() {
    let world = World::new();
    world
        .write("any/.lab", world.read("hpc1/.lab"))
        .append("laptop/.ssh/config", "Host any\n")
        .job("any/a", "")
        .push();
    world.ct("init . -y --clusters hpc1,any").ok();
    world
        .ct("run any a -n")
        .ok()
        .prints("any slurm/any/a.sbatch")
        .lacks("estimate");
}

#[test]
fn a_setting_that_cannot_work_is_named_with_its_line() {
    for (setting, words) in [
        ("sbatch = ['-p', 'gpu']", "is not an option"),
        ("env = { PATH = '/a' }", "another name"),
        ("env = { LR = 0.1 }", "in quotes"),
        ("fetch = 'both'", "`origin` or `laptop`"),
    ] {
        World::new()
            .target_setting("hpc1", setting)
            .ct("new")
            .exits(1)
            .says(".ct.toml, line")
            .says(words);
    }
}

#[test]
fn a_snapshot_asks_about_a_large_file_and_leaves_out_a_nested_repository() {
    let world = World::new();
    world
        .sh("git init -q nested && dd if=/dev/null of=model.pt bs=1 seek=60000000")
        .ok();
    world
        .terminal("run hpc1 train --wip")
        .answer("model.pt (57.22 MiB). Go on? [y/N]", "\r")
        .exits(1);
    world
        .remove("laptop/demo/model.pt")
        .ct("run hpc1 train --wip -y")
        .ok()
        .says("nested/ is a repository of its own");
}
