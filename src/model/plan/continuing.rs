//! `--continue N`: a timer inside the job requeues it just before its time limit. bash starts the
//! timer, through `BASH_ENV`, so the script stays as it is.

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::run::spec::JobSpec;
use crate::model::slurm::options::{recognise, words};

/// Fails if the timer would not start, or could not requeue the job.
pub(super) fn check(spec: &JobSpec, script: &str) -> Result<()> {
    let refuse = |why: &str, hint: &str| {
        let message = format!("--continue cannot work for {}: {why}", spec.path);
        Err(Error::new(ErrorKind::Sbatch, message)
            .hint(hint)
            .on(&spec.host))
    };
    if !is_plain_bash(script) {
        return refuse(
            "only plain bash starts ct's timer",
            "make #!/bin/bash its first line",
        );
    }
    let words = words(script, &spec.all_options());
    for option in words.iter().filter_map(|word| recognise(word)) {
        match option.name {
            "no-requeue" => {
                return refuse(
                    "a job continues by being requeued, and this one has --no-requeue",
                    "take that option out",
                );
            }
            "signal" => {
                return refuse(
                    "a script that ends on its --signal would end before ct's timer requeues it",
                    "take that option out, and save on SIGTERM",
                );
            }
            "export-file" => {
                return refuse("its --export-file would drop ct's timer", "use --export");
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether the job would read ct's `BASH_ENV`, and has none of its own that this would displace.
pub(super) fn can_take_hook(spec: &JobSpec, script: &str) -> bool {
    let words = words(script, &spec.all_options());
    let is_in_the_way = |word: &String| word.starts_with("--export-f") || word.contains("BASH_ENV");
    let mut names = spec.env.keys().chain(spec.defaults.env.keys());
    is_plain_bash(script) && !words.iter().any(is_in_the_way) && !names.any(is_in_the_way)
}

fn is_plain_bash(script: &str) -> bool {
    let words = interpreter_words(script);
    let is_bash = words
        .iter()
        .any(|word| word.rsplit('/').next() == Some("bash"));
    is_bash && !has_option(&words, 'p', "--posix") && !has_option(&words, 'i', "--posix")
}

/// Its login files then run before bash looks at `BASH_ENV`, and may replace it.
pub(super) fn starts_login_shell(script: &str) -> bool {
    has_option(&interpreter_words(script), 'l', "--login")
}

fn interpreter_words(script: &str) -> Vec<&str> {
    let first_line = script
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"));
    first_line.unwrap_or("").split_whitespace().collect()
}

fn has_option(words: &[&str], letter: char, long: &str) -> bool {
    let has_letter =
        |word: &str| word.starts_with('-') && !word.starts_with("--") && word.contains(letter);
    words.iter().any(|word| *word == long || has_letter(word))
}
