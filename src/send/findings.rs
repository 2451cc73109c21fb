//! What a command learns about earlier jobs before it plans: it confirms what was left in doubt, and
//! asks for the states of those that the plan depends on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::recover::{confirm, judge_for, recover};
use super::{moves, other_machines};
use crate::interrupt;
use crate::model::delivery::judge::{Accepted, Fate, Fates};
use crate::model::error::{Error, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::names::{Host, SlurmCluster};
use crate::model::plan::select::{Moves, Policy};
use crate::model::reference::{JobKey, JobRef, NamedJob};
use crate::model::run::Run;
use crate::model::run::attempt::unknown_error;
use crate::model::run::ids::RunId;
use crate::model::run::outbox::Outbox;
use crate::model::run::step::Need;
use crate::model::slurm::job::State;
use crate::model::track::states::JobStates;
use crate::monitor::Tracking;
use crate::monitor::states::{LastLines, look};
use crate::remote::waiters::ListWaiters;
use crate::ssh::Patience;
use crate::ssh::fan_out::fan_out;
use crate::store::history::History;
use crate::store::records::Records;
use crate::workspace::Workspace;
use crate::workspace::journals::exchange_with;

#[derive(Default)]
pub struct Findings {
    /// Jobs that an earlier command had sent without learning of it.
    pub recovered: Vec<Accepted>,
    /// It has had an earlier command's work to finish.
    pub has_caught_up: bool,
    pub states: JobStates,
    pub errors: Vec<Error>,
    /// Each has an error, and is not asked again.
    pub(super) silent_hosts: BTreeSet<Host>,
    /// Of the hosts that were asked only for their journals. The command can do without them.
    pub(super) unread_journals: Vec<Error>,
    /// By the command's survey.
    pub(super) claimed_runs: Vec<RunId>,
    checked_hosts: BTreeSet<Host>,
}

impl Findings {
    /// Finds out what became of the unconfirmed attempts on `hosts`, and finishes the moves from there.
    pub fn catch_up(
        &mut self,
        workspace: &Workspace,
        records: &mut Records,
        hosts: &BTreeSet<Host>,
    ) -> Result<()> {
        let hosts = hosts - &self.checked_hosts;
        self.checked_hosts.extend(hosts.iter().cloned());
        let in_doubt = records
            .runs
            .outbox
            .runs
            .iter()
            .flat_map(Run::hosts_in_doubt);
        let hosts = &hosts & &in_doubt.collect();
        // Recovery writes on the cluster, which is of no use if its result cannot be saved.
        if hosts.is_empty() || !records.is_writable() {
            for warning in unknown_errors(&records.runs.outbox, &hosts, &Fates::new()) {
                workspace.sink.warn(&warning);
            }
            return Ok(());
        }
        self.has_caught_up = true;
        self.read_journals(workspace, records, &hosts)?;
        let unchecked = self.claim_runs_with_holds(workspace, records, &hosts);
        let fates = self.recover_on(workspace, records, &(&hosts - &self.silent_hosts));
        // What recovery learnt can be learnt again, so stopping here loses nothing.
        interrupt::check()?;
        self.note_recovered(workspace, &records.runs.outbox, &fates);
        confirm(records, &fates, |_| true)?;
        self.errors
            .extend(unknown_errors(&records.runs.outbox, &hosts, &fates));
        for run in &mut records.runs.outbox.runs {
            if let Some(cause) = unchecked.get(&run.id)
                && !run.holds_to_release().is_empty()
            {
                self.errors.push(cause.clone());
                self.errors.extend(moves::leave_unfinished(run));
                continue;
            }
            self.errors.extend(moves::finish(
                workspace,
                run,
                &(&hosts - &self.silent_hosts),
            ));
        }
        records.save_runs()
    }

    /// For hosts on which new doubts have come up.
    pub(super) fn check_again(&mut self, hosts: &BTreeSet<Host>) {
        self.checked_hosts.retain(|host| !hosts.contains(host));
    }

    /// Why the journals cannot be read, for each such host. One whose clone or Slurm has failed may
    /// still give them.
    pub(super) fn failed_calls(&self) -> Vec<&Error> {
        let is_of_silence = |error: &&Error| {
            let mut silent = self.silent_hosts.iter();
            error.is_of_connection() && silent.any(|host| error.is_about(host))
        };
        let of_surveys = self.errors.iter().filter(is_of_silence);
        self.unread_journals.iter().chain(of_surveys).collect()
    }

    /// Or else a job of another machine's could pass for one that is being looked for.
    fn read_journals(
        &mut self,
        workspace: &Workspace,
        records: &mut Records,
        hosts: &BTreeSet<Host>,
    ) -> Result<()> {
        let mut hosts = hosts.iter().cloned().collect_vec();
        hosts.retain(|host| {
            records.file.targets.contains_key(host) && records.bookmarks.hosts.contains_key(host)
        });
        self.note_silence(exchange_with(workspace, records, &hosts, None)?.errors);
        Ok(())
    }

    /// Returns the runs whose held jobs on `hosts` must stay so, since another machine may have moved them.
    fn claim_runs_with_holds(
        &self,
        workspace: &Workspace,
        records: &mut Records,
        hosts: &BTreeSet<Host>,
    ) -> HashMap<RunId, Error> {
        let mut unchecked = HashMap::new();
        if !records.bookmarks.has_other_machines() {
            return unchecked;
        }
        let has_holds = |run: &&Run| {
            let mut old_jobs = run.old_jobs.all();
            old_jobs.any(|job| hosts.contains(&job.reference.host))
        };
        let runs = records.runs.outbox.runs.iter().filter(has_holds);
        for id in runs.map(|run| run.id.clone()).collect_vec() {
            // A second claim would stop the command's own sender.
            let failure = if self.claimed_runs.contains(&id) {
                self.failed_calls().pop().cloned()
            } else {
                other_machines::claim_run(workspace, records, &id).err()
            };
            unchecked.extend(failure.map(|error| (id, error)));
        }
        unchecked
    }

    fn recover_on(
        &mut self,
        workspace: &Workspace,
        records: &Records,
        hosts: &BTreeSet<Host>,
    ) -> Fates {
        let (outbox, history) = (&records.runs.outbox, &records.history);
        let bookmarks = &records.bookmarks.hosts;
        let recover = |host| recover_all(workspace, outbox, history, bookmarks.get(host), host);
        let mut all = Fates::new();
        for (fates, ended) in fan_out(hosts, recover) {
            all.extend(fates);
            self.note_silence(ended.err());
        }
        all
    }

    fn note_recovered(&mut self, workspace: &Workspace, outbox: &Outbox, fates: &Fates) {
        for open in outbox.unconfirmed() {
            if let Some(accepted) = fates.get(open.token()).and_then(Fate::accepted) {
                let (label, job) = (open.spec.label(), accepted.named());
                if open.attempt.details.is_of_other_machine {
                    let note = format!("another machine has sent {label} as {job}");
                    workspace.sink.note(&note);
                    continue;
                }
                workspace
                    .sink
                    .note(&format!("an interrupted command had sent {label} as {job}"));
                self.errors.extend(accepted.still_held_error(open.attempt));
                self.recovered.push(accepted.clone());
            }
        }
    }

    pub(super) fn note_silence(&mut self, errors: impl IntoIterator<Item = Error>) {
        for error in errors {
            self.silent_hosts.extend(error.host.clone());
            self.errors.push(error);
        }
    }

    /// Asks about the jobs of the points that `policy` wants, and about their parents.
    pub fn look_at_jobs(
        &mut self,
        workspace: &Workspace,
        records: &Records,
        run: &Run,
        policy: &Policy,
    ) -> Result<()> {
        let jobs = jobs_that_matter(run, policy);
        if jobs.is_empty() {
            return Ok(());
        }
        let mut tracking = Tracking::for_runs(workspace, [run])?;
        let may_move = policy.may_move();
        tracking.assumed_state = State::new(if may_move { "PENDING" } else { "FAILED" });
        self.look_at(&tracking, &jobs)?;

        // A whole job of this run stands for its point anyway.
        let mut failed = jobs.clone();
        failed.retain(|job| run.step_of(job).is_none() || job.reference.id.is_array());
        failed.retain(|job| self.states.has_not_succeeded(job));
        let later_tries = records.later_tries(&failed)?;
        self.look_at(
            &tracking,
            &later_tries.values().flatten().cloned().collect_vec(),
        )?;
        self.states.later_tries = later_tries;

        if policy.moves != Moves::Leave {
            self.look_for_children(&tracking, run, policy);
        }
        interrupt::check()
    }

    fn look_at(&mut self, tracking: &Tracking, jobs: &[NamedJob]) -> Result<()> {
        let mut jobs = jobs.to_vec();
        jobs.retain(|job| !self.silent_hosts.contains(&job.reference.host));
        let looked = look(tracking, &jobs, LastLines::NotWanted)?;
        self.states.add(looked.states);
        self.note_silence(looked.errors);
        Ok(())
    }

    /// A job whose children are not known counts as one that could not be asked about.
    fn look_for_children(&mut self, tracking: &Tracking, run: &Run, policy: &Policy) {
        let mut by_cluster: BTreeMap<_, Vec<NamedJob>> = BTreeMap::new();
        let unsent = run.steps.iter().filter(|step| step.is_unsent());
        let has_begun_moving = unsent.into_iter().any(|step| step.replaces.is_some());
        for step in &run.steps {
            let host = &step.spec.host;
            let may_move = match &policy.moves {
                Moves::To(to) => to != host,
                Moves::ToEach(_) => true,
                Moves::Leave | Moves::Finish => has_begun_moving,
            };
            if let Some(sent) = step.sent().filter(|_| may_move)
                && self
                    .states
                    .any_row(&sent.named(host), |row| row.state.is_waiting())
            {
                by_cluster
                    .entry((host, &sent.cluster))
                    .or_default()
                    .push(sent.named(host));
            }
        }
        for ((host, cluster), jobs) in by_cluster {
            if let Err(error) = self.add_children(tracking, host, cluster.as_ref()) {
                for job in &jobs {
                    self.states.remove(job);
                }
                self.note_silence([error]);
            }
        }
    }

    /// A job that only stands behind another in a lane of `--max` is not its child.
    fn add_children(
        &mut self,
        tracking: &Tracking,
        host: &Host,
        cluster: Option<&SlurmCluster>,
    ) -> Result<()> {
        let waiters = tracking.workspace.runner.run(host, &ListWaiters(cluster))?;
        let numbers = waiters.iter().map(|waiter| waiter.id.number).collect();
        let mut own = tracking.history.with_numbers(&numbers)?;
        own.retain(|sent| sent.spec.host == *host);
        let own: BTreeSet<_> = own.iter().map(|sent| sent.job.id.number).collect();
        for mut waiter in waiters {
            if !own.contains(&waiter.id.number) {
                waiter.parents.append(&mut waiter.behind);
            }
            for number in waiter.parents {
                let parent = JobKey {
                    host: host.clone(),
                    cluster: cluster.cloned(),
                    number,
                };
                let children = self.states.children.entry(parent).or_default();
                children.push(JobRef::new(host, &waiter.id.plain()));
            }
        }
        Ok(())
    }
}

/// Some fates may be known even if it fails.
fn recover_all(
    workspace: &Workspace,
    outbox: &Outbox,
    history: &History,
    bookmark: Option<&Bookmark>,
    host: &Host,
) -> (Fates, Result<()>) {
    let _progress = workspace.sink.progress(host, "finding out what was sent");
    let attempts = outbox.unconfirmed_on(host);
    let mut fates = Fates::new();
    let ended = judge_for(history, host).and_then(|mut judge| {
        recover(
            &workspace.runner,
            &attempts,
            bookmark,
            Patience::Usual,
            &mut judge,
            &mut fates,
        )
    });
    (fates, ended)
}

fn unknown_errors(outbox: &Outbox, hosts: &BTreeSet<Host>, fates: &Fates) -> Vec<Error> {
    let mut errors = Vec::new();
    for host in hosts {
        let unknown = outbox.unconfirmed_on(host);
        let why = unknown
            .iter()
            .find_map(|open| match fates.get(open.token()) {
                Some(Fate::Unknown(why)) => Some(why.as_str()),
                _ => None,
            });
        errors.extend(unknown_error(&unknown, why.unwrap_or("")));
    }
    errors
}

fn jobs_that_matter(run: &Run, policy: &Policy) -> Vec<NamedJob> {
    let points = run.points();
    let mut jobs = Vec::new();
    if run.has_shared_max() {
        jobs.extend(run.jobs());
    }
    let mut needs = Vec::new();
    for wanted in &policy.wanted {
        if let Some(point) = wanted.point_in(run).and_then(|id| points.get(id)) {
            jobs.extend(point.jobs());
            needs.extend(
                point
                    .steps
                    .iter()
                    .flat_map(|step| step.needs.iter().chain(&step.waived)),
            );
        }
    }
    for need in needs.into_iter().unique() {
        let parent = match need {
            Need::Point(id) => Some(id),
            Need::Job(job) => {
                jobs.push(job.clone());
                run.step_of(job).map(|step| &step.point)
            }
        };
        let tries = parent
            .and_then(|id| points.get(id))
            .map(|point| point.tries());
        jobs.extend(tries.into_iter().flatten().map(|tried| tried.job));
    }
    jobs.into_iter().unique().collect()
}
