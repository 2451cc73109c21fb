//! `ct sh`

use super::flags::Overrides;
use crate::model::error::{Done, Error, ErrorKind};
use crate::monitor::{Tracking, resolve, wait};
use crate::remote::interactive::Session;
use crate::store::records::Records;
use crate::view;
use crate::workspace::Workspace;

/// Open a shell or run a command, on a host or a compute node
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct sh hpc1                            a shell in the project's clone
  ct sh hpc1 -- ls '$HOME' '|' wc -l    the words become one line, as with ssh
  ct sh gpu1:4821 -- nvidia-smi         inside a running job
  ct sh gpu1 --alloc --time 1h --sbatch=--gres=gpu:1")]
pub struct Args {
    /// A cluster or workstation; or a running job: HOST:ID, its number or last
    #[arg(value_name = "HOST")]
    place: String,
    /// [default: a login shell]
    #[arg(
        value_name = "CMD",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    command: Vec<String>,
    /// Ask Slurm for a compute node, which is released on exit
    #[arg(long)]
    alloc: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let is_job = args.place.contains(':')
        || args.place == "last"
        || args
            .place
            .parse::<crate::model::slurm::job_id::JobId>()
            .is_ok();
    let is_job = is_job && workspace.host(&args.place).is_err();
    let options = args.overrides.options();
    if args.alloc && is_job || !args.alloc && !options.is_empty() {
        return Err(Error::new(
            ErrorKind::Usage,
            "--time and --sbatch go with --alloc, and --alloc with a cluster",
        )
        .hint("write `ct sh HOST --alloc --time 1h`"));
    }
    let line = (!args.command.is_empty()).then(|| args.command.join(" "));
    let session = Session {
        line: line.as_deref(),
        has_terminal: view::is_all_terminal(),
    };
    let (host, script) = if is_job {
        let reference = resolve::reference(workspace, std::slice::from_ref(&args.place))?;
        let job = wait::running(&Tracking::new(workspace)?, &reference, false)?;
        (reference.host, session.in_job(&job))
    } else {
        let host = if args.alloc {
            workspace.cluster(&args.place)?
        } else {
            workspace.host(&args.place)?
        };
        let project = workspace.find_project()?;
        let records = project
            .as_ref()
            .map(|(project, _)| Records::read(project))
            .transpose()?;
        let clone = records
            .as_ref()
            .and_then(|records| records.file.clone_on(&host).ok());
        (
            host,
            if args.alloc {
                session.in_allocation(clone, &options)
            } else {
                session.on_host(clone)
            },
        )
    };
    workspace
        .ssh
        .attach(&host, &script, line.is_some())
        .map(Done::with_status)
}
