//! `ct get`

use std::collections::HashMap;
use std::path::PathBuf;

use itertools::Itertools;

use super::Done;
use super::flags::Answers;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::reference::NamedJob;
use crate::model::remote_path::RemotePath;
use crate::model::run::{Run, values};
use crate::model::track::selector::Selector;
use crate::model::words::{count, some_of, texts};
use crate::monitor::Tracking;
use crate::sink::Sink;
use crate::store::stamps::Stamps;
use crate::transfer::copy::copy;
use crate::transfer::download::Destination;
use crate::transfer::get::{self, CopyPlan, FileCopy, Source};
use crate::view::prompt::Enter;
use crate::view::{Ui, text};
use crate::workspace::{Workspace, select};

/// Copy results to this computer
#[derive(clap::Args)]
#[command(after_help = "\
Files keep their paths below the destination. Unchanged ones are skipped, ct
asks before it replaces your own, and one that git tracks is never written over.

Examples:
  ct get hpc1:results                     a folder in the clone
  ct get 'hpc1:runs/*/metrics.json' -o from-hpc1
  ct get hpc1:4821:model.pt               from that job's folder, pinned or not
  ct get '@lr:runs/{LR}'                  each point's folder")]
pub struct Args {
    /// HOST:PATH from the clone, or HOST:ID:PATH from a job's folder
    #[arg(required = true, value_name = "HOST:PATH")]
    sources: Vec<String>,
    /// The destination
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let mut sources = Vec::new();
    for typed in &args.sources {
        sources.extend(sources_of(workspace, typed)?);
    }
    let mut destination = Destination::new(&args.output)?;
    let mut errors = Vec::new();
    let listed = get::list(&Tracking::new(workspace)?, &sources, &mut errors);
    if let Err(end) = workspace.runner.require_real_answers() {
        return Ok(Done::with_errors(errors).after(Err(end)));
    }
    let mut plan = CopyPlan::new(listed, &mut destination)?;
    errors.append(&mut plan.errors);
    let stamps = Stamps::in_folder(&workspace.state_folder);
    let doubtful = plan.take_doubtful(&stamps)?;
    let names = texts(doubtful.iter().map(|copy| &copy.file.name));
    match confirm_replacing(ui, workspace, &args.answers, &names, "here") {
        Ok(()) => plan.put_back(doubtful),
        Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
        Err(error) => errors.push(error),
    }

    if args.answers.dry_run {
        for FileCopy { host, file, .. } in &plan.copies {
            ui.line(&format!(
                "would copy {host}:{} ({})",
                file.name,
                text::bytes(file.size)
            ))?;
        }
        return Ok(Done::with_errors(errors));
    }

    let copied = copy(&workspace.runner, &plan.copies, &destination.folder);
    stamps.add(&copied.stamps);
    errors.extend(copied.errors);
    if copied.files + plan.unchanged > 0 {
        let files = count(copied.files, "file");
        ui.done(&format!(
            "copied {files} ({}); {} unchanged",
            text::bytes(copied.bytes),
            plan.unchanged
        ));
    }
    warn_if_not_ignored(ui, workspace, &plan.copies)?;
    Ok(Done::with_errors(errors))
}

/// With no terminal the answer is no, and the other files are still copied.
pub fn confirm_replacing(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    names: &[String],
    place: &str,
) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }

    let finding = format!(
        "they differ, and were edited or made {place} or came from elsewhere: {}",
        some_of(names)
    );
    if answers.are_given(workspace) || ui.can_ask() {
        ui.warn(&Error::warning(&finding));
        if answers.confirm(
            ui,
            workspace,
            &format!("Replace {}?", count(names.len(), "file")),
            Enter::No,
        )? {
            return Ok(());
        }
    }
    Err(
        Error::new(ErrorKind::Local, format!("not replaced, since {finding}"))
            .hint("-y replaces them; or copy to another folder"),
    )
}

/// For a run, one for each point that was sent, with its values in the path.
fn sources_of(workspace: &Workspace, typed: &str) -> Result<Vec<Source>> {
    let Some((selector, path)) =
        Selector::split_off(typed).filter(|(selector, _)| selector.is_run())
    else {
        return Ok(vec![source(workspace, typed)?]);
    };
    let selection = select::resolve(workspace, &[selector])?;
    let mut folders = HashMap::new();
    let mut sources = Vec::new();
    let points: Vec<_> = selection.runs.iter().map(Run::points).collect();
    let points = points.iter().flat_map(|points| points.iter());
    for sent in points.filter_map(|point| point.last_sent()?.submission()) {
        let host = &sent.spec.host;
        if !folders.contains_key(host) {
            folders.insert(host.clone(), folder_on(workspace, host)?);
        }
        sources.push(Source {
            host: host.clone(),
            job: None,
            workdir: sent.job.details.paths.workdir.clone(),
            pattern: values::fill(path, &sent.spec.env).parse()?,
            folder: folders[host].clone(),
        });
    }
    match selection.unsent_errors().pop() {
        Some(error) if sources.is_empty() => return Err(error),
        Some(warning) => workspace.sink.warn(&warning),
        None => {}
    }
    Ok(sources
        .into_iter()
        .unique_by(|source| {
            (
                source.host.clone(),
                source.workdir.clone(),
                source.pattern.to_string(),
            )
        })
        .collect())
}

/// The clone, or home on a host that has none.
fn folder_on(workspace: &Workspace, host: &Host) -> Result<RemotePath> {
    match workspace.clone_on(host)? {
        Some(clone) => Ok(clone),
        None => "~".parse(),
    }
}

/// `HOST:PATH`, `HOST:ID:PATH` or `last:PATH`.
pub fn source(workspace: &Workspace, typed: &str) -> Result<Source> {
    let malformed = || {
        Error::usage(format!("{typed:?} is not HOST:PATH"))
            .hint("write hpc1:results, or hpc1:4821:results")
    };
    let (selector, path) = Selector::split_off(typed).ok_or_else(malformed)?;
    let mut path = path.to_owned();
    let (host, job) = match selector {
        Selector::Host(host) => (workspace.host(host.as_str())?, None),
        job => {
            let reference = select::job_of(workspace, job)?;
            let named = NamedJob::by_number(reference.clone());
            if let Some(sent) = workspace.all_history()?.find(&named)? {
                path = values::fill(&path, &sent.spec.env);
            }
            (reference.host, Some(reference.id))
        }
    };
    let folder = folder_on(workspace, &host)?;
    Ok(Source {
        pattern: path.parse().map_err(|_| malformed())?,
        host,
        job,
        workdir: None,
        folder,
    })
}

/// The largest file stands for them all, since each question starts git.
fn warn_if_not_ignored(ui: &Ui, workspace: &Workspace, copies: &[FileCopy]) -> Result<()> {
    if let Some(largest) = copies.iter().max_by_key(|copy| copy.file.size)
        && let Some(found) = workspace.find_project()?
        && let Ok(in_project) = largest.to.strip_prefix(found.project.repo.top())
        && !found
            .project
            .repo
            .git
            .is_ignored(&largest.to.to_string_lossy())
    {
        let message = format!(
            "git does not ignore {}, so `ct push` would commit it",
            in_project.display()
        );
        ui.warn(&Error::warning(message));
    }
    Ok(())
}
