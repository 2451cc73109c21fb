//! One look at a host's jobs: a call, a reconciliation with what ct knew, and a save.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Tracking;
use super::question::{AskAccounting, Question};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::journal::bookmark::Bookmark;
use crate::model::names::{Host, SlurmCluster};
use crate::model::reference::JobKey;
use crate::model::run::submission::SentJob;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::slurm::log_pattern::Piece;
use crate::model::track::reconcile::{Accounting, AccountingStatus, first_of_each, reconcile};
use crate::remote::Operation;
use crate::remote::accounting::AccountingQuery;
use crate::remote::queue::{Filter, QueueAnswer, QueueQuery};
use crate::remote::reflog::Reflog;
use crate::ssh::CallOptions;
use crate::store::sightings::{Sightings, SightingsFile};

pub struct Tracker<'a> {
    pub(super) tracking: &'a Tracking<'a>,
    pub host: Host,
    /// The jobs that their numbers stand for. Any other number means whichever job has it now.
    pub(super) meant: Vec<SentJob>,
    /// The numbers of the last look that ct has had from more than one Slurm cluster.
    pub(super) ambiguous: BTreeSet<JobNumber>,
    /// How accounting answered when it was last asked.
    pub accounting: AccountingStatus,
    sightings: SightingsFile,
    /// The rows of the last look, which can be more than the file keeps.
    pub(super) last_rows: Vec<Job>,
    /// What accounting has been asked about, so that a poll does not ask again.
    asked: HashSet<JobId>,
    /// `None` until the first look.
    lists_all_states: Option<bool>,
    /// The other Slurm clusters that did not answer the last look, and why.
    pub silent: BTreeMap<SlurmCluster, Error>,
    /// How many of Slurm's commands its looks have taken.
    pub(super) commands: usize,
    /// A look also reads the last line of each of these.
    pub(super) logs_to_read: Vec<Vec<Piece>>,
    pub(super) last_lines: Vec<Option<String>>,
    pub(super) clone_to_read: Option<String>,
    pub(super) reflog: Reflog,
}

/// The rows of one job, or of some tasks. There are none for a job that nothing knows.
pub struct Lookup {
    pub id: JobId,
    pub rows: Vec<Job>,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(tracking: &'a Tracking, host: &Host) -> Self {
        let workspace = tracking.workspace;
        Self {
            tracking,
            host: host.clone(),
            meant: Vec::new(),
            ambiguous: BTreeSet::new(),
            accounting: AccountingStatus::NotAsked,
            sightings: SightingsFile::of(&workspace.state_folder, host, workspace.access),
            last_rows: Vec::new(),
            asked: HashSet::new(),
            lists_all_states: None,
            silent: BTreeMap::new(),
            commands: 0,
            logs_to_read: Vec::new(),
            last_lines: Vec::new(),
            clone_to_read: None,
            reflog: Reflog::default(),
        }
    }

    /// The live jobs of all users. ct remembers none of them.
    pub fn everyone(&self) -> Result<Vec<Job>> {
        self.plain_look(Filter::Everyone, BTreeSet::new())
    }

    fn plain_look(&self, filter: Filter, clusters: BTreeSet<SlurmCluster>) -> Result<Vec<Job>> {
        let query = QueueQuery {
            filter,
            clusters,
            lists_all_states: Some(true),
            takes_usual_options: false,
            ids: &[],
            keys: &BTreeSet::new(),
            accounting: None,
            logs: &[],
            clone: None,
            bookmark: None,
            assumed_state: &self.tracking.assumed_state,
        };
        Ok(self.ask(&query)?.queue.jobs)
    }

    /// The queue's rows of this number, on the host's own cluster and on `clusters`.
    pub fn on_clusters(
        &self,
        number: JobNumber,
        clusters: &BTreeSet<SlurmCluster>,
    ) -> Result<Vec<Job>> {
        self.plain_look(Filter::One(number), clusters.clone())
    }

    pub fn live(&mut self) -> Result<Vec<Job>> {
        let mut jobs = self.mine(&BTreeSet::new())?;
        jobs.retain(|job| job.state.is_live());
        Ok(jobs)
    }

    /// The user's jobs in the queue, and those in `watched` even if they have left it.
    pub fn mine(&mut self, watched: &BTreeSet<JobNumber>) -> Result<Vec<Job>> {
        self.look(&self.question(watched, AskAccounting::IfNeeded)?)
    }

    /// The user's live jobs, the ended ones among `wanted`, and all that ended in the last day.
    pub fn with_ended(&mut self, wanted: &BTreeSet<JobNumber>) -> Result<Vec<Job>> {
        let mut jobs = self.look(&self.question(wanted, AskAccounting::AtOnceWithLastDay)?)?;
        let yesterday = jiff::Timestamp::now().as_second() - 24 * 3600;
        jobs.retain(|job| {
            let is_recent = job.ended_at.is_some_and(|at| at.as_second() >= yesterday);
            job.state.is_live() || is_recent || wanted.contains(&job.id.number)
        });
        Ok(jobs)
    }

    pub fn find(&mut self, ids: &[JobId]) -> Result<Vec<Lookup>> {
        self.find_with(ids, AskAccounting::IfNeeded)
    }

    /// Like [`Self::find`], in one call even for jobs that have ended long ago.
    pub fn find_at_once(&mut self, ids: &[JobId]) -> Result<Vec<Lookup>> {
        self.find_with(ids, AskAccounting::AtOnce)
    }

    /// The rows of one job, of which there is at least one.
    pub fn job(&mut self, id: &JobId) -> Result<Vec<Job>> {
        match self.find(std::slice::from_ref(id))?.pop() {
            Some(lookup) if !lookup.rows.is_empty() => Ok(lookup.rows),
            _ => Err(self.no_such_job(id)),
        }
    }

    pub fn no_such_job(&self, id: &JobId) -> Error {
        let host = &self.host;
        let mut message = format!("there is no job {host}:{id}");
        if let AccountingStatus::Unavailable(cause) = &self.accounting {
            message += &format!(" in the queue, and {cause}");
        }
        Error::new(ErrorKind::NoJob, message)
            .hint(format!("`ct st -a {host}` lists your jobs"))
            .on(host)
    }

    pub(super) fn ambiguity_error(&self, number: JobNumber) -> Error {
        let host = &self.host;
        let message = format!("{host}:{number} is a job on more than one Slurm cluster");
        Error::new(ErrorKind::NoJob, message).on(host)
    }

    pub(super) fn ask<O: Operation>(&self, operation: &O) -> Result<O::Answer> {
        let options = CallOptions {
            patience: self.tracking.patience,
            ..CallOptions::default()
        };
        let runner = &self.tracking.workspace.runner;
        runner.run_with(&self.host, operation, options, |_| {})
    }

    /// Why the job's cluster did not answer the last look.
    pub(super) fn outage_of(&self, job: &Job) -> Option<&Error> {
        self.silent.get(job.cluster.as_ref()?)
    }

    /// Lets `ended` replace what ct knew of those jobs.
    pub(super) fn note_ended(&mut self, ended: Vec<Job>) {
        let stored = self.sightings.load();
        let jobs = first_of_each(ended.into_iter().chain(self.recall(&stored)));
        self.sightings.update(&stored, &stored.with_jobs(jobs));
    }

    fn find_with(&mut self, ids: &[JobId], accounting: AskAccounting) -> Result<Vec<Lookup>> {
        let numbers = ids.iter().map(|id| id.number).collect();
        let mut question = self.question(&numbers, accounting)?;
        question.filter = Filter::covering(&question.wanted);
        question.ids = ids.to_vec();
        self.ambiguous = question.ambiguous.clone();
        for number in &self.ambiguous {
            let warning = self.ambiguity_error(*number);
            self.tracking
                .workspace
                .sink
                .warn(&warning.hint("ct shows the newer one"));
        }
        let mut jobs = self.look(&question)?;
        jobs.sort_by_cached_key(|job| (job.id.number, job.id.tasks().first().copied()));
        let mut lookups = Vec::new();
        for id in ids {
            let mut rows: Vec<_> = jobs.iter().filter_map(|job| job.narrowed_to(id)).collect();
            // Its number may since have gone to a task of a later array.
            if self.meant.iter().any(|job| job.id.number == id.number) {
                rows.retain(|row| row.id.number == id.number);
            }
            lookups.push(Lookup {
                id: id.clone(),
                rows,
            });
        }
        Ok(lookups)
    }

    fn question(
        &self,
        numbers: &BTreeSet<JobNumber>,
        accounting: AskAccounting,
    ) -> Result<Question> {
        let mut recorded = self.tracking.history.with_numbers(numbers)?;
        recorded.retain(|sent| sent.spec.host == self.host);
        let recorded: Vec<_> = recorded.into_iter().map(|sent| sent.job).collect();
        Ok(Question::about(
            &self.host,
            numbers,
            &self.meant,
            &recorded,
            accounting,
        ))
    }

    fn look(&mut self, question: &Question) -> Result<Vec<Job>> {
        let stored = self.sightings.load();
        let others = &self.tracking.other_machines;
        let bookmark = others.bookmark(&self.host);
        let answer = self.ask_queue(question, &stored, bookmark.as_ref())?;
        if let Some((bookmark, reading)) = bookmark.zip(answer.journals) {
            others.learn(&self.host, &bookmark, &reading);
        }
        self.commands += answer.commands;
        self.lists_all_states = Some(answer.lists_all_states);
        self.silent = answer.queue.silent;
        self.last_lines = answer.last_lines;
        self.reflog = answer.reflog;
        let mut queue = answer.queue.jobs;
        self.name_clusters_as_sent(&mut queue)?;
        question.take_namesakes(&mut queue);
        let mut remembered = self.recall(&stored);
        let mut unaffected = question.take_namesakes(&mut remembered);
        unaffected.extend(question.take_unaffected(&mut remembered, &queue));
        unaffected.extend(
            remembered
                .iter()
                .filter(|job| self.outage_of(job).is_some())
                .cloned(),
        );

        let not_asked = || Accounting {
            status: self.accounting.clone(),
            ..Accounting::default()
        };
        let mut accounting = answer.accounting.unwrap_or_else(not_asked);
        question.take_namesakes(&mut accounting.jobs);
        let mut rows = reconcile(&queue, &accounting, &remembered, &question.sent);
        let open = self.left_open(question, &rows);
        if question.accounting == AskAccounting::IfNeeded && !open.is_empty() {
            self.commands += 1;
            accounting = self.ask(&AccountingQuery {
                jobs: &open,
                with_last_day: false,
                sent: &question.sent,
            })?;
            question.take_namesakes(&mut accounting.jobs);
            rows = reconcile(&queue, &accounting, &remembered, &question.sent);
        }

        self.accounting = accounting.status;
        self.asked = question.settled_with_accounting(&rows);
        let mut unseen: Vec<_> = rows
            .extract_if(.., |job| self.outage_of(job).is_some())
            .collect();
        self.last_rows = rows.clone();
        let all = unaffected.into_iter().chain(rows.iter().cloned());
        let mut seen = stored.with_jobs(all);
        seen.lists_all_states = answer.lists_all_states;
        seen.takes_usual_options = answer.takes_usual_options;
        self.sightings.update(&stored, &seen);
        for job in &mut unseen {
            if job.state.is_unknown() {
                job.reason = Some("its cluster cannot be asked".to_owned());
            }
        }
        rows.append(&mut unseen);
        Ok(rows)
    }

    /// A site may have put its own squeue in place since the last look.
    fn ask_queue(
        &self,
        question: &Question,
        stored: &Sightings,
        bookmark: Option<&Bookmark>,
    ) -> Result<QueueAnswer> {
        let mut query = self.queue_query(question, stored, bookmark)?;
        let answer = self.ask(&query);
        let is_refused = answer
            .as_ref()
            .is_err_and(|error| matches!(error.kind, ErrorKind::Slurm | ErrorKind::Reply));
        if !is_refused || !query.takes_usual_options {
            return answer;
        }
        let mut doubting = stored.with_jobs(stored.jobs.clone());
        doubting.takes_usual_options = false;
        self.sightings.update(stored, &doubting);
        query.takes_usual_options = false;
        self.ask(&query)
    }

    /// A job that was sent to the host's own cluster by name has that name in its key.
    fn name_clusters_as_sent(&self, queue: &mut [Job]) -> Result<()> {
        if queue.iter().all(|job| job.cluster_alias.is_none()) {
            return Ok(());
        }
        let sent = self.tracking.history.on_named_clusters(&self.host)?;
        let keys: HashSet<_> = sent.iter().map(|sent| sent.key()).collect();
        for job in queue {
            let by_alias = JobKey {
                cluster: job.cluster_alias.clone(),
                ..job.key(&self.host)
            };
            if keys.contains(&by_alias) {
                job.cluster = by_alias.cluster;
            }
        }
        Ok(())
    }

    fn queue_query<'q>(
        &'q self,
        question: &'q Question,
        stored: &Sightings,
        bookmark: Option<&'q Bookmark>,
    ) -> Result<QueueQuery<'q>> {
        let mut clusters: BTreeSet<_> = question
            .wanted
            .iter()
            .filter_map(|job| job.cluster.clone())
            .collect();
        if question.filter == Filter::Mine {
            clusters.extend(self.clusters_with_live_jobs(stored)?);
        }
        let with_last_day = question.accounting == AskAccounting::AtOnceWithLastDay;
        let accounting = match question.accounting {
            AskAccounting::IfNeeded => None,
            _ => Some(AccountingQuery {
                jobs: &question.wanted,
                with_last_day,
                sent: &question.sent,
            }),
        };
        Ok(QueueQuery {
            filter: question.filter,
            clusters,
            lists_all_states: self
                .lists_all_states
                .or(stored.lists_all_states.then_some(true)),
            takes_usual_options: stored.takes_usual_options,
            ids: &question.ids,
            keys: &question.wanted,
            accounting,
            logs: &self.logs_to_read,
            clone: self.clone_to_read.as_deref(),
            bookmark,
            assumed_state: &self.tracking.assumed_state,
        })
    }

    /// The clusters besides the host's own to which ct sent a job that it has not seen end.
    fn clusters_with_live_jobs(&self, stored: &Sightings) -> Result<BTreeSet<SlurmCluster>> {
        let mut is_live: BTreeMap<JobNumber, bool> = BTreeMap::new();
        for job in &stored.jobs {
            *is_live.entry(job.id.number).or_default() |= job.state.is_live();
        }
        let now = jiff::Timestamp::now();
        let mut clusters = BTreeSet::new();
        for sent in self.tracking.history.on_named_clusters(&self.host)? {
            let last_seen_live = is_live.get(&sent.id.number).copied();
            if last_seen_live.unwrap_or(sent.may_be_live(now)) {
                clusters.extend(sent.key().cluster);
            }
        }
        Ok(clusters)
    }

    /// The rows of the last look, and the file's rows of other jobs.
    fn recall(&self, stored: &Sightings) -> Vec<Job> {
        // Another ct may have seen the end of a job that this one last saw live.
        let ended: HashSet<_> = stored
            .jobs
            .iter()
            .filter(|job| job.state.has_ended())
            .map(|job| &job.id)
            .collect();
        let mut jobs = self.last_rows.clone();
        jobs.retain(|job| {
            job.was_ever_seen() && (job.state.has_ended() || !ended.contains(&job.id))
        });
        let at_hand: HashSet<_> = jobs.iter().map(|job| job.id.clone()).collect();
        jobs.extend(
            stored
                .jobs
                .iter()
                .filter(|job| !at_hand.contains(&job.id))
                .cloned(),
        );
        jobs
    }

    /// The wanted jobs of which the queue and ct's memory may not tell everything.
    fn left_open(&self, question: &Question, rows: &[Job]) -> BTreeSet<JobKey> {
        let sent: HashSet<_> = question.sent.iter().map(|sent| sent.id.number).collect();
        let mut listed = HashSet::new();
        let mut open = HashSet::new();
        for job in rows {
            listed.extend([job.id.number, job.raw_number()]);
            let lacks_result = job.state.is_unknown() && !self.asked.contains(&job.id);
            // Only the history says which tasks an array had, and so whether some are missing.
            let may_lack_tasks = job.id.is_array()
                && !sent.contains(&job.id.number)
                && !self.asked.contains(&JobId::whole(job.id.number));
            if lacks_result || may_lack_tasks {
                open.insert(job.id.number);
            }
        }
        let is_open = |job: &&JobKey| open.contains(&job.number) || !listed.contains(&job.number);
        question.wanted.iter().filter(is_open).cloned().collect()
    }
}
