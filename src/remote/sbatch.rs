//! The sbatch command of one job, and the folders that its logs need.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::plan::attempt::OpenAttempt;
use crate::model::plan::dependency::Parent;
use crate::model::plan::run::Place;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::slurm::log_pattern::{Piece, log_folders};
use crate::ssh::word::{Word, words};

/// Slurm never gives out this number, so it can stand for a job that was only assumed.
pub(super) const ASSUMED_JOB: JobNumber = JobNumber(0);

/// A job that is ready to go.
#[derive(Clone)]
pub struct Sbatch<'a> {
    pub open: OpenAttempt<'a>,
    /// The jobs that must succeed first.
    pub after: Vec<Parent>,
}

impl Sbatch<'_> {
    /// The script's path is absolute, since sbatch looks for a relative one along `$PATH` first,
    /// and under --chdir in that folder.
    pub(super) fn command(&self) -> String {
        self.command_with("\"$PWD\"/")
    }

    pub(super) fn command_by_hand(&self) -> String {
        match self.open.step.directives.chdir {
            Some(_) => self.command(),
            None => self.command_with(""),
        }
    }

    fn command_with(&self, folder: &str) -> String {
        let spec = &self.open.step.spec;
        let mut command = Vec::new();
        if !spec.env.is_empty() || !spec.defaults.env.is_empty() {
            // `--export` would split a value at its commas.
            let values = spec
                .defaults
                .env
                .iter()
                .chain(&spec.env)
                .map(|(name, value)| format!("{name}={value}"));
            command.push(format!("env {}", words(values)));
        }
        command.push(format!("sbatch {}", words(self.options())));
        command.push(format!("{folder}{}", Word::text(&spec.path)));
        if !spec.args.is_empty() {
            command.push(words(&spec.args));
        }
        command.join(" ")
    }

    fn options(&self) -> Vec<String> {
        let own = self.open.step.spec.all_options();
        let mut options: Vec<_> = own.iter().map(ToString::to_string).collect();
        // An option that lacks its value takes the next word, which must not be the script's path.
        let may_lack_value = own.last().is_some_and(|last| !last.has_value());
        let place = if may_lack_value { options.len() } else { 0 };
        options.insert(place, "--parsable".to_owned());
        if let Some(names) = self.export_list() {
            options.push(format!("--export={names}"));
        }
        if let Some(dependency) = self.dependency() {
            options.push(format!("--dependency={dependency}"));
            options.push("--kill-on-invalid-dep=yes".to_owned());
        }
        // Of several clusters, sbatch might choose one that does not have the parent.
        if let Some(cluster) = self.after.iter().find_map(|parent| parent.cluster.as_ref())
            && self.open.attempt.clusters != BTreeSet::from([cluster.clone()])
            && !self.open.attempt.clusters.is_empty()
        {
            options.push(format!("--clusters={cluster}"));
        }
        if self.open.attempt.is_held_for_folders {
            options.push("--hold".to_owned());
        }
        options
    }

    /// The names of those that ct sets for the job.
    pub(super) fn variables(&self) -> Vec<&str> {
        let step = self.open.step;
        let mut names: Vec<_> = step
            .spec
            .defaults
            .env
            .keys()
            .chain(step.spec.env.keys())
            .map(String::as_str)
            .collect();
        let sets_its_own = step
            .directives
            .export
            .as_ref()
            .is_some_and(|list| list.contains("PYTHONPATH"));
        if step.place == Place::Pin && !sets_its_own {
            names.push("PYTHONPATH");
        }
        names
    }

    /// The script's own `--export` with ct's names added. The last mention of a variable
    /// wins, so the sweep's values beat any in the script's list.
    fn export_list(&self) -> Option<String> {
        let step = self.open.step;
        let names = self.variables().join(",");
        match step.directives.export.as_deref()? {
            _ if names.is_empty() => None,
            "ALL" => None,
            "NONE" | "NIL" => Some(names),
            own => Some(format!("{own},{names}")),
        }
    }

    /// The command line's `--dependency` replaces the script's, so it has both.
    fn dependency(&self) -> Option<String> {
        if self.after.is_empty() {
            return None;
        }
        let parents = self
            .after
            .iter()
            .map(|parent| parent_in_words(&parent.id))
            .join(":");
        match &self.open.step.directives.dependency {
            Some(own) => Some(format!("{own},afterok:{parents}")),
            None => Some(format!("afterok:{parents}")),
        }
    }

    /// Slurm does not make them, and a job without its log folder dies at once.
    pub(super) fn log_folders(&self) -> Vec<Vec<Piece>> {
        let directives = &self.open.step.directives;
        let name = &self.open.attempt.traces.name;
        let mut folders = Vec::new();
        for pattern in directives.log_patterns() {
            for mut folder in log_folders(pattern, name, directives.array.as_ref()) {
                if let Some(chdir) = &directives.chdir
                    && !pattern.starts_with('/')
                {
                    folder.insert(0, Piece::Text(format!("{chdir}/")));
                }
                folders.push(folder);
            }
        }
        folders.dedup();
        folders
    }
}

fn parent_in_words(parent: &JobId) -> String {
    match parent.number {
        ASSUMED_JOB => "PREVIOUS_JOB".to_owned(),
        _ => parent.to_string(),
    }
}
