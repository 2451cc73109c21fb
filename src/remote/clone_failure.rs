//! What each failure of a section about the clone means.

use super::clone::edited_files;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::facts::edited_files_error;
use crate::model::words::first_of;
use crate::ssh::reply::Section;

/// The sections in which git talks to the remote, and those in which it works on the clone alone.
const NETWORK_SECTIONS: [&str; 3] = ["fetch", "origin", "cloning"];
const LOCAL_SECTIONS: [&str; 10] = [
    "edited", "edits", "diverged", "checkout", "pin", "reset", "rebase", "usable", "pack", "whole",
];

/// git's words for a repository that has lost files.
const SIGNS_OF_DAMAGE: [&str; 12] = [
    "not a git repository",
    "Not a git repository",
    "bad object",
    "bad tree object",
    "invalid object",
    "unable to read sha1",
    "unable to read tree",
    "corrupt",
    "index file smaller",
    "unresolved deltas",
    "did not send all necessary objects",
    "error: Could not read ",
];

const SIGNS_OF_A_BAD_PATH: [&str; 4] = [
    "is not set on the cluster",
    "another repository",
    "already exists",
    "could not create",
];

/// Fails if `section` is about the clone, and failed.
pub(super) fn check(section: &Section, host: &Host) -> Result<()> {
    if section.succeeded() {
        return Ok(());
    }
    match refusal(section, host).or_else(|| git_failure(section, host)) {
        Some(error) => Err(error.quoting(&section.stderr).on(host)),
        None => Ok(()),
    }
}

fn is_about_the_path(section: &Section) -> bool {
    SIGNS_OF_A_BAD_PATH
        .iter()
        .any(|words| section.stderr.contains(words))
}

fn reset_hint(host: &Host) -> String {
    format!("`ct sync --reset {host}` sets that aside and moves the clone to origin's commit")
}

/// For a section in which ct's own check said no.
fn refusal(section: &Section, host: &Host) -> Option<Error> {
    let has_listed = !section.output.is_empty();
    let pin = section.detail();
    let error = match section.kind() {
        "clone" => Error::new(ErrorKind::NoClone, "there is no clone at this path")
            .hint("run `ct init .`, or correct the path in .ct.toml"),
        "cloning" if is_about_the_path(section) => {
            Error::new(ErrorKind::NoClone, "cannot clone there")
                .hint("run `ct init .` again and give another path")
        }
        "turn" => Error::new(ErrorKind::Git, "another ct is still at work there")
            .hint("try again when it has ended"),
        "edits" if has_listed && !pin.is_empty() => edited_pin_error(section, host),
        "edits" if has_listed => edited_files_error(&edited_files(&section.output), host),
        "rebase" if section.stderr.is_empty() => {
            Error::new(ErrorKind::Git, "a rebase is in progress in the clone").hint(format!(
                "finish it, or end it: `ct sh {host} -- git rebase --abort`"
            ))
        }
        "head" if !pin.is_empty() => Error::new(
            ErrorKind::Diverged,
            format!("a job has made a commit in the pin {pin}"),
        )
        .hint("push a new commit, which gets a pin of its own, or use --no-pin"),
        "pin" if section.stderr.contains("is not a git command") => {
            Error::new(ErrorKind::Git, "pinning needs git 2.5")
                .hint("load a newer git in your login files, or use --no-pin")
        }
        "pin" if section.stderr.contains("leaves the clone") => {
            Error::new(ErrorKind::Diverged, "the jobs cannot run in a pin").hint(format!(
                "wait for the jobs in the clone to end, or update it under them: `ct sync {host}`"
            ))
        }
        "diverged" if has_listed => {
            let message = "the clone cannot fast-forward; it has commits that origin lacks";
            Error::new(ErrorKind::Diverged, message)
                .quoting(&section.output)
                .hint(reset_hint(host))
        }
        "head" => Error::new(ErrorKind::Diverged, "the clone is not at origin's commit")
            .hint(reset_hint(host)),
        "moved" => {
            let message = "the clone moved while jobs were sent, so they may see other code";
            Error::new(ErrorKind::Diverged, message).hint(format!("check them with `ct st {host}`"))
        }
        "timer" => Error::new(
            ErrorKind::Sbatch,
            "--continue cannot work here, so nothing was sent",
        ),
        "own_file" => Error::new(ErrorKind::Disk, "ct cannot write to the clone's .ct folder")
            .hint(format!("free some space: `ct sh {host}`")),
        "outputs" => Error::new(
            ErrorKind::Git,
            "a folder of `outputs` cannot be shared with the pin",
        )
        .hint(format!("move those files: `ct sh {host}`")),
        "setup" => Error::new(
            ErrorKind::Setup,
            format!(
                "setup failed with status {}, and no job goes there until it succeeds",
                section.status
            ),
        )
        .hint(format!(
            "its output is above; `ct sync {host}` tries it again"
        )),
        "lfs" => {
            let message = "these files are in Git LFS, and git-lfs is not set up on the cluster";
            Error::new(ErrorKind::Git, message)
                .hint("load git-lfs in your login files there, then run `git lfs install`")
        }
        _ => return None,
    };
    Some(error)
}

/// For a section in which git itself failed.
fn git_failure(section: &Section, host: &Host) -> Option<Error> {
    let uses_network = NETWORK_SECTIONS.contains(&section.kind());
    if !uses_network && !LOCAL_SECTIONS.contains(&section.kind()) {
        return None;
    }
    let says = |phrase| section.stderr.contains(phrase);
    let error = if says("dubious ownership") || says("unsafe repository") {
        Error::new(
            ErrorKind::Git,
            "the clone belongs to another account, so git does not trust it",
        )
        .hint(format!(
            "if you do, run git's command above in `ct sh {host}`"
        ))
    } else if is_damage(section) {
        damage_error(section, host)
    } else if says("No space left") || says("quota exceeded") || says("File too large") {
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
        Error::new(ErrorKind::Origin, "the cluster cannot read the git remote").hint(format!(
            "{}; without fetch = \"origin\" in .ct.toml, ct uploads the commits itself",
            origin_hint(&section.stderr, host)
        ))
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

fn edited_pin_error(section: &Section, host: &Host) -> Error {
    let pin = section.detail();
    let files = first_of(10, edited_files(&section.output));
    let message =
        format!("tracked files are edited in the pin {pin}, most likely by a job: {files}");
    let hint = format!(
        "`ct sh {host} -- git -C {pin} stash` sets the edits aside; --allow-dirty runs with them"
    );
    Error::new(ErrorKind::Dirty, message).hint(hint)
}

/// A line that the remote sent is about the remote's repository.
fn is_damage(section: &Section) -> bool {
    let mut own_lines = section
        .stderr
        .lines()
        .filter(|line| !line.starts_with("remote:"));
    section.kind() == "whole"
        || own_lines.any(|line| SIGNS_OF_DAMAGE.iter().any(|sign| line.contains(sign)))
}

fn damage_error(section: &Section, host: &Host) -> Error {
    let message = match section.detail() {
        "" => "the clone is damaged, as after a purge of old files".to_owned(),
        pin => format!("the clone or its pin {pin} is damaged, as after a purge of old files"),
    };
    let hint =
        format!("`ct sync --reset {host}` rebuilds the clone, and keeps its untracked files");
    Error::new(ErrorKind::Damaged, message).hint(hint)
}
