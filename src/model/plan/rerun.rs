//! The jobs of `ct rerun` and of late sends, which are made from the steps that are due.

use std::collections::HashSet;

use itertools::Itertools;

use super::facts::{Commits, Facts};
use super::job::{Place, PlannedJob};
use super::request::{Request, RerunWork};
use super::select::Due;
use super::wrap;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, ObjectId, RepoPath};
use crate::model::project::ledger::SbatchFile;
use crate::model::run::spec::JobSpec;
use crate::model::run::step::{Need, Step};
use crate::model::run::values;
use crate::model::slurm::job::Job;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::words::arguments;

pub(super) struct RerunPlanner<'a> {
    request: &'a Request,
    work: &'a RerunWork,
    facts: &'a Facts<'a>,
    /// Those of the steps that origin no longer has.
    lost_commits: HashSet<&'a ObjectId>,
}

impl<'a> RerunPlanner<'a> {
    pub fn new(
        request: &'a Request,
        work: &'a RerunWork,
        facts: &'a Facts,
        due: &'a [Due],
    ) -> Self {
        let tip = &facts.origin.commit;
        let mut lost_commits: HashSet<_> = due.iter().map(|due| &due.step.spec.commit).collect();
        lost_commits.retain(|commit| *commit != tip && !facts.commits.is_ancestor(commit, tip));
        Self {
            request,
            work,
            facts,
            lost_commits,
        }
    }

    /// More than one only for an array that sbatch would not take at once.
    pub fn jobs_for(&self, due: &Due) -> Result<Vec<PlannedJob>> {
        let step = self.step_for(due)?;
        let place = if step.spec.pinned {
            Place::Pin
        } else if self.moves_the_clone() {
            Place::MovedClone
        } else {
            Place::UnmovedClone
        };
        let script = self
            .facts
            .commits
            .script(&step.spec.commit, &step.spec.path)?;
        let mut job = PlannedJob::new(step, place, &script, self.facts)?;
        job.take_needs_of(due.step, self.must_keep_needs(due));
        if !self.request.after().is_empty() {
            job.drop_needs(|need| matches!(need, Need::Job(_)));
        }
        let options = &self.request.settings.options;
        if options.iter().any(|option| option.name() == "array") {
            return Ok(vec![job]);
        }
        Ok(job.for_tasks(&due.tasks))
    }

    /// A job that has run has had its parents. One that the user names is wanted even without them.
    fn must_keep_needs(&self, due: &Due) -> bool {
        let has_run = |job| self.facts.states.any_row(job, Job::may_have_written);
        due.step.is_unsent() || !due.is_named && !due.repeats.as_ref().is_some_and(has_run)
    }

    fn step_for(&self, due: &Due) -> Result<Step> {
        let old = due.step;
        let added = &self.request.settings.options[..];
        let with_added = |own: &[_]| SbatchOption::without_overridden([own, added].concat());
        let mut step = Step {
            typed_args: self.work.args.as_ref().unwrap_or(&old.typed_args).clone(),
            typed_options: old.typed_options.as_deref().map(with_added),
            repeats: due.repeats.clone(),
            replaces: due.replaces.clone(),
            has_lost_old_job: old.is_unsent() && old.has_lost_old_job,
            is_for_new_file: old.is_unsent() && old.is_for_new_file,
            ..Step::new(old.point.clone(), self.changed_spec(old)?)
        };
        if step.spec.args != old.point_args() {
            step.args_of_point = Some(old.point_args().to_vec());
        }
        let tried = step.repeats.as_ref();
        if let Some(tried) = tried.and_then(|job| self.request.run.step_of(job))
            && tried.spec.host == step.spec.host
        {
            step.inherits = Some(tried.spec.folder());
        }
        Ok(step)
    }

    /// With what the command asks for.
    fn changed_spec(&self, old: &Step) -> Result<JobSpec> {
        let settings = &self.request.settings;
        let mut spec = old.spec.clone();
        // Whether it still needs an automatic pin is decided anew.
        spec.pinned &= !std::mem::take(&mut spec.pin_is_automatic);
        // A step that is not sent yet has had its say on this.
        spec.pinned |= self.facts.pin_setting == Some(true) && !old.is_unsent();
        spec.passed_env.extend(settings.passed_env.iter().cloned());
        spec.continues = settings.continues.unwrap_or(spec.continues);
        if let Some(host) = self.request.policy.destination(&old.point) {
            spec.move_to(host);
        }
        if let Some(args) = &self.work.args {
            self.check_wrapping(args, old)?;
            require_values_in(args, old)?;
            spec.args = values::fill_args(args, &spec.env);
        }
        let added = values::fill_options(&settings.options, &spec.env);
        spec.options = SbatchOption::without_overridden([spec.options, added].concat());
        self.choose_commit(&mut spec, &name_of(old))?;
        if spec.host != old.spec.host || self.work.takes_latest {
            let file = self.script_for(&old.spec, &spec)?;
            spec.path = file.key.path;
            spec.sha256 = Some(file.sha256);
        }
        Ok(spec)
    }

    /// A command and a script's arguments cannot take each other's place.
    fn check_wrapping(&self, args: &[String], old: &Step) -> Result<()> {
        let name = name_of(old);
        match (old.spec.is_wrapped(), self.work.is_wrapped) {
            (false, false) => Ok(()),
            (true, true) => wrap::check_values(&args.concat(), std::slice::from_ref(&old.spec.env)),
            (true, false) => {
                let hint = format!("edit its command: --wrap {}", arguments(&old.typed_args));
                Err(
                    Error::usage(format!("{name} ran a command, which takes no arguments"))
                        .hint(hint),
                )
            }
            (false, true) => {
                let hint = "`ct run HOST --wrap CMD` runs a command";
                Err(Error::usage(format!("{name} ran a script, and not a command")).hint(hint))
            }
        }
    }

    fn moves_the_clone(&self) -> bool {
        self.work.takes_latest || self.request.policy.may_move()
    }

    /// A clone never moves back, so a commit that it has left is pinned.
    fn choose_commit(&self, spec: &mut JobSpec, name: &str) -> Result<()> {
        let origin = self.facts.origin;
        if spec.snapshot && !self.work.takes_latest {
            return Ok(());
        }
        let branch = spec.branch.get_or_insert_with(|| origin.branch.clone());
        if *branch != origin.branch {
            let message = format!("{name} is from branch {branch}, and the others from {origin}");
            return Err(Error::new(ErrorKind::Origin, message).hint("rerun it after these"));
        }
        if self.work.takes_latest {
            spec.commit = origin.commit.clone();
            spec.snapshot = false;
        }
        if self.lost_commits.contains(&spec.commit) {
            let commit = spec.commit.short();
            let message = format!("{name} has commit {commit}, which is no longer on {origin}");
            return Err(Error::new(ErrorKind::Origin, message)
                .hint("--latest takes origin's present commit"));
        }
        let survey = self.facts.surveys.get(&spec.host);
        let head = survey.and_then(|survey| survey.position.head.as_ref());
        let head = head.filter(|_| !self.moves_the_clone());
        if *head.unwrap_or(&origin.commit) != spec.commit {
            spec.pin_automatically();
        }
        Ok(())
    }

    /// On another host, the script of the same name.
    fn script_for(&self, old: &JobSpec, new: &JobSpec) -> Result<SbatchFile> {
        let commits = self.facts.commits;
        if new.host == old.host {
            let same = commits.script_named(&new.commit, &new.host, old.path.as_str())?;
            let same = same.filter(|file| file.key.path == old.path);
            let message = format!("{} no longer has {}", self.facts.origin, old.path);
            let error = Error::new(ErrorKind::NoFile, message);
            return same.ok_or_else(|| error.hint("leave out --latest"));
        }
        let host = &new.host;
        let found = same_script_on(commits, &new.commit, host, &old.path)?;
        let name: RepoPath = old.path.within_slurm().parse()?;
        let message = format!(
            "commit {} has no script {} for {host}",
            new.commit.short(),
            name.without_extension(),
        );
        let hint =
            format!("add one to slurm/{host}/ or to slurm/, push it, and rerun with --latest");
        found.ok_or_else(|| Error::new(ErrorKind::NoFile, message).hint(hint))
    }
}

/// The script that does on `host` what `path` does on its own cluster.
pub fn same_script_on(
    commits: &dyn Commits,
    commit: &ObjectId,
    host: &Host,
    path: &RepoPath,
) -> Result<Option<SbatchFile>> {
    let name: RepoPath = path.within_slurm().parse()?;
    match commits.script_named(commit, host, name.as_str())? {
        Some(file) => Ok(Some(file)),
        None => commits.script_named(commit, host, name.without_extension()),
    }
}

fn name_of(step: &Step) -> String {
    match step.job() {
        Some(job) => job.to_string(),
        None => step.spec.label(),
    }
}

/// A job that lost a value from its arguments would run without it, and still be shown as that point.
fn require_values_in(args: &[String], old: &Step) -> Result<()> {
    let values = &old.spec.env;
    for (position, typed) in old.typed_args.iter().enumerate() {
        // The user may have written the value out, after the same word as before.
        let as_before = old.spec.args.get(position.saturating_sub(1)..=position);
        let is_written_out = as_before.is_some_and(|old| args.windows(old.len()).contains(old));
        let is_lost = |name: &&String| {
            let uses_it = |text: &String| values::is_used_in(text, name);
            uses_it(typed) && !is_written_out && !args.iter().any(uses_it)
        };
        if let Some(name) = values.keys().find(is_lost) {
            let message = format!(
                "the new arguments lack {{{name}}}, so {} would run without its value",
                name_of(old)
            );
            let hint = format!(
                "they replace all of the old ones, so edit these: -- {}",
                arguments(&old.typed_args)
            );
            return Err(Error::usage(message).hint(hint));
        }
    }
    Ok(())
}
