//! A cluster's clone: how scripts enter it, and where it is.

pub(super) use super::clone_failure::check;
use super::shell::{self, Style};
use crate::model::error::{Error, Result, Warning};
use crate::model::names::{Branch, Host, ObjectId, Token};
use crate::model::plan::facts::Position;
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;

pub const LIBRARY: &str = concat!(
    include_str!("git.sh"),
    include_str!("clone.sh"),
    include_str!("submodules.sh"),
    include_str!("commit_upload.sh")
);
pub const PIN_LIBRARY: &str = include_str!("pin.sh");

/// Ends the script if there is no clone at `path`.
pub(super) fn enter(script: &mut Script, path: &RemotePath) {
    script.line(format!("enter {}", shell::folder(path, Style::Script)));
    script.by_hand(format!("cd {}", shell::folder(path, Style::ByHand)));
}

/// Tells the library's functions where the clone is to go.
pub(super) fn aim(script: &mut Script, branch: &Branch, commit: &ObjectId) {
    script.set("branch", branch);
    script.set("commit", commit);
}

pub(super) fn ask_position(script: &mut Script) {
    script.line("section position position --tags");
    script.line("section edited all_edits");
    script.by_hand("git status --short --branch -uno");
}

pub(super) fn parse_position(reply: &Reply, host: &Host) -> Result<Position> {
    for section in reply.all("clone").chain(reply.all("turn")) {
        check(section, host)?;
    }
    let status = reply.section("edited")?;
    check(status, host)?;
    let mut lines = reply.output("position").unwrap_or("").lines();
    let head = lines.next().unwrap_or("");
    let branch = lines.next().unwrap_or("");
    Ok(Position {
        head: head.parse().ok(),
        branch: branch
            .strip_prefix("refs/heads/")
            .and_then(|name| name.parse().ok()),
        edited: edited_files(&status.output),
        tags: lines.map(String::from).collect(),
    })
}

/// Each line of `git status --porcelain` is two letters, a space and the path.
pub(super) fn edited_files(status: &str) -> Vec<String> {
    status
        .lines()
        .filter_map(|line| line.get(3..))
        .map(str::to_owned)
        .collect()
}

/// Fails with the first section about the clone that failed.
pub(super) fn check_all(reply: &Reply, host: &Host) -> Result<()> {
    for section in &reply.sections {
        check(section, host)?;
    }
    Ok(())
}

/// Tells the pin library who is asking.
pub(super) fn set_pin_user(script: &mut Script, laptop: &Token, host: &Host) {
    script.set("pin_user", format!("{laptop}-{host}"));
}

/// `None` if every submodule was brought to its commit.
pub(super) fn submodule_warning(reply: &Reply, host: &Host) -> Option<Warning> {
    let section = reply
        .find("submodules")
        .filter(|section| !section.succeeded())?;
    let warning = Error::warning("the cluster cannot update a submodule").quoting(&section.stderr);
    Some(
        warning
            .hint(format!(
                "try it there: `ct sh {host} -- git submodule update --init`"
            ))
            .on(host),
    )
}
