//! The whole terminal, redrawn in place, and given back as it was.

use std::io::{self, Read};

use console::Term;
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use crate::model::error::Error;

/// The alternate screen, no cursor and no line wrap; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";

pub struct Screen {
    saved_modes: Option<Termios>,
    shown: (String, (usize, usize)),
}

impl Screen {
    pub fn enter() -> Result<Self, Error> {
        let saved_modes = tcgetattr(io::stdin()).ok();
        if let Some(mut modes) = saved_modes.clone() {
            modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            // A read then returns at once, with or without a key.
            modes.special_codes[SpecialCodeIndex::VMIN] = 0;
            modes.special_codes[SpecialCodeIndex::VTIME] = 0;
            // Ctrl-Z would leave the shell on this screen.
            modes.special_codes[SpecialCodeIndex::VSUSP] =
                if cfg!(target_os = "linux") { 0 } else { 0xff };
            let _ = tcsetattr(io::stdin(), OptionalActions::Now, &modes);
        }
        let screen = Self {
            saved_modes,
            shown: Default::default(),
        };
        super::print(ENTER).map(|()| screen)
    }

    /// Rows and columns.
    pub fn size(&self) -> (usize, usize) {
        let (rows, columns) = Term::stdout().size();
        (rows.into(), columns.into())
    }

    pub fn was_q_pressed(&self) -> bool {
        let mut keys = [0; 64];
        self.saved_modes.is_some()
            && io::stdin()
                .read(&mut keys)
                .is_ok_and(|count| keys[..count].contains(&b'q'))
    }

    /// Writes over the last frame with no clearing first, which would flicker.
    pub fn draw(&mut self, lines: &[String]) -> Result<(), Error> {
        let size = self.size();
        let lines = lines.iter().take(size.0).map(|line| {
            // Erasing from the last column would take the character in it.
            format!(
                "{line}{}",
                if console::measure_text_width(line) < size.1 {
                    "\x1b[K"
                } else {
                    ""
                }
            )
        });
        let lines: Vec<_> = lines.collect();
        let rest = if lines.len() < size.0 {
            "\r\n\x1b[J"
        } else {
            ""
        };
        let frame = (format!("\x1b[H{}{rest}", lines.join("\r\n")), size);
        if frame != self.shown {
            super::print(&frame.0)?;
            self.shown = frame;
        }
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = super::print(LEAVE);
        if let Some(modes) = &self.saved_modes {
            let _ = tcsetattr(io::stdin(), OptionalActions::Flush, modes);
        }
    }
}
