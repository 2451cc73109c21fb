//! `ct tunnel`

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::model::error::{Done, Error, ErrorKind, or_rehearsed};
use crate::model::names::Host;
use crate::model::track::reference::JobRef;
use crate::monitor::{Tracking, poll_interval, resolve, wait};
use crate::remote::interactive;
use crate::ssh::{Route, Ssh};
use crate::workspace::Workspace;
use crate::{interrupt, view};

/// sshd allows ten sessions on a connection unless told otherwise. Two are left for other commands.
const MOST_RELAYS: usize = 8;
/// How long a connection waits for a session.
const LONGEST_QUEUEING: Duration = Duration::from_secs(300);

/// Reach a job's server, such as Jupyter, from this computer
#[derive(clap::Args)]
#[command(after_help = "\
Waits for the job to start, and ends with it or at Ctrl-C.

Examples:
  ct tunnel last 8888
  ct tunnel gpu1:4821 16006:6006     local port 16006; 0 picks a free one")]
pub struct Args {
    /// HOST:ID, a job number or last
    #[arg(required = true, num_args = 1..=2, value_name = "REF")]
    reference: Vec<String>,
    /// The server's port on the job's node, and the port to use here
    #[arg(required = true, value_name = "[LOCAL:]PORT")]
    ports: Ports,
}

#[derive(Clone)]
struct Ports {
    local: Option<u16>,
    remote: u16,
}

impl FromStr for Ports {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = |text: &str| {
            text.parse::<u16>()
                .map_err(|_| "a port is a number up to 65535")
        };
        let (local, remote) = text
            .split_once(':')
            .map_or((None, text), |(local, remote)| (Some(local), remote));
        let remote = Some(port(remote)?)
            .filter(|port| *port > 0)
            .ok_or("the job's port cannot be 0")?;
        Ok(Self {
            local: local.map(port).transpose()?,
            remote,
        })
    }
}

struct Tunnel {
    ssh: Ssh,
    host: Host,
    port: u16,
    address: Option<String>,
    relay: Route,
    /// The first route that reached the server.
    route: OnceLock<Route>,
    relays: AtomicUsize,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let reference = resolve::reference(workspace, &args.reference)?;
    let (ssh, host, port) = (&workspace.ssh, &reference.host, args.ports.remote);
    let listener = listen(&args.ports)?;
    let tracking = Tracking::new(workspace)?;
    let job = wait::running(&tracking, &reference, true)?;
    let address = ssh.ask(
        host,
        &interactive::address_script(&job),
        interactive::parse_address,
    );
    let relay = interactive::relay_script(&job, port);
    if ssh.is_rehearsal() {
        return or_rehearsed(
            ssh.call(host, &relay).map(|_| Done::default()),
            Done::default,
        );
    }
    let tunnel = Arc::new(Tunnel {
        ssh: ssh.clone(),
        host: host.clone(),
        port,
        address: address.ok().map(|address| format!("{address}:{port}")),
        relay: Route::Relay(relay),
        route: OnceLock::new(),
        relays: AtomicUsize::new(0),
    });
    view::line(format!(
        "http://{}/",
        listener.local_addr().map_err(anyhow::Error::from)?
    ))?;
    view::note(format!(
        "forwarding to port {port} of {host}:{} until it ends, or Ctrl-C",
        job.id
    ));
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let tunnel = Arc::clone(&tunnel);
            std::thread::spawn(move || tunnel.serve(&client));
        }
    });
    until_it_ends(&tracking, &JobRef::new(host, &job.id))
}

/// Loopback only. The job's own port number is a wish, and one that was asked for is a must.
fn listen(ports: &Ports) -> Result<TcpListener, Error> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let port = ports.local.unwrap_or(ports.remote);
    bind(port)
        .or_else(|error| {
            if ports.local.is_none() {
                bind(0)
            } else {
                Err(error)
            }
        })
        .map_err(|error| {
            Error::new(
                ErrorKind::Local,
                format!("cannot listen on port {port}: {error}"),
            )
            .hint(format!("let ct pick one: 0:{}", ports.remote))
        })
}

fn until_it_ends(tracking: &Tracking, reference: &JobRef) -> Result<Done, Error> {
    let (mut tracker, started) = (tracking.host(&reference.host), Instant::now());
    loop {
        interrupt::sleep(poll_interval(started.elapsed()))?;
        // A poll may find every session taken, which says nothing about the job.
        if let Ok(jobs) = tracker.job(&reference.id)
            && let Some(job) = jobs
                .iter()
                .find(|job| !job.state.is_live() || job.state.is_waiting())
        {
            view::note(format!(
                "the tunnel is closed: {}",
                view::jobs::sentence(&reference.host, job)
            ));
            return Ok(Done::with_status((!job.state.has_completed()).into()));
        }
    }
}

impl Tunnel {
    fn serve(&self, client: &TcpStream) {
        let _ = client.set_nodelay(true);
        let direct = || {
            self.address
                .clone()
                .filter(|address| self.ssh.can_forward(&self.host, address))
                .map(Route::Direct)
        };
        let route = self
            .route
            .get()
            .cloned()
            .or_else(direct)
            .unwrap_or_else(|| self.relay.clone());
        let (is_relay, started) = (matches!(route, Route::Relay(_)), Instant::now());
        while started.elapsed() < LONGEST_QUEUEING {
            let take_place = |relays| (!is_relay || relays < MOST_RELAYS).then_some(relays + 1);
            if self
                .relays
                .fetch_update(Ordering::SeqCst, Ordering::SeqCst, take_place)
                .is_err()
            {
                std::thread::sleep(interrupt::TICK);
                continue;
            }
            let carried = self.ssh.carry(&self.host, &route, client, || {
                drop(self.route.set(route.clone()))
            });
            self.relays.fetch_sub(1, Ordering::SeqCst);
            match carried {
                Ok(()) => return,
                // sshd's limit may be lower than ours.
                Err(error) if error.kind == ErrorKind::Link => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(200..600)))
                }
                Err(error) => {
                    let hint = "the server may still be starting; `ct log` shows its output";
                    return view::warn_of(
                        &Error {
                            message: format!("port {}: {}", self.port, error.message),
                            ..error
                        }
                        .hint(hint),
                    );
                }
            }
        }
        view::warn(format!(
            "{}: a connection found no free ssh session; close some browser tabs",
            self.host
        ));
    }
}
