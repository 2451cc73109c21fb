//! Bytes between a cluster and this computer: files, and the connections of a tunnel.

pub mod copy;
pub mod get;
pub mod put;
pub mod tunnel;
pub mod upload;
