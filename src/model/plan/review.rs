//! What the user should know about a plan before agreeing to it.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::code_change::CodeChange;
use super::decision::Plan;
use super::facts::Facts;
use super::job::{Place, PlannedJob};
use crate::model::error::{Error, Warning};
use crate::model::project::target::Target;
use crate::model::run::spec::JobSpec;
use crate::model::slurm::log_pattern;
use crate::model::words::some_of;

pub fn warnings(plan: &Plan, facts: &Facts) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let files = plan.jobs.iter().unique_by(|job| job.step.spec.file());
    warnings.extend(files.filter_map(script_of_other_cluster));
    for check in [escape_from_pin, unexpanded_log_folder, log_for_each_part] {
        warnings.extend(plan.jobs.iter().filter_map(check));
    }
    warnings.extend(other_setup_files(plan, facts));
    for (host, survey) in facts.surveys {
        if plan.moves_clone_on(host) {
            let change = CodeChange::of(host, survey, facts.origin, facts.commits);
            warnings.extend(change.map(|change| change.warning()));
        }
    }
    warnings
}

fn script_of_other_cluster(job: &PlannedJob) -> Option<Warning> {
    let JobSpec { host, path, .. } = &job.step.spec;
    let other = path.cluster_folder().filter(|folder| folder != host)?;
    Some(Error::warning(format!(
        "{path} is in {other}'s folder, and goes to {host}"
    )))
}

fn escape_from_pin(job: &PlannedJob) -> Option<Warning> {
    let folder = job.directives.chdir.as_ref()?;
    let leaves_the_pin = folder.starts_with(['/', '~']) || folder.contains("..");
    if !job.step.spec.pinned || !leaves_the_pin {
        return None;
    }
    let path = &job.step.spec.path;
    Some(Error::warning(format!(
        "{path} runs in {folder} by --chdir, so only the script itself is pinned"
    )))
}

fn log_for_each_part(job: &PlannedJob) -> Option<Warning> {
    let pattern = job.directives.log_patterns().find(|pattern| {
        job.step.spec.continues > 0 && (pattern.contains("%N") || pattern.contains("%r"))
    })?;
    Some(
        Error::warning(format!(
            "each part may have another {pattern}, and `ct log` shows only one"
        ))
        .hint("name the log with %j alone"),
    )
}

fn unexpanded_log_folder(job: &PlannedJob) -> Option<Warning> {
    let pattern = job
        .directives
        .log_patterns()
        .find(|pattern| log_pattern::has_shell_folder(pattern))?;
    let message = format!(
        "{} logs to {pattern}, and Slurm expands neither ~ nor variables there, so the job may fail at once",
        job.step.spec.path
    );
    Some(Error::warning(message).hint(
        "write the whole path, with %u for your name, or one from the clone such as logs/%j.out",
    ))
}

/// Setup runs in the clone, whose environment the pins share.
fn other_setup_files(plan: &Plan, facts: &Facts) -> Vec<Warning> {
    let pinned = plan.jobs.iter().filter(|job| job.place == Place::Pin);
    let pins: BTreeSet<_> = pinned
        .map(|job| {
            (
                &job.step.spec.host,
                &job.step.spec.commit,
                job.step.spec.snapshot,
            )
        })
        .collect();
    let mut warnings = Vec::new();
    for (host, commit, is_snapshot) in pins {
        let Some(setup) = facts.targets.get(host).and_then(Target::setup) else {
            continue;
        };
        let mut head = facts
            .surveys
            .get(host)
            .and_then(|survey| survey.position.head.as_ref());
        if plan.advance.contains(host) {
            head = Some(&facts.origin.commit);
        }
        let files = head
            .map(|head| facts.commits.differing([head, commit], &setup.files))
            .unwrap_or_default();
        if files.is_empty() {
            continue;
        }
        let hint = if is_snapshot {
            format!("to set it up with yours, run `ct push` and `ct sync {host}` first")
        } else if *commit == facts.origin.commit {
            format!("to set it up with this commit's, run `ct sync {host}` first")
        } else {
            "--latest runs the commit that it is set up for".to_owned()
        };
        let message = format!(
            "the jobs get the clone's environment, which is set up with another {}",
            some_of(files)
        );
        warnings.push(Error::warning(message).hint(hint).on(host));
    }
    warnings
}
