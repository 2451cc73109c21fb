//! Keys as they are pressed, with no echo and no waiting for Enter.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

pub use crossterm::event::KeyCode as Key;
use crossterm::event::{self, Event, KeyModifiers};
use crossterm::terminal::{disable_raw_mode, enable_raw_mode};

use crate::interrupt;

/// Gives the terminal its modes back when it is dropped.
pub struct Keyboard(());

impl Keyboard {
    /// `None` if stdin is not a terminal.
    pub fn take() -> Option<Self> {
        if !io::stdin().is_terminal() {
            return None;
        }
        enable_raw_mode().ok()?;
        Some(Self(()))
    }

    /// The first key that is pressed within `patience`. A paste presses none.
    pub fn read(&self, patience: Duration) -> Option<Key> {
        let Ok(has_event) = event::poll(patience) else {
            // A terminal that has closed fails at once.
            std::thread::sleep(patience);
            return None;
        };
        if !has_event {
            return None;
        }
        let Ok(Event::Key(pressed)) = event::read() else {
            return None;
        };
        match (pressed.modifiers, pressed.code) {
            (KeyModifiers::NONE | KeyModifiers::SHIFT, key) => Some(key),
            (KeyModifiers::CONTROL, Key::Char('j')) => Some(Key::Enter),
            (KeyModifiers::CONTROL, Key::Char('h')) => Some(Key::Backspace),
            (KeyModifiers::CONTROL, Key::Char('c')) => {
                interrupt::request();
                None
            }
            _ => None,
        }
    }

    /// Drops what is typed up to the first Enter, or until `deadline`.
    pub fn drop_line(&self, deadline: Instant) {
        // What is there already is dropped even after the deadline.
        let least = Duration::from_millis(1);
        loop {
            let patience = deadline.saturating_duration_since(Instant::now());
            if matches!(self.read(patience.max(least)), None | Some(Key::Enter)) {
                return;
            }
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = disable_raw_mode();
    }
}
