//! Shows what the setup command prints, a line at a time and as it comes.

use crate::model::names::Host;
use crate::sink::Sink;
use crate::ssh::frame::Event;

pub struct SetupOutput<'a> {
    host: &'a Host,
    sink: &'a dyn Sink,
    /// `None` outside the command's section.
    unfinished_line: Option<Vec<u8>>,
}

impl<'a> SetupOutput<'a> {
    pub fn new(host: &'a Host, sink: &'a dyn Sink) -> Self {
        Self {
            host,
            sink,
            unfinished_line: None,
        }
    }

    pub fn take(&mut self, event: &Event) {
        match event {
            Event::Open { name: "setup", .. } => {
                self.sink.note(&format!("{}: running setup", self.host));
                self.unfinished_line = Some(Vec::new());
            }
            Event::Data(data) => self.show_whole_lines(data),
            Event::Close { .. } => {
                self.show_whole_lines(b"\n");
                self.unfinished_line = None;
            }
            Event::Open { .. } | Event::End => {}
        }
    }

    fn show_whole_lines(&mut self, data: &[u8]) {
        let Some(bytes) = &mut self.unfinished_line else {
            return;
        };
        bytes.extend_from_slice(data);
        let end = bytes
            .iter()
            .rposition(|byte| b"\r\n".contains(byte))
            .map_or(0, |last| last + 1);
        let whole: Vec<_> = bytes.drain(..end).collect();
        for line in String::from_utf8_lossy(&whole)
            .split(['\r', '\n'])
            .filter(|line| !line.is_empty())
        {
            self.sink.trace(&format!(
                "{} | {}",
                self.host,
                console::strip_ansi_codes(line)
            ));
        }
    }
}
