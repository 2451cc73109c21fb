//! What ct does on a host. Each operation is a value: a script beside the parser of its reply.
//! Only [`Runner`] does anything with one.

pub mod accounting;
pub mod address;
pub mod cancel;
pub mod check;
pub mod checkout;
pub mod clone;
mod clone_failure;
pub mod cloning;
pub mod commit_upload;
pub mod doctor;
mod end_records;
pub mod files;
pub mod health;
pub mod hold;
pub mod interactive;
pub mod journal;
mod last_lines;
mod log_list;
pub mod log_paths;
pub mod logs;
pub mod nodes;
pub mod queue;
mod queue_rows;
pub mod recovery;
pub mod reflog;
pub mod reset;
pub mod results;
mod runner;
pub mod sbatch;
pub mod send;
mod send_answer;
mod shell;
pub mod simulation;
mod slurm;
pub mod snapshot_download;
pub mod split;
pub mod survey;
pub mod upload;
pub mod waiters;
pub mod waiting_reasons;

pub use runner::{Mode, Runner};

use crate::model::error::{Error, Result};
use crate::model::names::Host;
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;

pub trait Operation {
    type Answer;

    /// The script, which also has the commands that a person would type for it.
    fn script(&self) -> Script;

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Self::Answer>;

    /// For a reply that ended early because of `cause`. Most operations have no use for half a reply.
    fn parse_cut(&self, _reply: &Reply, _host: &Host, cause: Error) -> Result<Self::Answer> {
        Err(cause)
    }

    /// The answer of a host on which all is well.
    fn assumed_answer(&self) -> Self::Answer;
}
