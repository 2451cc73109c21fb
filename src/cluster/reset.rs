//! `ct sync --reset`: moves a clone that cannot fast-forward, and keeps what it had.

use super::clone;
use crate::model::fault::Fault;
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

/// Fetches, and lists the commits that a reset would set aside.
pub fn preview_script(path: &RemotePath, branch: &Branch, commit: &ObjectId) -> Script {
    let mut script = start(path, branch, commit);
    script.line("long_step 900 fetch obtain && step reset own_commits");
    script
}

pub fn parse_preview(reply: &Reply, host: &Host) -> Result<Vec<String>, Fault> {
    clone::first_fault(reply, host).map_or(Ok(()), Err)?;
    Ok(reply.step("reset")?.output.lines().map(str::to_owned).collect())
}

pub fn script(path: &RemotePath, branch: &Branch, commit: &ObjectId, keep_under: &str) -> Script {
    let mut script = start(path, branch, commit).on_stdin();
    script.line("prepare").line(format_args!("long_step 900 reset reset {} || finish", Word::text(keep_under)));
    script.line("complete_checkout");
    script
}
