//! `ct init`: finds a project's clone on a cluster, or makes one.

use super::{clone, shell};
use crate::model::fault::Fault;
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script};

pub struct Origin<'a> {
    pub url: &'a str,
    pub branch: &'a Branch,
    pub first_commit: &'a ObjectId,
}

/// On stdin, since a remote's address can hold a password.
fn start(origin: &Origin) -> Script {
    let mut script =
        Script::new(Needs::Login, &[clone::LIBRARY, include_str!("setup.sh")]).on_stdin();
    script
        .set("url", origin.url)
        .set("branch", origin.branch)
        .set("first_commit", origin.first_commit);
    script
}

pub fn find_script(origin: &Origin, candidates: &[RemotePath]) -> Script {
    let mut script = start(origin);
    for path in candidates {
        script.line(format_args!(
            "step candidate is_our_clone {} && finish",
            shell::folder(path)
        ));
    }
    script
}

pub fn parse_found(reply: &Reply, candidates: &[RemotePath]) -> Option<RemotePath> {
    let mut tried = reply.all("candidate").zip(candidates);
    tried
        .find(|((_, step), _)| step.succeeded())
        .map(|(_, path)| path.clone())
}

pub fn clone_script(origin: &Origin, path: &RemotePath) -> Script {
    let mut script = start(origin);
    script.line(format_args!(
        "long_step 3600 cloning make_clone {}",
        shell::folder(path)
    ));
    script
}

pub fn parse_cloned(reply: &Reply, host: &Host) -> Result<(), Fault> {
    let step = reply.step("cloning")?;
    let is_about_path = [
        "is not set on the cluster",
        "another repository",
        "already exists",
        "could not create",
    ]
    .iter()
    .any(|phrase| step.complaint.contains(phrase));
    match clone::fault(step, host) {
        Some(_) if is_about_path => Err(Fault::new(
            crate::model::fault::Kind::NoClone,
            "cannot clone there",
        )
        .quoting(&step.complaint)
        .hint("run `ct init .` again and give another path")),
        Some(fault) => Err(fault),
        None => Ok(()),
    }
}
