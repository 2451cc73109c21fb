//! Which numbers the user wants from each job.

use std::cmp::Ordering;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::number::Number;
use crate::model::names::MetricLabel;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Setting")]
pub struct Metric {
    pub label: MetricLabel,
    pub pick: Pick,
}

/// Which of the numbers after a label.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pick {
    Last,
    Min,
    Max,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = r#"a metric is "acc", { min = "loss" } or { max = "acc" }"#
)]
enum Setting {
    Last(MetricLabel),
    Min { min: MetricLabel },
    Max { max: MetricLabel },
}

impl From<Setting> for Metric {
    fn from(setting: Setting) -> Self {
        let (pick, label) = match setting {
            Setting::Last(label) => (Pick::Last, label),
            Setting::Min { min } => (Pick::Min, min),
            Setting::Max { max } => (Pick::Max, max),
        };
        Self { label, pick }
    }
}

/// The columns of a table, and where their numbers are.
#[derive(Clone, Default)]
pub struct Metrics {
    pub columns: Vec<Metric>,
    /// A file in the place of the log, with `{LR}` still in its path.
    pub from: Option<String>,
    pub with_curves: bool,
    /// They are the project's, and not every job of it has them.
    pub is_usual: bool,
}

/// What is known of the numbers that followed one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub count: u64,
    pub last: Number,
    /// These are nan only if all the numbers were.
    pub min: Number,
    pub max: Number,
    /// Every `stride`th number, from the first. Empty unless it was asked for.
    pub samples: Vec<Number>,
    pub stride: u64,
}

impl Series {
    pub fn pick(&self, pick: Pick) -> Number {
        match pick {
            Pick::Last => self.last,
            Pick::Min => self.min,
            Pick::Max => self.max,
        }
    }

    /// Each number that is known, after its place among all, from 1.
    pub fn curve(&self) -> Vec<(f64, f64)> {
        let mut curve = Vec::new();
        for (position, sample) in self.samples.iter().enumerate() {
            curve.push((position as f64 * self.stride as f64 + 1.0, sample.0));
        }
        curve.push((self.count as f64, self.last.0));
        curve
    }
}

impl Metrics {
    pub fn labels(&self) -> Vec<&MetricLabel> {
        let labels = self.columns.iter().map(|metric| &metric.label);
        labels.unique().collect()
    }

    /// For JSON: each column's label, or its heading if an earlier column has that label.
    pub fn keys(&self) -> Vec<String> {
        let mut keys = Vec::new();
        for metric in &self.columns {
            let label = metric.label.to_string();
            keys.push(if keys.contains(&label) {
                metric.to_string()
            } else {
                label
            });
        }
        keys
    }

    /// Puts the best first, by the first `--min` or `--max`. Then come nan, and no number.
    pub fn sort<T>(&self, rows: &mut [T], number_in: impl Fn(&T, usize) -> Option<Number>) {
        let mut columns = self.columns.iter().enumerate();
        if let Some((column, metric)) = columns.find(|(_, metric)| metric.pick != Pick::Last) {
            rows.sort_by(|a, b| {
                metric
                    .pick
                    .compare(number_in(a, column), number_in(b, column))
            });
        }
    }
}

impl Pick {
    pub fn compare(self, a: Option<Number>, b: Option<Number>) -> Ordering {
        match (a, b) {
            (Some(Number(a)), Some(Number(b))) if a.is_nan() || b.is_nan() => {
                a.is_nan().cmp(&b.is_nan())
            }
            (Some(Number(a)), Some(Number(b))) if self == Self::Max => b.total_cmp(&a),
            (Some(Number(a)), Some(Number(b))) => a.total_cmp(&b),
            _ => a.is_none().cmp(&b.is_none()),
        }
    }
}

/// Its column's heading: `min val_loss`.
impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let pick = match self.pick {
            Pick::Last => "last",
            Pick::Min => "min",
            Pick::Max => "max",
        };
        write!(out, "{pick} {}", self.label)
    }
}

/// The words of `text` that stand before a number, the most frequent first.
pub fn labels_in(text: &str) -> Vec<String> {
    let text = text.replace("tensor(", " ");
    let is_gap = |letter: char| letter.is_whitespace() || "=:,;'\"|%()[]{}".contains(letter);
    let words = text.split(is_gap).filter(|word| !word.is_empty());
    let mut labels = Vec::new();
    for (word, next) in words.tuple_windows() {
        let is_name = word.starts_with(char::is_alphabetic) && word.parse::<Number>().is_err();
        if is_name && next.parse::<Number>().is_ok() {
            labels.push(word);
        }
    }
    let counts = labels.iter().counts();
    let most_frequent = labels
        .iter()
        .unique()
        .sorted_by_key(|label| std::cmp::Reverse(counts[label]));
    most_frequent.map(|label| label.to_string()).collect()
}
