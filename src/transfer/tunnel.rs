//! Relays connections from a local port to a server in a job.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::remote::Runner;
use crate::remote::interactive::{self, NodeAddress};
use crate::sink::Sink;
use crate::ssh::script::Script;
use crate::ssh::{Client, Route};

/// After so many, the system chooses one.
const NEARBY_PORTS: usize = 20;

/// sshd allows ten sessions on a connection unless told otherwise. Two are left for other commands.
const MOST_RELAYS: usize = 8;
/// How long a connection waits for a session.
const LONGEST_QUEUEING: Duration = Duration::from_secs(300);

/// `[LOCAL:]PORT`
#[derive(Clone)]
pub struct Ports {
    local: Option<u16>,
    pub remote: u16,
}

impl FromStr for Ports {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = |text: &str| {
            text.parse::<u16>()
                .map_err(|_| "a port is a number up to 65535")
        };
        let ports = match text.split_once(':') {
            Some((local, remote)) => Self {
                local: Some(port(local)?),
                remote: port(remote)?,
            },
            None => Self {
                local: None,
                remote: port(text)?,
            },
        };
        if ports.remote == 0 {
            return Err("the job's port cannot be 0");
        }
        Ok(ports)
    }
}

/// A port that another program has on `::1` or on all addresses can still be bound, but `localhost`
/// would then lead to either.
fn listen_on(port: u16) -> std::io::Result<TcpListener> {
    let others: [IpAddr; 3] = [
        Ipv4Addr::UNSPECIFIED.into(),
        Ipv6Addr::LOCALHOST.into(),
        Ipv6Addr::UNSPECIFIED.into(),
    ];
    for address in others.map(|ip| SocketAddr::new(ip, port)) {
        // A socket that never listens takes no connection.
        let tried =
            Socket::new(Domain::for_address(address), Type::STREAM, None).and_then(|socket| {
                socket.set_reuse_address(true)?;
                socket.bind(&address.into())
            });
        if let Err(error) = tried
            && error.kind() == std::io::ErrorKind::AddrInUse
        {
            return Err(error);
        }
    }
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
}

impl Ports {
    /// Loopback only. The job's own port number is a wish, and one that was asked for is a must.
    pub fn listen(&self) -> Result<TcpListener> {
        let port = self.local.unwrap_or(self.remote);
        let mut bound = listen_on(port);
        if self.local.is_none() {
            let nearby = (port..=u16::MAX).skip(1).take(NEARBY_PORTS);
            for other in nearby.chain([0]) {
                bound = bound.or_else(|_| listen_on(other));
            }
        }
        bound.map_err(|error| {
            Error::new(
                ErrorKind::Local,
                format!("cannot listen on port {port}: {error}"),
            )
            .hint(format!("let ct pick one: 0:{}", self.remote))
        })
    }
}

struct Stdio<'a>(&'a dyn Sink);

impl Client for Stdio<'_> {
    fn reader(&self) -> io::Result<impl Read + Send + 'static> {
        Ok(io::stdin())
    }

    fn write(&self, data: &[u8]) -> io::Result<()> {
        self.0.output(data).map_err(io::Error::other)
    }
}

pub struct Tunnel {
    runner: Runner,
    host: Host,
    port: u16,
    /// `None` if Slurm gave no address for the node.
    direct: Option<Route>,
    pub relay: Script,
    /// The first route that reached the server.
    working_route: OnceLock<Route>,
    open_relays: AtomicUsize,
}

impl Tunnel {
    pub fn to(runner: &Runner, host: &Host, job: &Job, port: u16) -> Self {
        let address = runner.run(host, &NodeAddress(job)).ok();
        Self {
            runner: runner.clone(),
            host: host.clone(),
            port,
            direct: address.map(|address| Route::Direct(format!("[{address}]:{port}"))),
            relay: interactive::relay(job, port),
            working_route: OnceLock::new(),
            open_relays: AtomicUsize::new(0),
        }
    }

    /// Serves in the background for as long as ct runs.
    pub fn serve(self, listener: TcpListener) {
        let tunnel = Arc::new(self);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let tunnel = Arc::clone(&tunnel);
                thread::spawn(move || {
                    let _ = client.set_nodelay(true);
                    if let Err(warning) = tunnel.serve_client(&client) {
                        tunnel.runner.sink.warn(&warning);
                    }
                });
            }
        });
    }

    /// Relays stdin and stdout, as ssh's ProxyCommand does.
    pub fn serve_stdio(&self) -> Result<()> {
        self.serve_client(&Stdio(&*self.runner.sink))
    }

    fn serve_client(&self, client: &impl Client) -> Result<()> {
        let route = self.route();
        let started = Instant::now();
        while started.elapsed() < LONGEST_QUEUEING {
            match self.try_to_relay(&route, client) {
                None => thread::sleep(interrupt::TICK),
                Some(Ok(())) => return Ok(()),
                // sshd's limit may be lower than ours.
                Some(Err(error)) if error.kind == ErrorKind::Connection => {
                    thread::sleep(Duration::from_millis(fastrand::u64(200..600)));
                }
                Some(Err(error)) => {
                    let hint = "the server may still be starting; `ct log` shows its output";
                    return Err(error.prefixed(&format!("port {}: ", self.port)).hint(hint));
                }
            }
        }
        Err(
            Error::warning("a connection found no free ssh session; close some browser tabs")
                .on(&self.host),
        )
    }

    fn route(&self) -> Route {
        if let Some(route) = self.working_route.get() {
            return route.clone();
        }
        match &self.direct {
            Some(direct) if self.runner.ssh.can_forward(&self.host, direct) => direct.clone(),
            _ => Route::Relay(self.relay.clone()),
        }
    }

    /// `None` if all relays are in use.
    fn try_to_relay(&self, route: &Route, client: &impl Client) -> Option<Result<()>> {
        let others = self.open_relays.fetch_add(1, Ordering::SeqCst);
        let mut result = None;
        if others < MOST_RELAYS || matches!(route, Route::Direct(_)) {
            let remember_route = || {
                self.working_route.get_or_init(|| route.clone());
            };
            result = Some(
                self.runner
                    .ssh
                    .relay(&self.host, route, client, remember_route),
            );
        }
        self.open_relays.fetch_sub(1, Ordering::SeqCst);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_that_is_taken_is_passed_over_unless_it_was_asked_for() {
        let on_ipv4 = |_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
        let other = TcpListener::bind((Ipv6Addr::LOCALHOST, 0))
            .or_else(on_ipv4)
            .unwrap();
        let taken = other.local_addr().unwrap().port();
        let listener = taken
            .to_string()
            .parse::<Ports>()
            .unwrap()
            .listen()
            .unwrap();
        assert_ne!(listener.local_addr().unwrap().port(), taken);
        assert!(
            format!("{taken}:1")
                .parse::<Ports>()
                .unwrap()
                .listen()
                .is_err()
        );
    }
}
