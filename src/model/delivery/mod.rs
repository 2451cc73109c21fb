//! What comes of a planned job: when it can go, what sbatch's receipt proves, and its fate.

pub mod judge;
pub mod outgoing;
pub mod readiness;
pub mod receipt;
