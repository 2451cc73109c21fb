//! `ct sync`

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::flags::{Answers, Format};
use crate::model::error::{Done, Error, ErrorKind, or_rehearsed, sift};
use crate::model::names::{Branch, Host, ObjectId};
use crate::remote::{clone, reset};
use crate::send::{Contact, Dispatch};
use crate::ssh::fan_out::fan_out;
use crate::store::records::Records;
use crate::view::table::{Fit, Table};
use crate::view::{self, prompt, text};
use crate::workspace::Workspace;

/// Fast-forward the clones to origin's commit; start nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct sync
  ct sync hpc1 --branch sweep
  ct sync --reset hpc1        after a force-push, or edits on the cluster")]
pub struct Args {
    /// Clusters, or `all` [default: all]
    #[arg(value_name = "TARGET")]
    targets: Vec<String>,
    /// The branch to check out [default: the project's]
    #[arg(long, value_name = "B")]
    branch: Option<Branch>,
    /// Set a clone's own commits and edits aside under a ref, then move it
    #[arg(long)]
    reset: bool,
    #[command(flatten)]
    pub answers: Answers,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    host: &'a Host,
    status: &'static str,
    /// Where the clone is now, and where it was.
    head: Option<&'a ObjectId>,
    previous_head: Option<&'a ObjectId>,
    saved_ref: Option<&'a str>,
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let project = workspace.project()?;
    let records = Records::lock(&project)?;
    let named: Vec<_> = args
        .targets
        .iter()
        .filter(|target| *target != "all")
        .cloned()
        .collect();
    let hosts = records.file.select(&named)?;
    let mut dispatch = Dispatch::begin(
        workspace,
        records,
        &hosts,
        args.branch.as_ref(),
        Contact::Survey,
    )?;
    let mut moving: BTreeSet<Host> = dispatch.surveys.keys().cloned().collect();
    let mut kept = BTreeMap::new();
    if args.reset {
        kept = reset_clones(workspace, args, &mut dispatch, &mut moving)?;
    } else {
        for (host, survey) in dispatch
            .surveys
            .iter()
            .filter(|(_, survey)| !survey.position.edited.is_empty())
        {
            view::warn_of(&clone::dirty(host, &survey.position.edited));
        }
    }
    for host in moving.clone() {
        if dispatch.warn_of_exposed_jobs(&host)
            && !args.answers.are_given(workspace)
            && view::can_ask()
            && !prompt::confirm(&format!("Move {host} anyway?"), true)?
        {
            moving.remove(&host);
            dispatch.errors.push(left_alone(&host));
        }
    }
    let moved = if args.answers.dry_run {
        BTreeSet::new()
    } else {
        dispatch.advance(moving)?
    };
    if workspace.ssh.is_rehearsal() {
        return Ok(Done::default());
    }

    let rows: Vec<_> = hosts
        .iter()
        .map(|host| row(&dispatch, host, moved.contains(host), kept.get(host)))
        .collect();
    if args.format.json {
        view::json::print_list("hosts", &rows, &dispatch.errors)?;
    } else {
        let mut table = Table::new([
            ("HOST", Fit::Whole),
            ("STATUS", Fit::State),
            ("COMMIT", Fit::Wrap),
        ]);
        for row in &rows {
            let head = row.head.map_or("", ObjectId::short);
            let commit = match (row.status, row.previous_head) {
                ("behind", _) => format!("{head}, would move to {}", dispatch.commit.short()),
                ("updated" | "reset", Some(previous)) if row.head != Some(previous) => {
                    format!("{head} (was {})", previous.short())
                }
                _ => head.to_owned(),
            };
            table.add([row.host.as_str(), row.status, &commit]);
        }
        table.print()?;
    }
    Ok(dispatch.errors.clone().into())
}

fn row<'a>(
    dispatch: &'a Dispatch,
    host: &'a Host,
    has_moved: bool,
    kept: Option<&'a String>,
) -> Row<'a> {
    let previous_head = dispatch
        .surveys
        .get(host)
        .and_then(|survey| survey.position.head.as_ref());
    let has_failed = dispatch
        .errors
        .iter()
        .any(|error| error.host.as_ref() == Some(host) && error.kind != ErrorKind::Unknown);
    let (status, head) = match dispatch.is_behind(host) {
        _ if kept.is_some() => ("reset", Some(&dispatch.commit)),
        // A failure may have come before the move or after it.
        _ if has_failed => ("failed", None),
        true if has_moved => ("updated", Some(&dispatch.commit)),
        true => ("behind", previous_head),
        false => ("current", previous_head),
    };
    Row {
        host,
        status,
        head,
        previous_head,
        saved_ref: kept.map(String::as_str),
    }
}

fn left_alone(host: &Host) -> Error {
    Error::new(ErrorKind::Diverged, "the clone was left as it is")
        .hint(format!("run `ct sync {host}` when you are ready"))
        .on(host)
}

/// Resets the clones that need it and takes them out of `moving`. Returns the ref that each one's old state has.
fn reset_clones(
    workspace: &Workspace,
    args: &Args,
    dispatch: &mut Dispatch,
    moving: &mut BTreeSet<Host>,
) -> Result<BTreeMap<Host, String>, Error> {
    let (ssh, file, branch, commit) = (
        &workspace.ssh,
        &dispatch.records.file,
        &dispatch.branch,
        &dispatch.commit,
    );
    let previews = fan_out(std::mem::take(moving), |host| {
        let script = reset::preview_script(file.clone_on(&host)?, branch, commit);
        let commits = or_rehearsed(
            ssh.ask(&host, &script, |reply| reset::parse_preview(reply, &host)),
            Vec::new,
        )?;
        Ok((host, commits))
    });
    let (mut errors, mut chosen) = (Vec::new(), Vec::new());
    let on_origin = dispatch.records.project.repo.git.ancestry(commit)?;
    for (host, mut commits) in sift(previews, &mut errors) {
        commits.retain(|(id, _)| !on_origin.contains(id));
        let edited = &dispatch.surveys[&host].position.edited;
        if commits.is_empty() && edited.is_empty() && !ssh.is_rehearsal() {
            moving.insert(host);
            continue;
        }
        let lines = commits
            .iter()
            .map(|(id, subject)| format!("\n  commit {} {subject}", id.short()))
            .chain(edited.iter().map(|path| format!("\n  edits in {path}")));
        view::note(format!(
            "{host}: a reset would set aside{}",
            lines.collect::<String>()
        ));
        dispatch.warn_of_exposed_jobs(&host);
        match args.answers.confirm(
            workspace,
            &format!("Reset {host} to {}?", commit.short()),
            false,
        )? {
            _ if args.answers.dry_run => {}
            true => chosen.push(host),
            false => errors.push(left_alone(&host)),
        }
    }
    let name = format!(
        "refs/ct/saved/{}",
        text::local_time(jiff::Timestamp::now(), "%Y%m%d-%H%M%S%.3f")
    );
    let results = fan_out(chosen, |host| {
        let reply = ssh.call(
            &host,
            &reset::script(file.clone_on(&host)?, branch, commit, &name),
        )?;
        clone::first_error(&reply, &host).map_or(Ok(()), Err)?;
        view::note(format!("{host}: what was set aside is under {name}"));
        Ok((host, name.clone()))
    });
    let kept = sift(results, &mut errors).into_iter().collect();
    dispatch.errors.extend(errors);
    Ok(kept)
}
