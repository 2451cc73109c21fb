//! Which cluster each point of a spread run goes to.

pub mod load;
pub mod placing;
