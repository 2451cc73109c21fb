//! The last lines of a log, with nothing in them that a terminal would obey.

use std::collections::VecDeque;

use crate::view::text;

const MOST_LINES: usize = 10_000;
const LONGEST_LINE: usize = 8 << 10;

#[derive(Default)]
pub struct Scrollback {
    lines: VecDeque<String>,
    unfinished: Vec<u8>,
    /// What comes next replaces the line, as a progress bar does, unless it ends the line.
    is_after_return: bool,
}

impl Scrollback {
    /// Returns how many lines that finished.
    pub fn add(&mut self, data: &[u8]) -> usize {
        let mut finished = 0;
        for &byte in data {
            match byte {
                b'\n' => {
                    self.finish_line();
                    finished += 1;
                }
                b'\r' => {}
                _ if self.is_after_return => self.unfinished = vec![byte],
                _ if self.unfinished.len() < LONGEST_LINE => self.unfinished.push(byte),
                _ => {}
            }
            self.is_after_return = byte == b'\r';
        }
        finished
    }

    pub fn len(&self) -> usize {
        self.lines.len() + usize::from(!self.unfinished.is_empty())
    }

    pub fn newest_first(&self) -> impl Iterator<Item = String> {
        let unfinished = (!self.unfinished.is_empty()).then(|| harmless(&self.unfinished));
        unfinished
            .into_iter()
            .chain(self.lines.iter().rev().cloned())
    }

    fn finish_line(&mut self) {
        self.lines
            .push_back(harmless(&std::mem::take(&mut self.unfinished)));
        if self.lines.len() > MOST_LINES {
            self.lines.pop_front();
        }
    }
}

fn harmless(line: &[u8]) -> String {
    text::cell(&console::strip_ansi_codes(&String::from_utf8_lossy(line)).replace('\t', "    "))
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_bar_is_one_line_and_no_code_gets_through_however_the_bytes_are_split() {
        let log = "a\r\n10%\r20%\r\n\x1b[2J\x1b[31mred\x07\n学\r1\r2\r";
        for size in 1..5 {
            let mut scrollback = Scrollback::default();
            for piece in log.as_bytes().chunks(size) {
                scrollback.add(piece);
            }
            assert_eq!(scrollback.newest_first().join("|"), "2|red?|20%|a");
        }
    }
}
