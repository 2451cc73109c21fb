//! What is decided. Nothing here asks, prints, sends or saves.
//!
//! [`select::select`] says what is due of a stored run. [`planner::plan`] turns that, by a
//! [`request::Request`] and the [`facts::Facts`], into the jobs to send now.

pub mod code_change;
mod continuing;
pub mod decision;
pub mod facts;
mod files;
pub mod grid;
pub mod growing;
pub mod habits;
pub mod job;
pub mod lanes;
mod logs;
pub mod moving;
mod own_code;
pub mod parents;
pub mod planner;
pub mod points;
pub mod points_file;
pub mod request;
pub mod rerun;
pub mod review;
pub mod select;
#[cfg(test)]
mod tests;
pub mod wrap;
