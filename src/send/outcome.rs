//! What a send did, host by host.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::deliver::Delivery;
use super::survey::Surveyed;
use crate::interrupt;
use crate::model::delivery::judge::{Accepted, Fate, Fates};
use crate::model::delivery::outgoing::OutgoingJob;
use crate::model::delivery::receipt::SubmitLimit;
use crate::model::error::{Error, ErrorKind, Warning};
use crate::model::names::{Host, RepoPath, Token};
use crate::model::plan::decision::Plan;
use crate::model::plan::select::Why;
use crate::model::run::attempt::unknown_error;
use crate::model::run::step::Step;
use crate::model::slurm::directives::Flaw;
use crate::model::words::some_of;

pub struct Outcome<'a> {
    /// The jobs that the command answers for: those from before it was interrupted, then its own.
    pub jobs: Vec<Accepted>,
    pub(super) plan: &'a Plan,
    pub(super) outgoing: Vec<OutgoingJob<'a>>,
    pub(super) fates: Fates,
    /// What could not be recorded, held, cancelled or released.
    pub(super) loose_ends: Vec<Error>,
    /// The attempts that the journals may have with no outcome.
    pub(super) open_in_journal: HashSet<Token>,
    /// One for each host that had something to do.
    deliveries: BTreeMap<Host, Delivery>,
    /// The jobs that had their turn, and were not given to sbatch.
    left_out: HashSet<Token>,
    hold_errors: Vec<Error>,
}

pub struct HostReport<'a> {
    pub host: &'a Host,
    pub has_advanced: bool,
    pub sent: usize,
    /// The labels of the jobs that sbatch never got, or had no room for.
    pub unsent: Vec<String>,
    /// Each job had its turn, or goes on to another cluster.
    pub is_finished: bool,
    /// The lines that sbatch printed besides the ids.
    pub site_messages: Vec<&'a str>,
    pub warnings: Vec<Warning>,
    pub errors: Vec<Error>,
}

/// A host on which the site's limit on queued jobs stopped the batch.
#[derive(Clone)]
pub struct Stopped {
    pub host: Host,
    pub limit: SubmitLimit,
    /// Those that only lacked room.
    pub steps: Vec<Step>,
    /// How many the user had there by then.
    pub live_jobs: usize,
}

/// The points of a sweep are refused alike, and are named together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SbatchRefusal<'a> {
    path: &'a RepoPath,
    words: &'a str,
    flaw: Option<Flaw>,
}

impl<'a> Outcome<'a> {
    pub(super) fn new(plan: &'a Plan, surveyed: &Surveyed, outgoing: Vec<OutgoingJob<'a>>) -> Self {
        let mut jobs = Vec::new();
        // Their files would have been new.
        if plan.is_of_new_files {
            jobs.clone_from(&surveyed.findings.recovered);
        }
        for left in plan.left_alone_since(Why::Interrupted) {
            jobs.extend(Accepted::of_existing(&left.job, &left.step));
        }
        Self {
            jobs,
            plan,
            outgoing,
            fates: Fates::new(),
            loose_ends: Vec::new(),
            open_in_journal: HashSet::new(),
            deliveries: BTreeMap::new(),
            left_out: HashSet::new(),
            hold_errors: Vec::new(),
        }
    }

    /// For a job whose old one could not be held.
    pub(super) fn hold_back(&mut self, token: Token, error: Error) {
        self.fates.insert(token.clone(), Fate::NotSent);
        if error.kind == ErrorKind::Ended {
            self.left_out.insert(token);
            self.hold_errors.push(error);
        } else if !self.loose_ends.contains(&error) {
            self.loose_ends.push(error);
        }
    }

    pub(super) fn add(&mut self, deliveries: Vec<(Host, Delivery)>) {
        for (host, mut delivery) in deliveries {
            self.fates.extend(delivery.fates.drain());
            self.left_out.extend(delivery.left_out.drain(..));
            self.open_in_journal
                .extend(delivery.open_in_journal.drain(..));
            self.deliveries.insert(host, delivery);
        }
        for job in &self.outgoing {
            let accepted = self.fates.get(job.token()).and_then(Fate::accepted);
            self.jobs.extend(accepted.cloned());
        }
    }

    pub(super) fn outgoing_to(&self, host: &Host) -> impl Iterator<Item = &OutgoingJob<'a>> {
        self.outgoing
            .iter()
            .filter(move |job| job.spec().host == *host)
    }

    /// Those that it has called, and that are worth another call.
    pub(super) fn hosts_in_reach(&self) -> Vec<Host> {
        let deliveries = self.deliveries.iter();
        let in_reach =
            deliveries.filter(|(_, delivery)| !delivery.errors.iter().any(Error::is_of_connection));
        in_reach.map(|(host, _)| host.clone()).collect()
    }

    pub(super) fn is_overtaken(&self) -> bool {
        let deliveries = self.deliveries.values();
        let mut errors = deliveries.flat_map(|delivery| &delivery.errors);
        errors.any(|error| error.kind == ErrorKind::Overtaken)
    }

    /// Those that jobs move from.
    pub(super) fn old_hosts(&self) -> BTreeSet<Host> {
        let old = self
            .plan
            .jobs
            .iter()
            .filter_map(|job| job.step.replaces.as_ref());
        old.map(|job| job.reference.host.clone()).collect()
    }

    /// A try that had its turn and made no job is not kept, so its point is as it was.
    pub(super) fn tries_to_call_off(&self) -> Vec<&'a Step> {
        let mut steps = Vec::new();
        for job in self
            .outgoing
            .iter()
            .filter(|job| job.planned.step.repeats.is_some())
        {
            // Another cluster may take it.
            if self.plan.is_balanced && job.planned.step.replaces.is_none() {
                continue;
            }
            let is_refused = matches!(self.fates.get(job.token()), Some(Fate::Refused(_)));
            if is_refused || self.left_out.contains(job.token()) {
                steps.push(&job.planned.step);
            }
        }
        steps
    }

    pub fn reports(&self) -> Vec<HostReport<'_>> {
        let deliveries = self.deliveries.iter();
        deliveries
            .map(|(host, delivery)| self.report(host, delivery))
            .collect()
    }

    pub fn errors(&self) -> Vec<Error> {
        let of_hosts = self.reports().into_iter().flat_map(|report| report.errors);
        let of_moves = self.hold_errors.iter().chain(&self.loose_ends).cloned();
        of_hosts.chain(of_moves).collect()
    }

    pub fn stopped(&self, surveyed: &Surveyed) -> Vec<Stopped> {
        let mut all = Vec::new();
        for (host, survey) in &surveyed.surveys {
            let mut live_jobs = survey.live_jobs().map(|job| job.id.count()).sum();
            let mut steps = Vec::new();
            let mut limit = None;
            for job in self
                .outgoing_to(host)
                .filter(|job| !self.left_out.contains(job.token()))
            {
                match self.fates.get(job.token()) {
                    Some(Fate::Submitted(_)) => {
                        live_jobs += job.planned.step.indexes().len().max(1)
                    }
                    Some(Fate::OverLimit(own, _)) => {
                        limit = Some(*own);
                        steps.push(job.planned.step.clone());
                    }
                    Some(Fate::NotSent) => steps.push(job.planned.step.clone()),
                    _ => {}
                }
            }
            all.extend(limit.map(|limit| Stopped {
                host: host.clone(),
                limit,
                steps,
                live_jobs,
            }));
        }
        all
    }

    /// Whether the clone is now known to be at origin's commit.
    pub fn has_advanced(&self, host: &Host) -> bool {
        self.deliveries
            .get(host)
            .is_some_and(|delivery| delivery.has_advanced)
    }

    /// Whether each job has had its turn, leaving aside the hosts that `stopped` for a limit.
    pub fn is_finished_but_for(&self, stopped: &[Stopped]) -> bool {
        let is_stopped = |host: &Host| stopped.iter().any(|stopped| stopped.host == *host);
        let mut deliveries = self.deliveries.iter();
        !interrupt::requested()
            && self.loose_ends.is_empty()
            && (self.plan.is_of_new_files || !self.plan.is_partial)
            && deliveries.all(|(host, delivery)| delivery.is_finished || is_stopped(host))
    }

    /// Whether it has sent nothing, for a cause that the user must fix first.
    pub fn is_false_start(&self) -> bool {
        let mut errors = self
            .deliveries
            .values()
            .flat_map(|delivery| &delivery.errors);
        !interrupt::requested()
            && self.jobs.is_empty()
            && self.loose_ends.is_empty()
            && !errors.any(Error::may_pass)
            && !self.fates.values().any(Fate::stops_the_batch)
    }

    fn report<'r>(&'r self, host: &'r Host, delivery: &Delivery) -> HostReport<'r> {
        let mut report = HostReport {
            host,
            has_advanced: delivery.has_advanced,
            sent: 0,
            unsent: Vec::new(),
            is_finished: (delivery.is_finished || self.plan.is_balanced)
                && self.loose_ends.is_empty(),
            site_messages: Vec::new(),
            warnings: delivery.warnings.clone(),
            errors: Vec::new(),
        };
        let mut refused: BTreeMap<SbatchRefusal, Vec<String>> = BTreeMap::new();
        let mut unknown = Vec::new();
        let mut why_unknown = "";
        for job in self.outgoing_to(host) {
            let label = job.spec().label();
            match self.fates.get(job.token()) {
                Some(Fate::Submitted(accepted)) => {
                    report.sent += 1;
                    add_new_lines(&mut report.site_messages, &accepted.site_message);
                    report
                        .errors
                        .extend(accepted.still_held_error(&job.attempt));
                }
                Some(Fate::Refused(words)) => {
                    let refusal = SbatchRefusal {
                        path: &job.spec().path,
                        words,
                        flaw: job.planned.directives.flaw,
                    };
                    refused.entry(refusal).or_default().push(label);
                }
                Some(Fate::OverLimit(limit, words)) => {
                    report
                        .errors
                        .push(limit_error(*limit, &label, words).on(host));
                    report.unsent.push(label);
                }
                Some(Fate::Unknown(why)) => {
                    unknown.push(job.open());
                    why_unknown = why;
                }
                Some(Fate::NotSent) | None => report.unsent.push(label),
            }
        }
        for (refusal, labels) in refused {
            report.errors.push(refusal.error(&labels).on(host));
        }
        report.errors.extend_from_slice(&delivery.errors);
        report.errors.extend(unknown_error(&unknown, why_unknown));
        report
    }
}

fn limit_error(limit: SubmitLimit, label: &str, words: &str) -> Error {
    let rest = "the same command then sends the rest, and with --wait it does so by itself";
    let hint = match limit {
        SubmitLimit::OfUser => format!(
            "wait until some of your jobs have ended; {rest}. If you have none, check your --account and --qos"
        ),
        SubmitLimit::FullQueue => format!("wait until the queue has room; {rest}"),
    };
    let message = format!("the site's limit on queued jobs stopped {label}");
    Error::new(ErrorKind::SubmitLimit, message)
        .quoting(words)
        .hint(hint)
}

impl SbatchRefusal<'_> {
    fn error(&self, labels: &[String]) -> Error {
        let usual = "fix what sbatch names, in the file or in the target's `sbatch` in .ct.toml; \
                     --sbatch=OPT beats both";
        let hint = match self.flaw {
            Some(flaw) => format!("{}, then push and run again", flaw.remedy()),
            None => usual.to_owned(),
        };
        let message = format!("sbatch refused {}", some_of(labels));
        Error::new(ErrorKind::Sbatch, message)
            .quoting(self.words)
            .hint(hint)
    }
}

/// A banner comes with every job, and is shown once. A line that it has twice, such as a rule, stays.
fn add_new_lines<'a>(lines: &mut Vec<&'a str>, message: &'a str) {
    let new: Vec<_> = message
        .lines()
        .filter(|line| !lines.contains(line))
        .collect();
    lines.extend(new);
}
