//! Reads what jobs wrote down about their own ends, as `end_record.sh` does.

use itertools::Itertools;

use super::slurm::time;
use crate::model::run::submission::SentJob;
use crate::model::slurm::job::{Exit, Job, State};
use crate::model::slurm::job_id::{JobId, digits};
use crate::model::units::parse_clock;
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;

/// A record is named after its job's token, with `_INDEX` for a task.
pub(super) const FOLDER: &str = "\"$HOME\"/.ct/ends";

const READ: &str = r#"end_records() {
    for name; do
        { read -r record <"$name" && echo "$name $record"; } 2>/dev/null
    done
    return 0
}"#;

/// Adds as many of `jobs` as fit.
pub(super) fn add(script: &mut Script, jobs: &[&SentJob]) {
    let mut names = String::new();
    for job in jobs {
        let Some(token) = &job.token else {
            continue;
        };
        let tasks = if job.details.array.is_some() {
            "_*"
        } else {
            ""
        };
        names += &format!(" {token}{tasks}");
        if !script.has_room_for(&names, 40 << 10) {
            break;
        }
    }
    if !names.is_empty() {
        script.line(READ);
        script.line(format!(
            "read_ends() {{ ! cd {FOLDER} 2>/dev/null || end_records{names}; }}"
        ));
        script.line("section ends read_ends");
    }
}

pub(super) fn parse(reply: &Reply, jobs: &[&SentJob]) -> Vec<Job> {
    let by_token = jobs
        .iter()
        .filter_map(|job| Some((job.token.as_ref()?.as_str(), *job)))
        .into_group_map();
    let mut rows = Vec::new();
    for line in reply.output("ends").unwrap_or("").lines() {
        let token = line.split([' ', '_']).next().unwrap_or("");
        rows.extend(
            by_token
                .get(token)
                .and_then(|sent| parse_record(line, sent[0])),
        );
    }
    rows
}

/// Its last word shows that it is whole.
fn parse_record(line: &str, sent: &SentJob) -> Option<Job> {
    let [
        _,
        id,
        state,
        status,
        end,
        used,
        limit,
        nodes,
        mebibytes,
        "end",
    ] = line.split(' ').collect_array()?
    else {
        return None;
    };
    let id: JobId = id
        .parse()
        .ok()
        .filter(|id: &JobId| id.number == sent.id.number)?;
    let state = Some(State::new(state)).filter(State::has_ended)?;
    let is_own_exit = matches!(state.as_str(), "COMPLETED" | "FAILED");
    let (ended_at, elapsed_seconds) = (time(end)?, parse_clock(used));
    let start =
        elapsed_seconds.map(|seconds| ended_at.as_second().saturating_sub_unsigned(seconds));
    Some(Job {
        id,
        state,
        exit: digits(status)
            .filter(|_| is_own_exit)
            .map(|code| Exit { code, signal: 0 }),
        started_at: start.and_then(|second| jiff::Timestamp::from_second(second).ok()),
        ended_at: Some(ended_at),
        elapsed_seconds,
        limit_seconds: parse_clock(limit),
        nodes: Some(nodes.to_owned()),
        memory_bytes: digits::<u32>(mebibytes)
            .filter(|size| *size > 0)
            .map(|size| u64::from(size) << 20),
        ..sent.as_row()
    })
}
