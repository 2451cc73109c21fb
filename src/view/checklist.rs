//! A list to select items in. dialoguer's own has no key that inverts the choice.

use std::io;

use console::{Key, Term, style, truncate_str};

use super::text;

const KEYS: &str = "space selects, a all, i inverts, enter accepts";

pub struct Checklist<'a, T> {
    pub question: &'a str,
    pub items: Vec<Item<T>>,
    /// How to give the answer on the command line.
    pub without_terminal: &'a str,
}

pub struct Item<T> {
    pub value: T,
    pub label: String,
    pub is_selected: bool,
}

impl<T: Clone> Checklist<'_, T> {
    /// The values of the selected items; `None` on Esc or q.
    pub(super) fn interact(&self) -> io::Result<Option<Vec<T>>> {
        let terminal = Term::stderr();
        let mut marks: Vec<_> = self.items.iter().map(|item| item.is_selected).collect();
        let mut cursor = 0;
        let count = marks.len().max(1);
        loop {
            let lines = self.lines(&terminal, &marks, cursor);
            terminal.write_line(&lines.join("\n"))?;
            let key = terminal.read_key()?;
            terminal.clear_last_lines(lines.len())?;
            match key {
                Key::ArrowDown | Key::Tab | Key::Char('j') => cursor = (cursor + 1) % count,
                Key::ArrowUp | Key::BackTab | Key::Char('k') => {
                    cursor = (cursor + count - 1) % count
                }
                Key::Char(' ') if cursor < marks.len() => marks[cursor] = !marks[cursor],
                Key::Char('a') => marks = vec![marks.contains(&false); marks.len()],
                Key::Char('i') => marks = marks.iter().map(|is_selected| !is_selected).collect(),
                Key::Escape | Key::Char('q') => return Ok(None),
                Key::Enter => {
                    let selected = self.selected_values(&marks);
                    terminal.write_line(&format!(
                        "{} {} of {count}",
                        text::cell(self.question),
                        selected.len()
                    ))?;
                    return Ok(Some(selected));
                }
                _ => {}
            }
        }
    }

    /// The question, and the page that has the cursor.
    fn lines(&self, terminal: &Term, marks: &[bool], cursor: usize) -> Vec<String> {
        let (rows, columns) = terminal.size();
        let page_size = usize::from(rows).saturating_sub(4).max(1);
        let page = cursor / page_size;
        let mut lines = vec![
            text::cell(self.question),
            style(KEYS).dim().for_stderr().to_string(),
        ];
        if marks.len() > page_size {
            lines[0] += &format!(
                " (page {} of {})",
                page + 1,
                marks.len().div_ceil(page_size)
            );
        }
        for (position, item) in self
            .items
            .iter()
            .enumerate()
            .skip(page * page_size)
            .take(page_size)
        {
            let mark = if marks[position] { 'x' } else { ' ' };
            let line = format!("[{mark}] {}", text::cell(&item.label));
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

    fn selected_values(&self, marks: &[bool]) -> Vec<T> {
        let selected = self
            .items
            .iter()
            .zip(marks)
            .filter(|(_, is_selected)| **is_selected);
        selected.map(|(item, _)| item.value.clone()).collect()
    }
}
