//! What all of Slurm's commands share: their failures, empty values, times and `-M`.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::SlurmCluster;
use crate::model::slurm::job_id::digits;
use crate::ssh::reply::Section;
use crate::ssh::word::Word;

pub const LIBRARY: &str = include_str!("slurm.sh");

/// The output of a section that ran `program`.
pub fn output<'a>(section: &'a Section, program: &str) -> Result<&'a str> {
    if section.succeeded() {
        return Ok(&section.output);
    }
    if section.lacked_its_program() {
        let message = format!("{program} is not on the PATH, even in a login shell");
        let hint = "load Slurm in your login files, or make the host a workstation with `ct init`";
        return Err(Error::new(ErrorKind::NoSlurm, message).hint(hint));
    }
    let error = if section.timed_out() {
        Error::new(
            ErrorKind::Timeout,
            format!("{program} did not answer in time"),
        )
        .hint("Slurm may be overloaded: try again, or raise CT_TIMEOUT")
    } else {
        Error::new(ErrorKind::Slurm, format!("{program} failed"))
            .hint("Slurm may be down: try again later")
    };
    // A site's wrapper may give its reason on stdout.
    let words = match section.stderr.trim() {
        "" => format!("{:.2000}", section.output),
        stderr => stderr.to_owned(),
    };
    Err(error.quoting(&words))
}

/// `None` for each of the ways in which Slurm says that there is no value.
pub fn value(text: &str) -> Option<String> {
    match text {
        "" | "(null)" | "N/A" | "n/a" | "None" | "None assigned" => None,
        _ => Some(text.to_owned()),
    }
}

/// A time under `SLURM_TIME_FORMAT=%s`. Any other spelling has no zone, and so tells nothing.
pub fn time(text: &str) -> Option<Timestamp> {
    match digits(text)? {
        0 => None,
        second => Timestamp::from_second(second).ok(),
    }
}

/// A wrapper's banner, or squeue's `CLUSTER:` line, may stand before a row's first field.
pub fn first_field(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text).trim()
}

/// The name of a section about `cluster`, which [`cluster_of`] reads back.
pub fn section_name(kind: &str, cluster: Option<&SlurmCluster>) -> Word {
    match cluster {
        Some(cluster) => Word::text(format!("{kind} {cluster}")),
        None => Word::text(kind),
    }
}

pub fn cluster_of(section: &Section) -> Option<SlurmCluster> {
    section.detail().parse().ok()
}

/// The option that selects `cluster`, with a space before it. The host's own needs none.
pub fn cluster_option(cluster: Option<&SlurmCluster>) -> String {
    match cluster {
        Some(cluster) => format!(" -M {}", Word::text(cluster)),
        None => String::new(),
    }
}

/// The named clusters, then the host's own.
pub fn and_own(clusters: &BTreeSet<SlurmCluster>) -> impl Iterator<Item = Option<&SlurmCluster>> {
    clusters.iter().map(Some).chain([None])
}
