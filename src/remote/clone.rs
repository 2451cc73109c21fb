//! A cluster's clone: how scripts enter it, and what each of its failures means.

use super::shell::{self, Style};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::plan::facts::{Position, edited_files_error};
use crate::model::remote_path::RemotePath;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::Script;

pub const LIBRARY: &str = include_str!("clone.sh");
pub const PIN_LIBRARY: &str = include_str!("pin.sh");

/// The sections in which git talks to the remote, and those in which it works on the clone alone.
const NETWORK_SECTIONS: [&str; 4] = ["fetch", "origin", "submodules", "cloning"];
const LOCAL_SECTIONS: [&str; 6] = ["edited", "edits", "diverged", "checkout", "pin", "reset"];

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
    script.line("section position position");
    script.line("section edited edits all");
    script.by_hand("git status --short --branch -uno");
}

pub(super) fn parse_position(reply: &Reply, host: &Host) -> Result<Position> {
    check(reply.section("clone")?, host)?;
    let status = reply.section("edited")?;
    check(status, host)?;
    let (head, branch) = reply
        .output("position")
        .unwrap_or("")
        .split_once('\n')
        .unwrap_or_default();
    Ok(Position {
        head: head.parse().ok(),
        branch: branch
            .strip_prefix("refs/heads/")
            .and_then(|name| name.parse().ok()),
        edited: edited_files(&status.output),
    })
}

/// Each line of `git status --porcelain` is two letters, a space and the path.
fn edited_files(status: &str) -> Vec<String> {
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

/// Fails if `section` is about the clone, and failed.
pub(super) fn check(section: &Section, host: &Host) -> Result<()> {
    if section.succeeded() {
        return Ok(());
    }
    match refusal(section, host).or_else(|| git_failure(section, host)) {
        Some(error) => Err(error.quoting(&section.complaint).on(host)),
        None => Ok(()),
    }
}

fn reset_hint(host: &Host) -> String {
    format!("`ct sync --reset {host}` sets that aside and moves the clone to origin's commit")
}

/// For a section in which ct's own check said no.
fn refusal(section: &Section, host: &Host) -> Option<Error> {
    let has_listed = !section.output.is_empty();
    let error = match section.name.as_str() {
        "clone" => Error::new(ErrorKind::NoClone, "there is no clone at this path")
            .hint("run `ct init .`, or correct the path in .ct.toml"),
        // The survey has passed the clone itself, so these are most likely beyond a reset's reach.
        "edits" if has_listed => edited_files_error(&edited_files(&section.output)).hint(format!(
            "run `git stash` in that submodule or pin (`ct sh {host}`); --allow-dirty runs with the edits"
        )),
        "pin" if section.complaint.contains("is not a git command") => Error::new(ErrorKind::Git, "pinning needs git 2.5")
            .hint("load a newer git in your login files, or use --no-pin"),
        "diverged" if has_listed => {
            let message = "the clone cannot fast-forward; it has commits that origin lacks";
            Error::new(ErrorKind::Diverged, message).quoting(&section.output).hint(reset_hint(host))
        }
        "head" => Error::new(ErrorKind::Diverged, "the clone is not at origin's commit").hint(reset_hint(host)),
        "moved" => {
            let message = "the clone moved while jobs were sent, so they may see other code";
            Error::new(ErrorKind::Diverged, message).hint(format!("check them with `ct st {host}`"))
        }
        "lfs" => {
            let message = "these files are in Git LFS, and git-lfs is not set up on the cluster";
            Error::new(ErrorKind::Git, message).hint("load git-lfs in your login files there, then run `git lfs install`")
        }
        _ => return None,
    };
    Some(error)
}

/// For a section in which git itself failed.
fn git_failure(section: &Section, host: &Host) -> Option<Error> {
    let uses_network = NETWORK_SECTIONS.contains(&section.name.as_str());
    if !uses_network && !LOCAL_SECTIONS.contains(&section.name.as_str()) {
        return None;
    }
    let says = |phrase| section.complaint.contains(phrase);
    let error = if says("No space left") || says("quota exceeded") || says("File too large") {
        Error::new(ErrorKind::Disk, "git cannot write")
            .hint(format!("free some space: `ct sh {host}`"))
    } else if uses_network && section.timed_out() {
        Error::new(
            ErrorKind::Origin,
            "the git remote did not answer the cluster",
        )
        .hint(format!(
            "`ct sh {host} -- git remote -v` shows its address; a firewall may be in the way"
        ))
    } else if says(".lock") && says("File exists") {
        Error::new(ErrorKind::Git, "a git lock file is in the way").hint(format!(
            "if no git is running there, remove that file: `ct sh {host}`"
        ))
    } else if uses_network {
        Error::new(ErrorKind::Origin, "the cluster cannot read the git remote")
            .hint(origin_hint(&section.complaint, host))
    } else if says("untracked") {
        Error::new(
            ErrorKind::Git,
            "untracked files in the clone are in the way",
        )
        .hint(format!("move them: `ct sh {host}`"))
    } else if says("local changes") {
        Error::new(ErrorKind::Dirty, "edits in the clone are in the way").hint(reset_hint(host))
    } else if section.timed_out() {
        Error::new(ErrorKind::Timeout, "git did not end in time")
            .hint("try again, or raise CT_TIMEOUT")
    } else {
        Error::new(ErrorKind::Git, "git failed in the clone")
            .hint(format!("look with `ct sh {host} -- git status`"))
    };
    Some(error)
}

fn origin_hint(words: &str, host: &Host) -> String {
    if words.contains("Permission denied (") {
        format!(
            "it needs your key: put `ForwardAgent yes` under `Host {host}` in ~/.ssh/config, \
             check `ssh-add -l`, then run `ct login --close {host}` so that ct connects anew"
        )
    } else if words.contains("Host key verification failed") {
        format!(
            "accept the remote's host key there once: `ct sh {host}`, then `git ls-remote` with its address"
        )
    } else {
        format!("try it there: `ct sh {host} -- git fetch`")
    }
}
