//! Why a job waits or failed, and the command to try next.

use super::describe::where_or_why;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::units::brief;
use crate::model::words::pasteable;

const MEBIBYTE: u64 = 1 << 20;
/// For a job whose memory Slurm does not say.
const GUESSED_MEMORY: u64 = 8 << 30;

pub struct Diagnosis<'a> {
    pub reference: &'a JobRef,
    pub job: &'a Job,
    /// Of its log.
    pub last_lines: &'a [String],
    /// ct sent it, and so knows its script.
    pub can_rerun: bool,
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
        if self.can_rerun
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
            Failure::TimeLimit => format!(
                "{rerun} --time {}",
                brief(self.job.limit_seconds?.saturating_mul(2))
            ),
            Failure::OutOfMemory => {
                let mebibytes = self
                    .job
                    .memory_bytes
                    .unwrap_or(GUESSED_MEMORY)
                    .div_ceil(MEBIBYTE);
                format!("{rerun} --sbatch=--mem={}M", mebibytes * 2)
            }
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
