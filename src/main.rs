//! ct sends SLURM jobs to several clusters from one computer. `docs/code.md` is the map.

mod child;
mod cluster;
mod commands;
mod context;
mod dispatch;
mod git;
mod interrupt;
mod model;
#[cfg(test)]
mod properties;
mod ssh;
mod store;
mod tracking;
mod ui;

use std::process::ExitCode;

use model::fault::{Done, Fault, Kind};

fn main() -> ExitCode {
    let cli = commands::Cli::from_command_line();
    let done = interrupt::listen()
        .map_err(Fault::from)
        .and_then(|()| cli.run())
        .unwrap_or_else(|fault| {
            let done = Done::from(vec![fault]);
            // The error is on stderr too, so there is nothing to add if this fails.
            let _ = cli.print_empty_json(&done.faults);
            done
        });
    let mut faults: Vec<_> = done
        .faults
        .iter()
        .filter(|fault| !fault.is_silent())
        .collect();
    let is_interrupted = faults.iter().any(|fault| fault.kind == Kind::Interrupted);
    faults.retain(|fault| fault.kind != Kind::Interrupted);
    faults.iter().for_each(|fault| ui::error(fault));
    ExitCode::from(match faults[..] {
        _ if is_interrupted => interrupt::EXIT_STATUS,
        [] => done.status,
        [fault] if fault.kind == Kind::Usage => 2,
        _ => 1,
    })
}
