//! Each remote script beside the parser of its reply. Nothing here runs anything.

pub mod accounting;
pub mod cancel;
pub mod check;
pub mod clone;
pub mod doctor;
pub mod files;
pub mod interactive;
pub mod logs;
pub mod nodes;
pub mod queue;
pub mod recovery;
pub mod reset;
pub mod send;
pub mod setup;
mod shell;
mod slurm;
pub mod survey;
