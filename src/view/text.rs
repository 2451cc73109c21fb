//! Makes text from a cluster or a commit safe to show, and short enough.

use console::measure_text_width;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::model::units::brief;

/// Control characters, and those that reorder or break a line.
fn drives_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line with nothing in it that a terminal would obey.
pub fn cell(text: &str) -> String {
    if !text.contains(drives_terminal) {
        return text.to_owned();
    }
    text.chars()
        .map(|c| {
            if !drives_terminal(c) {
                c
            } else if c.is_whitespace() {
                ' '
            } else {
                '?'
            }
        })
        .collect()
}

pub fn lines(text: &str) -> String {
    text.lines().map(cell).collect::<Vec<_>>().join("\n")
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        measure_text_width(text)
    }
}

/// Names in a sweep differ at their ends, so the middle goes.
pub fn cut_middle(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let take = |chars: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let fits = |c: &char| {
            room.checked_sub(width(c.encode_utf8(&mut [0; 4])))
                .inspect(|left| room = *left)
                .is_some()
        };
        chars.take_while(fits).collect()
    };
    let start = take(&mut text.chars(), room.saturating_sub(1) / 2);
    let end = take(&mut text.chars().rev(), room / 2);
    start
        .into_iter()
        .chain(['…'])
        .chain(end.into_iter().rev())
        .collect()
}

/// `in 2h05m`, `3m ago`.
pub fn from_now(time: Timestamp) -> String {
    let rounded = |seconds: u64| {
        brief(if seconds < 60 {
            seconds
        } else {
            seconds / 60 * 60
        })
    };
    match time.as_second() - Timestamp::now().as_second() {
        0 => "now".to_owned(),
        ahead @ 1.. => format!("in {}", rounded(ahead.unsigned_abs())),
        behind => format!("{} ago", rounded(behind.unsigned_abs())),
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

/// The first few of many.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 6;
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    let shown = items[..items.len().min(SHOWN)].join(", ");
    if items.len() > SHOWN {
        format!("{shown} and {} more", items.len() - SHOWN)
    } else {
        shown
    }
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
