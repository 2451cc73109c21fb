//! `ct rerun`

mod which_run;

use std::collections::BTreeSet;

use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;
use jiff::Timestamp;

use super::flags::{Afresh, Afterwards, Answers, Limits, Overrides, PassedEnv};
use super::{Done, sending};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::claim::Claim;
use crate::model::names::{Branch, Host};
use crate::model::plan::decision::Plan;
use crate::model::plan::request::{JobSettings, Request, RerunWork, Work};
use crate::model::plan::select::{Moves, Policy, Resend, Wanted, select};
use crate::model::run::Run;
use crate::model::run::ids::CommandKey;
use crate::model::run::invocation::Invocation;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Destinations;
use crate::model::track::describe::tally;
use crate::model::track::selector::Selector;
use crate::model::track::states::JobStates;
use crate::model::words::texts;
use crate::send::prospects::Changes;
use crate::send::{self, Contact, Findings, Inquiry, Revision, Surveyed};
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::{self, Ui};
use crate::workspace::local_work::Edits;
use crate::workspace::select::Selection;
use crate::workspace::{self, Workspace};

/// Send a job again: the same script, commit and arguments
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct rerun last --time 8h
  ct rerun hpc1:4821 --mem 64G
  ct rerun hpc1:4862              of an array, only the tasks that failed
  ct rerun @lr                    the points that failed or were never sent
  ct rerun hpc1:4821 --latest     with the fix that you have just pushed
  ct rerun hpc1:4821 --on gpu1    with gpu1's script and defaults
  ct rerun @lr --on any           wherever its points can start sooner")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number, last, or a run: @NAME, @last
    #[arg(required = true, value_name = "REF")]
    references: Vec<String>,
    /// Arguments for the script, in place of the old ones
    #[arg(last = true, value_name = "ARGS")]
    args: Option<Vec<String>>,
    /// For a job of --wrap: this command, in place of the old one
    #[arg(long, value_name = "CMD", conflicts_with = "args", value_parser = NonEmptyStringValueParser::new())]
    wrap: Option<String>,

    /// Start only after this job or run on the same cluster succeeds
    #[arg(long, value_name = "REF")]
    after: Vec<String>,

    /// Take origin's present commit
    #[arg(long)]
    latest: bool,
    /// Send it to another cluster, or a run to `any`; a job that still waits is moved
    #[arg(long, value_name = "CLUSTER")]
    on: Option<String>,

    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    passed_env: PassedEnv,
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

/// The run, what is wanted of it, and all that is known about its clusters.
struct Rerun {
    run: Run,
    command: Invocation,
    policy: Policy,
    surveyed: Surveyed,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let selection = Selection::of(workspace, &args.references);
    let after = workspace::select::jobs(workspace, &args.after);
    let project = workspace.project()?;
    let mut records = Records::lock(&project)?;
    let mut typed = args.invocation();
    sending::give_after_its_meaning(ui, &records, &mut typed, after)?;
    let Rerun {
        run,
        mut command,
        mut policy,
        mut surveyed,
    } = loop {
        let prepared = prepare(ui, workspace, args, &mut records, &typed, &selection)?;
        if !prepared.surveyed.has_run_changed {
            break prepared;
        }
    };
    if args.latest {
        let origin = &mut surveyed.origin;
        let edits = &Edits::of(&project.repo.git);
        sending::warn_about_unpushed_work(
            ui,
            workspace,
            &args.answers,
            &project.repo,
            edits,
            origin,
        )?;
        policy.commit = Some(origin.commit.clone());
    }
    sending::add_tokens(&mut command.after, &records, &surveyed)?;
    let is_of_a_run = command.jobs.is_empty();
    let mut request = args.request(run, command, policy)?;

    let facts = surveyed.facts(&records, &[]);
    let Some(plan) = sending::plan(ui, workspace, &args.answers, &mut request, &facts)? else {
        return Ok(sending::cancel(
            ui,
            &args.afterwards,
            surveyed.findings.errors,
        ));
    };
    let errors = surveyed.errors_with(&plan);
    sending::tell_of_omissions(ui, &plan, &errors);
    if !is_of_a_run {
        view::left_alone::tell_of_others(ui, &plan, &surveyed.origin.commit);
    }
    let has_work = plan.is_balanced
        || !plan.jobs.is_empty()
        || plan.run != request.run
        || surveyed.findings.has_caught_up;
    if is_of_a_run && !has_work && plan.run.commands.is_empty() && errors.is_empty() {
        return Err(nothing_to_rerun(&plan, facts.states));
    }
    if plan.is_balanced && plan.jobs.is_empty() {
        let within = if plan.run.max.is_some() {
            ", within --max"
        } else {
            ""
        };
        ui.note(&format!(
            "no point is known to start sooner on another cluster{within}"
        ));
    }
    sending::offer(
        ui,
        workspace,
        &args.answers,
        &args.afterwards,
        records,
        surveyed,
        &plan,
    )
}

fn prepare(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    records: &mut Records,
    typed: &Invocation,
    selection: &Result<Selection>,
) -> Result<Rerun> {
    let mut command = typed.clone();
    let selection = selection.clone();
    let mut findings = Findings::default();
    let mut run = if args.is_of_a_run()? {
        which_run::whole_run(ui, workspace, records, &command, selection, &mut findings)?
    } else {
        let earlier = records.runs.outbox.repeated_by(&command);
        let earlier = earlier.map(|earlier| &earlier.command.jobs[..]);
        command.jobs = sending::meant_jobs(ui, earlier, selection.map(|named| named.jobs))?;
        which_run::run_of_jobs(workspace, records, &mut command, &mut findings)?
    };
    run.max = args.limits.max.or(run.max);
    if !args.latest {
        send::fetch_commits_of(workspace, records, &run);
    }
    let mut policy = policy(args, records, &run, &command)?;
    findings.look_at_jobs(workspace, records, &run, &policy)?;
    if let Moves::ToEach(destinations) = &mut policy.moves {
        if !run.is_spread() {
            run.spread_over = records.file.select(&[])?;
        }
        *destinations = place(ui, workspace, args, records, &findings, &run)?;
    }
    let branch = branch_of_first_due(&run, &findings.states, &policy);
    let inquiry = Inquiry {
        hosts: &hosts_to_survey(&run, &policy),
        revision: &Revision::TipOf(branch.unwrap_or(records.file.branch.clone())),
        contact: Contact::Survey,
        claim: Claim::of_run(&run.id),
    };
    Ok(Rerun {
        surveyed: send::survey(workspace, records, inquiry, findings)?,
        run,
        command,
        policy,
    })
}

fn place(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    records: &Records,
    findings: &Findings,
    run: &Run,
) -> Result<Destinations> {
    let load = Load::of(run, &findings.states, Resend::Failed);
    let origin = records.project.repo.origin(&records.file.branch).ok();
    let latest = origin.filter(|_| args.latest);
    let changes = Changes {
        options: &args.overrides.for_sbatch()?,
        commit: latest.as_ref().map(|origin| &origin.commit),
    };
    sending::spread::place(ui, workspace, records, findings, run, load, changes)
}

fn policy(args: &Args, records: &Records, run: &Run, command: &Invocation) -> Result<Policy> {
    let mut policy = Policy {
        wanted: command.jobs.iter().cloned().map(Wanted::Job).collect(),
        resend: Resend::Failed,
        moves: Moves::Finish,
        ..Policy::default()
    };
    if command.jobs.is_empty() {
        policy.wanted = Wanted::each_point_of(run);
    } else if command.is_again {
        policy.resend = Resend::Everything;
    }
    for earlier in run.interrupted(command.typed_at) {
        if earlier.is_repeated_by(command) || !command.is_again && earlier.has_any_of(&command.jobs)
        {
            policy.go_on_with(earlier);
        }
    }
    if args.on.as_deref() == Some("any") && records.file.target("any").is_err() {
        if !command.jobs.is_empty() || !args.after.is_empty() {
            return Err(Error::usage("--on any takes a whole run, and no --after")
                .hint("write `ct rerun @NAME --on any`, or name the cluster"));
        }
        policy.moves = Moves::ToEach(Destinations::new());
    } else if let Some(name) = &args.on {
        let host = records.file.target(name)?;
        if let Some(job) = command.jobs.iter().find(|job| job.reference.host == host) {
            return Err(Error::usage(format!("{job} is on {host} already")).hint("leave out --on"));
        }
        policy.moves = Moves::To(host);
    } else if run.is_spread()
        && args.afterwards.wait
        && command.jobs.is_empty()
        && args.after.is_empty()
    {
        policy.moves = Moves::ToEach(Destinations::new());
    }
    Ok(policy)
}

fn hosts_to_survey(run: &Run, policy: &Policy) -> Vec<Host> {
    match &policy.moves {
        Moves::To(host) => return vec![host.clone()],
        Moves::ToEach(destinations) => return destinations.values().unique().cloned().collect(),
        Moves::Leave | Moves::Finish => {}
    }
    let points = run.points();
    let mut hosts = BTreeSet::new();
    for wanted in &policy.wanted {
        let Some(point) = wanted.point_in(run).and_then(|id| points.get(id)) else {
            continue;
        };
        let tries = point.tries().into_iter().map(|tried| tried.step);
        hosts.extend(tries.chain(point.unsent()).map(|step| &step.spec.host));
        if let Wanted::Job(job) = wanted {
            hosts.insert(&job.reference.host);
        }
    }
    hosts.into_iter().cloned().collect_vec()
}

/// One command fetches one branch.
fn branch_of_first_due(run: &Run, states: &JobStates, policy: &Policy) -> Option<Branch> {
    let selection = select(run, states, policy);
    let due = selection.due.iter().map(|due| due.step);
    let others = selection.left_alone.iter().map(|left| left.tried.step);
    let steps: Vec<_> = due.chain(others).collect();
    let step = steps
        .iter()
        .find(|step| !step.spec.snapshot)
        .or(steps.first())?;
    step.spec.branch.clone()
}

fn nothing_to_rerun(plan: &Plan, states: &JobStates) -> Error {
    let points = plan.run.points();
    let rows: Vec<_> = points
        .iter()
        .flat_map(|point| states.rows_of_point(point))
        .collect();
    let id = &plan.run.id;
    let message = format!(
        "no point of {id} is known to have failed ({})",
        tally(&rows)
    );
    Error::new(ErrorKind::NoJob, message).hint("name a job to send it anyway")
}

impl Args {
    fn is_of_a_run(&self) -> Result<bool> {
        let is_run = |word: &String| {
            word.parse()
                .is_ok_and(|selector: Selector| selector.is_run())
        };
        let is_of_a_run = self.references.iter().any(is_run);
        if is_of_a_run && self.references.len() > 1 {
            return Err(Error::usage("a run cannot be rerun together with others")
                .hint("rerun it on its own"));
        }
        Ok(is_of_a_run)
    }

    fn new_args(&self) -> Option<Vec<String>> {
        self.args
            .clone()
            .or(self.wrap.clone().map(|command| vec![command]))
    }

    /// With no meaning for its references yet.
    fn invocation(&self) -> Invocation {
        let key = CommandKey::of(&[
            texts(["rerun"]),
            self.references.clone(),
            texts([self.latest]),
            texts(&self.on),
            self.after.clone(),
            self.new_args().unwrap_or_default(),
            texts(self.overrides.options()),
        ]);
        Invocation {
            key,
            typed_at: Timestamp::now(),
            is_again: self.afresh.again,
            ..Invocation::default()
        }
    }

    fn request(&self, run: Run, command: Invocation, policy: Policy) -> Result<Request> {
        let is_balanced = matches!(policy.moves, Moves::ToEach(_));
        Ok(Request {
            run,
            command: Some(command),
            policy,
            work: Work::Steps(RerunWork {
                takes_latest: self.latest,
                args: self.new_args(),
                is_wrapped: self.wrap.is_some(),
                ..RerunWork::default()
            }),
            settings: JobSettings {
                options: self.overrides.for_sbatch()?,
                continues: self.limits.continues,
                passed_env: self.passed_env.names()?,
                allows_dirty: self.allow_dirty,
                updates_clone: false,
                is_balanced,
            },
        })
    }
}
