//! Lines on stderr that change while ct works. Without a terminal they are not drawn.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::text;
use crate::model::names::Host;
use crate::sink::Progress;

pub struct Line {
    bar: ProgressBar,
    lines: MultiProgress,
}

impl Line {
    pub fn spinner(lines: &MultiProgress, host: &Host, message: &str) -> Self {
        let bar = ProgressBar::hidden().with_message(text::cell(message));
        Self::add(lines, bar, host, "{spinner} {prefix}: {wide_msg}")
    }

    pub fn bar(lines: &MultiProgress, host: &Host, total_bytes: u64) -> Self {
        let bar = ProgressBar::hidden();
        bar.set_length(total_bytes);
        Self::add(
            lines,
            bar,
            host,
            "{prefix}: {bar:20} {bytes}/{total_bytes} {bytes_per_sec} {wide_msg}",
        )
    }

    fn add(lines: &MultiProgress, bar: ProgressBar, host: &Host, template: &str) -> Self {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = lines.add(bar.with_style(style).with_prefix(host.to_string()));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self {
            bar,
            lines: lines.clone(),
        }
    }
}

impl Progress for Line {
    fn say(&self, message: &str) {
        self.bar.set_message(text::cell(message));
    }

    fn announce(&self, message: &str) {
        let message = text::cell(message);
        if self.bar.is_hidden() && self.bar.message() != message {
            let line = format!("{}: {message}\n", self.bar.prefix());
            let _ = io::stderr().write_all(line.as_bytes());
        }
        self.bar.set_message(message);
    }

    fn advance(&self, bytes: usize) {
        self.bar.inc(bytes as u64);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.lines.remove(&self.bar);
    }
}
