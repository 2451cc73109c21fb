//! From host names as typed to the user's hosts.

use super::Workspace;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::remote_path::RemotePath;
use crate::model::words::some_of;
use crate::store::records::Records;

impl Workspace {
    /// The cluster or workstation that `typed` names.
    pub fn host(&self, typed: &str) -> Result<Host> {
        let config = self.config()?;
        if let Some(host) = config.hosts().find(|host| host.as_str() == typed) {
            return Ok(host.clone());
        }
        // A project copied from a colleague may have targets that the config lacks.
        if let Ok(project) = self.project()
            && let Ok(settings) = Records::settings_of(&project)
            && let Ok(target) = settings.target(typed)
        {
            return Ok(target);
        }
        let mut hint = "`ct init` chooses hosts from your ssh config".to_owned();
        if config.hosts().next().is_some() {
            hint = format!("they are {}; {hint}", some_of(config.hosts()));
        }
        let error = Error::new(
            ErrorKind::NoHost,
            format!("{typed} is not one of your hosts"),
        );
        Err(error
            .hint(hint)
            .suggesting(typed, config.hosts().map(Host::as_str)))
    }

    pub fn cluster(&self, typed: &str) -> Result<Host> {
        let host = self.host(typed)?;
        let config = self.config()?;
        if config.workstations.contains(&host) && !config.clusters.contains(&host) {
            let error = Error::new(
                ErrorKind::NoHost,
                format!("{host} is a workstation, not a cluster"),
            );
            return Err(error.hint(format!(
                "`ct sh {host}` opens a shell there; `ct init` changes its role"
            )));
        }
        Ok(host)
    }

    /// The clusters that `typed` names, or with no names all of them.
    pub fn clusters(&self, typed: &[String]) -> Result<Vec<Host>> {
        let mut hosts = Vec::new();
        for name in typed.iter().flat_map(|names| names.split(',')) {
            let host = self.cluster(name.trim())?;
            if !hosts.contains(&host) {
                hosts.push(host);
            }
        }
        if typed.is_empty() {
            hosts = self.config()?.clusters.clone();
        }
        if hosts.is_empty() {
            return Err(
                Error::new(ErrorKind::Config, "no clusters are set up").hint("run `ct init`")
            );
        }
        Ok(hosts)
    }

    /// The project's clone on `host`; `None` outside a project, and on a host that is not its target.
    pub fn clone_on(&self, host: &Host) -> Result<Option<RemotePath>> {
        let Some(found) = self.find_project()? else {
            return Ok(None);
        };
        let settings = Records::settings_of(&found.project)?;
        Ok(settings.clone_on(host).ok().cloned())
    }
}
