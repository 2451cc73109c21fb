//! squeue.

use std::collections::BTreeSet;

use super::accounting::AccountingQuery;
use super::journal::{self, JournalQuery};
use super::queue_rows::{self, Detail};
use super::reflog::{ReadReflog, Reflog};
use super::{Operation, last_lines, slurm};
use crate::model::error::Result;
use crate::model::journal::bookmark::{Bookmark, JournalAnswer};
use crate::model::names::{Host, SlurmCluster};
use crate::model::reference::JobKey;
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::{JobId, JobNumber, digits};
use crate::model::slurm::log_pattern::Piece;
use crate::model::slurm::queue::Queue;
use crate::model::track::reconcile::Accounting;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};

pub const LIBRARY: &str = include_str!("queue.sh");
/// In the place of [`LIBRARY`]. It keeps nothing in the shell's memory, which saves five processes.
const STREAMING: &str = include_str!("queue_streamed.sh");

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    /// Live jobs of all users.
    Everyone,
    /// The user's jobs, with the ended ones that Slurm still holds.
    Mine,
    /// The same with a row for each task. Up to 22.05, one row can otherwise have waiting tasks
    /// that are held and ones that are not.
    MineByTask,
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
            Self::MineByTask => format!(" -r -u \"{user}\""),
            Self::One(number) => format!(" -j {number}"),
        }
    }
}

pub struct QueueQuery<'a> {
    pub filter: Filter,
    /// The Slurm clusters to ask besides the host's own.
    pub clusters: BTreeSet<SlurmCluster>,
    /// Whether one squeue lists all states, as it does since 22.05. `None` if ct has yet to ask.
    pub lists_all_states: Option<bool>,
    /// This squeue has taken ct's first choice of options before, so its rows can come unchecked.
    pub takes_usual_options: bool,
    /// The jobs or tasks that the caller expects to find, and their keys.
    pub ids: &'a [JobId],
    pub keys: &'a BTreeSet<JobKey>,
    /// Asked in the same call.
    pub accounting: Option<AccountingQuery<'a>>,
    /// The last line of each is read in the same call.
    pub logs: &'a [Vec<Piece>],
    /// And so is the reflog of the clone at this path.
    pub clone: Option<&'a str>,
    /// And so are the other machines' journals, from here on.
    pub bookmark: Option<&'a Bookmark>,
    pub assumed_state: &'a State,
}

pub struct QueueAnswer {
    pub queue: Queue,
    pub lists_all_states: bool,
    /// How many of Slurm's commands it took to read the queue.
    pub commands: usize,
    /// No other way of asking was needed.
    pub takes_usual_options: bool,
    pub accounting: Option<Accounting>,
    pub last_lines: Vec<Option<String>>,
    pub reflog: Reflog,
    pub journals: Option<JournalAnswer>,
}

impl Operation for QueueQuery<'_> {
    type Answer = QueueAnswer;

    fn script(&self) -> Script {
        let library = if self.takes_usual_options {
            STREAMING
        } else {
            LIBRARY
        };
        let mut script = Script::new(Needs::Slurm, &[slurm::LIBRARY, library]);
        add(&mut script, self.filter, &self.clusters);
        let second_look = format!("queue queue ''{}", self.filter.options("$user"));
        match self.lists_all_states {
            None => script.line(format!("section version lists_all_states || {second_look}")),
            Some(false) => script.line(second_look),
            Some(true) => {}
        }
        script.line("tell asked \"$asked\"");
        if let Some(accounting) = &self.accounting {
            accounting.add_to(&mut script);
        }
        last_lines::add(&mut script, self.logs);
        if let Some(clone) = self.clone {
            ReadReflog(clone).add_to(&mut script);
        }
        let journals = JournalQuery {
            bookmark: self.bookmark,
            claim: None,
        };
        journals.add_by_bookmark(&mut script);
        script
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<QueueAnswer> {
        let accounting = self
            .accounting
            .as_ref()
            .map(|query| query.parse(reply, host));
        let commands = reply.output("asked").and_then(digits).unwrap_or(1);
        let lists_all_states = self
            .lists_all_states
            .unwrap_or(reply.output("version").is_some());
        Ok(QueueAnswer {
            queue: parse_answered(reply)?,
            lists_all_states,
            commands,
            takes_usual_options: lists_all_states && commands == self.clusters.len() + 1,
            accounting: accounting.transpose()?,
            last_lines: last_lines::parse(reply),
            reflog: Reflog::parse(reply),
            journals: journal::parse(reply),
        })
    }

    /// Each job that is expected is there.
    fn assumed_answer(&self) -> QueueAnswer {
        let mut jobs = Vec::new();
        for id in self.ids {
            let key = self.keys.iter().find(|key| key.number == id.number);
            jobs.push(Job {
                id: id.clone(),
                cluster: key.and_then(|key| key.cluster.clone()),
                state: self.assumed_state.clone(),
                ..Job::default()
            });
        }
        QueueAnswer {
            queue: Queue {
                jobs,
                ..Queue::default()
            },
            lists_all_states: true,
            commands: 0,
            takes_usual_options: false,
            last_lines: Vec::new(),
            reflog: Reflog::default(),
            journals: None,
            accounting: self.accounting.as_ref().map(Operation::assumed_answer),
        }
    }
}

/// Adds a look at the queue to a script that has this module's library and Slurm's.
pub(super) fn add(script: &mut Script, filter: Filter, clusters: &BTreeSet<SlurmCluster>) {
    let (detail, states) = match filter {
        Filter::Everyone => (Detail::Brief, ""),
        Filter::Mine | Filter::MineByTask | Filter::One(_) => (Detail::Full, " -t all"),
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

/// Reads what [`add`] asked for, and fails unless every cluster answered.
pub(super) fn parse(reply: &Reply) -> Result<Vec<Job>> {
    let mut queue = parse_answered(reply)?;
    match queue.silent.pop_first() {
        Some((_, error)) => Err(error),
        None => Ok(queue.jobs),
    }
}

/// Only the host's own cluster must have answered.
fn parse_answered(reply: &Reply) -> Result<Queue> {
    reply.section("queue")?;
    let (own, named): (Vec<_>, Vec<_>) = reply
        .all("queue")
        .partition(|section| section.detail().is_empty());
    let mut queue = Queue::default();
    for section in own {
        queue.add_own(rows_of(section)?);
    }
    for section in named {
        let Some(cluster) = slurm::cluster_of(section) else {
            continue;
        };
        match rows_of(section) {
            Ok(rows) => queue.add_named(&cluster, rows),
            Err(error) => {
                let error = error.prefixed(&format!("its cluster {cluster} cannot be asked; "));
                queue.silent.insert(cluster, error);
            }
        }
    }
    Ok(queue)
}

fn rows_of(section: &Section) -> Result<Vec<Job>> {
    if !section.succeeded() && section.stderr.contains("Invalid job id specified") {
        return Ok(Vec::new());
    }
    queue_rows::parse(
        slurm::output(section, "squeue")?,
        slurm::cluster_of(section),
    )
}
