//! `ct rerun`

use itertools::Itertools;

use super::flags::{Afresh, Afterwards, Answers, Overrides};
use super::{Done, sending};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host};
use crate::model::plan::planner;
use crate::model::plan::request::{PastJob, Request, Rerun, RerunCommit, Work};
use crate::model::plan::run::CommandKey;
use crate::model::reference::{self, HostIds, JobRef};
use crate::model::words::texts;
use crate::monitor::Tracking;
use crate::send::{Contact, Revision, Surveyed};
use crate::ssh::fan_out::fan_out;
use crate::store::history::History;
use crate::store::records::Records;
use crate::view::Ui;
use crate::workspace::{Workspace, select};

/// Send a job again: the same script, commit and arguments
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct rerun last --time 8h
  ct rerun hpc1:4821 --sbatch=--mem=64G
  ct rerun hpc1:4862              of an array, only the tasks that failed
  ct rerun hpc1:4821 --latest     with the fix that you have just pushed
  ct rerun hpc1:4821 --on gpu1    with gpu1's script and defaults")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, value_name = "REF")]
    references: Vec<String>,
    /// Take origin's present commit
    #[arg(long)]
    latest: bool,
    /// Send it to another cluster; a job that still waits is moved
    #[arg(long, value_name = "CLUSTER")]
    on: Option<String>,

    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    afresh: Afresh,
    /// Run even if tracked files are edited in the clone
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    pub afterwards: Afterwards,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let meant_now = select::jobs(workspace, &args.references);
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let command = sending::command(ui, &records, args.key(), meant_now, &args.afresh)?;
    // Host by host, parents before their children, and whole arrays before tasks of them.
    let references: Vec<_> = command
        .references
        .iter()
        .cloned()
        .sorted()
        .dedup()
        .collect();
    let jobs = past_jobs(&records.history, &references)?;
    let branch = common_branch(&jobs, &records.file.branch)?;
    let other_host = args.other_host(&records, &references)?;
    let hosts: Vec<_> = match &other_host {
        Some(host) => vec![host.clone()],
        None => references
            .into_iter()
            .map(|reference| reference.host)
            .dedup()
            .collect(),
    };

    let mut surveyed = sending::survey(
        ui,
        workspace,
        &mut records,
        &hosts,
        &Revision::TipOf(branch),
        Contact::Survey,
    )?;
    let mut commit = RerunCommit::Same;

    if args.latest {
        sending::mind_local_work(
            ui,
            workspace,
            &args.answers,
            &project.repo,
            &mut surveyed.origin,
        )?;
        commit = RerunCommit::Latest;
    }
    let jobs = with_present_states(workspace, args, jobs, &mut surveyed)?;

    let request = Request {
        work: Work::Rerun(Rerun {
            jobs,
            commit,
            other_host,
        }),
        command,
        starts_afresh: args.afresh.again,
        options: args.overrides.options(),
        allows_dirty: args.allow_dirty,
    };
    let facts = surveyed.facts(&records, &[]);
    let plan = planner::plan(&request, &facts)?;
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
    if !sending::confirm(ui, workspace, &args.answers, &plan, &facts)? {
        return Ok(sending::cancel(ui, &args.afterwards, errors));
    }
    sending::carry_out(ui, workspace, records, surveyed, &plan, &args.afterwards)
}

impl Args {
    fn other_host(&self, records: &Records, references: &[JobRef]) -> Result<Option<Host>> {
        let Some(name) = &self.on else {
            return Ok(None);
        };
        let host = records.file.target(name)?;
        if let Some(job) = references.iter().find(|job| job.host == host) {
            return Err(Error::usage(format!("{job} is on {host} already")).hint("leave out --on"));
        }
        Ok(Some(host))
    }

    fn key(&self) -> CommandKey {
        CommandKey::of(&[
            texts(["rerun"]),
            self.references.clone(),
            texts([self.latest]),
            texts(&self.on),
            texts(self.overrides.options()),
        ])
    }
}

/// With no rows yet.
fn past_jobs(history: &History, references: &[JobRef]) -> Result<Vec<PastJob>> {
    let mut jobs = Vec::new();
    for HostIds { host, ids } in reference::by_host(references) {
        let sent = history.find_all(&host, &ids.iter().map(|id| id.number).collect())?;
        for id in &ids {
            let reference = JobRef::new(&host, id);
            let Some(submission) = sent.get(&id.number) else {
                let message = format!(
                    "this project did not send {reference}, so ct does not know its script"
                );
                let hint = "use `ct run HOST FILE`, or name the job's project with -p";
                return Err(Error::new(ErrorKind::NoJob, message).hint(hint));
            };
            jobs.push(PastJob {
                reference,
                submission: submission.clone(),
                parents: history.parents(submission)?,
                rows: Vec::new(),
            });
        }
    }
    Ok(jobs)
}

fn common_branch(jobs: &[PastJob], default: &Branch) -> Result<Branch> {
    let mut branches = jobs
        .iter()
        .map(|job| job.submission.spec.branch.as_ref().unwrap_or(default));
    match branches.all_equal_value() {
        Ok(branch) => Ok(branch.clone()),
        Err(_) => Err(Error::usage("these jobs came from different branches")
            .hint("rerun each branch's jobs on their own")),
    }
}

/// The jobs whose hosts answer, with their rows.
fn with_present_states(
    workspace: &Workspace,
    args: &Args,
    mut jobs: Vec<PastJob>,
    surveyed: &mut Surveyed,
) -> Result<Vec<PastJob>> {
    let has_failed =
        |host: &Host| surveyed.hosts.contains(host) && !surveyed.surveys.contains_key(host);
    jobs.retain(|job| !has_failed(&job.reference.host));
    let tracking = Tracking::new(workspace)?;
    let assumed_state = if args.on.is_some() {
        "PENDING"
    } else {
        "FAILED"
    };
    let by_host = jobs.chunk_by_mut(|a, b| a.reference.host == b.reference.host);
    for result in fan_out(by_host, |on_host| {
        fill_in_rows(&tracking, on_host, assumed_state)
    }) {
        if let Err(error) = result {
            jobs.retain(|job| !error.is_about(&job.reference.host));
            surveyed.surveys.retain(|host, _| !error.is_about(host));
            surveyed.hosts.extend(
                error
                    .host
                    .clone()
                    .filter(|host| !surveyed.hosts.contains(host)),
            );
            surveyed.errors.push(error);
        }
    }
    Ok(jobs)
}

fn fill_in_rows(tracking: &Tracking, on_host: &mut [PastJob], assumed_state: &str) -> Result<()> {
    let ids: Vec<_> = on_host.iter().map(|job| job.reference.id.clone()).collect();
    let lookups = tracking
        .tracker(&on_host[0].reference.host)
        .find_at_once(&ids)?;
    for (job, lookup) in on_host.iter_mut().zip(lookups) {
        job.rows = lookup.rows;
        // Under CT_SSH=echo a job is assumed to run, but one that is rerun has most likely failed,
        // and one that moves still waits.
        if tracking.workspace.is_echo() {
            job.rows = job
                .rows
                .drain(..)
                .map(|row| row.in_state(assumed_state))
                .collect();
        }
    }
    Ok(())
}
