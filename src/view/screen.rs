//! The whole terminal, redrawn in place, and given back as it was.

use std::time::Duration;

use console::Term;

use super::Ui;
use super::keyboard::Keyboard;
use crate::model::error::Result;
use crate::sink::Sink;

/// The alternate screen, no cursor and no line wrap; and back.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[?7h\x1b[?25h\x1b[?1049l";
const TO_TOP_LEFT: &str = "\x1b[H";
const ERASE_REST_OF_LINE: &str = "\x1b[K";
const ERASE_REST_OF_SCREEN: &str = "\x1b[J";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub rows: usize,
    pub columns: usize,
}

pub struct Screen<'a> {
    ui: &'a Ui,
    /// `None` if stdin is not a terminal.
    keyboard: Option<Keyboard>,
    shown_frame: String,
    shown_size: Size,
}

impl<'a> Screen<'a> {
    pub fn enter(ui: &'a Ui) -> Result<Self> {
        let screen = Self {
            ui,
            keyboard: Keyboard::take(),
            shown_frame: String::new(),
            shown_size: Size::default(),
        };
        ui.output(ENTER.as_bytes())?;
        Ok(screen)
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = Term::stdout().size();
        Size {
            rows: rows.into(),
            columns: columns.into(),
        }
    }

    /// What has been typed since the last call.
    pub fn keys(&self) -> Vec<u8> {
        self.keyboard
            .as_ref()
            .map(|keyboard| keyboard.read(Duration::ZERO))
            .unwrap_or_default()
    }

    /// Writes over the last frame with no clearing first, which would flicker.
    pub fn draw(&mut self, lines: &[String]) -> Result<()> {
        let size = self.size();
        let mut frame = TO_TOP_LEFT.to_owned();
        for (row, line) in lines.iter().take(size.rows).enumerate() {
            frame += line;
            // Erasing from the last column would take the character in it.
            if console::measure_text_width(line) < size.columns {
                frame += ERASE_REST_OF_LINE;
            }
            if row + 1 < size.rows {
                frame += "\r\n";
            }
        }
        if lines.len() < size.rows {
            frame += ERASE_REST_OF_SCREEN;
        }
        if frame != self.shown_frame || size != self.shown_size {
            self.ui.output(frame.as_bytes())?;
            self.shown_frame = frame;
            self.shown_size = size;
        }
        Ok(())
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        let _ = self.ui.output(LEAVE.as_bytes());
    }
}
