//! The points of a sweep would write over each other's log unless its name has the job's id.

use itertools::Itertools;

use super::decision::Plan;
use super::job::PlannedJob;
use crate::model::error::Error;
use crate::model::names::FileKey;
use crate::model::slurm::log_pattern::is_unique;
use crate::model::slurm::sbatch_option::SbatchOption;

/// A script, a pattern, and the job's name if the pattern has that.
type SharedLog = (FileKey, String, Option<String>);

pub(super) fn give_each_job_its_own(plan: &mut Plan) {
    let writers = plan.jobs.iter().flat_map(logs_without_id).counts();
    for job in &mut plan.jobs {
        for log in logs_without_id(job)
            .into_iter()
            .filter(|log| writers[log] > 1)
        {
            let (file, shared, _) = log;
            let own = with_job_id(&shared);
            rename_log(job, &shared, &own);
            let warning = Error::warning(format!(
                "the jobs would share the log {shared}, so each gets {own}"
            ));
            let warning = warning.on(&file.host);
            if !plan.warnings.contains(&warning) {
                plan.warnings.push(warning);
            }
        }
    }
}

fn logs_without_id(job: &PlannedJob) -> Vec<SharedLog> {
    let mut logs = Vec::new();
    for pattern in job.directives.log_patterns() {
        if pattern != "/dev/null" && !is_unique(Some(pattern), false) {
            let name = job
                .directives
                .name
                .clone()
                .filter(|_| pattern.contains("%x"));
            logs.push((job.step.spec.file(), pattern.to_owned(), name));
        }
    }
    logs
}

fn with_job_id(pattern: &str) -> String {
    match pattern.rsplit_once('.') {
        Some((stem, extension)) if !extension.contains('/') => format!("{stem}-%j.{extension}"),
        _ => format!("{pattern}-%j"),
    }
}

fn rename_log(job: &mut PlannedJob, old: &str, new: &str) {
    let directives = &mut job.directives;
    for (option, pattern) in [
        ("output", &mut directives.output),
        ("error", &mut directives.error),
    ] {
        if pattern.as_deref() == Some(old) {
            *pattern = Some(new.to_owned());
            job.step.spec.options.push(SbatchOption::long(option, new));
        }
    }
}
