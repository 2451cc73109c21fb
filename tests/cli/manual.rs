//! The manual's commands, messages and links are those of the program.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::Itertools;

use crate::support::World;

const TOP: &str = env!("CARGO_MANIFEST_DIR");

fn files(pattern: &str) -> Vec<PathBuf> {
    let found = glob::glob(&format!("{TOP}/{pattern}")).unwrap();
    found.flatten().collect()
}

fn pages() -> Vec<PathBuf> {
    [files("*.md"), files("docs/*.md"), files("tests/README.md")].concat()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

/// The lines of its code blocks that start with `ct`.
fn commands(page: &str) -> Vec<String> {
    let mut commands = Vec::new();
    for block in page.replace("\\\n", "").split("```").skip(1).step_by(2) {
        let lines = block.lines().map(|line| line.trim_start_matches("$ "));
        commands.extend(
            lines
                .filter(|line| line.starts_with("ct "))
                .map(String::from),
        );
    }
    commands
}

/// A project with the scripts, the run and the jobs that the manual's examples name.
fn world_of_the_manual() -> World {
    let world = World::new().with_queues();
    for name in "prepare eval small container jupyter dev sweep long".split(' ') {
        world.job(name, "");
    }
    world.write("laptop/demo/jobs/eval.sh", "#!/bin/bash\n");
    world.push().write("laptop/demo/data/set", "");
    world
        .ct("run hpc1 train --each LR=1,2 --each SEED=1 --as lr -y")
        .ok();
    let history = "laptop/demo/.git/ct/history.jsonl";
    world.submit("hpc1 train");
    world.write(history, world.read(history).replace("5003", "4821"));
    world.set("CT_SSH", "echo").set("WANDB_API_KEY", "key");
    world
}

#[test]
fn every_command_in_the_manual_succeeds() {
    let world = world_of_the_manual();
    let commands: Vec<_> = pages()
        .iter()
        .flat_map(|page| commands(&read(page)))
        .collect();
    assert!(commands.len() > 50);
    let mut failures = Vec::new();
    for command in commands {
        // What ct is piped into is not under test.
        let outcome = world.sh(command.split(" | ").next().unwrap());
        if outcome.status != 0 {
            failures.push(format!("{command}\n{}", outcome.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// The program's own bytes, so that neither a comment nor a test can stand in for a message.
#[test]
fn every_message_on_the_page_of_errors_is_in_the_program() {
    let program = fs::read(env!("CARGO_BIN_EXE_ct")).unwrap();
    let program = String::from_utf8_lossy(&program);
    let page = read(&Path::new(TOP).join("docs/errors.md"));
    let rows: Vec<_> = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .collect();
    assert!(rows.len() > 20);
    for row in rows {
        let [_, messages, advice, _] = row.split('|').collect_array().unwrap();
        for message in in_backticks(messages) {
            assert!(program.contains(message), "{message}");
        }
        for command in in_backticks(advice).filter(|text| text.starts_with("ct ")) {
            let output = Command::new(env!("CARGO_BIN_EXE_ct"))
                .args(command.split(' ').skip(1))
                .arg("--help")
                .output();
            assert!(output.unwrap().status.success(), "{command}");
        }
    }
}

fn in_backticks(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut text = heading.trim_start_matches(['#', ' ']).to_lowercase();
        text.retain(|letter| letter.is_alphanumeric() || " -".contains(letter));
        text.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    for page in pages() {
        for rest in read(&page).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if link.starts_with("https://") {
                continue;
            }
            let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match name {
                "" => page.clone(),
                _ => page.with_file_name(name),
            };
            assert!(target.exists(), "{link} in {page:?}");
            let has_anchor = anchors(&read(&target)).iter().any(|found| found == anchor);
            assert!(anchor.is_empty() || has_anchor, "{link} in {page:?}");
        }
    }
}
