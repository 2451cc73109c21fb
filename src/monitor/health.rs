//! How long the logs of running jobs have been silent.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::{Job, LONG_SILENCE_SECONDS};
use crate::model::slurm::job_id::JobId;
use crate::model::slurm::log_pattern::log_paths;
use crate::remote::Runner;
use crate::remote::health::LogAges;

const BETWEEN_READINGS: Duration = Duration::from_secs(60);

/// Sets it for each of `jobs` whose log is there. It asks Slurm nothing.
pub fn measure_silence(runner: &Runner, host: &Host, jobs: Vec<&mut Job>) -> Result<()> {
    let paths: Vec<_> = jobs.iter().map(|job| log_paths(job)).collect();
    let all = paths.concat();
    if all.is_empty() {
        return Ok(());
    }
    let mut ages = runner.run(host, &LogAges(&all))?.into_iter();
    for (job, paths) in jobs.into_iter().zip(paths) {
        job.silent_seconds = ages.by_ref().take(paths.len()).flatten().min();
    }
    Ok(())
}

pub fn may_be_long_silent(job: &Job) -> bool {
    job.state.is_running() && job.elapsed_seconds >= Some(LONG_SILENCE_SECONDS)
}

/// For a watch, which looks more often than silences change.
#[derive(Default)]
pub struct SilenceWatch {
    read_at: Option<Instant>,
    seconds: HashMap<JobId, Option<u64>>,
}

impl SilenceWatch {
    /// The queue has answered, so a failure here is not worth an outage.
    pub fn mark(&mut self, runner: &Runner, host: &Host, jobs: &mut [Job]) {
        if self
            .read_at
            .is_none_or(|time| time.elapsed() >= BETWEEN_READINGS)
        {
            self.read_at = Some(Instant::now());
            let _ = measure_silence(
                runner,
                host,
                jobs.iter_mut()
                    .filter(|job| may_be_long_silent(job))
                    .collect(),
            );
            self.seconds = jobs
                .iter()
                .map(|job| (job.id.clone(), job.silent_seconds))
                .collect();
        }
        for job in jobs.iter_mut().filter(|job| may_be_long_silent(job)) {
            job.silent_seconds = self.seconds.get(&job.id).copied().flatten();
        }
    }
}
