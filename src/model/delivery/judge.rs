//! Decides what became of each attempt, from its receipt and the queue.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::receipt::{Receipt, SubmitLimit, Verdict};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{SlurmCluster, Token};
use crate::model::reference::NamedJob;
use crate::model::run::attempt::{Attempt, OpenAttempt, earliest_submit_second};
use crate::model::run::step::Step;
use crate::model::run::submission::Submission;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobNumber;

pub type Fates = HashMap<Token, Fate>;

pub enum Fate {
    Submitted(Box<Accepted>),
    NotSent,
    /// With sbatch's words.
    Refused(String),
    /// The same, for lack of room.
    OverLimit(SubmitLimit, String),
    /// With why it is unknown.
    Unknown(String),
}

/// A submission, with what else ct learnt as it was made.
#[derive(Clone)]
pub struct Accepted {
    pub submission: Submission,
    /// As the queue showed it just afterwards.
    pub job: Job,
    /// What else sbatch printed.
    pub site_message: String,
}

/// What a cluster could tell about some attempts.
pub struct Evidence {
    /// Those that came back, which need not be all.
    pub receipts: HashMap<Token, Receipt>,
    /// The jobs among which a lost one may be.
    pub jobs: Result<Vec<Job>>,
}

/// Judges one host's attempts, and never gives one job to two of them.
pub struct Judge {
    accounted_for: HashSet<JobNumber>,
}

impl Judge {
    /// `accounted_for` are jobs that no attempt to be judged can have made.
    pub fn new(accounted_for: HashSet<JobNumber>) -> Self {
        Self { accounted_for }
    }

    /// The fate of each of `batch` that has a receipt.
    pub fn judge(&mut self, batch: &[OpenAttempt], evidence: &Evidence) -> Fates {
        let mut verdicts = Vec::new();
        // The newest first, since its lookalikes rule out older jobs.
        for &open in batch.iter().rev() {
            if let Some(receipt) = evidence.receipts.get(open.token()) {
                verdicts.push((open, receipt.verdict()));
            }
        }
        verdicts.sort_by_key(|(_, verdict)| weakness_of_claim(verdict));

        let rows = evidence
            .listed_jobs()
            .iter()
            .into_group_map_by(|job| job.id.number);
        let mut fates = Fates::new();
        for (open, verdict) in verdicts {
            let fate = match verdict {
                Verdict::NotSent => Fate::NotSent,
                Verdict::Submitted {
                    number,
                    cluster,
                    site_message,
                } => {
                    let row = own_row(open.attempt, cluster.as_ref(), rows.get(&number));
                    Fate::submitted(open.submission(number, cluster), row, site_message)
                }
                Verdict::Unknown(why) => self
                    .search(open, &why, evidence.listed_jobs().iter())
                    .unwrap_or_else(|| evidence.unknown(&why)),
                // The site had no room for it, so a job like it is someone else's.
                Verdict::Refused(words) if SubmitLimit::in_refusal(&words).is_some() => {
                    evidence.refused(words)
                }
                // A site's wrapper may submit and then fail, so a refusal is looked up too.
                Verdict::Refused(words) => self
                    .search(open, &words, evidence.jobs_that_were_taken())
                    .unwrap_or_else(|| evidence.refused(words)),
            };
            if let Fate::Submitted(accepted) = &fate {
                self.accounted_for.insert(accepted.submission.job.id.number);
            }
            fates.insert(open.token().clone(), fate);
        }
        fates
    }

    /// Looks for the one job that only this attempt can have made. `None` if there is no such job.
    fn search<'a>(
        &self,
        open: OpenAttempt,
        words: &str,
        jobs: impl Iterator<Item = &'a Job>,
    ) -> Option<Fate> {
        let mut candidates = jobs.filter(|job| self.may_come_from(job, open.attempt));
        let job = candidates.next()?;
        if candidates.any(|other| other.key(open.host()) != job.key(open.host())) {
            return Some(Fate::Unknown(format!(
                "{words}; more than one job in the queue could be it"
            )));
        }
        let submission = open.submission(job.id.number, job.cluster.clone());
        Some(Fate::submitted(submission, Some(job), String::new()))
    }

    fn may_come_from(&self, job: &Job, attempt: &Attempt) -> bool {
        let earliest = earliest_submit_second(attempt.not_before);
        job.paths.has_script_of(&attempt.details.paths)
            && job.submitted_at.is_none_or(|at| at.as_second() >= earliest)
            && !attempt.lookalikes.contains(&job.id.number)
            && !self.accounted_for.contains(&job.id.number)
    }
}

/// Known ids are taken before any is searched for, and a refusal has the weakest claim to a job.
fn weakness_of_claim(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Submitted { .. } | Verdict::NotSent => 0,
        Verdict::Unknown(_) => 1,
        Verdict::Refused(_) => 2,
    }
}

/// Of the rows that have the job's number, the one that is not another cluster's job.
fn own_row<'a>(
    attempt: &Attempt,
    cluster: Option<&SlurmCluster>,
    rows: Option<&Vec<&'a Job>>,
) -> Option<&'a Job> {
    let is_own = |job: &&Job| {
        job.cluster.as_ref() == cluster || job.paths.has_script_of(&attempt.details.paths)
    };
    rows?.iter().copied().find(is_own)
}

impl Evidence {
    fn listed_jobs(&self) -> &[Job] {
        self.jobs.as_deref().unwrap_or_default()
    }

    /// Slurm can keep a row for a job that it has refused: one that failed with no node.
    fn jobs_that_were_taken(&self) -> impl Iterator<Item = &Job> {
        let is_refused = |job: &Job| job.state.as_str() == "FAILED" && !job.may_have_written();
        self.listed_jobs()
            .iter()
            .filter(move |job| !is_refused(job))
    }

    fn unknown(&self, why: &str) -> Fate {
        match &self.jobs {
            Ok(_) => Fate::Unknown(format!("{why}; no such job is in the queue")),
            Err(error) => Fate::Unknown(format!("{why}; {}", error.message)),
        }
    }

    /// With no queue to look in, only sbatch's own word counts.
    fn refused(&self, words: String) -> Fate {
        if self.jobs.is_err() && !words.contains("sbatch") {
            return self.unknown(&words);
        }
        match SubmitLimit::in_refusal(&words) {
            Some(limit) => Fate::OverLimit(limit, words),
            None => Fate::Refused(words),
        }
    }
}

impl Fate {
    fn submitted(submission: Submission, row: Option<&Job>, site_message: String) -> Self {
        let mut accepted = Accepted::new(submission);
        accepted.site_message = site_message;
        if let Some(row) = row
            && !row.state.is_unknown()
        {
            accepted.learn_from(row);
        }
        Self::Submitted(Box::new(accepted))
    }

    pub fn accepted(&self) -> Option<&Accepted> {
        match self {
            Self::Submitted(accepted) => Some(accepted),
            _ => None,
        }
    }

    /// Whether no later job of the batch should be tried.
    pub fn stops_the_batch(&self) -> bool {
        matches!(self, Self::Unknown(_) | Self::OverLimit(..))
    }

    pub fn made_no_job(&self) -> bool {
        matches!(self, Self::NotSent | Self::Refused(_) | Self::OverLimit(..))
    }
}

impl Accepted {
    /// With no word from Slurm.
    pub fn new(submission: Submission) -> Self {
        let job = Job {
            id: submission.job.id.clone(),
            ..submission.job.as_row()
        };
        Self {
            submission,
            job,
            site_message: String::new(),
        }
    }

    /// For a job that an earlier command has sent, or for some of its tasks.
    pub fn of_existing(job: &NamedJob, step: &Step) -> Option<Self> {
        let mut accepted = Self::new(step.submission()?);
        accepted.job.id = job.reference.id.clone();
        Some(accepted)
    }

    pub fn named(&self) -> NamedJob {
        self.submission.named().part(self.job.id.clone())
    }

    /// Slurm knows better than the directives, since the environment and site plugins have a say.
    fn learn_from(&mut self, row: &Job) {
        self.submission.job.submitted_at = row.submitted_at;
        let details = &mut self.submission.job.details;
        let expected_paths = std::mem::replace(&mut details.paths, row.paths.clone());
        details.paths.fill_from(&expected_paths);
        details.name = row.name.clone();
        details.gpus = row.gpus;
        self.job = Job {
            id: self.submission.job.id.clone(),
            ..row.clone()
        };
    }

    /// For a job that ct held and did not release, since its id was not plain or the sender was cut off.
    pub fn still_held_error(&self, attempt: &Attempt) -> Option<Error> {
        if !attempt.is_held_for_folders || self.job.reason.as_deref() != Some("JobHeldUser") {
            return None;
        }
        let host = &self.submission.spec.host;
        let id = &self.job.id;
        let message =
            format!("{host}:{id} is held until its log folder is made, which ct could not do");
        let hint = format!(
            "make the folder of `ct log --path {host}:{id}`, then `ct sh {host} -- scontrol release {id}`"
        );
        Some(Error::new(ErrorKind::Sbatch, message).hint(hint).on(host))
    }
}
