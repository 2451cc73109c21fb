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
    /// Then a cluster's only log needs a heading too.
    has_several_groups: bool,
    current: Option<LogName>,
    is_mid_line: bool,
    last_note: String,
}

impl<'a> LogPrinter<'a> {
    pub fn new(ui: &'a Ui, host: &'a Host, groups: usize) -> Self {
        Self {
            ui,
            host,
            has_several_groups: groups > 1,
            current: None,
            is_mid_line: false,
            last_note: String::new(),
        }
    }

    pub fn turn_to(&mut self, host: &'a Host) {
        self.host = host;
        self.current = None;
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
        let needs_heading = needs_heading || self.has_several_groups;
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
