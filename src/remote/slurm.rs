//! What all of Slurm's commands share: their failures, empty values and times.

use jiff::Timestamp;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::SlurmCluster;
use crate::model::slurm::job_id::number;
use crate::ssh::frame::Section;
use crate::ssh::script::Word;

pub const LIBRARY: &str = include_str!("slurm.sh");

/// The output of a section that ran `program`.
pub fn output<'a>(section: &'a Section, program: &str) -> Result<&'a str, Error> {
    let (kind, summary, hint) = match section.status {
        0 => return Ok(&section.output),
        127 => (
            ErrorKind::NoSlurm,
            "is not on the PATH, even in a login shell",
            "load Slurm in your login files, or make the host a workstation with `ct init`",
        ),
        _ if section.timed_out() => (
            ErrorKind::Timeout,
            "did not answer in time",
            "Slurm may be overloaded: try again, or raise CT_TIMEOUT",
        ),
        _ => (
            ErrorKind::Slurm,
            "failed",
            "Slurm may be down: try again later",
        ),
    };
    let words = if section.status == 127 {
        ""
    } else {
        &section.complaint
    };
    Err(Error::new(kind, format!("{program} {summary}"))
        .quoting(words)
        .hint(hint))
}

/// `None` for each of the ways in which Slurm says that there is no value.
pub fn value(text: &str) -> Option<String> {
    (!matches!(
        text,
        "" | "(null)" | "N/A" | "n/a" | "None" | "None assigned"
    ))
    .then(|| text.to_owned())
}

/// A time under `SLURM_TIME_FORMAT=%s`. Any other spelling has no zone, and so tells nothing.
pub fn time(text: &str) -> Option<Timestamp> {
    Timestamp::from_second(number(text).filter(|second| *second > 0)?).ok()
}

/// A wrapper's banner, or squeue's `CLUSTER:` line, may stand before a row's first field.
pub fn first_field(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or(text).trim()
}

/// The name of a section about `cluster`, and the option that selects it.
pub fn addressed(kind: &str, cluster: Option<&SlurmCluster>) -> (Word, String) {
    match cluster {
        Some(cluster) => (
            Word::text(format!("{kind} {cluster}")),
            format!(" -M {}", Word::text(cluster)),
        ),
        None => (Word::text(kind), String::new()),
    }
}

/// The named clusters, then the host's own.
pub fn and_default(clusters: &[SlurmCluster]) -> impl Iterator<Item = Option<&SlurmCluster>> {
    clusters.iter().map(Some).chain([None])
}
