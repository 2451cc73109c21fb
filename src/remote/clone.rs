//! A cluster's clone: how scripts enter it, and what each of its failures means.

use super::shell;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::ssh::frame::{Reply, Section};
use crate::ssh::script::Script;

pub const LIBRARY: &str = include_str!("clone.sh");
const MOST_LISTED: usize = 10;

/// Ends the script if there is no clone at `path`.
pub fn enter(script: &mut Script, path: &RemotePath) {
    script.line(format_args!("enter {}", shell::folder(path)));
}

pub fn aim(script: &mut Script, branch: &Branch, commit: &ObjectId) {
    script.set("branch", branch).set("commit", commit);
}

/// Where a clone is.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// `None` before its first commit.
    pub head: Option<ObjectId>,
    pub branch: Option<Branch>,
    pub edited: Vec<String>,
}

impl Position {
    pub const SECTIONS: &str = "section position position\nsection edited edits all";

    pub fn parse(reply: &Reply, host: &Host) -> Result<Self, Error> {
        for section in [reply.section("clone")?]
            .into_iter()
            .chain(reply.find("edited"))
        {
            error(section, host).map_or(Ok(()), Err)?;
        }
        let mut lines = reply.output("position").unwrap_or("").lines();
        Ok(Self {
            head: lines.next().and_then(|line| line.parse().ok()),
            branch: lines
                .next()
                .and_then(|line| line.strip_prefix("refs/heads/")?.parse().ok()),
            edited: edited_files(&reply.section("edited")?.output),
        })
    }
}

fn edited_files(status: &str) -> Vec<String> {
    status
        .lines()
        .filter_map(|line| line.get(3..))
        .map(str::to_owned)
        .collect()
}

pub fn dirty(host: &Host, edited: &[String]) -> Error {
    let mut files = edited
        .iter()
        .take(MOST_LISTED)
        .cloned()
        .collect::<Vec<_>>()
        .join(", ");
    if edited.len() > MOST_LISTED {
        files += &format!(" and {} more", edited.len() - MOST_LISTED);
    }
    Error::new(
        ErrorKind::Dirty,
        format!("tracked files are edited in the clone: {files}"),
    )
    .hint(format!(
        "`ct sync --reset {host}` sets the edits aside; --allow-dirty runs with them"
    ))
    .on(host)
}

/// The first section about the clone that failed.
pub fn first_error(reply: &Reply, host: &Host) -> Option<Error> {
    reply
        .sections
        .iter()
        .find_map(|section| error(section, host))
}

pub fn error(section: &Section, host: &Host) -> Option<Error> {
    let reset =
        format!("`ct sync --reset {host}` sets that aside and moves the clone to origin's commit");
    let (words, listed) = (section.complaint.as_str(), !section.output.is_empty());
    let says = |phrase| words.contains(phrase);
    let (kind, summary, hint) = match section.name.as_str() {
        _ if section.succeeded() => return None,
        "clone" => (
            ErrorKind::NoClone,
            "there is no clone at this path",
            "run `ct init .`, or correct the path in .ct.toml".to_owned(),
        ),
        "edits" if listed => {
            // The survey has passed the clone itself, so these are most likely beyond a reset's reach.
            let hint = format!(
                "run `git stash` in that submodule or pin (`ct sh {host}`); --allow-dirty runs with the edits"
            );
            return Some(dirty(host, &edited_files(&section.output)).hint(hint));
        }
        "pin" if says("is not a git command") => (
            ErrorKind::Git,
            "pinning needs git 2.5",
            "load a newer git in your login files, or use --no-pin".to_owned(),
        ),
        "diverged" if listed => {
            let error = Error::new(
                ErrorKind::Diverged,
                "the clone cannot fast-forward; it has commits that origin lacks",
            );
            return Some(error.quoting(&section.output).hint(reset).on(host));
        }
        "head" => (
            ErrorKind::Diverged,
            "the clone is not at origin's commit",
            reset,
        ),
        "moved" => (
            ErrorKind::Diverged,
            "the clone moved while jobs were sent, so they may see other code",
            format!("check them with `ct st {host}`"),
        ),
        "lfs" => (
            ErrorKind::Git,
            "these files are in Git LFS, and git-lfs is not set up on the cluster",
            "load git-lfs in your login files there, then run `git lfs install`".to_owned(),
        ),
        name if !GIT_SECTIONS.contains(&name) => return None,
        _ if is_out_of_space(words) => (
            ErrorKind::Disk,
            "git cannot write",
            format!("free some space: `ct sh {host}`"),
        ),
        "fetch" | "origin" | "submodules" | "cloning" if section.timed_out() => (
            ErrorKind::Origin,
            "the git remote did not answer the cluster",
            format!(
                "`ct sh {host} -- git remote -v` shows its address; a firewall may be in the way"
            ),
        ),
        _ if says(".lock") && says("File exists") => (
            ErrorKind::Git,
            "a git lock file is in the way",
            format!("if no git is running there, remove that file: `ct sh {host}`"),
        ),
        "fetch" | "origin" | "submodules" | "cloning" => (
            ErrorKind::Origin,
            "the cluster cannot read the git remote",
            origin_hint(words, host),
        ),
        _ if says("untracked") => (
            ErrorKind::Git,
            "untracked files in the clone are in the way",
            format!("move them: `ct sh {host}`"),
        ),
        _ if says("local changes") => {
            (ErrorKind::Dirty, "edits in the clone are in the way", reset)
        }
        _ if section.timed_out() => (
            ErrorKind::Timeout,
            "git did not end in time",
            "try again, or raise CT_TIMEOUT".to_owned(),
        ),
        _ => (
            ErrorKind::Git,
            "git failed in the clone",
            format!("look with `ct sh {host} -- git status`"),
        ),
    };
    Some(Error::new(kind, summary).quoting(words).hint(hint).on(host))
}

const GIT_SECTIONS: [&str; 10] = [
    "edited",
    "edits",
    "diverged",
    "fetch",
    "origin",
    "submodules",
    "cloning",
    "checkout",
    "pin",
    "reset",
];

fn is_out_of_space(words: &str) -> bool {
    ["No space left", "quota exceeded", "File too large"]
        .iter()
        .any(|phrase| words.contains(phrase))
}

fn origin_hint(words: &str, host: &Host) -> String {
    if words.contains("Permission denied (") {
        format!(
            "it needs your key: put `ForwardAgent yes` under `Host {host}` in ~/.ssh/config, check `ssh-add -l`, \
             then run `ct login --close {host}` so that ct connects anew"
        )
    } else if words.contains("Host key verification failed") {
        format!(
            "accept the remote's host key there once: `ct sh {host}`, then `git ls-remote` with its address"
        )
    } else {
        format!("try it there: `ct sh {host} -- git fetch`")
    }
}
