//! One look at a host's jobs: a call, a reconciliation with what ct knew, and a save.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::Tracking;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, SlurmCluster};
use crate::model::plan::submission::Submission;
use crate::model::reference::JobKey;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::track::reconcile::{Accounting, AccountingStatus, first_of_each, reconcile};
use crate::remote::accounting::AccountingQuery;
use crate::remote::queue::{Filter, QueueQuery};
use crate::store::sightings::{Sightings, SightingsFile};

pub struct Tracker<'a> {
    pub(super) tracking: &'a Tracking<'a>,
    pub host: Host,
    /// How accounting answered when it was last asked.
    pub accounting: AccountingStatus,
    sightings: SightingsFile,
    /// The rows of the last look, which can be more than the file keeps.
    pub(super) last_rows: Vec<Job>,
    /// What accounting has been asked about, so that a poll does not ask again.
    asked: HashSet<JobId>,
}

/// The rows of one job, or of some tasks. There are none for a job that nothing knows.
pub struct Lookup {
    pub id: JobId,
    pub rows: Vec<Job>,
}

/// When accounting is asked.
#[derive(Clone, Copy, PartialEq)]
enum AskAccounting {
    /// In a second call, only if the queue leaves something open.
    IfNeeded,
    AtOnce,
    AtOnceWithLastDay,
}

struct Question {
    filter: Filter,
    ids: Vec<JobId>,
    /// The jobs whose results are wanted even if they have left the queue.
    wanted: BTreeSet<JobKey>,
    /// What the history has of them.
    sent: Vec<Submission>,
    accounting: AskAccounting,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(tracking: &'a Tracking, host: &Host) -> Self {
        let workspace = tracking.workspace;
        Self {
            tracking,
            host: host.clone(),
            accounting: AccountingStatus::NotAsked,
            sightings: SightingsFile::of(&workspace.state_folder, host, workspace.access),
            last_rows: Vec::new(),
            asked: HashSet::new(),
        }
    }

    /// The live jobs of all users. ct remembers none of them.
    pub fn everyone(&self) -> Result<Vec<Job>> {
        let query = QueueQuery {
            filter: Filter::Everyone,
            clusters: BTreeSet::new(),
            lists_all_states: true,
            ids: &[],
            keys: &BTreeSet::new(),
            accounting: None,
        };
        Ok(self.tracking.workspace.runner.run(&self.host, &query)?.jobs)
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

    /// Lets `ended` replace what ct knew of those jobs.
    pub(super) fn note_ended(&mut self, ended: Vec<Job>) {
        let stored = self.sightings.load();
        let jobs = first_of_each(ended.into_iter().chain(self.recall(&stored)));
        self.sightings
            .update(&stored, &Sightings::new(jobs, stored.lists_all_states));
    }

    fn find_with(&mut self, ids: &[JobId], accounting: AskAccounting) -> Result<Vec<Lookup>> {
        let numbers = ids.iter().map(|id| id.number).collect();
        let mut question = self.question(&numbers, accounting)?;
        question.filter = Filter::covering(&question.wanted);
        question.ids = ids.to_vec();
        let mut jobs = self.look(&question)?;
        jobs.sort_by_cached_key(|job| (job.id.number, job.id.tasks().first().copied()));
        let mut lookups = Vec::new();
        for id in ids {
            let rows = jobs.iter().filter_map(|job| job.narrowed_to(id)).collect();
            lookups.push(Lookup {
                id: id.clone(),
                rows,
            });
        }
        Ok(lookups)
    }

    /// Asks for all of the user's jobs. Only the history knows which Slurm cluster a number is on.
    fn question(
        &self,
        numbers: &BTreeSet<JobNumber>,
        accounting: AskAccounting,
    ) -> Result<Question> {
        let sent = self.tracking.history.find_all(&self.host, numbers)?;
        let mut wanted = BTreeSet::new();
        for &number in numbers {
            let cluster = sent.get(&number).and_then(|sent| sent.cluster.clone());
            wanted.insert(JobKey {
                host: self.host.clone(),
                cluster,
                number,
            });
        }
        Ok(Question {
            filter: Filter::Mine,
            ids: Vec::new(),
            wanted,
            sent: sent.into_values().collect(),
            accounting,
        })
    }

    fn look(&mut self, question: &Question) -> Result<Vec<Job>> {
        let runner = &self.tracking.workspace.runner;
        let stored = self.sightings.load();
        let answer = runner.run(&self.host, &self.queue_query(question, &stored)?)?;
        let mut queue = answer.jobs;
        question.drop_namesakes(&mut queue);
        let mut remembered = self.recall(&stored);
        let unaffected = question.take_unaffected(&mut remembered, &queue);

        let not_asked = || Accounting {
            jobs: Vec::new(),
            status: self.accounting.clone(),
        };
        let mut accounting = answer.accounting.unwrap_or_else(not_asked);
        let mut rows = reconcile(&queue, &accounting, &remembered, &question.sent);
        let open = self.left_open(question, &rows);
        if question.accounting == AskAccounting::IfNeeded && !open.is_empty() {
            accounting = runner.run(
                &self.host,
                &AccountingQuery {
                    jobs: &open,
                    with_last_day: false,
                },
            )?;
            rows = reconcile(&queue, &accounting, &remembered, &question.sent);
        }

        self.accounting = accounting.status;
        self.asked = question.settled_with_accounting(&rows);
        self.last_rows = rows.clone();
        let all = unaffected.into_iter().chain(rows.iter().cloned());
        self.sightings
            .update(&stored, &Sightings::new(all, answer.lists_all_states));
        Ok(rows)
    }

    fn queue_query<'q>(
        &self,
        question: &'q Question,
        stored: &Sightings,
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
            }),
        };
        Ok(QueueQuery {
            filter: question.filter,
            clusters,
            lists_all_states: stored.lists_all_states,
            ids: &question.ids,
            keys: &question.wanted,
            accounting,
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
        let mut jobs = self.last_rows.clone();
        jobs.retain(Job::was_ever_seen);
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

impl Question {
    fn wanted_numbers(&self) -> HashSet<JobNumber> {
        self.wanted.iter().map(|job| job.number).collect()
    }

    /// A wanted job's number on another Slurm cluster is another job.
    fn drop_namesakes(&self, queue: &mut Vec<Job>) {
        let clusters: BTreeMap<_, _> = self
            .wanted
            .iter()
            .map(|job| (job.number, &job.cluster))
            .collect();
        queue.retain(|job| {
            clusters
                .get(&job.id.number)
                .is_none_or(|cluster| **cluster == job.cluster)
        });
    }

    /// Takes out the jobs that this look says nothing about. A look at one job leaves the others
    /// as they were, and no look changes the result of a job that has left the queue.
    fn take_unaffected(&self, remembered: &mut Vec<Job>, queue: &[Job]) -> Vec<Job> {
        let mut in_question = self.wanted_numbers();
        in_question.extend(queue.iter().map(|job| job.id.number));
        let is_affected = |job: &Job| match self.filter {
            Filter::One(number) => job.id.number == number || job.raw_id == Some(number),
            _ if self.accounting == AskAccounting::AtOnceWithLastDay => true,
            _ => job.state.is_live() || in_question.contains(&job.id.number),
        };
        remembered.extract_if(.., |job| !is_affected(job)).collect()
    }

    /// What accounting has had its say on by the time that a look ends with these rows.
    fn settled_with_accounting(&self, rows: &[Job]) -> HashSet<JobId> {
        let wanted = self.wanted_numbers();
        let mut asked = HashSet::new();
        for job in rows.iter().filter(|job| wanted.contains(&job.id.number)) {
            if job.state.is_unknown() {
                asked.insert(job.id.clone());
            }
            if job.id.is_array() {
                asked.insert(JobId::whole(job.id.number));
            }
        }
        asked
    }
}
