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
mod ssh;
mod store;
mod view;
mod workspace;

use std::process::ExitCode;

use model::error::{Done, Error, ErrorKind};

fn main() -> ExitCode {
    let cli = cli::Cli::from_command_line();
    let done = interrupt::listen()
        .map_err(Error::from)
        .and_then(|()| cli.run())
        .unwrap_or_else(|error| {
            let done = Done::from(vec![error]);
            // The error is on stderr too, so there is nothing to add if this fails.
            let _ = cli.print_empty_json(&done.errors);
            done
        });
    let mut errors: Vec<_> = done
        .errors
        .iter()
        .filter(|error| !error.is_silent())
        .collect();
    let is_interrupted = errors
        .iter()
        .any(|error| error.kind == ErrorKind::Interrupted);
    errors.retain(|error| error.kind != ErrorKind::Interrupted);
    errors.iter().for_each(|error| view::error(error));
    ExitCode::from(match errors[..] {
        _ if is_interrupted => interrupt::EXIT_STATUS,
        [] => done.status,
        [error] if error.kind == ErrorKind::Usage => 2,
        _ => 1,
    })
}
