//! The only code that prints or asks. Data goes to stdout; all else to stderr.

pub mod board;
pub mod check;
pub mod checklist;
pub mod clones;
pub mod comparison;
pub mod files;
pub mod folding;
pub mod free;
pub mod hints;
pub mod jobs;
pub mod json;
pub mod keyboard;
pub mod left_alone;
mod line_editor;
pub mod live;
pub mod log;
pub mod marked;
pub mod plan;
pub mod plot;
mod progress;
pub mod prompt;
pub mod results;
pub mod runs;
pub mod screen;
pub mod sent;
pub mod show;
pub mod split;
pub mod table;
pub mod targets;
pub mod text;
mod wrap;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use self::hints::HintFlags;
use console::{StyledObject, Term, style};
use indicatif::MultiProgress;
use itertools::Itertools;
use serde::Serialize;

use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::sink::{Progress, Sink};
use crate::ssh::Terminal;
use table::Table;

/// What a command has to say: one value, which is serialized for `--json` and printed for people.
pub trait Report: Serialize {
    fn print(&self, ui: &Ui) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// The user's terminal, or the pipes that stand in for it.
#[derive(Default)]
pub struct Ui {
    hint_flags: HintFlags,
    progress_lines: MultiProgress,
    given_warnings: Mutex<BTreeSet<String>>,
    given_errors: Mutex<BTreeSet<String>>,
    has_printed_json: AtomicBool,
    has_asked: AtomicBool,
    /// Under `CT_SSH=echo`, stdout has the commands, and what follows from their answers is only assumed.
    has_shown_commands: AtomicBool,
    /// When a question was answered by a letter, after which many people press Enter.
    answered_by_letter: Mutex<Option<Instant>>,
}

impl Stream {
    fn is_terminal(self) -> bool {
        self.columns().is_some()
    }

    /// `None` in a pipe.
    fn columns(self) -> Option<usize> {
        let terminal = match self {
            Self::Stdout => Term::stdout(),
            Self::Stderr => Term::stderr(),
        };
        let (_, columns) = terminal.size();
        terminal.is_term().then_some(columns.into())
    }
}

impl Ui {
    pub fn new(hint_flags: HintFlags) -> Self {
        Self {
            hint_flags,
            ..Self::default()
        }
    }

    pub fn stdout_is_terminal(&self) -> bool {
        io::stdout().is_terminal()
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    pub fn terminal(&self) -> Terminal {
        if !self.can_ask() {
            Terminal::None
        } else if self.stdout_is_terminal() {
            Terminal::Whole
        } else {
            Terminal::ForQuestions
        }
    }

    /// One line of data.
    pub fn line(&self, text: &str) -> Result<()> {
        self.line_to(Stream::Stdout, text)
    }

    /// With no other thread's between them.
    pub fn lines(&self, lines: &[String]) -> Result<()> {
        self.progress_lines
            .suspend(|| self.output(as_text(lines).as_bytes()))
    }

    pub fn line_to(&self, stream: Stream, text: &str) -> Result<()> {
        self.write(stream, &format!("{}\n", text::cell(text)))
    }

    pub fn table(&self, table: &Table) -> Result<()> {
        self.table_to(Stream::Stdout, table)
    }

    /// Prints nothing for a table with no rows.
    pub fn table_to(&self, stream: Stream, table: &Table) -> Result<()> {
        if table.is_empty() {
            return Ok(());
        }
        self.write(stream, &table.render(stream.columns(), stream))
    }

    /// A table for stderr of what the hosts have said.
    pub fn report_table(&self, table: &Table) {
        if self.has_results() {
            let _ = self.table_to(Stream::Stderr, table);
        }
    }

    fn has_results(&self) -> bool {
        !self.has_shown_commands.load(Ordering::SeqCst)
    }

    /// Each error is given once.
    pub fn error(&self, error: &Error) {
        if is_new(&self.given_errors, error) {
            self.tell(&explained(style("error:").red(), error, &self.hint_flags));
        }
    }

    /// Errors usually come last, but the user's answer may hang on these.
    pub fn errors_before_question(&self, errors: &[Error]) {
        if !self.can_ask() {
            return;
        }
        for error in errors {
            self.error(error);
        }
    }

    /// A note that something has worked. A terminal gets a tick before it.
    pub fn done(&self, text: &str) {
        if !io::stderr().is_terminal() || !self.has_results() {
            return self.report(text);
        }
        let line = format!("{} {}", style("✓").green().for_stderr(), text::cell(text));
        self.tell(&wrapped(&line, "  "));
    }

    /// What a person might type next. A script is spared it.
    pub fn next_step(&self, text: &str) {
        if io::stderr().is_terminal() && self.has_results() {
            let line = format!(
                "{} {}",
                style("next:").cyan().for_stderr(),
                text::cell(text)
            );
            self.tell(&wrapped(&line, "  "));
        }
    }

    pub fn warn_of_all(&self, warnings: &[Error]) {
        for warning in warnings {
            self.warn(warning);
        }
    }

    fn write(&self, stream: Stream, text: &str) -> Result<()> {
        match stream {
            Stream::Stdout => self.output(text.as_bytes())?,
            Stream::Stderr => self.tell(text.trim_end_matches('\n')),
        }
        Ok(())
    }

    /// With stderr gone there is no one to tell, and the work must still be recorded.
    fn tell(&self, text: &str) {
        let line = format!("{text}\n");
        let _ = self
            .progress_lines
            .suspend(|| io::stderr().write_all(line.as_bytes()));
    }
}

impl Sink for Ui {
    fn note(&self, text: &str) {
        self.tell(&wrapped(&text::lines(text), "  "));
    }

    fn report(&self, text: &str) {
        if self.has_results() {
            self.note(text);
        }
    }

    fn show_commands(&self, lines: &[String]) -> Result<()> {
        self.has_shown_commands.store(true, Ordering::SeqCst);
        self.progress_lines
            .suspend(|| write_stdout(as_text(lines).as_bytes()))
    }

    fn bell(&self) {
        if io::stderr().is_terminal() {
            let _ = io::stderr().write_all(b"\x07");
        } else if self.stdout_is_terminal() {
            let _ = self.output(b"\x07");
        }
    }

    fn has_asked(&self) -> bool {
        self.has_asked.load(Ordering::SeqCst)
    }

    fn trace(&self, text: &str) {
        self.tell(&text::lines(text));
    }

    /// Each warning is given once, however often its file is read.
    fn warn(&self, warning: &Error) {
        if is_new(&self.given_warnings, warning) && warning.kind != ErrorKind::NothingToAdd {
            self.tell(&explained(
                style("warning:").yellow(),
                warning,
                &self.hint_flags,
            ));
        }
    }

    fn output(&self, data: &[u8]) -> Result<()> {
        if !self.has_results() {
            return Ok(());
        }
        write_stdout(data)
    }

    fn progress(&self, host: &Host, message: &str) -> Box<dyn Progress> {
        Box::new(progress::Line::spinner(&self.progress_lines, host, message))
    }

    fn transfer_progress(&self, host: &Host, total_bytes: u64) -> Box<dyn Progress> {
        Box::new(progress::Line::bar(&self.progress_lines, host, total_bytes))
    }
}

fn as_text(lines: &[String]) -> String {
    lines.iter().map(|line| text::cell(line) + "\n").collect()
}

fn write_stdout(data: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(data).map_err(cannot_print)?;
    stdout.flush().map_err(cannot_print)
}

fn cannot_print(error: io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::BrokenPipe => ErrorKind::NothingToAdd,
        _ => ErrorKind::Local,
    };
    Error::new(kind, format!("cannot write to stdout: {error}"))
}

fn explained(label: StyledObject<&str>, error: &Error, flags: &HintFlags) -> String {
    let message = text::lines(&error.to_string()).replace('\n', "\n    ");
    let mut text = format!("{} {message}", label.bold().for_stderr());
    if let Some(hint) = &error.hint {
        text += &format!(
            "\n  {} {}",
            style("hint:").cyan().for_stderr(),
            text::cell(&flags.add_to(hint))
        );
    }
    wrapped(&text, "    ")
}

/// For stderr. In a pipe, each message stays one line.
fn wrapped(text: &str, indent: &str) -> String {
    match Stream::Stderr.columns() {
        Some(columns) => text
            .lines()
            .map(|line| wrap::wrap(line, columns, indent))
            .join("\n"),
        None => text.to_owned(),
    }
}

fn is_new(given: &Mutex<BTreeSet<String>>, error: &Error) -> bool {
    match given.lock() {
        Ok(mut given) => given.insert(error.to_string()),
        Err(_) => true,
    }
}
