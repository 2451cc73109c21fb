//! Shared connections: ct's own, the one that `ct login` leaves, and the user's.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::health::Health;
use super::settings::{LOCAL_DEADLINE, UserSettings};
use super::word::Word;
use super::{Ssh, askpass, forbid_questions};
use crate::child::Piped;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, Sha256};

/// With one, Apple's ssh does not start a VPN on demand. ct's own deadlines hold all the same.
const MAY_SET_CONNECT_TIMEOUT: bool = !cfg!(target_os = "macos");

/// How long a master stays open with nothing to do.
#[derive(Clone, Copy)]
enum Lifetime {
    /// The Python ct's.
    Brief,
    WorkingDay,
}

impl Lifetime {
    fn as_str(self) -> &'static str {
        match self {
            Self::Brief => "10m",
            Self::WorkingDay => "12h",
        }
    }
}

pub enum Login {
    New,
    AlreadyOpen,
}

pub enum Logout {
    Closed,
    NoneWasOpen,
}

/// How one ssh reaches its host.
pub(super) struct Connection {
    pub options: Vec<String>,
    pub connect_timeout: Duration,
    pub master: Master,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Master {
    /// This ssh starts one.
    New,
    /// ct opened it with no questions, and so could open another.
    Brief,
    /// The user's, or that of `ct login`. Another login may take a password.
    Lasting,
}

impl Connection {
    /// When sshd refuses a session, ssh would log in anew, which fails under MFA. A proxy that
    /// always fails keeps it to the open master.
    pub fn options_with_no_login(&self) -> Vec<String> {
        let mut options = self.options.clone();
        if self.master != Master::New {
            options.push("ProxyCommand=false".to_owned());
        }
        options
    }
}

impl Ssh {
    /// Lets ssh prompt, and leaves its master open.
    pub fn login(&self, host: &Host) -> Result<Login> {
        let socket = self.socket(host.as_str(), Lifetime::WorkingDay)?;
        let has_lasting_master =
            check_own_master(&socket) || users_master(&self.settings_for(host)).is_some();
        if has_lasting_master && self.probe(host).is_ok() {
            return Ok(Login::AlreadyOpen);
        }
        let mut options = own_master_options(&socket, Lifetime::WorkingDay);
        // The timeout also runs while a jump host prompts, so it leaves time to find a phone.
        if MAY_SET_CONNECT_TIMEOUT {
            options.push("ConnectTimeout=120".to_owned());
        }
        options.push("LogLevel=INFO".to_owned());
        // With no way to ask, ssh would send empty passwords, which count towards a lock-out.
        let can_prompt = can_prompt();
        let mut command = self.command(&options);
        if can_prompt {
            command.args(["-o", "BatchMode=no"]);
        } else {
            forbid_questions(&mut command);
        }
        command.args(["-T", "--", host.as_str(), "true"]);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        let status = command.status().map_err(|error| self.cannot_run(error))?;
        interrupt::check()?;
        if status.success() {
            return Ok(Login::New);
        }
        let hint = if can_prompt {
            "try again; `ct targets` checks the connection"
        } else {
            "run it on a terminal"
        };
        Err(
            Error::new(ErrorKind::Login, "the login failed; ssh's words are above")
                .hint(hint)
                .on(host),
        )
    }

    /// Ends ct's masters, never the user's.
    pub fn logout(&self, host: &Host) -> Result<Logout> {
        let sockets = self.own_masters(host)?;
        if sockets.is_empty() {
            return Ok(Logout::NoneWasOpen);
        }
        for socket in sockets {
            self.end_master(&socket);
        }
        Ok(Logout::Closed)
    }

    /// ct's own sockets come first, since trying them starts no process.
    pub fn open_master(&self, host: &Host) -> Option<PathBuf> {
        let own = self.own_masters(host).ok()?.into_iter().next();
        own.or_else(|| users_master(&self.settings_for(host)))
    }

    /// Over an open master, or else by starting one.
    pub(super) fn connection(&self, host: &Host) -> Result<Connection> {
        let brief = self.socket(host.as_str(), Lifetime::Brief)?;
        let mut settings = UserSettings::default();
        let open = self.own_masters(host)?.into_iter().next().or_else(|| {
            settings = self.settings_for(host);
            users_master(&settings)
        });
        let (master, mut options) = match open {
            Some(socket) if socket == brief => (Master::Brief, client_options(&socket)),
            Some(socket) => (Master::Lasting, client_options(&socket)),
            None => (Master::New, own_master_options(&brief, Lifetime::Brief)),
        };
        if master == Master::New
            && let Some(refusal) = self.refused_login(host)
        {
            return Err(refusal);
        }
        let usual_timeout = Duration::from_secs(self.timeout.as_secs().div_ceil(3));
        let connect_timeout = settings.connect_timeout.unwrap_or(usual_timeout);
        if MAY_SET_CONNECT_TIMEOUT {
            options.push(format!("ConnectTimeout={}", connect_timeout.as_secs()));
        }
        Ok(Connection {
            options,
            connect_timeout,
            master,
        })
    }

    /// For a connection of a tunnel. Many come at once, so a login is tried by a call of its own.
    pub(super) fn over_master(&self, host: &Host) -> Result<Command> {
        if self.connection(host)?.master == Master::New {
            self.probe(host)?;
        }
        Ok(self.unattended(self.connection(host)?.options_with_no_login()))
    }

    /// The `GIT_SSH_COMMAND` that gives local git a master to `destination`.
    pub fn command_for_git(&self, destination: &str) -> Option<String> {
        let socket = self.git_socket(destination).ok()?;
        let mut settings = UserSettings::default();
        if !check_own_master(&socket) {
            settings = UserSettings::of("ssh".as_ref(), destination);
        }
        if users_master(&settings).is_some() {
            return None;
        }
        let mut ssh = String::new();
        if !can_prompt() {
            for (name, value) in askpass::environment() {
                ssh += &format!("{name}={} ", Word::text(value.display()));
            }
        }
        let seconds = settings.connect_timeout.unwrap_or(self.timeout).as_secs();
        ssh += "ssh -x -o LogLevel=ERROR";
        if MAY_SET_CONNECT_TIMEOUT {
            ssh += &format!(" -o ConnectTimeout={seconds}");
        }
        for option in own_master_options(&socket, Lifetime::Brief) {
            ssh += &format!(" -o {}", Word::text(option));
        }
        // In the background, since git would wait a round trip for ssh to end after it has all it needs.
        Some(format!(
            "start() {{ exec 3<&0; {ssh} \"$@\" <&3 3<&- & }}; start"
        ))
    }

    /// Ends the masters that [`Self::command_for_git`] has started.
    pub fn close_git_masters(&self) -> Result<()> {
        let stem = self.stem_of_git_sockets()?;
        for entry in fs::read_dir(socket_folder()?)
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.path().with_extension("") == stem {
                self.end_master(&entry.path());
            }
        }
        Ok(())
    }

    fn git_socket(&self, destination: &str) -> Result<PathBuf> {
        let digest = Sha256::of(destination.as_bytes());
        Ok(self
            .stem_of_git_sockets()?
            .with_extension(&digest.as_str()[..12]))
    }

    /// No host has a space in its name.
    fn stem_of_git_sockets(&self) -> Result<PathBuf> {
        self.socket("for git", Lifetime::Brief)
    }

    fn settings_for(&self, host: &Host) -> UserSettings {
        UserSettings::of(&self.program, host.as_str())
    }

    /// The sockets of ct's open masters, the lasting one first.
    fn own_masters(&self, host: &Host) -> Result<Vec<PathBuf>> {
        let mut sockets = Vec::new();
        for lifetime in [Lifetime::WorkingDay, Lifetime::Brief] {
            let socket = self.socket(host.as_str(), lifetime)?;
            if check_own_master(&socket) {
                sockets.push(socket);
            }
        }
        Ok(sockets)
    }

    /// ssh's `%C` is the same for two aliases that differ in key or agent forwarding, so hash the alias.
    fn socket(&self, alias: &str, lifetime: Lifetime) -> Result<PathBuf> {
        let identity = format!(
            "{:?} {:?} {alias} {}",
            self.home,
            self.program,
            lifetime.as_str()
        );
        let digest = Sha256::of(identity.as_bytes());
        Ok(socket_folder()?.join(&digest.as_str()[..20]))
    }

    /// ssh wants a host, and with a socket uses it for nothing.
    fn end_master(&self, socket: &Path) {
        let mut command = Command::new(&self.program);
        command.args(["-o", &control_path(socket)]);
        command.args(["-O", "exit", "--", "unused.invalid"]);
        if let Ok(mut ssh) = Piped::spawn(&mut command) {
            let _ = ssh.finish(LOCAL_DEADLINE);
        }
        let _ = fs::remove_file(socket);
    }
}

/// The socket of a master that the user opened, which has their MFA login.
fn users_master(settings: &UserSettings) -> Option<PathBuf> {
    settings
        .control_path
        .clone()
        .filter(|socket| Health::of(socket) == Health::Serving)
}

fn can_prompt() -> bool {
    fs::File::open("/dev/tty").is_ok() || std::env::var_os("SSH_ASKPASS").is_some()
}

/// Returns whether it serves. A frozen one loses its socket, so that a new master can take the name.
fn check_own_master(socket: &Path) -> bool {
    let health = Health::of(socket);
    if health == Health::Frozen {
        let _ = fs::remove_file(socket);
    }
    health == Health::Serving
}

fn control_path(socket: &Path) -> String {
    format!(
        "ControlPath=\"{}\"",
        socket.to_string_lossy().replace('%', "%%")
    )
}

fn client_options(socket: &Path) -> Vec<String> {
    vec!["ControlMaster=no".to_owned(), control_path(socket)]
}

/// Keep-alives only work on the master. They end it after the laptop has slept.
fn own_master_options(socket: &Path, lifetime: Lifetime) -> Vec<String> {
    vec![
        "ControlMaster=auto".to_owned(),
        "ServerAliveInterval=10".to_owned(),
        "ServerAliveCountMax=4".to_owned(),
        format!("ControlPath={}", socket.display()),
        format!("ControlPersist={}", lifetime.as_str()),
    ]
}

/// Under /tmp, since a socket's path may have only 86 bytes on macOS.
fn socket_folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/ct-{user}"));
    let cannot_make = |error| {
        Error::new(
            ErrorKind::Local,
            format!("cannot make {}: {error}", folder.display()),
        )
    };
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder)
        .map_err(cannot_make)?;
    let found = fs::symlink_metadata(&folder).map_err(cannot_make)?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
    if !is_private {
        let message = format!("{} is not a private folder of yours", folder.display());
        return Err(
            Error::new(ErrorKind::Local, message).hint("ct keeps its ssh sockets there; remove it")
        );
    }
    Ok(folder)
}
