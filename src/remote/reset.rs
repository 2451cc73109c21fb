//! `ct sync --reset`: moves a clone that cannot fast-forward, and keeps what it had.

use super::clone;
use crate::model::error::Error;
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script, Word};

fn start(path: &RemotePath, branch: &Branch, commit: &ObjectId) -> Script {
    let mut script = Script::new(Needs::Login, &[clone::LIBRARY, include_str!("reset.sh")]);
    clone::aim(&mut script, branch, commit);
    clone::enter(&mut script, path);
    script
}

/// Lists the commits that a reset might set aside. It does not fetch, and so changes nothing.
pub fn preview_script(path: &RemotePath, branch: &Branch, commit: &ObjectId) -> Script {
    let mut script = start(path, branch, commit);
    script.line("section reset recent_commits");
    script
}

/// Each commit with its subject.
pub fn parse_preview(reply: &Reply, host: &Host) -> Result<Vec<(ObjectId, String)>, Error> {
    clone::first_error(reply, host).map_or(Ok(()), Err)?;
    let lines = reply
        .section("reset")?
        .output
        .lines()
        .filter_map(|line| line.split_once(' '));
    Ok(lines
        .filter_map(|(id, subject)| Some((id.parse().ok()?, subject.to_owned())))
        .collect())
}

pub fn script(path: &RemotePath, branch: &Branch, commit: &ObjectId, keep_under: &str) -> Script {
    let mut script = start(path, branch, commit).on_stdin();
    script.line("prepare").line(format_args!(
        "long_section 900 reset reset {} || finish",
        Word::text(keep_under)
    ));
    script.line("complete_checkout");
    script
}
