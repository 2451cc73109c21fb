//! `ct show A B`: what differs between two jobs, or two runs.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;

use super::groups::Summary;
use super::metric::{Metrics, Pick};
use super::number::Number;
use super::rows::Row;
use crate::model::names::ObjectId;
use crate::model::run::values;
use crate::model::units::brief;
use crate::model::words::arguments;

/// A job is a side of one row.
pub struct Side<'a> {
    pub name: String,
    pub rows: Vec<Row<'a>>,
}

#[derive(Serialize)]
pub struct Difference {
    pub what: String,
    pub a: Option<Fact>,
    pub b: Option<Fact>,
}

#[derive(Serialize, PartialEq)]
#[serde(untagged)]
pub enum Fact {
    Text(String),
    Number(Number),
}

type Aspect = fn(&Row) -> String;

const ASPECTS: [(&str, Aspect); 7] = [
    ("script", |row| row.step.spec.path.to_string()),
    ("arguments", |row| arguments(&row.step.typed_args)),
    ("options", |row| {
        row.step.spec.all_options().iter().join(" ")
    }),
    ("variables", |row| {
        values::display(&row.step.spec.defaults.env)
    }),
    ("cluster", |row| row.step.spec.host.to_string()),
    ("commit", |row| row.step.spec.commit.short().to_owned()),
    ("state", |row| row.state.to_owned()),
];

impl Side<'_> {
    /// Those that its rows ran, the one that was sent last at the end.
    pub fn commits(&self) -> Vec<&ObjectId> {
        let steps = self.rows.iter().map(|row| row.step);
        let newest_first = steps
            .sorted_by_key(|step| step.sent().map(|sent| sent.at))
            .rev();
        let mut commits: Vec<_> = newest_first
            .map(|step| &step.spec.commit)
            .unique()
            .collect();
        commits.reverse();
        commits
    }

    fn all(&self, aspect: impl Fn(&Row) -> String) -> Option<Fact> {
        let texts = self.rows.iter().map(aspect).filter(|text| !text.is_empty());
        let text = texts.unique().sorted().join(", ");
        (!text.is_empty()).then_some(Fact::Text(text))
    }

    fn time(&self) -> Option<Fact> {
        let seconds = self
            .rows
            .iter()
            .filter_map(Row::seconds)
            .reduce(u64::saturating_add)?;
        Some(Fact::Text(brief(seconds)))
    }

    fn completed(&self) -> impl Iterator<Item = &Row<'_>> {
        self.rows.iter().filter(|row| row.has_completed())
    }

    /// The completed point that the first `--min` or `--max` puts first.
    fn best(&self, metrics: &Metrics) -> Option<&Row<'_>> {
        let mut rows: Vec<_> = self.completed().collect();
        metrics.sort(&mut rows, |row, column| row.number(metrics, column));
        rows.first().copied()
    }

    /// Over the points that completed in both, since two grids' means say nothing of each other.
    fn mean_beside(&self, other: &Side, metrics: &Metrics, column: usize) -> Option<Number> {
        let with_number = other
            .completed()
            .filter(|row| row.number(metrics, column).is_some());
        let shared: BTreeSet<_> = with_number.map(|row| &row.values).collect();
        let rows = self.completed().filter(|row| shared.contains(&row.values));
        let numbers: Vec<_> = rows.filter_map(|row| row.number(metrics, column)).collect();
        Some(Summary::of(&numbers)?.mean)
    }
}

pub fn differences(a: &Side, b: &Side, metrics: &Metrics) -> Vec<Difference> {
    let mut all = Vec::new();
    let mut compare = |what: &str, fact: &dyn Fn(&Side) -> Option<Fact>| {
        all.push(Difference {
            what: what.to_owned(),
            a: fact(a),
            b: fact(b),
        });
    };
    let names = a
        .rows
        .iter()
        .chain(&b.rows)
        .flat_map(|row| row.values.keys());
    for name in names.unique().sorted() {
        compare(name, &|side| {
            side.all(|row| row.values.get(name).cloned().unwrap_or_default())
        });
    }
    for (what, aspect) in ASPECTS {
        compare(what, &|side| side.all(aspect));
    }
    compare("points", &|side| {
        Some(Fact::Number(Number(side.rows.len() as f64)))
    });
    compare("time", &|side| side.time());
    all.extend(numbers(a, b, metrics));
    all.retain(|difference| difference.a != difference.b);
    all
}

fn numbers(a: &Side, b: &Side, metrics: &Metrics) -> Vec<Difference> {
    let mut all = Vec::new();
    let rows = if let ([a], [b]) = (&a.rows[..], &b.rows[..]) {
        [Some(a), Some(b)]
    } else if metrics
        .columns
        .iter()
        .all(|metric| metric.pick == Pick::Last)
    {
        return means(a, b, metrics);
    } else {
        let best = [a.best(metrics), b.best(metrics)];
        let [a, b] = best.map(|row| Some(Fact::Text(values::display(&row?.values))));
        let what = "best point".to_owned();
        all.push(Difference { what, a, b });
        best
    };
    for (column, metric) in metrics.columns.iter().enumerate() {
        let [a, b] = rows.map(|row| row?.number(metrics, column).map(Fact::Number));
        let what = metric.to_string();
        all.push(Difference { what, a, b });
    }
    all
}

fn means(a: &Side, b: &Side, metrics: &Metrics) -> Vec<Difference> {
    let mut all = Vec::new();
    for (column, metric) in metrics.columns.iter().enumerate() {
        all.push(Difference {
            what: format!("mean of {metric} at shared points"),
            a: a.mean_beside(b, metrics, column).map(Fact::Number),
            b: b.mean_beside(a, metrics, column).map(Fact::Number),
        });
    }
    all
}
