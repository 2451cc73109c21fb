//! `ct st -w`: shows the newest status of each host.

use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use console::style;
use jiff::Timestamp;

use super::jobs::{JobList, Row, Users};
use super::screen::{Screen, Size};
use super::table::Table;
use super::{Stream, Ui, text};
use crate::interrupt;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::slurm::job_id::JobNumber;
use crate::model::track::describe::tally;
use crate::model::track::filter::RunFilter;
use crate::model::track::label::Labels;
use crate::model::units::brief;
use crate::model::words::{count, some_of};
use crate::monitor::{Pace, Status};
use crate::workspace::Workspace;

pub struct Board<'a> {
    ui: &'a Ui,
    workspace: &'a Workspace,
    updates: Receiver<Status>,
    users: Users,
    pace: Pace,
    pub filter: RunFilter,
    statuses: Vec<Status>,
    values: Labels,
}

impl<'a> Board<'a> {
    pub fn new(
        ui: &'a Ui,
        workspace: &'a Workspace,
        hosts: &[Host],
        updates: Receiver<Status>,
        users: Users,
        pace: Pace,
    ) -> Self {
        let statuses = hosts.iter().map(Status::unknown).collect();
        Self {
            ui,
            workspace,
            updates,
            users,
            pace,
            filter: RunFilter::default(),
            statuses,
            values: Labels::new(),
        }
    }

    /// On a terminal: redraws in place until q is pressed, and leaves the last table behind.
    pub fn show_on_screen(&mut self) -> Result<()> {
        let ended = self.redraw_until_quit();
        let _ = self.ui.table(&self.table(usize::MAX));
        for remark in self.remarks() {
            let _ = self.ui.line(&remark);
        }
        ended
    }

    fn redraw_until_quit(&mut self) -> Result<()> {
        let mut screen = Screen::enter(self.ui)?;
        let mut drawn_size = Size::default();
        let mut drawn_second = 0;
        loop {
            let keys = screen.keys();
            if keys.contains(&b'q') {
                return Ok(());
            }
            if let Pace::Attended(attention) = &self.pace
                && !keys.is_empty()
            {
                attention.renew();
            }
            let has_news = self.receive()?;
            let second = Timestamp::now().as_second();
            if has_news || screen.size() != drawn_size || second != drawn_second {
                drawn_size = screen.size();
                drawn_second = second;
                screen.draw(&self.frame(drawn_size))?;
            }
        }
    }

    fn interval(&self) -> Duration {
        self.pace.interval(0, Duration::ZERO)
    }

    fn pace_in_words(&self) -> String {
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

    /// The clocks of running jobs go on between two answers, unless the next one is overdue.
    fn rows_by_now(&self, status: &Status) -> Vec<Job> {
        let mut jobs = status.jobs.clone();
        let Some(answered_at) = status
            .answered_at
            .filter(|_| self.staleness(status).is_none())
        else {
            return jobs;
        };
        let age = Timestamp::now().duration_since(answered_at).unsigned_abs();
        for job in jobs.iter_mut().filter(|job| job.state.is_running()) {
            job.elapsed_seconds = job
                .elapsed_seconds
                .map(|seconds| seconds.saturating_add(age.as_secs()));
        }
        jobs
    }

    /// In a pipe: one plain table an interval, the first as soon as the quick hosts have answered.
    pub fn show_in_pipe(&mut self) -> Result<()> {
        let started = Instant::now();
        let patience = self.interval().min(Duration::from_secs(2));
        loop {
            self.receive()?;
            let heard_from = self
                .statuses
                .iter()
                .filter(|status| status.has_answered() || status.outage.is_some())
                .count();
            if heard_from == self.statuses.len() || heard_from > 0 && started.elapsed() >= patience
            {
                break;
            }
        }
        loop {
            self.print_once()?;
            let printed = Instant::now();
            while printed.elapsed() < self.interval() {
                self.receive()?;
            }
        }
    }

    fn print_once(&self) -> Result<()> {
        self.ui.line(&format!("# {:.0}", Timestamp::now()))?;
        self.ui.table(&self.table(usize::MAX))?;
        for remark in self.remarks() {
            self.ui.line(&format!("# {remark}"))?;
        }
        Ok(())
    }

    /// Takes the updates that come within one tick. Returns whether there were any.
    fn receive(&mut self) -> Result<bool> {
        let first = self.updates.recv_timeout(interrupt::TICK);
        interrupt::check()?;
        let updates: Vec<_> = first.into_iter().chain(self.updates.try_iter()).collect();
        let has_news = !updates.is_empty();
        for update in updates {
            self.take(update)?;
        }
        Ok(has_news)
    }

    fn take(&mut self, update: Status) -> Result<()> {
        let Some(status) = self
            .statuses
            .iter_mut()
            .find(|status| status.host == update.host)
        else {
            return Ok(());
        };
        // A new job may be a point of a sweep that was sent from another terminal.
        if self.users == Users::Own && newest(&update.jobs) != newest(&status.jobs) {
            self.values
                .extend(self.workspace.all_history()?.labels(&update.jobs)?);
        }
        *status = update;
        Ok(())
    }

    /// The age of a host's rows, if they are older than they should be.
    fn staleness(&self, status: &Status) -> Option<String> {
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

    fn table(&self, most_rows: usize) -> Table {
        let ticked: Vec<_> = self
            .statuses
            .iter()
            .map(|status| self.rows_by_now(status))
            .collect();
        let mut list = JobList {
            rows: Vec::new(),
            labels: &self.values,
            users: self.users,
            idle: Vec::new(),
        };
        for (status, jobs) in self.statuses.iter().zip(&ticked) {
            list.rows.extend(jobs.iter().map(|job| Row {
                host: &status.host,
                job,
            }));
        }
        list.sort();
        list.rows
            .retain(|row| self.filter.keeps(row.host, row.job, &self.values));
        let mut lines = list.lines(|_, is_large| {
            is_large && self.ui.stdout_is_terminal() && self.filter.is_empty()
        });
        lines.truncate(most_rows);
        list.table_of(&lines, |host| {
            self.staleness(self.statuses.iter().find(|status| status.host == *host)?)
        })
    }

    /// A line for each host that has something to say besides its rows.
    fn remarks(&self) -> Vec<String> {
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

    fn remark(&self, status: &Status) -> Option<String> {
        let age = self.staleness(status);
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

    fn frame(&self, size: Size) -> Vec<String> {
        let clock = text::local_time(Timestamp::now(), "%H:%M:%S");
        let pace = self.pace_in_words();
        let mut lines = vec![
            style(format!("{clock}  every {pace}  q quits"))
                .dim()
                .to_string(),
        ];
        for remark in at_most(self.remarks(), size.rows / 2) {
            lines.push(
                style(console::truncate_str(&remark, size.columns, "…"))
                    .yellow()
                    .to_string(),
            );
        }
        let room = size.rows.saturating_sub(lines.len());
        lines.extend(self.table_lines(room, size.columns));
        lines
    }

    /// As many whole rows as fit in `room` lines, and a line that counts the rest.
    fn table_lines(&self, room: usize, columns: usize) -> Vec<String> {
        let total: usize = self.statuses.iter().map(|status| status.jobs.len()).sum();
        if total == 0 {
            return Vec::new();
        }
        let text = self.table(room).render(Some(columns), Stream::Stdout);
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        if lines.len() <= room {
            return lines;
        }
        let starts_row = |line: &String| !line.starts_with(' ');
        let last_row_start = lines[..room].iter().rposition(starts_row).unwrap_or(0);
        lines.truncate(last_row_start);
        let shown = lines.iter().skip(1).filter(|line| starts_row(line)).count();
        lines.push(format!("and {} more; `ct st` lists all", total - shown));
        lines
    }
}

fn newest(jobs: &[Job]) -> Option<JobNumber> {
    jobs.iter().map(|job| job.id.number).max()
}

fn at_most(mut remarks: Vec<String>, most: usize) -> Vec<String> {
    if remarks.len() > most {
        let rest = remarks.split_off(most.saturating_sub(1));
        remarks.push(format!("and {} more", count(rest.len(), "host")));
    }
    remarks
}
