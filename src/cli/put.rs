//! `ct put`

use std::path::PathBuf;

use super::Done;
use super::flags::Answers;
use super::get::{confirm_replacing, source};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::words::count;
use crate::monitor::Tracking;
use crate::sink::Sink;
use crate::store::stamps::FileState;
use crate::store::stamps::Stamps;
use crate::transfer::get::Source;
use crate::transfer::put::{self, LocalFiles, PutPlan};
use crate::transfer::upload::{self, Outgoing};
use crate::view::{Ui, text};
use crate::workspace::Workspace;

/// Copy data that does not belong in git to a host
#[derive(clap::Args)]
#[command(after_help = "\
Files keep their paths below the destination. Unchanged ones are skipped, ct
asks before it replaces others, and one that git tracks is never written over.

Examples:
  ct put data hpc1:                       to data/ in the clone
  ct put ~/sets/cifar.tar 'hpc1:$SCRATCH/sets'")]
pub struct Args {
    /// Files and folders on this computer
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// A folder, from the clone; or HOST:ID:DEST, from a job's folder
    #[arg(value_name = "HOST:[DEST]")]
    destination: String,

    #[command(flatten)]
    pub answers: Answers,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let to = destination(workspace, &args.destination)?;
    let mut local = LocalFiles::default();
    for path in &args.paths {
        local.add_argument(path);
    }
    let mut errors = local.errors;
    if local.by_name.is_empty() {
        return Ok(Done::with_errors(errors));
    }
    let mut plan = put::plan(&Tracking::new(workspace)?, &to, local.by_name)?;
    errors.append(&mut plan.errors);
    let stamps = Stamps::in_folder(&workspace.state_folder);
    errors.extend(leave_out_doubtful(
        ui,
        workspace,
        &args.answers,
        &mut plan,
        &stamps,
    )?);

    if args.answers.dry_run {
        let here = std::env::current_dir().unwrap_or_default();
        for file in &plan.files {
            ui.line(&format!(
                "would copy {} to {}:{} ({})",
                file.from
                    .strip_prefix(&here)
                    .unwrap_or(&file.from)
                    .display(),
                to.host,
                file.remote_path(),
                text::bytes(file.found.len())
            ))?;
        }
        return Ok(Done::with_errors(errors));
    }
    let mut copied = Vec::new();
    let mut bytes = 0;
    let sent = upload::send(
        &workspace.runner,
        &to.host,
        &plan.files,
        |batch: &[Outgoing]| {
            for file in batch {
                copied.push(put::stamp(&to.host, file, &FileState::of(&file.found)));
                bytes += file.found.len();
            }
        },
    );
    errors.extend(sent.err());
    if !workspace.is_echo() && copied.len() + plan.unchanged > 0 {
        stamps.add(&copied);
        ui.done(&format!(
            "copied {} ({}); {} unchanged",
            count(copied.len(), "file"),
            text::bytes(bytes),
            plan.unchanged
        ));
        if let Some(first) = plan.files.first() {
            ui.note(&format!(
                "{} is now {}:{}",
                first.from.display(),
                to.host,
                first.remote_path()
            ));
        }
    }
    Ok(Done::with_errors(errors))
}

fn destination(workspace: &Workspace, typed: &str) -> Result<Source> {
    if !typed.contains(':') {
        return Err(Error::usage(format!("{typed:?} is not HOST:[DEST]"))
            .hint("the host comes last, with a colon: `ct put data hpc1:`"));
    }
    let dot = if typed.ends_with(':') { "." } else { "" };
    source(workspace, &format!("{typed}{dot}"))
}

/// Returns an error that names the files which stay as they are.
fn leave_out_doubtful(
    ui: &Ui,
    workspace: &Workspace,
    answers: &Answers,
    plan: &mut PutPlan,
    stamps: &Stamps,
) -> Result<Option<Error>> {
    let names = plan.doubtful_paths(stamps)?;
    match confirm_replacing(ui, workspace, answers, &names, "on the host") {
        Ok(()) => Ok(None),
        Err(error) if error.kind == ErrorKind::Interrupted => Err(error),
        Err(error) => {
            plan.leave_out(&names);
            Ok(Some(error))
        }
    }
}
