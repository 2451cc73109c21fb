//! What `ct st -w` knows of each host, and says of it: on the live screen, and in a pipe.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;

use super::jobs::{JobList, Row, Users};
use super::table::Table;
use super::{Ui, text};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::track::describe::tally;
use crate::model::track::filter::RunFilter;
use crate::model::track::label::Labels;
use crate::model::units::brief;
use crate::model::words::some_of;
use crate::monitor::{HostJobs, HostStatus, Pace};

pub struct Board {
    pub users: Users,
    pub pace: Pace,
    pub filter: RunFilter,
    pub shows_ended: bool,
    pub labels: Labels,
    statuses: Vec<HostStatus>,
    /// Jobs that had ended before the watch, which are asked for once.
    ended: HashMap<Host, Vec<Job>>,
}

impl Board {
    pub fn new(hosts: &[Host], users: Users, pace: Pace, filter: RunFilter) -> Self {
        let statuses = hosts.iter().map(HostStatus::unknown).collect();
        Self {
            users,
            pace,
            filter,
            shows_ended: false,
            labels: Labels::new(),
            statuses,
            ended: HashMap::new(),
        }
    }

    pub fn take(&mut self, update: HostStatus) {
        if let Some(status) = self
            .statuses
            .iter_mut()
            .find(|status| status.host == update.host)
        {
            *status = update;
        }
    }

    pub fn take_ended(&mut self, HostJobs { host, mut jobs }: HostJobs) {
        jobs.retain(|job| !job.state.is_live());
        self.ended.insert(host, jobs);
    }

    /// How many hosts have neither answered nor failed yet.
    pub fn unheard(&self) -> usize {
        self.statuses
            .iter()
            .filter(|status| !status.has_answered() && status.outage.is_none())
            .count()
    }

    pub fn interval(&self) -> Duration {
        self.pace.interval(0, Duration::ZERO)
    }

    /// Sorted.
    pub fn list(&self) -> JobList<'_> {
        let mut rows = Vec::new();
        for HostStatus { host, jobs, .. } in &self.statuses {
            rows.extend(jobs.iter().map(|job| Row { host, job }));
            if let Some(ended) = self.ended.get(host).filter(|_| self.shows_ended) {
                let listed: HashSet<_> = jobs.iter().map(|job| &job.id).collect();
                rows.extend(
                    ended
                        .iter()
                        .filter(|job| !listed.contains(&job.id))
                        .map(|job| Row { host, job }),
                );
            }
        }
        rows.retain(|row| self.filter.keeps(row.host, row.job, &self.labels));
        let mut list = self.list_of(rows);
        list.sort();
        list
    }

    pub fn list_of<'a>(&'a self, rows: Vec<Row<'a>>) -> JobList<'a> {
        JobList {
            rows,
            labels: &self.labels,
            users: self.users,
            idle: Vec::new(),
        }
    }

    pub fn print_in_pipe(&self, ui: &Ui) -> Result<()> {
        ui.line(&format!("# {:.0}", Timestamp::now()))?;
        ui.table(&self.table())?;
        for remark in self.remarks() {
            ui.line(&format!("# {remark}"))?;
        }
        Ok(())
    }

    fn table(&self) -> Table {
        let list = self.list();
        list.table_of(&list.lines(|_, _| false), |host| self.age_of(host))
    }

    /// The age of a host's rows, if they are older than they should be.
    pub fn age_of(&self, host: &Host) -> Option<String> {
        let status = self.status_of(host)?;
        let age = Timestamp::now()
            .duration_since(status.answered_at?)
            .unsigned_abs();
        let expected_age = status
            .interval
            .max(self.interval())
            .saturating_mul(2)
            .max(Duration::from_secs(2));
        if status.outage.is_none() && age <= expected_age {
            return None;
        }
        Some(format!("{} old", brief(age.as_secs())))
    }

    /// The clock of a running job goes on between two answers, unless the next one is overdue.
    pub fn by_now(&self, host: &Host, job: &Job) -> Job {
        let mut job = job.clone();
        let answered_at = self.status_of(host).and_then(|status| status.answered_at);
        if let Some(answered_at) = answered_at
            && job.state.is_running()
            && self.age_of(host).is_none()
        {
            let age = Timestamp::now().duration_since(answered_at).unsigned_abs();
            job.elapsed_seconds = job
                .elapsed_seconds
                .map(|seconds| seconds.saturating_add(age.as_secs()));
        }
        job
    }

    fn status_of(&self, host: &Host) -> Option<&HostStatus> {
        self.statuses.iter().find(|status| status.host == *host)
    }

    pub fn pace_in_words(&self) -> String {
        let mut words = brief(self.interval().as_secs().max(1));
        if matches!(&self.pace, Pace::Attended(attention) if attention.has_lapsed()) {
            words += " until a key is pressed";
        }
        for status in self
            .statuses
            .iter()
            .filter(|status| status.outage.is_none())
        {
            if status.floor > self.interval() {
                words += &format!(", {} every {}", status.host, brief(status.floor.as_secs()));
            }
        }
        words
    }

    /// A line for each host that has something to say besides its rows.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        let mut idle = Vec::new();
        for status in &self.statuses {
            match self.remark(status) {
                Some(remark) => remarks.push(text::cell(&format!("{}: {remark}", status.host))),
                None if status.jobs.is_empty() => idle.push(&status.host),
                None => {}
            }
        }
        if !idle.is_empty() {
            remarks.push(format!("no jobs on {}", some_of(idle)));
        }
        remarks
    }

    fn remark(&self, status: &HostStatus) -> Option<String> {
        let age = self.age_of(&status.host);
        let state = match &status.outage {
            Some(error) if error.needs_login() => text::or_empty(error.hint.as_ref()),
            Some(error) => error.message.clone(),
            None if age.is_some() || !status.has_answered() => "waiting for an answer".to_owned(),
            None if self.users == Users::All && !status.jobs.is_empty() => tally(&status.jobs),
            None => return None,
        };
        match age {
            Some(age) => Some(format!("rows are {age}; {state}")),
            None => Some(state),
        }
    }
}
