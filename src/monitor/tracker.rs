//! The states of one host's jobs, from the queue, from accounting and from what ct saw before.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Tracking;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, SlurmCluster};
use crate::model::plan::order::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobId;
use crate::model::track::merge::merge;
use crate::remote::accounting;
use crate::remote::queue::{self, Selection};
use crate::store::sightings::{Fingerprint, Sightings};

/// Of jobs that have left the queue, so many are remembered for each host.
const MOST_REMEMBERED: usize = 2000;
const FORGOTTEN: &str = "Slurm has forgotten it";

pub struct Tracker<'a> {
    pub(super) tracking: &'a Tracking,
    pub host: Host,
    sightings: Sightings,
    /// The rows of the last look, which can be more than the file keeps.
    pub(super) known: Vec<Job>,
    /// The rows that accounting was asked about, so that a poll does not ask again.
    asked: HashSet<JobId>,
    why_unknown: String,
    pub accounting_error: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Accounting {
    /// In a second call, only if the queue leaves something open.
    IfNeeded,
    AtOnce,
    WithLastDay,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(tracking: &'a Tracking, host: &Host) -> Self {
        Self {
            sightings: Sightings::of(&tracking.state_folder, host),
            host: host.clone(),
            tracking,
            known: Vec::new(),
            asked: HashSet::new(),
            why_unknown: FORGOTTEN.to_owned(),
            accounting_error: None,
        }
    }

    /// The live jobs of all users.
    pub fn everyone(&self) -> Result<Vec<Job>, Error> {
        self.tracking.ssh.ask(
            &self.host,
            &queue::script(Selection::Everyone, &[], true),
            queue::parse,
        )
    }

    /// The user's jobs in the queue, and those in `watched` with their results even if they have left it.
    pub fn mine(&mut self, watched: &BTreeSet<u64>) -> Result<Vec<Job>, Error> {
        self.look(Selection::Mine, watched, Accounting::IfNeeded)
    }

    /// The user's live jobs, the ended ones among `wanted`, and all that ended in the last day.
    pub fn with_ended(&mut self, wanted: &BTreeSet<u64>) -> Result<Vec<Job>, Error> {
        let mut jobs = self.look(Selection::Mine, wanted, Accounting::WithLastDay)?;
        let yesterday = jiff::Timestamp::now().as_second() - 24 * 3600;
        let is_recent = |job: &Job| job.ended_at.is_some_and(|at| at.as_second() >= yesterday);
        jobs.retain(|job| job.state.is_live() || wanted.contains(&job.id.base) || is_recent(job));
        Ok(jobs)
    }

    /// The rows of each of `ids`; none for a job that nothing knows.
    pub fn find(&mut self, ids: &[JobId]) -> Result<Vec<Vec<Job>>, Error> {
        self.find_with(ids, Accounting::IfNeeded)
    }

    /// Like [`Self::find`], in one call even for jobs that have ended long ago.
    pub fn find_at_once(&mut self, ids: &[JobId]) -> Result<Vec<Vec<Job>>, Error> {
        self.find_with(ids, Accounting::AtOnce)
    }

    fn find_with(&mut self, ids: &[JobId], accounting: Accounting) -> Result<Vec<Vec<Job>>, Error> {
        let wanted = ids.iter().map(|id| id.base).collect();
        let mut jobs = self.look(selection(&wanted), &wanted, accounting)?;
        jobs.sort_by_key(|job| (job.id.base, job.id.tasks().first().copied()));
        Ok(ids
            .iter()
            .map(|id| jobs.iter().filter_map(|job| job.narrowed_to(id)).collect())
            .collect())
    }

    pub fn job(&mut self, id: &JobId) -> Result<Vec<Job>, Error> {
        let rows = self.find(std::slice::from_ref(id))?.concat();
        if rows.is_empty() {
            Err(self.no_such_job(id))
        } else {
            Ok(rows)
        }
    }

    pub fn no_such_job(&self, id: &JobId) -> Error {
        let why = self
            .accounting_error
            .as_ref()
            .map(|why| format!(" in the queue, and {why}"));
        Error::new(
            ErrorKind::NoJob,
            format!(
                "there is no job {}:{id}{}",
                self.host,
                why.unwrap_or_default()
            ),
        )
        .hint(format!("`ct st -a {}` lists your jobs", self.host))
        .on(&self.host)
    }

    /// Lets `ended` replace what the last look said of those jobs.
    pub(super) fn note_ended(&mut self, mut ended: Vec<Job>) {
        let wanted = ended.iter().map(|job| job.id.base).collect();
        ended.append(&mut self.known);
        let stored = self.sightings.load();
        // All as the queue, so that the rows that are still live stay so.
        self.remember(
            merge(ended, [], FORGOTTEN),
            &wanted,
            Fingerprint::of(&stored.jobs, stored.lists_all),
            stored.lists_all,
        );
    }

    fn sent(&self, wanted: &BTreeSet<u64>) -> HashMap<u64, &'a Submission> {
        let all = if wanted.is_empty() {
            &[][..]
        } else {
            self.tracking.history.all()
        };
        let mut sent: Vec<_> = all
            .iter()
            .filter(|sent| sent.order.host == self.host && wanted.contains(&sent.id.base))
            .collect();
        sent.sort_by_key(|sent| sent.at);
        sent.into_iter().map(|sent| (sent.id.base, sent)).collect()
    }

    /// The clusters besides the host's own that may have a job of interest.
    fn named_clusters(
        &self,
        wanted: &BTreeSet<u64>,
        seen: &[Job],
        selection: Selection,
    ) -> HashMap<u64, SlurmCluster> {
        let gone: HashSet<_> = seen
            .iter()
            .filter(|job| !job.state.is_live())
            .map(|job| job.id.base)
            .collect();
        let live: HashSet<_> = seen
            .iter()
            .filter(|job| job.state.is_live())
            .map(|job| job.id.base)
            .collect();
        let may_be_live =
            |base| selection == Selection::Mine && (live.contains(&base) || !gone.contains(&base));
        let sent = self
            .tracking
            .history
            .on_named_clusters()
            .filter(|sent| sent.order.host == self.host);
        let sent = sent.filter(|sent| wanted.contains(&sent.id.base) || may_be_live(sent.id.base));
        sent.filter_map(|sent| Some((sent.id.base, sent.cluster?)))
            .collect()
    }

    fn look(
        &mut self,
        selection: Selection,
        wanted: &BTreeSet<u64>,
        accounting: Accounting,
    ) -> Result<Vec<Job>, Error> {
        let (mut stored, sent) = (self.sightings.load(), self.sent(wanted));
        let elsewhere = self.named_clusters(wanted, &stored.jobs, selection);
        let clusters = Vec::from_iter(elsewhere.values().cloned().collect::<BTreeSet<_>>());
        let addressed = |bases: &BTreeSet<u64>| {
            Vec::from_iter(
                bases
                    .iter()
                    .map(|base| (elsewhere.get(base).cloned(), *base))
                    .collect::<BTreeSet<_>>(),
            )
        };
        let mut script = queue::script(selection, &clusters, stored.lists_all);
        if accounting != Accounting::IfNeeded {
            accounting::add(
                &mut script,
                &addressed(wanted),
                accounting == Accounting::WithLastDay,
            );
        }
        let reply = self.tracking.ssh.call(&self.host, &script)?;
        let mut queue = queue::parse(&reply).map_err(|error| error.on(&self.host))?;
        // The same number on the host's own cluster is another job.
        queue.retain(|job| {
            !wanted.contains(&job.id.base) || elsewhere.get(&job.id.base) == job.cluster.as_ref()
        });

        // A look at one job says nothing about the others that ct remembers, and no look changes
        // the result of a job that has left the queue.
        let listed: HashSet<_> = queue.iter().map(|job| job.id.base).collect();
        let in_view = |job: &Job| match selection {
            Selection::One(id) => job.id.base == id || job.raw_id == Some(id),
            _ if accounting == Accounting::WithLastDay => true,
            _ => {
                job.state.is_live()
                    || listed.contains(&job.id.base)
                    || wanted.contains(&job.id.base)
            }
        };
        let saved = Fingerprint::of(&stored.jobs, stored.lists_all);
        let in_memory: HashSet<_> = self.known.iter().map(|job| job.id.clone()).collect();
        stored.jobs.retain(|job| !in_memory.contains(&job.id));
        stored.jobs.splice(0..0, std::mem::take(&mut self.known));
        let mut aside: Vec<_> = stored.jobs.extract_if(.., |job| !in_view(job)).collect();
        let join = |accounted: Vec<Job>, recalled: Vec<Job>, why: &str| {
            let is_ours = |job: &Job| {
                sent.get(&job.id.base)
                    .is_none_or(|sent| !sent.is_later_than(job))
            };
            let recalled = accounted
                .into_iter()
                .chain(recalled)
                .chain(sent.values().map(|sent| sent.as_job()));
            merge(queue.clone(), recalled.filter(is_ours), why)
        };

        let accounted = if accounting == Accounting::IfNeeded {
            Vec::new()
        } else {
            self.read_accounting(&reply)
        };
        let mut rows = join(accounted, stored.jobs, &self.why_unknown);
        let open = self.open_questions(&rows, wanted, &sent);
        if accounting == Accounting::IfNeeded && !open.is_empty() {
            let reply = self
                .tracking
                .ssh
                .call(&self.host, &accounting::script(&addressed(&open)))?;
            let accounted = self.read_accounting(&reply);
            rows = join(accounted, rows, &self.why_unknown);
        }
        let unknown = rows
            .iter()
            .filter(|job| job.state.is_unknown() && wanted.contains(&job.id.base));
        self.asked = unknown.map(|job| job.id.clone()).collect();
        self.asked.extend(
            rows.iter()
                .filter(|job| job.id.is_array() && wanted.contains(&job.id.base))
                .map(|job| JobId::whole(job.id.base)),
        );
        for job in &mut rows {
            if let Some(sent) = sent.get(&job.id.base) {
                job.paths = std::mem::take(&mut job.paths).or(&sent.traces.paths);
            }
        }
        aside.extend_from_slice(&rows);
        self.remember(
            aside,
            wanted,
            saved,
            stored.lists_all || queue::lists_all(&reply),
        );
        Ok(rows)
    }

    /// The jobs among `wanted` of which the queue and ct's memory may not tell everything.
    fn open_questions(
        &self,
        rows: &[Job],
        wanted: &BTreeSet<u64>,
        sent: &HashMap<u64, &Submission>,
    ) -> BTreeSet<u64> {
        let listed: HashSet<_> = rows
            .iter()
            .flat_map(|job| [Some(job.id.base), job.raw_id])
            .flatten()
            .collect();
        let is_open = |job: &&Job| {
            // Only the history says which tasks an array had, and so whether some are missing.
            let may_lack_tasks = job.id.is_array() && !sent.contains_key(&job.id.base);
            job.state.is_unknown() && !self.asked.contains(&job.id)
                || may_lack_tasks && !self.asked.contains(&JobId::whole(job.id.base))
        };
        let open: HashSet<_> = rows.iter().filter(is_open).map(|job| job.id.base).collect();
        wanted
            .iter()
            .filter(|base| open.contains(base) || !listed.contains(base))
            .copied()
            .collect()
    }

    fn read_accounting(&mut self, reply: &crate::ssh::frame::Reply) -> Vec<Job> {
        let (jobs, error) = accounting::parse(reply);
        self.why_unknown = format!(
            "{FORGOTTEN}, and {}",
            error
                .as_deref()
                .unwrap_or("accounting has no result for it")
        );
        self.accounting_error = error;
        jobs
    }

    /// Keeps `rows` for the next look, and saves them if a state has changed.
    fn remember(
        &mut self,
        mut rows: Vec<Job>,
        wanted: &BTreeSet<u64>,
        saved: Fingerprint,
        lists_all: bool,
    ) {
        rows.retain(|job| !job.state.is_unknown() || job.last_state.is_some());
        rows.sort_unstable_by(|a, b| (b.submitted_at, &b.id).cmp(&(a.submitted_at, &a.id)));
        let mut gone = 0;
        let is_kept = |job: &Job| {
            gone += usize::from(!job.state.is_live());
            job.state.is_live() || gone <= MOST_REMEMBERED
        };
        let kept: Vec<bool> = rows.iter().map(is_kept).collect();
        let to_save: Vec<_> = rows
            .iter()
            .zip(&kept)
            .filter(|(_, kept)| **kept)
            .map(|(job, _)| job)
            .collect();
        if !self.tracking.is_dry && Fingerprint::of(to_save.iter().copied(), lists_all) != saved {
            self.sightings.save(&to_save, lists_all);
        }
        let rows = rows
            .into_iter()
            .zip(kept)
            .filter(|(job, kept)| *kept || wanted.contains(&job.id.base));
        self.known = rows.map(|(job, _)| job).collect();
    }
}

/// `squeue -j` with several ids makes the controller send the whole queue.
pub(super) fn selection(wanted: &BTreeSet<u64>) -> Selection {
    match wanted.first() {
        Some(only) if wanted.len() == 1 => Selection::One(*only),
        _ => Selection::Mine,
    }
}
