//! `ct tunnel`

use std::sync::mpsc;

use super::Done;
use crate::interrupt;
use crate::model::error::Result;
use crate::model::track::describe::sentence;
use crate::monitor::Tracking;
use crate::monitor::wait::JobWatch;
use crate::sink::Sink;
use crate::transfer::tunnel::{Ports, Tunnel};
use crate::view::Ui;
use crate::workspace::{Workspace, select};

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

    /// Relay stdin and stdout, as an ssh ProxyCommand
    #[arg(long)]
    stdio: bool,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let reference = select::one_job(workspace, &args.reference)?;
    let host = &reference.host;
    let port = args.ports.remote;
    // Before any waiting, so that a port that is taken shows at once.
    let listener = if args.stdio {
        None
    } else {
        Some(args.ports.listen()?)
    };
    let tracking = Tracking::new(workspace)?;
    let mut watch = JobWatch::new(&tracking, &reference);
    let job = watch.until_running()?;
    let tunnel = Tunnel::to(&workspace.runner, host, &job, port);
    if workspace.is_echo() {
        workspace.runner.show(host, &tunnel.relay)?;
        return Ok(Done::ok());
    }

    let Some(listener) = listener else {
        return until_either_end_closes(tunnel);
    };
    let address = listener.local_addr().map_err(anyhow::Error::from)?;
    ui.line(&format!("http://{address}/"))?;
    ui.note(&format!(
        "forwarding to port {port} of {host}:{} until it ends, or Ctrl-C",
        job.id
    ));
    tunnel.serve(listener);
    let stopped = watch.until_stopped(&job)?;
    ui.note(&format!(
        "the tunnel is closed: {}",
        sentence(host, &stopped)
    ));
    Ok(Done::ok().failing_unless(stopped.state.has_completed()))
}

/// ssh ends its ProxyCommand with a signal, which a read of the connection would not notice.
fn until_either_end_closes(tunnel: Tunnel) -> Result<Done> {
    let (sender, ended) = mpsc::channel();
    std::thread::spawn(move || sender.send(tunnel.serve_stdio()));
    loop {
        interrupt::check()?;
        if let Ok(result) = ended.recv_timeout(interrupt::TICK) {
            return result.map(|()| Done::ok());
        }
    }
}
