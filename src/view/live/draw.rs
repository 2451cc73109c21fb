//! Draws the live screen: the clock, the table, the pane, and a line of keys.

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, Widget};

use super::{LiveView, Mode, Pane};
use crate::model::track::describe::sentence;
use crate::model::words::count;
use crate::monitor::logs::Streams;
use crate::view::table::colour_of;
use crate::view::text;

const KEYS: &str =
    "enter log  i info  x cancel  r rerun  s shell  / filter  a ended  ? help  q quit";
const KEYS_WITH_LOG: &str =
    "enter close  u/d scroll  e stdout/stderr  j/k other job  ? help  q quit";
const KEYS_WITH_TEXT: &str = "esc close  u/d scroll  q quit";

const HELP: &str = "\
j, k, arrows, page keys  choose a job; g and G the first and the last
enter                    its live log, or why it waits
u, d, e                  scroll the pane up and down; stdout or stderr
i, p                     what `ct show` says; the curves of its metrics
x, r                     cancel it, rerun it; each asks first
s                        a shell in the job
space                    fold or unfold an array or a run
/                        filter by reference, name, state or values; esc clears
a                        ended jobs too
q, ctrl-c                leave, with the last table on the screen";

impl LiveView {
    pub fn draw(&mut self, area: Rect) -> Buffer {
        let mut buffer = Buffer::empty(area);
        let remarks = at_most(self.board.remarks(), usize::from(area.height) / 4 + 1);
        let heights = [
            Constraint::Length(remarks.len() as u16 + 1),
            Constraint::Fill(1),
            Constraint::Length(1),
        ];
        let [top, middle, bottom] = Layout::vertical(heights).areas(area);

        let mut lines = vec![Line::from(self.clock_line()).dim()];
        lines.extend(
            remarks
                .into_iter()
                .map(|remark| Line::from(remark).yellow()),
        );
        Paragraph::new(lines).render(top, &mut buffer);

        let room_for_table = if self.pane == Pane::Closed {
            middle.height
        } else {
            middle.height * 2 / 5
        };
        let table = self.table_lines(room_for_table.into(), area.width.into());
        let [table_area, pane_area] =
            Layout::vertical([Constraint::Length(table.len() as u16), Constraint::Fill(1)])
                .areas(middle);
        Paragraph::new(table).render(table_area, &mut buffer);
        if self.pane != Pane::Closed {
            self.draw_pane(pane_area, &mut buffer);
        }
        self.bottom_line().render(bottom, &mut buffer);
        buffer
    }

    fn clock_line(&self) -> String {
        let mut line = format!(
            "{}  every {}",
            text::local_time(Timestamp::now(), "%H:%M:%S"),
            self.board.pace_in_words()
        );
        if self.board.shows_ended {
            line += "  with ended jobs";
        }
        if !self.list.filter.is_empty() {
            line += &format!("  only \"{}\"", self.list.filter);
        }
        line
    }

    fn bottom_line(&self) -> Line<'_> {
        match (&self.mode, self.pane) {
            (Mode::Asking { question, .. }, _) => {
                Line::from(format!("[y/n] {}", text::cell(question))).bold()
            }
            (Mode::Filtering, _) => Line::from(format!("/{}_", self.list.filter)),
            _ if !self.message.is_empty() => Line::from(text::cell(&self.message)).bold(),
            (_, Pane::Closed) => Line::from(KEYS).dim(),
            (_, Pane::Log) => Line::from(KEYS_WITH_LOG).dim(),
            _ => Line::from(KEYS_WITH_TEXT).dim(),
        }
    }

    /// As many whole rows as fit, with the chosen one among them, and a line that counts the rest.
    fn table_lines(&mut self, room: usize, columns: usize) -> Vec<Line<'static>> {
        let total = self.list.entries.len();
        if total == 0 || room < 2 {
            return Vec::new();
        }
        let chosen = self.list.position;
        let earliest = chosen.saturating_sub(room - 2);
        let mut first = self
            .first_in_view
            .min(total.saturating_sub(room / 2))
            .clamp(earliest, chosen);
        let mut rows = self
            .list
            .table(&self.board, first..total.min(first + room))
            .plain_rows(columns);
        let header = rows.remove(0);
        let has_all =
            first == 0 && rows.len() == total && rows.iter().map(Vec::len).sum::<usize>() < room;
        let room_for_rows = room - if has_all { 1 } else { 2 };
        while first < chosen
            && rows[..=chosen - first].iter().map(Vec::len).sum::<usize>() > room_for_rows
        {
            rows.remove(0);
            first += 1;
        }

        let mut lines = vec![Line::from(header.concat()).bold()];
        let mut shown = 0;
        for (position, row) in (first..).zip(rows) {
            if shown > 0 && lines.len() + row.len() > room_for_rows + 1 {
                break;
            }
            let state = self.list.entries[position].jobs[0].1.state.as_str();
            lines.extend(
                row.iter()
                    .map(|line| row_line(line, state, position == chosen, columns)),
            );
            shown += 1;
        }
        if shown < total {
            lines.push(
                Line::from(format!(
                    "{} above, {} more below",
                    first,
                    total - first - shown
                ))
                .dim(),
            );
        }
        self.first_in_view = first;
        self.rows_in_view = shown;
        lines.truncate(room);
        lines
    }

    fn draw_pane(&mut self, area: Rect, buffer: &mut Buffer) {
        let rows = usize::from(area.height.saturating_sub(1));
        let columns = usize::from(area.width);
        self.pane_rows = rows;
        let lines = match self.fixed_text() {
            Some(fixed) => self.lines_from_top(fixed.lines().map(text::cell).collect(), columns),
            None if self.pane == Pane::Log => self.lines_from_end(rows, columns),
            None => self.lines_from_top(
                self.text
                    .newest_first()
                    .collect_vec()
                    .into_iter()
                    .rev()
                    .collect(),
                columns,
            ),
        };
        let block = Block::new()
            .borders(Borders::TOP)
            .title(format!("─ {} ", text::cell(&self.pane_title())));
        Paragraph::new(lines.into_iter().map(Line::from).collect_vec())
            .block(block)
            .render(area, buffer);
    }

    /// `None` if the pane shows what a host has sent.
    fn fixed_text(&self) -> Option<String> {
        match (self.pane, self.list.chosen_job()) {
            (Pane::Help, _) => Some(HELP.to_owned()),
            (Pane::Report, _) => Some(self.report.clone()),
            (_, None) => Some("no job is chosen".to_owned()),
            (Pane::Log, Some((host, job))) if !job.may_have_written() => Some(sentence(host, job)),
            _ if self.text.len() == 0 => Some(self.pane_note.clone()),
            _ => None,
        }
    }

    fn pane_title(&self) -> String {
        let job = self
            .list
            .chosen_job()
            .map(|(host, job)| format!("{host}:{}", job.id))
            .unwrap_or_default();
        let stream = if self.streams == Streams::Err {
            "stderr"
        } else {
            "stdout"
        };
        match self.pane {
            Pane::Log if self.scrolled > 0 => {
                format!("{job} {stream}, {} back", count(self.scrolled, "line"))
            }
            Pane::Log if self.text.len() > 0 && !self.pane_note.is_empty() => {
                format!("{job} {stream}; {}", self.pane_note)
            }
            Pane::Log => format!("{job} {stream}"),
            Pane::Help => "keys".to_owned(),
            Pane::Report => "that did not work".to_owned(),
            Pane::Details | Pane::Plot | Pane::Closed => job,
        }
    }

    fn lines_from_top(&mut self, lines: Vec<String>, columns: usize) -> Vec<String> {
        let mut lines: Vec<_> = lines
            .iter()
            .flat_map(|line| text::break_at(line, columns))
            .collect();
        self.scrolled = self
            .scrolled
            .min(lines.len().saturating_sub(self.pane_rows));
        lines.split_off(self.scrolled)
    }

    fn lines_from_end(&mut self, rows: usize, columns: usize) -> Vec<String> {
        self.scrolled = self.scrolled.min(self.text.len().saturating_sub(rows / 2));
        let newest = self.text.newest_first().skip(self.scrolled);
        let mut lines: Vec<_> = newest
            .flat_map(|line| text::break_at(&line, columns).into_iter().rev())
            .take(rows)
            .collect();
        lines.reverse();
        lines
    }
}

fn row_line(line: &str, state: &str, is_chosen: bool, columns: usize) -> Line<'static> {
    if is_chosen {
        return Line::from(
            console::pad_str(line, columns, console::Alignment::Left, None).into_owned(),
        )
        .reversed();
    }
    let Some((before, after)) = line.split_once(&format!("  {state}  ")) else {
        return Line::from(line.to_owned());
    };
    let colour = match colour_of(state) {
        Some(console::Color::Green) => Color::Green,
        Some(console::Color::Blue) => Color::Blue,
        Some(console::Color::Magenta) => Color::Magenta,
        Some(console::Color::Yellow) => Color::Yellow,
        Some(console::Color::Red) => Color::Red,
        _ => Color::Reset,
    };
    Line::from(vec![
        Span::from(format!("{before}  ")),
        state.to_owned().fg(colour),
        Span::from(format!("  {after}")),
    ])
}

fn at_most(mut remarks: Vec<String>, most: usize) -> Vec<String> {
    if remarks.len() > most {
        let rest = remarks.split_off(most.saturating_sub(1));
        remarks.push(format!("and {} more", count(rest.len(), "host")));
    }
    remarks
}
