//! Scripts that talk to the user's terminal or to a socket.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::script::{Needs, Script};
use super::{Ssh, frame};
use crate::child::Piped;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::{interrupt, view};

/// How a tunnel's connections reach the server.
#[derive(Clone)]
pub enum Route {
    /// From the login node to `ADDRESS:PORT`. sshd does not count these against its sessions.
    Direct(String),
    /// Through a script that prints the tag once it has connected.
    Relay(Script),
}

/// Reads past the greetings, up to the line that ends in the tag. If none comes, returns them.
fn skip_greetings(output: &mut impl BufRead) -> Result<(), String> {
    let mut greetings = Vec::new();
    let mut limited = output.take(1 << 20);
    while limited
        .read_until(b'\n', &mut greetings)
        .is_ok_and(|count| count > 0)
    {
        if greetings
            .trim_ascii_end()
            .ends_with(frame::tag().as_bytes())
        {
            return Ok(());
        }
    }
    Err(String::from_utf8_lossy(&greetings).into_owned())
}

/// Passes each piece on as it comes; `io::copy` may wait for more.
fn pump(from: &mut impl BufRead, mut to: impl FnMut(&[u8]) -> bool) {
    while let Some(data) = from.fill_buf().ok().filter(|data| !data.is_empty()) {
        let count = data.len();
        if !to(data) {
            return;
        }
        from.consume(count);
    }
}

fn stop(ssh: &Child) {
    let _ = kill_process(Pid::from_child(ssh), Signal::TERM);
}

impl Ssh {
    /// Runs `script` on the user's streams and returns its status. With `is_tagged`, the script
    /// prints the tag before its real output, and what rc files print before that is left out.
    pub fn attach(&self, host: &Host, script: &Script, is_tagged: bool) -> Result<u8, Error> {
        self.rehearse(host, script)?;
        let mut options = self.master_options(host)?;
        options.push(self.connect_timeout());
        if !view::can_ask() {
            options.push("BatchMode=yes".to_owned());
        }
        let mut command = self.command(&options);
        let terminal = if view::is_all_terminal() { "-t" } else { "-T" };
        // Above this level, ssh adds "Connection closed" to every session.
        command.args([
            "-o",
            "LogLevel=ERROR",
            terminal,
            "--",
            host.as_str(),
            &script.packed(self.timeout).0,
        ]);
        if is_tagged {
            command.stdout(Stdio::piped());
        }
        let mut ssh = command.spawn().map_err(|error| self.cannot_run(error))?;
        let output = ssh.stdout.take();
        let copier = std::thread::spawn(move || output.is_some_and(show_after_tag));
        let status = loop {
            if interrupt::requested() {
                stop(&ssh);
            }
            match ssh.try_wait().map_err(|error| self.cannot_run(error))? {
                Some(status) => break status,
                None => std::thread::sleep(Duration::from_millis(5)),
            }
        };
        interrupt::check()?;
        let has_started = copier.join().unwrap_or(false);
        let status = status.code().map_or(255, |code| code as u8);
        if status == 255 && !has_started {
            // ssh's words went straight to the user; a second try gives the cause and the next section.
            self.call(host, &Script::new(Needs::Shell, &[]))?;
        }
        Ok(status)
    }

    /// ssh for one connection of a tunnel.
    fn along(&self, host: &Host, route: &Route) -> Result<Command, Error> {
        let mut command = self.over_master(host)?;
        match route {
            Route::Direct(address) => command.args(["-W", address, "--", host.as_str()]),
            Route::Relay(script) => {
                command.args(["--", host.as_str(), &script.packed(self.timeout).0])
            }
        };
        Ok(command)
    }

    /// Whether the login node forwards to `address` and something listens there.
    pub fn can_forward(&self, host: &Host, address: &str) -> bool {
        let attempt = || {
            let mut command = self.along(host, &Route::Direct(address.to_owned())).ok()?;
            let mut ssh = Piped::spawn(&mut command).ok()?;
            ssh.feed(Vec::new());
            ssh.finish(Duration::from_secs(2)).ok()?
        };
        attempt().is_some_and(|(status, _)| status.success())
    }

    /// Carries `client` until either end closes, calling `connected` first. After an error nothing
    /// has been read from the client, so it can be tried again; `ErrorKind::Link` means no session was had.
    pub fn carry(
        &self,
        host: &Host,
        route: &Route,
        client: &TcpStream,
        connected: impl FnOnce(),
    ) -> Result<(), Error> {
        if let Route::Relay(script) = route {
            self.rehearse(host, script)?;
        }
        let mut command = self.along(host, route)?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut ssh = command.spawn().map_err(|error| self.cannot_run(error))?;
        let (Some(mut input), Some(output)) = (ssh.stdin.take(), ssh.stdout.take()) else {
            return Err(self.cannot_run(io::ErrorKind::BrokenPipe.into()));
        };
        let mut output = BufReader::new(output);
        if matches!(route, Route::Relay(_)) && skip_greetings(&mut output).is_err() {
            drop(input);
            let had_no_session = ssh.wait().is_ok_and(|status| status.code() == Some(255));
            let kind = if had_no_session {
                ErrorKind::Link
            } else {
                ErrorKind::Refused
            };
            return Err(Error::new(
                kind,
                "nothing on the job's node answers there, or srun was refused",
            )
            .on(host));
        }
        connected();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                pump(&mut BufReader::new(client), |data| {
                    input.write_all(data).is_ok()
                })
            });
            let mut to_client = client;
            pump(&mut output, |data| to_client.write_all(data).is_ok());
            let _ = client.shutdown(Shutdown::Both);
            stop(&ssh);
        });
        let _ = ssh.wait();
        Ok(())
    }
}

/// Returns whether the tag came.
fn show_after_tag(output: ChildStdout) -> bool {
    let mut output = BufReader::with_capacity(64 << 10, output);
    let skipped = skip_greetings(&mut output);
    match &skipped {
        Ok(()) => pump(&mut output, |data| view::print(data).is_ok()),
        Err(words) if words.trim().is_empty() => {}
        Err(words) => view::note(words.trim()),
    }
    skipped.is_ok()
}
