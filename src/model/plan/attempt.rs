//! One call of sbatch for one step: what ct writes down first, so that it can find the job whatever happens.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::facts::{Survey, pin_of};
use super::lanes::Limit;
use super::run::{Place, Run, RunNumber, Step, StepId, StepState};
use super::submission::{JobDetails, Submission};
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, SlurmCluster, Token};
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::words::{pasteable, some_of};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub token: Token,
    /// `None` for an attempt of format 1.
    pub run: Option<RunNumber>,
    pub at: Timestamp,
    #[serde(flatten)]
    pub details: JobDetails,
    /// The `--clusters` of the job, where a lost one has to be looked for.
    pub clusters: BTreeSet<SlurmCluster>,
    /// The cluster's clock before the send.
    pub not_before: Timestamp,
    /// Jobs from the same script that were in the queue before the send.
    pub lookalikes: BTreeSet<JobNumber>,
    /// ct adds `--hold`, and its script releases the job once it has made the log folders.
    pub is_held_for_folders: bool,
}

/// An attempt that is not settled, with its step.
#[derive(Clone, Copy)]
pub struct OpenAttempt<'a> {
    pub step: &'a Step,
    pub attempt: &'a Attempt,
}

/// Gives each unsent step of `run` a token.
pub fn begin_attempts(run: &mut Run, surveys: &BTreeMap<Host, Survey>, at: Timestamp) {
    let mut tokens: HashMap<StepId, Token> = HashMap::new();
    for step in run.steps.iter_mut().filter(|step| step.is_unsent()) {
        let Some(survey) = surveys.get(&step.spec.host) else {
            continue;
        };
        let mut attempt = Attempt::new(step, survey, run.number, at);
        attempt.details.follows = step
            .needed_steps()
            .filter_map(|parent| tokens.get(&parent).cloned())
            .collect();
        attempt.details.experiment = run.experiment.clone();
        attempt.details.lane = step.limit.and_then(Limit::own_lane);
        tokens.insert(step.id, attempt.token.clone());
        step.state = StepState::Sextension(Box::new(attempt));
    }
}

impl Attempt {
    fn new(step: &Step, survey: &Survey, run: RunNumber, at: Timestamp) -> Self {
        let mut folder = survey.folder.clone();
        if step.place == Place::Pin {
            folder = format!("{folder}/{}", pin_of(&step.spec.commit));
        }
        let mut details = JobDetails::of(&step.spec.path, &step.directives, &folder);
        details.after = step.needed_jobs().cloned().collect();
        Self {
            token: Token::random(),
            run: Some(run),
            at,
            clusters: clusters_of(step, survey),
            not_before: survey.clock,
            lookalikes: lookalikes(&details, survey),
            is_held_for_folders: step.directives.needs_hold(),
            details,
        }
    }
}

fn clusters_of(step: &Step, survey: &Survey) -> BTreeSet<SlurmCluster> {
    let own = step.directives.clusters.as_deref().unwrap_or("");
    let names = own.split(',').chain(survey.site_clusters.split(','));
    names.filter_map(|name| name.parse().ok()).collect()
}

/// Older ones are ruled out by their time, which keeps a sweep's outbox small.
fn lookalikes(details: &JobDetails, survey: &Survey) -> BTreeSet<JobNumber> {
    let earliest = earliest_submit_second(survey.clock);
    let mut numbers = BTreeSet::new();
    for job in survey.listed_jobs() {
        let is_recent = job.submitted_at.is_none_or(|at| at.as_second() >= earliest);
        if is_recent && job.paths.has_script_of(&details.paths) {
            numbers.insert(job.id.number);
        }
    }
    numbers
}

impl<'a> OpenAttempt<'a> {
    pub fn host(&self) -> &'a Host {
        &self.step.spec.host
    }

    pub fn token(&self) -> &'a Token {
        &self.attempt.token
    }

    /// The history's line for the job that this attempt made.
    pub fn submission(&self, number: JobNumber, cluster: Option<SlurmCluster>) -> Submission {
        Submission {
            id: JobId::whole(number),
            cluster,
            token: Some(self.attempt.token.clone()),
            run: self.attempt.run,
            at: self.attempt.at,
            not_before: Some(self.attempt.not_before),
            spec: self.step.spec.clone(),
            details: self.attempt.details.clone(),
        }
    }
}

/// The Slurm clusters that any of `batch` may go to, besides the host's own.
pub fn named_clusters(batch: &[OpenAttempt]) -> BTreeSet<SlurmCluster> {
    batch
        .iter()
        .flat_map(|open| open.attempt.clusters.clone())
        .collect()
}

/// Says what to check, and how to settle it. `unknown` are of one host; `None` if there are none.
pub fn unknown_error(unknown: &[OpenAttempt], why: &str) -> Option<Error> {
    let first = unknown.first()?;
    let host = first.host();
    let path = pasteable(&first.step.spec.path);
    let files = some_of(unknown.iter().map(|open| open.step.spec.label()));
    let hint = format!(
        "ct asks again at the next `ct run` or `ct sync`, and sends nothing by guess. \
         Or look with `ct st -a {host}`: if the job is there, `ct seen --sent {path} {host}:ID`; \
         if not, `ct seen --forget {path}`"
    );
    let message = format!("it is unknown whether a job was made for {files}");
    Some(
        Error::new(ErrorKind::Unknown, message)
            .quoting(why)
            .hint(hint)
            .on(host),
    )
}

/// The earliest submit time of a job that is sent after the login node's clock shows `clock`. The
/// controller's clock may be a little behind.
pub fn earliest_submit_second(clock: Timestamp) -> i64 {
    clock.as_second() - 5
}
