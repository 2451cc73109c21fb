//! `ct sh`

use super::Done;
use super::flags::Overrides;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::facts::Origin;
use crate::model::run::values::Values;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::selector::Selector;
use crate::monitor::{Tracking, wait};
use crate::remote::interactive::{GpusOnFirstNode, Shell, framed_command, run_framed};
use crate::ssh::fan_out::fan_out;
use crate::ssh::script::Script;
use crate::ssh::{SSH_FAILED, Terminal, frame};
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::marked::MarkedLines;
use crate::workspace::{Workspace, select};

/// salloc would refuse these.
const SBATCH_ONLY: [&str; 11] = [
    "array",
    "batch",
    "error",
    "export",
    "export-file",
    "input",
    "kill-on-invalid-dep",
    "no-requeue",
    "open-mode",
    "output",
    "requeue",
];

/// Open a shell or run a command, on a host or a compute node
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct sh hpc1                            a shell in the project's clone
  ct sh hpc1 -- ls '$HOME' '|' wc -l    the words become one line, as with ssh
  ct sh all -- df -h .                  on every target at once
  ct sh gpu1:4821 -- nvidia-smi         inside a running job
  ct sh gpu1 --alloc --time 1h --gres=gpu:1")]
pub struct Args {
    /// A cluster, a workstation or `all`; or a running job: HOST:ID, its number or last
    #[arg(value_name = "HOST")]
    place: String,
    /// [default: a login shell]
    #[arg(value_name = "CMD", trailing_var_arg = true)]
    command: Vec<String>,
    /// Ask Slurm for a compute node, which is released on exit
    #[arg(long)]
    alloc: bool,
    /// Give the command a terminal, as `ssh -t` does
    #[arg(long)]
    tty: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let job = job_selector(workspace, &args.place)?;
    let options = args.overrides.options();
    if args.alloc && job.is_some() || !args.alloc && !options.is_empty() {
        let error = Error::usage("options for Slurm go with --alloc, and --alloc with a cluster");
        return Err(error.hint("write `ct sh HOST --alloc --time 1h`"));
    }
    if args.place == "all" && workspace.host("all").is_err() {
        return run_on_all(ui, workspace, args);
    }
    let line = if args.command.is_empty() {
        None
    } else {
        Some(args.command.join(" "))
    };
    let mut terminal = ui.terminal();
    if terminal == Terminal::Whole && line.is_some() && !args.tty {
        terminal = Terminal::ForQuestions;
    }
    let shell = Shell { line, terminal };
    let runner = &workspace.runner;

    let (host, session) = if let Some(selector) = job {
        let reference = select::job_of(workspace, selector)?;
        let job = wait::running_now(&Tracking::new(workspace)?, &reference)?;
        let mut gpus = None;
        if job.gpus > Some(0) && job.first_node() != job.nodes {
            gpus = runner.run(&reference.host, &GpusOnFirstNode(&job))?;
        }
        (reference.host, shell.in_job(&job, gpus))
    } else if args.alloc {
        let host = workspace.cluster(&args.place)?;
        let clone = workspace.clone_on(&host)?;
        let options = [default_options(workspace, &host, &options)?, options].concat();
        let origin = last_known_origin(workspace).filter(|_| clone.is_some());
        let session = shell.in_allocation(clone.as_ref(), origin.as_ref(), &options);
        (host, session)
    } else {
        let host = workspace.host(&args.place)?;
        let clone = workspace.clone_on(&host)?;
        (host, shell.on_host(clone.as_ref()))
    };
    let status = match runner.attach(&host, &session) {
        Ok(status) => status,
        Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
        // As with ssh, since 1 may be the command's own status.
        Err(error) => {
            ui.error(&error);
            SSH_FAILED
        }
    };
    Ok(Done {
        errors: Vec::new(),
        status,
    })
}

fn last_known_origin(workspace: &Workspace) -> Option<Origin> {
    let project = workspace.find_project().ok()??.project;
    let branch = Records::settings_of(&project).ok()?.branch;
    project.repo.origin(&branch).ok()
}

/// Those of the target's that `typed` leaves standing.
fn default_options(
    workspace: &Workspace,
    host: &Host,
    typed: &[SbatchOption],
) -> Result<Vec<SbatchOption>> {
    let Some(found) = workspace.find_project()? else {
        return Ok(Vec::new());
    };
    let targets = Records::settings_of(&found.project)?.targets;
    let defaults = targets
        .get(host)
        .map(|target| target.defaults_for("", typed, &Values::new()));
    let mut options = defaults.unwrap_or_default().options;
    options.retain(|option| !SBATCH_ONLY.contains(&option.name()));
    Ok(options)
}

/// On the project's targets, or outside a project on every cluster.
fn run_on_all(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    if args.command.is_empty() || args.alloc || args.tty {
        return Err(
            Error::usage("`sh all` runs one command on the login nodes, with no terminal")
                .hint("write `ct sh all -- COMMAND`"),
        );
    }
    let mut places = Vec::new();
    match workspace.find_project()? {
        Some(found) => places.extend(
            Records::settings_of(&found.project)?
                .targets
                .into_iter()
                .map(|(host, target)| (host, Some(target.path))),
        ),
        None => places.extend(
            workspace
                .clusters(&[])?
                .into_iter()
                .map(|host| (host, None)),
        ),
    }
    let line = args.command.join(" ");
    let results = fan_out(&places, |(host, folder)| {
        run_marked(ui, workspace, host, &framed_command(&line, folder.as_ref()))
    });
    Ok(Done::with_errors(
        results.into_iter().filter_map(Result::err).collect(),
    ))
}

fn run_marked(ui: &Ui, workspace: &Workspace, host: &Host, script: &Script) -> Result<()> {
    let mut lines = MarkedLines::new(ui, host, frame::separator());
    let ended = run_framed(&workspace.runner, host, script, |data| lines.add(data));
    lines.finish().and(ended)
}

/// `None` if the word is meant as a host. One that is called `last` or `7` keeps its name.
fn job_selector(workspace: &Workspace, word: &str) -> Result<Option<Selector>> {
    match word.parse()? {
        Selector::Host(_) => Ok(None),
        _ if workspace.host(word).is_ok() => Ok(None),
        job => Ok(Some(job)),
    }
}
