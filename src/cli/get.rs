//! `ct get`

use std::path::PathBuf;

use itertools::Itertools;

use super::Done;
use super::flags::Answers;
use crate::model::error::{Error, Result};
use crate::model::reference::JobRef;
use crate::model::track::selector::Selector;
use crate::model::words::count;
use crate::monitor::Tracking;
use crate::sink::Sink;
use crate::store::download::Destination;
use crate::transfer::copy::copy;
use crate::transfer::get::{self, CopyPlan, FileCopy, Source};
use crate::view::{Ui, text};
use crate::workspace::{Workspace, select};

/// Copy results to this computer
#[derive(clap::Args)]
#[command(after_help = "\
Files keep their paths below the destination. Unchanged ones are skipped, and a
file that git tracks here is never written over.

Examples:
  ct get hpc1:results                     a folder in the clone
  ct get 'hpc1:runs/*/metrics.json' -o from-hpc1
  ct get hpc1:4821:model.pt               from that job's folder, pinned or not")]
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
    let sources: Vec<_> = args
        .sources
        .iter()
        .map(|typed| source(workspace, typed))
        .try_collect()?;
    let mut destination = Destination::new(&args.output)?;
    let mut errors = Vec::new();
    let listed = get::list(&Tracking::new(workspace)?, &sources, &mut errors);
    if workspace.is_echo() {
        return Ok(Done::with_errors(errors));
    }
    let mut plan = CopyPlan::new(listed, &mut destination)?;
    ui.warn_of_all(&plan.warnings);
    errors.append(&mut plan.errors);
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

    let copied = copy(&workspace.runner, &plan.copies);
    errors.extend(copied.errors);
    if copied.files + plan.unchanged > 0 {
        let files = count(copied.files, "file");
        ui.note(&format!(
            "copied {files} ({}); {} unchanged",
            text::bytes(copied.bytes),
            plan.unchanged
        ));
    }
    warn_if_not_ignored(ui, workspace, &plan.copies)?;
    Ok(Done::with_errors(errors))
}

/// `HOST:PATH`, `HOST:ID:PATH` or `last:PATH`.
fn source(workspace: &Workspace, typed: &str) -> Result<Source> {
    let malformed = || {
        Error::usage(format!("{typed:?} is not HOST:PATH"))
            .hint("write hpc1:results, or hpc1:4821:results")
    };
    let (selector, path) = Selector::split_off(typed).ok_or_else(malformed)?;
    let (host, job) = match selector {
        Selector::Host(host) => (workspace.host(host.as_str())?, None),
        job => {
            let JobRef { host, id } = select::job_of(workspace, job)?;
            (host, Some(id))
        }
    };
    let folder = match workspace.clone_on(&host)? {
        Some(clone) => clone,
        None => "~".parse()?,
    };
    Ok(Source {
        pattern: path.parse().map_err(|_| malformed())?,
        host,
        job,
        folder,
    })
}

/// The largest file stands for them all, since each question starts git.
fn warn_if_not_ignored(ui: &Ui, workspace: &Workspace, copies: &[FileCopy]) -> Result<()> {
    if let Some(largest) = copies.iter().max_by_key(|copy| copy.file.size)
        && let Some(found) = workspace.find_project()?
        && largest.to.starts_with(found.project.repo.top())
        && !found
            .project
            .repo
            .git
            .is_ignored(&largest.to.to_string_lossy())
    {
        let message = format!(
            "git does not ignore {}, so `ct push` would commit it",
            largest.file.name
        );
        ui.warn(&Error::warning(message));
    }
    Ok(())
}
