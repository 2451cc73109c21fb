//! Why a job waits or failed, and the command to try next.

use super::cause::Cause;
use super::describe::where_or_why;
use crate::model::reference::JobRef;
use crate::model::run::submission::JobDetails;
use crate::model::slurm::hostlist;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::units::{brief, parse_size};
use crate::model::words::pasteable;

const MEBIBYTE: u64 = 1 << 20;

pub struct Diagnosis<'a> {
    pub reference: &'a JobRef,
    pub job: &'a Job,
    /// The lines of its log that may say why it failed.
    pub clues: &'a [String],
    /// `None` unless ct sent it, and so knows its script.
    pub details: Option<&'a JobDetails>,
    pub parents: &'a [JobRef],
}

/// What to do next.
#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub command: String,
    /// It stands apart, since zsh would take a pasted comment for arguments.
    pub remark: Option<&'static str>,
}

impl Advice {
    /// Another rerun would do the work twice.
    pub fn for_newer_try(newer: &JobRef) -> Self {
        Self::with_remark(format!("ct show {}", pasteable(newer)), "its newer try")
    }

    fn plain(command: String) -> Self {
        Self {
            command,
            remark: None,
        }
    }

    fn with_remark(command: String, remark: &'static str) -> Self {
        Self {
            command,
            remark: Some(remark),
        }
    }
}

impl Diagnosis<'_> {
    pub fn cause(&self) -> Option<Cause> {
        Cause::of(self.job, self.clues)
    }

    pub fn why(&self) -> Option<String> {
        if let Some(cause) = self.cause() {
            return Some(cause.in_words());
        }
        if self.job.state.is_waiting() {
            return Some(why_waiting(self.job.reason.as_deref()));
        }
        self.job.state.is_unknown().then(|| where_or_why(self.job))
    }

    pub fn advice(&self) -> Advice {
        let reference = pasteable(self.reference);
        let mut advice = None;
        if self.job.state.is_waiting() {
            advice = self.advice_while_waiting();
        } else if self.details.is_some() {
            advice = self.advice_after_failure(
                &reference,
                self.job.nodes.as_deref().unwrap_or(""),
                false,
            );
        }
        let follow = if self.job.state.is_live() { " -f" } else { "" };
        advice.unwrap_or_else(|| Advice::plain(format!("ct log{follow} {reference}")))
    }

    /// For the jobs that `selector` names, which failed as this one did, on `nodes`.
    pub fn advice_after_failure(
        &self,
        selector: &str,
        nodes: &str,
        is_node_suspect: bool,
    ) -> Option<Advice> {
        let host = &self.reference.host;
        let rerun = |options: &str| {
            format!("ct rerun {selector} {options}")
                .trim_end()
                .to_owned()
        };
        let elsewhere = || rerun(&format!("--exclude {}", pasteable(nodes)));
        Some(match self.cause()?.failure {
            Failure::TimeLimit => Advice::plain(rerun(&self.twice_the_time()?)),
            Failure::OutOfMemory => match self.memory() {
                Some((_, 0)) => Advice::with_remark(
                    format!("ct free {host}"),
                    "it had all of its node's memory",
                ),
                Some((name, size)) => {
                    Advice::plain(rerun(&format!("{name}={}M", size.saturating_mul(2))))
                }
                None => Advice::with_remark(
                    rerun("--mem=16G"),
                    "a guess, since Slurm does not say how much it had",
                ),
            },
            Failure::NodeFailed if !nodes.is_empty() => Advice::plain(elsewhere()),
            Failure::BadConstraints => {
                Advice::with_remark(format!("ct free {host}"), "it shows what the nodes offer")
            }
            Failure::NoLogFolder => Advice::plain(rerun("--output=logs/%j.out")),
            Failure::ParentFailed => {
                let parent = self.parents.first()?;
                Advice::plain(format!("ct show {}", pasteable(parent)))
            }
            Failure::Deadline => return None,
            Failure::Cancelled | Failure::Preempted | Failure::NodeFailed => {
                Advice::plain(rerun(""))
            }
            _ if is_node_suspect => Advice::with_remark(elsewhere(), "if the node is to blame"),
            Failure::DiskFull => Advice::with_remark(
                format!("ct sh {host} -- df -h ."),
                "free some space, then rerun",
            ),
            Failure::OutOfGpuMemory => Advice::with_remark(
                format!("ct free {host}"),
                "rerun with --gres for a larger GPU, or with a smaller batch",
            ),
            Failure::MissingModule | Failure::MissingCommand => Advice::with_remark(
                format!("ct sh {host}"),
                "install it there and rerun, or push a fix and rerun with --latest",
            ),
            Failure::Exception | Failure::ExitCode(_) | Failure::Signal(_) => {
                Advice::with_remark(rerun("--latest"), "once you have pushed a fix")
            }
        })
    }

    fn twice_the_time(&self) -> Option<String> {
        Some(match self.job.restart_count() {
            0 => format!(
                "--time {}",
                brief(self.job.limit_seconds?.saturating_mul(2))
            ),
            restarts => format!("--continue {}", restarts.saturating_mul(2)),
        })
    }

    /// The option that it had or would have needed, with its mebibytes.
    pub fn memory(&self) -> Option<(&str, u64)> {
        if let Some(option) = &self.details?.memory {
            let (name, size) = option.as_str().split_once('=')?;
            let in_mebibytes = || Some(parse_size(size)?.div_ceil(MEBIBYTE));
            return Some((name, size.parse().ok().or_else(in_mebibytes)?));
        }
        // Slurm reports the whole job's, and --mem is for each node.
        let names = self.job.nodes.as_deref().and_then(hostlist::expand);
        let nodes = names.map_or(1, |names| names.len().max(1)) as u64;
        Some(("--mem", (self.job.memory_bytes? / nodes).div_ceil(MEBIBYTE)))
    }

    fn advice_while_waiting(&self) -> Option<Advice> {
        let host = &self.reference.host;
        let free = |remark| Advice::with_remark(format!("ct free {host}"), remark);
        Some(match self.job.reason.as_deref()? {
            "JobHeldUser" => Advice::plain(format!(
                "ct sh {host} -- scontrol release {}",
                self.job.id.number
            )),
            "BadConstraints" | "PartitionConfig" => free("it shows what the nodes offer"),
            "PartitionTimeLimit" => free("it shows the limits"),
            "DependencyNeverSatisfied" | "PartitionNodeLimit" => {
                Advice::plain(format!("ct kill {}", pasteable(self.reference)))
            }
            _ => return None,
        })
    }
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
            (Some("--mem=32G"), "n1", "--mem=65536M"),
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
                memory: share.map(|text: &str| text.parse().unwrap()),
                ..JobDetails::default()
            };
            let diagnosis = Diagnosis {
                reference: &"h:1".parse().unwrap(),
                job: &job,
                clues: &[],
                details: Some(&details),
                parents: &[],
            };
            assert_eq!(
                diagnosis.advice().command,
                format!("ct rerun h:1 {expected}")
            );
        }
    }
}
