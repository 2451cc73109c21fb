//! `ct seen`

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::flags::{Answers, Format};
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::{Host, ObjectId, RepoPath, Sha256};
use crate::model::plan::ledger::{Content, Ledger};
use crate::model::plan::order::Submission;
use crate::model::track::reference::JobRef;
use crate::model::units::count;
use crate::monitor::resolve;
use crate::send::warn_of_unknown;
use crate::store::records::Records;
use crate::view::table::{Fit, Table};
use crate::view::{self, text};
use crate::workspace::Workspace;

/// Show or change the record of sbatch files
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct seen
  ct seen --forget slurm/hpc1/train.sbatch           offer it again
  ct seen --reset                                    nothing on origin is new
  ct seen --sent slurm/hpc1/train.sbatch hpc1:4821   settle an unknown send")]
pub struct Args {
    /// Offer this file again; also settles an unknown send as not sent
    #[arg(long, value_name = "PATH")]
    forget: Vec<String>,
    /// Mark all that is on origin as skipped
    #[arg(long)]
    reset: bool,
    /// Settle an unknown send as this job
    #[arg(long, num_args = 2, value_names = ["PATH", "REF"], action = clap::ArgAction::Set)]
    sent: Vec<String>,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct File<'a> {
    host: &'a Host,
    path: &'a RepoPath,
    status: &'static str,
    sha256: Option<&'a Sha256>,
    blob: Option<&'a ObjectId>,
    recorded_at: String,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let project = workspace.project()?;
    if args.forget.is_empty() && args.sent.is_empty() && !args.reset {
        return list(&Records::read(&project)?, args.format.json);
    }
    let job = args
        .sent
        .get(1..)
        .filter(|words| !words.is_empty())
        .map(|words| resolve::reference(workspace, words))
        .transpose()?;
    let mut records = Records::lock(&project)?;
    if records.has_waited() && !args.forget.is_empty() {
        return Err(Error::new(
            ErrorKind::Local,
            "nothing was forgotten, since the other run may have just sent it",
        )
        .hint("look at `ct seen` again"));
    }
    let mut changes = Vec::new();
    if args.reset {
        changes.push(reset(workspace, &mut records)?);
    }
    if let Some(job) = job {
        changes.push(settle(&mut records, &args.sent[0], &job)?);
    }
    for name in &args.forget {
        changes.push(forget(&mut records, name)?);
    }
    records.save_outbox()?;
    changes.iter().for_each(|change| {
        view::note(format!(
            "{}{change}",
            if workspace.is_dry {
                "would be done: "
            } else {
                ""
            }
        ))
    });
    if args.format.json {
        list(&records, true)
    } else {
        Ok(Done::default())
    }
}

fn list(records: &Records, as_json: bool) -> Result<Done, Error> {
    let time = |at: Timestamp| format!("{at:.0}");
    let entries = records.ledger()?.entries().map(|(host, path, entry)| {
        let (sha256, blob) = match &entry.content {
            Content::Sha256(sha256) => (Some(sha256), None),
            Content::Blob(blob) => (None, Some(blob)),
        };
        File {
            host,
            path,
            status: entry.status.as_str(),
            sha256,
            blob,
            recorded_at: time(entry.at),
        }
    });
    let unknown = records.outbox.sending.iter().map(|intent| {
        let order = &intent.order;
        File {
            host: &order.host,
            path: &order.path,
            status: "unknown",
            sha256: order.sha256.as_ref(),
            blob: None,
            recorded_at: time(intent.at),
        }
    });
    let files: Vec<_> = entries.chain(unknown).collect();
    if as_json {
        view::json::print_list("files", &files, &[])?;
    } else {
        let mut table = Table::new([
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
            ("SHA-256", Fit::Whole),
            ("WHEN", Fit::Whole),
        ]);
        for file in &files {
            let digest = file.sha256.map_or("", |sha256| &sha256.as_str()[..7]);
            table.add([
                file.host.as_str(),
                file.path.as_str(),
                file.status,
                digest,
                &file.recorded_at,
            ]);
        }
        table.print()?;
        if files.is_empty() {
            view::note("the ledger is empty");
        }
    }
    warn_of_unknown(records);
    Ok(Done::default())
}

fn reset(workspace: &Workspace, records: &mut Records) -> Result<String, Error> {
    let (repo, branch) = (&records.project.repo, &records.file.branch);
    repo.git.fetch(branch, &workspace.ssh)?;
    let mut files = repo.sbatch_files(&repo.origin_commit(branch)?)?;
    files.retain(|file| records.file.targets.contains_key(&file.host));
    let ledger = records.file.ledger.get_or_insert_with(Ledger::started);
    files
        .iter()
        .for_each(|file| ledger.skip(file, Timestamp::now()));
    Ok(format!(
        "{} on origin marked skipped",
        count(files.len(), "sbatch file")
    ))
}

/// The one recorded file that `name` stands for. Forgetting on two clusters at once could double a job.
fn find<'a>(
    records: &Records,
    name: &str,
    among: impl Iterator<Item = (&'a Host, &'a RepoPath)>,
    what: &str,
) -> Result<(Host, RepoPath), Error> {
    let (all, typed): (BTreeSet<_>, _) =
        (among.collect(), records.project.repo.path_from_top(name));
    match all
        .iter()
        .filter(|(_, path)| path.answers_to(&typed))
        .collect::<Vec<_>>()[..]
    {
        [&(host, path)] => Ok((host.clone(), path.clone())),
        [] => {
            let names = all.iter().map(|(_, path)| {
                if name.contains('/') {
                    path.as_str()
                } else {
                    path.file_name()
                }
            });
            Err(
                Error::new(ErrorKind::NoFile, format!("{name} is not {what}")).suggesting(
                    name,
                    names,
                    "`ct seen` lists the files",
                ),
            )
        }
        ref several => Err(Error::new(
            ErrorKind::NoFile,
            format!("more than one file is called {name}"),
        )
        .hint(format!(
            "write one of {}",
            text::some_of(several.iter().map(|(_, path)| path))
        ))),
    }
}

fn unsettled<'a>(records: &'a Records) -> impl Iterator<Item = (&'a Host, &'a RepoPath)> {
    records
        .outbox
        .sending
        .iter()
        .map(|intent| (&intent.order.host, &intent.order.path))
}

fn forget(records: &mut Records, name: &str) -> Result<String, Error> {
    let in_ledger = records
        .file
        .ledger
        .iter()
        .flat_map(Ledger::entries)
        .map(|(host, path, _)| (host, path));
    let (host, path) = find(
        records,
        name,
        in_ledger.chain(unsettled(records)),
        "in the ledger",
    )?;
    records
        .outbox
        .sending
        .retain(|intent| intent.order.path != path);
    records
        .file
        .ledger
        .iter_mut()
        .for_each(|ledger| ledger.forget(&host, &path));
    Ok(format!("forgot {path}, so it is new again"))
}

fn settle(records: &mut Records, name: &str, job: &JobRef) -> Result<String, Error> {
    let on_host = unsettled(records).filter(|(host, _)| **host == job.host);
    let (_, path) = find(
        records,
        name,
        on_host,
        &format!("an unknown send to {}", job.host),
    )?;
    let intents = records
        .outbox
        .sending
        .iter()
        .filter(|intent| intent.order.path == path)
        .take(1);
    let sent: Vec<_> = intents
        .map(|intent| Submission::of(intent, job.id.base, intent.clusters.first().cloned()))
        .collect();
    records.settle(&sent)?;
    Ok(format!("recorded {path} as {job}"))
}
