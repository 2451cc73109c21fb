//! `ct run --check`

use super::files::FileFinder;
use super::{Args, Files};
use crate::cli::Done;
use crate::model::error::Result;
use crate::send::check::check;
use crate::sink::Sink;
use crate::view::check::Checks;
use crate::view::{Report, Ui};
use crate::workspace::Workspace;

pub fn run(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    finder: &FileFinder,
    choice: &Files,
) -> Result<Done> {
    let files = match choice {
        Files::New => finder
            .facts
            .offered(finder.hosts)
            .into_iter()
            .cloned()
            .collect(),
        Files::Named(names) if names.is_empty() => finder.all(),
        Files::Named(names) => finder.named(names)?,
    };
    let commit = &finder.facts.origin.commit;
    let mut errors = Vec::new();
    let checked = check(
        &workspace.runner,
        finder.records,
        commit,
        &files,
        &args.overrides.options(),
        &mut errors,
    );
    if workspace.is_echo() {
        return Ok(Done::with_errors(errors));
    }
    let report = Checks::new(checked);
    if args.afterwards.json {
        ui.json(&report, &errors)?;
    } else if files.is_empty() {
        ui.note("nothing to check");
    } else {
        report.print(ui)?;
    }
    Ok(Done::with_errors(errors).failing_unless(!report.has_refusal()))
}
