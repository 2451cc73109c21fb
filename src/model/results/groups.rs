//! `--over SEED`: one row for the points that differ only in SEED.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::metric::Metrics;
use super::number::Number;
use super::rows::Row;
use crate::model::error::{Error, Result};
use crate::model::run::values::Values;
use crate::model::words::some_of;

pub struct Group<'a> {
    pub values: Values,
    pub rows: Vec<&'a Row<'a>>,
    /// One for each metric, of the rows that completed. `None` if none has a number.
    pub summaries: Vec<Option<Summary>>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Summary {
    pub mean: Number,
    /// The sample's standard deviation, which one number does not have.
    pub sd: Option<Number>,
    pub n: usize,
}

impl<'a> Group<'a> {
    /// The best first.
    pub fn all_of(rows: &'a [Row], over: &[String], metrics: &Metrics) -> Result<Vec<Self>> {
        check_names(rows, over)?;
        let mut groups: Vec<Self> = Vec::new();
        let mut positions = HashMap::new();
        for row in rows {
            let mut values = row.values.clone();
            values.retain(|name, _| !over.contains(name));
            let key = (
                row.step.spec.path.script_name(),
                &row.step.typed_args,
                values.clone(),
            );
            let position = *positions.entry(key).or_insert(groups.len());
            if position == groups.len() {
                groups.push(Self {
                    values,
                    rows: Vec::new(),
                    summaries: Vec::new(),
                });
            }
            groups[position].rows.push(row);
        }
        for group in &mut groups {
            for column in 0..metrics.columns.len() {
                let completed = group.rows.iter().filter(|row| row.has_completed());
                let numbers: Vec<_> = completed
                    .filter_map(|row| row.number(metrics, column))
                    .collect();
                group.summaries.push(Summary::of(&numbers));
            }
        }
        metrics.sort(&mut groups, |group, column| {
            Some(group.summaries[column]?.mean)
        });
        Ok(groups)
    }

    /// How many points count, for the metric that most of them have.
    pub fn counted(&self) -> usize {
        self.summaries
            .iter()
            .flatten()
            .map(|summary| summary.n)
            .max()
            .unwrap_or(0)
    }

    pub fn missing(&self) -> usize {
        self.rows.len() - self.counted()
    }
}

impl Summary {
    pub fn of(numbers: &[Number]) -> Option<Self> {
        let n = numbers.len();
        let values = numbers.iter().map(|number| number.0);
        // From the first, so that equal numbers have exactly that mean, and no spread.
        let first = Some(numbers.first()?.0)
            .filter(|first| first.is_finite())
            .unwrap_or(0.0);
        let mean = first + values.clone().map(|value| value - first).sum::<f64>() / n as f64;
        let squares: f64 = values.map(|value| (value - mean).powi(2)).sum();
        Some(Self {
            mean: Number(mean),
            sd: (n > 1).then(|| Number((squares / (n - 1) as f64).sqrt())),
            n,
        })
    }
}

fn check_names(rows: &[Row], over: &[String]) -> Result<()> {
    let names: BTreeSet<_> = rows.iter().flat_map(|row| row.values.keys()).collect();
    let Some(unknown) = over.iter().find(|name| !names.contains(name)) else {
        return Ok(());
    };
    let hint = if names.is_empty() {
        "--over takes a name of --each, and this run has none".to_owned()
    } else {
        format!("its values are {}", some_of(names))
    };
    Err(Error::usage(format!("the run has no value {unknown}")).hint(hint))
}
