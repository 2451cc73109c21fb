//! `ct st -w`: shows the newest answer of each host.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use console::style;
use jiff::Timestamp;

use super::poll::{Answer, poll};
use super::{Scope, sorted};
use crate::interrupt;
use crate::model::error::{Done, Error, ErrorKind};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::model::units::{brief, count};
use crate::monitor::Tracking;
use crate::view::screen::Screen;
use crate::view::table::{Stream, Table};
use crate::view::{self, text};
use crate::workspace::Workspace;

struct Panel<'a> {
    host: &'a Host,
    jobs: Vec<Job>,
    /// By the wall clock, which runs on while the laptop sleeps.
    answered_at: Option<Timestamp>,
    error: Option<Error>,
}

struct Board<'a> {
    workspace: &'a Workspace,
    scope: &'a Scope,
    interval: Duration,
    panels: Vec<Panel<'a>>,
    sweeps: view::jobs::Sweeps,
}

pub fn run(
    workspace: &Workspace,
    tracking: &Tracking,
    hosts: &[Host],
    scope: &Scope,
    interval: Duration,
) -> Result<Done, Error> {
    let panels = hosts
        .iter()
        .map(|host| Panel {
            host,
            jobs: Vec::new(),
            answered_at: None,
            error: None,
        })
        .collect();
    let mut board = Board {
        workspace,
        scope,
        interval,
        panels,
        sweeps: tracking.history.of_sweeps(),
    };
    std::thread::scope(|threads| {
        let (sender, answers) = mpsc::channel();
        for (position, host) in hosts.iter().enumerate() {
            let sender = sender.clone();
            threads.spawn(move || poll(tracking, host, scope, interval, position, &sender));
        }
        let ended = if view::stdout_is_terminal() {
            board.redraw(&answers)
        } else {
            board.append(&answers)
        };
        interrupt::request();
        ended.map(|()| Done::default())
    })
}

impl Board<'_> {
    /// Takes the answers that come within one tick. Returns whether there were any.
    fn receive(&mut self, answers: &Receiver<Answer>) -> Result<bool, Error> {
        let new: Vec<_> = answers
            .recv_timeout(interrupt::TICK)
            .into_iter()
            .chain(answers.try_iter())
            .collect();
        interrupt::check()?;
        let has_news = !new.is_empty();
        for (position, answer) in new {
            let panel = &mut self.panels[position];
            match answer {
                Ok(jobs) => {
                    let highest = |jobs: &[Job]| jobs.iter().map(|job| job.id.base).max();
                    if !self.scope.is_everyone() && highest(&jobs) != highest(&panel.jobs) {
                        self.sweeps = self.workspace.all_history()?.of_sweeps();
                    }
                    (panel.jobs, panel.answered_at, panel.error) =
                        (jobs, Some(Timestamp::now()), None);
                }
                Err(error) => panel.error = Some(error),
            }
        }
        Ok(has_news)
    }

    /// The age of a host's rows, if they are older than they should be.
    fn staleness(&self, panel: &Panel) -> Option<String> {
        let age = Timestamp::now()
            .duration_since(panel.answered_at?)
            .unsigned_abs();
        (panel.error.is_some() || age > self.interval.saturating_mul(2).max(Duration::from_secs(2)))
            .then(|| format!("{} old", brief(age.as_secs())))
    }

    /// The first `most` rows, and how many there are in all.
    fn table(&self, most: usize) -> (Table, usize) {
        let mut rows = sorted(
            self.panels
                .iter()
                .flat_map(|panel| panel.jobs.iter().map(|job| (panel.host, job)))
                .collect(),
        );
        let total = rows.len();
        rows.truncate(most);
        let age = |host: &Host| {
            self.panels
                .iter()
                .find(|panel| panel.host == host)
                .and_then(|panel| self.staleness(panel))
        };
        (
            view::jobs::table_with(&rows, &self.sweeps, self.scope.is_everyone(), age),
            total,
        )
    }

    /// A line for each host that has something to say besides its rows.
    fn remarks(&self) -> Vec<String> {
        let remark = |panel: &Panel| {
            let age = self.staleness(panel).map(|age| format!("rows are {age}; "));
            let state = match &panel.error {
                Some(Error {
                    kind: ErrorKind::Login | ErrorKind::HostKey,
                    hint: Some(hint),
                    ..
                }) => hint.clone(),
                Some(error) => error.message.clone(),
                None if age.is_some() || panel.answered_at.is_none() => {
                    "waiting for an answer".to_owned()
                }
                None if self.scope.is_everyone() && !panel.jobs.is_empty() => {
                    view::jobs::tally(&panel.jobs)
                }
                None => return None,
            };
            Some(text::cell(&format!(
                "{}: {}{state}",
                panel.host,
                age.unwrap_or_default()
            )))
        };
        let is_idle = |panel: &&Panel| panel.jobs.is_empty() && remark(panel).is_none();
        let idle = text::some_of(self.panels.iter().filter(is_idle).map(|panel| panel.host));
        self.panels
            .iter()
            .filter_map(remark)
            .chain((!idle.is_empty()).then(|| format!("no jobs on {idle}")))
            .collect()
    }

    fn redraw(&mut self, answers: &Receiver<Answer>) -> Result<(), Error> {
        let mut screen = Screen::enter()?;
        let mut drawn = None;
        while !screen.was_q_pressed() {
            let now = Some((screen.size(), Timestamp::now().as_second()));
            if self.receive(answers)? || drawn != now {
                screen.draw(&self.frame(screen.size()))?;
                drawn = now;
            }
        }
        Ok(())
    }

    fn frame(&self, (height, width): (usize, usize)) -> Vec<String> {
        let title = format!(
            "{}  every {}  q quits",
            text::local_time(Timestamp::now(), "%H:%M:%S"),
            brief(self.interval.as_secs().max(1))
        );
        let mut lines = vec![style(title).dim().to_string()];
        let mut remarks = self.remarks();
        if remarks.len() > height / 2 {
            let more = remarks.split_off((height / 2).saturating_sub(1)).len();
            remarks.push(format!("and {} more", count(more, "host")));
        }
        lines.extend(remarks.iter().map(|remark| {
            style(console::truncate_str(remark, width, "…"))
                .yellow()
                .to_string()
        }));
        let room = height.saturating_sub(lines.len());
        let (table, total) = self.table(room);
        let mut rows: Vec<String> = table
            .render(Some(width), Stream::Stdout)
            .lines()
            .map(str::to_owned)
            .collect();
        let starts_row = |line: &&String| !line.starts_with(' ');
        if rows.len() > room || rows.iter().filter(starts_row).count() <= total {
            let end = rows
                .iter()
                .take(room)
                .rposition(|line| starts_row(&line))
                .unwrap_or(0);
            rows.truncate(end);
            let shown = rows.iter().filter(starts_row).count().saturating_sub(1);
            rows.push(format!("and {} more; `ct st` lists all", total - shown));
        }
        lines.extend(rows.into_iter().filter(|_| total > 0));
        lines
    }

    /// In a pipe: one plain snapshot an interval, the first as soon as the quick hosts have answered.
    fn append(&mut self, answers: &Receiver<Answer>) -> Result<(), Error> {
        let (mut since, mut wait) = (Instant::now(), self.interval.min(Duration::from_secs(2)));
        let mut is_first = true;
        loop {
            self.receive(answers)?;
            let has_answered = |panel: &Panel| panel.answered_at.is_some() || panel.error.is_some();
            let is_due = since.elapsed() >= wait && self.panels.iter().any(has_answered);
            if is_due || is_first && self.panels.iter().all(has_answered) {
                view::line(format!("# {:.0}", Timestamp::now()))?;
                self.table(usize::MAX).0.print()?;
                self.remarks()
                    .iter()
                    .try_for_each(|remark| view::line(format!("# {remark}")))?;
                (since, wait, is_first) = (Instant::now(), self.interval, false);
            }
        }
    }
}
