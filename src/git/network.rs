//! Fetch and push, through the git program so that the user's credentials work.

use std::collections::BTreeSet;

use super::Git;
use super::program::Call;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, ObjectId, RemoteName};
use crate::model::secrets::without_credentials;
use crate::model::words::pasteable;
use crate::ssh::Ssh;

pub fn not_on_remote(remote: &RemoteName, branch: &Branch) -> Error {
    Error::new(ErrorKind::Git, format!("{remote} has no branch {branch}")).hint(format!(
        "check the name; if the branch is here, `git push -u {remote} {}` pushes it",
        pasteable(branch)
    ))
}

/// What the user has set for git's connections.
#[derive(Default)]
struct Settings {
    has_own_ssh: bool,
    has_own_protocol: bool,
}

impl Git {
    /// As a cluster may know it.
    pub fn url_of(&self, remote: &RemoteName) -> Result<String> {
        Ok(without_credentials(&self.url_with_credentials(remote)?))
    }

    /// After any `insteadOf`.
    pub fn url_with_credentials(&self, remote: &RemoteName) -> Result<String> {
        if let Some((_, url)) = self.url.get().filter(|(known, _)| known == remote) {
            return Ok(url.clone());
        }
        let url = self.text(&["ls-remote", "--get-url", remote.as_str()])?;
        let _ = self.url.set((remote.clone(), url.clone()));
        Ok(url)
    }

    /// Brings `REMOTE/BRANCH` up to date, with the tags that lead to it.
    pub fn fetch(&self, remote: &RemoteName, branch: &Branch, ssh: &Ssh) -> Result<()> {
        let refspec = format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}");
        let args = [
            "fetch",
            "-q",
            "--no-recurse-submodules",
            remote.as_str(),
            &refspec,
        ];
        let call = self
            .call_to(remote, ssh)?
            .env("LC_ALL", "C")
            .deadline(ssh.timeout() * 8);
        let Err(error) = call.run(&args) else {
            return Ok(());
        };
        if error
            .message
            .to_lowercase()
            .contains("couldn't find remote ref")
        {
            return Err(not_on_remote(remote, branch));
        }
        if error.kind != ErrorKind::Git {
            return Err(error);
        }
        let error = Error::new(ErrorKind::Origin, error.message);
        Err(error.hint(format!(
            "ct must know {remote}'s commit: make `git fetch {remote}` work"
        )))
    }

    /// The full names of those that are `commit`'s or an ancestor's.
    pub fn tags_before(&self, commit: &ObjectId) -> Result<BTreeSet<String>> {
        let merged = format!("--merged={commit}");
        let names = self.text(&["for-each-ref", "--format=%(refname)", &merged, "refs/tags"])?;
        Ok(names.lines().map(String::from).collect())
    }

    pub fn tags_on(&self, remote: &RemoteName, ssh: &Ssh) -> Result<BTreeSet<String>> {
        let call = self.call_to(remote, ssh)?.deadline(ssh.timeout() * 8);
        let rows = call.text(&["ls-remote", "--tags", remote.as_str()])?;
        let names = rows.lines().filter_map(|row| row.split('\t').nth(1));
        Ok(names.map(String::from).collect())
    }

    pub fn push(&self, remote: &RemoteName, branch: &Branch) -> Result<()> {
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        let hint = "if origin has commits that you lack, `git pull --rebase` and push again";
        self.bytes(&["push", "-q", "-u", remote.as_str(), &refspec])
            .map_err(|error| error.hint(hint))?;
        Ok(())
    }

    /// git with a master to origin, unless the user chose git's ssh.
    fn call_to(&self, remote: &RemoteName, ssh: &Ssh) -> Result<Call> {
        let settings = self.settings();
        let url = self.url_of(remote)?;
        // The user's own git commands do the housekeeping.
        let mut call = self.call().setting("maintenance.auto=false");
        if !settings.has_own_ssh
            && url.contains(':')
            && let Some(command) = ssh.command_for_git(&ssh_destination(&url))
        {
            call = call
                .env("GIT_SSH_COMMAND", command)
                .env("GIT_SSH_VARIANT", "ssh");
        }
        // The old protocol takes one round trip less. It lists every ref, so a user whose remote has
        // very many can choose another.
        if !settings.has_own_protocol {
            call = call.setting("protocol.version=0");
        }
        Ok(call)
    }

    fn settings(&self) -> Settings {
        const KEYS: &str = r"^(core\.sshcommand|protocol\.version)$";
        let mut settings = Settings {
            has_own_ssh: is_set("GIT_SSH") || is_set("GIT_SSH_COMMAND"),
            ..Settings::default()
        };
        let listed = self
            .text(&["config", "--get-regexp", KEYS])
            .unwrap_or_default();
        for line in listed.lines() {
            match line.split(' ').next().unwrap_or(line) {
                "core.sshcommand" => settings.has_own_ssh = true,
                "protocol.version" => settings.has_own_protocol = true,

                _ => {}
            }
        }
        settings
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

pub fn no_remote() -> Error {
    Error::new(
        ErrorKind::Git,
        "this repository has no remote named origin, and the branch has no upstream",
    )
    .hint("clusters get the code from there: `git remote add origin URL`, then push")
}

/// What ssh connects to for `ssh://DESTINATION/path` or `DESTINATION:path`.
fn ssh_destination(url: &str) -> String {
    match url.split_once("://") {
        Some((_, rest)) => format!("ssh://{}", rest.split('/').next().unwrap_or(rest)),
        None => url.split(':').next().unwrap_or(url).to_owned(),
    }
}
