//! Looks after a spread run once it is sent: hands on what a cluster did not take, and under
//! `--wait` moves waiting points to where they can start sooner.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::findings::Findings;
use super::prospects::Prospects;
use super::survey::{Contact, Revision, survey};
use super::{end, send};
use crate::model::delivery::judge::Accepted;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Origin;
use crate::model::plan::planner;
use crate::model::plan::request::{JobSettings, Request, RerunWork, Work};
use crate::model::plan::select::{Moves, Policy, Resend, Wanted};
use crate::model::run::Run;
use crate::model::run::ids::PointId;
use crate::model::spread::load::Load;
use crate::model::spread::placing::Destinations;
use crate::model::track::states::JobStates;
use crate::monitor::RunWatch;
use crate::store::records::Records;
use crate::store::runs::Runs;
use crate::workspace::Workspace;

/// For each point and each command.
const MOST_MOVES: u32 = 3;

pub struct Balancer<'a> {
    workspace: &'a Workspace,
    /// As the first send had them.
    plan: &'a Plan,
    origin: &'a Origin,
    on_sent: &'a dyn Fn(&[Accepted]) -> Result<()>,
    /// The clusters that have failed to take a job, each with the cause.
    failures: BTreeMap<Host, Error>,
    /// How many of the run's jobs each of those had when it was next seen.
    live_at_failure: BTreeMap<Host, usize>,
    moves: HashMap<PointId, u32>,
}

impl<'a> Balancer<'a> {
    /// `errors` are those of the first send.
    pub fn new(
        workspace: &'a Workspace,
        plan: &'a Plan,
        origin: &'a Origin,
        errors: &[Error],
        on_sent: &'a dyn Fn(&[Accepted]) -> Result<()>,
    ) -> Self {
        let mut balancer = Self {
            workspace,
            plan,
            origin,
            on_sent,
            failures: BTreeMap::new(),
            live_at_failure: BTreeMap::new(),
            moves: HashMap::new(),
        };
        balancer.note_failures(errors);
        balancer
    }

    /// Until each point has a job, or no cluster is left to try.
    pub fn hand_on(&mut self) -> Result<()> {
        let mut watch = RunWatch::new(self.workspace);
        for _ in &self.plan.run.spread_over {
            let run = self.stored_run()?;
            if !run
                .steps
                .iter()
                .any(|step| step.is_unsent() && step.replaces.is_none())
            {
                break;
            }
            let states = watch.look(&run)?;
            let mut load = Load::of(&run, &states, Resend::Nothing);
            load.keep(|_| true);
            let destinations = self.decide(&run, load, &mut watch)?;
            if destinations.is_empty() {
                break;
            }
            self.send(destinations, states)?;
        }
        Ok(())
    }

    /// Until the run has no live job.
    pub fn watch(&mut self) -> Result<()> {
        let mut watch = RunWatch::new(self.workspace);
        loop {
            let run = self.stored_run()?;
            let states = watch.look(&run)?;
            watch.announce(&run, &states);
            let mut load = Load::of(&run, &states, Resend::Nothing);
            load.keep(|parcel| self.moves.get(&parcel.points[0]) >= Some(&MOST_MOVES));
            let destinations = self.decide(&run, load, &mut watch)?;
            let mut goes_on = watch.has_live_jobs(&run, &states);
            if !destinations.is_empty() || goes_on && !run.hosts_in_doubt().is_empty() {
                goes_on |= self.send(destinations, states)?;
            }
            if !goes_on {
                return Ok(());
            }
            watch.rest()?;
        }
    }

    pub fn stored_run(&self) -> Result<Run> {
        let runs = Runs::of(&self.workspace.project()?)?;
        runs.load_or_new(self.plan.run.id.clone())
    }

    /// A cluster on which the run's jobs both run and wait has nothing to add, and is not asked.
    fn decide(&mut self, run: &Run, mut load: Load, watch: &mut RunWatch) -> Result<Destinations> {
        if !load.has_choice() {
            return Ok(Destinations::new());
        }
        let mut hosts = Vec::new();
        for host in &run.spread_over {
            let is_full = load.full.contains(host);
            let cluster = load.cluster(host);
            let waiting: usize = cluster.waiting.iter().map(|parcel| parcel.jobs).sum();
            if !watch.has_answered(host) || !self.may_try(host, waiting + cluster.running.len()) {
                continue;
            }
            if is_full && (!cluster.running.is_empty() || cluster.prospect.wait_seconds.is_some()) {
                cluster.takes_jobs = true;
            } else {
                hosts.push(host.clone());
            }
        }
        let project = self.workspace.project()?;
        let prospects = Prospects::for_run(
            &self.workspace.runner,
            &Records::read(&project)?,
            run,
            &hosts,
            &[],
        )?;
        prospects.add_to(&mut load);
        for host in &hosts {
            watch.count(host, prospects.most_commands());
        }
        self.note_failures(&prospects.warnings);
        Ok(load.placing.destinations())
    }

    /// A cluster that has failed gets another try once one of the run's jobs there has ended.
    fn may_try(&mut self, host: &Host, live: usize) -> bool {
        let Some(error) = self.failures.get(host) else {
            return true;
        };
        let live_then = *self.live_at_failure.entry(host.clone()).or_insert(live);
        if live >= live_then || error.needs_login() {
            return false;
        }
        self.failures.remove(host);
        self.live_at_failure.remove(host);
        true
    }

    fn note_failures(&mut self, errors: &[Error]) {
        for error in errors {
            // That a job has started is no fault of its cluster's.
            if let Some(host) = error
                .host
                .clone()
                .filter(|_| error.kind != ErrorKind::Ended)
            {
                self.failures.insert(host, error.clone());
            }
            self.workspace.sink.warn(error);
        }
    }

    /// Holds the lock only for this long. Returns whether any job was sent.
    fn send(&mut self, destinations: Destinations, states: JobStates) -> Result<bool> {
        let workspace = self.workspace;
        let project = workspace.project()?;
        let records = &mut Records::lock(&project)?;
        let id = &self.plan.run.id;
        let mut findings = Findings::default();
        findings.states = states;
        let in_doubt = records.runs.load_or_new(id.clone())?.hosts_in_doubt();
        findings.catch_up(workspace, records, &in_doubt)?;
        // Another command may have given the steps a later commit, which it has fetched.
        let origin = project.repo.origin(&self.origin.branch);
        let revision = Revision::Known(origin.unwrap_or_else(|_| self.origin.clone()));
        let hosts: BTreeSet<_> = destinations.values().cloned().collect();
        let hosts = hosts.into_iter().collect_vec();
        let mut surveyed = survey(
            workspace,
            records,
            &hosts,
            &revision,
            Contact::Survey,
            findings,
        )?;

        let run = records.runs.load_or_new(id.clone())?;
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
        let policy = Policy {
            wanted,
            moves: Moves::ToEach(destinations),
            ..Policy::default()
        };
        surveyed
            .findings
            .look_at_jobs(workspace, records, &run, &policy)?;
        let request = Request {
            run,
            command: None,
            policy,
            work: Work::Steps(RerunWork::default()),
            settings: JobSettings {
                allows_dirty: self.plan.allows_dirty,
                ..JobSettings::default()
            },
        };
        let plan = planner::plan(&request, &surveyed.facts(records, &[]))?;
        let outcome = send(workspace, records, &surveyed, &plan)?;
        let jobs = [&surveyed.findings.recovered[..], &outcome.jobs].concat();
        let printed = (self.on_sent)(&jobs);
        end(records, &plan, false)?;
        self.note_failures(&[surveyed.errors_with(&plan), outcome.errors()].concat());
        printed.map(|()| !jobs.is_empty())
    }
}
