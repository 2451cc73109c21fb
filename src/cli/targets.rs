//! `ct targets`

use serde::Serialize;

use super::flags::Format;
use crate::git::Git;
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::{Branch, Host, ObjectId};
use crate::model::remote_path::RemotePath;
use crate::model::units::count;
use crate::remote::clone;
use crate::remote::doctor::{self, Health};
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view;
use crate::view::table::{Fit, Table};
use crate::workspace::{Found, Workspace};

/// Check each host: the link, Slurm, the clone and origin
#[derive(clap::Args)]
#[command(after_help = "\
In a project this checks its targets, and elsewhere every cluster.

Examples:
  ct targets
  ct targets --json")]
pub struct Args {
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    host: &'a Host,
    /// `ok`, `behind`, or the kind of the first error.
    status: String,
    reachable: bool,
    slurm_version: Option<String>,
    path: Option<&'a RemotePath>,
    head: Option<ObjectId>,
    behind: Option<usize>,
    reads_origin: Option<bool>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let project = workspace.find_project()?;
    let records = project
        .as_ref()
        .map(|(project, _)| Records::read(project))
        .transpose()?;
    let file = records.as_ref().map(|records| &records.file);
    let mut hosts: Vec<Host> = file
        .iter()
        .flat_map(|file| file.targets.keys().cloned())
        .collect();
    if hosts.is_empty() || !matches!(project, Some((_, Found::Chosen))) {
        hosts.extend(
            workspace
                .clusters(&[])?
                .into_iter()
                .filter(|host| !hosts.contains(host))
                .collect::<Vec<_>>(),
        );
    }
    let ssh = &workspace.ssh;
    let clone_on = |host| file.and_then(|file| Some((file.clone_on(host).ok()?, &file.branch)));
    let (answers, origin) = std::thread::scope(|threads| {
        let answers = threads.spawn(|| {
            fan_out(&hosts, |host| {
                ssh.ask(host, &doctor::script(clone_on(host)), |reply| {
                    doctor::parse(reply, host)
                })
            })
        });
        let origin =
            records.as_ref().map(|Records { project, file, .. }| {
                project.repo.git.fetch(&file.branch, ssh).and_then(|()| {
                    Ok((&project.repo.git, project.repo.origin_commit(&file.branch)?))
                })
            });
        (answers.join().unwrap_or_default(), origin.transpose())
    });
    if ssh.is_rehearsal() {
        return Ok(Done::default());
    }
    let mut errors = Vec::from_iter(origin.as_ref().err().cloned());
    let origin = origin.ok().flatten();
    let row = |(host, answer)| row(host, clone_on(host), answer, origin.as_ref(), &mut errors);
    let rows: Vec<Row> = hosts.iter().zip(answers).map(row).collect();
    if args.format.json {
        view::json::print_list("hosts", &rows, &errors)
    } else {
        print(&rows)
    }?;
    Ok(errors.into())
}

fn row<'a>(
    host: &'a Host,
    clone: Option<(&'a RemotePath, &Branch)>,
    answer: Result<Health, Error>,
    origin: Option<&(&Git, ObjectId)>,
    all_errors: &mut Vec<Error>,
) -> Row<'a> {
    let reachable = answer.is_ok();
    let Health {
        slurm_version,
        position,
        reads_origin,
        mut errors,
    } = answer.unwrap_or_else(|error| Health {
        errors: vec![error],
        ..Health::default()
    });
    let position = position.unwrap_or_default();
    if !position.edited.is_empty() {
        errors.push(clone::dirty(host, &position.edited));
    }
    let mut behind = None;
    if let Some(((git, commit), head)) = origin.zip(position.head.as_ref()) {
        behind = git.commits_between(head, commit);
        // A clone on another branch has that branch's commits, and a run switches it.
        if position.branch.as_ref() == clone.map(|(_, branch)| branch)
            && git.commits_between(commit, head) != Some(0)
        {
            let error = Error::new(
                ErrorKind::Diverged,
                "the clone has commits that origin lacks",
            );
            errors.push(
                error
                    .hint(format!("`ct sync --reset {host}` sets them aside"))
                    .on(host),
            );
        }
    }
    let is_current = origin
        .zip(position.head.as_ref())
        .is_none_or(|((_, commit), head)| commit == head);
    let status = match errors.first() {
        Some(error) => serde_json::to_value(error.kind)
            .ok()
            .and_then(|kind| kind.as_str().map(str::to_owned))
            .unwrap_or_default(),
        None => if is_current { "ok" } else { "behind" }.to_owned(),
    };
    all_errors.extend(errors);
    Row {
        host,
        status,
        reachable,
        slurm_version,
        path: clone.map(|(path, _)| path),
        head: position.head,
        behind,
        reads_origin,
    }
}

fn print(rows: &[Row]) -> Result<(), Error> {
    let columns = [
        ("HOST", Fit::Whole),
        ("STATUS", Fit::State),
        ("SLURM", Fit::Whole),
        ("CLONE", Fit::Cut),
        ("HEAD", Fit::Wrap),
        ("ORIGIN", Fit::Whole),
    ];
    let shown = if rows.iter().any(|row| row.path.is_some()) {
        columns.len()
    } else {
        3
    };
    let mut table = Table::new(columns.into_iter().take(shown));
    for row in rows {
        let behind = row
            .behind
            .filter(|commits| *commits > 0)
            .map(|commits| format!(", {} behind", count(commits, "commit")));
        let cells = [
            row.host.to_string(),
            row.status.clone(),
            row.slurm_version.clone().unwrap_or_default(),
            row.path.map(ToString::to_string).unwrap_or_default(),
            row.head
                .as_ref()
                .map(|head| format!("{}{}", head.short(), behind.unwrap_or_default()))
                .unwrap_or_default(),
            row.reads_origin
                .map_or("", |can| if can { "readable" } else { "unreadable" })
                .to_owned(),
        ];
        table.add(cells.into_iter().take(shown));
    }
    table.print()
}
