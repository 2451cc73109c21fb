//! Tests of the `ct` binary. Those in `lab` need real Slurm, which `tests/run` provides; the others
//! use a stand-in for ssh that runs the real scripts on this machine.

mod clones;
mod copies;
mod dry_run;
mod experiments;
mod files;
mod growing;
mod habits;
mod init;
mod keeping;
mod lab;
mod ledger;
mod live;
mod long_jobs;
mod manual;
mod meeting;
mod naming;
mod once;
mod own_commit;
mod prompts;
mod repositories;
mod results;
mod run;
mod screens;
mod secrets;
mod shared_settings;
mod sites;
mod spreading;
mod stored;
mod support;
mod two_machines;
mod upgrades;
mod watching;
mod whose_file;
mod wrap;
