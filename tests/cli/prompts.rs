//! Questions and screens, on a terminal.

use crate::support::{World, column};

#[test]
fn init_asks_for_hosts_then_for_each_clone() {
    let world = World::bare();
    let mut terminal = world.terminal("init .");
    terminal
        .answer("SLURM clusters?", " \r")
        .answer("workstations?", "j \r");
    terminal
        .answer("Path for one", "\x15else wherx\x7fe\x01~/\r")
        .answer("[Y/n]", "\r")
        .exits(0);
    assert!(world.path("hpc1/else where/.git").exists());
    assert!(
        world
            .read("laptop/.config/ct/config.toml")
            .contains("clusters = [\"hpc1\"]\nworkstations = [\"ws\"]")
    );
    world
        .terminal("init")
        .answer("[x] hpc1", "\r")
        .answer("[x] ws", "\r")
        .exits(0);
}

#[test]
fn run_all_offers_all_a_subset_or_nothing() {
    let world = World::new();
    world.job("hpc1/a", "").job("hpc1/b", "").push();
    let head = world.on("hpc1", "git rev-parse HEAD").stdout;
    world
        .terminal("run all")
        .expect("a.sbatch")
        .answer("Cancel", "jj\r")
        .exits(0);
    world
        .terminal("run all")
        .answer("Cancel", "\x03")
        .exits(130);
    world.on("hpc1", "git rev-parse HEAD").prints_only(&head);
    world
        .terminal("run all")
        .answer("Cancel", "j\r")
        .answer("Submit which?", "j \r")
        .expect("hpc1:5001")
        .exits(0);
    let files = world.ct("seen --json").json();
    assert!(
        column(&files["files"], "path status")
            .contains("a.sbatch skipped, slurm/hpc1/b.sbatch submitted")
    );
    world
        .job("hpc1/c", "")
        .push()
        .terminal("run all")
        .answer("Cancel", "\r")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "b c");
}

#[test]
fn above_ten_files_enter_cancels() {
    let world = World::new();
    for number in 0..11 {
        world.job(&format!("hpc1/{number}"), "");
    }
    world
        .push()
        .terminal("run all")
        .answer("> Cancel", "\r")
        .exits(0);
    assert_eq!(world.ct("new").lines().len(), 12);
}

#[test]
fn a_named_run_asks_and_a_checklist_comes_even_with_yes() {
    let world = World::new();
    world
        .terminal("run hpc1 train")
        .answer("[Y/n]", "n\r")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "");
    world
        .terminal("run hpc1 train")
        .answer("[Y/n]", "\r")
        .exits(0);
    world
        .terminal("run hpc1 -y")
        .answer("train.sbatch", " \r")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "train train");
}

#[test]
fn a_run_offers_to_push() {
    let world = World::new();
    world.job("hpc1/a", "").remove("laptop/demo/.gitignore");
    world
        .terminal("run all")
        .answer("push everything first? [Y/n]", "\r")
        .answer("Submit 1 file to hpc1:", "\r")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "a");
    world.sh("git ls-files").lacks(".ct.toml");
}

#[test]
fn a_second_run_waits_for_the_first() {
    let world = World::new();
    world.job("hpc1/a", "").push();
    let mut first = world.terminal("run all");
    first.expect("Submit 1 file to hpc1:");
    let mut second = world.terminal("run all -y");
    second.expect("waiting for another ct");
    let mut third = world.terminal("seen --forget slurm/hpc1/a.sbatch");
    third.expect("waiting for another ct");
    first.press("\r").exits(0);
    third.expect("nothing was forgotten").exits(1);
    second.expect("nothing new").exits(0);
    assert_eq!(world.submitted("hpc1"), "a");
}

#[test]
fn a_table_fits_80_columns_and_respects_no_color() {
    let world = World::new();
    let rows = World::fixture("captured/hpc1-squeue-mine")
        .replace("train", "a_very_long_name_for_a_learning_rate_sweep_07");
    world.replay_my_queue("hpc1", rows);
    let mut terminal = world.terminal("st");
    terminal
        .expect("_07")
        .expect("hpc1:4823_[2-9%2]")
        .expect("QOSMax")
        .expect("JobHeldUser")
        .exits(0);
    assert!(terminal.raw().contains("\x1b[32mRUNNING"));
    assert!(
        terminal
            .text()
            .lines()
            .all(|line| console::measure_text_width(line) <= 80),
        "{}",
        terminal.text()
    );
    let mut plain = world.set("NO_COLOR", "1").terminal("st");
    assert!(!plain.expect("JobHeldUser").exits(0).raw().contains('\x1b'));
}

#[test]
fn the_first_key_answers_and_a_habitual_enter_answers_nothing() {
    let world = World::new();
    world
        .terminal("run hpc1 train")
        .answer("[Y/n]", "ny\r")
        .exits(0);
    let mut terminal = world.job("hpc1/a", "").terminal("run hpc1 a");
    terminal
        .answer("push everything first? [Y/n]", "y\r")
        .answer("Submit 1 job to hpc1? [Y/n]", "n")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "");
}

#[test]
fn a_checklist_inverts_and_a_subset_names_what_it_skipped() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .job("hpc1/b", "")
        .job("hpc1/c", "")
        .push();
    let mut terminal = world.terminal("run all");
    terminal
        .answer("Cancel", "j\r")
        .answer("Submit which?", " i\r");
    terminal
        .expect("1 file marked skipped: slurm/hpc1/a.sbatch")
        .exits(0);
    assert_eq!(world.submitted("hpc1"), "b c");
    let mut terminal = world.job("hpc1/d", "").push().terminal("run all");
    terminal
        .answer("Cancel", "j\r")
        .answer("Submit which?", "\r")
        .expect("1 file marked skipped")
        .exits(0);
}

#[test]
fn a_hint_keeps_the_project_and_a_flag_may_be_repeated() {
    let world = World::new();
    world.write("hpc1/demo/code.txt", "edited");
    world
        .sh("cd && ct run -p demo hpc1 train -y -y --branch main")
        .exits(1)
        .says("`ct -p demo sync --branch main --reset hpc1`");
}

#[test]
fn a_failed_host_is_named_once_and_before_the_question() {
    let world = World::new();
    world
        .job("hpc1/a", "")
        .push()
        .write("gpu1/.down", "Connection refused");
    let mut terminal = world.terminal("run all");
    terminal
        .expect("gpu1: refused")
        .answer("Cancel", "\r")
        .expect("hpc1:5001")
        .exits(1);
    assert_eq!(terminal.text().matches("gpu1: refused").count(), 1);
}
