//! `ct run`

mod all;
mod check;
mod named;

use super::flags::{Answers, Overrides};
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::plan::grid::{self, Axis, Point};
use crate::model::plan::ledger::{SbatchFile, Standing, Status};
use crate::model::plan::order::Order;
use crate::model::track::reference::JobRef;
use crate::monitor::resolve;
use crate::remote::send::Place;
use crate::send::plan::Item;
use crate::send::{Afterwards, Contact, Dispatch};
use crate::store::project_file::ProjectFile;
use crate::store::records::Records;
use crate::workspace::Workspace;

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
    branch: Option<Branch>,
    #[command(flatten)]
    pub answers: Answers,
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
enum Request {
    All(Vec<Host>),
    /// On one host, or for `--check` on any that has the files.
    Named(Vec<Host>, Vec<String>),
}

impl Args {
    fn is_all(&self) -> bool {
        self.target.as_deref() == Some("all")
    }

    fn validate(&self) -> Result<(), Error> {
        let usage =
            |message: &str, hint: &str| Err(Error::new(ErrorKind::Usage, message).hint(hint));
        match self.is_all() {
            true if !self.files.is_empty() => usage(
                "`run all` takes no files",
                "name the cluster: `ct run HOST FILE...`",
            ),
            true if self.chain || !self.each.is_empty() => usage(
                "--each and --chain need named files",
                "write `ct run HOST FILE...`",
            ),
            false if !self.targets.is_empty() => usage(
                "-t goes with `run all`",
                "write `ct run all -t a,b`, or `ct run HOST`",
            ),
            _ => grid::points(&self.each, self.files.len().max(1)).map(drop),
        }
    }

    fn request(&self, workspace: &Workspace, file: &ProjectFile) -> Result<Request, Error> {
        let hosts = file.select(&self.targets)?;
        if self.is_all() {
            return Ok(Request::All(hosts));
        }
        let words: Vec<String> = self.target.iter().chain(&self.files).cloned().collect();
        let is_cluster = |word: &String| {
            workspace
                .config()
                .is_ok_and(|config| config.clusters.iter().any(|host| host.as_str() == word))
        };
        match self.target.as_ref().map(|word| (word, file.target(word))) {
            Some((_, Ok(host))) => Ok(Request::Named(vec![host], self.files.clone())),
            Some((word, Err(error))) if is_cluster(word) => Err(error),
            _ if hosts.len() == 1 || self.check => Ok(Request::Named(hosts, words)),
            Some((word, Err(error))) => match word
                .strip_prefix("slurm/")
                .and_then(|path| path.split_once('/'))
            {
                // A whole path names its cluster.
                Some((folder, _)) => Ok(Request::Named(vec![file.target(folder)?], words)),
                None if error.hint.as_ref().is_some_and(|hint| hint.ends_with('?')) => Err(error),
                None => Err(error.hint(format!(
                    "name the cluster first, as in `ct run {} {word}`",
                    hosts[0]
                ))),
            },
            None => {
                let hosts: Vec<_> = hosts.iter().map(Host::as_str).collect();
                Err(Error::new(ErrorKind::Usage, "which cluster?").hint(format!(
                    "write `ct run all`, or name one of {}",
                    hosts.join(", ")
                )))
            }
        }
    }

    fn order(
        &self,
        file: &SbatchFile,
        code: (&Branch, &ObjectId),
        is_pinned: bool,
        env: Point,
    ) -> Order {
        Order {
            host: file.host.clone(),
            path: file.path.clone(),
            commit: code.1.clone(),
            sha256: Some(file.sha256.clone()),
            branch: Some(code.0.clone()),
            pinned: is_pinned,
            options: self.overrides.options(),
            args: self.args.clone(),
            env,
        }
    }

    fn item(
        &self,
        dispatch: &Dispatch,
        file: &SbatchFile,
        env: Point,
        after: &[JobRef],
    ) -> Result<Item, Error> {
        if let Some(parent) = after.iter().find(|parent| parent.host != file.host) {
            return Err(Error::new(
                ErrorKind::Dependency,
                format!("{} cannot wait for {parent} on another cluster", file.path),
            )
            .hint(format!(
                "run `ct wait {parent} && ct run {} ...`",
                file.host
            ))
            .on(&file.host));
        }
        let is_pinned = self.pin || dispatch.records.file.pin && !self.no_pin;
        let order = self.order(file, (&dispatch.branch, &dispatch.commit), is_pinned, env);
        let status = match dispatch.records.standing(file) {
            Ok(Standing::Seen(Status::Submitted)) => "ran before".to_owned(),
            Ok(Standing::Seen(Status::Skipped)) => "skipped before".to_owned(),
            standing => standing
                .map(|standing| standing.to_string())
                .unwrap_or_default(),
        };
        let mut item = dispatch.item(
            order,
            if is_pinned {
                Place::Pinned
            } else {
                Place::Advanced
            },
            status,
        )?;
        item.after = after.iter().map(|parent| parent.id.clone()).collect();
        Ok(item)
    }
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    args.validate()?;
    let project = workspace.project()?;
    let after = if args.after.is_empty() {
        Vec::new()
    } else {
        resolve::references(workspace, &args.after)?
    };
    let records = Records::lock(&project)?;
    let request = args.request(workspace, &records.file)?;
    let hosts = match &request {
        Request::All(hosts) => records.ledger().map(|_| hosts)?,
        Request::Named(hosts, _) => hosts,
    };
    let contact = match args.answers.yes {
        _ if args.check || args.answers.dry_run => Contact::None,
        true => Contact::SurveyThenSend,
        false => Contact::Survey,
    };
    let mut dispatch = Dispatch::begin(workspace, records, hosts, args.branch.as_ref(), contact)?;
    dispatch.mind_local_work(args.answers.are_given(workspace))?;
    let files = project.repo.sbatch_files(&dispatch.commit)?;
    match &request {
        _ if args.check => check::run(workspace, args, &dispatch, &request, &files),
        Request::All(hosts) => all::run(workspace, args, dispatch, hosts, &files, &after),
        Request::Named(hosts, names) => named::run(
            workspace,
            args,
            dispatch,
            (&hosts[0], names),
            &files,
            &after,
        ),
    }
}
