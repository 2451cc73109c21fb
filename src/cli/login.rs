//! `ct login`

use itertools::Itertools;

use super::Done;
use crate::interrupt;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::remote::Runner;
use crate::remote::doctor::Probe;
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::ssh::{Login, Logout};
use crate::view::Ui;
use crate::workspace::Workspace;

/// Answer a host's password or MFA prompt once for the day
#[derive(clap::Args)]
#[command(after_help = "\
ssh does the asking, so ct never sees a secret. The connection stays open until
it has been idle for 12 hours or the network drops it.

Examples:
  ct login hpc1
  ct login              every host that needs it
  ct login --close")]
pub struct Args {
    /// [default: all of your hosts]
    #[arg(value_name = "HOST")]
    hosts: Vec<String>,
    /// Close ct's connections instead
    #[arg(long)]
    close: bool,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut errors = Vec::new();
    let mut hosts: Vec<Host> = args
        .hosts
        .iter()
        .map(|name| workspace.host(name))
        .try_collect()?;
    if hosts.is_empty() {
        hosts = workspace.clusters(&[])?;
        hosts.extend_from_slice(&workspace.config()?.workstations);
        if !args.close {
            hosts = those_that_need_a_login(ui, workspace, hosts, &mut errors);
        }
    }
    if args.close && args.hosts.is_empty() && !workspace.is_echo() {
        workspace.runner.ssh.close_git_masters()?;
    }
    for host in hosts {
        interrupt::check()?;
        let state = if args.close {
            log_out(&workspace.runner, &host)
        } else {
            log_in(&workspace.runner, &host)
        };
        match state {
            Ok(state) => ui.report(&format!("{host}: {state}")),
            Err(error) => errors.push(error),
        }
    }
    Ok(Done::with_errors(errors))
}

/// All are tried at once, so that a dead host does not keep the user from the next prompt.
fn those_that_need_a_login(
    ui: &Ui,
    workspace: &Workspace,
    hosts: Vec<Host>,
    errors: &mut Vec<Error>,
) -> Vec<Host> {
    let probes = fan_out(&hosts, |host| workspace.runner.run(host, &Probe));
    let mut needy = Vec::new();
    for (host, probe) in hosts.into_iter().zip(probes) {
        match probe {
            Ok(()) => ui.report(&format!("{host}: connected")),
            Err(error) if error.needs_login() => needy.push(host),
            Err(error) => errors.push(error),
        }
    }
    needy
}

fn log_in(runner: &Runner, host: &Host) -> Result<&'static str> {
    Ok(match runner.login(host)? {
        Login::New => "logged in",
        Login::AlreadyOpen => "already logged in",
    })
}

fn log_out(runner: &Runner, host: &Host) -> Result<&'static str> {
    Ok(match runner.logout(host)? {
        Logout::Closed => "closed",
        Logout::NoneWasOpen => "ct had no connection open",
    })
}
