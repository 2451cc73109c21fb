//! What one look at a host is to find out.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use itertools::Itertools;
use jiff::Timestamp;

use crate::model::names::Host;
use crate::model::reference::JobKey;
use crate::model::run::submission::{SentJob, may_be_live};
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::remote::queue::Filter;

/// When accounting is asked.
#[derive(Clone, Copy, PartialEq)]
pub enum AskAccounting {
    /// In a second call, only if the queue leaves something open.
    IfNeeded,
    AtOnce,
    AtOnceWithLastDay,
}

pub struct Question {
    pub filter: Filter,
    pub ids: Vec<JobId>,
    /// The jobs whose results are wanted even if they have left the queue.
    pub wanted: BTreeSet<JobKey>,
    /// What ct knows of them.
    pub sent: Vec<SentJob>,
    pub accounting: AskAccounting,
    /// The numbers that ct has had from more than one Slurm cluster, and that are all it was given.
    pub ambiguous: BTreeSet<JobNumber>,
    /// The jobs that are wanted by their tokens.
    meant: HashMap<JobNumber, Meant>,
}

struct Meant {
    job: SentJob,
    /// A later job of ct's has its number.
    is_number_reused: bool,
}

impl Question {
    /// Asks for all of the user's jobs. `recorded` are the history's jobs with these `numbers`, and
    /// only it knows which Slurm cluster a number is on.
    pub fn about(
        host: &Host,
        numbers: &BTreeSet<JobNumber>,
        meant: &[SentJob],
        recorded: &[SentJob],
        accounting: AskAccounting,
    ) -> Self {
        let mut question = Self {
            filter: Filter::Mine,
            ids: Vec::new(),
            wanted: BTreeSet::new(),
            sent: Vec::new(),
            accounting,
            ambiguous: BTreeSet::new(),
            meant: HashMap::new(),
        };
        let meant: HashMap<_, _> = meant.iter().map(|job| (job.id.number, job)).collect();
        let recorded = recorded.iter().into_group_map_by(|job| job.id.number);
        for &number in numbers {
            let alike = recorded.get(&number).map_or(&[][..], Vec::as_slice);
            let sent = match meant.get(&number) {
                Some(job) => Some(question.add_meant(job, alike)),
                None => question.newest_of(alike),
            };
            question.wanted.insert(JobKey {
                host: host.clone(),
                cluster: sent.and_then(|sent| sent.cluster.clone()),
                number,
            });
            question.sent.extend(sent.cloned());
        }
        question
    }

    fn add_meant<'a>(&mut self, job: &'a SentJob, alike: &[&SentJob]) -> &'a SentJob {
        let is_later = |other: &&SentJob| {
            other.cluster == job.cluster && other.cluster_time() > job.cluster_time()
        };
        let meant = Meant {
            job: job.clone(),
            is_number_reused: alike.iter().any(is_later),
        };
        self.meant.insert(job.id.number, meant);
        job
    }

    fn newest_of<'a>(&mut self, alike: &[&'a SentJob]) -> Option<&'a SentJob> {
        let newest = alike.iter().copied().max_by_key(|job| job.cluster_time())?;
        let is_elsewhere = |other: &&SentJob| {
            other.cluster != newest.cluster && may_be_live(other.at, Timestamp::now())
        };
        if alike.iter().any(is_elsewhere) {
            self.ambiguous.insert(newest.id.number);
        }
        Some(newest)
    }

    fn wanted_numbers(&self) -> HashSet<JobNumber> {
        self.wanted.iter().map(|job| job.number).collect()
    }

    /// Takes out the rows that have a wanted job's number and are another job: one on another Slurm
    /// cluster, or one that Slurm gave the number to before or since.
    pub fn take_namesakes(&self, rows: &mut Vec<Job>) -> Vec<Job> {
        let clusters: BTreeMap<_, _> = self
            .wanted
            .iter()
            .map(|job| (job.number, &job.cluster))
            .collect();
        let is_namesake = |row: &mut Job| {
            let cluster = clusters.get(&row.id.number);
            cluster.is_some_and(|cluster| **cluster != row.cluster) || self.is_not_meant(row)
        };
        rows.extract_if(.., is_namesake).collect()
    }

    fn is_not_meant(&self, row: &Job) -> bool {
        // A task of a later array has a number of its own too.
        let meant = self.meant.get(&row.id.number);
        let Some(Meant {
            job,
            is_number_reused,
        }) = meant
        else {
            return self.meant.contains_key(&row.raw_number());
        };
        !job.is_shown_by(row) || *is_number_reused && job.is_earlier_than(row)
    }

    /// Takes out the jobs that this look says nothing about. A look at one job leaves the others
    /// as they were, and no look changes the result of a job that has left the queue.
    pub fn take_unaffected(&self, remembered: &mut Vec<Job>, queue: &[Job]) -> Vec<Job> {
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
    pub fn settled_with_accounting(&self, rows: &[Job]) -> HashSet<JobId> {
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
