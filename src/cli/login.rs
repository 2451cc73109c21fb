//! `ct login`

use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::Host;
use crate::ssh::fan_out::fan_out;
use crate::ssh::script::{Needs, Script};
use crate::workspace::Workspace;
use crate::{interrupt, view};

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

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let (ssh, config, mut errors) = (&workspace.ssh, workspace.config()?, Vec::new());
    let mut hosts: Vec<Host> = args
        .hosts
        .iter()
        .map(|name| workspace.host(name))
        .collect::<Result<_, _>>()?;
    if hosts.is_empty() {
        hosts = [workspace.clusters(&[])?, config.workstations.clone()].concat();
    }
    if args.hosts.is_empty() && !args.close {
        // All at once, so that a dead host does not keep the user from the next prompt.
        let probes = fan_out(std::mem::take(&mut hosts), |host| {
            (ssh.call(&host, &Script::new(Needs::Shell, &[])), host)
        });
        for (probe, host) in probes {
            match probe {
                Err(Error {
                    kind: ErrorKind::Login | ErrorKind::HostKey,
                    ..
                }) => hosts.push(host),
                Err(error) => errors.push(error),
                Ok(_) => view::note(format!("{host}: connected")),
            }
        }
    }
    for host in hosts {
        interrupt::check()?;
        let done = match args.close {
            true => ssh.logout(&host).map(|was_open| {
                if was_open {
                    "closed"
                } else {
                    "ct had no connection open"
                }
            }),
            false => ssh.login(&host).map(|is_new| {
                if is_new {
                    "logged in"
                } else {
                    "already logged in"
                }
            }),
        };
        done.map_or_else(
            |error| errors.push(error),
            |state| view::note(format!("{host}: {state}")),
        );
    }
    Ok(errors.into())
}
