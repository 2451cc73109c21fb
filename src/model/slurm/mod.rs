//! Slurm's own formats: ids, states, directives, GRES, host lists and file name patterns.

pub mod capacity;
pub mod dependency;
pub mod directives;
pub mod gres;
pub mod hostlist;
pub mod job;
pub mod job_id;
pub mod log_pattern;
pub mod options;
pub mod queue;
pub mod reason;
pub mod sbatch_option;
