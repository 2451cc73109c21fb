//! Writes logs to stdout, with a heading where the output turns from one to another.

use super::{Ui, text};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::monitor::follow::LogOutput;
use crate::monitor::logs::{Log, LogKind, LogName};
use crate::sink::Sink;

pub struct LogPrinter<'a> {
    ui: &'a Ui,
    host: &'a Host,
    current: Option<LogName>,
    is_mid_line: bool,
    last_note: String,
}

impl<'a> LogPrinter<'a> {
    pub fn new(ui: &'a Ui, host: &'a Host) -> Self {
        Self {
            ui,
            host,
            current: None,
            is_mid_line: false,
            last_note: String::new(),
        }
    }

    fn print_heading(&self, log: &Log) -> Result<()> {
        let kind = match log.name.kind {
            LogKind::Stdout => "stdout",
            LogKind::Stderr => "stderr",
        };
        let gap = if self.is_mid_line { "\n" } else { "" };
        let heading = format!(
            "{gap}==> {}:{} {kind}: {} <==\n",
            self.host,
            log.name.job,
            text::cell(&log.path())
        );
        self.ui.output(heading.as_bytes())
    }
}

impl LogOutput for LogPrinter<'_> {
    fn bytes(&mut self, log: &Log, data: &[u8], needs_heading: bool) -> Result<()> {
        if needs_heading && self.current.as_ref() != Some(&log.name) {
            self.print_heading(log)?;
        }
        self.current = Some(log.name.clone());
        self.is_mid_line = !data.ends_with(b"\n");
        self.ui.output(data)
    }

    fn note(&mut self, text: &str) {
        if text == self.last_note {
            return;
        }
        self.last_note = text.to_owned();
        // On a terminal, a note must not land in the middle of a progress bar.
        if self.is_mid_line && self.ui.stdout_is_terminal() {
            self.ui.note("");
            self.is_mid_line = false;
        }
        self.ui.note(text);
    }
}
