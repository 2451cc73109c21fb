//! Asks Slurm for the log paths that the queue did not give.

use std::collections::HashMap;

use super::{Operation, accounting, slurm};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::{Job, Paths};
use crate::model::slurm::job_id::JobNumber;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

/// scontrol serves where squeue has no `-O` separators, and sacct (since 24.05) for a forgotten job.
pub struct LogPaths<'a>(pub &'a Job);

/// By each task's raw id.
pub type PathsByJob = HashMap<JobNumber, Paths>;

impl Operation for LogPaths<'_> {
    type Answer = PathsByJob;

    fn script(&self) -> Script {
        let Self(job) = self;
        let number = job.id.number;
        let cluster = slurm::cluster_option(job.cluster.as_ref());
        let scontrol = format!("scontrol{cluster} show job {number}");
        let sacct = format!("accounting JobIDRaw,StdOut,StdErr -X -j {number}{cluster}");
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, accounting::LIBRARY]);
        script.line(format!("section control ask {scontrol} ||"));
        script.line(format!("{} patterns {sacct}", accounting::SECTION));
        script.by_hand(scontrol);
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<PathsByJob> {
        let mut found = parse_scontrol(reply.output("control").unwrap_or(""));
        for [id, stdout, stderr] in accounting::rows(reply.output("patterns").unwrap_or("")) {
            if let Some(number) = JobNumber::parse(id) {
                let paths = Paths {
                    stdout: slurm::value(stdout),
                    stderr: slurm::value(stderr),
                    ..Paths::default()
                };
                found.insert(number, paths);
            }
        }
        Ok(found)
    }

    /// The job has the default log, in the home folder.
    fn assumed_answer(&self) -> PathsByJob {
        let paths = Paths {
            workdir: Some("~".to_owned()),
            ..Paths::default()
        };
        HashMap::from([(self.0.raw_number(), paths)])
    }
}

/// Each job's record starts with `JobId=`, and each path has a line of its own.
fn parse_scontrol(output: &str) -> PathsByJob {
    let mut found = PathsByJob::new();
    let mut current = None;
    for line in output.lines() {
        if let Some(rest) = line.strip_prefix("JobId=") {
            current = rest.split(' ').next().and_then(JobNumber::parse);
        }
        if let Some(number) = current
            && let Some((key, value)) = line.trim_start().split_once('=')
        {
            take_path(found.entry(number).or_default(), number, key, value);
        }
    }
    found
}

fn take_path(paths: &mut Paths, number: JobNumber, key: &str, value: &str) {
    // Before 24.05 this is also what an array reports, though it writes slurm-%A_%a.out.
    let is_default = paths
        .workdir
        .as_ref()
        .is_some_and(|folder| value == format!("{folder}/slurm-{number}.out"));
    match key {
        "WorkDir" => paths.workdir = slurm::value(value),
        "StdOut" if !is_default => paths.stdout = slurm::value(value),
        "StdErr" if !is_default => paths.stderr = slurm::value(value),
        _ => {}
    }
}
