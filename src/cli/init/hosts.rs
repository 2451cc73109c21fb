//! `ct init` with no path: which hosts are clusters, and which are workstations.

use super::Args;
use crate::interrupt;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::remote::doctor;
use crate::ssh::fan_out::fan_out;
use crate::ssh::script::{Needs, Script};
use crate::store::config;
use crate::view::{self, prompt};
use crate::workspace::Workspace;

const WITHOUT_TERMINAL: &str =
    "name the hosts: `ct init --clusters a,b --workstations c` (-y cannot choose for you)";

/// Returns the clusters; `None` if the user backed out.
pub fn choose(workspace: &Workspace, args: &Args) -> Result<Option<Vec<Host>>, Error> {
    let config = workspace.config()?;
    let mut offered = crate::ssh::config::hosts(&workspace.ssh_config_file, &workspace.home)?;
    offered.extend(
        config
            .clusters
            .iter()
            .chain(&config.workstations)
            .filter(|host| !offered.contains(host))
            .cloned()
            .collect::<Vec<_>>(),
    );
    if offered.is_empty() {
        return Err(Error::new(
            ErrorKind::Config,
            format!("{} has no Host names", workspace.ssh_config_file.display()),
        )
        .hint(
            "add a `Host NAME` block with HostName, User and `ForwardAgent yes` for each cluster",
        ));
    }
    let keeps_current = args.answers.are_given(workspace) && !config.clusters.is_empty()
        || workspace.ssh.is_rehearsal();
    let asks = args.clusters.is_none() && args.workstations.is_none() && !keeps_current;
    let pick = |question, typed: &Option<Vec<String>>, current: &[Host], taken: &[Host]| {
        let free: Vec<_> = offered
            .iter()
            .filter(|host| !taken.contains(host))
            .cloned()
            .collect();
        match typed {
            Some(names) => named(workspace, names, &offered, taken).map(Some),
            None if !asks || free.is_empty() => Ok(Some(
                current
                    .iter()
                    .filter(|host| free.contains(host))
                    .cloned()
                    .collect(),
            )),
            None => {
                let items: Vec<_> = free
                    .iter()
                    .map(|host| (host.to_string(), current.contains(host)))
                    .collect();
                let ticked = prompt::checklist(question, &items, WITHOUT_TERMINAL)?;
                Ok(ticked.map(|ticked| {
                    ticked
                        .into_iter()
                        .map(|position| free[position].clone())
                        .collect::<Vec<_>>()
                }))
            }
        }
    };
    // A host named as a workstation stops being a cluster.
    let moved = named(
        workspace,
        args.workstations.as_deref().unwrap_or_default(),
        &offered,
        &[],
    )?;
    let Some(clusters) = pick(
        "Which hosts are SLURM clusters?",
        &args.clusters,
        &config.clusters,
        &moved,
    )?
    else {
        return Ok(None);
    };
    let Some(workstations) = pick(
        "Which are workstations?",
        &args.workstations,
        &config.workstations,
        &clusters,
    )?
    else {
        return Ok(None);
    };

    if clusters.is_empty() {
        view::warn("no cluster was chosen; in the checklist, space ticks one");
    }
    if !workspace.is_dry {
        config::save_hosts(&workspace.config_file, &clusters, &workstations)?;
    }
    check(workspace, &clusters, &workstations)?;
    view::note(format!(
        "{} {}",
        if workspace.is_dry {
            "would write"
        } else {
            "wrote"
        },
        workspace.config_file.display()
    ));
    Ok(Some(clusters))
}

fn named(
    workspace: &Workspace,
    names: &[String],
    offered: &[Host],
    taken: &[Host],
) -> Result<Vec<Host>, Error> {
    let mut hosts = Vec::new();
    for name in names
        .iter()
        .map(|name| name.trim())
        .filter(|name| !name.is_empty())
    {
        let host = offered
            .iter()
            .find(|host| host.as_str() == name)
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::NoHost,
                    format!(
                        "{name} is not a Host in {}",
                        workspace.ssh_config_file.display()
                    ),
                )
                .suggesting(
                    name,
                    offered.iter().map(Host::as_str),
                    format!("add a `Host {name}` block there"),
                )
            })?;
        if taken.contains(host) {
            return Err(Error::new(
                ErrorKind::Usage,
                format!("{host} cannot be both a cluster and a workstation"),
            ));
        }
        hosts.extend(Some(host.clone()).filter(|host| !hosts.contains(host)));
    }
    Ok(hosts)
}

/// A host that fails is kept, since it may only be out of reach today.
fn check(workspace: &Workspace, clusters: &[Host], workstations: &[Host]) -> Result<(), Error> {
    let ssh = &workspace.ssh;
    let results = fan_out(clusters.iter().chain(workstations), |host| {
        if !clusters.contains(host) {
            return ssh
                .call(host, &Script::new(Needs::Shell, &[]))
                .map(|_| format!("{host}: workstation"));
        }
        let health = ssh.ask(host, &doctor::script(None), |reply| {
            doctor::parse(reply, host)
        })?;
        let found = format!(
            "{host}: cluster, Slurm {}",
            health.slurm_version.unwrap_or_default()
        );
        health.errors.into_iter().next().map_or(Ok(found), Err)
    });
    interrupt::check()?;
    for result in results {
        result.map_or_else(
            |error| {
                view::warn_of(&Error {
                    message: format!("kept, but {}", error.message),
                    ..error
                })
            },
            view::note,
        );
    }
    Ok(())
}
