//! Why a job waits or failed, and the command to try next.

use super::describe::where_or_why;
use crate::model::reference::JobRef;
use crate::model::run::submission::JobDetails;
use crate::model::slurm::hostlist;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::units::{brief, parse_size};
use crate::model::words::pasteable;

const MEBIBYTE: u64 = 1 << 20;
/// For a job whose memory Slurm does not say.
const GUESSED_MEMORY: u64 = 8 << 30;

pub struct Diagnosis<'a> {
    pub reference: &'a JobRef,
    pub job: &'a Job,
    /// Of its log.
    pub last_lines: &'a [String],
    /// `None` unless ct sent it, and so knows its script.
    pub details: Option<&'a JobDetails>,
    pub parents: &'a [JobRef],
}

impl Diagnosis<'_> {
    pub fn why(&self) -> Option<String> {
        if let Some(failure) = self.failure() {
            return Some(failure.in_words());
        }
        if self.job.state.is_waiting() {
            return Some(why_waiting(self.job.reason.as_deref()));
        }
        self.job.state.is_unknown().then(|| where_or_why(self.job))
    }

    pub fn next_command(&self) -> Option<String> {
        if self.details.is_some()
            && let Some(failure) = self.failure()
        {
            return self.command_after(failure);
        }
        if self.job.state.is_waiting()
            && let Some(command) = self.command_while_waiting()
        {
            return Some(command);
        }
        let follow = if self.job.state.is_live() { " -f" } else { "" };
        Some(format!("ct log{follow} {}", pasteable(self.reference)))
    }

    /// Without cgroups Slurm calls a job that it killed for its memory FAILED or CANCELLED, and says why in the log.
    fn failure(&self) -> Option<Failure> {
        let failure = Failure::of(self.job)?;
        if self
            .last_lines
            .iter()
            .any(|line| tells_of_memory_kill(line))
        {
            return Some(Failure::OutOfMemory);
        }
        Some(failure)
    }

    fn command_after(&self, failure: Failure) -> Option<String> {
        let rerun = format!("ct rerun {}", pasteable(self.reference));
        Some(match failure {
            Failure::TimeLimit if self.job.restart_count() > 0 => {
                format!(
                    "{rerun} --continue {}",
                    self.job.restart_count().saturating_mul(2)
                )
            }
            Failure::TimeLimit => format!(
                "{rerun} --time {}",
                brief(self.job.limit_seconds?.saturating_mul(2))
            ),
            Failure::OutOfMemory => format!("{rerun} --sbatch={}", self.twice_the_memory()?),
            Failure::BadConstraints => format!(
                "ct free {}  # has what the nodes offer",
                self.reference.host
            ),
            Failure::NoLogFolder => format!("{rerun} --sbatch=--output=logs/%j.out"),
            Failure::ExitCode(_) | Failure::Signal(_) => {
                format!("{rerun} --latest  # once you have pushed a fix")
            }
            Failure::ParentFailed if !self.parents.is_empty() => {
                format!("ct show {}", self.parents[0])
            }
            _ => rerun,
        })
    }

    fn twice_the_memory(&self) -> Option<String> {
        if let Some(share) = &self.details?.memory_share {
            let (name, size) = share.as_str().split_once('=')?;
            let mebibytes = size
                .parse()
                .ok()
                .or_else(|| Some(parse_size(size)?.div_ceil(MEBIBYTE)))?;
            return Some(format!("{name}={}M", mebibytes.saturating_mul(2)));
        }
        // Slurm reports the whole job's, and --mem is for each node.
        let nodes = self
            .job
            .nodes
            .as_deref()
            .and_then(hostlist::expand)
            .map_or(1, |names| names.len().max(1));
        let bytes = self
            .job
            .memory_bytes
            .map_or(GUESSED_MEMORY, |total| total / nodes as u64);
        Some(format!("--mem={}M", bytes.div_ceil(MEBIBYTE) * 2))
    }

    fn command_while_waiting(&self) -> Option<String> {
        let host = &self.reference.host;
        Some(match self.job.reason.as_deref()? {
            "JobHeldUser" => format!("ct sh {host} -- scontrol release {}", self.job.id.number),
            "BadConstraints" | "PartitionConfig" => {
                format!("ct free {host}  # has what the nodes offer")
            }
            "PartitionTimeLimit" => format!("ct free {host}  # has the limits"),
            "DependencyNeverSatisfied" | "PartitionNodeLimit" => {
                format!("ct kill {}", pasteable(self.reference))
            }
            _ => return None,
        })
    }
}

fn tells_of_memory_kill(line: &str) -> bool {
    const PHRASES: [&str; 4] = [
        "Exceeded job memory limit",
        "exceeded memory limit",
        "oom-kill",
        "oom_kill",
    ];
    // Newer Slurm writes its time in place of its name.
    let is_from_slurm = line.contains("slurmstepd") || line.contains("error: ");
    is_from_slurm && PHRASES.iter().any(|phrase| line.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::slurm::job::State;

    #[test]
    fn the_advice_after_a_memory_kill_doubles_what_the_script_asks_for() {
        for (share, nodes, expected) in [
            (None, "n1", "--mem=16384M"),
            (None, "n[1-4]", "--mem=4096M"),
            (Some("--mem-per-cpu=4G"), "n1", "--mem-per-cpu=8192M"),
            (Some("--mem-per-gpu=100"), "n1", "--mem-per-gpu=200M"),
        ] {
            let job = Job {
                state: State::new("OUT_OF_MEMORY"),
                nodes: Some(nodes.to_owned()),
                memory_bytes: Some(8 << 30),
                ..Job::default()
            };
            let details = JobDetails {
                memory_share: share.map(|text: &str| text.parse().unwrap()),
                ..JobDetails::default()
            };
            let diagnosis = Diagnosis {
                reference: &"h:1".parse().unwrap(),
                job: &job,
                last_lines: &[],
                details: Some(&details),
                parents: &[],
            };
            assert_eq!(
                diagnosis.next_command().unwrap(),
                format!("ct rerun h:1 --sbatch={expected}")
            );
        }
    }
}
