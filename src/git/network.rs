//! Fetch and push, through the git program so that the user's credentials work.

use super::Git;
use super::program::Call;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Branch;
use crate::ssh::Ssh;

pub fn not_on_origin(branch: &Branch) -> Error {
    Error::new(ErrorKind::Git, format!("origin has no branch {branch}"))
        .hint(format!("push it: `git push -u origin {branch}`"))
}

/// What the user has set for git's connections.
#[derive(Default)]
struct Settings {
    url: Option<String>,
    has_own_ssh: bool,
    has_own_protocol: bool,
}

impl Git {
    pub fn origin_url(&self) -> Result<String> {
        self.text(&["config", "remote.origin.url"])
            .map_err(|_| no_origin())
    }

    /// Brings `origin/BRANCH` up to date.
    pub fn fetch(&self, branch: &Branch, ssh: &Ssh) -> Result<()> {
        let refspec = format!("+refs/heads/{branch}:refs/remotes/origin/{branch}");
        let args = [
            "fetch",
            "-q",
            "--no-tags",
            "--no-recurse-submodules",
            "origin",
            &refspec,
        ];
        let call = self
            .call_to_origin(ssh)?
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
            return Err(not_on_origin(branch));
        }
        if error.kind != ErrorKind::Git {
            return Err(error);
        }
        let error = Error::new(ErrorKind::Origin, error.message);
        Err(error.hint("ct must know origin's commit: make `git fetch origin` work"))
    }

    pub fn push(&self, branch: &Branch) -> Result<()> {
        let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
        let hint = "if origin has commits that you lack, `git pull --rebase` and push again";
        self.bytes(&["push", "-q", "-u", "origin", &refspec])
            .map_err(|error| error.hint(hint))?;
        Ok(())
    }

    /// git with a master to origin, unless the user chose git's ssh.
    fn call_to_origin(&self, ssh: &Ssh) -> Result<Call> {
        let settings = self.settings();
        let url = settings.url.ok_or_else(no_origin)?;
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
        const KEYS: &str = r"^(core\.sshcommand|remote\.origin\.url|protocol\.version)$";
        let mut settings = Settings {
            has_own_ssh: is_set("GIT_SSH") || is_set("GIT_SSH_COMMAND"),
            ..Settings::default()
        };
        let listed = self
            .text(&["config", "--get-regexp", KEYS])
            .unwrap_or_default();
        for line in listed.lines() {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            match key {
                "core.sshcommand" => settings.has_own_ssh = true,
                "protocol.version" => settings.has_own_protocol = true,
                // git fetches from the first of several.
                _ if settings.url.is_none() => settings.url = Some(value.to_owned()),
                _ => {}
            }
        }
        settings
    }
}

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some()
}

fn no_origin() -> Error {
    Error::new(ErrorKind::Git, "this repository has no remote named origin")
        .hint("clusters get the code from there: `git remote add origin URL`, then push")
}

/// What ssh connects to for `ssh://DESTINATION/path` or `DESTINATION:path`.
fn ssh_destination(url: &str) -> String {
    match url.split_once("://") {
        Some((_, rest)) => format!("ssh://{}", rest.split('/').next().unwrap_or(rest)),
        None => url.split(':').next().unwrap_or(url).to_owned(),
    }
}
