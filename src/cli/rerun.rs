//! `ct rerun`

use itertools::Itertools;

use super::flags::{Afresh, Afterwards, Answers, Limits, Overrides};
use super::{Done, sending};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Branch, Host};
use crate::model::plan::experiment::Experiment;
use crate::model::plan::planner;
use crate::model::plan::request::{PastJob, Request, Rerun, RerunCommit, Retries, Work};
use crate::model::plan::run::{Command, CommandKey};
use crate::model::plan::spec::JobSpec;
use crate::model::reference::{self, HostIds, JobRef};
use crate::model::slurm::job::{Job, State};
use crate::model::track::describe::tally;
use crate::model::track::selector::Selector;
use crate::model::words::texts;
use crate::monitor::Tracking;
use crate::monitor::experiment::{self, Logs};
use crate::send::{Contact, Revision, Surveyed};
use crate::sink::Sink;
use crate::ssh::fan_out::fan_out;
use crate::store::experiments::Experiments;
use crate::store::history::History;
use crate::store::records::Records;
use crate::view::Ui;
use crate::workspace::Workspace;
use crate::workspace::select::{self, Selection};

/// Send a job again: the same script, commit and arguments
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct rerun last --time 8h
  ct rerun hpc1:4821 --sbatch=--mem=64G
  ct rerun hpc1:4862              of an array, only the tasks that failed
  ct rerun @lr                    the points that failed or were never sent
  ct rerun hpc1:4821 --latest     with the fix that you have just pushed
  ct rerun hpc1:4821 --on gpu1    with gpu1's script and defaults")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last
    #[arg(required = true, value_name = "REF")]
    references: Vec<String>,
    /// Arguments for the script, in place of the old ones
    #[arg(last = true, value_name = "ARGS")]
    args: Option<Vec<String>>,

    /// Start only after this job or run on the same cluster succeeds
    #[arg(long, value_name = "REF")]
    after: Vec<String>,

    /// Take origin's present commit
    #[arg(long)]
    latest: bool,
    /// Send it to another cluster; a job that still waits is moved
    #[arg(long, value_name = "CLUSTER")]
    on: Option<String>,

    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    limits: Limits,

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
    let selection = Selection::of(workspace, &args.references);
    let after = select::jobs(workspace, &args.after)?;
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let subject = Subject::of(ui, args, &records, selection)?;
    let branch = common_branch(&subject.specs(), &records.file.branch)?;
    let other_host = args.other_host(&records, &subject.command.references)?;
    let hosts: Vec<_> = match &other_host {
        Some(host) => vec![host.clone()],
        None => subject
            .specs()
            .iter()
            .map(|spec| spec.host.clone())
            .sorted()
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
        sending::warn_about_unpushed_work(
            ui,
            workspace,
            &args.answers,
            &project.repo,
            &mut surveyed.origin,
        )?;
        commit = RerunCommit::Latest;
    }
    let experiment = subject.experiment(workspace, args, &records, &mut surveyed)?;
    let retries = match subject.whole_run {
        Some(_) if subject.is_resumed => Retries::DuePoints(
            experiment
                .due_points()
                .map(|point| point.id.clone())
                .collect(),
        ),
        Some(_) => Retries::Points,
        None => Retries::Jobs(with_present_states(
            workspace,
            args,
            subject.jobs,
            &mut surveyed,
        )?),
    };
    let is_of_points = matches!(retries, Retries::Points);
    let request = Request {
        // The run itself says what is left of it.
        starts_afresh: args.afresh.again || !matches!(retries, Retries::Jobs(_)),
        work: Work::Rerun(Rerun {
            retries,
            commit,
            other_host,
            args: args.args.clone(),
            after,
        }),
        command: subject.command,
        experiment,
        options: args.overrides.options(),
        continues: args.limits.continues,
        allows_dirty: args.allow_dirty,
    };

    let facts = surveyed.facts(&records, &[]);
    let plan = planner::plan(&request, &facts)?;
    let errors = surveyed.errors_with(&plan);
    sending::tell_of_omissions(ui, &plan, &errors);
    if is_of_points && plan.run.steps.is_empty() && errors.is_empty() {
        return Err(nothing_to_rerun(&plan.experiment));
    }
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
    sending::submit_plan(ui, workspace, records, surveyed, &plan, &args.afterwards)
}

/// What the references stand for: some jobs, or one whole run.
struct Subject {
    command: Command,
    jobs: Vec<PastJob>,
    whole_run: Option<Experiment>,
    /// The same command was interrupted.
    is_resumed: bool,
}

impl Subject {
    fn of(ui: &Ui, args: &Args, records: &Records, selection: Result<Selection>) -> Result<Self> {
        let interrupted = args.afresh.interrupted_run(records, &args.key());
        let is_resumed = interrupted.is_some();
        if !args.references.iter().any(|word| {
            word.parse()
                .is_ok_and(|selector: Selector| selector.is_run())
        }) {
            let command = sending::command(
                ui,
                records,
                args.key(),
                selection.map(|selection| selection.jobs),
                &args.afresh,
            )?;
            // Host by host, parents before their children, and whole arrays before tasks of them.
            let references: Vec<_> = command
                .references
                .iter()
                .cloned()
                .sorted()
                .dedup()
                .collect();
            return Ok(Self {
                jobs: past_jobs(&records.history, &references)?,
                command,
                whole_run: None,
                is_resumed,
            });
        }
        if args.references.len() > 1 {
            return Err(Error::usage("a run cannot be rerun together with others")
                .hint("rerun it on its own"));
        }
        let mut whole_run = selection?.experiments.pop();
        if let Some(id) = interrupted.and_then(|run| run.experiment.as_ref()) {
            ui.note("this command was interrupted, and sends only the rest; --again also sends what has failed since");
            whole_run = Experiments::of(records.project).load(id)?.or(whole_run);
        }
        Ok(Self {
            command: Command {
                key: args.key(),
                references: Vec::new(),
            },
            jobs: Vec::new(),
            whole_run,
            is_resumed,
        })
    }

    fn specs(&self) -> Vec<&JobSpec> {
        let points = self
            .whole_run
            .iter()
            .flat_map(|experiment| &experiment.points);
        let of_points = points.flat_map(|point| point.spec().into_iter().chain(&point.due));
        of_points
            .chain(self.jobs.iter().map(|job| &job.submission.spec))
            .collect()
    }

    /// What the new jobs become tries in. A job of a named run stays in it.
    fn experiment(
        &self,
        workspace: &Workspace,
        args: &Args,
        records: &Records,
        surveyed: &mut Surveyed,
    ) -> Result<Experiment> {
        let Some(before_survey) = &self.whole_run else {
            let names = self
                .jobs
                .iter()
                .map(|job| job.submission.spec.run_name.as_ref());
            let name = names.dedup().exactly_one().map_err(|_| {
                Error::usage("these jobs are of different named runs")
                    .hint("rerun each run's jobs on their own")
            })?;
            return sending::experiment(records, name, &args.limits);
        };
        let mut experiment = Experiments::of(records.project)
            .load(&before_survey.id)?
            .unwrap_or_else(|| before_survey.clone());
        experiment.max = args.limits.max.or(experiment.max);
        surveyed.errors.extend(
            experiment::look(&Tracking::new(workspace)?, &mut experiment, Logs::NotWanted).errors,
        );
        for point in &mut experiment.points {
            assume_state(workspace, args, &mut point.rows);
        }
        Ok(experiment)
    }
}

fn nothing_to_rerun(experiment: &Experiment) -> Error {
    let rows: Vec<_> = experiment
        .points
        .iter()
        .flat_map(|point| point.rows.clone())
        .collect();
    let message = format!(
        "no point of {} is known to have failed ({})",
        experiment.id,
        tally(&rows)
    );
    Error::new(ErrorKind::NoJob, message).hint("name a job to send it anyway")
}

/// Under CT_SSH=echo a job is assumed to run, but one that is rerun has most likely failed, and
/// one that moves still waits.
fn assume_state(workspace: &Workspace, args: &Args, rows: &mut [Job]) {
    if workspace.is_echo() {
        for row in rows {
            row.state = State::new(if args.on.is_some() {
                "PENDING"
            } else {
                "FAILED"
            });
        }
    }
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
            self.after.clone(),
            self.args.clone().unwrap_or_default(),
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

fn common_branch(specs: &[&JobSpec], default: &Branch) -> Result<Branch> {
    let mut branches = specs
        .iter()
        .map(|spec| spec.branch.as_ref().unwrap_or(default));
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

    let by_host = jobs.chunk_by_mut(|a, b| a.reference.host == b.reference.host);
    for result in fan_out(by_host, |on_host| fill_in_rows(&tracking, args, on_host)) {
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

fn fill_in_rows(tracking: &Tracking, args: &Args, on_host: &mut [PastJob]) -> Result<()> {
    let ids: Vec<_> = on_host.iter().map(|job| job.reference.id.clone()).collect();
    let lookups = tracking
        .tracker(&on_host[0].reference.host)
        .find_at_once(&ids)?;
    for (job, lookup) in on_host.iter_mut().zip(lookups) {
        job.rows = lookup.rows;
        assume_state(tracking.workspace, args, &mut job.rows);
    }
    Ok(())
}
