//! Lines on stderr that change while ct works. Without a terminal they are not drawn.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::text;

pub struct Progress {
    lines: MultiProgress,
}

pub struct Line {
    bar: ProgressBar,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            lines: MultiProgress::new(),
        }
    }

    fn add(&self, label: &str, template: &str, bar: ProgressBar) -> Line {
        let style = ProgressStyle::with_template(template)
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = self
            .lines
            .add(bar.with_style(style).with_prefix(text::cell(label)));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Line { bar }
    }

    pub fn line(&self, label: impl ToString, message: &str) -> Line {
        let bar = ProgressBar::hidden().with_message(text::cell(message));
        self.add(&label.to_string(), "{spinner} {prefix}: {wide_msg}", bar)
    }

    pub fn bytes(&self, label: impl ToString, total: u64) -> Line {
        let bar = ProgressBar::hidden();
        bar.set_length(total);
        self.add(
            &label.to_string(),
            "{prefix}: {bar:20} {bytes}/{total_bytes} {bytes_per_sec} {wide_msg}",
            bar,
        )
    }
}

impl Line {
    pub fn say(&self, message: impl AsRef<str>) {
        self.bar.set_message(text::cell(message.as_ref()));
    }

    /// Like [`Self::say`], and without a terminal each change is a line of its own.
    pub fn announce(&self, message: impl AsRef<str>) {
        if self.bar.is_hidden() && self.bar.message() != text::cell(message.as_ref()) {
            super::note(format!("{}: {}", self.bar.prefix(), message.as_ref()));
        }
        self.say(message);
    }

    pub fn advance(&self, bytes: usize) {
        self.bar.inc(bytes as u64);
    }

    /// A lasting line above the changing ones, also without a terminal.
    pub fn note(&self, text: impl AsRef<str>) {
        self.bar.suspend(|| super::note(text));
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
