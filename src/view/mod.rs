//! The only code that prints or asks. Data goes to stdout; all else to stderr.

pub mod jobs;
pub mod json;
pub mod progress;
pub mod prompt;
pub mod screen;
pub mod table;
pub mod text;

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use console::style;

use crate::model::error::{Error, ErrorKind};
use table::Stream;

pub fn stdout_is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Whether a remote program should get a terminal.
pub fn is_all_terminal() -> bool {
    can_ask() && stdout_is_terminal()
}

/// Writes to stdout as it is: the caller has cleaned it, or it is a log.
pub fn print(data: impl AsRef<[u8]>) -> Result<(), Error> {
    let mut stdout = io::stdout().lock();
    stdout
        .write_all(data.as_ref())
        .and_then(|()| stdout.flush())
        .map_err(cannot_print)
}

fn cannot_print(error: io::Error) -> Error {
    let kind = if error.kind() == io::ErrorKind::BrokenPipe {
        ErrorKind::ClosedPipe
    } else {
        ErrorKind::Local
    };
    Error::new(kind, format!("cannot write to stdout: {error}"))
}

/// One line of data.
pub fn line(text: impl AsRef<str>) -> Result<(), Error> {
    print(text::cell(text.as_ref()) + "\n")
}

pub fn line_to(stream: Stream, text: impl AsRef<str>) -> Result<(), Error> {
    if stream == Stream::Stdout {
        return line(text);
    }
    tell(&text::cell(text.as_ref()));
    Ok(())
}

/// With stderr gone there is no one to tell, and the work must still be recorded.
fn tell(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

pub fn note(text: impl AsRef<str>) {
    tell(&text::lines(text.as_ref()));
}

pub fn warn(text: impl Into<String>) {
    warn_of(&Error::new(ErrorKind::Local, text));
}

/// Each warning is given once, however often its file is read.
pub fn warn_of(error: &Error) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if !error.is_silent()
        && GIVEN
            .lock()
            .is_ok_and(|mut given| given.insert(error.to_string()))
    {
        tell(&explained(style("warning:").yellow(), error));
    }
}

pub fn error(error: &Error) {
    if !error.is_silent() {
        tell(&explained(style("error:").red(), error));
    }
}

fn explained(label: console::StyledObject<&str>, error: &Error) -> String {
    let message = text::lines(&error.to_string()).replace('\n', "\n    ");
    let hint = error.hint.as_ref().map(|hint| {
        format!(
            "\n  {} {}",
            style("hint:").cyan().for_stderr(),
            text::cell(hint)
        )
    });
    format!(
        "{} {message}{}",
        label.bold().for_stderr(),
        hint.unwrap_or_default()
    )
}
