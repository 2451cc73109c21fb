//! `ct run`

mod all;
mod any;
mod check;
mod choice;
mod files;

use std::fs;
use std::path::PathBuf;

use self::choice::{Choice, Files};

use super::flags::{Afresh, Afterwards, Answers, Limits, Overrides};
use super::{Done, large_files, sending};
use crate::model::error::{Error, Result};
use crate::model::names::{Branch, RunName};
use crate::model::plan::facts::Origin;
use crate::model::plan::grid::{self, Axis, Point};
use crate::model::plan::request::{JobSettings, NamedFiles, Pinning, Request, Work};
use crate::model::plan::run::CommandKey;
use crate::model::plan::{planner, points_file};
use crate::model::words::{first_of, texts};
use crate::monitor::Tracking;
use crate::monitor::experiment::{self, Logs};
use crate::send::{Contact, Revision};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::files::warn_of_what_is_left_out;
use crate::workspace::{Workspace, select};
use files::FileFinder;

const CODE: &str = "Which code";
const SLURM: &str = "For Slurm";
const SWEEPS: &str = "Sweeps and long jobs";

/// Start sbatch files: all new ones, or some on one cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct run all                        every new file, on every cluster
  ct run hpc1                       choose from a checklist
  ct run hpc1 train eval -y         these files, even if they ran before
  ct run hpc1 train --time 2h --sbatch=--qos=high -- --epochs 5
  ct run hpc1 train --each LR=1e-3,1e-4 --each SEED=1,2
  ct run hpc1 train --each LR=1,2 --as lr --max 4 -- --lr {LR}
  ct run hpc1 prepare train eval --chain --wait
  ct run hpc1 train --wip -f        your edits as they are, and their output
  ct run any train                  on the cluster that would start it first
  ct run --check train              where would it start first?")]
pub struct Args {
    /// `all`, `any` or a cluster; may be left out if the project has only one
    #[arg(value_name = "TARGET")]
    target: Option<String>,
    /// By path or by name, with or without its extension [default: a checklist]
    #[arg(value_name = "FILES")]
    files: Vec<String>,
    /// Arguments for the script
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
    /// With `all` or `any`: only these clusters
    #[arg(short, long, value_name = "TARGETS", value_delimiter = ',')]
    targets: Vec<String>,
    #[command(flatten)]
    pub answers: Answers,
    /// Send nothing: ask sbatch when each file would start, or why not
    #[arg(long, conflicts_with_all = ["wait", "follow"])]
    pub check: bool,
    #[command(flatten)]
    afresh: Afresh,

    /// Run the work tree as it is, with no commit and no push
    #[arg(long, conflicts_with_all = ["branch", "no_pin"], help_heading = CODE)]
    wip: bool,
    /// The branch to run [default: the project's]
    #[arg(long, value_name = "B", help_heading = CODE)]
    pub branch: Option<Branch>,
    /// Run this commit, whatever is synced while the job waits
    #[arg(long, help_heading = CODE)]
    pin: bool,
    /// Do not pin, despite `pin = true` in .ct.toml
    #[arg(long, conflicts_with = "pin", help_heading = CODE)]
    no_pin: bool,
    /// Run even if tracked files are edited in the clone
    #[arg(long, help_heading = CODE)]
    allow_dirty: bool,

    #[command(flatten, next_help_heading = SLURM)]
    overrides: Overrides,
    /// Run the files in the order given, each after the one before succeeds
    #[arg(long, help_heading = SLURM)]
    chain: bool,
    /// Start only after this job on the same cluster succeeds
    #[arg(long, value_name = "REF", help_heading = SLURM)]
    after: Vec<String>,

    /// One job for each value, in the environment; repeat it for a grid
    #[arg(long, value_name = "NAME=A,B", help_heading = SWEEPS)]
    each: Vec<Axis>,
    /// One job for each row of a CSV file whose first row has the names
    #[arg(long, value_name = "FILE", help_heading = SWEEPS)]
    each_from: Option<PathBuf>,
    /// Call the run @NAME; its points that are live or completed are not sent again
    #[arg(long = "as", value_name = "NAME", value_parser = run_name, help_heading = SWEEPS)]
    name: Option<RunName>,
    #[command(flatten, next_help_heading = SWEEPS)]
    limits: Limits,

    #[command(flatten, next_help_heading = "Afterwards")]
    pub afterwards: Afterwards,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    args.validate()?;
    // Once, since it may be a pipe.
    let listed = args.listed_points()?;
    let project = workspace.project()?;
    let after = select::jobs(workspace, &args.after);
    let mut records = Records::lock(&project)?;
    let mut choice = Choice::of(
        args,
        after.as_deref().unwrap_or_default(),
        workspace,
        &records,
    )?;
    let mut revision = revision(ui, workspace, args, &records)?;
    if choice.is_any && !args.check {
        let chosen = any::choose(
            ui,
            workspace,
            args,
            &mut records,
            &choice,
            &listed,
            &revision,
        )?;
        choice.hosts = vec![chosen.host];
        revision = Revision::Known(chosen.origin);
    }

    let mut surveyed = sending::survey(
        ui,
        workspace,
        &mut records,
        &choice.hosts,
        &revision,
        args.contact(),
    )?;
    if !matches!(revision, Revision::Known(_)) {
        warn_about_unpushed_work(ui, workspace, args, &records, &mut surveyed.origin)?;
    }
    let on_origin = records.sbatch_files(&surveyed.origin.commit)?;
    let facts = surveyed.facts(&records, &on_origin);
    let finder = FileFinder {
        records: &records,
        facts: &facts,
        hosts: &choice.hosts,
    };
    if args.check {
        return check::run(ui, workspace, args, &finder, &choice.files, &listed);
    }

    let Some(work) = work_for(ui, workspace, args, &finder, &choice, &listed)? else {
        return Ok(sending::cancel(ui, &args.afterwards, surveyed.errors));
    };
    let mut experiment = sending::experiment(&records, args.name.as_ref(), &args.limits)?;
    let mut unseen = Vec::new();
    if !experiment.points.is_empty() && !args.afresh.again {
        unseen =
            experiment::look(&Tracking::new(workspace)?, &mut experiment, Logs::NotWanted).errors;
    }
    let request = Request {
        experiment,
        continues: args.limits.continues,
        command: sending::command(
            ui,
            &records,
            if choice.is_any {
                args.key_of_any()
            } else {
                args.key(&work)
            },
            after,
            &args.afresh,
        )?,
        starts_afresh: args.afresh.again,
        work,
        options: args.overrides.options(),
        allows_dirty: args.allow_dirty,
    };
    let mut plan = planner::plan(&request, &facts)?;
    plan.errors.extend(unseen);
    let errors = surveyed.errors_with(&plan);
    sending::tell_of_omissions(ui, &plan, &errors);
    if args.answers.dry_run {
        return Ok(sending::show_only(
            ui,
            &plan,
            &facts,
            &args.afterwards,
            errors,
        ));
    }
    let is_agreed = match choice.files {
        Files::New => all::confirm(ui, workspace, &args.answers, &mut plan, &facts, &errors)?,
        _ => sending::confirm(ui, workspace, &args.answers, &plan, &facts)?,
    };
    if !is_agreed {
        return Ok(sending::cancel(ui, &args.afterwards, errors));
    }
    sending::submit_plan(ui, workspace, records, surveyed, &plan, &args.afterwards)
}

fn revision(ui: &Ui, workspace: &Workspace, args: &Args, records: &Records) -> Result<Revision> {
    let branch = args.branch.as_ref().unwrap_or(&records.file.branch).clone();
    if !args.wip {
        return Ok(Revision::TipOf(branch));
    }
    let large = records.project.repo.git.large_changes()?;
    large_files::confirm(ui, workspace, &args.answers, &large, "send")?;
    Ok(Revision::WorkTree(branch))
}

/// Says what the clusters will not see, or under `--wip` which files they see for the first time.
fn warn_about_unpushed_work(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    records: &Records,
    origin: &mut Origin,
) -> Result<()> {
    let repo = &records.project.repo;
    if !args.wip {
        return sending::warn_about_unpushed_work(ui, workspace, &args.answers, repo, origin);
    }
    let added = repo.git.files_added_by(&origin.commit)?;
    if !added.is_empty() {
        ui.note(&format!("new in the snapshot: {}", first_of(20, added)));
    }
    Ok(())
}

/// `None` if the user selects no file.
fn work_for(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    finder: &FileFinder,
    choice: &Choice,
    listed: &[Point],
) -> Result<Option<Work>> {
    let settings = args.job_settings();
    let files = match &choice.files {
        Files::New => {
            warn_of_what_is_left_out(
                ui,
                finder.facts.files,
                finder.records,
                &finder.facts.origin.commit,
            )?;
            let hosts = choice.hosts.clone();
            return Ok(Some(Work::NewFiles { hosts, settings }));
        }
        // A chain may come back to a file.
        Files::Named(names) if args.chain => finder.named(names)?,
        Files::Named(names) => finder.named_once(names)?,
        Files::Unnamed if args.answers.dry_run => finder.all_or_error()?,
        Files::Unnamed => match finder.selected(ui, workspace)? {
            Some(files) => files,
            None => return Ok(None),
        },
    };
    Ok(Some(Work::NamedFiles(NamedFiles {
        points: grid::points(&args.each, listed, files.len())?,
        files,
        is_chain: args.chain,
        settings,
    })))
}

fn run_name(text: &str) -> Result<RunName> {
    text.trim_start_matches('@').parse()
}

impl Args {
    fn is_all(&self) -> bool {
        self.target.as_deref() == Some("all")
    }

    fn has_points(&self) -> bool {
        !self.each.is_empty() || self.each_from.is_some()
    }

    fn listed_points(&self) -> Result<Vec<Point>> {
        let Some(path) = &self.each_from else {
            return Ok(Vec::new());
        };
        let in_file = |error: Error| error.prefixed(&format!("{}: ", path.display()));
        let text =
            fs::read_to_string(path).map_err(|cause| {
                in_file(Error::usage(cause.to_string()).hint(
                    "it must be a CSV file in UTF-8; a spreadsheet saves one as \"CSV UTF-8\"",
                ))
            })?;
        points_file::parse(&text).map_err(in_file)
    }

    fn validate(&self) -> Result<()> {
        if self.is_all() && !self.files.is_empty() {
            return Err(Error::usage("`run all` takes no files")
                .hint("name the cluster: `ct run HOST FILE...`"));
        }
        if self.is_all() && (self.chain || self.has_points()) {
            return Err(Error::usage("--each and --chain need named files")
                .hint("write `ct run HOST FILE...`"));
        }

        grid::check(&self.each, &[], self.files.len().max(1))
    }

    fn key(&self, work: &Work) -> CommandKey {
        match work {
            Work::NamedFiles(named) => self.key_with(texts(
                named
                    .files
                    .iter()
                    .map(|file| format!("{} {}", file.key.host, file.key.path)),
            )),
            _ if self.wip => self.key_with(texts(["all"])),
            _ => CommandKey::of(&[texts(["run", "all"]), self.after.clone()]),
        }
    }

    /// The same whichever host is chosen.
    fn key_of_any(&self) -> CommandKey {
        self.key_with([&texts(["any"]), &self.files[..]].concat())
    }

    fn key_with(&self, files: Vec<String>) -> CommandKey {
        CommandKey::of(&[
            texts(["run"]),
            files,
            texts(&self.branch),
            texts(&self.each),
            texts(self.each_from.iter().map(|path| path.display())),
            texts(&self.name),
            texts([self.chain, self.wip]),
            texts(self.overrides.options()),
            self.after.clone(),
            self.args.clone(),
        ])
    }

    fn job_settings(&self) -> JobSettings {
        let pinning = if self.pin {
            Pinning::Always
        } else if self.no_pin {
            Pinning::Never
        } else {
            Pinning::AsConfigured
        };
        JobSettings {
            args: self.args.clone(),
            pinning,
        }
    }

    fn contact(&self) -> Contact {
        if self.check || self.answers.dry_run {
            Contact::Assume
        } else {
            Contact::Survey
        }
    }
}
