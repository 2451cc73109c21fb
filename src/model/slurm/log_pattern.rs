//! sbatch's file name patterns, turned into the paths of logs and of their folders.

use std::collections::BTreeSet;

use crate::model::remote_path::RemotePath;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobNumber, Part, Tasks};

/// What `%a` becomes outside an array.
const NO_TASK: u64 = 4_294_967_294;
const WIDEST_PADDING: usize = 10;

/// A stretch of a path. All but `Text` are left for the cluster's shell to fill in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Piece {
    Text(String),
    /// A working folder that ct knows only as `.ct.toml` spells it.
    Folder(RemotePath),
    Anything,
    User,
    /// A job id that ct does not have yet, padded with zeros to this width.
    JobId(usize),
}

fn padded(value: u64, width: usize) -> Piece {
    Piece::Text(format!("{value:0width$}"))
}

/// Replaces each `%[WIDTH]LETTER` with `field(letter, width)`, as slurmstepd does.
fn expand(pattern: &str, field: impl Fn(char, usize) -> Piece) -> Vec<Piece> {
    if pattern.contains('\\') {
        return vec![Piece::Text(pattern.replace('\\', ""))];
    }
    let mut pieces = Vec::new();
    let mut rest = pattern;
    while let Some((text, after)) = rest.split_once('%') {
        pieces.push(Piece::Text(text.to_owned()));
        let digit_count = after.bytes().take_while(u8::is_ascii_digit).count();
        let (width, letters) = after.split_at(digit_count);
        let width = width.parse().unwrap_or(0);
        let mut letters = letters.chars();
        match letters.next() {
            Some(letter) if "AabJjNnrSstux".contains(letter) => {
                pieces.push(field(letter, WIDEST_PADDING.min(width)));
                rest = letters.as_str();
            }
            _ => {
                pieces.push(Piece::Text("%".to_owned()));
                rest = after.strip_prefix('%').unwrap_or(after);
            }
        }
    }
    pieces.push(Piece::Text(rest.to_owned()));
    pieces
}

/// Where a job that has started writes `pattern`, or else its default log.
pub fn log_path(job: &Job, pattern: Option<&str>) -> Option<Vec<Piece>> {
    let task = match job.id.part {
        Part::Task(index) => Some(u64::from(index)),
        _ => None,
    };
    let raw_id = job.raw_id.map(|number| number.0).or(match job.id.part {
        Part::Whole => Some(job.id.number.0),
        Part::Component(offset) => job.id.number.0.checked_add(offset.into()),
        Part::Task(_) | Part::Tasks(_) => None,
    });
    let pattern = pattern.unwrap_or(if task.is_some() {
        "slurm-%A_%a.out"
    } else {
        "slurm-%j.out"
    });
    let mut pieces = expand(pattern, |letter, width| match letter {
        'A' if task.is_some() => padded(job.id.number.0, width),
        'A' | 'j' | 'J' => raw_id.map_or(Piece::JobId(width), |id| padded(id, width)),
        'a' => padded(task.unwrap_or(NO_TASK), width),
        'b' => padded(task.unwrap_or(NO_TASK) % 10, width),
        'n' | 't' => padded(0, width),
        'u' => job.user.clone().map_or(Piece::User, Piece::Text),
        'x' if !job.name.is_empty() => Piece::Text(job.name.clone()),
        // The node's host name, the step and the restart count differ by Slurm version.
        _ => Piece::Anything,
    });
    // A wildcard for a task's own number would match the logs of other jobs.
    if needs_job_id(&pieces) {
        return None;
    }
    if !pattern.starts_with('/') {
        let workdir = job.paths.workdir.clone()?;
        let start = if workdir.starts_with('/') {
            Piece::Text(workdir)
        } else {
            Piece::Folder(workdir.parse().ok()?)
        };
        pieces.splice(0..0, [start, Piece::Text("/".to_owned())]);
    }
    Some(pieces)
}

/// Its stdout, and its stderr if that is another file.
pub fn log_paths(job: &Job) -> Vec<Vec<Piece>> {
    let mut patterns = vec![job.paths.stdout.as_deref()];
    patterns.extend(job.paths.stderr.as_deref().map(Some));
    patterns.retain(|pattern| *pattern != Some("/dev/null"));
    let mut paths: Vec<_> = patterns
        .into_iter()
        .filter_map(|pattern| log_path(job, pattern))
        .collect();
    paths.dedup_by_key(|path| display(path));
    paths
}

pub fn needs_job_id(path: &[Piece]) -> bool {
    path.iter().any(|piece| matches!(piece, Piece::JobId(_)))
}

/// Whether its folder has a `~` or a variable, which a shell would expand and Slurm does not.
pub fn has_shell_folder(pattern: &str) -> bool {
    pattern
        .rsplit_once('/')
        .is_some_and(|(folder, _)| folder.starts_with('~') || folder.contains('$'))
}

/// Whether Slurm would replace a part of `text` if it stood in a pattern.
pub fn has_field(text: &str) -> bool {
    expand(text, |_, _| Piece::Anything).contains(&Piece::Anything)
}

/// Whether no other job can have a log by this pattern.
pub fn is_unique(pattern: Option<&str>, is_array: bool) -> bool {
    let Some(pattern) = pattern else { return true };
    let has = |letters: &str| {
        let mark = |letter, _| {
            if letters.contains(letter) {
                Piece::Anything
            } else {
                Piece::User
            }
        };
        expand(pattern, mark).contains(&Piece::Anything)
    };
    has("jJS") || has("A") && (!is_array || has("a"))
}

/// Whether the file's name has this number, as it does once Slurm has replaced a `%j` there.
pub fn is_named_after(path: &str, number: JobNumber) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut numbers = name.split(|letter: char| !letter.is_ascii_digit());
    numbers.any(|digits| digits.parse() == Ok(number.0))
}

/// The folders that `pattern` needs, as far as they can be named before the job starts.
pub fn log_folders(pattern: &str, name: &str, array: Option<&Tasks>) -> BTreeSet<Vec<Piece>> {
    const MOST_TASK_FOLDERS: usize = 1001;
    if has_shell_folder(pattern) {
        return BTreeSet::new();
    }
    // A slash in the job's name makes a folder too.
    let pattern = pattern.replace("%x", &name.replace('%', "%%"));
    let Some((folder, _)) = pattern
        .rsplit_once('/')
        .filter(|(folder, _)| !folder.is_empty())
    else {
        return BTreeSet::new();
    };
    let tasks: Vec<u64> = match array {
        Some(tasks) => tasks
            .indexes()
            .take(MOST_TASK_FOLDERS)
            .map(u64::from)
            .collect(),
        None => vec![NO_TASK],
    };
    let for_task = |task: u64| {
        let mut known = Vec::new();
        for part in folder.split_inclusive('/') {
            let pieces = expand(part, |letter, width| match letter {
                'A' => Piece::JobId(width),
                'j' | 'J' if array.is_none() => Piece::JobId(width),
                'a' => padded(task, width),
                'u' => Piece::User,

                _ => Piece::Anything,
            });
            if pieces.contains(&Piece::Anything) {
                break;
            }
            known.extend(pieces);
        }
        known
    };
    tasks
        .into_iter()
        .map(for_task)
        .filter(|pieces| !pieces.is_empty())
        .collect()
}

/// A path for people, with a `*` for what only the cluster knows.
pub fn display(pieces: &[Piece]) -> String {
    let text = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text.clone(),
        Piece::Folder(path) => path.to_string(),
        _ => "*".to_owned(),
    });
    text.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::slurm::job::Paths;
    use crate::model::slurm::job_id::JobNumber;

    #[test]
    fn every_pattern_expands() {
        for (id, pattern, expected) in [
            ("41", None, "/w%j/slurm-43.out"),
            ("41_12", None, "/w%j/slurm-41_12.out"),
            ("41_12", Some("/l/%A-%a-%j-%J-%b"), "/l/41-12-43-43-2"),
            ("41", Some("/%x.%u.%N.%s.%n.%t"), "/train.me.*.*.0.0"),
            ("41", Some("/%4j.%a.%99j"), "/0043.4294967294.0000000043"),
            ("41", Some("/100%%.%q.%"), "/100%.%q.%"),
            ("41", Some("/a\\b%j"), "/ab%j"),
        ] {
            let job = Job {
                id: id.parse().unwrap(),
                raw_id: Some(JobNumber(43)),
                name: "train".to_owned(),
                user: Some("me".to_owned()),
                paths: Paths {
                    workdir: Some("/w%j".to_owned()),
                    ..Paths::default()
                },
                ..Job::default()
            };
            assert_eq!(display(&log_path(&job, pattern).unwrap()), expected);
        }
    }

    #[test]
    fn folders_stop_at_what_cannot_be_known() {
        for (pattern, array, expected) in [
            ("out.log", None, ""),
            ("logs/%x/%j.out", None, "logs/train"),
            ("runs/%j/out", None, "runs/*"),
            ("logs/%N/out", None, "logs/"),
            ("runs/%A/%a/out", Some("1-2"), "runs/*/1 runs/*/2"),
        ] {
            let array = array.map(|tasks| tasks.parse().unwrap());
            let folders = log_folders(pattern, "train", array.as_ref());
            assert_eq!(
                folders
                    .iter()
                    .map(|f| display(f))
                    .collect::<Vec<_>>()
                    .join(" "),
                expected
            );
        }
    }
}
