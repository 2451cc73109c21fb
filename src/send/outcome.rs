//! What a send did, host by host.

use std::collections::{BTreeMap, HashSet};

use super::Surveyed;
use super::deliver::Delivery;
use crate::model::error::{Error, ErrorKind, Warning};
use crate::model::names::{Host, RepoPath};
use crate::model::plan::attempt::{OpenAttempt, unknown_error};
use crate::model::plan::experiment::PointId;
use crate::model::plan::judge::{Accepted, Fate};
use crate::model::plan::receipt::SUBMIT_CAP_WORD;
use crate::model::plan::run::Run;
use crate::model::slurm::directives::Flaw;
use crate::model::words::some_of;

pub struct Outcome {
    /// The jobs that the command answers for: those of the run that it resumed, then its own.
    pub jobs: Vec<Accepted>,
    /// As it was saved before the first call.
    pub(super) run: Run,
    /// One for each host that had something to do.
    pub(super) deliveries: BTreeMap<Host, Delivery>,
    /// Why the jobs could not be written to the history or the ledger.
    pub(super) recording_error: Option<Error>,
    /// About jobs that were to move, and are still held.
    pub(super) move_errors: Vec<Error>,
}

pub struct HostReport<'a> {
    pub host: &'a Host,
    pub has_advanced: bool,
    pub sent: usize,
    /// The labels of the steps that sbatch never got.
    pub unsent: Vec<String>,
    /// Each step had its turn.
    pub is_finished: bool,
    /// The lines that sbatch printed besides the ids.
    pub site_messages: Vec<&'a str>,
    pub warnings: Vec<Warning>,
    pub errors: Vec<Error>,
}

const CAP_MESSAGE: &str = "the site's limit on queued jobs stopped";

/// A host on which the site's limit on queued jobs stopped the batch.
#[derive(Clone)]
pub struct Capped {
    pub host: Host,
    /// Those that only lacked room.
    pub points: HashSet<PointId>,
    /// How many the user had there by then.
    pub live_jobs: usize,
}

pub fn is_cap_error(error: &Error) -> bool {
    error.message.starts_with(CAP_MESSAGE)
}

/// The points of a sweep are refused alike, and are named together.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Refusal<'a> {
    path: &'a RepoPath,
    words: &'a str,
    flaw: Option<Flaw>,
}

impl Outcome {
    /// Adds the jobs that sbatch has just taken, in the order of the plan.
    pub(super) fn add_new_jobs(&mut self) {
        let accepted = self
            .run
            .unconfirmed()
            .filter_map(|open| self.fate(open)?.accepted());
        let new_jobs: Vec<_> = accepted.cloned().collect();
        self.jobs.extend(new_jobs);
    }

    pub fn reports(&self) -> Vec<HostReport<'_>> {
        self.deliveries
            .iter()
            .map(|(host, delivery)| self.report(host, delivery))
            .collect()
    }

    pub fn errors(&self) -> Vec<Error> {
        let of_hosts = self.reports().into_iter().flat_map(|report| report.errors);
        self.recording_error
            .iter()
            .cloned()
            .chain(of_hosts)
            .chain(self.move_errors.clone())
            .collect()
    }

    pub fn capped(&self, surveyed: &Surveyed) -> Vec<Capped> {
        let mut all = Vec::new();
        for (host, survey) in &surveyed.surveys {
            let live = survey
                .listed_jobs()
                .iter()
                .filter(|job| job.state.is_live());
            let mut capped = Capped {
                host: host.clone(),
                points: HashSet::new(),
                live_jobs: live.map(|job| job.id.count()).sum(),
            };
            let mut was_capped = false;
            for open in self.run.unconfirmed().filter(|open| open.host() == host) {
                match self.fate(open) {
                    Some(Fate::Submitted(accepted)) => {
                        capped.live_jobs += accepted.submission.as_job().id.count()
                    }
                    Some(Fate::Refused(words)) if words.contains(SUBMIT_CAP_WORD) => {
                        was_capped = true;
                        capped.points.extend(open.step.point.clone());
                    }
                    Some(Fate::NotSent) => capped.points.extend(open.step.point.clone()),
                    _ => {}
                }
            }
            if was_capped {
                all.push(capped);
            }
        }
        all
    }

    /// Whether the clone is now known to be at origin's commit.
    pub fn has_advanced(&self, host: &Host) -> bool {
        self.deliveries
            .get(host)
            .is_some_and(|delivery| delivery.has_advanced)
    }

    pub(super) fn is_finished_on(&self, host: &Host) -> bool {
        self.recording_error.is_none()
            && self.move_errors.is_empty()
            && self
                .deliveries
                .get(host)
                .is_none_or(|delivery| delivery.is_finished)
    }

    /// Whether a lost connection or a submit cap stopped it, and not something that the user must fix.
    pub(super) fn was_cut_short(&self) -> bool {
        !self.move_errors.is_empty()
            || self.deliveries.values().any(|delivery| {
                delivery.errors.iter().any(Error::may_pass)
                    || delivery.fates.values().any(Fate::stops_the_batch)
            })
    }

    pub(super) fn fate(&self, open: OpenAttempt) -> Option<&Fate> {
        self.deliveries.get(open.host())?.fates.get(open.token())
    }

    fn report<'a>(&'a self, host: &'a Host, delivery: &Delivery) -> HostReport<'a> {
        let mut report = HostReport {
            host,
            has_advanced: delivery.has_advanced,
            sent: 0,
            unsent: Vec::new(),
            is_finished: self.is_finished_on(host),
            site_messages: Vec::new(),
            warnings: delivery.warnings.clone(),
            errors: Vec::new(),
        };
        let mut refused: BTreeMap<Refusal, Vec<String>> = BTreeMap::new();
        let mut unknown = Vec::new();
        let mut why_unknown = "";
        for open in self.run.unconfirmed().filter(|open| open.host() == host) {
            let step = open.step;
            match self.fate(open) {
                Some(Fate::Submitted(accepted)) => {
                    report.sent += 1;
                    add_new_lines(&mut report.site_messages, &accepted.site_message);
                    report
                        .errors
                        .extend(accepted.still_held_error(open.attempt));
                }
                Some(Fate::Refused(words)) => {
                    let refusal = Refusal {
                        path: &step.spec.path,
                        words,
                        flaw: step.directives.flaw,
                    };
                    if words.contains(SUBMIT_CAP_WORD) {
                        report.unsent.push(step.spec.label());
                    }
                    refused.entry(refusal).or_default().push(step.spec.label());
                }
                Some(Fate::Unknown(why)) => {
                    unknown.push(open);
                    why_unknown = why;
                }
                Some(Fate::NotSent) | None => report.unsent.push(step.spec.label()),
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

impl Refusal<'_> {
    fn error(&self, labels: &[String]) -> Error {
        if self.words.contains(SUBMIT_CAP_WORD) {
            let message = format!("{CAP_MESSAGE} {}", some_of(labels));
            let hint = "wait until some of your jobs have ended; the same command then sends the rest, and with --wait it does so by itself. \
                        If you have none, check your --account and --qos";
            return Error::new(ErrorKind::Sbatch, message)
                .quoting(self.words)
                .hint(hint);
        }
        let hint = match self.flaw {
Some(flaw) => format!("{}, then push and run again", flaw.remedy()),
None => "fix what sbatch names, in the file or in the target's `sbatch` in .ct.toml; --sbatch=OPT beats both".to_owned() };
        Error::new(
            ErrorKind::Sbatch,
            format!("sbatch refused {}", some_of(labels)),
        )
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
