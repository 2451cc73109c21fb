//! Lists of jobs, as a table and as JSON.

use std::cmp::Reverse;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::folding::{Group, Line};
use super::table::{Fit, Table};
use super::text::or_empty;
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::{Host, RunName, SlurmCluster};
use crate::model::reference::JobRef;
use crate::model::run::ids::RunId;
use crate::model::run::values::{self, Values};
use crate::model::slurm::job::{Job, State};
use crate::model::slurm::job_id::JobId;
use crate::model::track::describe::{briefly, where_or_why};
use crate::model::track::label::{Label, Labels};
use crate::model::units::brief;
use crate::model::words::count;
use crate::monitor::HostJobs;

#[derive(Clone, Copy, PartialEq)]
enum Wording {
    Plain,
    /// Slurm's own reasons, and one line for each job.
    Brief,
}

pub struct JobList<'a> {
    pub rows: Vec<Row<'a>>,
    pub labels: &'a Labels,
    pub users: Users,
    /// These get a row that says that they have no jobs.
    pub idle: Vec<&'a Host>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub host: &'a Host,
    pub job: &'a Job,
}

/// Whose jobs a list has.
#[derive(Clone, Copy, PartialEq)]
pub enum Users {
    Own,
    All,
}

impl Row<'_> {
    pub fn reference(&self) -> JobRef {
        JobRef::new(self.host, &self.job.id)
    }
}

impl<'a> JobList<'a> {
    pub fn new(hosts: &'a [HostJobs], labels: &'a Labels) -> Self {
        let mut rows = Vec::new();
        for HostJobs { host, jobs } in hosts {
            rows.extend(jobs.iter().map(|job| Row { host, job }));
        }
        Self {
            rows,
            labels,
            users: Users::Own,
            idle: Vec::new(),
        }
    }

    /// Live jobs host by host, the running ones first; then the others, the most recent first.
    pub fn sort(&mut self) {
        let hosts: Vec<&Host> = self.rows.iter().map(|row| row.host).dedup().collect();
        self.rows.sort_by_cached_key(|&Row { host, job }| {
            let recency = Reverse((job.ended_at.or(job.submitted_at), job.id.number));
            let place_among_ended = if job.state.is_live() {
                None
            } else {
                Some(recency)
            };
            let place_of_host = hosts.iter().position(|known| *known == host);
            (
                place_among_ended,
                place_of_host,
                job.state.is_waiting(),
                &job.id,
            )
        });
    }

    pub fn table(&self) -> Table {
        self.table_of(&self.lines(|_, _| false), |_| None)
    }

    /// With each large run folded.
    pub fn folded_table(&self) -> Table {
        self.table_of(&self.lines(|_, is_large| is_large), |_| None)
    }

    /// `age_of` marks the rows of a host that has not answered lately.
    pub fn table_of(&self, lines: &[Line], age_of: impl Fn(&Host) -> Option<String>) -> Table {
        self.table_in(Wording::Plain, lines, &age_of)
            .or_narrower(|| self.table_in(Wording::Brief, lines, &age_of))
    }

    fn table_in(
        &self,
        wording: Wording,
        lines: &[Line],
        age_of: impl Fn(&Host) -> Option<String>,
    ) -> Table {
        let (values, why) = match wording {
            Wording::Plain => (Fit::Wrap, Fit::Wrap),
            Wording::Brief => (Fit::Cut, Fit::WrapLast),
        };
        let mut table = Table::new(&[
            ("JOB", Fit::Whole),
            ("USER", Fit::Cut),
            ("NAME", Fit::Cut),
            ("VALUES", values),
            ("STATE", Fit::State),
            ("TIME", Fit::Whole),
            ("GPUS", Fit::Whole),
            ("WHERE/WHY", why),
        ]);
        if self.users == Users::Own {
            table.hide("USER");
        }
        if lines
            .iter()
            .all(|line| self.values_in_words(line).is_empty())
        {
            table.hide("VALUES");
        }
        for line in lines {
            let row = line.rows[0];
            let gpus = line
                .rows
                .iter()
                .filter_map(|row| row.job.gpus)
                .fold(0, u64::saturating_add);
            let age = age_of(row.host).map(|age| format!("({age}) "));
            table.add(&[
                &title_of(line),
                row.job.user.as_deref().unwrap_or(""),
                &row.job.name,
                &self.values_in_words(line),
                row.job.state.as_str(),
                &time_used(row.job),
                &or_empty((gpus > 0).then_some(gpus)),
                &format!("{}{}", or_empty(age), self.note_on(line, wording)),
            ]);
        }
        for host in &self.idle {
            table.add(&[host.as_str(), "", "", "", "", "", "", "no jobs"]);
        }
        table
    }

    /// What a filter looks in.
    pub fn searchable(&self, row: &Row) -> String {
        let job = row.job;
        let label = self.label_of(row).map(|label| {
            format!(
                "{} @{}",
                values::display(&label.values),
                or_empty(label.run_name.as_ref())
            )
        });
        let details = [&job.user, &job.partition, &job.nodes]
            .into_iter()
            .flatten()
            .join(" ");
        format!(
            "{} {} {} {details} {}",
            row.reference(),
            job.name,
            job.state,
            or_empty(label)
        )
    }

    fn values_in_words(&self, line: &Line) -> String {
        match &line.rows[..] {
            [only] => or_empty(
                self.label_of(only)
                    .map(|label| values::display(&label.values)),
            ),
            _ => String::new(),
        }
    }

    fn note_on(&self, line: &Line, wording: Wording) -> String {
        let row = line.rows[0];
        let mut note = match wording {
            Wording::Plain => where_or_why(row.job),
            Wording::Brief => briefly(row.job),
        };
        if line.rows.len() > 1 {
            let jobs = count(line.rows.iter().map(|row| row.job.id.count()).sum(), "job");
            return if row.job.state.is_waiting() {
                format!("{jobs}; first: {note}")
            } else {
                jobs
            };
        }
        if let Some(part) = self
            .label_of(&row)
            .and_then(|label| label.part_in_words(row.job))
        {
            note = format!("{part}; {note}");
        }
        note
    }

    pub(super) fn label_of(&self, row: &Row) -> Option<&'a Label> {
        if self.labels.is_empty() {
            return None;
        }
        self.labels.get(&row.job.key(row.host))
    }
}

/// A run with no name is known by its first job.
fn title_of(line: &Line) -> String {
    let first = line.rows[0];
    match &line.group {
        _ if line.rows.len() == 1 => first.reference().to_string(),
        Some(Group::Run(named @ RunId::Named(_))) => named.to_string(),
        Some(Group::Array(host, number)) => format!("{host}:{number}"),
        _ => format!("{}…", first.reference()),
    }
}

/// `3m20s/1h`
fn time_used(job: &Job) -> String {
    let shown = |seconds: Option<u64>| seconds.map_or("-".to_owned(), brief);
    format!(
        "{}/{}",
        shown(job.elapsed_seconds),
        shown(job.limit_seconds)
    )
}

impl Report for JobList<'_> {
    fn print(&self, ui: &Ui) -> Result<()> {
        ui.table(&self.table())
    }
}

/// The object of every command that reports jobs.
#[derive(Serialize)]
pub struct Jobs<T> {
    pub jobs: Vec<T>,
}

impl Serialize for JobList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let objects = self
            .rows
            .iter()
            .map(|row| JobObject::new(row.host, row.job, self.label_of(row)));
        Jobs {
            jobs: objects.collect(),
        }
        .serialize(serializer)
    }
}

/// A job, with the same fields in every command.
#[derive(Serialize)]
pub struct JobObject<'a> {
    r#ref: JobRef,
    host: &'a Host,
    id: &'a JobId,
    name: &'a str,
    state: &'a State,
    last_state: Option<&'a State>,
    reason: Option<&'a str>,
    user: Option<&'a str>,
    cluster: Option<&'a SlurmCluster>,
    partition: Option<&'a str>,
    nodes: Option<&'a str>,
    gpus: Option<u64>,
    elapsed_seconds: Option<u64>,
    limit_seconds: Option<u64>,
    submitted_at: Option<Timestamp>,
    expected_start_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    exit_code: Option<u32>,
    signal: Option<u32>,
    env: Values,
    run: Option<RunName>,
    part: Option<u32>,
    parts: Option<u32>,
}

impl<'a> JobObject<'a> {
    pub fn new(host: &'a Host, job: &'a Job, label: Option<&Label>) -> Self {
        let label = label.cloned().unwrap_or_default();
        let own_exit = job.telling_exit().filter(|exit| exit.signal == 0);
        Self {
            r#ref: JobRef::new(host, &job.id),
            host,
            id: &job.id,
            name: &job.name,
            state: &job.state,
            last_state: job.last_state.as_ref(),
            reason: job.reason.as_deref(),
            user: job.user.as_deref(),
            cluster: job.cluster.as_ref(),
            partition: job.partition.as_deref(),
            nodes: job.nodes.as_deref(),
            gpus: job.gpus,
            elapsed_seconds: job.elapsed_seconds,
            limit_seconds: job.limit_seconds,
            submitted_at: job.submitted_at,
            expected_start_at: job.expected_start(),
            started_at: job.actual_start(),
            ended_at: job.ended_at,
            exit_code: own_exit.map(|exit| exit.code),
            signal: job
                .exit
                .map(|exit| exit.signal)
                .filter(|signal| *signal > 0),
            part: label.part_of(job),
            parts: (label.continues > 0).then_some(label.continues + 1),
            env: label.values,
            run: label.run_name,
        }
    }
}
