//! `ct sh`

use super::Done;
use super::flags::Overrides;
use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::model::run::values::Values;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::selector::Selector;
use crate::monitor::{Tracking, wait};
use crate::remote::interactive::{GpusOnFirstNode, Shell, framed_command, run_framed};
use crate::ssh::fan_out::fan_out;
use crate::ssh::frame;
use crate::ssh::script::Script;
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
    let shell = Shell {
        line,
        terminal: ui.terminal(),
    };
    let runner = &workspace.runner;

    let status = if let Some(selector) = job {
        let reference = select::job_of(workspace, selector)?;
        let job = wait::running_now(&Tracking::new(workspace)?, &reference)?;
        let mut gpus = None;
        if job.gpus > Some(0) && job.first_node() != job.nodes {
            gpus = runner.run(&reference.host, &GpusOnFirstNode(&job))?;
        }
        runner.attach(&reference.host, &shell.in_job(&job, gpus))?
    } else if args.alloc {
        let host = workspace.cluster(&args.place)?;
        let clone = workspace.clone_on(&host)?;
        let options = [default_options(workspace, &host, &options)?, options].concat();
        runner.attach(&host, &shell.in_allocation(clone.as_ref(), &options))?
    } else {
        let host = workspace.host(&args.place)?;
        let clone = workspace.clone_on(&host)?;
        runner.attach(&host, &shell.on_host(clone.as_ref()))?
    };
    Ok(Done {
        errors: Vec::new(),
        status,
    })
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
    if args.command.is_empty() || args.alloc {
        return Err(Error::usage("`sh all` runs one command on the login nodes")
            .hint("write `ct sh all -- COMMAND`"));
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
