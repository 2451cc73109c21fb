//! The screen of `ct st -w`: what it shows, and what each key does to that. It reaches no host
//! itself, and says what it wants done as [`Action`]s.

mod draw;
mod list;
mod scrollback;

use self::list::List;
use self::scrollback::Scrollback;
use super::Ui;
use super::board::Board;
use super::jobs::Users;
use super::keyboard::Key;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::slurm::job::Job;
use crate::model::track::describe::tally;
use crate::model::words::count;
use crate::monitor::Pace;
use crate::monitor::logs::Streams;

pub enum Action {
    Quit,
    Cancel(Vec<JobRef>),
    Rerun(Vec<JobRef>),
    Shell(JobRef),
    LoadEnded,
}

/// What the pane needs from a host.
#[derive(Clone, PartialEq)]
pub enum PaneSource {
    Log {
        host: Host,
        job: Box<Job>,
        streams: Streams,
    },
    Details {
        job: JobRef,
        state: String,
    },
    Plot(JobRef),
}

#[derive(Clone, Copy, PartialEq)]
enum Pane {
    Closed,
    Log,
    Details,
    Plot,
    Help,
    /// What a cancel had to say.
    Report,
}

enum Mode {
    Browsing,
    Filtering,
    /// The jobs were fixed when the question was asked, whatever the list does meanwhile.
    Asking {
        question: String,
        action: Action,
    },
}

pub struct LiveView {
    pub board: Board,
    list: List,
    mode: Mode,
    pane: Pane,
    streams: Streams,
    text: Scrollback,
    report: String,
    /// Shown in the place of a log that has no lines.
    pane_note: String,
    /// How many lines the pane is scrolled from where it starts: a log's end, or any other text's top.
    scrolled: usize,
    /// Takes the place of the keys until the next one.
    message: String,
    first_in_view: usize,
    rows_in_view: usize,
    pane_rows: usize,
}

impl LiveView {
    pub fn new(board: Board) -> Self {
        Self {
            board,
            list: List::default(),
            mode: Mode::Browsing,
            pane: Pane::Closed,
            streams: Streams::Out,
            text: Scrollback::default(),
            report: String::new(),
            pane_note: String::new(),
            scrolled: 0,
            message: String::new(),
            first_in_view: 0,
            rows_in_view: 1,
            pane_rows: 1,
        }
    }

    /// After the board has changed.
    pub fn refresh(&mut self) {
        self.list.rebuild(&self.board);
    }

    pub fn press(&mut self, key: Key) -> Option<Action> {
        if let Pace::Attended(attention) = &self.board.pace {
            attention.renew();
        }
        self.message.clear();
        match std::mem::replace(&mut self.mode, Mode::Browsing) {
            Mode::Browsing => return self.browse(key),
            Mode::Filtering => self.edit_filter(key),
            Mode::Asking { action, .. } if matches!(key, Key::Char('y' | 'Y')) => {
                return Some(action);
            }
            Mode::Asking { .. }
                if matches!(key, Key::Char('n' | 'N' | 'q') | Key::Esc | Key::Enter) => {}
            asking => self.mode = asking,
        }
        None
    }

    /// It changes when the pane must be read anew, and not with a job's clock.
    pub fn pane_source(&self) -> Option<PaneSource> {
        let (host, job) = self.list.chosen_job()?;
        match self.pane {
            Pane::Log if job.may_have_written() => {
                let job = Job {
                    elapsed_seconds: None,
                    started_at: None,
                    ended_at: None,
                    reason: None,
                    silent_seconds: None,
                    ..job.clone()
                };
                Some(PaneSource::Log {
                    host: host.clone(),
                    job: Box::new(job),
                    streams: self.streams,
                })
            }
            Pane::Details => Some(PaneSource::Details {
                job: JobRef::new(host, &job.id),
                state: job.state.to_string(),
            }),
            Pane::Plot => Some(PaneSource::Plot(JobRef::new(host, &job.id))),
            _ => None,
        }
    }

    pub fn clear_pane(&mut self) {
        self.text = Scrollback::default();
        self.pane_note = "reading".to_owned();
        self.scrolled = 0;
    }

    /// A log that is scrolled back stays where it is.
    pub fn add_to_pane(&mut self, data: &[u8]) {
        let lines = self.text.add(data);
        if self.pane == Pane::Log && self.scrolled > 0 {
            self.scrolled += lines;
        }
    }

    pub fn set_pane_note(&mut self, note: String) {
        self.pane_note = note;
    }

    pub fn say(&mut self, message: &str) {
        self.message = message.to_owned();
    }

    /// A command's words, which get the pane if one line will not do.
    pub fn report(&mut self, words: &str, has_succeeded: bool) {
        if has_succeeded {
            return self.say(words.lines().last().unwrap_or("done"));
        }
        self.message.clear();
        self.report = words.to_owned();
        self.pane = Pane::Report;
        self.scrolled = 0;
    }

    /// What stays on the terminal.
    pub fn print_last_table(&self, ui: &Ui) -> Result<()> {
        ui.table(&self.list.table(&self.board, 0..self.list.entries.len()))?;
        for remark in self.board.remarks() {
            ui.line(&remark)?;
        }
        Ok(())
    }

    fn browse(&mut self, key: Key) -> Option<Action> {
        let page = self.rows_in_view as isize;
        match key {
            Key::Char('q') => return Some(Action::Quit),
            Key::Char('j') | Key::Down => self.list.choose(1),
            Key::Char('k') | Key::Up => self.list.choose(-1),
            Key::PageDown => self.list.choose(page),
            Key::PageUp => self.list.choose(-page),
            Key::Char('g') | Key::Home => self.list.choose(isize::MIN),
            Key::Char('G') | Key::End => self.list.choose(isize::MAX),
            Key::Char(' ') => self.list.toggle_fold(&self.board),
            Key::Enter if self.pane == Pane::Report => self.toggle(Pane::Report),
            Key::Enter => self.toggle(Pane::Log),
            Key::Char('i') => self.toggle(Pane::Details),
            Key::Char('p') => self.toggle(Pane::Plot),
            Key::Char('?') => self.toggle(Pane::Help),
            Key::Char('e') | Key::Tab => {
                self.streams = if self.streams == Streams::Out {
                    Streams::Err
                } else {
                    Streams::Out
                }
            }
            Key::Char('u') => self.scroll(Scroll::Up),
            Key::Char('d') => self.scroll(Scroll::Down),
            Key::Char('x') => self.ask_to_cancel(),
            Key::Char('r') => {
                return self
                    .list
                    .chosen()
                    .map(|entry| Action::Rerun(entry.references()));
            }
            Key::Char('s') => return self.shell(),
            Key::Char('a') => return self.toggle_ended(),
            Key::Char('/') => self.mode = Mode::Filtering,
            Key::Esc if self.pane != Pane::Closed => self.pane = Pane::Closed,
            Key::Esc => self.edit_filter(key),
            _ => {}
        }
        None
    }

    fn edit_filter(&mut self, key: Key) {
        match key {
            Key::Char(character) if !character.is_control() => self.list.filter.push(character),
            Key::Backspace => drop(self.list.filter.pop()),
            Key::Esc => self.list.filter.clear(),
            _ => {}
        }
        if !matches!(key, Key::Enter | Key::Esc) {
            self.mode = Mode::Filtering;
        }
        self.refresh();
    }

    fn toggle(&mut self, pane: Pane) {
        self.pane = if self.pane == pane {
            Pane::Closed
        } else {
            pane
        };
        self.scrolled = 0;
        // The job in the pane must stay when another host's rows come.
        self.list.choose(0);
    }

    fn scroll(&mut self, direction: Scroll) {
        let lines = self.pane_rows.div_ceil(2);
        if (direction == Scroll::Up) == (self.pane == Pane::Log) {
            self.scrolled += lines;
        } else {
            self.scrolled = self.scrolled.saturating_sub(lines);
        }
    }

    fn ask_to_cancel(&mut self) {
        let Some(entry) = self.list.chosen() else {
            return;
        };
        let question = match &entry.jobs[..] {
            [(host, job)] => format!("Cancel {host}:{} ({}, {})?", job.id, job.state, job.name),
            many => {
                let jobs: Vec<_> = many.iter().map(|(_, job)| job.clone()).collect();
                format!(
                    "Cancel {} ({})?",
                    count(jobs.iter().map(|job| job.id.count()).sum(), "job"),
                    tally(&jobs)
                )
            }
        };
        self.mode = Mode::Asking {
            question,
            action: Action::Cancel(entry.references()),
        };
    }

    fn shell(&mut self) -> Option<Action> {
        let (host, job) = self.list.chosen_job()?;
        let reference = JobRef::new(host, &job.id);
        if job.state.is_running() {
            return Some(Action::Shell(reference));
        }
        self.say(&format!("{reference} is not running, so it has no shell"));
        None
    }

    fn toggle_ended(&mut self) -> Option<Action> {
        if self.board.users == Users::All {
            self.say("only your own ended jobs can be listed: `ct st -w`");
            return None;
        }
        self.board.shows_ended = !self.board.shows_ended;
        self.refresh();
        self.board.shows_ended.then_some(Action::LoadEnded)
    }
}

#[derive(PartialEq)]
enum Scroll {
    Up,
    Down,
}
