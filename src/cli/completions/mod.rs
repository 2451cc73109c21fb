//! `ct completions`, the words that its scripts ask for, and the man pages.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, Command};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};

use crate::model::error::{Done, Error};
use crate::store::records::Records;
use crate::view;
use crate::workspace::Workspace;

const RECENT_JOBS: usize = 20;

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

pub fn print_script(args: &Args) -> Result<Done, Error> {
    let script = match args.shell {
        Shell::Bash => include_str!("ct.bash"),
        Shell::Zsh => include_str!("ct.zsh"),
        Shell::Fish => include_str!("ct.fish"),
    };
    view::print(script).map(|()| Done::default())
}

pub fn write_man_pages(command: Command, args: &ManArgs) -> Result<Done, Error> {
    clap_mangen::generate_to(command, &args.folder).map_err(anyhow::Error::from)?;
    Ok(Done::default())
}

/// Everything comes from local files: a Tab must never wait for the network.
pub fn complete(workspace: &Workspace, command: Command, args: &WordArgs) -> Result<Done, Error> {
    let project = workspace.project().ok();
    let records = project
        .as_ref()
        .and_then(|project| Records::read(project).ok());
    let mut command = command.mut_subcommands(|subcommand| {
        let name = subcommand.get_name().to_owned();
        let is_typed = args.words.iter().any(|word| *word == *name);
        subcommand.mut_args(|arg| {
            let values = if is_typed {
                values(workspace, records.as_ref(), &name, &arg, &args.words)
            } else {
                None
            };
            let Some(values) = values else { return arg };
            arg.add(ArgValueCandidates::new(move || {
                values.iter().map(CompletionCandidate::new).collect()
            }))
        })
    });
    let projects: Vec<_> = workspace.config()?.projects.keys().cloned().collect();
    let projects =
        ArgValueCandidates::new(move || projects.iter().map(CompletionCandidate::new).collect());
    command = command.mut_arg("project", |arg| arg.add(projects));
    let (folder, last) = (std::env::current_dir().ok(), args.words.len() - 1);
    let candidates =
        clap_complete::engine::complete(&mut command, args.words.clone(), last, folder.as_deref())
            .unwrap_or_default();
    let wants_options = args.words[last].to_string_lossy().starts_with('-');
    let words = candidates
        .iter()
        .filter(|candidate| !candidate.is_hide_set())
        .map(|candidate| candidate.get_value().to_string_lossy());
    words
        .filter(|word| wants_options || !word.starts_with('-'))
        .try_for_each(view::line)?;
    Ok(Done::default())
}

/// The values for an argument, by the name that its help gives it.
fn values(
    workspace: &Workspace,
    records: Option<&Records>,
    command: &str,
    arg: &Arg,
    words: &[OsString],
) -> Option<Vec<String>> {
    fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        items.into_iter().map(|item| item.to_string()).collect()
    }
    let config = workspace.config().ok()?;
    let hosts = || texts(config.clusters.iter().chain(&config.workstations));
    let targets = || {
        texts(
            records
                .iter()
                .flat_map(|records| records.file.targets.keys()),
        )
    };
    let jobs = || {
        let recent = records
            .iter()
            .flat_map(|records| records.history.all().iter().rev().take(RECENT_JOBS));
        [texts(recent.map(|sent| sent.reference())), texts(["last"])].concat()
    };
    Some(match (command, arg.get_value_names()?.first()?.as_str()) {
        ("st", "CLUSTER") => [texts(&config.clusters), texts(["all"])].concat(),
        (_, "CLUSTER") => texts(&config.clusters),
        ("sh", "HOST") => [hosts(), jobs()].concat(),
        (_, "HOST") => hosts(),
        (_, "HOST:PATH") => texts(hosts().iter().map(|host| format!("{host}:"))),
        (_, "ALIAS") => {
            texts(crate::ssh::config::hosts(&workspace.ssh_config_file, &workspace.home).ok()?)
        }
        (_, "TARGET") => [targets(), texts(["all"])].concat(),
        (_, "TARGETS") => targets(),
        ("kill", "REF") if words.iter().any(|word| word == "--all") => texts(&config.clusters),
        (_, "REF") => jobs(),
        ("seen", "PATH") => texts(
            records?
                .file
                .ledger
                .as_ref()?
                .entries()
                .map(|(_, path, _)| path)
                .collect::<std::collections::BTreeSet<_>>(),
        ),
        ("run", "FILES") => {
            let (repo, branch) = (&records?.project.repo, &records?.file.branch);
            let files = repo.sbatch_files(&repo.origin_commit(branch).ok()?).ok()?;
            let on_host = files
                .iter()
                .filter(|file| words.iter().any(|word| word == file.host.as_str()));
            let parts = if words.last()?.to_string_lossy().starts_with("slurm/") {
                1
            } else {
                3
            };
            texts(on_host.filter_map(|file| file.path.as_str().splitn(parts, '/').last()))
        }
        _ => return None,
    })
}
