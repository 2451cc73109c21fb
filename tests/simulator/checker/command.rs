//! What one command allows ct to do.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::Checker;
use super::model::{NEW_FILES, Parent, Place, Unit, Wish};
use crate::generate::grid_size;
use crate::line::{Line, argument};
use crate::site::{HOSTS, Host};
use crate::slurm::State;

/// A command line, with what its words stand for.
#[derive(Clone, Default)]
pub struct Command {
    pub line: Line,
    /// The code that it would send, unless that is each job's own.
    pub version: String,
    /// What `@NAME` or `@last` may stand for.
    pub studies: BTreeSet<usize>,
    /// The jobs that it may be about, task by task, and whether it spells that task out.
    pub jobs: Vec<(Place, bool)>,
    /// What `--after` may stand for.
    pub after: Vec<Parent>,
    /// The new files of `run all`, with their hosts.
    pub new_files: Vec<(String, usize)>,
}

/// What a job that the present command sends may be like, by unit.
pub type Allowed = BTreeMap<Unit, Vec<Wish>>;

impl Command {
    pub fn spreads(&self) -> bool {
        self.line.has("spread") || self.line.value("on") == Some("any")
    }

    /// With the units of the point before each in its chain.
    pub fn wanted_units(&self) -> Vec<(Unit, Vec<Unit>)> {
        let line = &self.line;
        let mut wanted = Vec::new();
        if line.positionals[0] == "all" {
            let is_target = |host: usize| {
                line.value("targets")
                    .is_none_or(|names| names.contains(HOSTS[host]))
            };
            for (script, _) in self.new_files.iter().filter(|(_, host)| is_target(*host)) {
                wanted.push((Unit::all_of(NEW_FILES, script, None).remove(0), Vec::new()));
            }
            return wanted;
        }
        let study = argument(line.args.as_ref().unwrap(), "--tag")
            .unwrap()
            .parse()
            .unwrap();
        for value in 1..=grid_size(line).unwrap_or(1) {
            let value = grid_size(line).map(|_| value.to_string());
            let mut before = Vec::new();
            for script in &line.positionals[1..] {
                let units = Unit::all_of(study, script, value.as_deref());
                wanted.extend(units.iter().map(|unit| (unit.clone(), before.clone())));
                if line.has("chain") {
                    before = units;
                }
            }
        }
        wanted
    }

    /// One for each meaning of `--after`. It takes the place of any earlier one.
    fn with_after(&self, wish: Wish, is_first_link: bool) -> Vec<Wish> {
        if self.after.is_empty() {
            return vec![wish];
        }
        let mut wishes = Vec::new();
        for parent in &self.after {
            let mut wish = wish.clone();
            wish.parents.retain(|parent| parent.is_link_of_chain);
            wish.parents.extend(is_first_link.then(|| parent.clone()));
            wishes.push(wish);
        }
        wishes
    }
}

impl Checker {
    pub(super) fn allow_run(&mut self, command: &Command) {
        let line = &command.line;
        let wanted = command.wanted_units();
        let Some(tag) = wanted.first().map(|(unit, _)| unit.study) else {
            return;
        };
        let study = self.studies.entry(tag).or_default();
        let is_repeated = study.stopped.as_ref() == Some(line);
        let goes_on = study
            .stopped_run
            .as_ref()
            .is_some_and(|earlier| has_same_points(earlier, line));
        if tag != NEW_FILES && !line.has("as") && study.has_been_run && !goes_on {
            study.is_forked = true;
        }
        // The other machine may have points with the old arguments that are yet to be sent.
        study.is_forked |= self.has_two_machines && study.has_been_run && study.args != line.args;
        study.args.clone_from(&line.args);
        study.has_been_run = true;
        let is_forked = study.is_forked;
        let is_asking = line.has("again") && !is_repeated && tag != NEW_FILES
            || tag == NEW_FILES && line.has("wip");
        for (unit, before) in wanted {
            let record = self.units.entry(unit.clone()).or_default();
            let mut earlier = record.possible_wishes();
            if is_forked || tag == NEW_FILES || line.has("again") {
                earlier.push(None);
            }
            record.is_asked_again |= is_asking;
            record.is_expected = true;
            let wishes = earlier
                .into_iter()
                .flat_map(|earlier| run_wishes(command, earlier, &before));
            self.allowed.insert(unit, wishes.collect());
        }
    }

    /// A new point is like any other of its script, and has the code of any job of the run.
    pub(super) fn allow_growing(&mut self, command: &Command) {
        let line = &command.line;
        let mut models: BTreeMap<Unit, Vec<Wish>> = BTreeMap::new();
        let mut versions = BTreeSet::new();
        for (unit, record) in &self.units {
            if command.studies.contains(&unit.study) {
                let of_tries = record.tries.iter().flat_map(|tried| tried.wishes.clone());
                let wishes = record.wishes.iter().flatten().cloned().chain(of_tries);
                let model = Unit {
                    value: None,
                    ..unit.clone()
                };
                let own = models.entry(model).or_default();
                own.extend(wishes);
                versions.extend(own.iter().map(|wish| wish.version.clone()));
            }
        }
        let is_new_code = line.has("latest") || line.has("wip");
        let new_code = command.version.split('|').map(String::from);
        let new_code: BTreeSet<_> = new_code.filter(|_| is_new_code).collect();
        let (_, values) = line.value("each").unwrap().split_once('=').unwrap();
        for ((model, wishes), value) in models.iter().cartesian_product(values.split(',')) {
            let unit = Unit {
                value: Some(value.to_owned()),
                ..model.clone()
            };
            let record = self.units.entry(unit.clone()).or_default();
            let own = record.possible_wishes().into_iter().flatten();
            let mut allowed = own
                .flat_map(|wish| rerun_wishes(command, wish, true))
                .collect_vec();
            let versions = if is_new_code { &new_code } else { &versions };
            for (wish, version) in wishes.iter().unique().cartesian_product(versions) {
                let mut wish = wish.for_value(value);
                wish.version.clone_from(version);
                wish.take_flags(line);
                allowed.push(wish);
            }
            self.allowed.insert(unit, allowed);
        }
    }

    /// A spread run hands on its unsent points, and under `--wait` moves its waiting ones, as they are.
    pub(super) fn allow_balancing(&mut self, command: &Command) {
        let waits = command.line.has("wait");
        let tags: BTreeSet<_> = self.allowed.keys().map(|unit| unit.study).collect();
        for tag in tags {
            let study = self.studies.entry(tag).or_default();
            study.may_be_spread |= command.spreads();
            if !(command.spreads()
                || study.may_be_spread && waits && command.studies.contains(&tag))
            {
                continue;
            }
            for (unit, record) in self.units.iter().filter(|(unit, _)| unit.study == tag) {
                let wishes = record.possible_wishes().into_iter().flatten();
                self.allowed.entry(unit.clone()).or_default().extend(wishes);
                let tries = record.tries.iter().filter(|_| waits);
                self.may_move.extend(tries.map(|tried| tried.place));
            }
            self.moves_own_jobs = waits;
        }
    }

    pub(super) fn allow_rerun(&mut self, command: &Command, hosts: &[Host]) {
        for (unit, record) in &self.units {
            if command.studies.contains(&unit.study) {
                let has_run = record
                    .tries
                    .iter()
                    .any(|tried| tried.place.task(hosts).has_started);
                let earlier = record.possible_wishes().into_iter().flatten();
                let wishes = earlier.flat_map(|wish| rerun_wishes(command, wish, has_run));
                self.allowed.insert(unit.clone(), wishes.collect());
                if command.line.has("on") {
                    self.may_move
                        .extend(record.tries.iter().map(|tried| tried.place));
                }
            }
        }
        for &(place, is_spelt_out) in &command.jobs {
            self.allow_rerun_of(place, is_spelt_out, command, hosts);
            self.allow_unsent_tasks_beside(place, hosts);
        }
        let studies: BTreeSet<_> = self.allowed.keys().map(|unit| unit.study).collect();
        // Jobs of several runs make a new one.
        if studies.len() > 1 && !command.jobs.is_empty() {
            for tag in studies {
                self.studies.entry(tag).or_default().is_forked = true;
            }
        }
    }

    /// What an earlier command has left unsent of the same array may go out too, as it was planned.
    fn allow_unsent_tasks_beside(&mut self, place: Place, hosts: &[Host]) {
        let Some(named) = place.unit(hosts) else {
            return;
        };
        for unit in Unit::all_of(named.study, &named.script, named.value.as_deref()) {
            let wishes = self.units[&unit].possible_wishes().into_iter().flatten();
            self.allowed.entry(unit).or_default().extend(wishes);
        }
    }

    fn allow_rerun_of(
        &mut self,
        place: Place,
        is_spelt_out: bool,
        command: &Command,
        hosts: &[Host],
    ) {
        let Some(unit) = place.unit(hosts) else {
            return;
        };
        let line = &command.line;
        let is_repeated = self.studies[&unit.study].stopped.as_ref() == Some(line);
        let record = self.units.get_mut(&unit).unwrap();
        let tried = record
            .tries
            .iter()
            .find(|tried| tried.place == place)
            .unwrap();
        let state = place.task(hosts).state;
        let is_move = line.has("on") && state == State::Pending && !tried.is_superseded;
        let is_meant = is_spelt_out
            || unit.index.is_none()
            || !matches!(state, State::Running | State::Completed);
        // An interrupted rerun of it, or its move, goes on from the newest try.
        let mut earlier = tried.wishes.clone();
        earlier.extend(record.possible_wishes().into_iter().flatten());
        // Jobs of several runs make a new one, in which `--after` takes the place of any parent.
        if line.positionals.len() > 1 {
            earlier.extend(tried.wishes.iter().map(Wish::out_of_its_chain));
        }
        record.is_asked_again |= is_meant && !is_move && !is_repeated;
        if line.has("on") {
            self.may_move
                .extend(record.tries.iter().map(|tried| tried.place));
        }
        let wishes = earlier
            .into_iter()
            .flat_map(|wish| rerun_wishes(command, wish, true));
        self.allowed.entry(unit).or_default().extend(wishes);
    }
}

/// As the manual has it: a command with no name goes on with an interrupted one that has some of its jobs.
fn has_same_points(earlier: &Line, line: &Line) -> bool {
    let same = |flag| earlier.value(flag) == line.value(flag);
    earlier.positionals == line.positionals
        && earlier.args == line.args
        && same("wip")
        && same("branch")
}

fn run_wishes(command: &Command, earlier: Option<Wish>, before: &[Unit]) -> Vec<Wish> {
    let line = &command.line;
    let mut wish = Wish {
        version: command.version.clone(),
        is_pinned: line.has("pin") || line.has("wip"),
        parents: earlier.unwrap_or_default().parents,
        ..Wish::default()
    };
    wish.allow_waiving();
    wish.take_flags(line);
    if !before.is_empty() {
        wish.parents.retain(|parent| !parent.is_link_of_chain);
        wish.parents.push(Parent {
            units: before.to_vec(),
            other_job: None,
            is_link_of_chain: true,
            may_be_waived: false,
        });
    }
    command.with_after(wish, before.is_empty())
}

fn rerun_wishes(command: &Command, mut wish: Wish, may_waive: bool) -> Vec<Wish> {
    wish.take_flags(&command.line);
    if may_waive {
        wish.allow_waiving();
    }
    let mut versions = vec![wish.version.clone()];
    if command.line.has("latest") {
        versions = command.version.split('|').map(String::from).collect();
    }
    // A later link waits for the first, which has the parent.
    let is_first_link = !wish.parents.iter().any(|parent| parent.is_link_of_chain);
    let mut wishes = Vec::new();
    for version in versions {
        wish.version = version;
        wishes.extend(command.with_after(wish.clone(), is_first_link));
    }
    wishes
}
