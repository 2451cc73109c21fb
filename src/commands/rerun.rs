//! `ct rerun`

use std::collections::BTreeSet;

use super::flags::{Answers, Overrides};
use crate::cluster::send::Place;
use crate::context::Context;
use crate::dispatch::plan::{Item, Plan};
use crate::dispatch::{Afterwards, Contact, Dispatch};
use crate::model::fault::{Done, Fault, Kind, or_rehearsed, sift};
use crate::model::job::Job;
use crate::model::job_id::Tasks;
use crate::model::ledger::SbatchFile;
use crate::model::order::{Order, Submission};
use crate::model::reference::{self, JobRef};
use crate::model::sbatch_option::SbatchOption;
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::tracking::{Tracking, resolve};
use crate::ui;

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

pub fn run(context: &Context, args: &Args) -> Result<Done, Fault> {
    let references = resolve::references(context, &args.references)?;
    let project = context.project()?;
    let records = Records::lock(&project)?;
    let sent = |reference: &JobRef| {
        let unknown = || {
            Fault::new(Kind::NoJob, format!("this project did not send {reference}, so ct does not know its script"))
                .hint("use `ct run HOST FILE`, or name the job's project with -p")
        };
        records.history.find(&reference.host, reference.id.base).cloned().ok_or_else(unknown)
    };
    let submissions: Vec<Submission> = references.iter().map(sent).collect::<Result<_, _>>()?;
    let branches: BTreeSet<_> =
        submissions.iter().map(|sent| sent.order.branch.as_ref().unwrap_or(&records.file.branch).clone()).collect();
    if branches.len() > 1 {
        return Err(Fault::new(Kind::Usage, "these jobs came from different branches")
            .hint("rerun each branch's jobs on their own"));
    }

    let (by_host, tracking) = (reference::by_host(&references), Tracking::new(context)?);
    let hosts: Vec<_> = by_host.iter().map(|(host, _)| host.clone()).collect();
    let mut dispatch = Dispatch::begin(context, records, &hosts, branches.first(), Contact::Survey)?;
    if args.latest {
        dispatch.mind_local_work(args.answers.are_given(context))?;
    }
    let reachable = by_host.iter().filter(|(host, _)| dispatch.surveys.contains_key(host));
    let found = fan_out(reachable, |(host, ids)| {
        let rows = or_rehearsed(tracking.host(host).find_at_once(ids), || vec![Vec::new(); ids.len()])?;
        Ok(ids.iter().map(|id| JobRef::new(host, id)).zip(rows).collect::<Vec<_>>())
    });
    let found = sift(found, &mut dispatch.faults).concat();
    let latest = if args.latest { project.repo.sbatch_files(&dispatch.commit)? } else { Vec::new() };
    let items = references.iter().zip(&submissions).filter_map(|(reference, sent)| {
        let (_, rows) = found.iter().find(|(known, _)| known == reference)?;
        Some(item(args, &dispatch, reference, sent, rows, &latest).map_err(|fault| fault.on(&reference.host)))
    });
    let mut items = sift(items.collect::<Vec<_>>(), &mut dispatch.faults);
    let mut keys = BTreeSet::new();
    items.retain(|item| keys.insert(item.order.key()));
    let mut plan = Plan::new(items, args.allow_dirty);
    dispatch.trim(&mut plan);
    dispatch.confirm_and_carry_out(plan, args.answers.dry_run, args.answers.are_given(context), &args.afterwards)
}

fn item(
    args: &Args,
    dispatch: &Dispatch,
    reference: &JobRef,
    sent: &Submission,
    rows: &[Job],
    latest: &[SbatchFile],
) -> Result<Item, Fault> {
    let mut order = Order { branch: Some(dispatch.branch.clone()), ..sent.order.clone() };
    order.options.extend(tasks(reference, sent, rows)?.map(|tasks| SbatchOption::long("array", tasks)));
    order.options.extend(args.overrides.options());
    order.options = SbatchOption::without_overridden(order.options);
    order.pinned |= dispatch.records.file.pin;
    if args.latest {
        let file = latest.iter().find(|file| file.path == order.path).ok_or_else(|| {
            Fault::new(Kind::NoFile, format!("origin/{} no longer has {}", dispatch.branch, order.path))
                .hint("leave out --latest")
        })?;
        (order.commit, order.sha256) = (dispatch.commit.clone(), Some(file.sha256.clone()));
    } else if dispatch.records.project.repo.git.commits_between(&dispatch.commit, &order.commit) != Some(0) {
        let message = format!(
            "{reference} ran commit {}, which is no longer on origin/{}",
            order.commit.short(),
            dispatch.branch
        );
        return Err(Fault::new(Kind::Origin, message).hint("--latest takes origin's present commit"));
    } else {
        let head = &dispatch.surveys[&order.host].position.head;
        order.pinned |= head.as_ref().unwrap_or(&dispatch.commit) != &order.commit;
    }
    let place = match order.pinned {
        true => Place::Pinned,
        false if args.latest => Place::Advanced,
        false => Place::Unmoved,
    };
    let mut item = dispatch.item(order, place, format!("was {reference}"))?;
    item.repeats = Some(sent.id.base);
    Ok(item)
}

/// For an array, the tasks to send: those named, or else those that failed.
fn tasks(reference: &JobRef, sent: &Submission, rows: &[Job]) -> Result<Option<Tasks>, Fault> {
    let takes_all_named = reference.id.is_array() || !rows.iter().any(|job| job.id.is_array());
    if takes_all_named {
        if rows.is_empty() && reference.id.is_array() && sent.traces.array.is_none() {
            return Err(
                Fault::new(Kind::NoJob, format!("there is no task {reference}")).hint("`ct st -a` lists your jobs")
            );
        }
        for job in rows.iter().filter(|job| job.state.is_live()) {
            ui::warn(format!("{}:{} is still {}, so there will be two of it", reference.host, job.id, job.state));
        }
        return Ok(
            Tasks::from_indexes(&reference.id.tasks()).map(|tasks| tasks.throttled_like(sent.traces.array.as_ref()))
        );
    }
    for job in rows.iter().filter(|job| job.state.is_unknown()) {
        ui::warn(format!(
            "left out, since ct does not know that it failed: {}",
            ui::jobs::sentence(&reference.host, job)
        ));
    }
    let failed = rows.iter().filter(|job| job.state.has_failed()).flat_map(|job| job.id.tasks()).collect();
    let tasks = Tasks::from_indexes(&failed).ok_or_else(|| {
        Fault::new(Kind::NoJob, format!("no task of {reference} is known to have failed ({})", ui::jobs::tally(rows)))
            .hint(format!("name tasks to send them anyway: `ct rerun '{reference}_[1-3]'`"))
    })?;
    Ok(Some(tasks.throttled_like(sent.traces.array.as_ref())))
}
