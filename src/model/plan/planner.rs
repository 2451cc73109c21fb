//! From a request and the facts to a run. Nothing here asks, prints, sends or saves.

use super::experiment::{Experiment, ExperimentId};
use super::lanes::{self, Lanes};
use super::submission::Submission;
use super::target::Defaults;
use super::{continuing, grid, widening};
use crate::model::slurm::log_pattern;
use crate::model::words::pasteable;
use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::facts::Facts;
use super::grid::Point;
use super::ledger::{FileStatus, SbatchFile};
use super::request::{JobSettings, NamedFiles, Pinning, Request, Work};
use super::rerun::add_reruns;
use super::resume::resume;
use super::run::{Need, Place, Run, Step, StepId};
use super::spec::JobSpec;
use crate::model::error::{Error, ErrorKind, Result, Warning};
use crate::model::names::{FileKey, Host};
use crate::model::reference::JobRef;
use crate::model::slurm::directives::Directives;

pub struct Plan {
    /// A step that is already sent comes from an interrupted run.
    pub run: Run,
    /// As it is before the run.
    pub experiment: Experiment,
    /// Under `--max`, the jobs that the run's own go behind.
    pub lanes: Lanes,
    /// Jobs that the command would have sent if they were not live already. `--wait` waits for them too.
    pub already_live: Vec<Submission>,
    /// It sends what an earlier plan of the same command had left.
    pub is_late: bool,
    /// Hosts to fast-forward even if they get no job.
    pub advance: BTreeSet<Host>,
    /// Offered and not chosen.
    pub skipped: Vec<SbatchFile>,
    pub allows_dirty: bool,
    /// `ct sync --setup`
    pub forces_setup: bool,
    /// `ct run all`, which the ledger resumes. Jobs that the survey brought to light count as this
    /// run's, since their files would have been new.
    pub is_of_new_files: bool,
    /// Some jobs were left out for a cause that may pass, so the run cannot end yet.
    pub is_partial: bool,
    /// What the ledger says of each file in the run.
    pub file_statuses: HashMap<FileKey, FileStatus>,
    /// Why a file, a job or a host was left out.
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
    pub notes: Vec<String>,
}

/// Fails only if the request as a whole cannot be met.
pub fn plan(request: &Request, facts: &Facts) -> Result<Plan> {
    let mut plan = Plan::empty(facts.now);
    plan.allows_dirty = request.allows_dirty;
    plan.experiment = request.experiment.clone();
    plan.run.experiment = Some(request.experiment.id.clone());
    plan.run.command = Some(request.command.clone());
    let mut planner = FilePlanner {
        request,
        facts,
        plan: &mut plan,
    };
    match &request.work {
        Work::NewFiles { hosts, settings } => planner.add_new_files(hosts, settings),
        Work::NamedFiles(named) => planner.add_named_files(named)?,
        Work::Rerun(rerun) => add_reruns(&mut plan, rerun, request, facts)?,
    }
    widening::name_points(&mut plan.run, &request.experiment);
    if matches!(request.work, Work::NamedFiles(_)) && !request.starts_afresh {
        widening::leave_out_what_was_sent(&mut plan, &facts.origin.commit);
    }
    refuse_logs_that_slurm_would_misplace(&mut plan, facts);
    leave_out_the_impossible(&mut plan, facts);
    // For new files the ledger does this: a file that was sent is not new.
    if !plan.is_of_new_files && !request.starts_afresh {
        resume(&mut plan.run, facts);
    }
    lanes::assign(&mut plan, facts)?;
    Ok(plan)
}

impl Plan {
    /// For `ct sync`.
    pub fn only_advancing(hosts: BTreeSet<Host>) -> Self {
        Self {
            advance: hosts,
            ..Self::empty(Timestamp::default())
        }
    }

    fn empty(now: Timestamp) -> Self {
        Self {
            run: Run::new(now),
            is_of_new_files: false,
            is_partial: false,
            advance: BTreeSet::new(),
            skipped: Vec::new(),
            allows_dirty: false,
            forces_setup: false,
            file_statuses: HashMap::new(),
            errors: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
            experiment: Experiment::new(ExperimentId::unnamed()),
            lanes: Lanes::new(),
            already_live: Vec::new(),
            is_late: false,
        }
    }

    pub fn jobs_to_send(&self) -> usize {
        self.run.unsent().count()
    }

    /// Keeps the `chosen` steps. The files of the others will be marked skipped.
    pub fn keep_only(&mut self, chosen: &HashSet<StepId>, facts: &Facts) {
        let mut left_out = HashSet::new();
        for step in self
            .run
            .steps
            .extract_if(.., |step| !chosen.contains(&step.id))
        {
            left_out.insert(step.spec.file());
        }
        let files = facts
            .files
            .iter()
            .filter(|file| left_out.contains(&file.key));
        if !facts.origin.is_snapshot {
            self.skipped.extend(files.cloned());
        }
    }

    pub(super) fn add_step(
        &mut self,
        mut spec: JobSpec,
        place: Place,
        script: &str,
        facts: &Facts,
    ) -> Result<&mut Step> {
        if let Some(target) = facts.targets.get(&spec.host) {
            spec.defaults = target.defaults_for(script, &spec.options, &spec.env);
        }
        let mut directives = Directives::read(script, &spec.all_options());
        if spec.continues > 0 {
            continuing::check(&spec, script)?;
            directives.reads_login_files = continuing::starts_login_shell(script);
        }
        Ok(self.run.add(spec, place, directives))
    }
}

struct FilePlanner<'a> {
    request: &'a Request,
    facts: &'a Facts<'a>,
    plan: &'a mut Plan,
}

impl FilePlanner<'_> {
    /// A file that cannot be sent costs only itself.
    fn add_new_files(&mut self, hosts: &[Host], settings: &JobSettings) {
        if !self.facts.origin.is_snapshot {
            self.plan.is_of_new_files = true;
            self.plan.advance = hosts.iter().cloned().collect();
        }
        for file in self.facts.offered(hosts) {
            if let Err(error) = self.add_file(file, &Point::new(), settings, None) {
                self.plan.errors.push(error);
            }
        }
    }

    /// File by file, so that each link of a chain goes out for all points in one call.
    fn add_named_files(&mut self, named: &NamedFiles) -> Result<()> {
        let mut previous_links: HashMap<&Point, StepId> = HashMap::new();
        for file in &named.files {
            for point in &named.points {
                let parent = previous_links.get(point).copied();
                let step = self.add_file(file, point, &named.settings, parent)?;
                if named.is_chain {
                    previous_links.insert(point, step);
                }
            }
        }
        Ok(())
    }

    /// In a chain only the first link waits for the jobs of `--after`; the others have a `parent`.
    fn add_file(
        &mut self,
        file: &SbatchFile,
        point: &Point,
        settings: &JobSettings,
        parent: Option<StepId>,
    ) -> Result<StepId> {
        let needs = match parent {
            Some(parent) => vec![Need::Step(parent)],
            None => needs_of(&file.key, &self.request.command.references)?,
        };
        let is_snapshot = self.facts.origin.is_snapshot;
        let is_pinned = match settings.pinning {
            _ if is_snapshot => true,
            Pinning::AsConfigured => self.facts.pins_by_default,
            Pinning::Always => true,
            Pinning::Never => false,
        };
        let spec = JobSpec {
            host: file.key.host.clone(),
            path: file.key.path.clone(),
            commit: self.facts.origin.commit.clone(),
            sha256: Some(file.sha256.clone()),
            branch: Some(self.facts.origin.branch.clone()),
            pinned: is_pinned,
            options: self.request.options_for(point),
            args: settings
                .args
                .iter()
                .map(|arg| grid::fill(arg, point))
                .collect(),
            run_name: self.request.experiment.name().cloned(),
            continues: self.request.continues.unwrap_or(0),
            env: point.clone(),
            snapshot: is_snapshot,
            defaults: Defaults::default(),
        };
        if let Some(status) = self.facts.file_status(file) {
            self.plan.file_statuses.insert(file.key.clone(), status);
        }
        let place = if is_pinned {
            Place::Pin
        } else {
            Place::MovedClone
        };
        let script = self.facts.commits.script_of(&spec.commit, file);
        let script = script.map_err(|error| error.on(&spec.host))?;
        let step = self.plan.add_step(spec, place, &script, self.facts)?;
        step.needs = needs;
        Ok(step.id)
    }
}

pub(super) fn needs_of(file: &FileKey, after: &[JobRef]) -> Result<Vec<Need>> {
    let mut needs = Vec::new();
    for parent in after {
        if parent.host != file.host {
            let message = format!("{} cannot wait for {parent} on another cluster", file.path);
            let hint = format!(
                "run `ct wait {} && ct run {} {}`",
                pasteable(parent),
                file.host,
                pasteable(&file.path)
            );
            return Err(Error::new(ErrorKind::Dependency, message)
                .hint(hint)
                .on(&file.host));
        }
        needs.push(Need::Job(parent.id.clone()));
    }
    Ok(needs)
}

/// Takes out what cannot or must not be sent, before anyone is asked about it.
fn leave_out_the_impossible(plan: &mut Plan, facts: &Facts) {
    let count_before = plan.run.steps.len();
    let mut usable_hosts = BTreeSet::new();
    for (host, survey) in facts.surveys {
        let runs_in_clone = plan
            .run
            .steps
            .iter()
            .any(|step| step.spec.host == *host && step.place != Place::Pin);
        match survey.position.dirty_error(host) {
            Some(error) if runs_in_clone && !plan.allows_dirty => plan.errors.push(error),
            _ => {
                usable_hosts.insert(host);
            }
        }
    }
    plan.advance.retain(|host| usable_hosts.contains(host));
    plan.run
        .steps
        .retain(|step| usable_hosts.contains(&step.spec.host));

    // The survey has already reported these as unknown.
    let unconfirmed: HashSet<_> = facts
        .outbox
        .unconfirmed()
        .map(|open| open.step.spec.digest())
        .collect();
    plan.run
        .steps
        .retain(|step| !unconfirmed.contains(&step.spec.digest()));
    plan.is_partial = plan.run.steps.len() < count_before;
}

/// Slurm puts the folder before a relative pattern, and then replaces a `%j` in both.
fn refuse_logs_that_slurm_would_misplace(plan: &mut Plan, facts: &Facts) {
    let is_misplaced = |step: &mut Step| {
        let survey = facts.surveys.get(&step.spec.host);
        survey.is_some_and(|survey| log_pattern::has_field(&survey.folder))
            && step
                .directives
                .log_patterns()
                .any(|pattern| !pattern.starts_with('/'))
    };
    for Step { spec, .. } in plan.run.steps.extract_if(.., is_misplaced) {
        let message = format!(
            "{} could not open its log, since Slurm replaces the % in the clone's path",
            spec.path
        );
        let hint = "move the clone to a path without %, or give the log an absolute path";
        plan.errors.push(
            Error::new(ErrorKind::Sbatch, message)
                .hint(hint)
                .on(&spec.host),
        );
    }
}
