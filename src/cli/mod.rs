//! The command line. Each command has a file, and none imports another.

mod completions;
mod flags;
mod free;
mod get;
mod init;
mod kill;
mod log;
mod login;
mod new;
mod pull;
mod push;
mod rerun;
mod run;
mod seen;
mod sh;
mod show;
mod st;
mod sync;
mod targets;
mod tunnel;
mod wait;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, Parser, Subcommand};

use crate::model::error::{Done, Error};
use crate::view;
use crate::workspace::Workspace;

/// Send SLURM jobs to several clusters, over ssh and git
#[derive(Parser)]
#[command(
    name = "ct",
    version,
    max_term_width = 80,
    after_help = "\
Forms:
  ct init, then ct init .   choose your hosts, then set up this repository
  ct run all                start every new sbatch file on every cluster
  ct run hpc1 [FILE...]     start files on one cluster
  ct st [hpc1 gpu1]         your jobs; -w watches, -a adds ended ones
  ct st all [hpc1]          the jobs of all users
  ct log -f hpc1:4821       a job is HOST:ID, HOST ID, a number or last
  ct sh hpc1 -- nvidia-smi  one command on a host

`ct COMMAND --help` has examples. CT_SSH=echo prints the remote scripts instead
of running them."
)]
pub struct Cli {
    /// The project to use [default: the one here, else the only one]
    #[arg(short, long, global = true, value_name = "NAME", display_order = 100)]
    project: Option<String>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Run(run::Args),
    New(new::Args),
    St(st::Args),
    Free(free::Args),
    Log(log::Args),
    Kill(kill::Args),
    Sync(sync::Args),
    Push(push::Args),
    Pull(pull::Args),
    Sh(sh::Args),
    Targets(targets::Args),
    Seen(seen::Args),
    Login(login::Args),
    Show(show::Args),
    Wait(wait::Args),
    Rerun(rerun::Args),
    Get(get::Args),
    Tunnel(tunnel::Args),
    Completions(completions::Args),
    #[command(hide = true, name = "complete-word")]
    CompleteWord(completions::WordArgs),
    #[command(hide = true, name = "man-pages")]
    ManPages(completions::ManArgs),
}

impl Cli {
    /// Like `parse`, but for one of sbatch's own options clap would advise `--`, which hands it to the script.
    pub fn from_command_line() -> Self {
        Self::try_parse().unwrap_or_else(|mut error| {
            let submits = std::env::args_os().any(|word| word == "run" || word == "rerun");
            if submits && error.kind() == clap::error::ErrorKind::UnknownArgument {
                let tip =
                    "an option for sbatch goes in --sbatch=OPT, and one for your script after --";
                error.insert(
                    ContextKind::Suggested,
                    ContextValue::StyledStrs(vec![tip.into()]),
                );
            }
            error.exit()
        })
    }

    pub fn run(&self) -> Result<Done, Error> {
        let workspace = |is_dry_run| Workspace::new(self.project.clone(), is_dry_run);
        match &self.command {
            Command::Init(args) => init::run(&workspace(args.answers.dry_run)?, args),
            Command::Run(args) => run::run(&workspace(args.answers.dry_run || args.check)?, args),
            Command::New(args) => new::run(&workspace(false)?, args),
            Command::St(args) => st::run(&workspace(false)?, args),
            Command::Free(args) => free::run(&workspace(false)?, args),
            Command::Log(args) => log::run(&workspace(false)?, args),
            Command::Kill(args) => kill::run(&workspace(args.answers.dry_run)?, args),
            Command::Sync(args) => sync::run(&workspace(args.answers.dry_run)?, args),
            Command::Push(args) => push::run(&workspace(args.answers.dry_run)?, args),
            Command::Pull(args) => pull::run(&workspace(args.answers.dry_run)?),
            Command::Sh(args) => sh::run(&workspace(false)?, args),
            Command::Targets(args) => targets::run(&workspace(false)?, args),
            Command::Seen(args) => seen::run(&workspace(args.answers.dry_run)?, args),
            Command::Login(args) => login::run(&workspace(false)?, args),
            Command::Show(args) => show::run(&workspace(false)?, args),
            Command::Wait(args) => wait::run(&workspace(false)?, args),
            Command::Rerun(args) => rerun::run(&workspace(args.answers.dry_run)?, args),
            Command::Get(args) => get::run(&workspace(args.answers.dry_run)?, args),
            Command::Tunnel(args) => tunnel::run(&workspace(false)?, args),
            Command::Completions(args) => completions::print_script(args),
            Command::CompleteWord(args) => {
                completions::complete(&workspace(true)?, Self::command(), args)
            }
            Command::ManPages(args) => completions::write_man_pages(Self::command(), args),
        }
    }

    /// A script that asked for JSON gets its object even when the command fails early.
    pub fn print_empty_json(&self, errors: &[Error]) -> Result<(), Error> {
        let (is_wanted, keys): (_, &[&str]) = match &self.command {
            Command::Run(args) if args.check => (args.afterwards.json, &["jobs", "checks"]),
            Command::Run(args) => (args.afterwards.json, &["jobs"]),
            Command::Rerun(args) => (args.afterwards.json, &["jobs"]),
            Command::St(args) => (args.format.json, &["jobs"]),
            Command::Kill(args) => (args.format.json, &["jobs"]),
            Command::Show(args) => (args.format.json, &["jobs"]),
            Command::Wait(args) => (args.format.json, &["jobs"]),
            Command::New(args) => (args.format.json, &["files"]),
            Command::Seen(args) => (args.format.json, &["files"]),
            Command::Free(args) => (args.format.json, &["gpus", "partitions", "topology"]),
            Command::Sync(args) => (args.format.json, &["hosts"]),
            Command::Targets(args) => (args.format.json, &["hosts"]),
            _ => (false, &[]),
        };
        let lists: std::collections::BTreeMap<_, [(); 0]> =
            keys.iter().map(|key| (key, [])).collect();
        if is_wanted {
            view::json::print(lists, errors)
        } else {
            Ok(())
        }
    }
}
