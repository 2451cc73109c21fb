//! `--plot`: curves in plain characters, which need no colour to tell them apart.

use console::{Color, style};
use itertools::Itertools;

use super::{Stream, Ui, text};
use crate::model::error::Result;
use crate::model::names::MetricLabel;
use crate::model::results::metric::Series;
use crate::model::results::number::Number;
use crate::sink::Sink;

const HEIGHT: usize = 12;
const WIDEST: usize = 100;
const WIDTH_IN_A_PIPE: usize = 76;
/// Only so many curves can be told apart.
const PENS: [(char, Color); 6] = [
    ('*', Color::Green),
    ('+', Color::Cyan),
    ('o', Color::Yellow),
    ('x', Color::Magenta),
    ('#', Color::Blue),
    ('@', Color::Red),
];

/// Each cell has the position of the pen that drew it.
struct Canvas {
    cells: Vec<Vec<Option<usize>>>,
    last_x: f64,
    lowest: f64,
    highest: f64,
}

/// Draws the first of `curves`, each of which comes after its name.
pub fn print(ui: &Ui, label: &MetricLabel, curves: &[(String, &Series)]) -> Result<()> {
    let drawn = &curves[..curves.len().min(PENS.len())];
    let points: Vec<_> = drawn.iter().map(|(_, series)| series.curve()).collect();
    let finite = points.iter().flatten().filter(|(_, y)| y.is_finite());
    let Some((lowest, highest)) = finite.map(|(_, y)| *y).minmax().into_option() else {
        return Ok(());
    };
    let marks = [highest, lowest].map(|y| Number(y).brief());
    let margin = marks.iter().map(String::len).max().unwrap_or(0);
    let columns = Stream::Stdout
        .columns()
        .unwrap_or(WIDTH_IN_A_PIPE)
        .min(WIDEST);
    let width = columns.saturating_sub(margin + 3).max(10);
    let count = drawn
        .iter()
        .map(|(_, series)| series.count)
        .max()
        .unwrap_or(1);
    let mut canvas = Canvas {
        cells: vec![vec![None; width]; HEIGHT],
        last_x: count as f64,
        lowest,
        highest,
    };
    // The first is the best, and is drawn over the others.
    for (pen, curve) in points.iter().enumerate().rev() {
        canvas.draw(curve, pen);
    }

    let mut lines = vec![String::new(), text::cell(label.as_str())];
    for (position, row) in canvas.cells.iter().enumerate() {
        let mark = match position {
            0 => &marks[0],
            _ if position + 1 == HEIGHT => &marks[1],
            _ => "",
        };
        let row = row
            .iter()
            .map(|pen| pen.map_or(" ".to_owned(), dot))
            .join("");
        lines.push(format!("{mark:>margin$} |{}", row.trim_end()));
    }
    lines.push(format!("{:margin$} +{}", "", "-".repeat(width)));
    lines.push(format!(
        "{:margin$}  1{:>rest$}",
        "",
        format!("{count} numbers"),
        rest = width - 1
    ));
    for (pen, (name, _)) in drawn.iter().enumerate() {
        lines.push(format!("{} {}", dot(pen), text::cell(name.trim_end())));
    }
    if curves.len() > drawn.len() {
        lines.push(format!(
            "the other {} rows are not drawn",
            curves.len() - drawn.len()
        ));
    }
    ui.output((lines.join("\n") + "\n").as_bytes())
}

fn dot(pen: usize) -> String {
    let (letter, colour) = PENS[pen];
    style(letter).fg(colour).to_string()
}

impl Canvas {
    /// It leaves a gap where a number is not finite.
    fn draw(&mut self, curve: &[(f64, f64)], pen: usize) {
        let places: Vec<_> = curve.iter().map(|point| self.place_of(*point)).collect();
        for (position, place) in places.iter().enumerate() {
            let Some(from) = *place else {
                continue;
            };
            let to = places.get(position + 1).copied().flatten().unwrap_or(from);
            let steps = (to.0 - from.0)
                .abs()
                .max((to.1 - from.1).abs())
                .ceil()
                .max(1.0);
            for step in 0..=steps as usize {
                let between = |start: f64, end: f64| {
                    (start + (end - start) * step as f64 / steps).round() as usize
                };
                let row = self.cells.get_mut(between(from.1, to.1));
                if let Some(cell) = row.and_then(|row| row.get_mut(between(from.0, to.0))) {
                    *cell = Some(pen);
                }
            }
        }
    }

    /// Its column and its row.
    fn place_of(&self, (x, y): (f64, f64)) -> Option<(f64, f64)> {
        let share = |part: f64, whole: f64| {
            if whole > 0.0 {
                (part / whole).min(1.0)
            } else {
                0.0
            }
        };
        let column = share(x - 1.0, self.last_x - 1.0) * (self.cells[0].len() - 1) as f64;
        let row = share(self.highest - y, self.highest - self.lowest) * (HEIGHT - 1) as f64;
        y.is_finite().then_some((column, row))
    }
}
