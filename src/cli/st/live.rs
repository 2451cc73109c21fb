//! Runs the live screen. All that may wait for a host goes to another thread, so keys answer at once.

use std::sync::mpsc::{Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::own_command::OwnCommand;
use super::pane::PaneReader;
use super::watch::News;
use crate::interrupt;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::words::{some_of, texts};
use crate::monitor::{HostJobs, Tracking};
use crate::view::Ui;
use crate::view::board::Board;
use crate::view::live::{Action, LiveView};
use crate::view::screen::Screen;

/// A flood of log lines must leave time for the keys.
const TIME_FOR_NEWS: Duration = Duration::from_millis(10);
const TIME_FOR_A_KEY: Duration = Duration::from_millis(20);

pub struct Controller<'scope, 'env> {
    ui: &'env Ui,
    tracking: &'env Tracking<'env>,
    threads: &'scope Scope<'scope, 'env>,
    hosts: &'env [Host],
    sender: Sender<News>,
    view: LiveView,
    pane: PaneReader,
    has_asked_for_ended: bool,
}

impl<'scope, 'env> Controller<'scope, 'env> {
    pub fn new(
        ui: &'env Ui,
        tracking: &'env Tracking<'env>,
        threads: &'scope Scope<'scope, 'env>,
        hosts: &'env [Host],
        board: Board,
        sender: Sender<News>,
    ) -> Self {
        Self {
            ui,
            tracking,
            threads,
            hosts,
            sender,
            view: LiveView::new(board),
            pane: PaneReader::default(),
            has_asked_for_ended: false,
        }
    }

    pub fn run(mut self, news: &Receiver<News>, shows_ended: bool) -> Result<()> {
        if shows_ended {
            self.view.board.shows_ended = true;
            self.load_ended();
        }
        let ended = self.until_quit(news);
        ended.and(self.view.print_last_table(self.ui))
    }

    fn until_quit(&mut self, news: &Receiver<News>) -> Result<()> {
        let mut screen = Screen::new(self.ui);
        let mut drawn = None;
        let mut has_changed = true;
        loop {
            interrupt::check()?;
            has_changed |= self.take_news(news);
            if let Some(reading) = self.pane.follow(&mut self.view) {
                let (tracking, sender) = (self.tracking, self.sender.clone());
                self.threads.spawn(move || reading.run(tracking, &sender));
            }
            let now = Some((screen.area(), Timestamp::now().as_second()));
            if has_changed || now != drawn {
                screen.draw(self.view.draw(screen.area()))?;
                drawn = now;
            }
            let key = screen.key(TIME_FOR_A_KEY);
            has_changed = key.is_some();
            match key.and_then(|key| self.view.press(key)) {
                Some(Action::Quit) => return Ok(()),
                Some(Action::Cancel(jobs)) => self.cancel(&jobs),
                Some(Action::Rerun(jobs)) => self.rerun(&mut screen, &jobs),
                Some(Action::Shell(job)) => self.open_shell(&mut screen, &job),
                Some(Action::LoadEnded) => self.load_ended(),
                None => {}
            }
        }
    }

    /// Returns whether there was any.
    fn take_news(&mut self, news: &Receiver<News>) -> bool {
        let started = Instant::now();
        let mut has_news = false;
        let mut has_new_jobs = false;
        while started.elapsed() < TIME_FOR_NEWS
            && let Ok(piece) = news.try_recv()
        {
            has_news = true;
            has_new_jobs |= matches!(piece, News::HostStatus(..) | News::Ended(..));
            self.take(piece);
        }
        if has_new_jobs {
            self.view.refresh();
        }
        has_news
    }

    fn take(&mut self, news: News) {
        match news {
            News::HostStatus(status, labels) => {
                self.view.board.take(*status);
                self.view.board.labels.extend(labels);
            }
            News::Ended(jobs, labels) => {
                self.view.board.take_ended(jobs);
                self.view.board.labels.extend(labels);
            }
            News::PaneBytes(source, data) if self.pane.is_current(source) => {
                self.view.add_to_pane(&data)
            }
            News::PaneNote(source, note) if self.pane.is_current(source) => {
                self.view.set_pane_note(note)
            }
            News::PaneBytes(..) | News::PaneNote(..) => {}
            News::CommandEnded {
                words,
                has_succeeded,
            } => self.view.report(&words, has_succeeded),
        }
    }

    /// It runs to its end even if the user leaves the screen.
    fn cancel(&mut self, jobs: &[JobRef]) {
        self.view.say(&format!("cancelling {}", some_of(jobs)));
        let command = OwnCommand::new(
            self.tracking.workspace,
            &[texts(["kill", "-y"]), texts(jobs)].concat(),
        );
        let sender = self.sender.clone();
        self.threads
            .spawn(move || drop(sender.send(command.run_to_end())));
    }

    /// On the terminal, so that the user sees its plan and its warnings, and answers its own question.
    fn rerun(&mut self, screen: &mut Screen, jobs: &[JobRef]) {
        screen.leave();
        let words = [vec!["rerun".to_owned()], texts(jobs)].concat();
        if !OwnCommand::new(self.tracking.workspace, &words).run_on_terminal() {
            self.view
                .say("the rerun has failed; its words are on the screen that q goes back to");
        }
    }

    fn open_shell(&mut self, screen: &mut Screen, job: &JobRef) {
        screen.leave();
        self.ui
            .next_step(&format!("a shell in {job}; `exit` comes back"));
        if !OwnCommand::new(self.tracking.workspace, &["sh".to_owned(), job.to_string()])
            .run_on_terminal()
        {
            self.view.say(&format!(
                "the shell in {job} ended with an error; `ct sh {job}` shows it"
            ));
        }
    }

    /// Jobs that end later stay in view anyway, so once is enough.
    fn load_ended(&mut self) {
        if std::mem::replace(&mut self.has_asked_for_ended, true) {
            return;
        }
        for host in self.hosts {
            let (ui, tracking, sender) = (self.ui, self.tracking, self.sender.clone());
            self.threads.spawn(move || {
                let news =
                    ended_jobs(ui, tracking, host).unwrap_or_else(|error| News::CommandEnded {
                        words: format!("ended jobs are not listed: {error}"),
                        has_succeeded: false,
                    });
                let _ = sender.send(news);
            });
        }
    }
}

fn ended_jobs(ui: &Ui, tracking: &Tracking, host: &Host) -> Result<News> {
    let numbers = super::newest_jobs(ui, &super::project_history(tracking.workspace)?, host)?;
    let jobs = tracking.tracker(host).with_ended(&numbers)?;
    let labels = tracking.history.labels(&jobs)?;
    Ok(News::Ended(
        HostJobs {
            host: host.clone(),
            jobs,
        },
        labels,
    ))
}
