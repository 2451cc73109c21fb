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

use std::env;
use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::Arc;

pub use self::remote::simulation::{Ending, SimulatedReply, Simulation};

use self::cli::{Cli, Done};
use self::model::error::ErrorKind;
use self::ssh::askpass;
use self::view::Ui;

const USAGE_STATUS: u8 = 2;

pub fn main() -> ExitCode {
    if let Some(question) = askpass::question() {
        askpass::decline(&question, &Ui::default());
        return ExitCode::FAILURE;
    }
    let cli = Cli::from_words(env::args_os().collect()).unwrap_or_else(|error| error.exit());
    if let Err(error) = interrupt::listen() {
        Ui::default().error(&error.into());
        return ExitCode::FAILURE;
    }
    ExitCode::from(run(&cli, None))
}

/// Runs `ct ARGS` in this process, against `simulation`, and returns its exit status.
pub fn run_simulated(args: &[String], simulation: Arc<dyn Simulation>) -> u8 {
    interrupt::reset();
    let words = ["ct"].into_iter().chain(args.iter().map(String::as_str));
    match Cli::from_words(words.map(OsString::from).collect()) {
        Ok(cli) => run(&cli, Some(simulation)),
        Err(error) => {
            let _ = error.print();
            USAGE_STATUS
        }
    }
}

fn run(cli: &Cli, simulation: Option<Arc<dyn Simulation>>) -> u8 {
    let ui = Arc::new(Ui::new(cli.hint_flags()));
    let done = cli.run(&ui, simulation).unwrap_or_else(|error| {
        let done = Done::with_errors(vec![error]);
        // The error goes to stderr too, so there is nothing to add if this fails.
        let _ = cli.print_empty_json(&ui, &done.errors);
        done
    });
    finish(&ui, done)
}

/// Prints the errors, and returns the exit status.
fn finish(ui: &Ui, done: Done) -> u8 {
    let mut was_interrupted = false;
    let mut kinds = Vec::new();
    for error in &done.errors {
        match error.kind {
            ErrorKind::Interrupted => was_interrupted = true,
            ErrorKind::NothingToAdd => {}
            kind => {
                ui.error(error);
                kinds.push(kind);
            }
        }
    }
    match kinds[..] {
        _ if was_interrupted => interrupt::EXIT_STATUS,
        [] => done.status,
        [ErrorKind::Usage] => USAGE_STATUS,
        _ => 1,
    }
}
