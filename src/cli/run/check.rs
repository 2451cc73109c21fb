//! `ct run --check`

use super::files::FileFinder;
use super::{Args, Files};
use crate::cli::Done;
use crate::model::error::{Error, Result};
use crate::model::plan::grid::{self, Point};
use crate::send::check::{Checked, check};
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
    listed: &[Point],
) -> Result<Done> {
    if args.has_points() || args.chain || !args.after.is_empty() {
        ui.warn(&Error::warning(
            "--check asks about each file alone, without --each, --chain and --after",
        ));
    }
    let mut errors = Vec::new();
    let checked = ask(workspace, args, finder, choice, listed, &mut errors)?;
    if workspace.is_echo() {
        return Ok(Done::with_errors(errors));
    }
    if checked.is_empty() && errors.is_empty() && !args.afterwards.json {
        ui.note("nothing to check");
    }
    let report = Checks::new(checked);
    let printed = if args.afterwards.json {
        ui.json(&report, &errors)
    } else {
        report.print(ui)
    };
    let done = Done::with_errors(errors).failing_unless(!report.has_refusal());
    Ok(done.after(printed))
}

/// A host that cannot be asked adds to `errors`.
pub fn ask(
    workspace: &Workspace,
    args: &Args,
    finder: &FileFinder,
    choice: &Files,
    listed: &[Point],
    errors: &mut Vec<Error>,
) -> Result<Vec<Checked>> {
    let files = match choice {
        Files::New => finder
            .facts
            .offered(finder.hosts)
            .into_iter()
            .cloned()
            .collect(),
        Files::Unnamed => finder.all()?,
        Files::Named(names) => finder.named_once(names)?,
    };
    // The first point stands for them all.
    let points = grid::points(&args.each, listed, 1)?;
    let options = grid::fill_options(&args.overrides.options(), &points[0]);
    let commit = &finder.facts.origin.commit;
    Ok(check(
        &workspace.runner,
        finder.records,
        commit,
        &files,
        &options,
        errors,
    ))
}
