//! The command line. Each command has a file: it loads, calls the layers below, and shows the result.

mod completions;
mod flags;
mod free;
mod get;
mod init;
mod kill;
mod large_files;
mod log;
mod login;
mod new;
mod pull;
mod push;
mod put;
mod rerun;
mod run;
mod runs;
mod seen;
mod sending;
mod sh;
mod show;
mod slurm_habits;
mod st;
mod sync;
mod targets;
mod tunnel;
mod wait;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::error::{Error, Result};
use crate::remote::simulation::Simulation;
use crate::store::Access;
use crate::view::Ui;
use crate::view::hints::HintFlags;
use crate::view::json::EmptyList;
use crate::workspace::Workspace;

/// Send SLURM jobs to several clusters, over ssh and git
#[derive(Parser)]
#[command(
    name = "ct",
    version,
    max_term_width = 80,
    args_override_self = true,
    after_help = "\
Forms:
  ct init, then ct init .   choose your hosts, then set up this repository
  ct run all                start every new sbatch file on every cluster
  ct run hpc1 [FILE...]     start files on one cluster
  ct st [hpc1 gpu1]         your jobs; -w watches, -a adds ended ones
  ct st all [hpc1]          the jobs of all users
  ct log -f hpc1:4821       a job is HOST:ID, HOST ID, a number or last
  ct sh hpc1 -- nvidia-smi  one command on a host

`ct COMMAND --help` has examples. CT_SSH=echo prints the remote commands instead
of running them."
)]
pub struct Cli {
    /// The project [default: the one here, or the only one]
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
    Runs(runs::Args),
    Wait(wait::Args),
    Rerun(rerun::Args),
    Get(get::Args),
    Put(put::Args),
    Tunnel(tunnel::Args),
    Completions(completions::Args),
    #[command(hide = true, name = "complete-word")]
    CompleteWord(completions::WordArgs),
    #[command(hide = true, name = "man-pages")]
    ManPages(completions::ManArgs),
}

/// How a command that ran to its end went. One host's error does not stop the others.
#[derive(Default)]
pub struct Done {
    pub errors: Vec<Error>,
    /// The exit status if there are no errors.
    pub status: u8,
}

impl Done {
    pub fn ok() -> Self {
        Self::default()
    }

    pub fn with_errors(errors: Vec<Error>) -> Self {
        Self { errors, status: 0 }
    }

    /// Makes the status 1 unless `succeeded`.
    fn failing_unless(mut self, succeeded: bool) -> Self {
        if !succeeded {
            self.status = 1;
        }
        self
    }

    /// Adds a failure to print. Returning that alone would hide the command's own errors, and a
    /// closed pipe would turn them into success.
    fn after(mut self, printed: Result<()>) -> Self {
        self.errors.extend(printed.err());
        self
    }

    fn add(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.status = self.status.max(other.status);
    }
}

impl Cli {
    /// Like `try_parse_from`, with sbatch's own options.
    pub fn from_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        let mut ct = Self::command();
        let words = slurm_habits::with_sbatch_options(&ct, words)?;
        match ct.try_get_matches_from_mut(&words) {
            Ok(matches) => Self::from_arg_matches(&matches),
            Err(mut error) => {
                slurm_habits::add_advice(&mut error, &ct, &words);
                Err(error)
            }
        }
    }

    pub fn hint_flags(&self) -> HintFlags {
        let branch = match &self.command {
            Command::Run(args) => args.branch.clone(),
            Command::Sync(args) => args.branch.clone(),
            _ => None,
        };
        HintFlags {
            project: self.project.clone(),
            branch,
        }
    }

    pub fn run(&self, ui: &Arc<Ui>, simulation: Option<Arc<dyn Simulation>>) -> Result<Done> {
        let access = self.command.access();
        let workspace = &Workspace::new(self.project.clone(), access, ui.clone(), simulation)?;
        match &self.command {
            Command::Init(args) => init::run(ui, workspace, args),
            Command::Run(args) => run::run(ui, workspace, args),
            Command::New(args) => new::run(ui, workspace, args),
            Command::St(args) => st::run(ui, workspace, args),
            Command::Free(args) => free::run(ui, workspace, args),
            Command::Log(args) => log::run(ui, workspace, args),
            Command::Kill(args) => kill::run(ui, workspace, args),
            Command::Sync(args) => sync::run(ui, workspace, args),
            Command::Push(args) => push::run(ui, workspace, args),
            Command::Pull(_) => pull::run(ui, workspace),
            Command::Sh(args) => sh::run(ui, workspace, args),
            Command::Targets(args) => targets::run(ui, workspace, args),
            Command::Seen(args) => seen::run(ui, workspace, args),
            Command::Login(args) => login::run(ui, workspace, args),
            Command::Show(args) => show::run(ui, workspace, args),
            Command::Runs(args) => runs::run(ui, workspace, args),
            Command::Wait(args) => wait::run(ui, workspace, args),
            Command::Rerun(args) => rerun::run(ui, workspace, args),
            Command::Get(args) => get::run(ui, workspace, args),
            Command::Put(args) => put::run(ui, workspace, args),
            Command::Tunnel(args) => tunnel::run(ui, workspace, args),
            Command::Completions(args) => completions::print_script(ui, args),
            Command::CompleteWord(args) => {
                completions::complete(ui, workspace, Self::command(), args)
            }
            Command::ManPages(args) => completions::write_man_pages(Self::command(), args),
        }
    }

    /// A script that asked for JSON gets its object even when the command fails early.
    pub fn print_empty_json(&self, ui: &Ui, errors: &[Error]) -> Result<()> {
        let names = self.command.json_lists();
        if names.is_empty() {
            return Ok(());
        }
        let lists: BTreeMap<_, EmptyList> = names.iter().map(|name| (name, [])).collect();
        ui.json(lists, errors)
    }
}

impl Command {
    fn access(&self) -> Access {
        let only_looks = match self {
            Self::Init(args) => args.answers.dry_run,
            Self::Run(args) => args.answers.dry_run || args.check,
            Self::Kill(args) => args.answers.dry_run,
            Self::Sync(args) => args.answers.dry_run,
            Self::Push(args) => args.answers.dry_run,
            Self::Pull(args) => args.answers.dry_run,
            Self::Seen(args) => args.answers.dry_run,
            Self::Rerun(args) => args.answers.dry_run,
            Self::Get(args) => args.answers.dry_run,
            Self::Put(args) => args.answers.dry_run,
            Self::CompleteWord(_) => true,
            _ => false,
        };
        if only_looks {
            Access::ReadOnly
        } else {
            Access::ReadWrite
        }
    }

    /// The lists in the command's JSON object; none without `--json`.
    fn json_lists(&self) -> &'static [&'static str] {
        match self {
            Self::Run(args) if args.afterwards.json && args.check => &["jobs", "checks"],
            Self::Run(args) if args.afterwards.json => &["jobs"],
            Self::Rerun(args) if args.afterwards.json => &["jobs"],
            Self::St(args) if args.format.json => &["jobs"],
            Self::Kill(args) if args.format.json => &["jobs"],
            Self::Show(args) if args.format.json => &["jobs"],
            Self::Runs(args) if args.format.json => &["runs"],
            Self::Wait(args) if args.format.json => &["jobs"],
            Self::New(args) if args.format.json => &["files"],
            Self::Seen(args) if args.format.json => &["files"],
            Self::Free(args) if args.format.json => &["gpus", "partitions", "topology"],
            Self::Sync(args) if args.format.json => &["hosts"],
            Self::Targets(args) if args.format.json => &["hosts"],
            _ => &[],
        }
    }
}
