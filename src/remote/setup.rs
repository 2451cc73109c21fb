//! `ct init`: finds a project's clone on a cluster, or makes one.

use super::{clone, shell};
use crate::model::error::Error;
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
            "section candidate is_our_clone {} && finish",
            shell::folder(path)
        ));
    }
    script
}

pub fn parse_found(reply: &Reply, candidates: &[RemotePath]) -> Option<RemotePath> {
    let mut tried = reply.all("candidate").zip(candidates);
    tried
        .find(|((_, section), _)| section.succeeded())
        .map(|(_, path)| path.clone())
}

pub fn clone_script(origin: &Origin, path: &RemotePath) -> Script {
    let mut script = start(origin);
    script.line(format_args!(
        "long_section 3600 cloning make_clone {}",
        shell::folder(path)
    ));
    script
}

pub fn parse_cloned(reply: &Reply, host: &Host) -> Result<(), Error> {
    let section = reply.section("cloning")?;
    let is_about_path = [
        "is not set on the cluster",
        "another repository",
        "already exists",
        "could not create",
    ]
    .iter()
    .any(|phrase| section.complaint.contains(phrase));
    match clone::error(section, host) {
        Some(_) if is_about_path => Err(Error::new(
            crate::model::error::ErrorKind::NoClone,
            "cannot clone there",
        )
        .quoting(&section.complaint)
        .hint("run `ct init .` again and give another path")),
        Some(error) => Err(error),
        None => Ok(()),
    }
}
