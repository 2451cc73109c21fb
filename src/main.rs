//! ct sends SLURM jobs to several clusters from one computer. `docs/code.md` is the map.

mod child;
mod cli;
mod git;
mod interrupt;
mod model;
mod monitor;
#[cfg(test)]
mod properties;
mod remote;
mod send;
mod sink;
mod ssh;
mod store;
mod transfer;
mod view;
mod workspace;

use std::process::ExitCode;
use std::sync::Arc;

use cli::{Cli, Done};
use model::error::{ErrorKind, Result};
use view::Ui;

use crate::ssh::askpass;

fn main() -> ExitCode {
    if let Some(question) = askpass::question() {
        askpass::decline(&question, &Ui::default());
        return ExitCode::FAILURE;
    }
    let cli = Cli::from_command_line();
    let ui = Arc::new(Ui::new(cli.hint_flags()));
    let done = run(&cli, &ui).unwrap_or_else(|error| {
        let done = Done::with_errors(vec![error]);
        // The error goes to stderr too, so there is nothing to add if this fails.
        let _ = cli.print_empty_json(&ui, &done.errors);
        done
    });
    ExitCode::from(finish(&ui, done))
}

fn run(cli: &Cli, ui: &Arc<Ui>) -> Result<Done> {
    interrupt::listen()?;
    cli.run(ui)
}

/// Prints the errors, and returns the exit status.
fn finish(ui: &Ui, done: Done) -> u8 {
    let mut was_interrupted = false;
    let mut kinds = Vec::new();
    for error in &done.errors {
        match error.kind {
            ErrorKind::Interrupted => was_interrupted = true,
            ErrorKind::ClosedPipe => {}
            kind => {
                ui.error(error);
                kinds.push(kind);
            }
        }
    }
    match kinds[..] {
        _ if was_interrupted => interrupt::EXIT_STATUS,
        [] => done.status,
        [ErrorKind::Usage] => 2,
        _ => 1,
    }
}
