//! Tables: fitted to a terminal, and whole in a pipe.

use comfy_table::{ColumnConstraint, Width, presets};
use console::{Color, Style};
use itertools::Itertools;

use super::{Stream, text};
use crate::model::slurm::job::State;

const GAP: usize = 2;

const LONGEST_WHOLE_WORD: usize = 28;
/// comfy-table's wrapping costs too much time and memory for a whole cluster's queue.
const MOST_WRAPPED_ROWS: usize = 2000;
/// Columns give way in these stages. Wrapping loses nothing, so it comes before any cut.
const STAGES: [LeastWidths; 5] = [
    LeastWidths {
        cut: usize::MAX,
        wrapped: 20,
        keeps_words: true,
    },
    LeastWidths {
        cut: 32,
        wrapped: 14,
        keeps_words: true,
    },
    LeastWidths {
        cut: 14,
        wrapped: 14,
        keeps_words: true,
    },
    LeastWidths {
        cut: 6,
        wrapped: 12,
        keeps_words: false,
    },
    LeastWidths {
        cut: 0,
        wrapped: 12,
        keeps_words: false,
    },
];

struct LeastWidths {
    cut: usize,
    wrapped: usize,
    keeps_words: bool,
}

/// What gives way when the terminal is narrow.
#[derive(Clone, Copy, PartialEq)]
pub enum Fit {
    Whole,
    /// Whole, and coloured by its meaning.
    State,
    /// In its middle.
    Cut,
    /// At its start.
    KeepEnd,
    Wrap,
    /// Only once all else has been cut.
    WrapLast,
    /// Wrapped, and each of `2 idle, 1 down` coloured by its meaning.
    Counts,
}

struct Column {
    title: String,
    fit: Fit,
    is_hidden: bool,
}

pub struct Table {
    /// Hidden ones too.
    columns: Vec<Column>,
    /// The cells of the shown columns.
    rows: Vec<Vec<String>>,
    has_header: bool,
    /// Stands in for this table where that is too wide.
    narrower: Option<Box<Self>>,
}

impl Table {
    pub fn new(columns: &[(&str, Fit)]) -> Self {
        let columns = columns.iter().map(|&(title, fit)| Column {
            title: text::cell(title),
            fit,
            is_hidden: false,
        });
        Self {
            columns: columns.collect(),
            rows: Vec::new(),
            has_header: true,
            narrower: None,
        }
    }

    /// Before rows are added. They still give a cell for the hidden column.
    pub fn hide(&mut self, title: &str) {
        for column in &mut self.columns {
            column.is_hidden |= column.title == title;
        }
    }

    /// For rows that go on from a table that was printed before.
    pub fn omit_header(&mut self) {
        self.has_header = false;
        if let Some(narrower) = &mut self.narrower {
            narrower.omit_header();
        }
    }

    /// `make` gives the same rows in fewer words, for a terminal that lacks the room.
    pub fn or_narrower(mut self, make: impl FnOnce() -> Self) -> Self {
        if self.rows.len() <= MOST_WRAPPED_ROWS {
            self.narrower = Some(Box::new(make()));
        }
        self
    }

    pub fn add(&mut self, cells: &[&str]) {
        let mut row = Vec::new();
        for (cell, column) in cells.iter().zip(&self.columns) {
            if !column.is_hidden {
                row.push(text::cell(if cell.is_empty() { "-" } else { cell }));
            }
        }
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Lines for a terminal of `room` columns, or for a pipe. Only a row's first line starts at the margin.
    pub fn render(&self, room: Option<usize>, stream: Stream) -> String {
        let mut widths = self.natural_widths();
        let Some(room) = room else {
            let header: Vec<_> = self.shown().map(|column| column.title.clone()).collect();
            return padded(
                self.has_header
                    .then_some(&header)
                    .into_iter()
                    .chain(&self.rows),
                &widths,
            );
        };
        if let Some(narrower) = self.narrower.as_ref().filter(|_| total(&widths) > room) {
            return narrower.render(Some(room), stream);
        }
        for least in &STAGES {
            self.shrink(&mut widths, room, least);
        }
        let rows = self.styled_rows(&widths, stream);
        if rows.len() > MOST_WRAPPED_ROWS {
            return padded(rows.iter(), &widths);
        }
        wrapped(rows, &widths)
    }

    /// The lines of the header and of each row, with no colour.
    pub fn plain_rows(&self, room: usize) -> Vec<Vec<String>> {
        let text = self.render(Some(room), Stream::Stdout);
        let mut rows: Vec<Vec<String>> = Vec::new();
        for line in console::strip_ansi_codes(&text).lines() {
            match rows.last_mut() {
                Some(row) if line.starts_with(' ') || line.is_empty() => row.push(line.to_owned()),
                _ => rows.push(vec![line.to_owned()]),
            }
        }
        rows
    }

    fn shown(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.is_hidden)
    }

    fn natural_widths(&self) -> Vec<usize> {
        let mut widths: Vec<_> = self
            .shown()
            .map(|column| text::width(&column.title))
            .collect();
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = text::width(cell).max(*width);
            }
        }
        widths
    }

    /// The column with the most to spare gives way, until the table fits or none can.
    fn shrink(&self, widths: &mut [usize], room: usize, least: &LeastWidths) {
        let mut floors: Vec<_> = self
            .shown()
            .map(|column| column.least_width(least))
            .collect();
        for (index, column) in self.shown().enumerate() {
            if column.fit == Fit::Wrap && least.keeps_words {
                floors[index] = floors[index].max(self.longest_word(index));
            }
        }
        for _ in room..total(widths) {
            let spare = |index: &usize| widths[*index].saturating_sub(floors[*index]);
            match (0..widths.len()).max_by_key(spare) {
                Some(index) if spare(&index) > 0 => widths[index] -= 1,
                _ => return,
            }
        }
    }

    fn longest_word(&self, index: usize) -> usize {
        let words = self.rows.iter().flat_map(|row| row[index].split(' '));
        words
            .map(text::width)
            .max()
            .unwrap_or(0)
            .min(LONGEST_WHOLE_WORD)
    }

    fn styled_rows(&self, widths: &[usize], stream: Stream) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        if self.has_header {
            let titles = self
                .shown()
                .map(|column| paint(&column.title, Style::new().bold(), stream));
            rows.push(titles.collect());
        }
        for row in &self.rows {
            let mut cells = Vec::new();
            for ((cell, column), width) in row.iter().zip(self.shown()).zip(widths) {
                cells.push(match column.fit {
                    Fit::Cut => text::shorten(cell, *width),
                    Fit::KeepEnd => text::cut_start(cell, *width),
                    Fit::State => paint(
                        cell,
                        colour_of(cell).map_or(Style::new(), |colour| Style::new().fg(colour)),
                        stream,
                    ),
                    Fit::Counts => cell
                        .split(", ")
                        .map(|part| paint(part, colour_of_nodes(part), stream))
                        .join(", "),
                    Fit::Whole | Fit::Wrap | Fit::WrapLast => cell.clone(),
                });
            }
            rows.push(cells);
        }
        rows
    }
}

impl Column {
    fn least_width(&self, least: &LeastWidths) -> usize {
        match self.fit {
            Fit::Cut | Fit::KeepEnd => least.cut.max(self.title.len()),
            Fit::WrapLast if least.cut > 0 => usize::MAX,
            Fit::Wrap | Fit::WrapLast | Fit::Counts => least.wrapped.max(self.title.len()),
            Fit::Whole | Fit::State => usize::MAX,
        }
    }
}

fn total(widths: &[usize]) -> usize {
    widths.iter().sum::<usize>() + GAP * (widths.len() - 1)
}

/// One line for each row.
fn padded<'a>(rows: impl Iterator<Item = &'a Vec<String>>, widths: &[usize]) -> String {
    let mut lines = String::new();
    for row in rows {
        for (cell, width) in row.iter().zip(widths) {
            let padding = width.saturating_sub(text::width(cell)) + GAP;
            lines += cell;
            lines.extend(std::iter::repeat_n(' ', padding));
        }
        lines.truncate(lines.trim_end_matches(' ').len());
        lines.push('\n');
    }
    lines
}

fn wrapped(rows: Vec<Vec<String>>, widths: &[usize]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::NOTHING);
    table.add_rows(rows);
    for (column, width) in table.column_iter_mut().zip(widths) {
        let width = u16::try_from(width + GAP).unwrap_or(u16::MAX);
        column.set_padding((0, GAP as u16));
        column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width)));
    }
    table.trim_fmt() + "\n"
}

fn paint(text: &str, style: Style, stream: Stream) -> String {
    let style = match stream {
        Stream::Stdout => style.for_stdout(),
        Stream::Stderr => style.for_stderr(),
    };
    style.apply_to(text).to_string()
}

/// By the cell's first word, which is one of Slurm's states or of ct's own.
pub fn colour_of(cell: &str) -> Option<Color> {
    let state = State::new(cell);
    Some(match state.as_str() {
        "RUNNING" | "new" | "ok" | "current" | "updated" => Color::Green,
        "COMPLETED" | "submitted" => Color::Blue,
        "UNKNOWN" | "unknown" => Color::Magenta,
        "changed" | "behind" | "NOT_SENT" => Color::Yellow,
        "refused" | "failed" => Color::Red,
        _ if state.is_waiting() => Color::Yellow,
        _ if state.has_failed() => Color::Red,
        _ => return None,
    })
}

fn colour_of_nodes(count: &str) -> Style {
    match count.split_whitespace().nth(1).unwrap_or("") {
        "idle" | "idle~" => Style::new().green(),
        "mixed" => Style::new().yellow(),
        "allocated" | "completing" | "planned" => Style::new(),
        _ => Style::new().red(),
    }
}
