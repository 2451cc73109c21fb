//! What is sent, and what became of it.
//!
//! A [`request::Request`] and the [`facts::Facts`] give a [`planner::Plan`], which holds a
//! [`run::Run`] of steps. Each step gets an [`attempt::Attempt`], sbatch's [`receipt::Receipt`]
//! decides its [`judge::Fate`], and a job that sbatch took is a [`submission::Submission`].

pub mod attempt;
mod continuing;
pub mod dependency;
pub mod experiment;
pub mod facts;
pub mod grid;
pub mod judge;
pub mod lanes;
pub mod ledger;
mod moving;
pub mod outbox;
pub mod patterns;
pub mod planner;
pub mod points_file;
pub mod receipt;
pub mod request;
mod rerun;
mod rerun_points;
mod resume;
pub mod review;
pub mod run;
#[cfg(test)]
pub mod samples;
pub mod spec;
pub mod submission;
pub mod target;
#[cfg(test)]
mod tests;
mod widening;
