//! The manual's commands, messages and links are those of the program.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::World;

const TOP: &str = env!("CARGO_MANIFEST_DIR");

fn files(pattern: &str) -> Vec<PathBuf> {
    let found = glob::glob(&format!("{TOP}/{pattern}")).unwrap();
    found.flatten().collect()
}

fn pages() -> Vec<PathBuf> {
    [files("README.md"), files("docs/*.md")].concat()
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

#[test]
fn ct_takes_every_command_in_the_manual() {
    let world = World::new();
    world.set("CT_SSH", "echo");
    let commands: Vec<_> = pages()
        .iter()
        .flat_map(|page| commands(&read(page)))
        .collect();
    assert!(commands.len() > 50);
    for command in commands {
        let outcome = world.sh(&command);
        assert_ne!(outcome.status, 2, "{command}\n{}", outcome.stderr);
    }
}

#[test]
fn every_message_on_the_page_of_errors_is_in_the_source() {
    let source: String = files("src/**/*.rs").iter().map(|file| read(file)).collect();
    let page = read(&Path::new(TOP).join("docs/errors.md"));
    let rows: Vec<_> = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .collect();
    assert!(rows.len() > 20);
    for row in rows {
        let first_cell = row.split('|').nth(1).unwrap();
        for message in first_cell.split('`').skip(1).step_by(2) {
            assert!(source.contains(message), "{message}");
        }
    }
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
