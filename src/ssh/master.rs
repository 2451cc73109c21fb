//! Shared connections: ct's own, the one that `ct login` leaves, and the user's.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use super::Ssh;
use super::script::{Needs, Script, words};
use crate::child::{Piped, without_terminal};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, Sha256};

const LOCAL_DEADLINE: Duration = Duration::from_secs(3);
/// Idle times. The first is the Python ct's.
const BRIEF: &str = "10m";
const WORKING_DAY: &str = "12h";

fn is_open(socket: &Path) -> bool {
    UnixStream::connect(socket).is_ok()
}

fn control_path(socket: &Path) -> String {
    format!(
        "ControlPath=\"{}\"",
        socket.to_string_lossy().replace('%', "%%")
    )
}

/// Keep-alives only work on the master. They end it after the laptop has slept.
fn own_master(socket: &Path, lifetime: &str) -> Vec<String> {
    let fixed = [
        "ControlMaster=auto",
        "ServerAliveInterval=10",
        "ServerAliveCountMax=4",
    ];
    let chosen = [
        format!("ControlPath={}", socket.display()),
        format!("ControlPersist={lifetime}"),
    ];
    fixed.map(String::from).into_iter().chain(chosen).collect()
}

/// Under /tmp, since a socket's path may have only 86 bytes on macOS.
fn socket_folder() -> Result<PathBuf, Error> {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/tmp/ct-{user}"));
    let made = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&folder);
    match made.and_then(|()| fs::symlink_metadata(&folder)) {
        Ok(found) if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 => {
            Ok(folder)
        }
        Ok(_) => Err(Error::new(
            ErrorKind::Local,
            format!("{} is not a private folder of yours", folder.display()),
        )
        .hint("ct keeps its ssh sockets there; remove it")),
        Err(error) => Err(Error::new(
            ErrorKind::Local,
            format!("cannot make {}: {error}", folder.display()),
        )),
    }
}

impl Ssh {
    /// ssh's `%C` is the same for two aliases that differ in key or agent forwarding, so hash the alias.
    fn socket(&self, alias: &str, lifetime: &str) -> Result<PathBuf, Error> {
        let identity = format!("{:?} {:?} {alias} {lifetime}", self.home, self.program);
        Ok(socket_folder()?.join(&Sha256::of(identity.as_bytes()).as_str()[..20]))
    }

    fn own_sockets(&self, host: &Host) -> Result<[PathBuf; 2], Error> {
        Ok([
            self.socket(host.as_str(), WORKING_DAY)?,
            self.socket(host.as_str(), BRIEF)?,
        ])
    }

    /// The socket of a master that the user opened, which carries their MFA login.
    fn users_master(mut ssh: Command, destination: &str) -> Option<PathBuf> {
        let mut ssh = Piped::spawn(without_terminal(ssh.args(["-G", "--", destination]))).ok()?;
        ssh.feed(Vec::new());
        let (_, settings) = ssh.finish(LOCAL_DEADLINE).ok()??;
        let settings = String::from_utf8_lossy(&settings);
        let socket = settings
            .lines()
            .find_map(|line| line.strip_prefix("controlpath "))?;
        Some(PathBuf::from(socket)).filter(|socket| is_open(socket))
    }

    fn users_master_to(&self, host: &Host) -> Option<PathBuf> {
        Self::users_master(Command::new(&self.program), host.as_str())
    }

    /// ct's own sockets come first, since trying them starts no process.
    pub fn open_master(&self, host: &Host) -> Option<PathBuf> {
        let own = self
            .own_sockets(host)
            .ok()?
            .into_iter()
            .find(|socket| is_open(socket));
        own.or_else(|| self.users_master_to(host))
    }

    pub(super) fn master_options(&self, host: &Host) -> Result<Vec<String>, Error> {
        self.options_for(host, self.open_master(host).as_deref())
    }

    fn options_for(&self, host: &Host, open: Option<&Path>) -> Result<Vec<String>, Error> {
        Ok(match open {
            Some(socket) => vec!["ControlMaster=no".to_owned(), control_path(socket)],
            None => own_master(&self.socket(host.as_str(), BRIEF)?, BRIEF),
        })
    }

    /// When sshd refuses a session, ssh would log in anew, which fails under MFA. A proxy that
    /// always fails keeps it to the open master, if there is one.
    pub(super) fn over_master(&self, host: &Host) -> Result<Command, Error> {
        let open = self.open_master(host);
        let mut options = self.options_for(host, open.as_deref())?;
        options.extend(open.map(|_| "ProxyCommand=false".to_owned()));
        Ok(self.unattended(options))
    }

    /// The `GIT_SSH_COMMAND` that gives local git a master to `destination`.
    pub fn command_for_git(&self, destination: &str) -> Option<String> {
        let socket = self.socket(&format!("git {destination}"), BRIEF).ok()?;
        if !is_open(&socket) && Self::users_master(Command::new("ssh"), destination).is_some() {
            return None;
        }
        let mut options = own_master(&socket, BRIEF);
        options.push(format!("ConnectTimeout={}", self.timeout.as_secs()));
        let ssh = format!(
            "ssh {}",
            words(options.iter().flat_map(|option| ["-o", option]))
        );
        // In the background, since git would wait a round trip for ssh to end after it has all it needs.
        Some(format!(
            "start() {{ exec 3<&0; {ssh} \"$@\" <&3 3<&- & }}; start"
        ))
    }

    /// Whether the master answered in time.
    fn control(&self, host: &Host, socket: &Path, request: &str) -> bool {
        let mut command = Command::new(&self.program);
        command.args([
            "-o",
            &control_path(socket),
            "-O",
            request,
            "--",
            host.as_str(),
        ]);
        matches!(
            Piped::spawn(&mut command).and_then(|mut ssh| ssh.finish(LOCAL_DEADLINE)),
            Ok(Some(_))
        )
    }

    /// A stopped master accepts clients and serves none. Without its socket, the next call starts anew.
    pub(super) fn drop_frozen_master(&self, host: &Host) {
        for socket in self.own_sockets(host).into_iter().flatten() {
            if is_open(&socket)
                && !self.control(host, &socket, "check")
                && !crate::interrupt::requested()
            {
                let _ = fs::remove_file(socket);
            }
        }
    }

    /// Lets ssh prompt, and leaves its master open. Returns `false` if a lasting one was open already.
    pub fn login(&self, host: &Host) -> Result<bool, Error> {
        let probe = Script::new(Needs::Shell, &[]);
        self.rehearse(host, &probe)?;
        let socket = self.socket(host.as_str(), WORKING_DAY)?;
        if (is_open(&socket) || self.users_master_to(host).is_some())
            && self.call(host, &probe).is_ok()
        {
            return Ok(false);
        }
        let mut options = own_master(&socket, WORKING_DAY);
        // The timeout also runs while a jump host prompts, so it leaves time to find a phone.
        options.push("ConnectTimeout=120".to_owned());
        // With no way to ask, ssh would send empty passwords, which count towards a lock-out.
        let can_prompt =
            fs::File::open("/dev/tty").is_ok() || std::env::var_os("SSH_ASKPASS").is_some();
        options.push(format!(
            "BatchMode={}",
            if can_prompt { "no" } else { "yes" }
        ));
        let mut command = self.command(&options);
        command
            .args(["-T", "--", host.as_str(), "true"])
            .stdin(Stdio::null())
            .stdout(Stdio::null());
        let status = command.status().map_err(|error| self.cannot_run(error))?;
        crate::interrupt::check()?;
        if !status.success() {
            return Err(
                Error::new(ErrorKind::Login, "the login failed; ssh's words are above")
                    .hint(if can_prompt {
                        "try again; `ct targets` checks the link"
                    } else {
                        "run it on a terminal"
                    })
                    .on(host),
            );
        }
        Ok(true)
    }

    /// Ends ct's masters, never the user's. Returns whether there was one.
    pub fn logout(&self, host: &Host) -> Result<bool, Error> {
        if self.is_rehearsal() {
            return Err(Error::new(ErrorKind::Rehearsal, "not run"));
        }
        let open: Vec<_> = self
            .own_sockets(host)?
            .into_iter()
            .filter(|socket| is_open(socket))
            .collect();
        for socket in &open {
            self.control(host, socket, "exit");
            let _ = fs::remove_file(socket);
        }
        Ok(!open.is_empty())
    }
}
