//! A log that falls silent is a sign that its job may have ended, and costs the controller nothing.

use std::time::{Duration, Instant};

/// A job that has printed its last line needs a moment to end.
const MARGIN: Duration = Duration::from_millis(750);
const LONGEST_USUAL_GAP: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Silence {
    /// `None` once a look has followed the silence after it.
    last_output: Option<Instant>,
    longest_gap: Duration,
}

impl Silence {
    pub fn note_output(&mut self, now: Instant) {
        let gap = self
            .last_output
            .map_or(LONGEST_USUAL_GAP / 2, |last| now - last);
        self.longest_gap = self.longest_gap.max(gap).min(LONGEST_USUAL_GAP);
        self.last_output = Some(now);
    }

    /// Whether the log has been silent for longer than it is between two lines.
    pub fn is_unusual(&self, now: Instant) -> bool {
        self.last_output
            .is_some_and(|last| now - last > self.longest_gap + MARGIN)
    }

    /// One silence is worth one look.
    pub fn note_look(&mut self) {
        self.last_output = None;
    }
}
