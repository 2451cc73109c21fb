//! Why a job failed, by Slurm's word and by its log's.

use crate::model::slurm::job::Job;
use crate::model::slurm::reason::Failure;

const COMMAND_NOT_FOUND: u32 = 127;

/// What Slurm itself writes. Without cgroups it calls a job that it killed for its memory FAILED or CANCELLED.
const SLURM_S_PHRASES: [(&str, Failure); 6] = [
    ("Exceeded job memory limit", Failure::OutOfMemory),
    ("exceeded memory limit", Failure::OutOfMemory),
    ("oom-kill", Failure::OutOfMemory),
    ("oom_kill", Failure::OutOfMemory),
    ("DUE TO TIME LIMIT", Failure::TimeLimit),
    ("DUE TO NODE FAILURE", Failure::NodeFailed),
];

/// The first that a line has counts.
const PROGRAM_S_PHRASES: [(&str, Failure); 16] = [
    ("CUDA out of memory", Failure::OutOfGpuMemory),
    ("CUDA error: out of memory", Failure::OutOfGpuMemory),
    ("CUDA_ERROR_OUT_OF_MEMORY", Failure::OutOfGpuMemory),
    ("HIP out of memory", Failure::OutOfGpuMemory),
    ("RESOURCE_EXHAUSTED: Out of memory", Failure::OutOfGpuMemory),
    ("MemoryError", Failure::OutOfMemory),
    ("std::bad_alloc", Failure::OutOfMemory),
    ("Cannot allocate memory", Failure::OutOfMemory),
    ("No module named", Failure::MissingModule),
    ("Unable to locate a modulefile", Failure::MissingModule),
    ("module(s) are unknown", Failure::MissingModule),
    ("No space left on device", Failure::DiskFull),
    ("Disk quota exceeded", Failure::DiskFull),
    ("execve(): ", Failure::MissingCommand),
    (": command not found", Failure::MissingCommand),
    (": not found", Failure::MissingCommand),
];

const ENDINGS_OF_EXCEPTIONS: [&str; 3] = ["Error", "Exception", "Interrupt"];
/// These only say that another process has failed.
const RELAYED_EXCEPTIONS: [&str; 3] = [
    "ChildFailedError",
    "CalledProcessError",
    "ProcessRaisedException",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub failure: Failure,
    /// The one of its log that shows it.
    pub line: Option<String>,
}

/// A line that has none of these is no clue.
pub fn phrases() -> impl Iterator<Item = &'static str> {
    let phrases = SLURM_S_PHRASES.iter().chain(&PROGRAM_S_PHRASES);
    phrases
        .map(|(phrase, _)| *phrase)
        .chain(ENDINGS_OF_EXCEPTIONS)
}

impl Cause {
    /// `None` unless the job has failed. `clues` are lines of its log, in their order.
    pub fn of(job: &Job, clues: &[String]) -> Option<Self> {
        let failure = Failure::of(job)?;
        let by_slurm = last_told(clues, |line| {
            // Newer Slurm writes its time in place of its name.
            let is_slurm_s = line.contains("slurmstepd") || line.contains("error: ");
            let told = failure_in(line, &SLURM_S_PHRASES).filter(|_| is_slurm_s)?;
            // A step of its own may have had a time limit, and so may an earlier part.
            (told == failure || told == Failure::OutOfMemory).then_some(told)
        });
        let by_program = match failure {
            Failure::ExitCode(_) | Failure::Signal(_) => {
                last_told(clues, |line| told_by_program(line, job))
            }
            _ => None,
        };
        Some(by_slurm.or(by_program).unwrap_or(Self {
            failure,
            line: None,
        }))
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.failure == other.failure && self.exception() == other.exception()
    }

    pub fn in_words(&self) -> String {
        match self.exception() {
            Some(name) => format!("it raised {name}"),
            None => self.failure.in_words(),
        }
    }

    fn exception(&self) -> Option<&str> {
        exception_in(
            self.line
                .as_ref()
                .filter(|_| self.failure == Failure::Exception)?,
        )
    }
}

fn last_told(clues: &[String], tells: impl Fn(&str) -> Option<Failure>) -> Option<Cause> {
    clues.iter().rev().find_map(|line| {
        Some(Cause {
            failure: tells(line)?,
            line: Some(line.trim().to_owned()),
        })
    })
}

fn told_by_program(line: &str, job: &Job) -> Option<Failure> {
    let exception = exception_in(line).map(|_| Failure::Exception);
    match failure_in(line, &PROGRAM_S_PHRASES) {
        // A script goes on after a command that it lacks, and may fail for another cause.
        Some(Failure::MissingCommand)
            if !line.contains("execve")
                && job.exit.is_some_and(|exit| exit.code != COMMAND_NOT_FOUND) =>
        {
            exception
        }
        told => told.or(exception),
    }
}

fn failure_in(line: &str, phrases: &[(&str, Failure)]) -> Option<Failure> {
    let (_, failure) = phrases.iter().find(|(phrase, _)| line.contains(phrase))?;
    Some(*failure)
}

/// The `ValueError` of `[rank0]: ValueError: no data`. A traceback's lines of source are indented.
fn exception_in(line: &str) -> Option<&str> {
    let mut parts = line.trim_end().split(": ");
    let name = parts
        .find(|part| !part.starts_with(|letter: char| letter == '[' || letter.is_ascii_digit()))?;
    let name = name.trim_end_matches(':');
    let is_name = name
        .chars()
        .all(|letter| letter.is_alphanumeric() || "._".contains(letter));
    let name = name.rsplit('.').next()?;
    let is_exception = ENDINGS_OF_EXCEPTIONS
        .iter()
        .any(|ending| name.ends_with(ending));
    (is_name && is_exception && !RELAYED_EXCEPTIONS.contains(&name)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::slurm::job::Exit;

    #[test]
    fn the_log_s_last_word_counts_unless_slurm_has_one() {
        let gpu = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB";
        let kill = "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch";
        let relayed = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ";
        let lacking = "job: line 3: pyhton: command not found";
        for (state, code, clues, expected) in [
            ("FAILED", 1, &[gpu, relayed][..], "it ran out of GPU memory"),
            (
                "FAILED",
                1,
                &[gpu, "[rank0]: KeyError: 'x'"],
                "it raised KeyError",
            ),
            (
                "FAILED",
                1,
                &["KeyError: 1", "    raise ValueError"],
                "it raised KeyError",
            ),
            ("FAILED", 1, &[kill, "EOFError"], "it ran out of memory"),
            (
                "FAILED",
                1,
                &["numpy._ArrayMemoryError: no"],
                "it ran out of memory",
            ),
            (
                "FAILED",
                1,
                &["ModuleNotFoundError: No module named 'a'"],
                "a module is missing",
            ),
            (
                "FAILED",
                1,
                &["OSError: [Errno 122] Disk quota exceeded"],
                "the disk or the quota is full",
            ),
            ("FAILED", 127, &[lacking], "a command is missing"),
            ("FAILED", 3, &[lacking], "the script exited with status 3"),
            (
                "FAILED",
                3,
                &["Mean Squared Error: 0.3"],
                "the script exited with status 3",
            ),
            (
                "TIMEOUT",
                0,
                &["KeyboardInterrupt"],
                "it reached its time limit",
            ),
            ("CANCELLED", 0, &[gpu], "it was cancelled"),
        ] {
            let job = Job {
                exit: Some(Exit { code, signal: 0 }),
                ..Job::default().in_state(state)
            };
            let cause = Cause::of(&job, &crate::model::words::texts(clues));
            assert_eq!(cause.unwrap().in_words(), expected, "{clues:?}");
        }
    }
}
