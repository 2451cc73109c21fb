//! Holds what happens on the clusters against what the user has typed. It knows the manual, and
//! nothing of ct's code.

pub mod command;
pub mod model;
mod reports;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use itertools::Itertools;

use self::command::{Allowed, Command};
use self::model::{NEW_FILES, Parent, Place, Study, Try, Unit, UnitRecord, Wish};
use crate::laptop::{Output, version_at};
use crate::line::{GROW, argument};
use crate::login::CLONE;
use crate::site::Host;
use crate::slurm::{Dependency, Event, Request, State, TaskId};

#[derive(Default)]
pub struct Checker {
    pub broken: Vec<Broken>,
    pub units: BTreeMap<Unit, UnitRecord>,
    pub studies: BTreeMap<usize, Study>,
    pub held_by_user: HashSet<Place>,
    /// How many jobs the present command has sent.
    pub sent_now: usize,
    pub has_two_machines: bool,
    project: PathBuf,
    versions: HashMap<String, String>,
    command: Command,
    allowed: Allowed,
    /// What the present command has shown that it has stored, and has not sent yet.
    planned_now: Allowed,
    may_move: HashSet<Place>,
    /// The present command may move the jobs that it has sent.
    moves_own_jobs: bool,
}

/// A promise, and how it was broken.
#[derive(Clone, Debug)]
pub struct Broken {
    pub promise: &'static str,
    pub how: String,
}

impl Checker {
    pub fn new(project: PathBuf) -> Self {
        Self {
            project,
            ..Self::default()
        }
    }

    pub fn fail(&mut self, promise: &'static str, how: String) {
        self.broken.push(Broken { promise, how });
    }

    pub fn is_moving(&self) -> bool {
        self.command.line.has("on") || self.moves_own_jobs
    }

    pub fn has_allowed_a_move(&self) -> bool {
        !self.may_move.is_empty()
    }

    pub fn is_superseded(&self, place: Place, hosts: &[Host]) -> bool {
        self.try_at(place, hosts)
            .is_some_and(|(record, position)| record.tries[position].is_superseded)
    }

    pub fn begin(&mut self, command: Command, hosts: &[Host]) {
        self.allowed.clear();
        self.planned_now.clear();
        self.sent_now = 0;
        self.moves_own_jobs = false;
        match command.line.verb.as_str() {
            _ if command.line.sends_nothing() => {}
            "run" => self.allow_run(&command),
            "rerun" => self.allow_rerun(&command, hosts),
            GROW => self.allow_growing(&command),
            _ => {}
        }
        self.allow_balancing(&command);
        for wishes in self.allowed.values_mut() {
            *wishes = wishes.drain(..).unique().collect();
        }
        self.command = command;
    }

    /// `is_stopped` if a cap or a fault has surely kept the command from ending.
    pub fn end(&mut self, output: &Output, is_stopped: bool, hosts: &[Host]) {
        self.excuse_what_was_warned_of(output);
        self.check_exit_status(output, hosts);
        let line = self.command.line.clone();
        let may_have_dropped =
            output.says("refused") || output.says("was not sent") || output.says("has not moved");
        for (unit, wishes) in std::mem::take(&mut self.allowed) {
            let record = self.units.get_mut(&unit).unwrap();
            for wish in wishes.into_iter().map(Some) {
                if !record.wishes.contains(&wish) {
                    record
                        .wishes
                        .extend(record.wishes.is_empty().then_some(None));
                    record.wishes.push(wish);
                }
            }
            record.planned = self
                .planned_now
                .remove(&unit)
                .filter(|_| is_stopped && !may_have_dropped);
            let study = self.studies.entry(unit.study).or_default();
            study.stopped = is_stopped.then(|| line.clone());
            if !is_stopped || line.verb == "run" {
                study.stopped_run = study.stopped.clone();
            }
            let limit = line.value("max").map(|max| max.parse().unwrap());
            if study.limits.is_empty() {
                study.limits.push(None);
            }
            if limit.is_some() && self.sent_now > 0 && self.command.studies.len() <= 1 {
                study.limits.clear();
            }
            study.limits.extend(limit.map(Some));
        }
        if line.verb == "kill" {
            self.note_kill();
        }
        self.command = Command::default();
    }

    /// What is not sent yet, and which command was stopped, each machine knows only of itself.
    pub fn note_other_machine(&mut self) {
        for record in self.units.values_mut() {
            record.planned = None;
        }
        for study in self.studies.values_mut() {
            study.stopped = None;
            study.stopped_run = None;
        }
    }

    /// A machine that has said that it cannot know all of a run may send any of it again.
    fn excuse_what_was_warned_of(&mut self, output: &Output) {
        if !self.has_two_machines || !output.says("another machine may have sent points") {
            return;
        }
        let needs_whole_run = [
            "no point runs twice",
            "--max holds",
            "a job waits for its parents",
            "a job has its own commit and options",
        ];
        self.broken
            .retain(|broken| !needs_whole_run.contains(&broken.promise));
        for unit in self.allowed.keys() {
            self.studies.entry(unit.study).or_default().is_forked = true;
        }
    }

    fn note_kill(&mut self) {
        for (unit, record) in &mut self.units {
            if self.command.studies.contains(&unit.study) {
                record.planned = None;
                record.is_expected = !record.tries.is_empty();
                let study = self.studies.entry(unit.study).or_default();
                study.stopped = None;
                study.stopped_run = None;
            }
        }
    }

    /// A job that ct has put into a script.
    pub fn note_planned(&mut self, request: &Request) {
        let version = self.version_of(request);
        for unit in request
            .indexes()
            .into_iter()
            .filter_map(|index| Unit::of(request, index))
        {
            let mut wishes = self.allowed.get(&unit).cloned().unwrap_or_default();
            wishes.retain(|wish| wish.is_met_by(request, &version));
            // A move becomes needless if its old job starts.
            let is_move = self.units.get(&unit).is_some_and(|record| {
                record
                    .tries
                    .iter()
                    .any(|tried| self.may_move.contains(&tried.place))
            });
            if !is_move && !self.has_many_runs(&unit) {
                self.planned_now.insert(unit, wishes);
            }
        }
    }

    fn has_many_runs(&self, unit: &Unit) -> bool {
        unit.study == NEW_FILES
            || self
                .studies
                .get(&unit.study)
                .is_some_and(|study| study.is_forked)
    }

    fn version_of(&mut self, request: &Request) -> String {
        let commit = &request.env["CT_COMMIT"];
        let version = self.versions.entry(commit.clone());
        version
            .or_insert_with(|| version_at(&self.project, commit))
            .clone()
    }

    pub fn observe(&mut self, hosts: &[Host], host: usize, event: &Event, by_ct: bool) {
        let place = |id: &TaskId| Place { host, id: *id };
        match event {
            Event::Submitted(job, dependencies) if by_ct => {
                self.sent_now += 1;
                self.check_code(&hosts[host], &hosts[host].cluster.jobs[*job].request);
                for id in hosts[host].cluster.tasks_of(*job) {
                    self.check_new_job(place(&id), dependencies, hosts);
                }
            }
            Event::Started(id) => self.check_limit(place(id), hosts),
            Event::Released(id) if by_ct => self.check_release(place(id), hosts),
            Event::Cancelled(id) if by_ct => self.check_cancel(place(id), hosts),
            _ => {}
        }
    }

    fn check_code(&mut self, host: &Host, request: &Request) {
        let commit = &request.env["CT_COMMIT"];
        let is_pinned = request.workdir != CLONE;
        let is_right = if is_pinned {
            request.workdir.contains(&commit[..12])
        } else {
            host.head.0 == *commit && (!host.has_edits || self.command.line.has("allow-dirty"))
        };
        if !is_right {
            self.fail(
                "a job runs its own commit",
                format!("{request:?} is in other code"),
            );
        }
        if argument(&request.args, "--n") != request.env.get("N").map(String::as_str) {
            self.fail("a job has its values", format!("{request:?}"));
        }
    }

    /// The clone has just moved from the commit `old`.
    pub fn check_clone_s_move(&mut self, host: &Host, old: &str) {
        let line = &self.command.line;
        let is_told_to = line.verb == "sync" || line.has("no-pin");
        let mut jobs = host.cluster.jobs.iter();
        let exposed = jobs.find(|job| job.is_live() && job.request.workdir == CLONE);
        if let Some(job) = exposed.filter(|_| !is_told_to && host.head.0 != old) {
            self.fail(
                "a live job keeps its code",
                format!("the clone moves under job {}", job.number),
            );
        }
    }

    fn check_new_job(&mut self, place: Place, dependencies: &[Dependency], hosts: &[Host]) {
        let (name, request) = (place.name(hosts), &place.job(hosts).request);
        let unit = place.unit(hosts).unwrap();
        let Some(allowed) = self.allowed.get(&unit).cloned() else {
            return self.fail(
                "only what is asked for is sent",
                format!("{name} is {unit:?}"),
            );
        };
        let version = self.version_of(request);
        let mut wishes = allowed.clone();
        wishes.retain(|wish| {
            wish.is_met_by(request, &version)
                && (!wish.is_pinned || request.workdir != CLONE || self.command.line.verb != "run")
        });
        if wishes.is_empty() {
            let how = format!("{name} is {version}, {request:?}, and not one of {allowed:?}");
            return self.fail("a job has its own commit and options", how);
        }
        let parents = wishes[0].parents.clone();
        wishes.retain(|wish| {
            wish.parents
                .iter()
                .all(|parent| self.is_followed(parent, place, dependencies, hosts))
        });
        if wishes.is_empty() {
            let how = format!(
                "{name} has {:?}, and was to wait for {parents:?}",
                request.option("dependency")
            );
            return self.fail("a job waits for its parents", how);
        }
        self.check_not_doubled(&unit, place, &wishes, hosts);
        self.may_move.extend(self.moves_own_jobs.then_some(place));
        self.add_try(unit, place, wishes);
    }

    fn is_followed(
        &self,
        parent: &Parent,
        child: Place,
        dependencies: &[Dependency],
        hosts: &[Host],
    ) -> bool {
        let is_awaited = |place: &Place| {
            let task = place.task(hosts);
            let names_it = |dependency: &Dependency| {
                dependency.needs_success
                    && dependency.parent == place.id.job
                    && (dependency.index.is_none() || dependency.index == task.index)
            };
            task.state == State::Completed
                || place.host == child.host && dependencies.iter().any(names_it)
        };
        let is_lost = |place: &Place| {
            !place.is_listed(hosts)
                || matches!(place.task(hosts).state, State::Failed | State::Cancelled)
        };
        let tries_of = |unit: &Unit| {
            self.units[unit]
                .tries
                .iter()
                .map(|tried| tried.place)
                .collect()
        };
        let mut groups: Vec<Vec<Place>> = parent.units.iter().map(tries_of).collect();
        groups.extend(parent.other_job.map(|place| place.namesakes(hosts)));
        let own = child.unit(hosts).unwrap();
        let is_of_own_chain = |unit: &Unit| (unit.study, &unit.value) == (own.study, &own.value);
        let is_earlier_round = !parent.is_link_of_chain && parent.units.iter().any(is_of_own_chain);
        let may_go_without = groups
            .iter()
            .any(|tries| tries.is_empty() || tries.iter().any(is_lost));
        groups.iter().all(|tries| tries.iter().any(is_awaited))
            || (parent.may_be_waived || is_earlier_round) && may_go_without
    }

    fn check_not_doubled(&mut self, unit: &Unit, new: Place, wishes: &[Wish], hosts: &[Host]) {
        let is_forked = self.studies[&unit.study].is_forked;
        let is_new_file_s_snapshot =
            unit.study == NEW_FILES && wishes.iter().any(|wish| wish.is_pinned);
        let record = self.units.get_mut(unit).unwrap();
        let is_asked = std::mem::take(&mut record.is_asked_again) || is_forked;
        let mut doubled = None;
        for tried in &mut record.tries {
            let task = tried.place.task(hosts);
            // A snapshot of a new file is another job than the file as it was pushed.
            let commit_of = |place: Place| &place.job(hosts).request.env["CT_COMMIT"];
            let is_other_code = is_new_file_s_snapshot && commit_of(tried.place) != commit_of(new);
            tried.is_superseded |= is_asked || is_other_code;
            let has_completed = task.state == State::Completed && tried.place.is_listed(hosts);
            if !tried.is_superseded && (task.can_run() || has_completed) {
                doubled = Some(format!(
                    "{} is sent, and {} is {:?}",
                    new.name(hosts),
                    tried.place.name(hosts),
                    task.state
                ));
            }
        }
        if let Some(how) = doubled {
            self.fail("no point runs twice", how);
        }
    }

    fn add_try(&mut self, unit: Unit, place: Place, wishes: Vec<Wish>) {
        let has_many_runs = self.has_many_runs(&unit);
        let limits = &self.studies[&unit.study].limits;
        let earlier = limits
            .iter()
            .copied()
            .collect::<Option<Vec<_>>>()
            .and_then(|all| all.into_iter().max());
        let typed = self
            .command
            .line
            .value("max")
            .map(|max| max.parse().unwrap());
        self.planned_now.remove(&unit);
        let study = self.studies.get_mut(&unit.study).unwrap();
        study.is_spread |= self.command.spreads();
        let is_spread = study.is_spread;
        let record = self.units.get_mut(&unit).unwrap();
        if !has_many_runs {
            record.wishes.clear();
            self.allowed.insert(unit.clone(), wishes.clone());
        }
        record.wishes.extend(wishes.iter().cloned().map(Some));
        // A snapshot leaves its file new to the ledger.
        record.is_asked_again = unit.study == NEW_FILES
            && !wishes[0].version.is_empty()
            && wishes.iter().any(|wish| wish.is_pinned);
        record.tries.push(Try {
            place,
            wishes,
            is_superseded: false,
            is_spread,
            limit: typed.or(earlier).filter(|_| !has_many_runs),
        });
    }

    fn try_at(&self, place: Place, hosts: &[Host]) -> Option<(&UnitRecord, usize)> {
        let record = self.units.get(&place.unit(hosts)?)?;
        Some((
            record,
            record.tries.iter().position(|tried| tried.place == place)?,
        ))
    }

    /// Jobs that were sent under a higher limit, or under none, keep that.
    fn check_limit(&mut self, started: Place, hosts: &[Host]) {
        let Some(study) = started.unit(hosts).map(|unit| unit.study) else {
            return;
        };
        let own = self.try_at(started, hosts);
        let is_spread = own.is_some_and(|(record, position)| record.tries[position].is_spread);
        let mut limits = Vec::new();
        for (_, record) in self.units.iter().filter(|(unit, _)| unit.study == study) {
            for tried in record
                .tries
                .iter()
                .filter(|tried| tried.place.host == started.host || tried.is_spread && is_spread)
            {
                if tried.place.task(hosts).state == State::Running {
                    limits.push(tried.limit.unwrap_or(usize::MAX));
                }
            }
        }
        if let Some(most) = limits.iter().max().filter(|most| limits.len() > **most) {
            let how = format!(
                "with {}, {} run under --max {most}",
                started.name(hosts),
                limits.len()
            );
            self.fail("--max holds", how);
        }
    }

    fn check_release(&mut self, place: Place, hosts: &[Host]) {
        let name = place.name(hosts);
        let Some((record, position)) = self.try_at(place, hosts) else {
            return self.fail("ct releases only what it has held", name);
        };
        let is_needless =
            !record.tries[position].is_superseded && position + 1 < record.tries.len();
        if self.held_by_user.contains(&place) {
            self.fail("ct releases only what it has held", name);
        } else if is_needless {
            self.fail(
                "no point runs twice",
                format!("{name} is released, and has a later try"),
            );
        }
    }

    /// What `kill` takes with it by a dependency is the user's choice.
    fn check_cancel(&mut self, place: Place, hosts: &[Host]) {
        let command = &self.command;
        let dependencies = &place.job(hosts).dependencies;
        let has_parent = dependencies
            .iter()
            .any(|dependency| dependency.needs_success);
        let is_named = command.jobs.iter().any(|(named, _)| *named == place)
            || place
                .unit(hosts)
                .is_some_and(|unit| command.studies.contains(&unit.study));
        let is_killed = command.line.verb == "kill" && (is_named || has_parent);
        let has_moved = self.may_move.contains(&place) && !place.task(hosts).has_started;
        if !is_killed && !has_moved {
            self.fail(
                "only what is named or moved is cancelled",
                place.name(hosts),
            );
        }
    }
}
