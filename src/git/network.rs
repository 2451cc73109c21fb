//! Fetch and push, through the git program so that the user's credentials work.

use std::process::Command;

use super::Git;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Branch;
use crate::ssh::Ssh;

pub fn not_on_origin(branch: &Branch) -> Error {
    Error::new(ErrorKind::Git, format!("origin has no branch {branch}"))
        .hint(format!("push it: `git push -u origin {branch}`"))
}

/// What ssh connects to for `ssh://DESTINATION/path` or `DESTINATION:path`.
fn ssh_destination(url: &str) -> String {
    match url.split_once("://") {
        Some((_, rest)) => format!("ssh://{}", rest.split('/').next().unwrap_or(rest)),
        None => url.split(':').next().unwrap_or(url).to_owned(),
    }
}

impl Git {
    pub fn origin_url(&self) -> Result<String, Error> {
        self.text(&["config", "remote.origin.url"]).map_err(|_| {
            Error::new(ErrorKind::Git, "this repository has no remote named origin")
                .hint("clusters get the code from there: `git remote add origin URL`, then push")
        })
    }

    /// git with a master to origin, unless the user chose git's ssh.
    fn connected(&self, ssh: &Ssh) -> Result<Command, Error> {
        let settings = self.text(&[
            "config",
            "--get-regexp",
            r"^(core\.sshcommand|remote\.origin\.url|protocol\.version)$",
        ]);
        let settings = settings.unwrap_or_default();
        let url = match settings
            .lines()
            .find_map(|line| line.strip_prefix("remote.origin.url "))
        {
            Some(url) => url.to_owned(),
            None => self.origin_url()?,
        };
        let is_chosen = settings
            .lines()
            .any(|line| line.starts_with("core.sshcommand"))
            || ["GIT_SSH", "GIT_SSH_COMMAND"]
                .iter()
                .any(|name| std::env::var_os(name).is_some());
        let mut command = self.command();
        if !is_chosen && url.contains(':') {
            let ssh = ssh.command_for_git(&ssh_destination(&url));
            command.envs(ssh.iter().flat_map(|ssh| {
                [
                    ("GIT_SSH_COMMAND", ssh.as_str()),
                    ("GIT_SSH_VARIANT", "ssh"),
                ]
            }));
        }
        // The old protocol takes one round trip less. It lists every ref, so a user whose remote has
        // very many can choose another.
        if !settings
            .lines()
            .any(|line| line.starts_with("protocol.version"))
        {
            command.args(["-c", "protocol.version=0"]);
        }
        // The user's own git commands do the housekeeping.
        command.args(["-c", "maintenance.auto=false"]);
        Ok(command)
    }

    /// Brings `origin/BRANCH` up to date. A rehearsal writes nothing, and so uses the last fetch.
    pub fn fetch(&self, branch: &Branch, ssh: &Ssh) -> Result<(), Error> {
        if ssh.is_rehearsal() {
            return Ok(());
        }
        let refspec = format!("+refs/heads/{branch}:refs/remotes/origin/{branch}");
        let args = [
            "fetch",
            "-q",
            "--no-tags",
            "--no-recurse-submodules",
            "origin",
            &refspec,
        ];
        match Self::finish_within(
            ssh.timeout() * 8,
            self.connected(ssh)?.env("LC_ALL", "C"),
            &args,
            "",
        ) {
            Ok(_) => Ok(()),
            Err(error)
                if error
                    .message
                    .to_lowercase()
                    .contains("couldn't find remote ref") =>
            {
                Err(not_on_origin(branch))
            }
            Err(error) if error.kind == ErrorKind::Git => Err(Error {
                kind: ErrorKind::Origin,
                ..error
            }
            .hint("ct must know origin's commit: make `git fetch origin` work")),
            Err(error) => Err(error),
        }
    }

    pub fn push(&self, branch: &Branch) -> Result<(), Error> {
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        let hint = "if origin has commits that you lack, `git pull --rebase` and push again";
        self.bytes(&["push", "-q", "-u", "origin", &refspec])
            .map(drop)
            .map_err(|error| error.hint(hint))
    }
}
