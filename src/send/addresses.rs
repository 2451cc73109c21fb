//! No clone keeps the credentials that the laptop has in origin's address.

use crate::model::error::{Error, Result};
use crate::model::names::{Host, RemoteName};
use crate::model::secrets::without_credentials;
use crate::remote::address::CleanAddress;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::workspace::Workspace;

/// Contacts no host unless the laptop has any.
pub fn clean_addresses(
    workspace: &Workspace,
    records: &Records,
    remote: &RemoteName,
    hosts: &[Host],
) -> Result<()> {
    let url = &records.project.repo.git.url_with_credentials(remote)?;
    if without_credentials(url) == *url || workspace.is_read_only() {
        return Ok(());
    }
    let (runner, file) = (&workspace.runner, &records.file);
    let clean = |host: &Host| {
        runner.run(
            host,
            &CleanAddress {
                clone: file.clone_on(host)?,
                url,
            },
        )
    };
    for (host, answer) in hosts.iter().zip(fan_out(hosts, clean)) {
        let warning = match answer {
            Ok(false) => continue,
            Ok(true) => Error::warning(
                "the clone had your credentials for origin, and ct has taken them out",
            )
            .hint("replace them, since others on the cluster may have seen them"),
            Err(error) => error.prefixed("the clone may have your credentials for origin: "),
        };
        workspace.sink.warn(&warning.on(host));
    }
    Ok(())
}
