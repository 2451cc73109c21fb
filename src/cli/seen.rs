//! `ct seen`

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::Timestamp;

use super::Done;
use super::flags::{Answers, Format};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::line::JournalLine;
use crate::model::names::{FileKey, SlurmCluster, ambiguous_name};
use crate::model::reference::JobRef;
use crate::model::run::attempt::OpenAttempt;
use crate::model::words::{arguments, count};
use crate::monitor::Tracking;
use crate::send::Findings;
use crate::sink::Sink;
use crate::store::records::Records;
use crate::view::Ui;
use crate::view::files::{SeenFiles, warn_of_unknown};
use crate::workspace::{Workspace, journals, select};

/// Show or change the record of sbatch files
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct seen
  ct seen --forget slurm/hpc1/train.sbatch           offer it again
  ct seen --reset                                    nothing on origin is new
  ct seen --sent slurm/hpc1/train.sbatch hpc1:4821   an unknown send made it")]
pub struct Args {
    /// Offer this file again; also says that an unknown send of it made no job
    #[arg(long, value_name = "PATH")]
    forget: Vec<String>,
    /// Mark all that is on origin as skipped
    #[arg(long)]
    reset: bool,
    /// Say that an unknown send of this file made this job
    #[arg(long, num_args = 2, value_names = ["PATH", "REF"], action = clap::ArgAction::Set)]
    sent: Vec<String>,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub format: Format,
}

/// `--sent PATH REF`
struct KnownJob<'a> {
    file_name: &'a str,
    job: JobRef,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let project = workspace.project()?;
    if args.forget.is_empty() && args.sent.is_empty() && !args.reset {
        list(ui, &args.format, &Records::read(&project)?)?;
        return Ok(Done::ok());
    }
    let known_job = match args.sent.split_first() {
        Some((file_name, reference)) => Some(KnownJob {
            file_name,
            job: select::one_job(workspace, reference)?,
        }),
        None => None,
    };
    let mut records = Records::lock(&project)?;
    if records.has_waited() && !args.forget.is_empty() {
        let message = "nothing was forgotten, since the other run may have just sent it";
        return Err(Error::new(ErrorKind::Local, message).hint("look at `ct seen` again"));
    }

    let mut changes = Vec::new();
    if args.reset {
        changes.push(reset(workspace, &mut records)?);
    }
    if let Some(known_job) = known_job {
        changes.push(confirm_sent(workspace, &mut records, &known_job)?);
    }
    for name in &args.forget {
        changes.push(forget(&mut records, name)?);
    }
    records.save_runs()?;
    // A move may have waited for this answer.
    let old_jobs = records
        .runs
        .outbox
        .runs
        .iter()
        .flat_map(|run| run.old_jobs.all());
    let hosts = old_jobs.map(|job| job.reference.host.clone()).collect();
    let mut findings = Findings::default();
    findings.catch_up(workspace, &mut records, &hosts)?;
    ui.warn_of_all(&findings.errors);
    journals::upload(workspace, &records, &records.file.hosts());
    for change in changes {
        if workspace.is_read_only() {
            ui.note(&format!("would be done: {change}"));
        } else {
            ui.done(&change);
        }
    }
    if args.format.json {
        list(ui, &args.format, &records)?;
    }
    Ok(Done::ok())
}

fn list(ui: &Ui, format: &Format, records: &Records) -> Result<()> {
    format.show(ui, &SeenFiles::of(records)?, &[])?;
    warn_of_unknown(ui, records);
    Ok(())
}

/// This and the two below return what they did, in words.
fn reset(workspace: &Workspace, records: &mut Records) -> Result<String> {
    let repo = &records.project.repo;
    let origin = workspace.fetch_origin(repo, &records.file.branch)?;
    let mut files = records.sbatch_files(&origin.commit)?;
    files.retain(|file| records.file.targets.contains_key(&file.key.host));
    let ledger = records.ledger_or_new()?;
    for file in &files {
        ledger.skip(file, Timestamp::now());
    }
    Ok(format!(
        "{} on origin marked skipped, unless submitted",
        count(files.len(), "sbatch file")
    ))
}

fn forget(records: &mut Records, name: &str) -> Result<String> {
    let mut known: BTreeSet<_> = records
        .runs
        .outbox
        .unconfirmed()
        .map(|open| open.spec.file())
        .collect();
    if let Some(ledger) = &records.file.ledger {
        known.extend(ledger.files());
    }
    let file = find(records, name, &known, "in the ledger")?;
    records.forget(&file)?;
    Ok(format!("forgot {}, so it is new again", file.path))
}

fn confirm_sent(workspace: &Workspace, records: &mut Records, known: &KnownJob) -> Result<String> {
    let job = &known.job;
    let open = unknown_send(records, known)?;
    let submission = open.submission(job.id.number, cluster_of(workspace, open, job)?);
    let label = open.spec.label();
    let outcome = JournalLine::of_outcome(open.token(), Some(&submission));
    records.add_to_journal(&job.host, vec![outcome])?;
    records.record(&[submission])?;
    Ok(format!("recorded {label} as {job}"))
}

/// Where a file has several, the user must say which by its token.
fn unknown_send<'a>(records: &'a Records, known: &KnownJob) -> Result<OpenAttempt<'a>> {
    let (name, job) = (known.file_name, &known.job);
    let mut sends = records.runs.outbox.unconfirmed_on(&job.host);
    if let Some(open) = sends.iter().find(|open| open.token().as_str() == name) {
        return Ok(*open);
    }
    let files = sends.iter().map(|open| open.spec.file()).collect();
    let file = find(
        records,
        name,
        &files,
        &format!("an unknown send to {}", job.host),
    )?;
    sends.retain(|open| open.spec.file() == file);
    if let [only] = sends[..] {
        return Ok(only);
    }
    let mut lines = sends.iter().map(|open| {
        let (spec, at) = (open.spec, open.attempt.at);
        format!(
            "{}  {} {} at {at}",
            open.token(),
            spec.label(),
            arguments(&spec.args)
        )
    });
    let message = format!("{} has more than one unknown send", file.path);
    Err(Error::new(ErrorKind::Unknown, message)
        .quoting(&lines.join("\n"))
        .hint(format!(
            "say which made the job: `ct seen --sent TOKEN {job}`"
        )))
}

/// sbatch may have had several to choose from, and each counts its own jobs.
fn cluster_of(
    workspace: &Workspace,
    open: OpenAttempt,
    job: &JobRef,
) -> Result<Option<SlurmCluster>> {
    let clusters = &open.attempt.clusters;
    if clusters.len() < 2 {
        return Ok(clusters.first().cloned());
    }
    let tracking = Tracking::new(workspace)?;
    let mut rows = tracking
        .tracker(&job.host)
        .on_clusters(job.id.number, clusters)?;
    rows.retain(|row| row.paths.has_script_of(&open.attempt.details.paths));
    let found = rows
        .into_iter()
        .map(|row| row.cluster)
        .dedup()
        .exactly_one();
    found.map_err(|_| {
        let message = format!(
            "the queue does not show which of {} has {job}",
            clusters.iter().join(", ")
        );
        Error::new(ErrorKind::Unknown, message).hint("`ct seen --forget` lets it be sent again")
    })
}

/// The one file that `name` stands for. Forgetting on two clusters at once could double a job.
fn find(records: &Records, name: &str, among: &BTreeSet<FileKey>, what: &str) -> Result<FileKey> {
    let typed = records.project.repo.path_from_top(name);
    let matches: Vec<_> = among
        .iter()
        .filter(|file| file.path.answers_to(&typed))
        .collect();
    match matches[..] {
        [only] => Ok(only.clone()),
        [] => {
            let is_path = name.contains('/');
            let names = among.iter().map(|file| {
                if is_path {
                    file.path.as_str()
                } else {
                    file.path.file_name()
                }
            });
            let error = Error::new(ErrorKind::NoFile, format!("{name} is not {what}"));
            Err(error
                .hint("`ct seen` lists the files")
                .suggesting(name, names))
        }
        _ => Err(ambiguous_name(name, matches.iter().map(|file| &file.path))),
    }
}
