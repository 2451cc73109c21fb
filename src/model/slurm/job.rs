//! What is known about one job, or one row of waiting array tasks.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::names::{Host, SlurmCluster};
use crate::model::reference::JobKey;
use crate::model::slurm::hostlist;
use crate::model::slurm::job_id::{JobId, JobNumber, Part, digits};

/// A log that is silent for this long is marked.
pub const LONG_SILENCE_SECONDS: u64 = 15 * 60;

/// Slurm's own word. One that ct has never heard of is kept as it is, and counts as live.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct State(String);

impl State {
    /// sacct adds to the word: `CANCELLED by 1000`.
    pub fn new(text: &str) -> Self {
        text.split_whitespace()
            .next()
            .map_or_else(Self::default, |word| Self(word.to_owned()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_unknown(&self) -> bool {
        self.0 == "UNKNOWN"
    }

    /// REVOKED is no end: in a federation it stands for a job that another cluster runs.
    pub fn has_ended(&self) -> bool {
        self.has_completed()
            || matches!(
                self.as_str(),
                "CANCELLED"
                    | "FAILED"
                    | "TIMEOUT"
                    | "NODE_FAIL"
                    | "PREEMPTED"
                    | "BOOT_FAIL"
                    | "DEADLINE"
                    | "OUT_OF_MEMORY"
            )
    }

    pub fn has_completed(&self) -> bool {
        self.0 == "COMPLETED"
    }

    pub fn is_cancelled(&self) -> bool {
        self.0 == "CANCELLED"
    }

    pub fn has_failed(&self) -> bool {
        self.has_ended() && !self.has_completed()
    }

    /// Slurm shows these for a moment before it requeues a job.
    pub fn may_be_passing(&self) -> bool {
        matches!(self.as_str(), "PREEMPTED" | "NODE_FAIL")
    }

    pub fn is_live(&self) -> bool {
        !self.has_ended() && !self.is_unknown()
    }

    pub fn is_running(&self) -> bool {
        self.0 == "RUNNING"
    }

    pub fn is_waiting(&self) -> bool {
        matches!(
            self.as_str(),
            "PENDING"
                | "REQUEUED"
                | "REQUEUE_FED"
                | "REQUEUE_HOLD"
                | "RESV_DEL_HOLD"
                | "SPECIAL_EXIT"
                | "EXPEDITING"
        )
    }
}

impl Default for State {
    fn default() -> Self {
        Self("UNKNOWN".to_owned())
    }
}

impl fmt::Display for State {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub code: u32,
    pub signal: u32,
}

impl Exit {
    /// `CODE:SIGNAL`, or the raw wait status that older squeues print.
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((code, signal)) = text.split_once(':') {
            return Some(Self {
                code: digits(code)?,
                signal: digits(signal)?,
            });
        }
        let status: u32 = digits(text).filter(|status| *status <= 0xffff)?;
        Some(match status & 0x7f {
            0 => Self {
                code: status >> 8,
                signal: 0,
            },
            signal => Self { code: 0, signal },
        })
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.signal {
            0 => write!(out, "exit {}", self.code),
            signal => write!(out, "signal {signal}"),
        }
    }
}

/// Where a job runs and writes. The paths are the cluster's, and the logs are file name patterns.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Paths {
    pub script: Option<String>,
    pub workdir: Option<String>,
    pub stdout: Option<String>,
    pub stderr: Option<String>,
}

impl Paths {
    /// Takes from `other` the paths that are not known here.
    pub fn fill_from(&mut self, other: &Self) {
        for (own, known) in [
            (&mut self.script, &other.script),
            (&mut self.workdir, &other.workdir),
            (&mut self.stdout, &other.stdout),
            (&mut self.stderr, &other.stderr),
        ] {
            if own.is_none() {
                own.clone_from(known);
            }
        }
    }

    /// Whether this job runs the script of `sent`. Before 23.02, squeue adds the arguments to its path.
    pub fn has_script_of(&self, sent: &Self) -> bool {
        let rest = self
            .script
            .as_ref()
            .zip(sent.script.as_ref())
            .and_then(|(command, script)| command.strip_prefix(script));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
    }

    /// Whether the script or the working folder is `folder` or below it.
    pub fn are_under(&self, folder: &str) -> bool {
        [&self.script, &self.workdir]
            .into_iter()
            .filter_map(|path| path.as_ref()?.strip_prefix(folder))
            .any(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub id: JobId,
    /// The plain number that each array task has besides `BASE_INDEX`.
    pub raw_id: Option<JobNumber>,
    pub cluster: Option<SlurmCluster>,
    /// For a row of the host's own cluster, the name under which `-M` listed it too.
    #[serde(skip)]
    pub cluster_alias: Option<SlurmCluster>,
    pub name: String,
    /// The name that ct sent it with, which a job that is renamed keeps for its log.
    #[serde(skip)]
    pub submitted_name: Option<String>,
    pub state: State,
    /// For an unknown state, the last one that ct saw.
    pub last_state: Option<State>,
    /// Slurm's reason; for an unknown state, why it is unknown.
    pub reason: Option<String>,
    pub user: Option<String>,
    pub partition: Option<String>,
    pub nodes: Option<String>,
    pub gpus: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub elapsed_seconds: Option<u64>,
    pub limit_seconds: Option<u64>,
    pub submitted_at: Option<Timestamp>,
    /// For a waiting job, the start that Slurm expects.
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub exit: Option<Exit>,
    /// Accounting and Slurm 19.05 do not say.
    pub restarts: Option<u32>,
    /// Since its log was last written, where ct has looked.
    #[serde(skip)]
    pub silent_seconds: Option<u64>,
    pub paths: Paths,
}

impl Job {
    pub fn key(&self, host: &Host) -> JobKey {
        JobKey {
            host: host.clone(),
            cluster: self.cluster.clone(),
            number: self.id.number,
        }
    }

    /// Whether this row of the key's host is that job, or a part of it.
    pub fn belongs_to(&self, job: &JobKey) -> bool {
        let is_by_alias = job.cluster.is_some() && job.cluster == self.cluster_alias;
        self.id.number == job.number && (job.cluster == self.cluster || is_by_alias)
    }

    /// The number for the commands that refuse `4826_0`.
    pub fn raw_number(&self) -> JobNumber {
        self.raw_id.unwrap_or(self.id.number)
    }

    /// The node that runs the batch script.
    pub fn first_node(&self) -> Option<String> {
        hostlist::expand(self.nodes.as_ref()?)?.into_iter().next()
    }

    /// Of a row with several tasks, some may not be, and Slurm then lists their reasons too.
    pub fn is_held(&self) -> bool {
        self.state.is_waiting() && self.has_hold()
    }

    /// On a job that is running, it takes effect if the job is requeued.
    pub fn has_hold(&self) -> bool {
        let reasons = self.reason.as_deref().unwrap_or("");
        self.state.is_live() && reasons.contains("JobHeld")
    }

    pub fn restart_count(&self) -> u32 {
        self.restarts.unwrap_or(0)
    }

    pub fn expected_start(&self) -> Option<Timestamp> {
        if self.state.is_waiting() {
            self.started_at
        } else {
            None
        }
    }

    /// Slurm gives a start time to a job that was cancelled while it waited, too.
    pub fn actual_start(&self) -> Option<Timestamp> {
        if self.nodes.is_some() && !self.state.is_waiting() {
            self.started_at
        } else {
            None
        }
    }

    /// `false` for a row that comes from the history alone.
    pub fn was_ever_seen(&self) -> bool {
        !self.state.is_unknown() || self.last_state.is_some()
    }

    pub fn in_state(self, state: &str) -> Self {
        Self {
            state: State::new(state),
            ..self
        }
    }

    /// A log of the right name that is there before the start belongs to another job.
    pub fn may_have_written(&self) -> bool {
        let never_ran = self.state.is_waiting() || self.state.has_ended() && self.nodes.is_none();
        self.restart_count() > 0 || !never_ran
    }

    /// Slurm records 0:0 for a job that it stopped itself, which would read as success.
    pub fn telling_exit(&self) -> Option<Exit> {
        self.exit.filter(|exit| {
            self.state.has_completed() || self.nodes.is_some() && (exit.code, exit.signal) != (0, 0)
        })
    }

    /// This row, cut down to the part that `id` asks for.
    pub fn narrowed_to(&self, id: &JobId) -> Option<Self> {
        let is_raw_id = id.part == Part::Whole && self.raw_id == Some(id.number);
        let id = id
            .overlap(&self.id)
            .or_else(|| is_raw_id.then(|| self.id.clone()))?;
        Some(Self { id, ..self.clone() })
    }

    /// What remains known once the job is out of sight.
    pub fn lost_from_sight(self, why: &str) -> Self {
        Self {
            last_state: if self.state.is_unknown() {
                self.last_state
            } else {
                Some(self.state)
            },
            state: State::default(),
            reason: Some(why.to_owned()),
            elapsed_seconds: None,
            started_at: None,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_an_exit_agree() {
        assert_eq!(Exit::parse("768"), Exit::parse("3:0"));
        assert_eq!(Exit::parse("9"), Some(Exit { code: 0, signal: 9 }));
        assert_eq!(Exit::parse("4294967294"), None);
    }

    #[test]
    fn a_new_state_is_neither_ended_nor_renamed() {
        let state = State::new("HIBERNATING");
        assert!(state.is_live());
        assert_eq!(state.as_str(), "HIBERNATING");
        assert!(State::new("CANCELLED by 1000").has_failed());
    }
}
