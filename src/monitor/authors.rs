//! Whether a file with numbers is a job's own. Only a name with the job's id is sure to be.

use jiff::{SignedDuration, Timestamp};

use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::run::submission::Submission;
use crate::model::run::values;
use crate::model::slurm::job::Job;
use crate::store::history::History;

/// Slurm and a network disk each round to a second, by clocks of their own.
const SLACK: SignedDuration = SignedDuration::from_secs(1);

pub struct Authors<'a> {
    history: &'a History,
    host: &'a Host,
    /// The path of `--from`, or nothing for the log.
    pattern: &'a str,
    /// When the first of the jobs in question was sent.
    since: Option<Timestamp>,
    /// Read when first needed.
    jobs_since: Option<Vec<Submission>>,
}

impl<'a> Authors<'a> {
    pub fn new(
        history: &'a History,
        host: &'a Host,
        pattern: &'a str,
        since: Option<Timestamp>,
    ) -> Self {
        Self {
            history,
            host,
            pattern,
            since,
            jobs_since: None,
        }
    }

    /// A file that is older than the job is not its own. One that changed after the job's end may
    /// be an evaluation's, and counts unless the same script was since sent with the same path.
    pub fn is_another_s(
        &mut self,
        changed_at: Timestamp,
        job: &Job,
        sent: Option<&Submission>,
    ) -> Result<bool> {
        let start = match job.restart_count() {
            0 => job.actual_start(),
            _ => job.submitted_at,
        };
        if start.is_some_and(|start| start.duration_since(changed_at) > SLACK) {
            return Ok(true);
        }
        let end = job.ended_at.filter(|_| job.state.has_ended());
        let is_late = end.is_some_and(|end| changed_at.duration_since(end) > SLACK);
        let Some(sent) = sent.filter(|_| is_late) else {
            return Ok(false);
        };
        let pattern = self.pattern;
        let path = values::fill(pattern, &sent.spec.env);
        Ok(self.jobs_since()?.iter().any(|other| {
            other.job.at >= sent.job.at
                && other.job.token != sent.job.token
                && other.spec.path == sent.spec.path
                && values::fill(pattern, &other.spec.env) == path
        }))
    }

    fn jobs_since(&mut self) -> Result<&[Submission]> {
        if self.jobs_since.is_none() {
            let mut jobs = Vec::new();
            self.history.each_summary(|sent| {
                if sent.host == *self.host && Some(sent.at) >= self.since {
                    jobs.push(sent.named());
                }
            })?;
            let found = self.history.find_each(&jobs)?;
            self.jobs_since = Some(found.into_iter().flatten().collect());
        }
        Ok(self.jobs_since.as_deref().unwrap_or_default())
    }
}
