//! The command line of `ct run`, as it is typed.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::cli::flags::{Afresh, Afterwards, Answers, Limits, Overrides, PassedEnv};
use crate::model::error::Result;
use crate::model::names::{Branch, RunName};
use crate::model::plan::grid::Axis;
use crate::model::run::spec::WRAP_SCRIPT;

const CODE: &str = "Which code";
const SLURM: &str = "For Slurm";
const SWEEPS: &str = "Sweeps and long jobs";

/// Start sbatch files: all new ones, or some on one cluster
#[derive(clap::Args)]
#[command(
    after_help = "sbatch's long options work too. `ct run --help` has every flag, and examples."
)]
#[command(after_long_help = "\
sbatch's long options work too, as in --gres=gpu:2 --mem 32G.

Examples:
  ct run all                        every new file, on every cluster
  ct run hpc1                       choose from a checklist
  ct run hpc1 train eval -y         these files, even if they ran before
  ct run hpc1 train --time 2h --qos=high -- --epochs 5
  ct run hpc1 train --each LR=1e-3,1e-4 --each SEED=1,2
  ct run hpc1 train --each LR=1,2 --as lr --max 4 -- --lr {LR}
  ct run @lr --each LR=3            more points, made like those of @lr
  ct run hpc1 prepare train eval --chain --wait
  ct run hpc1 train --wip -f        your edits as they are, and their output
  ct run hpc1 --wrap 'python eval.py' --gpus=1
  ct run any train                  on the cluster that would start it first
  ct run any train --each SEED=1,2,3 --as s --spread --wait
  ct run --check train              where would it start first?")]
pub struct Args {
    /// `all`, `any`, a cluster or a run [default: the only one]
    #[arg(value_name = "TARGET")]
    pub(super) target: Option<String>,
    /// By path or by name [default: a checklist]
    #[arg(value_name = "FILES")]
    pub(super) files: Vec<String>,
    /// Arguments for the script
    #[arg(last = true, value_name = "ARGS")]
    pub(super) args: Vec<String>,
    /// Run this shell command in place of a file
    #[arg(long, value_name = "CMD", conflicts_with_all = ["args", "chain"], value_parser = NonEmptyStringValueParser::new())]
    pub(super) wrap: Option<String>,
    /// With `all` or `any`: only these clusters
    #[arg(short, long, value_name = "TARGETS", value_delimiter = ',')]
    pub(super) targets: Vec<String>,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub afterwards: Afterwards,
    /// Send nothing: ask sbatch when each file would start, or why not
    #[arg(long, conflicts_with_all = ["wait", "follow"], hide_short_help = true)]
    pub check: bool,
    #[command(flatten)]
    pub(super) afresh: Afresh,

    /// Run your files as they are, with no commit
    #[arg(long, conflicts_with_all = ["branch", "no_pin"])]
    pub(super) wip: bool,
    /// For a run's new points: origin's present commit, and not the run's own
    #[arg(long, conflicts_with = "wip", help_heading = CODE, hide_short_help = true)]
    pub(super) latest: bool,
    /// The branch to run [default: the project's]
    #[arg(long, value_name = "B", help_heading = CODE, hide_short_help = true)]
    pub branch: Option<Branch>,
    /// Run this commit, whatever is synced while the job waits
    #[arg(long, help_heading = CODE, hide_short_help = true)]
    pub(super) pin: bool,
    /// Run in the clone, and update it even under live jobs
    #[arg(long, conflicts_with = "pin", help_heading = CODE, hide_short_help = true)]
    pub(super) no_pin: bool,
    /// Run even if tracked files are edited in the clone
    #[arg(long, help_heading = CODE, hide_short_help = true)]
    pub(super) allow_dirty: bool,

    #[command(flatten, next_help_heading = SLURM)]
    pub(super) overrides: Overrides,
    #[command(flatten, next_help_heading = SLURM)]
    pub(super) passed_env: PassedEnv,
    /// Run the files in the order given, each after the one before succeeds
    #[arg(long, help_heading = SLURM, hide_short_help = true)]
    pub(super) chain: bool,
    /// Start only after this job on the same cluster succeeds
    #[arg(long, value_name = "REF", help_heading = SLURM, hide_short_help = true)]
    pub(super) after: Vec<String>,

    /// One job for each value, in the environment; repeat it for a grid
    #[arg(long, value_name = "NAME=A,B", help_heading = SWEEPS, hide_short_help = true)]
    pub(super) each: Vec<Axis>,
    /// One job for each row of a CSV file whose first row has the names
    #[arg(long, value_name = "FILE", help_heading = SWEEPS, hide_short_help = true)]
    pub(super) each_from: Option<PathBuf>,
    /// With `any`: share the points among the clusters; with --wait, keep them balanced
    #[arg(long, conflicts_with_all = ["after", "check", "follow"], help_heading = SWEEPS, hide_short_help = true)]
    pub(super) spread: bool,
    /// Call the run @NAME; its points that are live or completed are not sent again
    #[arg(long = "as", value_name = "NAME", value_parser = run_name, help_heading = SWEEPS, hide_short_help = true)]
    pub(super) name: Option<RunName>,
    #[command(flatten, next_help_heading = SWEEPS)]
    pub(super) limits: Limits,
}

impl Args {
    /// Those of the scripts, as typed.
    pub(super) fn file_names(&self) -> Vec<String> {
        match self.wrap {
            Some(_) => vec![WRAP_SCRIPT.to_owned()],
            None => self.files.clone(),
        }
    }

    pub(super) fn script_args(&self) -> &[String] {
        match &self.wrap {
            Some(command) => std::slice::from_ref(command),
            None => &self.args,
        }
    }
}

fn run_name(text: &str) -> Result<RunName> {
    text.trim_start_matches('@').parse()
}
