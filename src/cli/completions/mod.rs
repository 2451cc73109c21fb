//! `ct completions`, the words that its scripts ask for, and the man pages.

mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, Command};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};

use super::Done;
use crate::model::error::Result;
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::workspace::Workspace;
use values::Values;

/// Print a script that makes your shell complete ct's words
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  eval \"$(ct completions bash)\"     in ~/.bashrc
  eval \"$(ct completions zsh)\"      in ~/.zshrc, after compinit
  ct completions fish | source      in ~/.config/fish/config.fish")]
pub struct Args {
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// Print the completions of the last word
#[derive(clap::Args)]
pub struct WordArgs {
    #[arg(last = true, required = true)]
    words: Vec<OsString>,
}

/// Write the man pages
#[derive(clap::Args)]
pub struct ManArgs {
    folder: PathBuf,
}

pub fn print_script(ui: &Ui, args: &Args) -> Result<Done> {
    let script = match args.shell {
        Shell::Bash => include_str!("ct.bash"),
        Shell::Zsh => include_str!("ct.zsh"),
        Shell::Fish => include_str!("ct.fish"),
    };
    ui.output(script.as_bytes())?;
    Ok(Done::ok())
}

pub fn write_man_pages(command: Command, args: &ManArgs) -> Result<Done> {
    clap_mangen::generate_to(command, &args.folder).map_err(anyhow::Error::from)?;
    Ok(Done::ok())
}

/// Everything comes from local files: a Tab must never wait for the network.
pub fn complete(ui: &Ui, workspace: &Workspace, command: Command, args: &WordArgs) -> Result<Done> {
    let project = workspace.project().ok();
    let records = project
        .as_ref()
        .and_then(|project| Records::read(project).ok());
    let values = Values {
        workspace,
        config: workspace.config()?,
        records: records.as_ref(),
        words: &args.words,
    };
    let mut command = command
        .mut_arg("project", |arg| offering(arg, values.projects()))
        .mut_subcommands(|subcommand| with_values(subcommand, &values));

    let last = args.words.len() - 1;
    let folder = std::env::current_dir().ok();
    let candidates =
        clap_complete::engine::complete(&mut command, args.words.clone(), last, folder.as_deref());
    let wants_options = args.words[last].to_string_lossy().starts_with('-');
    for candidate in candidates.unwrap_or_default() {
        let word = candidate.get_value().to_string_lossy();
        if !candidate.is_hide_set() && (wants_options || !word.starts_with('-')) {
            ui.line(&word)?;
        }
    }
    Ok(Done::ok())
}

/// Only the command that was typed gets values, since some take work to find.
fn with_values(subcommand: Command, values: &Values) -> Command {
    let name = subcommand.get_name().to_owned();
    if !values.is_typed(&name) {
        return subcommand;
    }
    subcommand.mut_args(|arg| match values.for_argument(&name, &arg) {
        Some(words) => offering(arg, words),
        None => arg,
    })
}

fn offering(arg: Arg, words: Vec<String>) -> Arg {
    arg.add(ArgValueCandidates::new(move || {
        words.iter().map(CompletionCandidate::new).collect()
    }))
}
