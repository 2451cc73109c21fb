//! `ct run`

mod all;
mod check;
mod files;

use itertools::Itertools;

use super::flags::{Afresh, Afterwards, Answers, Overrides};
use super::{Done, sending};
use crate::model::error::{Error, Result, closest};
use crate::model::names::{Branch, Host};
use crate::model::plan::grid::{self, Axis};
use crate::model::plan::planner;
use crate::model::plan::request::{JobSettings, NamedFiles, Pinning, Request, Work};
use crate::model::plan::run::CommandKey;
use crate::model::words::texts;
use crate::send::Contact;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::files::warn_of_folders_without_target;
use crate::workspace::{Workspace, select};
use files::FileFinder;

/// Start sbatch files: all new ones, or some on one cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct run all                        every new file, on every cluster
  ct run hpc1                       choose from a checklist
  ct run hpc1 train eval -y         these files, even if they ran before
  ct run hpc1 train --time 2h --sbatch=--qos=high -- --epochs 5
  ct run hpc1 train --each LR=1e-3,1e-4 --each SEED=1,2
  ct run hpc1 prepare train eval --chain --wait
  ct run --check train              where would it start first?")]
pub struct Args {
    /// `all`, or a cluster; may be left out if the project has only one
    #[arg(value_name = "TARGET")]
    target: Option<String>,
    /// By path or by name, with or without .sbatch [default: a checklist]
    #[arg(value_name = "FILES")]
    files: Vec<String>,
    /// Arguments for the script
    #[arg(last = true, value_name = "ARGS")]
    args: Vec<String>,
    /// With `all`: only these clusters
    #[arg(short, long, value_name = "TARGETS", value_delimiter = ',')]
    targets: Vec<String>,
    /// The branch to run [default: the project's]
    #[arg(long, value_name = "B")]
    pub branch: Option<Branch>,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    afresh: Afresh,
    /// Run even if tracked files are edited in the clone
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    overrides: Overrides,
    /// One job for each value, in the environment; repeat it for a grid
    #[arg(long, value_name = "NAME=A,B")]
    each: Vec<Axis>,
    /// Run the files in the order given, each after the one before succeeds
    #[arg(long)]
    chain: bool,
    /// Start only after this job on the same cluster succeeds
    #[arg(long, value_name = "REF")]
    after: Vec<String>,
    /// Run this commit, whatever is synced while the job waits
    #[arg(long)]
    pin: bool,
    /// Do not pin, despite `pin = true` in .ct.toml
    #[arg(long, conflicts_with = "pin")]
    no_pin: bool,
    /// Send nothing: ask sbatch when each file would start, or why not
    #[arg(long, conflicts_with_all = ["wait", "follow"])]
    pub check: bool,
    #[command(flatten)]
    pub afterwards: Afterwards,
}

/// What the positional words ask for.
struct Choice {
    /// Named files are for one host, or under `--check` for any that has them.
    hosts: Vec<Host>,
    files: Files,
}

enum Files {
    /// `ct run all`
    New,
    /// `ct run HOST`
    Unnamed,
    Named(Vec<String>),
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    args.validate()?;
    let project = workspace.project()?;
    let after = select::jobs(workspace, &args.after)?;
    let mut records = Records::lock(&project)?;
    let choice = args.choice(workspace, &records)?;

    let mut surveyed = sending::survey(
        ui,
        workspace,
        &mut records,
        &choice.hosts,
        args.branch.as_ref(),
        args.contact(),
    )?;
    sending::mind_local_work(
        ui,
        workspace,
        &args.answers,
        &project.repo,
        &mut surveyed.origin,
    )?;
    let on_origin = records.sbatch_files(&surveyed.origin.commit)?;
    let facts = surveyed.facts(&records, &on_origin);
    let finder = FileFinder {
        records: &records,
        facts: &facts,
        hosts: &choice.hosts,
    };
    if args.check {
        return check::run(ui, workspace, args, &finder, &choice.files);
    }

    let Some(work) = work_for(ui, workspace, args, &finder, &choice)? else {
        return Ok(sending::cancel(ui, &args.afterwards, surveyed.errors));
    };
    let request = Request {
        command: sending::command(ui, &records, args.key(&work), Ok(after), &args.afresh)?,
        starts_afresh: args.afresh.again,
        work,
        options: args.overrides.options(),
        allows_dirty: args.allow_dirty,
    };
    let mut plan = planner::plan(&request, &facts)?;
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
    sending::carry_out(ui, workspace, records, surveyed, &plan, &args.afterwards)
}

/// `None` if the user ticks no file.
fn work_for(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    finder: &FileFinder,
    choice: &Choice,
) -> Result<Option<Work>> {
    let settings = args.job_settings();
    let files = match &choice.files {
        Files::New => {
            warn_of_folders_without_target(ui, finder.facts.files, finder.records);
            let hosts = choice.hosts.clone();
            return Ok(Some(Work::NewFiles { hosts, settings }));
        }
        // A chain may come back to a file.
        Files::Named(names) if args.chain => finder.named(names)?,
        Files::Named(names) => finder.named_once(names)?,
        Files::Unnamed if args.answers.dry_run => finder.all_or_error()?,
        Files::Unnamed => match finder.ticked(ui, workspace)? {
            Some(files) => files,
            None => return Ok(None),
        },
    };
    Ok(Some(Work::NamedFiles(NamedFiles {
        points: grid::points(&args.each, files.len())?,
        files,
        is_chain: args.chain,
        settings,
    })))
}

impl Files {
    fn of(names: Vec<String>) -> Self {
        if names.is_empty() {
            Self::Unnamed
        } else {
            Self::Named(names)
        }
    }
}

impl Args {
    fn is_all(&self) -> bool {
        self.target.as_deref() == Some("all")
    }

    fn validate(&self) -> Result<()> {
        if self.is_all() && !self.files.is_empty() {
            return Err(Error::usage("`run all` takes no files")
                .hint("name the cluster: `ct run HOST FILE...`"));
        }
        if self.is_all() && (self.chain || !self.each.is_empty()) {
            return Err(Error::usage("--each and --chain need named files")
                .hint("write `ct run HOST FILE...`"));
        }
        if !self.is_all() && !self.targets.is_empty() {
            return Err(Error::usage("-t goes with `run all`")
                .hint("write `ct run all -t a,b`, or `ct run HOST`"));
        }
        grid::check(&self.each, self.files.len().max(1))
    }

    fn key(&self, work: &Work) -> CommandKey {
        let Work::NamedFiles(named) = work else {
            return CommandKey::of(&[texts(["run", "all"]), self.after.clone()]);
        };
        CommandKey::of(&[
            texts(["run"]),
            texts(named.files.iter().map(|file| &file.key.path)),
            texts(&self.branch),
            texts(&self.each),
            texts([self.chain]),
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
        } else if self.answers.yes {
            Contact::SurveyThenSend
        } else {
            Contact::Survey
        }
    }

    fn choice(&self, workspace: &Workspace, records: &Records) -> Result<Choice> {
        let targets = records.file.select(&self.targets)?;
        if self.is_all() {
            records.require_ledger()?;
            return Ok(Choice {
                hosts: targets,
                files: Files::New,
            });
        }
        let words: Vec<String> = self.target.iter().chain(&self.files).cloned().collect();
        if let Some(first) = words.first()
            && names_a_host(workspace, first, &targets)?
        {
            let host = records.file.target(first)?;
            return Ok(Choice {
                hosts: vec![host],
                files: Files::of(self.files.clone()),
            });
        }
        let hosts = if targets.len() == 1 || self.check {
            targets
        } else {
            vec![host_of_file(words.first(), records, &targets)?]
        };
        Ok(Choice {
            hosts,
            files: Files::of(words),
        })
    }
}

fn names_a_host(workspace: &Workspace, word: &str, targets: &[Host]) -> Result<bool> {
    let mut hosts = targets.iter().chain(&workspace.config()?.clusters);
    Ok(hosts.any(|host| host.as_str() == word))
}

/// Among several targets, only a whole path names its cluster.
fn host_of_file(word: Option<&String>, records: &Records, targets: &[Host]) -> Result<Host> {
    let Some(word) = word else {
        let hint = format!(
            "write `ct run all`, or name one of {}",
            targets.iter().join(", ")
        );
        return Err(Error::usage("which cluster?").hint(hint));
    };
    if let Some((folder, _)) = word
        .strip_prefix("slurm/")
        .and_then(|path| path.split_once('/'))
    {
        return records.file.target(folder);
    }
    let is_slip_for_host = closest(word, targets.iter().map(Host::as_str)).is_some();
    match records.file.target(word) {
        Err(error) if !is_slip_for_host => Err(error.hint(format!(
            "name one of {} first: `ct run CLUSTER FILE`",
            targets.iter().join(", ")
        ))),
        other => other,
    }
}
