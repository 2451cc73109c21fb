//! A planned job with the attempt that is about to send it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use crate::model::names::{Host, SlurmCluster, Token};
use crate::model::plan::decision::Plan;
use crate::model::plan::facts::Survey;
use crate::model::plan::job::{JobIndex, Limit, Parent, PlannedJob};
use crate::model::run::attempt::{Attempt, OpenAttempt, earliest_submit_second};
use crate::model::run::ids::SendNumber;
use crate::model::run::spec::JobSpec;
use crate::model::run::step::{Step, StepState};
use crate::model::run::submission::JobDetails;
use crate::model::slurm::job_id::JobNumber;

pub struct OutgoingJob<'a> {
    pub planned: &'a PlannedJob,
    pub attempt: Attempt,
}

/// What the attempts of one send have in common.
pub struct Departure<'a> {
    pub laptop: &'a Token,
    pub number: SendNumber,
    pub at: Timestamp,
}

impl Departure<'_> {
    /// Gives each job of the plan a token.
    pub fn begin<'a>(
        &self,
        plan: &'a Plan,
        surveys: &BTreeMap<Host, Survey>,
    ) -> Vec<OutgoingJob<'a>> {
        let mut tokens: HashMap<JobIndex, Token> = HashMap::new();
        let points = plan.run.points();
        let mut jobs = Vec::new();
        for planned in &plan.jobs {
            let Some(survey) = surveys.get(&planned.step.spec.host) else {
                continue;
            };
            let mut attempt = self.attempt(planned, survey);
            let details = &mut attempt.details;
            details.run = Some(plan.run.id.clone());
            let earlier = points
                .get(&planned.step.point)
                .into_iter()
                .flat_map(|point| &point.steps);
            let latest = earlier.filter_map(|step| step.rank()).max();
            details.ranks_after = latest.filter(|rank| *rank >= self.at);
            details.records_end = planned.records_end;
            details.lane = planned.limit.and_then(Limit::own_lane);
            for parent in &planned.parents {
                match parent {
                    Parent::Job(job) => details.after.push(job.reference.id.clone()),
                    Parent::Planned(index) => details.follows.extend(tokens.get(index).cloned()),
                }
            }
            tokens.insert(planned.index, attempt.token.clone());
            jobs.push(OutgoingJob { planned, attempt });
        }
        jobs
    }

    fn attempt(&self, job: &PlannedJob, survey: &Survey) -> Attempt {
        let spec = &job.step.spec;
        let mut folder = survey.folder.clone();
        if let Some(pin) = spec.pin() {
            folder = format!("{folder}/{pin}");
        }
        let details = JobDetails::of(&spec.path, &job.directives, &folder);
        Attempt {
            token: Token::random(),
            laptop: self.laptop.clone(),
            send: Some(self.number),
            at: self.at,
            clusters: clusters_of(job, survey),
            not_before: survey.clock,
            lookalikes: lookalikes(&details, survey),
            is_held_for_folders: job.directives.needs_hold(),
            details,
        }
    }
}

impl OutgoingJob<'_> {
    pub fn spec(&self) -> &JobSpec {
        &self.planned.step.spec
    }

    pub fn token(&self) -> &Token {
        &self.attempt.token
    }

    pub fn open(&self) -> OpenAttempt<'_> {
        OpenAttempt {
            spec: self.spec(),
            attempt: &self.attempt,
        }
    }

    /// As it is stored before sbatch is called.
    pub fn step(&self) -> Step {
        Step {
            state: StepState::Sending(Box::new(self.attempt.clone())),
            ..self.planned.step.clone()
        }
    }
}

fn clusters_of(job: &PlannedJob, survey: &Survey) -> BTreeSet<SlurmCluster> {
    let own = job.directives.clusters.as_deref().unwrap_or("");
    let names = own.split(',').chain(survey.site_clusters.split(','));
    names.filter_map(|name| name.parse().ok()).collect()
}

/// Older ones are ruled out by their time, which keeps a sweep's file small.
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
