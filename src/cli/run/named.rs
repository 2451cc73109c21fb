//! `ct run HOST [FILE...]`: chosen files, whether or not they ran before.

use super::Args;
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::Host;
use crate::model::plan::grid;
use crate::model::plan::ledger::SbatchFile;
use crate::model::track::reference::JobRef;
use crate::send::Dispatch;
use crate::send::plan::{Item, Plan};
use crate::view::{self, prompt, text};
use crate::workspace::Workspace;

pub fn run(
    workspace: &Workspace,
    args: &Args,
    mut dispatch: Dispatch,
    (host, names): (&Host, &[String]),
    files: &[SbatchFile],
    after: &[JobRef],
) -> Result<Done, Error> {
    let files: Vec<_> = files.iter().filter(|file| file.host == *host).collect();
    let mut chosen = Vec::new();
    for name in names {
        let file =
            find(&dispatch, &files, name)?.ok_or_else(|| not_found(&dispatch, &files, name))?;
        chosen.extend(Some(file).filter(|file| !chosen.contains(file)));
    }
    if names.is_empty() && dispatch.surveys.contains_key(host) {
        chosen = checklist(workspace, &dispatch, host, &files)?;
        if chosen.is_empty() {
            return dispatch.cancel(&args.afterwards);
        }
    }

    // File by file, so that each link of a chain goes out for all points in one call.
    let points = grid::points(&args.each, chosen.len())?;
    let mut items: Vec<Item> = Vec::new();
    for file in chosen {
        for point in &points {
            let parent = items
                .len()
                .checked_sub(points.len())
                .filter(|_| args.chain)
                .map(|position| items[position].order.key());
            let mut item = args.item(
                &dispatch,
                file,
                point.clone(),
                if parent.is_some() { &[] } else { after },
            )?;
            item.follows = parent;
            items.push(item);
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

/// The one file that `name` stands for. A file directly in the cluster's folder wins over deeper ones.
pub fn find<'a>(
    dispatch: &Dispatch,
    files: &[&'a SbatchFile],
    name: &str,
) -> Result<Option<&'a SbatchFile>, Error> {
    let name = dispatch.records.project.repo.path_from_top(name);
    let matches: Vec<_> = files
        .iter()
        .copied()
        .filter(|file| file.path.answers_to(&name))
        .collect();
    let direct = matches
        .iter()
        .find(|file| file.path.answers_to(&format!("slurm/{}/{name}", file.host)));
    match (direct, &matches[..]) {
        (Some(file), _) | (None, [file]) => Ok(Some(file)),
        (None, []) => Ok(None),
        (None, several) => Err(Error::new(
            ErrorKind::NoFile,
            format!("more than one file is called {name}"),
        )
        .hint(format!(
            "write one of {}",
            text::some_of(several.iter().map(|file| &file.path))
        ))),
    }
}

pub fn not_found(dispatch: &Dispatch, files: &[&SbatchFile], name: &str) -> Error {
    let stem = |name: &str| {
        name.rsplit('/')
            .next()
            .unwrap_or(name)
            .trim_end_matches(".sbatch")
            .to_owned()
    };
    let stems: Vec<_> = files.iter().map(|file| stem(file.path.as_str())).collect();
    let hosts = dispatch.records.file.targets.keys().map(Host::as_str);
    let place = text::some_of(dispatch.surveys.keys().map(|host| format!("slurm/{host}/")));
    let place = if place.is_empty() {
        "slurm/".to_owned()
    } else {
        place
    };
    Error::new(
        ErrorKind::NoFile,
        format!(
            "origin/{} has no sbatch file {name} in {place}",
            dispatch.branch
        ),
    )
    .suggesting(
        &stem(name),
        stems.iter().map(String::as_str).chain(hosts),
        "ct sends pushed files that end in .sbatch; arguments for a script go after --",
    )
}

fn checklist<'a>(
    workspace: &Workspace,
    dispatch: &Dispatch,
    host: &Host,
    files: &[&'a SbatchFile],
) -> Result<Vec<&'a SbatchFile>, Error> {
    if files.is_empty() {
        return Err(Error::new(
            ErrorKind::NoFile,
            format!(
                "origin/{} has no sbatch files in slurm/{host}/",
                dispatch.branch
            ),
        )
        .hint("add one, then `ct push`"));
    }
    if workspace.ssh.is_rehearsal() && !view::can_ask() {
        return Ok(files.to_vec());
    }
    let standing = |file| {
        dispatch
            .records
            .standing(file)
            .map(|standing| standing.to_string())
            .unwrap_or_default()
    };
    let items: Vec<_> = files
        .iter()
        .map(|file| (format!("{}  {}", file.path, standing(file)), false))
        .collect();
    let ticked = prompt::checklist(
        &format!("Which files on {host}?"),
        &items,
        &format!("name the FILES: `ct run {host} FILE...`"),
    )?;
    Ok(ticked
        .into_iter()
        .flatten()
        .map(|position| files[position])
        .collect())
}
