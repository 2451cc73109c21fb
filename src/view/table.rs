//! Tables: fitted to a terminal, and whole in a pipe.

use std::fmt::Write;

use comfy_table::{ColumnConstraint, Width, presets};
use console::{Style, Term};

use super::text;
use crate::model::error::Error;
use crate::model::slurm::job::State;

const GAP: usize = 2;
/// comfy-table's wrapping costs too much time and memory for a whole cluster's queue.
const MOST_WRAPPED_ROWS: usize = 2000;

/// What gives way when the terminal is narrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Whole,
    /// Whole, and coloured by its meaning.
    State,
    Cut,
    Wrap,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub struct Table {
    fits: Vec<Fit>,
    /// The header first.
    rows: Vec<Vec<String>>,
}

fn colour(word: &str) -> Style {
    let state = State::new(word);
    match state.as_str() {
        "RUNNING" | "new" | "ok" | "current" | "updated" => Style::new().green(),
        "COMPLETED" | "submitted" => Style::new().blue(),
        "UNKNOWN" | "unknown" => Style::new().magenta(),
        "changed" | "behind" => Style::new().yellow(),
        "refused" | "failed" => Style::new().red(),
        _ if state.is_waiting() => Style::new().yellow(),
        _ if state.has_failed() => Style::new().red(),
        _ => Style::new(),
    }
}

impl Table {
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, Fit)>) -> Self {
        let (header, fits) = columns
            .into_iter()
            .map(|(title, fit)| (title.to_owned(), fit))
            .unzip();
        Self {
            fits,
            rows: vec![header],
        }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let shown = |cell: &str| {
            if cell.is_empty() {
                "-".to_owned()
            } else {
                text::cell(cell)
            }
        };
        self.rows
            .push(cells.into_iter().map(|cell| shown(cell.as_ref())).collect());
    }

    pub fn print(&self) -> Result<(), Error> {
        self.print_to(Stream::Stdout, true)
    }

    /// Prints nothing for a table with no rows.
    pub fn print_to(&self, stream: Stream, with_header: bool) -> Result<(), Error> {
        let terminal = if stream == Stream::Stdout {
            Term::stdout()
        } else {
            Term::stderr()
        };
        let room = terminal.is_term().then(|| terminal.size().1.into());
        let text = self.render(room, stream);
        let text = if with_header {
            &text
        } else {
            text.split_once('\n').map_or("", |(_, rows)| rows)
        };
        match stream {
            _ if self.rows.len() == 1 => Ok(()),
            Stream::Stdout => super::print(text),
            Stream::Stderr => {
                super::tell(text.trim_end());
                Ok(())
            }
        }
    }

    /// The widest column that can give way does, first down to a readable width, then further.
    fn widths(&self, room: Option<usize>) -> Vec<usize> {
        let widest = |column: usize| {
            self.rows
                .iter()
                .map(|row| text::width(&row[column]))
                .max()
                .unwrap_or(0)
        };
        let mut widths: Vec<_> = (0..self.fits.len()).map(widest).collect();
        let Some(room) = room else { return widths };
        for (cut, wrapped) in [(14, 24), (6, 12)] {
            let least = |column: usize| match self.fits[column] {
                Fit::Cut => cut.max(self.rows[0][column].len()),
                Fit::Wrap => wrapped.max(self.rows[0][column].len()),
                Fit::Whole | Fit::State => usize::MAX,
            };
            while widths.iter().sum::<usize>() + GAP * (widths.len() - 1) > room {
                let can_shrink = (0..widths.len()).filter(|&column| widths[column] > least(column));
                let Some(column) = can_shrink.max_by_key(|&column| widths[column] - least(column))
                else {
                    break;
                };
                widths[column] -= 1;
            }
        }
        widths
    }

    /// Lines for a terminal of `room` columns, or for a pipe. Only a row's first line starts at the margin.
    pub fn render(&self, room: Option<usize>, stream: Stream) -> String {
        let widths = self.widths(room);
        let cell = |row: usize, column: usize| {
            let value = &self.rows[row][column];
            let style = match self.fits[column] {
                _ if room.is_none() => return value.clone(),
                _ if row == 0 => Style::new().bold(),
                Fit::Cut => return text::cut_middle(value, widths[column]),
                Fit::State => colour(value),
                Fit::Whole | Fit::Wrap => return value.clone(),
            };
            if stream == Stream::Stderr {
                style.for_stderr()
            } else {
                style
            }
            .apply_to(value)
            .to_string()
        };
        if room.is_some() && self.rows.len() <= MOST_WRAPPED_ROWS {
            let mut table = comfy_table::Table::new();
            table.load_style(presets::NOTHING);
            table.add_rows((0..self.rows.len()).map(|row| {
                (0..widths.len())
                    .map(|column| cell(row, column))
                    .collect::<Vec<_>>()
            }));
            for (column, width) in table.column_iter_mut().zip(&widths) {
                let width = Width::Fixed(u16::try_from(width + GAP).unwrap_or(u16::MAX));
                column
                    .set_padding((0, GAP as u16))
                    .set_constraint(ColumnConstraint::Absolute(width));
            }
            return table.trim_fmt() + "\n";
        }
        let mut lines = String::new();
        for row in 0..self.rows.len() {
            for (column, width) in widths.iter().enumerate() {
                let shown = if self.fits[column] == Fit::Cut {
                    *width
                } else {
                    usize::MAX
                };
                let padding =
                    (width + GAP).saturating_sub(text::width(&self.rows[row][column]).min(shown));
                let _ = write!(
                    lines,
                    "{}{}",
                    cell(row, column),
                    " ".repeat(padding.max(GAP))
                );
            }
            lines.truncate(lines.trim_end_matches(' ').len());
            lines.push('\n');
        }
        lines
    }
}
