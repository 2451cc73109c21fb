//! `ct show`

use serde::Serialize;

use super::flags::Format;
use crate::model::error::{Done, Error, ErrorKind, sift};
use crate::model::names::ObjectId;
use crate::model::plan::grid;
use crate::model::plan::order::Order;
use crate::model::slurm::job::Job;
use crate::model::slurm::reason::{Failure, why_waiting};
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::reference::JobRef;
use crate::model::units::brief;
use crate::monitor::follow::jobs_with_patterns;
use crate::monitor::logs::{Logs, Streams};
use crate::monitor::{Tracking, resolve};
use crate::remote::accounting;
use crate::ssh::fan_out::fan_out;
use crate::view::json::JobObject;
use crate::view::{self, text};
use crate::workspace::Workspace;

const LAST_LINES: u32 = 10;
/// One line of a progress bar can be megabytes.
const MOST_TAIL_BYTES: usize = 16 << 10;

/// Explain one job: why it waits or failed, and what to try
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ct show last\n  ct show hpc1:4862_3 --json")]
pub struct Args {
    /// HOST:ID, HOST ID, a job number or last
    #[arg(required = true, num_args = 1..=2, value_name = "REF")]
    reference: Vec<String>,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct Details<'a> {
    #[serde(flatten)]
    job: JobObject<'a>,
    path: Option<&'a str>,
    commit: Option<&'a ObjectId>,
    pinned: bool,
    options: &'a [SbatchOption],
    args: &'a [String],
    after: &'a [String],
    workdir: Option<&'a str>,
    why: Option<String>,
    memory_bytes: Option<u64>,
    peak_memory_bytes: Option<u64>,
    stdout_path: Option<String>,
    stderr_path: Option<String>,
    last_lines: Vec<String>,
    next: Option<String>,
}

/// What takes a call of its own to learn.
#[derive(Default)]
struct Extras {
    peak_memory: Option<u64>,
    stdout: Option<String>,
    stderr: Option<String>,
    last_lines: Vec<String>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let reference = resolve::reference(workspace, &args.reference)?;
    let (host, tracking) = (&reference.host, Tracking::new(workspace)?);
    let jobs = jobs_with_patterns(&tracking, &mut tracking.host(host), &reference.id)?;
    let sent = tracking.history.find(host, jobs[0].id.base);
    let parents = sent.iter().flat_map(|sent| tracking.history.parents(sent));
    let parents: Vec<_> = parents
        .map(|id| JobRef::new(host, &id).to_string())
        .collect();
    let order = sent.map(|sent| &sent.order);
    // Of an array, the task most in need of an explanation.
    let rank = |job: &&Job| {
        (
            !job.state.has_failed(),
            !job.state.is_running(),
            job.state.has_completed(),
        )
    };
    let focus = jobs.iter().min_by_key(rank).unwrap_or(&jobs[0]);
    let (extras, errors) = extras(&tracking, &reference, focus);
    if errors
        .iter()
        .any(|error| error.kind == ErrorKind::Rehearsal)
    {
        return Ok(Done::default());
    }
    if args.format.json {
        let none = Extras::default();
        let all = jobs.iter().map(|job| {
            details(
                &reference,
                job,
                order,
                &parents,
                if job.id == focus.id { &extras } else { &none },
            )
        });
        view::json::print_list("jobs", &all.collect::<Vec<_>>(), &errors)?;
    } else {
        print(
            &reference,
            &jobs,
            focus,
            order,
            &details(&reference, focus, order, &parents, &extras),
        )?;
    }
    Ok(errors.into())
}

fn extras(tracking: &Tracking, reference: &JobRef, job: &Job) -> (Extras, Vec<Error>) {
    let (ssh, host) = (&tracking.ssh, &reference.host);
    let usage = || {
        let peak_memory = match job.nodes {
            Some(_) => ssh.ask(host, &accounting::usage_script(job), |reply| {
                accounting::parse_usage(reply, job)
            })?,
            None => None,
        };
        Ok(Extras {
            peak_memory,
            ..Extras::default()
        })
    };
    let tail = || {
        let (mut logs, mut tails) = (
            Logs::new(ssh, host, Streams::Both, LAST_LINES),
            [Vec::new(), Vec::new()],
        );
        logs.update(std::slice::from_ref(job));
        logs.read(0, &mut |log, data| {
            let tail = &mut tails[usize::from(log.is_stderr)];
            tail.extend_from_slice(data);
            tail.drain(..tail.len().saturating_sub(MOST_TAIL_BYTES));
            Ok(())
        })?;
        let path = |is_stderr| {
            logs.all
                .iter()
                .find(|log| log.is_stderr == is_stderr)
                .map(|log| log.shown_path())
        };
        let tail = String::from_utf8_lossy(&tails[usize::from(!tails[1].is_empty())]);
        // Of a progress bar, its last state.
        let lines = tail
            .lines()
            .map(|line| line.trim_end().rsplit('\r').next().unwrap_or(line));
        let last_lines = lines
            .map(|line| console::strip_ansi_codes(line).into_owned())
            .collect();
        Ok(Extras {
            stdout: path(false),
            stderr: path(true).or_else(|| path(false)),
            last_lines,
            peak_memory: None,
        })
    };
    let mut errors = Vec::new();
    let both: [&(dyn Fn() -> Result<Extras, Error> + Sync); 2] = [&usage, &tail];
    let parts = sift(fan_out(both, |ask| ask()), &mut errors);
    let peak_memory = parts.iter().find_map(|part| part.peak_memory);
    (
        Extras {
            peak_memory,
            ..parts.into_iter().last().unwrap_or_default()
        },
        errors,
    )
}

fn details<'a>(
    reference: &'a JobRef,
    job: &'a Job,
    order: Option<&'a Order>,
    after: &'a [String],
    extras: &Extras,
) -> Details<'a> {
    let failure = failure(job, extras);
    let why = match failure {
        Some(failure) => Some(failure.in_words()),
        None if job.state.is_waiting() => Some(why_waiting(job.reason.as_deref())),
        None => job.state.is_unknown().then(|| view::jobs::note(job)),
    };
    Details {
        job: JobObject::new(&reference.host, job, order.map(|order| &order.env)),
        path: order
            .map(|order| order.path.as_str())
            .or(job.paths.script.as_deref()),
        commit: order.map(|order| &order.commit),
        pinned: order.is_some_and(|order| order.pinned),
        options: order.map_or(&[], |order| &order.options),
        args: order.map_or(&[], |order| &order.args),
        after,
        workdir: job.paths.workdir.as_deref(),
        why,
        memory_bytes: job.memory_bytes,
        peak_memory_bytes: extras.peak_memory,
        stdout_path: extras.stdout.clone(),
        stderr_path: extras.stderr.clone(),
        last_lines: extras.last_lines.clone(),
        next: next_command(reference, job, failure, order.is_some(), after),
    }
}

/// Without cgroups Slurm calls a job that it killed for its memory FAILED or CANCELLED, and says why in the log.
fn failure(job: &Job, extras: &Extras) -> Option<Failure> {
    let phrases = [
        "Exceeded job memory limit",
        "exceeded memory limit",
        "oom-kill",
        "oom_kill",
    ];
    let was_killed_for_memory = extras.last_lines.iter().any(|line| {
        line.contains("slurmstepd") && phrases.iter().any(|phrase| line.contains(phrase))
    });
    Failure::of(job).map(|failure| {
        if was_killed_for_memory {
            Failure::OutOfMemory
        } else {
            failure
        }
    })
}

fn next_command(
    reference: &JobRef,
    job: &Job,
    failure: Option<Failure>,
    is_ours: bool,
    parents: &[String],
) -> Option<String> {
    let name = shlex::try_quote(&reference.to_string()).ok()?.into_owned();
    let rerun = format!("ct rerun {name}");
    Some(
        match (
            failure.filter(|_| is_ours),
            job.reason.as_deref().filter(|_| job.state.is_waiting()),
        ) {
            (Some(Failure::TimeLimit), _) => format!(
                "{rerun} --time {}",
                brief(job.limit_seconds?.saturating_mul(2))
            ),
            (Some(Failure::OutOfMemory), _) => {
                format!(
                    "{rerun} --sbatch=--mem={}M",
                    job.memory_bytes.unwrap_or(8 << 30).div_ceil(1 << 20) * 2
                )
            }
            (Some(Failure::NoLogFolder), _) => format!("{rerun} --sbatch=--output=logs/%j.out"),
            (Some(Failure::ExitCode(_) | Failure::Signal(_)), _) => {
                format!("{rerun} --latest  # once you have pushed a fix")
            }
            (Some(Failure::ParentFailed), _) if !parents.is_empty() => {
                format!("ct show {}", parents[0])
            }
            (Some(_), _) => rerun,
            (_, Some("JobHeldUser")) => format!(
                "ct sh {} -- scontrol release {}",
                reference.host, job.id.base
            ),
            (_, Some("PartitionTimeLimit")) => {
                format!("ct free {}  # has the limits", reference.host)
            }
            (_, Some("DependencyNeverSatisfied" | "PartitionNodeLimit")) => {
                format!("ct kill {name}")
            }
            _ if job.state.is_live() => format!("ct log -f {name}"),
            _ => format!("ct log {name}"),
        },
    )
}

fn print(
    reference: &JobRef,
    jobs: &[Job],
    job: &Job,
    order: Option<&Order>,
    details: &Details,
) -> Result<(), Error> {
    let of = |used: Option<String>, asked: Option<String>| match (used, asked) {
        (Some(used), Some(asked)) => Some(format!("{used} of {asked}")),
        (None, Some(asked)) => Some(format!("{asked} asked; use not recorded")),
        (used, None) => used,
    };
    let when = |time| {
        format!(
            "{} ({})",
            text::local_time(time, "%Y-%m-%d %H:%M"),
            text::from_now(time)
        )
    };
    let exit = job
        .telling_exit()
        .map(|exit| format!(", {exit}"))
        .unwrap_or_default();
    let facts = [
        ("job", Some(format!("{reference}  {}", job.name))),
        (
            "tasks",
            (jobs.len() > 1).then(|| format!("{}; below is {}", view::jobs::tally(jobs), job.id)),
        ),
        ("state", Some(format!("{}{exit}", job.state))),
        ("why", details.why.clone()),
        ("script", details.path.map(str::to_owned)),
        (
            "commit",
            details.commit.map(|commit| {
                format!(
                    "{}{}",
                    commit.short(),
                    if details.pinned { ", pinned" } else { "" }
                )
            }),
        ),
        (
            "options",
            Some(
                details
                    .options
                    .iter()
                    .map(SbatchOption::as_str)
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
        ),
        (
            "arguments",
            shlex::try_join(details.args.iter().map(String::as_str)).ok(),
        ),
        ("values", order.map(|order| grid::display(&order.env))),
        ("after", Some(details.after.join(" "))),
        ("partition", job.partition.clone()),
        ("nodes", job.nodes.clone()),
        (
            "gpus",
            job.gpus
                .filter(|count| *count > 0)
                .map(|count| count.to_string()),
        ),
        (
            "starts",
            job.started_at.filter(|_| job.state.is_waiting()).map(when),
        ),
        ("ended", job.ended_at.map(when)),
        (
            "time",
            of(job.elapsed_seconds.map(brief), job.limit_seconds.map(brief)),
        ),
        (
            "memory",
            of(
                details.peak_memory_bytes.map(text::bytes),
                job.memory_bytes.map(text::bytes),
            ),
        ),
        ("folder", details.workdir.map(str::to_owned)),
        ("stdout", details.stdout_path.clone()),
        (
            "stderr",
            details
                .stderr_path
                .clone()
                .filter(|_| details.stderr_path != details.stdout_path),
        ),
    ];
    for (label, value) in facts {
        value
            .filter(|value| !value.is_empty())
            .map_or(Ok(()), |value| view::line(format!("{label:<10} {value}")))?;
    }
    if !details.last_lines.is_empty() {
        view::line("last lines")?;
        details
            .last_lines
            .iter()
            .try_for_each(|line| view::line(format!("  | {line}")))?;
    }
    details
        .next
        .as_ref()
        .map_or(Ok(()), |next| view::line(format!("{:<10} {next}", "next")))
}
