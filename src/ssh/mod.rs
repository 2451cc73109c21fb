//! The only code that starts ssh.

mod call;
pub mod config;
mod failure;
pub mod fan_out;
pub mod frame;
mod master;
pub mod script;
mod session;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub use call::{Opened, Patience};
pub use session::Route;

use crate::child::without_terminal;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::view;
use script::Script;

#[derive(Clone)]
pub struct Ssh {
    program: OsString,
    /// Tells this user's masters from those made under another `HOME`.
    home: PathBuf,
    /// How long a host may be silent, unless its script announces a longer section.
    timeout: Duration,
}

impl Ssh {
    pub fn new(program: OsString, home: PathBuf, timeout: Duration) -> Self {
        Self {
            program,
            home,
            timeout,
        }
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// `CT_SSH=echo`: scripts are printed, and none runs.
    pub fn is_rehearsal(&self) -> bool {
        Path::new(&self.program)
            .file_name()
            .is_some_and(|name| name == "echo")
    }

    fn rehearse(&self, host: &Host, script: &Script) -> Result<(), Error> {
        if !self.is_rehearsal() {
            return Ok(());
        }
        let text = view::text::lines(&script.text(self.timeout));
        view::print(format!("# ---- on {host} ----\n{text}\n"))?;
        Err(Error::new(ErrorKind::Rehearsal, "not run").on(host))
    }

    /// ssh with the options that every use needs; the caller adds the host.
    fn command(&self, options: &[String]) -> Command {
        let mut command = Command::new(&self.program);
        // Each of these settings, left to the user's config, can break a command.
        let fixed = [
            "RemoteCommand=none",
            "ClearAllForwardings=yes",
            "PermitLocalCommand=no",
            "IgnoreUnknown=*",
            "SessionType=default",
            "StdinNull=no",
            "ForkAfterAuthentication=no",
        ];
        for option in options.iter().map(String::as_str).chain(fixed) {
            command.args(["-o", option]);
        }
        command
    }

    /// ssh that can never prompt. `-o` does not reach a jump host, but the lack of a terminal does.
    fn unattended(&self, mut options: Vec<String>) -> Command {
        options.extend(["BatchMode=yes".to_owned(), self.connect_timeout()]);
        let mut command = self.command(&options);
        without_terminal(command.arg("-T").env("SSH_ASKPASS_REQUIRE", "never"));
        command
    }

    fn connect_timeout(&self) -> String {
        format!("ConnectTimeout={}", self.timeout.as_secs().div_ceil(3))
    }

    fn cannot_run(&self, error: std::io::Error) -> Error {
        Error::new(
            ErrorKind::Local,
            format!("cannot run {}: {error}", self.program.display()),
        )
        .hint("install OpenSSH, or set CT_SSH to the ssh program")
    }
}
