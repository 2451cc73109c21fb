//! squeue.

use std::collections::{BTreeSet, HashSet};

use super::accounting::AccountingQuery;
use super::queue_rows::{self, Detail};
use super::{Operation, slurm};
use crate::model::error::Result;
use crate::model::names::{Host, SlurmCluster};
use crate::model::reference::JobKey;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::{JobId, JobNumber};
use crate::model::track::reconcile::Accounting;
use crate::ssh::reply::Reply;
use crate::ssh::script::{Needs, Script};

pub const LIBRARY: &str = include_str!("queue.sh");

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    /// Live jobs of all users.
    Everyone,
    /// The user's jobs, with the ended ones that Slurm still holds.
    Mine,
    /// One job, whoever owns it.
    One(JobNumber),
}

impl Filter {
    /// The narrowest that has all of `jobs`. `squeue -j` with several ids makes the controller
    /// send the whole queue.
    pub fn covering(jobs: &BTreeSet<JobKey>) -> Self {
        match jobs.first() {
            Some(only) if jobs.len() == 1 => Self::One(only.number),
            _ => Self::Mine,
        }
    }

    /// squeue's options, with a space before them. `user` is a shell variable.
    fn options(self, user: &str) -> String {
        match self {
            Self::Everyone => String::new(),
            Self::Mine => format!(" -u \"{user}\""),
            Self::One(number) => format!(" -j {number}"),
        }
    }
}

pub struct QueueQuery<'a> {
    pub filter: Filter,
    /// The Slurm clusters to ask besides the host's own.
    pub clusters: BTreeSet<SlurmCluster>,
    /// The Slurm here is known to be 22.05 or newer, so that one squeue lists all states.
    pub lists_all_states: bool,
    /// The jobs or tasks that the caller expects to find, and their keys.
    pub ids: &'a [JobId],
    pub keys: &'a BTreeSet<JobKey>,
    /// Asked in the same call.
    pub accounting: Option<AccountingQuery<'a>>,
}

pub struct QueueAnswer {
    pub jobs: Vec<Job>,
    pub lists_all_states: bool,
    pub accounting: Option<Accounting>,
}

impl Operation for QueueQuery<'_> {
    type Answer = QueueAnswer;

    fn script(&self) -> Script {
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, LIBRARY]);
        add(&mut script, self.filter, &self.clusters);
        if !self.lists_all_states && self.filter != Filter::Everyone {
            let options = self.filter.options("$user");
            script.line(format!(
                "section version lists_all_states || queue queue ''{options}"
            ));
        }
        if let Some(accounting) = &self.accounting {
            accounting.add_to(&mut script);
        }
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<QueueAnswer> {
        let accounting = self
            .accounting
            .as_ref()
            .map(|query| query.parse(reply, host));
        Ok(QueueAnswer {
            jobs: parse(reply)?,
            lists_all_states: self.lists_all_states || reply.output("version").is_some(),
            accounting: accounting.transpose()?,
        })
    }

    /// Each job that is expected is running.
    fn assumed_answer(&self) -> QueueAnswer {
        let mut jobs = Vec::new();
        for id in self.ids {
            let key = self.keys.iter().find(|key| key.number == id.number);
            jobs.push(Job {
                id: id.clone(),
                cluster: key.and_then(|key| key.cluster.clone()),
                state: State::new("RUNNING"),
                ..Job::default()
            });
        }
        QueueAnswer {
            jobs,
            lists_all_states: self.lists_all_states,
            accounting: self.accounting.as_ref().map(Operation::assumed_answer),
        }
    }
}

/// Adds a look at the queue to a script that has this module's library and Slurm's.
pub(super) fn add(script: &mut Script, filter: Filter, clusters: &BTreeSet<SlurmCluster>) {
    let (detail, states) = match filter {
        Filter::Everyone => (Detail::Brief, ""),
        Filter::Mine | Filter::One(_) => (Detail::Full, " -t all"),
    };
    script.set("row_end", queue_rows::row_end());
    script.set("long_format", queue_rows::long_format(detail));
    script.set("short_format", queue_rows::short_format(detail));
    for cluster in slurm::and_own(clusters) {
        let name = slurm::section_name("queue", cluster);
        let cluster = slurm::cluster_option(cluster);
        script.line(format!(
            "queue {name} '{states}'{}{cluster}",
            filter.options("$user")
        ));
        script.by_hand(format!(
            "squeue{states}{}{cluster}",
            filter.options("$USER")
        ));
    }
}

/// Reads what [`add`] asked for.
pub(super) fn parse(reply: &Reply) -> Result<Vec<Job>> {
    reply.section("queue")?;
    let mut jobs: Vec<Job> = Vec::new();
    for section in reply.all("queue") {
        let output = slurm::output(section, "squeue")?;
        let mut rows = queue_rows::parse(output, slurm::cluster_of(section))?;
        if jobs.is_empty() {
            jobs = rows;
            continue;
        }
        // `-M` may name the host's own cluster, and old Slurm is asked twice.
        let listed: HashSet<_> = jobs.iter().map(|job| (&job.id, job.submitted_at)).collect();
        rows.retain(|job| !listed.contains(&(&job.id, job.submitted_at)));
        jobs.append(&mut rows);
    }
    Ok(jobs)
}
