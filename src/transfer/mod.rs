//! Bytes between a cluster and this computer: files, and the connections of a tunnel.

pub mod copy;
pub mod download;
pub mod get;
pub mod partial;
pub mod put;
pub mod tunnel;
pub mod upload;
