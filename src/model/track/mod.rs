//! Jobs after they are sent: how they are selected, and what state they are in.

pub mod cancel;
pub mod cause;
pub mod describe;
pub mod diagnosis;
pub mod filter;
pub mod group;
pub mod label;
pub mod reconcile;
pub mod selector;
pub mod states;
