//! `--each NAME=A,B`: the points of a sweep.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::model::error::Error;
use crate::model::run::values::{Values, check_name, is_used_in};

pub const MOST_JOBS: usize = 1000;
pub const TOO_MANY_HINT: &str = "split the sweep, or use a job array";

#[derive(Clone, Debug)]
pub struct Axis {
    name: String,
    values: Vec<String>,
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |why: &str| Error::usage(format!("{why}; write it as in LR=1e-3,1e-4"));
        let (name, values) = text.split_once('=').ok_or_else(|| refuse("it has no ="))?;
        check_name(name)?;
        let values: Vec<String> = values.split(',').map(str::to_owned).collect();
        if values.iter().filter(|value| is_unbalanced(value)).count() > 1 {
            return Err(Error::usage(
                "a comma inside brackets or quotes would split a value; --each-from FILE takes such values",
            ));
        }
        if values.iter().any(String::is_empty) {
            return Err(refuse("a value is empty"));
        }
        if !values.iter().all_unique() {
            return Err(refuse(
                "a value is there twice, which would send one job twice",
            ));
        }
        Ok(Self {
            name: name.to_owned(),
            values,
        })
    }
}

fn is_unbalanced(value: &str) -> bool {
    let count = |letter: char| value.matches(letter).count();
    let brackets = [('[', ']'), ('(', ')'), ('{', '}')];
    brackets
        .iter()
        .any(|(open, close)| count(*open) != count(*close))
        || ['"', '\''].iter().any(|quote| count(*quote) % 2 == 1)
}

impl fmt::Display for Axis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.name, self.values.join(","))
    }
}

/// Every combination, the last axis changing fastest. `listed` are the rows of `--each-from`. With
/// neither, one empty row.
pub fn rows(axes: &[Axis], listed: Vec<Values>) -> Result<Vec<Values>, Error> {
    let mut rows = listed;
    if rows.is_empty() {
        rows.push(Values::new());
    }
    let sizes = axes.iter().map(|axis| axis.values.len());
    check_size(sizes.fold(rows.len(), usize::saturating_mul), 1)?;
    for Axis { name, values } in axes {
        if rows[0].contains_key(name) {
            let hint = format!("give all its values at once: --each {name}=A,B");
            return Err(Error::usage(format!("--each names {name} twice")).hint(hint));
        }
        let mut longer = Vec::new();
        for (row, value) in rows.iter().cartesian_product(values) {
            let mut row = row.clone();
            row.insert(name.clone(), value.clone());
            longer.push(row);
        }
        rows = longer;
    }
    Ok(rows)
}

/// `{lr}` beside a value of the name LR is a slip, with which every job would run the same.
pub fn check_fields(args: &[String], values: &Values) -> Result<(), Error> {
    for name in values.keys() {
        for other in [name.to_lowercase(), name.to_uppercase()] {
            let has = |name: &str| args.iter().any(|arg| is_used_in(arg, name));
            if !values.contains_key(&other) && has(&other) && !has(name) {
                let message =
                    format!("the arguments have {{{other}}}, and the value's name is {name}");
                let hint = format!("write {{{name}}} where the value is to go");
                return Err(Error::usage(message).hint(hint));
            }
        }
    }
    Ok(())
}

/// Fails if so many rows cannot be sent for so many files.
pub fn check_size(rows: usize, files: usize) -> Result<(), Error> {
    let jobs = rows.saturating_mul(files);
    if rows == 1 || jobs <= MOST_JOBS {
        return Ok(());
    }
    let message = format!("--each would send {jobs} jobs, and the limit is {MOST_JOBS}");
    Err(Error::usage(message).hint(TOO_MANY_HINT))
}
