//! Reads logs from an offset, and asks Slurm for log paths that the queue did not give.

use std::collections::HashMap;

use super::{accounting, shell, slurm};
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::number;
use crate::model::slurm::log_pattern::Piece;
use crate::ssh::frame::Reply;
use crate::ssh::script::{Needs, Script};

pub struct Source<'a> {
    /// Paths or globs; the first that matches a file counts.
    pub candidates: &'a [Vec<Piece>],
    /// `None` starts at the last lines.
    pub offset: Option<u64>,
}

/// What a section of [`script`] is about. The numbers are positions among its sources.
pub enum Part {
    Path(usize),
    Unreadable(usize),
    Bytes { source: usize, offset: u64 },
}

/// Reads as many of `sources` as fit, and returns how many. If all fit, it watches them for `seconds`.
pub fn script(sources: &[Source], lines: u32, seconds: u64) -> (Script, usize) {
    let mut pieces = sources
        .iter()
        .flat_map(|source| source.candidates)
        .flatten();
    let needs = if pieces.any(|piece| matches!(piece, Piece::Folder(_))) {
        Needs::Login
    } else {
        Needs::Shell
    };
    let mut script = Script::new(needs, &[include_str!("logs.sh")]);
    script.set("lines", lines).line("show_all() {");
    let mut count = 0;
    for (index, source) in sources.iter().enumerate() {
        let find: Vec<_> = source
            .candidates
            .iter()
            .map(|path| format!("newest {}", shell::log_path(path)))
            .collect();
        let offset = source
            .offset
            .map_or("last".to_owned(), |offset| offset.to_string());
        let line = format!(
            "{}; show {index} \"${{at{index}:-{offset}}}\"; at{index}=$at",
            find.join(" || ")
        );
        if count > 0 && !script.has_room_for(line.len()) {
            break;
        }
        script.line(line);
        count += 1;
    }
    script.line("}").line(format_args!(
        "watch {}",
        if count == sources.len() {
            seconds * 2
        } else {
            0
        }
    ));
    (script, count)
}

pub fn part(section_name: &str) -> Option<Part> {
    match section_name.split(' ').collect::<Vec<_>>()[..] {
        ["path", source] => Some(Part::Path(number(source)?)),
        ["unreadable", source] => Some(Part::Unreadable(number(source)?)),
        ["log", source, offset] => Some(Part::Bytes {
            source: number(source)?,
            offset: number(offset)?,
        }),
        _ => None,
    }
}

/// scontrol serves where squeue has no `-O` separators, and sacct (since 24.05) for a forgotten job.
pub fn patterns_script(job: &Job) -> Script {
    let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, accounting::LIBRARY]);
    let (id, (_, option)) = (job.id.base, slurm::addressed("", job.cluster.as_ref()));
    script.line(format_args!(
        "section control ask scontrol{option} show job {id} ||"
    ));
    script.line(format_args!(
        "long_section $((timeout / 2 + 1)) patterns accounting JobIDRaw,StdOut,StdErr -X -j {id}{option}"
    ));
    script
}

/// Log patterns by raw job id.
pub fn parse_patterns(reply: &Reply) -> HashMap<u64, Paths> {
    let mut found: HashMap<u64, Paths> = HashMap::new();
    let mut current = None;
    for line in reply.output("control").unwrap_or("").lines() {
        if let Some(rest) = line.strip_prefix("JobId=") {
            current = rest.split(' ').next().and_then(number);
        }
        let Some((id, (key, value))) = current.zip(line.trim_start().split_once('=')) else {
            continue;
        };
        let paths = found.entry(id).or_default();
        // Before 24.05 this is also what an array reports, though it writes slurm-%A_%a.out.
        let is_default = paths
            .workdir
            .as_ref()
            .is_some_and(|dir| value == format!("{dir}/slurm-{id}.out"));
        match key {
            "WorkDir" => paths.workdir = slurm::value(value),
            "StdOut" if !is_default => paths.stdout = slurm::value(value),
            "StdErr" if !is_default => paths.stderr = slurm::value(value),
            _ => {}
        }
    }
    for [id, stdout, stderr] in accounting::rows(reply.output("patterns").unwrap_or("")) {
        let paths = Paths {
            stdout: slurm::value(stdout),
            stderr: slurm::value(stderr),
            ..Paths::default()
        };
        found.extend(number(id).map(|id| (id, paths)));
    }
    found
}
