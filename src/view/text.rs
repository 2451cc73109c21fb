//! Makes text from a cluster or a commit safe to show, and short enough.

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// One line with nothing in it that a terminal would obey.
pub fn cell(text: &str) -> String {
    if !text.contains(drives_terminal) {
        return text.to_owned();
    }
    text.chars().map(harmless).collect()
}

pub fn lines(text: &str) -> String {
    text.lines().map(cell).join("\n")
}

/// Control characters, and those that reorder or break a line.
fn drives_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn harmless(character: char) -> char {
    if !drives_terminal(character) {
        character
    } else if character.is_whitespace() {
        ' '
    } else {
        '?'
    }
}

/// In a terminal's columns.
pub fn width(text: &str) -> usize {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        text.len()
    } else {
        console::measure_text_width(text)
    }
}

/// What every script's name has goes first.
pub fn shorten(name: &str, room: usize) -> String {
    let mut name = name;
    if width(name) > room
        && let Some((_host, rest)) = name
            .strip_prefix("slurm/")
            .and_then(|path| path.split_once('/'))
    {
        name = rest;
    }
    if width(name) > room {
        name = name.strip_suffix(".sbatch").unwrap_or(name);
    }
    cut_middle(name, room)
}

/// Names in a sweep differ at their ends, so the middle goes.
fn cut_middle(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let start = as_many_as_fit(text.chars(), room.saturating_sub(1) / 2);
    let end_reversed = as_many_as_fit(text.chars().rev(), room / 2);
    let end: String = end_reversed.chars().rev().collect();
    format!("{start}…{end}")
}

pub fn cut_start(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let end_reversed = as_many_as_fit(text.chars().rev(), room.saturating_sub(1));
    format!("…{}", end_reversed.chars().rev().collect::<String>())
}

fn as_many_as_fit(characters: impl Iterator<Item = char>, room: usize) -> String {
    let mut taken = String::new();
    let mut used = 0;
    for character in characters {
        used += width(&character.to_string());
        if used > room {
            break;
        }
        taken.push(character);
    }
    taken
}

/// In pieces of at most `room` columns.
pub fn break_at(line: &str, room: usize) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut rest = line;
    loop {
        let piece = as_many_as_fit(rest.chars(), room.max(2));
        rest = &rest[piece.len()..];
        pieces.push(piece);
        if rest.is_empty() {
            return pieces;
        }
    }
}

pub fn local_time(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime(format)
        .to_string()
}

pub fn bytes(size: u64) -> String {
    indicatif::HumanBytes(size).to_string()
}

/// A value's text, or nothing.
pub fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_middle_is_cut_by_columns() {
        assert_eq!(cut_middle("sweep_learning_rate_07", 11), "sweep…te_07");
        assert_eq!(cut_middle("学习率扫描实验", 9), "学习…实验");
        assert_eq!(cut_middle("short", 5), "short");
    }

    #[test]
    fn a_cell_cannot_drive_the_terminal() {
        assert_eq!(cell("a\nb\u{1b}[31m\u{9b}c\u{202e}"), "a b?[31m?c?");
    }
}
