//! What a call of sbatch proves.

use std::collections::HashSet;

use itertools::Itertools;

use crate::model::names::SlurmCluster;
use crate::model::slurm::job_id::{JobNumber, digits};

/// After these words the controller may have the job, or may yet get to it.
const DOUBTFUL_WORDS: [&str; 7] = [
    "timed out",
    "Zero Bytes",
    "receive failure",
    "Connection reset",
    "Unexpected missing socket",
    "Header lengths",
    "Insane message",
];

/// In the name of each limit on a user's queued jobs, such as `QOSMaxSubmitJobPerUserLimit`.
const USER_LIMIT_WORD: &str = "SubmitJob";
const FULL_QUEUE_WORDS: [&str; 2] = ["job queue full", "temporarily unable to accept job"];

/// Why a site takes no more jobs for now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SubmitLimit {
    /// The end of one of the user's own jobs makes room.
    OfUser,
    FullQueue,
}

impl SubmitLimit {
    pub fn in_refusal(text: &str) -> Option<Self> {
        if text.contains(USER_LIMIT_WORD) {
            return Some(Self::OfUser);
        }
        let is_full = FULL_QUEUE_WORDS.iter().any(|words| text.contains(words));
        is_full.then_some(Self::FullQueue)
    }
}

/// After any of these, the next job is not tried in the same call.
pub fn stop_words() -> Vec<&'static str> {
    [&DOUBTFUL_WORDS[..], &FULL_QUEUE_WORDS, &[USER_LIMIT_WORD]].concat()
}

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
        number: JobNumber,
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
        match reply.and_then(|(text, status)| Some((text, digits(status)?))) {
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
        match self {
            Self::Void => Verdict::NotSent,
            Self::Open { why } => Verdict::Unknown(why.clone()),
            Self::Reply { status, text } => verdict_of_reply(*status, text),
        }
    }
}

fn verdict_of_reply(status: i32, text: &str) -> Verdict {
    let jobs: HashSet<_> = text.lines().filter_map(job_in_line).collect();
    if jobs.is_empty() && is_refusal(status, text) {
        return Verdict::Refused(text.to_owned());
    }
    if status == 0
        && let Ok((number, cluster)) = jobs.into_iter().exactly_one()
    {
        let other_lines = text
            .lines()
            .filter(|line| job_in_line(line).is_none())
            .join("\n");
        return Verdict::Submitted {
            number,
            cluster,
            site_message: other_lines.trim().to_owned(),
        };
    }
    if text.is_empty() {
        return Verdict::Unknown(format!(
            "sbatch ended with status {status} and gave no job id"
        ));
    }
    Verdict::Unknown(text.to_owned())
}

fn is_refusal(status: i32, text: &str) -> bool {
    match status {
        // `#SBATCH --test-only`
        0 => text.contains(" to start at "),
        // Stopped by timeout(1) or a signal, at any point.
        124 | 125 | 128..=254 => false,
        _ => !DOUBTFUL_WORDS.iter().any(|words| text.contains(words)),
    }
}

/// `ID`, `ID;CLUSTER`, or what a wrapper that drops `--parsable` prints.
fn job_in_line(line: &str) -> Option<(JobNumber, Option<SlurmCluster>)> {
    let line = line.trim();
    let line = line.strip_prefix("Submitted batch job ").unwrap_or(line);
    match line
        .split_once(';')
        .or_else(|| line.split_once(" on cluster "))
    {
        Some((id, cluster)) => Some((JobNumber::parse(id)?, Some(cluster.parse().ok()?))),
        None => Some((JobNumber::parse(line)?, None)),
    }
}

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
                    number,
                    cluster,
                    site_message,
                } => {
                    format!(
                        "{number} {}{site_message}",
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
