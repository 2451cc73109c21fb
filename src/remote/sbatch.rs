//! The sbatch command of one job, and the folders that its logs need.

use itertools::Itertools;

use super::end_records;
use super::shell::Style;
use crate::model::delivery::outgoing::OutgoingJob;
use crate::model::delivery::readiness::ParentJob;
use crate::model::names::SlurmCluster;
use crate::model::plan::job::Place;
use crate::model::run::values::Values;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::slurm::log_pattern::{Piece, log_folders};
use crate::model::words::texts;
use crate::ssh::word::{Word, words};

/// Slurm never gives out this number, so it can stand for a job that was only assumed.
pub(super) const ASSUMED_JOB: JobNumber = JobNumber(0);

/// bash expands this, which it must not do to the clone's path. It says nothing of a missing file.
const HOOK_PATH: &str = r#"$CT_HOOK$([ -r "$CT_HOOK" ] || echo "ct: $CT_HOOK is gone, so the job cannot continue or record its end" >&2)"#;

/// A job that is ready to go.
#[derive(Clone)]
pub struct Sbatch<'a> {
    pub outgoing: &'a OutgoingJob<'a>,
    /// The jobs that must succeed first.
    pub after: Vec<ParentJob>,
    /// Under `--max`: its lane has a job before it.
    pub is_behind_others: bool,
}

impl Sbatch<'_> {
    /// The script's path is absolute, since sbatch looks for a relative one along `$PATH` first,
    /// and under --chdir in that folder.
    pub(super) fn command(&self, style: Style) -> String {
        let job = self.outgoing.planned;
        let mut command = Vec::new();
        let mut values = self.values();
        if style == Style::ByHand
            && let Some(path) = values.get_mut("BASH_ENV")
            && path == HOOK_PATH
        {
            *path = "$CT_HOOK".to_owned();
        }
        if job.records_end {
            command.push(format!(
                "env CT_END={}/{}",
                end_records::FOLDER,
                self.outgoing.token()
            ));
        }
        if !values.is_empty() {
            // `--export` would split a value at its commas.
            command.push(format!(
                "env {}",
                words(values.iter().map(|(name, value)| format!("{name}={value}")))
            ));
        }
        command.push(format!("sbatch {}", words(self.options())));
        command.extend(self.dependency(style));
        let folder = if style == Style::Script || job.directives.chdir.is_some() {
            "\"$PWD\"/"
        } else {
            ""
        };
        command.push(format!("{folder}{}", Word::text(&job.step.spec.path)));
        if !job.step.spec.args.is_empty() {
            command.push(words(&job.step.spec.args));
        }
        command.join(" ")
    }

    /// The variables of this job alone.
    fn values(&self) -> Values {
        let spec = &self.outgoing.planned.step.spec;
        let mut values = spec.defaults.env.clone();
        let secrets = spec.secret_names();
        values.retain(|name, _| !secrets.contains(name));
        values.extend(spec.env.clone());
        if let Some(name) = &spec.run_name {
            values.insert("CT_RUN".to_owned(), name.to_string());
        }
        if spec.continues > 0 {
            values.insert("CT_CONTINUES".to_owned(), spec.continues.to_string());
        }
        if self.outgoing.planned.needs_hook() {
            values.insert("BASH_ENV".to_owned(), HOOK_PATH.to_owned());
        }
        values
    }

    /// The names of all that ct sets for the job.
    pub(super) fn variables(&self) -> Vec<String> {
        let job = self.outgoing.planned;
        let mut names: Vec<_> = self.values().into_keys().collect();
        names.push("CT_COMMIT".to_owned());
        let mut usual = vec!["PYTHONUNBUFFERED"];
        if job.place == Place::Pin {
            usual.extend(["PYTHONPATH", "UV_NO_SYNC", "UV_PROJECT_ENVIRONMENT"]);
        }
        let own = job.directives.export.as_deref().unwrap_or("");
        usual.retain(|name| !own.contains(name) && !names.iter().any(|other| other == name));
        names.extend(texts(usual));
        names.extend(job.step.spec.secret_names());
        if job.records_end {
            names.push("CT_END".to_owned());
        }
        if job.needs_hook() {
            names.extend(texts([
                "CT_HOOK",
                "CT_BASH_ENV",
                "CT_SLURM_FOLDER",
                "CT_SLURM_LIBRARIES",
            ]));
        }
        names
    }

    fn options(&self) -> Vec<String> {
        let job = self.outgoing.planned;
        let own = job.step.spec.all_options();
        let mut options = texts(&own);
        // An option that lacks its value takes the next word, which must not be the script's path.
        let may_lack_value = own.last().is_some_and(|last| !last.has_value());
        let place = if may_lack_value { options.len() } else { 0 };
        options.insert(place, "--parsable".to_owned());
        if let Some(names) = self.export_list() {
            options.push(format!("--export={names}"));
        }
        if job.step.spec.continues > 0 {
            options.extend(texts(["--requeue", "--open-mode=append"]));
        }
        if let Some((tasks, limit)) = job.directives.array.as_ref().zip(job.limit) {
            options.push(format!("--array={}", tasks.throttled(limit.tasks_at_once)));
        }
        options.extend(
            self.cluster_of_parents()
                .map(|cluster| format!("--clusters={cluster}")),
        );
        if self.outgoing.attempt.is_held_for_folders {
            options.push("--hold".to_owned());
        }
        options
    }

    /// Of several clusters, sbatch might choose one that does not have the parent.
    fn cluster_of_parents(&self) -> Option<&SlurmCluster> {
        let cluster = self
            .after
            .iter()
            .find_map(|parent| parent.cluster.as_ref())?;
        self.outgoing
            .attempt
            .clusters
            .iter()
            .any(|named| named != cluster)
            .then_some(cluster)
    }

    /// The script's own `--export` with ct's names added. The last mention of a variable
    /// wins, so the sweep's values beat any in the script's list.
    fn export_list(&self) -> Option<String> {
        let job = self.outgoing.planned;
        let names = self.variables().join(",");
        match job.directives.export.as_deref()? {
            own if own == "ALL" || own.starts_with("ALL,") && job.step.spec.env.is_empty() => None,
            "NONE" | "NIL" => Some(names),
            own => Some(format!("{own},{names}")),
        }
    }

    /// The command line's `--dependency` replaces the script's, so it has both. The script finds
    /// `$earlier` as it goes, so a lane's jobs need no call of their own.
    fn dependency(&self, style: Style) -> Option<String> {
        if self.after.is_empty() && !self.is_behind_others {
            return None;
        }
        let mut parts = Vec::from_iter(self.outgoing.planned.directives.dependency.clone());
        let mut end = "";
        if !self.after.is_empty() {
            let mut ids = self.after.iter().map(|parent| parent_in_words(&parent.id));
            parts.push(format!("afterok:{}", ids.join(":")));
            end = " --kill-on-invalid-dep=yes";
        }
        if self.is_behind_others && style == Style::ByHand {
            parts.push("afterany:EARLIER_JOBS".to_owned());
        }
        let fixed = Word::text(format!("--dependency={}", parts.join(",")));
        if !self.is_behind_others || style == Style::ByHand {
            return Some(format!("{fixed}{end}"));
        }
        // A lane is empty if sbatch has refused the jobs before this one.
        if parts.is_empty() {
            return Some(format!("${{earlier:+\"{fixed}afterany$earlier\"}}"));
        }
        Some(format!("{fixed}\"${{earlier:+,afterany$earlier}}\"{end}"))
    }

    /// Slurm does not make them, and a job without its log folder dies at once.
    pub(super) fn log_folders(&self) -> Vec<Vec<Piece>> {
        let directives = &self.outgoing.planned.directives;
        let name = &self.outgoing.attempt.details.name;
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
