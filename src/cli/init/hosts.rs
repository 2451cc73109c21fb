//! `ct init` with no path: which hosts are clusters, and which are workstations.

use itertools::Itertools;

use super::Args;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::remote::Runner;
use crate::remote::doctor::{CheckHealth, Probe};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::config;
use crate::view::Ui;
use crate::view::checklist::{Checklist, Item};
use crate::workspace::Workspace;
use crate::{interrupt, ssh};

const WITHOUT_TERMINAL: &str =
    "name the hosts: `ct init --clusters a,b --workstations c` (-y cannot choose for you)";

/// Returns the clusters; `None` if the user backed out.
pub fn choose(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Option<Vec<Host>>> {
    let config = workspace.config()?;
    let keeps_current =
        args.answers.are_given(workspace) && !config.clusters.is_empty() || workspace.is_echo();
    let picker = Picker {
        ui,
        workspace,
        offered: offered_hosts(workspace)?,
        may_ask: !args.names_hosts() && !keeps_current,
    };
    let named_workstations = args.workstations.as_deref().unwrap_or_default();
    let cluster_role = Role {
        question: "Which hosts are SLURM clusters?",
        named: args.clusters.as_deref(),
        current: &config.clusters,
        // A host named as a workstation stops being a cluster.
        taken: &picker.named(named_workstations, &[])?,
    };
    let Some(clusters) = picker.pick(&cluster_role)? else {
        return Ok(None);
    };
    let workstation_role = Role {
        question: "Which are workstations?",
        named: args.workstations.as_deref(),
        current: &config.workstations,
        taken: &clusters,
    };
    let Some(workstations) = picker.pick(&workstation_role)? else {
        return Ok(None);
    };

    if clusters.is_empty() {
        ui.warn(&Error::warning(
            "no cluster was chosen; in the checklist, space selects one",
        ));
    }
    warn_of_dropped(
        ui,
        &config.clusters,
        &[&clusters[..], &workstations].concat(),
    );
    if !workspace.is_read_only() {
        config::save_hosts(&workspace.config_file, &clusters, &workstations)?;
    }
    check(ui, workspace, &clusters, &workstations)?;
    let verb = if workspace.is_read_only() {
        "would write"
    } else {
        "wrote"
    };
    ui.note(&format!("{verb} {}", workspace.config_file.display()));
    Ok(Some(clusters))
}

/// `--clusters b` is easily taken to add b.
fn warn_of_dropped(ui: &Ui, old_clusters: &[Host], chosen: &[Host]) {
    let dropped: Vec<_> = old_clusters
        .iter()
        .filter(|host| !chosen.contains(host))
        .collect();
    if dropped.is_empty() {
        return;
    }
    let warning = Error::warning(format!(
        "no longer among your clusters: {}",
        dropped.iter().join(", ")
    ));
    ui.warn(&warning.hint("to add a cluster, name the old ones too"));
}

/// Those in the ssh config, and those that the user has chosen before.
fn offered_hosts(workspace: &Workspace) -> Result<Vec<Host>> {
    let listed = ssh::config::hosts(&workspace.ssh_config_file, &workspace.home)?;
    let chosen_before = workspace.config()?.hosts().cloned();
    let offered: Vec<_> = listed.into_iter().chain(chosen_before).unique().collect();
    if offered.is_empty() {
        let message = format!("{} has no Host names", workspace.ssh_config_file.display());
        let hint = "add a `Host NAME` block with HostName and User for each cluster";
        return Err(Error::new(ErrorKind::Config, message).hint(hint));
    }
    Ok(offered)
}

/// Cluster, or workstation.
struct Role<'a> {
    question: &'a str,
    /// From the command line.
    named: Option<&'a [String]>,
    current: &'a [Host],
    /// These have the other role.
    taken: &'a [Host],
}

struct Picker<'a> {
    ui: &'a Ui,
    workspace: &'a Workspace,
    offered: Vec<Host>,
    may_ask: bool,
}

impl Picker<'_> {
    fn pick(&self, role: &Role) -> Result<Option<Vec<Host>>> {
        if let Some(names) = role.named {
            return self.named(names, role.taken).map(Some);
        }
        let mut items = Vec::new();
        for host in self
            .offered
            .iter()
            .filter(|host| !role.taken.contains(host))
        {
            items.push(Item {
                value: host.clone(),
                label: host.to_string(),
                is_selected: role.current.contains(host),
            });
        }
        if !self.may_ask || items.is_empty() {
            let kept = role
                .current
                .iter()
                .filter(|host| !role.taken.contains(host));
            return Ok(Some(kept.cloned().collect()));
        }
        self.ui.checklist(&Checklist {
            question: role.question,
            items,
            without_terminal: WITHOUT_TERMINAL,
        })
    }

    fn named(&self, names: &[String], taken: &[Host]) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for name in names
            .iter()
            .map(|name| name.trim())
            .filter(|name| !name.is_empty())
            .unique()
        {
            let host = self.find(name)?;
            if taken.contains(&host) {
                return Err(Error::usage(format!(
                    "{host} cannot be both a cluster and a workstation"
                )));
            }
            hosts.push(host);
        }
        Ok(hosts)
    }

    fn find(&self, name: &str) -> Result<Host> {
        if let Some(host) = self.offered.iter().find(|host| host.as_str() == name) {
            return Ok(host.clone());
        }
        let message = format!(
            "{name} is not a Host in {}",
            self.workspace.ssh_config_file.display()
        );
        Err(Error::new(ErrorKind::NoHost, message)
            .hint(format!("add a `Host {name}` block there"))
            .suggesting(name, self.offered.iter().map(Host::as_str)))
    }
}

/// A host that fails is kept, since it may only be out of reach today.
fn check(ui: &Ui, workspace: &Workspace, clusters: &[Host], workstations: &[Host]) -> Result<()> {
    let runner = &workspace.runner;
    let results = fan_out(clusters.iter().chain(workstations), |host| {
        if clusters.contains(host) {
            check_cluster(runner, host)
        } else {
            check_workstation(runner, host)
        }
    });
    interrupt::check()?;
    for result in results {
        match result {
            Ok(finding) => ui.done(&finding),
            Err(error) => ui.warn(&error.prefixed("kept, but ")),
        }
    }
    Ok(())
}

fn check_cluster(runner: &Runner, host: &Host) -> Result<String> {
    let health = runner.run(host, &CheckHealth { clone: None })?;
    if let Some(error) = health.errors.into_iter().next() {
        return Err(error);
    }
    Ok(format!(
        "{host}: cluster, Slurm {}",
        health.slurm_version.unwrap_or_default()
    ))
}

fn check_workstation(runner: &Runner, host: &Host) -> Result<String> {
    runner.run(host, &Probe)?;
    Ok(format!("{host}: workstation"))
}
