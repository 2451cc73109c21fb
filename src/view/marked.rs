//! `ct sh all`: one host's output, a whole line at a time, each marked with the host.

use super::Ui;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::sink::Sink;

pub struct MarkedLines<'a> {
    ui: &'a Ui,
    host: &'a Host,
    /// Stands before what the command wrote to stderr.
    stderr_mark: &'a str,
    unfinished: Vec<u8>,
}

impl<'a> MarkedLines<'a> {
    pub fn new(ui: &'a Ui, host: &'a Host, stderr_mark: &'a str) -> Self {
        Self {
            ui,
            host,
            stderr_mark,
            unfinished: Vec::new(),
        }
    }

    pub fn add(&mut self, data: &[u8]) -> Result<()> {
        for piece in data.split_inclusive(|byte| *byte == b'\n') {
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.print_line()?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.unfinished.is_empty() {
            Ok(())
        } else {
            self.add(b"\n")
        }
    }

    /// A line of stderr may come in the middle of one of stdout.
    fn print_line(&mut self) -> Result<()> {
        let mark = self.stderr_mark.as_bytes();
        if let Some(start) = self
            .unfinished
            .windows(mark.len())
            .position(|window| window == mark)
        {
            let line = self.unfinished.split_off(start);
            self.ui.trace(&format!(
                "{}: {}",
                self.host,
                String::from_utf8_lossy(&line[mark.len()..])
            ));
            return Ok(());
        }
        let line = std::mem::take(&mut self.unfinished);
        self.ui
            .output(&[format!("{}: ", self.host).as_bytes(), &line].concat())
    }
}
