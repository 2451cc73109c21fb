//! Why a job waits or failed, in plain words.

use crate::model::slurm::job::Job;

/// The signal that Slurm reports when it could not open a job's log.
const LAUNCH_FAILURE: u32 = 53;

/// Slurm's reason for waiting. One that ct does not know comes back as it is.
pub fn why_waiting(reason: Option<&str>) -> String {
    let plain = match reason.unwrap_or("None") {
        "None" => "not yet scheduled",
        "Priority" => "behind higher-priority jobs",
        "Resources" => "waiting for free resources",
        "Dependency" => "waiting for another job",
        "DependencyNeverSatisfied" => "its dependency failed, so it will never start",
        "BeginTime" => "waiting for its begin time",
        "JobHeldUser" => "held by its owner",
        "JobHeldAdmin" => "held by an administrator",
        "JobArrayTaskLimit" => "at the array's task limit",
        "Licenses" => "waiting for licenses",
        "Reservation" => "waiting for its reservation",
        "NodeDown" => "a node that it needs is down",
        "PartitionDown" | "PartitionInactive" => "its partition is closed",
        "PartitionTimeLimit" => "asks for more time than its partition allows",
        "PartitionNodeLimit" => "asks for a node count that its partition does not allow",
        "PartitionConfig" => "no node in its partition fits the request",
        "BadConstraints" => "no node meets its constraints, so it will not start (BadConstraints)",
        "InvalidAccount" | "AccountNotAllowed" => "its account is not allowed",
        "InvalidQOS" | "QOSNotAllowed" => "its QOS is not allowed",
        "Cleaning" => "being requeued",
        other => {
            return limit(other)
                .or_else(|| nodes_missing(other))
                .unwrap_or_else(|| other.to_owned());
        }
    };
    plain.to_owned()
}

fn nodes_missing(reason: &str) -> Option<String> {
    let detail = reason.strip_prefix("ReqNodeNotAvail")?;
    Some(format!(
        "nodes not available{}",
        detail.trim_end_matches(", UnavailableNodes:")
    ))
}

/// Slurm builds over a hundred reasons from a few words: `QOSMaxGRESPerUser`, `AssocGrpCpuLimit`.
/// Its own word stays, since that is what a site's documentation and help desk use.
fn limit(reason: &str) -> Option<String> {
    let first_in = |table: &[(&str, &'static str)]| {
        table
            .iter()
            .find(|(word, _)| reason.to_lowercase().contains(word))
            .map(|(_, plain)| *plain)
    };
    let owner = match reason {
        _ if reason.contains(' ') => return None,
        _ if reason.starts_with("QOS") || reason.ends_with("PerAccount") => "QOS",
        _ if reason.starts_with("Assoc") => "account",
        _ => return None,
    };
    let resource = first_in(&[
        ("gres", "GPU"),
        ("cpu", "CPU"),
        ("mem", "memory"),
        ("billing", "billing"),
        ("wall", "time"),
        ("node", "node"),
        ("submit", "queued job"),
        ("jobs", "job"),
        ("maxjob", "job"),
    ]);
    let budget = if reason.contains("Minutes") {
        "-minute"
    } else {
        ""
    };
    let bound = if reason.starts_with("QOSMin") {
        "minimum"
    } else {
        "limit"
    };
    let scope = first_in(&[
        ("peruser", " per user"),
        ("perjob", " per job"),
        ("pernode", " per node"),
        ("peraccount", " per account"),
    ]);
    let (resource, scope) = (resource.unwrap_or("resource"), scope.unwrap_or(""));
    Some(format!(
        "{owner} {resource}{budget} {bound}{scope} ({reason})"
    ))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    TimeLimit,
    OutOfMemory,
    Preempted,
    NodeFailed,
    Deadline,
    ParentFailed,
    Cancelled,
    NoLogFolder,
    BadConstraints,
    Signal(u32),
    ExitCode(Option<u32>),
    // Only a log tells these.
    OutOfGpuMemory,
    MissingModule,
    MissingCommand,
    DiskFull,
    Exception,
}

impl Failure {
    pub fn of(job: &Job) -> Option<Self> {
        let by_parent = job
            .reason
            .as_ref()
            .is_some_and(|reason| reason.starts_with("Dependency"));
        Some(
            match (job.state.as_str(), job.exit.map_or(0, |exit| exit.signal)) {
                _ if !job.state.has_failed() => return None,
                ("TIMEOUT", _) => Self::TimeLimit,
                ("OUT_OF_MEMORY", _) => Self::OutOfMemory,
                ("PREEMPTED", _) => Self::Preempted,
                ("NODE_FAIL" | "BOOT_FAIL", _) => Self::NodeFailed,
                ("DEADLINE", _) => Self::Deadline,
                ("CANCELLED", _) if by_parent && job.nodes.is_none() => Self::ParentFailed,
                ("CANCELLED", _) => Self::Cancelled,
                _ if job.reason.as_deref() == Some("BadConstraints") => Self::BadConstraints,
                (_, LAUNCH_FAILURE) => Self::NoLogFolder,
                (_, 0) => Self::ExitCode(job.exit.map(|exit| exit.code)),
                (_, signal) => Self::Signal(signal),
            },
        )
    }

    pub fn is_cancel(self) -> bool {
        matches!(self, Self::Cancelled | Self::ParentFailed)
    }

    pub fn in_words(self) -> String {
        match self {
            Self::TimeLimit => "it reached its time limit".into(),
            Self::OutOfMemory => "it ran out of memory".into(),
            Self::Preempted => "it was preempted by another job".into(),
            Self::NodeFailed => "its node failed".into(),
            Self::Deadline => "it could not end before its deadline".into(),
            Self::ParentFailed => "it was cancelled while it waited for another job".into(),
            Self::Cancelled => "it was cancelled".into(),
            Self::NoLogFolder => "it could not start: most often the log folder is missing".into(),
            Self::BadConstraints => "no node meets its constraints (BadConstraints)".into(),
            Self::Signal(signal) => format!("it was killed by signal {signal}"),
            Self::ExitCode(Some(code)) => format!("the script exited with status {code}"),
            Self::ExitCode(None) => "the script failed".into(),
            Self::OutOfGpuMemory => "it ran out of GPU memory".into(),
            Self::MissingModule => "a module is missing".into(),
            Self::MissingCommand => "a command is missing".into(),
            Self::DiskFull => "the disk or the quota is full".into(),
            Self::Exception => "it raised an exception".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_named() {
        for (reason, expected) in [
            (
                "QOSMaxGRESPerUser",
                "QOS GPU limit per user (QOSMaxGRESPerUser)",
            ),
            (
                "QOSMaxJobsPerUserLimit",
                "QOS job limit per user (QOSMaxJobsPerUserLimit)",
            ),
            (
                "QOSMaxWallDurationPerJobLimit",
                "QOS time limit per job (QOSMaxWallDurationPerJobLimit)",
            ),
            (
                "AssocGrpCPUMinutesLimit",
                "account CPU-minute limit (AssocGrpCPUMinutesLimit)",
            ),
            (
                "MaxNodePerAccount",
                "QOS node limit per account (MaxNodePerAccount)",
            ),
            (
                "ReqNodeNotAvail, UnavailableNodes:g9",
                "nodes not available, UnavailableNodes:g9",
            ),
            ("SomethingNew", "SomethingNew"),
        ] {
            assert_eq!(why_waiting(Some(reason)), expected);
        }
    }
}
