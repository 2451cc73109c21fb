//! A list to tick items in. dialoguer's own has no key that inverts the choice.

use std::io;

use console::{Key, Term, style, truncate_str};

use super::text;

const KEYS: &str = "space ticks, a all, i inverts, enter accepts";

pub struct Checklist<'a, T> {
    pub question: &'a str,
    pub items: Vec<Item<T>>,
    /// How to give the answer on the command line.
    pub without_terminal: &'a str,
}

pub struct Item<T> {
    pub value: T,
    pub label: String,
    pub is_ticked: bool,
}

impl<T: Clone> Checklist<'_, T> {
    /// The values of the ticked items; `None` on Esc or q.
    pub(super) fn interact(&self) -> io::Result<Option<Vec<T>>> {
        let terminal = Term::stderr();
        let mut ticks: Vec<_> = self.items.iter().map(|item| item.is_ticked).collect();
        let mut cursor = 0;
        let count = ticks.len().max(1);
        loop {
            let lines = self.lines(&terminal, &ticks, cursor);
            terminal.write_line(&lines.join("\n"))?;
            let key = terminal.read_key()?;
            terminal.clear_last_lines(lines.len())?;
            match key {
                Key::ArrowDown | Key::Tab | Key::Char('j') => cursor = (cursor + 1) % count,
                Key::ArrowUp | Key::BackTab | Key::Char('k') => {
                    cursor = (cursor + count - 1) % count
                }
                Key::Char(' ') if cursor < ticks.len() => ticks[cursor] = !ticks[cursor],
                Key::Char('a') => ticks = vec![ticks.contains(&false); ticks.len()],
                Key::Char('i') => ticks = ticks.iter().map(|is_ticked| !is_ticked).collect(),
                Key::Escape | Key::Char('q') => return Ok(None),
                Key::Enter => {
                    let ticked = self.ticked_values(&ticks);
                    terminal.write_line(&format!(
                        "{} {} of {count}",
                        text::cell(self.question),
                        ticked.len()
                    ))?;
                    return Ok(Some(ticked));
                }
                _ => {}
            }
        }
    }

    /// The question, and the page that has the cursor.
    fn lines(&self, terminal: &Term, ticks: &[bool], cursor: usize) -> Vec<String> {
        let (rows, columns) = terminal.size();
        let page_size = usize::from(rows).saturating_sub(4).max(1);
        let page = cursor / page_size;
        let mut lines = vec![
            text::cell(self.question),
            style(KEYS).dim().for_stderr().to_string(),
        ];
        if ticks.len() > page_size {
            lines[0] += &format!(
                " (page {} of {})",
                page + 1,
                ticks.len().div_ceil(page_size)
            );
        }
        for (position, item) in self
            .items
            .iter()
            .enumerate()
            .skip(page * page_size)
            .take(page_size)
        {
            let tick = if ticks[position] { 'x' } else { ' ' };
            let line = format!("[{tick}] {}", text::cell(&item.label));
            if position == cursor {
                lines.push(style(format!("> {line}")).cyan().for_stderr().to_string());
            } else {
                lines.push(format!("  {line}"));
            }
        }
        let room = usize::from(columns).saturating_sub(1);
        lines
            .iter()
            .map(|line| truncate_str(line, room, "…").into_owned())
            .collect()
    }

    fn ticked_values(&self, ticks: &[bool]) -> Vec<T> {
        let ticked = self
            .items
            .iter()
            .zip(ticks)
            .filter(|(_, is_ticked)| **is_ticked);
        ticked.map(|(item, _)| item.value.clone()).collect()
    }
}
