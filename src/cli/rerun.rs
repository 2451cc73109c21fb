//! `ct rerun`

use itertools::Itertools;

use super::flags::{Afterwards, Answers, Overrides};
use super::{Done, sending};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Branch;
use crate::model::plan::planner;
use crate::model::plan::request::{PastJob, Request, RerunCommit, Work};
use crate::model::reference::JobRef;
use crate::monitor::Tracking;
use crate::send::{Contact, Surveyed};
use crate::ssh::fan_out::fan_out;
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
  ct rerun hpc1:4821 --latest     with the fix that you have just pushed")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, value_name = "REF")]
    references: Vec<String>,
    /// Take origin's present commit
    #[arg(long)]
    latest: bool,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    pub answers: Answers,
    /// Run even if tracked files are edited in the clone
    #[arg(long)]
    allow_dirty: bool,
    #[command(flatten)]
    pub afterwards: Afterwards,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut references = select::jobs(workspace, &args.references)?;
    // Host by host, parents before their children, and whole arrays before tasks of them.
    references.sort();
    references.dedup();
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let jobs: Vec<PastJob> = references
        .iter()
        .map(|reference| past_job(&records, reference))
        .try_collect()?;
    let branch = common_branch(&jobs, &records.file.branch)?;
    let hosts: Vec<_> = references
        .into_iter()
        .map(|reference| reference.host)
        .dedup()
        .collect();

    let mut surveyed = sending::survey(
        ui,
        workspace,
        &mut records,
        &hosts,
        Some(&branch),
        Contact::Survey,
    )?;
    let mut commit = RerunCommit::Same;
    let mut on_origin = Vec::new();
    if args.latest {
        sending::mind_local_work(
            ui,
            workspace,
            &args.answers,
            &project.repo,
            &mut surveyed.origin,
        )?;
        commit = RerunCommit::Latest;
        on_origin = project.repo.sbatch_files(&surveyed.origin.commit, ui)?;
    }
    let jobs = with_present_states(workspace, jobs, &mut surveyed)?;

    let request = Request {
        work: Work::Rerun { jobs, commit },
        options: args.overrides.options(),
        allows_dirty: args.allow_dirty,
    };
    let facts = surveyed.facts(&records, &on_origin);
    let plan = planner::plan(&request, &facts)?;
    sending::tell_of_omissions(ui, &plan);

    let errors = surveyed.errors_with(&plan);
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

/// With no rows yet.
fn past_job(records: &Records, reference: &JobRef) -> Result<PastJob> {
    let Some(submission) = records.history.find(&reference.host, reference.id.number) else {
        let message =
            format!("this project did not send {reference}, so ct does not know its script");
        let hint = "use `ct run HOST FILE`, or name the job's project with -p";
        return Err(Error::new(ErrorKind::NoJob, message).hint(hint));
    };
    Ok(PastJob {
        reference: reference.clone(),
        submission: submission.clone(),
        parents: records.history.parents(submission),
        rows: Vec::new(),
    })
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
    mut jobs: Vec<PastJob>,
    surveyed: &mut Surveyed,
) -> Result<Vec<PastJob>> {
    jobs.retain(|job| surveyed.surveys.contains_key(&job.reference.host));
    let tracking = Tracking::new(workspace)?;
    let by_host = jobs.chunk_by_mut(|a, b| a.reference.host == b.reference.host);
    for result in fan_out(by_host, |on_host| fill_in_rows(&tracking, on_host)) {
        if let Err(error) = result {
            jobs.retain(|job| !error.is_about(&job.reference.host));
            surveyed.errors.push(error);
        }
    }
    Ok(jobs)
}

fn fill_in_rows(tracking: &Tracking, on_host: &mut [PastJob]) -> Result<()> {
    let ids: Vec<_> = on_host.iter().map(|job| job.reference.id.clone()).collect();
    let lookups = tracking
        .tracker(&on_host[0].reference.host)
        .find_at_once(&ids)?;
    for (job, lookup) in on_host.iter_mut().zip(lookups) {
        job.rows = lookup.rows;
        // Under CT_SSH=echo a job is assumed to run, but one that is rerun has most likely failed.
        if tracking.workspace.is_echo() {
            job.rows = job
                .rows
                .drain(..)
                .map(|row| row.in_state("FAILED"))
                .collect();
        }
    }
    Ok(())
}
