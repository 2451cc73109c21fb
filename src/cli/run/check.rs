//! `ct run --check`

use super::choice::Files;
use super::files::FileFinder;
use super::options::Options;
use crate::cli::Done;
use crate::model::error::{Error, Result};
use crate::model::plan::points::SweepKind;
use crate::model::run::values;
use crate::send::check::{Checked, check};
use crate::sink::Sink;
use crate::view::check::Checks;
use crate::view::{Report, Ui};
use crate::workspace::Workspace;

pub fn run(
    ui: &Ui,
    workspace: &Workspace,
    options: &Options,
    finder: &FileFinder,
    files: &Files,
) -> Result<Done> {
    let has_values = options.rows.iter().any(|row| !row.is_empty());
    if has_values || options.kind == SweepKind::Chain || !options.after_words.is_empty() {
        ui.warn(&Error::warning(
            "--check asks about each file alone, without --each, --chain and --after",
        ));
    }
    let mut errors = Vec::new();
    let checked = ask(workspace, options, finder, files, &mut errors)?;
    if checked.is_empty() && errors.is_empty() && !options.afterwards.json {
        ui.note("nothing to check");
    }
    let report = Checks::new(checked);
    let printed = if options.afterwards.json {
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
    options: &Options,
    finder: &FileFinder,
    files: &Files,
    errors: &mut Vec<Error>,
) -> Result<Vec<Checked>> {
    let files = match files {
        Files::New => finder.offered(),
        Files::Unnamed => finder.all()?,
        Files::Named(names) => finder.named_once(names)?,
    };
    // The first point stands for them all.
    let flags = values::fill_options(&options.settings.options, &options.rows[0]);
    let commit = &finder.facts.origin.commit;
    Ok(check(
        &workspace.runner,
        finder.records,
        commit,
        &files,
        &flags,
        errors,
    ))
}
