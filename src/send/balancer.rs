//! Looks after a command's points once they are spread: hands on what a cluster did not take, and
//! under `--wait` moves waiting points to where they can start sooner.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::due::DueSender;
use super::findings::Findings;
use super::prospects::{Changes, Prospects};
use crate::interrupt;
use crate::model::delivery::judge::Accepted;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::select::{Moves, Policy, Resend, Wanted};
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Destinations;
use crate::model::track::states::JobStates;
use crate::monitor::RunWatch;
use crate::store::records::Records;

/// For each point and each command.
const MOST_MOVES: u32 = 3;
/// Those that ask Slurm something: before a move, in the survey, and on each side of sbatch.
const COMMANDS_OF_A_SEND: usize = 5;

pub struct Balancer<'a> {
    sender: DueSender<'a>,
    watch: RunWatch<'a>,
    /// The command's own. The run may have others.
    pub points: BTreeSet<PointId>,
    /// Those that it has sent.
    pub jobs: Vec<Accepted>,
    /// Why each of these clusters last failed to take a job.
    failures: BTreeMap<Host, Failure>,
    moves: HashMap<PointId, u32>,
}

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Cap,
    Passing,
    Lasting,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Right after a send, when no failure has had time to pass.
    HandingOn,
    Watching,
}

impl<'a> Balancer<'a> {
    /// `errors` are those of the first send.
    pub fn new(sender: DueSender<'a>, errors: &[Error]) -> Self {
        let mut balancer = Self {
            sender,
            watch: RunWatch::new(sender.workspace),
            points: sender.plan.points(),
            jobs: Vec::new(),
            failures: BTreeMap::new(),
            moves: HashMap::new(),
        };
        balancer.note_failures(errors);
        balancer
    }

    /// Until each point has a job, or no cluster is left to try.
    pub fn hand_on(&mut self) -> Result<()> {
        for _ in &self.sender.plan.run.spread_over {
            let run = self.sender.stored_run()?;
            if self.count_points_without_job(&run) == 0 {
                break;
            }
            let states = self.watch.look(&run)?;
            let mut load = self.load_of(&run, &states);
            load.forbid_moves();
            let destinations = self.decide(&run, load, Stage::HandingOn)?;
            if destinations.is_empty() {
                break;
            }
            self.send(destinations, states)?;
        }
        Ok(())
    }

    /// Until none of the points has a live job, or can still get one.
    pub fn watch(&mut self) -> Result<()> {
        loop {
            let run = self.sender.stored_run()?;
            let states = self.watch.look(&run)?;
            self.watch.announce(&run, &states);
            let load = self.load_of(&run, &states);
            let has_loose_points = !load.placing.loose.is_empty();
            let destinations = self.decide(&run, load, Stage::Watching)?;
            let mut goes_on = self.watch.has_live_jobs(&run, &self.points, &states);
            if !destinations.is_empty() || goes_on && !run.hosts_in_doubt().is_empty() {
                let sent_before = self.jobs.len();
                self.send(destinations, states)?;
                self.hand_on()?;
                goes_on |= self.jobs.len() > sent_before;
            }
            goes_on = goes_on || has_loose_points && self.may_get_room();
            if !goes_on {
                return Ok(());
            }
            self.watch.rest()?;
        }
    }

    pub fn count_points_without_job(&self, run: &Run) -> usize {
        let points = run.points();
        let own = self.points.iter().filter_map(|id| points.get(id));
        own.filter(|point| point.lacks_a_job()).count()
    }

    fn load_of(&self, run: &Run, states: &JobStates) -> Load {
        let mut load = Load::of(run, states, Resend::Nothing);
        load.leave_out(|point| !self.points.contains(point));
        load.forbid_moves_of(|point| self.moves.get(point) >= Some(&MOST_MOVES));
        load
    }

    fn decide(&mut self, run: &Run, mut load: Load, stage: Stage) -> Result<Destinations> {
        if !load.has_choice() {
            return Ok(Destinations::new());
        }
        let mut hosts = Vec::new();
        for host in run
            .spread_over
            .iter()
            .filter(|host| self.watch.has_answered(host))
        {
            match self.failures.get(host) {
                None if load.needs_no_prospect(host) => load.cluster(host).takes_jobs = true,
                None => hosts.push(host.clone()),
                Some(Failure::Cap | Failure::Passing) if stage == Stage::Watching => {
                    hosts.push(host.clone())
                }
                Some(_) => {}
            }
        }
        let workspace = self.sender.workspace;
        let project = workspace.project()?;
        let prospects = Prospects::for_run(
            &workspace.runner,
            &Records::read(&project)?,
            run,
            &hosts,
            Changes::default(),
        )?;
        prospects.add_to(&mut load);
        for host in &hosts {
            self.failures.remove(host);
            self.watch.count(host, prospects.commands_on(host));
        }
        self.note_failures(&prospects.warnings);
        Ok(load.placing.destinations())
    }

    /// A cap leaves room when one of the user's jobs ends, whichever run that is of.
    fn may_get_room(&mut self) -> bool {
        let mut capped = self
            .failures
            .iter()
            .filter(|(_, failure)| **failure == Failure::Cap);
        capped.any(|(host, _)| self.watch.has_any_live_job(host))
    }

    fn note_failures(&mut self, errors: &[Error]) {
        for error in errors {
            self.sender.workspace.sink.warn(error);
            let failure = match error.kind {
                // These are about one job, and not about its cluster.
                ErrorKind::Ended | ErrorKind::Dependency => continue,
                ErrorKind::SubmitLimit => Failure::Cap,
                _ if error.may_pass() || error.kind == ErrorKind::Unknown => Failure::Passing,
                _ => Failure::Lasting,
            };
            self.failures
                .extend(error.host.clone().map(|host| (host, failure)));
        }
    }

    fn send(&mut self, destinations: Destinations, states: JobStates) -> Result<()> {
        let hosts = destinations.values().unique().cloned().collect_vec();
        for host in &self.sender.plan.run.spread_over {
            self.watch.count(host, COMMANDS_OF_A_SEND);
        }
        let mut findings = Findings::default();
        findings.states = states;
        let sender = self.sender;
        let round = sender.send(&hosts, findings, |run| self.policy(run, destinations))?;
        self.jobs.extend(round.jobs);
        interrupt::check()?;
        self.note_failures(&round.errors);
        Ok(())
    }

    /// Counts each move as it is tried, so that one which fails is not tried for ever.
    fn policy(&mut self, run: &Run, destinations: Destinations) -> Policy {
        let points = run.points();
        let mut wanted = Vec::new();
        for point in points
            .iter()
            .filter(|point| destinations.contains_key(point.id))
        {
            wanted.push(Wanted::Point(point.id.clone()));
            if !point.lacks_a_job() {
                *self.moves.entry(point.id.clone()).or_default() += 1;
            }
        }
        Policy {
            wanted,
            moves: Moves::ToEach(destinations),
            ..Policy::default()
        }
    }
}
