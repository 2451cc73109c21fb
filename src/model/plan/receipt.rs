//! What a call of sbatch proves, and how a job is found when it proves nothing.

use std::collections::HashSet;

use crate::model::names::SlurmCluster;
use crate::model::plan::order::Intent;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::number;

/// After these words the controller may have the job, or may yet get to it.
pub const DOUBTFUL_WORDS: [&str; 5] = [
    "timed out",
    "Zero Bytes",
    "receive failure",
    "Connection reset",
    "Unexpected missing socket",
];

/// What the cluster knows about one token.
#[derive(Clone, Debug, PartialEq)]
pub enum Receipt {
    /// sbatch was never called, and now never will be.
    Void,
    /// sbatch may have been called, and left no whole reply.
    Open {
        why: String,
    },
    Reply {
        status: i32,
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Submitted {
        id: u64,
        cluster: Option<SlurmCluster>,
        site_message: String,
    },
    NotSent,
    Refused(String),
    Unknown(String),
}

impl Receipt {
    /// Reads a receipt file. Its last line, `exit N`, shows that it is whole.
    pub fn parse(file: &str) -> Self {
        let reply = file
            .strip_suffix('\n')
            .and_then(|whole| whole.rsplit_once("\nexit "));
        match reply.and_then(|(text, status)| Some((text, number(status)?))) {
            Some((text, status)) => Self::Reply {
                status,
                text: text.trim().to_owned(),
            },
            None => Self::Open {
                why: "sbatch's reply was not recorded".to_owned(),
            },
        }
    }

    /// What the receipt says by itself. Only `Submitted` and `NotSent` need no look at the queue.
    pub fn verdict(&self) -> Verdict {
        let (status, text) = match self {
            Self::Void => return Verdict::NotSent,
            Self::Open { why } => return Verdict::Unknown(why.clone()),
            Self::Reply { status, text } => (*status, text),
        };
        let ids: HashSet<_> = text.lines().filter_map(job_in_line).collect();
        let was_stopped = (124..255).contains(&status) && !(126..=127).contains(&status);
        let is_doubtful = was_stopped || DOUBTFUL_WORDS.iter().any(|words| text.contains(words));
        match ids.iter().next().cloned() {
            Some((id, cluster)) if status == 0 && ids.len() == 1 => {
                let others: Vec<_> = text
                    .lines()
                    .filter(|line| job_in_line(line).is_none())
                    .collect();
                Verdict::Submitted {
                    id,
                    cluster,
                    site_message: others.join("\n").trim().to_owned(),
                }
            }
            None if status != 0 && !is_doubtful => Verdict::Refused(text.clone()),
            // `#SBATCH --test-only`
            None if status == 0 && text.contains(" to start at ") => Verdict::Refused(text.clone()),
            _ if text.is_empty() => Verdict::Unknown(format!(
                "sbatch ended with status {status} and gave no job id"
            )),
            _ => Verdict::Unknown(text.clone()),
        }
    }
}

/// `ID`, `ID;CLUSTER`, or what a wrapper that drops `--parsable` prints.
fn job_in_line(line: &str) -> Option<(u64, Option<SlurmCluster>)> {
    let line = line.trim();
    let line = line.strip_prefix("Submitted batch job ").unwrap_or(line);
    match line
        .split_once(';')
        .or_else(|| line.split_once(" on cluster "))
    {
        Some((id, cluster)) => Some((number(id)?, Some(cluster.parse().ok()?))),
        None => Some((number(line)?, None)),
    }
}

/// The one job in `jobs` that only `intent` can have made, leaving out the ids in `taken`.
pub fn find_lost<'a>(
    intent: &Intent,
    jobs: &'a [Job],
    taken: &HashSet<u64>,
) -> Result<Option<&'a Job>, Ambiguous> {
    // The controller's clock may be a little behind the login node's.
    const CLOCK_DIFFERENCE: i64 = 5;
    let earliest = intent.not_before.as_second() - CLOCK_DIFFERENCE;
    let mut candidates = jobs.iter().filter(|job| {
        job.paths.has_script_of(&intent.traces.paths)
            && job.submitted_at.is_none_or(|at| at.as_second() >= earliest)
            && !intent.lookalikes.contains(&job.id.base)
            && !taken.contains(&job.id.base)
    });
    let Some(first) = candidates.next() else {
        return Ok(None);
    };
    if candidates.all(|job| job.id.base == first.id.base) {
        Ok(Some(first))
    } else {
        Err(Ambiguous)
    }
}

pub struct Ambiguous;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_reply_decides() {
        for (file, expected) in [
            ("4821\nexit 0\n", "4821"),
            ("4821;beta\nexit 0\n", "4821 beta"),
            ("Welcome to Big3\n4821\nexit 0\n", "4821 Welcome to Big3"),
            (
                "Submitted batch job 4821 on cluster beta\nexit 0\n",
                "4821 beta",
            ),
            ("Submitted batch job 4821\n4821\nexit 0\n", "4821"),
            ("41\n4821\nexit 0\n", "unknown"),
            ("41\nsbatch: error: no such partition\nexit 1\n", "unknown"),
            ("\nexit 0\n", "unknown"),
            (
                "Socket timed out on send/recv operation\nexit 1\n",
                "unknown",
            ),
            ("\nexit 124\n", "unknown"),
            ("\nexit 137\n", "unknown"),
            ("48", "unknown"),
            ("4821\nexit 1", "unknown"),
            ("", "unknown"),
            ("sbatch: error: no such partition\nexit 1\n", "refused"),
            ("sbatch: error: Invalid directive\nexit 255\n", "refused"),
            ("sbatch: not found\nexit 127\n", "refused"),
        ] {
            let shown = match Receipt::parse(file).verdict() {
                Verdict::Submitted {
                    id,
                    cluster,
                    site_message,
                } => {
                    format!(
                        "{id} {}{site_message}",
                        cluster.map(|c| c.to_string()).unwrap_or_default()
                    )
                }
                Verdict::Refused(_) => "refused".to_owned(),
                Verdict::Unknown(_) => "unknown".to_owned(),
                Verdict::NotSent => "not sent".to_owned(),
            };
            assert_eq!(shown.trim(), expected, "{file:?}");
        }
    }
}
