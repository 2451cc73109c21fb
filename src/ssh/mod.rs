//! The only code that starts ssh.

mod call;
pub mod config;
mod failure;
pub mod fan_out;
mod forward;
pub mod frame;
mod master;
pub mod reply;
pub mod script;
mod session;
pub mod word;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

pub use call::{CallOptions, Opened, Patience};
pub use forward::Route;
pub use master::{Login, Logout};
pub use session::{Greetings, Terminal};

use crate::child::without_terminal;
use crate::model::error::{Error, ErrorKind};

/// Each of these settings, left to the user's config, can break a command.
const FIXED_OPTIONS: [&str; 7] = [
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "PermitLocalCommand=no",
    "IgnoreUnknown=*",
    "SessionType=default",
    "StdinNull=no",
    "ForkAfterAuthentication=no",
];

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

    /// ssh with the options that every use needs; the caller adds the host.
    fn command(&self, options: &[String]) -> Command {
        let mut command = Command::new(&self.program);
        for option in options.iter().map(String::as_str).chain(FIXED_OPTIONS) {
            command.args(["-o", option]);
        }
        command
    }

    /// ssh that can never prompt. `-o` does not reach a jump host, but the lack of a terminal does.
    fn unattended(&self, mut options: Vec<String>) -> Command {
        options.push("BatchMode=yes".to_owned());
        options.push(self.connect_timeout());
        let mut command = self.command(&options);
        command.arg("-T").env("SSH_ASKPASS_REQUIRE", "never");
        without_terminal(&mut command);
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
