//! The only code that starts ssh.

pub mod askpass;
mod call;
pub mod config;
mod failure;
pub mod fan_out;
mod forward;
pub mod frame;
mod health;
mod input;
mod kept;
mod master;
pub mod reply;
pub mod script;
mod session;
mod settings;
mod slots;
pub mod word;

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use call::{CallOptions, Patience};
pub use forward::{Client, Route};
pub use input::cannot_send;
pub use master::{Login, Logout};
pub use session::{Greetings, SSH_FAILED, Terminal};

use self::kept::KeptSessions;
use crate::child::without_terminal;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;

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
    /// Sites ban an address that fails to log in again and again, so a refusal stands until a master is open.
    refused_logins: Arc<Mutex<HashMap<Host, Error>>>,
    kept_sessions: KeptSessions,
}

impl Ssh {
    pub fn new(program: OsString, home: PathBuf, timeout: Duration) -> Self {
        Self {
            program,
            home,
            timeout,
            refused_logins: Arc::default(),
            kept_sessions: KeptSessions::default(),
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

    /// ssh that can never prompt, and that says why it fails whatever the user's `LogLevel` is.
    fn unattended(&self, options: Vec<String>) -> Command {
        let mut command = self.in_batch_mode(options);
        without_terminal(&mut command);
        command
    }

    /// The same over an open master, which has no login to prompt for. So it can keep the terminal,
    /// and start without a copy of this process being made.
    fn unattended_client(&self, options: Vec<String>) -> Command {
        let mut command = self.in_batch_mode(options);
        command.process_group(0);
        command
    }

    fn in_batch_mode(&self, mut options: Vec<String>) -> Command {
        options.push("LogLevel=INFO".to_owned());
        let mut command = self.command(&options);
        forbid_questions(command.arg("-T"));
        command
    }

    fn refused_login(&self, host: &Host) -> Option<Error> {
        self.refused_logins.lock().ok()?.get(host).cloned()
    }

    fn note_refused_login(&self, host: &Host, error: &Error) {
        if let Ok(mut refused) = self.refused_logins.lock() {
            refused.insert(host.clone(), error.clone().on(host));
        }
    }

    fn cannot_run(&self, error: std::io::Error) -> Error {
        let hint = match error.kind() {
            std::io::ErrorKind::NotFound | std::io::ErrorKind::PermissionDenied => {
                "install OpenSSH, or set CT_SSH to the ssh program"
            }
            _ => "`ulimit -a` shows your limits on processes and open files",
        };
        Error::new(
            ErrorKind::Local,
            format!("cannot run {}: {error}", self.program.display()),
        )
        .hint(hint)
    }
}

fn forbid_questions(ssh: &mut Command) {
    ssh.args(["-o", "BatchMode=yes", "-x"]);
    ssh.envs(askpass::environment());
}
