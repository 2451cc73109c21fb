//! `ct init`, the ssh config, and finding the project.

use crate::support::{World, column};

#[test]
fn a_project_gets_clones_a_ledger_and_an_ignore_line() {
    let world = World::bare();
    world
        .sh("mkdir ../../gpu1/work && git clone -q ../../origin.git ../../gpu1/work/demo")
        .ok();
    world.ct("init .").exits(2).says("--clusters");
    world.ct("init --clusters hpc1,gpu1 --workstations ws").ok();
    world.ct("init .").exits(2).says("-y");
    world
        .ct("init . -y")
        .ok()
        .says("hpc1: cloned to ~/demo")
        .says("found the clone ~/work/demo")
        .says("2 sbatch files");
    assert_eq!(world.read("laptop/demo/.gitignore"), ".ct.toml\n");
    assert_eq!(
        column(&world.ct("seen --json").json()["files"], "host status"),
        "gpu1 skipped, hpc1 skipped"
    );
    world.sh("ls -l .ct.toml").prints("-rw-------");
    world.ct("new").ok().prints_only("").says("nothing new");
}

#[test]
fn another_repository_of_the_same_name_is_not_taken_for_the_clone() {
    let world = World::bare();
    world.sh("git init -q ../../hpc1/demo").ok();
    world
        .ct("init . -y --clusters hpc1")
        .exits(1)
        .says("another repository");
}

#[test]
fn init_again_keeps_the_ledger_and_unreachable_targets() {
    let world = World::new();
    world.job("hpc1/fresh", "").push().write(
        "gpu1/.down",
        "ssh: connect to host gpu1 port 22: Connection refused",
    );
    world.ct("init . -y").exits(1).says("kept as a target");
    world
        .ct("init --clusters hpc1,gpu1")
        .ok()
        .says("gpu1: kept, but refused");
    world.ct("new").ok().prints("fresh.sbatch new");
    assert!(
        world
            .read("laptop/demo/.ct.toml")
            .contains("[targets.gpu1]")
    );
    assert!(
        world
            .read("laptop/.config/ct/config.toml")
            .contains("[projects]")
    );
}

#[test]
fn a_messy_ssh_config_lists_the_same_hosts() {
    let world = World::bare();
    let config = b"\xef\xbb\xbfHost=a\r\n# caf\xe9\r\nhost \"b\" c # d\r\n  ConnectTimeout 1m\r\nHost * !e f?? g,h\r\n\
                   Match host i\r\n  User x\r\nInclude conf.d/*.conf ~/.ssh/config missing\r\n\tHOST\t=\tlast\r\n";
    world
        .write("laptop/.ssh/config", config)
        .write("laptop/.ssh/conf.d/1.conf", "Host j a\nInclude config\n");
    let mut terminal = world.terminal("init");
    terminal.expect("[ ] last");
    let listed: Vec<_> = terminal
        .text()
        .lines()
        .filter_map(|line| Some(line.split_once("[ ] ")?.1.trim().to_owned()))
        .collect();
    assert_eq!(listed, ["a", "b", "c", "j", "last"]);
}

#[test]
fn includes_deeper_than_ssh_allows_are_refused() {
    let world = World::bare();
    world.write("laptop/.ssh/config", "Include 0\n");
    for depth in 0..20 {
        world.write(
            &format!("laptop/.ssh/{depth}"),
            format!("Include {}\n", depth + 1),
        );
    }
    world
        .ct("init --clusters a")
        .exits(1)
        .says("more than 16 deep");
}

#[test]
fn the_environment_moves_each_file() {
    let world = World::bare();
    world
        .write("other/ssh", "Host hpc1\n")
        .set("CT_SSH_CONFIG", "../../other/ssh")
        .set("CT_CONFIG", "../../other/ct.toml");
    world
        .ct("init --clusters gpu1")
        .exits(1)
        .says("gpu1 is not a Host");
    world.ct("init --clusters hpc1").ok();
    assert!(
        world
            .read("other/ct.toml")
            .contains(r#"clusters = ["hpc1"]"#)
    );
    world.set("CT_STATE", "../../other/state").ct("st").ok();
    assert!(world.path("other/state/.sightings/hpc1.json").exists());
}

#[test]
fn the_project_is_the_named_one_the_nearest_or_the_only_one() {
    let world = World::new();
    world
        .sh("cd slurm/hpc1 && ct seen")
        .ok()
        .prints("train.sbatch");
    world.sh("cd / && ct seen").ok().prints("train.sbatch");
    world.append("laptop/.config/ct/config.toml", "other = \"~/other\"\n");
    world.sh("cd / && ct seen").exits(1).says("-p");
    world.sh("cd / && ct seen -p demo && ct -p demo seen && ct st && ct free && ct targets && ct sh ws true").ok();
    world.ct("seen -p dem").exits(1).says("did you mean demo?");
}

#[test]
fn help_shows_the_forms_and_the_original_commands_first() {
    let world = World::bare();
    let help = world
        .ct("--help")
        .ok()
        .prints("ct run all")
        .prints("ct st all")
        .prints("HOST:ID")
        .lines();
    let commands: Vec<_> = help
        .iter()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next())
        .collect();
    assert_eq!(
        commands[..13].join(" "),
        "init run new st free log kill sync push pull sh targets seen"
    );
    for command in commands.iter().filter(|command| **command != "help") {
        world
            .ct(&format!("{command} --help"))
            .ok()
            .prints("Examples:")
            .lines()
            .iter()
            .for_each(|line| assert!(line.len() <= 80, "{line}"));
    }
    world.ct("--version").ok().prints(env!("CARGO_PKG_VERSION"));
    world.ct("nonsense").exits(2);
}

#[test]
fn words_are_completed_without_the_network() {
    let world = World::new();
    world.submit("hpc1 train");
    let calls = world.read("connections");
    for (line, expected) in [
        ("ru", "run runs"),
        ("st h", "hpc1"),
        ("-p d", "demo"),
        ("run hpc1 slurm/", "slurm/hpc1/train.sbatch"),
        ("run hpc1 t", "train.sbatch"),
        ("log hpc1:5", "hpc1:5001"),
        ("run --ch", "--check --chain"),
    ] {
        assert_eq!(
            world
                .ct(&format!("complete-word -- ct {line}"))
                .ok()
                .lines()
                .join(" "),
            expected
        );
    }
    let in_bash = r#"eval "$(ct completions bash)"; COMP_LINE="ct log hpc1:5" COMP_POINT=13; _ct; echo $COMPREPLY"#;
    world
        .sh(&format!("bash -c '{in_bash}'"))
        .prints_only("5001\n");
    assert_eq!(world.read("connections"), calls);
}

#[test]
fn a_cluster_that_leaves_the_list_is_named() {
    World::new()
        .ct("init --clusters gpu1")
        .ok()
        .says("no longer among your clusters: hpc1");
}
