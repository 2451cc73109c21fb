//! Jobs after they are sent: how they are named, and what state they are in.

pub mod merge;
pub mod reference;
