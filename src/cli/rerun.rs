//! `ct rerun`

use std::collections::BTreeSet;

use super::flags::{Answers, Overrides};
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed, sift};
use crate::model::names::Sha256;
use crate::model::plan::ledger::SbatchFile;
use crate::model::plan::order::{Order, Submission};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, Tasks};
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::reference::{self, JobRef};
use crate::monitor::{Tracking, resolve};
use crate::remote::send::Place;
use crate::send::plan::{Item, Plan};
use crate::send::{Afterwards, Contact, Dispatch};
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view;
use crate::workspace::Workspace;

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

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let mut references = resolve::references(workspace, &args.references)?;
    // Parents before their children, and whole arrays before tasks of them.
    references.sort();
    references.dedup();
    let project = workspace.project()?;
    let records = Records::lock(&project)?;
    let sent = |reference: &JobRef| {
        let unknown = || {
            Error::new(
                ErrorKind::NoJob,
                format!("this project did not send {reference}, so ct does not know its script"),
            )
            .hint("use `ct run HOST FILE`, or name the job's project with -p")
        };
        records
            .history
            .find(&reference.host, reference.id.base)
            .cloned()
            .ok_or_else(unknown)
    };
    let submissions: Vec<Submission> = references.iter().map(sent).collect::<Result<_, _>>()?;
    let branches: BTreeSet<_> = submissions
        .iter()
        .map(|sent| {
            sent.order
                .branch
                .as_ref()
                .unwrap_or(&records.file.branch)
                .clone()
        })
        .collect();
    if branches.len() > 1 {
        return Err(
            Error::new(ErrorKind::Usage, "these jobs came from different branches")
                .hint("rerun each branch's jobs on their own"),
        );
    }

    let (by_host, tracking) = (reference::by_host(&references), Tracking::new(workspace)?);
    let hosts: Vec<_> = by_host.iter().map(|(host, _)| host.clone()).collect();
    let mut dispatch = Dispatch::begin(
        workspace,
        records,
        &hosts,
        branches.first(),
        Contact::Survey,
    )?;
    if args.latest {
        dispatch.mind_local_work(args.answers.are_given(workspace))?;
    }
    let reachable = by_host
        .iter()
        .filter(|(host, _)| dispatch.surveys.contains_key(host));
    let found = fan_out(reachable, |(host, ids)| {
        let rows = or_rehearsed(tracking.host(host).find_at_once(ids), || {
            vec![Vec::new(); ids.len()]
        })?;
        Ok(ids
            .iter()
            .map(|id| JobRef::new(host, id))
            .zip(rows)
            .collect::<Vec<_>>())
    });
    let found = sift(found, &mut dispatch.errors).concat();
    let latest = if args.latest {
        project.repo.sbatch_files(&dispatch.commit)?
    } else {
        Vec::new()
    };
    let mut items: Vec<Item> = Vec::new();
    for (reference, sent) in references.iter().zip(&submissions) {
        let Some((_, rows)) = found.iter().find(|(known, _)| known == reference) else {
            continue;
        };
        let earlier: Vec<_> = items
            .iter()
            .filter(|item| item.order.host == reference.host)
            .collect();
        let tasks = if workspace.ssh.is_rehearsal() {
            Ok(None)
        } else {
            tasks(reference, sent, rows, &earlier)
        };
        match tasks.and_then(|tasks| item(args, &dispatch, reference, sent, tasks, &latest)) {
            Ok(item)
                if earlier
                    .iter()
                    .any(|other| other.order.key() == item.order.key()) =>
            {
                view::warn(format!(
                    "{reference} is left out, since it is the same job as another one here"
                ));
            }
            Ok(mut item) => {
                item.follows =
                    parent_among(&earlier, &dispatch.records.history.parents(sent), reference);
                items.push(item);
            }
            Err(error) => dispatch.errors.push(error.on(&reference.host)),
        }
    }
    let mut plan = Plan::new(items, args.allow_dirty);
    dispatch.trim(&mut plan);
    dispatch.confirm_and_carry_out(
        plan,
        args.answers.dry_run,
        args.answers.are_given(workspace),
        &args.afterwards,
    )
}

fn item(
    args: &Args,
    dispatch: &Dispatch,
    reference: &JobRef,
    sent: &Submission,
    tasks: Option<Tasks>,
    latest: &[SbatchFile],
) -> Result<Item, Error> {
    let mut order = Order {
        branch: Some(dispatch.branch.clone()),
        ..sent.order.clone()
    };
    order
        .options
        .extend(tasks.map(|tasks| SbatchOption::long("array", tasks)));
    order.options.extend(args.overrides.options());
    order.options = SbatchOption::without_overridden(order.options);
    order.pinned |= dispatch.records.file.pin;
    if args.latest {
        let file = latest
            .iter()
            .find(|file| file.path == order.path)
            .ok_or_else(|| {
                Error::new(
                    ErrorKind::NoFile,
                    format!("origin/{} no longer has {}", dispatch.branch, order.path),
                )
                .hint("leave out --latest")
            })?;
        (order.commit, order.sha256) = (dispatch.commit.clone(), Some(file.sha256.clone()));
    } else if dispatch
        .records
        .project
        .repo
        .git
        .commits_between(&dispatch.commit, &order.commit)
        != Some(0)
    {
        let message = format!(
            "{reference} ran commit {}, which is no longer on origin/{}",
            order.commit.short(),
            dispatch.branch
        );
        return Err(
            Error::new(ErrorKind::Origin, message).hint("--latest takes origin's present commit")
        );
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

/// A job follows its parent again if that is rerun with it. Any other dependency is dropped, with a warning.
fn parent_among(earlier: &[&Item], parents: &[JobId], child: &JobRef) -> Option<Sha256> {
    let kept = earlier.iter().rfind(|item| {
        parents
            .iter()
            .any(|parent| item.repeats == Some(parent.base))
    });
    for parent in parents
        .iter()
        .filter(|parent| kept.is_none_or(|kept| kept.repeats != Some(parent.base)))
    {
        let parent = JobRef::new(&child.host, parent);
        let error = Error::new(
            ErrorKind::Dependency,
            format!("{child} ran after {parent}, and will not wait for it now"),
        );
        view::warn_of(&error.hint(format!("`ct rerun {parent} {child}` keeps their order")));
    }
    kept.map(|item| item.order.key())
}

/// For an array, the tasks to send: those named, or else those that failed, less those in `earlier`.
fn tasks(
    reference: &JobRef,
    sent: &Submission,
    rows: &[Job],
    earlier: &[&Item],
) -> Result<Option<Tasks>, Error> {
    let (host, is_named) = (&reference.host, reference.id.is_array());
    let is_whole_array = !is_named && rows.iter().any(|job| job.id.is_array());
    if !is_whole_array {
        for job in rows.iter().filter(|job| job.state.is_live()) {
            view::warn(format!(
                "{host}:{} is still {}, so there will be two of it",
                job.id, job.state
            ));
        }
        if !is_named {
            return Ok(None);
        }
    }
    for job in rows
        .iter()
        .filter(|job| is_whole_array && job.state.is_unknown())
    {
        view::warn(format!(
            "left out, since ct does not know that it failed: {}",
            view::jobs::sentence(host, job)
        ));
    }
    let chosen = rows.iter().filter(|job| is_named || job.state.has_failed());
    let mut indexes: BTreeSet<u32> = chosen.flat_map(|job| job.id.tasks()).collect();
    let is_empty = indexes.is_empty();
    for tasks in earlier
        .iter()
        .filter(|item| item.repeats == Some(sent.id.base))
        .filter_map(|item| item.array())
    {
        indexes = &indexes - &tasks.indexes().collect();
    }
    let tasks = Tasks::from_indexes(&indexes).ok_or_else(|| match (is_empty, is_named) {
        (false, _) => Error::new(
            ErrorKind::NoJob,
            format!("{reference} is named twice, and is sent once"),
        ),
        (true, true) => Error::new(ErrorKind::NoJob, format!("there is no task {reference}"))
            .hint("`ct st -a` lists your jobs"),
        (true, false) => Error::new(
            ErrorKind::NoJob,
            format!(
                "no task of {reference} is known to have failed ({})",
                view::jobs::tally(rows)
            ),
        )
        .hint(format!(
            "name tasks to send them anyway: `ct rerun '{reference}_[1-3]'`"
        )),
    })?;
    Ok(Some(tasks.throttled_like(sent.traces.array.as_ref())))
}
