//! Relays a local socket to a server behind a host.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::Ssh;
use super::script::Script;
use super::session::{SSH_FAILED, pump, skip_greetings, stop};
use crate::child::Piped;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;

/// How a tunnel's connections reach the server.
#[derive(Clone)]
pub enum Route {
    /// From the login node to `ADDRESS:PORT`. sshd does not count these against its sessions.
    Direct(String),
    /// Through a script that prints the tag once it has connected.
    Relay(Script),
}

/// The near end of a connection.
pub trait Client {
    fn reader(&self) -> io::Result<impl Read + Send + 'static>;

    fn write(&self, data: &[u8]) -> io::Result<()>;

    /// The server has ended.
    fn close(&self) {}
}

impl Client for TcpStream {
    fn reader(&self) -> io::Result<impl Read + Send + 'static> {
        self.try_clone()
    }

    fn write(&self, data: &[u8]) -> io::Result<()> {
        Write::write_all(&mut &*self, data)
    }

    fn close(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}

impl Ssh {
    /// Whether the login node forwards along `route` and something listens there.
    pub fn can_forward(&self, host: &Host, route: &Route) -> bool {
        let Ok(mut command) = self.along(host, route) else {
            return false;
        };
        let Ok(mut ssh) = Piped::spawn(&mut command) else {
            return false;
        };
        ssh.feed(Vec::new());
        matches!(ssh.finish(Duration::from_secs(2)), Ok(Some(finished)) if finished.status.success())
    }

    /// Relays `client` until either end closes. After an error nothing has been read from the
    /// client, so it can be tried again; `ErrorKind::Connection` means that no session was had.
    pub fn relay(
        &self,
        host: &Host,
        route: &Route,
        client: &impl Client,
        on_connect: impl FnOnce(),
    ) -> Result<()> {
        let mut command = self.along(host, route)?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut ssh = command.spawn().map_err(|error| self.cannot_run(error))?;
        let Some((mut to_server, from_server)) = ssh.stdin.take().zip(ssh.stdout.take()) else {
            return Err(self.cannot_run(io::ErrorKind::BrokenPipe.into()));
        };
        let mut from_server = BufReader::new(from_server);
        if matches!(route, Route::Relay(_)) && skip_greetings(&mut from_server).is_err() {
            drop(to_server);
            return Err(relay_error(&mut ssh).on(host));
        }
        on_connect();
        let mut from_client =
            BufReader::new(client.reader().map_err(|error| self.cannot_run(error))?);
        // It is not waited for, since nothing can end a read of stdin.
        std::thread::spawn(move || pump(&mut from_client, |data| to_server.write_all(data)));
        pump(&mut from_server, |data| client.write(data));
        client.close();
        stop(&ssh);
        let _ = ssh.wait();
        Ok(())
    }

    fn along(&self, host: &Host, route: &Route) -> Result<Command> {
        let mut command = self.over_master(host)?;
        match route {
            Route::Direct(address) => command.args(["-W", address, "--", host.as_str()]),
            Route::Relay(script) => {
                command.args(["--", host.as_str(), &script.packed(self.timeout).command])
            }
        };
        Ok(command)
    }
}

fn relay_error(ssh: &mut Child) -> Error {
    let had_no_session = ssh
        .wait()
        .is_ok_and(|status| status.code() == Some(SSH_FAILED.into()));
    let kind = if had_no_session {
        ErrorKind::Connection
    } else {
        ErrorKind::Refused
    };
    Error::new(
        kind,
        "nothing on the job's node answers there, or srun was refused",
    )
}
