//! What Slurm's users type by habit: sbatch's own options, and the names of Slurm's commands.

use std::ffi::OsString;

use clap::Command;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::model::error::{Error, closest};
use crate::model::slurm::options::{long_names, recognise, takes_next_word};
use crate::workspace::Workspace;

const COMMANDS_WITH_OPTIONS: [&str; 3] = ["run", "rerun", "sh"];

const COUNTERPARTS: [(&str, &str); 9] = [
    ("squeue", "st"),
    ("sacct", "st -a"),
    ("scancel", "kill"),
    ("sinfo", "free"),
    ("sbatch", "run"),
    ("submit", "run"),
    ("srun", "sh HOST --alloc"),
    ("salloc", "sh HOST --alloc"),
    ("tail", "log -f"),
];

/// Flags that are ct's or sbatch's elsewhere, and not on the command that they were typed with.
const MISPLACED_FLAGS: [(&str, &str); 3] = [
    ("--test-only", "in ct that is --check"),
    (
        "--wip",
        "to send your present edits, use `ct run HOST FILE --wip`",
    ),
    ("-y", "put -y after the command"),
];

/// Writes each of sbatch's long options as a `--sbatch=`, unless ct has a flag of its name.
pub fn with_sbatch_options(
    ct: &Command,
    words: Vec<OsString>,
) -> Result<Vec<OsString>, clap::Error> {
    let mut words = words.into_iter().peekable();
    let mut rewritten = Vec::from_iter(words.next());
    let mut command = ct;
    let mut positionals = 0;
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or("");
        let takes_options = COMMANDS_WITH_OPTIONS.contains(&command.get_name());
        if !text.starts_with('-') {
            match ct
                .find_subcommand(text)
                .filter(|_| command.get_name() == ct.get_name())
            {
                Some(subcommand) => command = subcommand,
                None => positionals += 1,
            }
        }
        // The rest is the script's, or after its host that of `sh`'s command.
        if text == "--" || command.get_name() == "sh" && positionals == 2 {
            rewritten.push(word);
            break;
        }
        if command.get_name() == "run" {
            refuse_sbatch_s_letter(ct, text, words.peek())?;
        }
        if takes_value(ct, text) || takes_value(command, text) {
            rewritten.push(word);
            rewritten.extend(words.next());
        } else if takes_options && is_sbatch_s_alone(command, text) {
            let mut option = OsString::from(format!("--sbatch={text}"));
            if takes_next_word(text) {
                let lacks_value = || {
                    ct.clone()
                        .error(ErrorKind::InvalidValue, format!("{text} needs a value"))
                };
                option.push("=");
                option.push(
                    words
                        .next_if(|value| value != "--")
                        .ok_or_else(lacks_value)?,
                );
            }
            rewritten.push(option);
        } else {
            rewritten.push(word);
        }
    }
    rewritten.extend(words);
    Ok(rewritten)
}

/// Whether `word` is a flag of `command` whose value is the next word.
fn takes_value(command: &Command, word: &str) -> bool {
    let mut flags = command
        .get_arguments()
        .filter(|flag| flag.get_action().takes_values());
    flags.any(|flag| {
        flag.get_long()
            .is_some_and(|long| word == format!("--{long}"))
            || flag
                .get_short()
                .is_some_and(|letter| word == format!("-{letter}"))
    })
}

fn is_sbatch_s_alone(command: &Command, word: &str) -> bool {
    let name = word
        .split('=')
        .next()
        .and_then(|name| name.strip_prefix("--"));
    let is_own = command.get_arguments().any(|flag| flag.get_long() == name);
    !is_own && long_names().any(|long| Some(long) == name)
}

/// ct has its own `-t` and `-n`, which these values would not suit.
fn refuse_sbatch_s_letter(
    ct: &Command,
    word: &str,
    next: Option<&OsString>,
) -> Result<(), clap::Error> {
    let (word, value) = match word.split_at_checked(2) {
        Some((letter, value)) if !value.is_empty() => (letter, value),
        _ => (word, next.and_then(|value| value.to_str()).unwrap_or("")),
    };
    let is_number = value.starts_with(|letter: char| letter.is_ascii_digit())
        && value
            .chars()
            .all(|letter| letter.is_ascii_digit() || ":-".contains(letter));
    let (meaning, long) = match word {
        "-t" if is_number => ("--targets", "--time"),
        "-n" if is_number => ("--dry-run", "--ntasks"),
        _ => return Ok(()),
    };
    let message = format!("in ct, {word} means {meaning}; for sbatch's, write {long} {value}");
    Err(ct.clone().error(ErrorKind::InvalidValue, message))
}

/// For the error of a `-p` that names no project.
pub fn explain_p(workspace: &Workspace, error: Error) -> Error {
    let is_unknown = |name: &&String| {
        workspace
            .config()
            .is_ok_and(|config| !config.projects.contains_key(*name))
    };
    let Some(name) = workspace.project_name.as_ref().filter(is_unknown) else {
        return error;
    };
    let advice = format!("in ct, -p means --project; for sbatch's, write --partition {name}");
    let hints: Vec<_> = error.hint.iter().cloned().chain([advice]).collect();
    error.hint(hints.join("; "))
}

/// In place of clap's advice, which for an option is `--` and would hand it to the script.
pub fn add_advice(error: &mut clap::Error, ct: &Command, words: &[OsString]) {
    let is_typed = |name: &&str| words.iter().any(|word| word == name);
    let command = COMMANDS_WITH_OPTIONS.into_iter().find(is_typed);
    let command = command.and_then(|name| ct.find_subcommand(name));
    let advice = match (
        error.get(ContextKind::InvalidSubcommand),
        error.get(ContextKind::InvalidArg),
    ) {
        (Some(ContextValue::String(typed)), _) => counterpart_of(typed),
        (_, Some(ContextValue::String(typed))) if error.kind() == ErrorKind::UnknownArgument => {
            command.map(|command| advice_on_option(typed, command))
        }
        _ => None,
    };
    if let Some(advice) = advice {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![advice.into()]),
        );
    }
}

fn counterpart_of(typed: &str) -> Option<String> {
    let (_, own) = COUNTERPARTS.iter().find(|(other, _)| *other == typed)?;
    Some(format!("in ct that is `ct {own}`"))
}

fn advice_on_option(typed: &str, command: &Command) -> String {
    if let Some((_, advice)) = MISPLACED_FLAGS.iter().find(|(flag, _)| *flag == typed) {
        return (*advice).to_owned();
    }
    let own = command.get_arguments().filter_map(|flag| flag.get_long());
    let meant = match typed.strip_prefix("--") {
        Some(long) => closest(long, own.chain(long_names().map(|name| name as &str))),
        None => recognise(typed).map(|option| option.name),
    };
    match meant {
        Some(name) => {
            format!("did you mean --{name}? An option for your own program goes after --")
        }
        None => "an option for Slurm goes in --sbatch=OPT, and one for your own program after --"
            .to_owned(),
    }
}
