//! One line of input that starts with a text to edit. dialoguer's own has no key that clears it.

use std::io;

use console::{Key, Term};

use super::text::width;

const CTRL_K: char = '\x0b';
const CTRL_U: char = '\x15';
const CTRL_W: char = '\x17';

/// The text on each side of the cursor.
#[derive(Default)]
struct Line {
    before: String,
    after: String,
}

/// An empty answer is `initial`.
pub fn edit(prompt: &str, initial: &str) -> io::Result<String> {
    let terminal = Term::stderr();
    let mut line = Line {
        before: initial.to_owned(),
        ..Line::default()
    };
    terminal.write_line(prompt)?;
    loop {
        terminal.clear_line()?;
        terminal.write_str(&format!("> {}{}", line.before, line.after))?;
        terminal.move_cursor_left(width(&line.after))?;
        match terminal.read_key()? {
            Key::Enter => break,
            key => line.press(key),
        }
    }
    terminal.write_line("")?;
    let text = line.before + &line.after;
    Ok(if text.trim().is_empty() {
        initial.to_owned()
    } else {
        text
    })
}

impl Line {
    fn press(&mut self, key: Key) {
        match key {
            Key::Backspace => drop(self.before.pop()),
            Key::Del if !self.after.is_empty() => drop(self.after.remove(0)),
            Key::ArrowLeft => self
                .after
                .insert_str(0, &String::from_iter(self.before.pop())),
            Key::ArrowRight if !self.after.is_empty() => self.before.push(self.after.remove(0)),
            Key::Home => self.after.insert_str(0, &std::mem::take(&mut self.before)),
            Key::End => self.before += &std::mem::take(&mut self.after),
            Key::Char(CTRL_U) => self.before.clear(),
            Key::Char(CTRL_K) => self.after.clear(),
            Key::Char(CTRL_W) => {
                let start = self.before.trim_end_matches(['/', ' ']).rfind(['/', ' ']);
                self.before
                    .truncate(start.map_or(0, |position| position + 1));
            }
            Key::Char(character) if !character.is_control() => self.before.push(character),
            _ => {}
        }
    }
}
