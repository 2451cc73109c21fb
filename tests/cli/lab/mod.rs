//! Tests on real Slurm behind real sshd. `tests/run` brings the lab up and runs them.

mod afterwards;
mod anywhere;
mod experiments;
mod faults;
mod interactive;
mod links;
mod live;
mod moves;
mod results;
mod sending;
mod spreading;
mod sweeps;
mod truth;
mod two_machines;
mod uploading;
mod watching;

use crate::support::{World, until};

impl World {
    fn id(reference: &str) -> &str {
        reference.split_once(':').unwrap().1
    }

    /// As in 22 for 22.05.
    fn slurm_year(&self) -> u32 {
        let version = self.on("hpc1", "squeue -V").ok().stdout;
        let number = version.split(' ').nth(1).unwrap();
        number.split('.').next().unwrap().parse().unwrap()
    }

    fn state(&self, reference: &str) -> String {
        let (host, id) = reference.split_once(':').unwrap();
        self.on(host, &format!("squeue -h -t all -j {id} -o %T"))
            .stdout
            .trim()
            .to_owned()
    }

    #[track_caller]
    fn until_state(&self, reference: &str, state: &str) {
        until(&format!("{reference} to be {state:?}"), || {
            self.state(reference) == state
        });
    }

    #[track_caller]
    fn until_forgotten(&self, reference: &str) {
        // The controller clears old jobs once a minute.
        let started = std::time::Instant::now();
        until("a minute", || {
            self.state(reference).is_empty() || started.elapsed().as_secs() > 50
        });
        self.until_state(reference, "");
    }

    fn control(&self, verb: &str, reference: &str) {
        let (host, id) = reference.split_once(':').unwrap();
        self.on(host, &format!("scontrol {verb} {id}")).ok();
    }
}
