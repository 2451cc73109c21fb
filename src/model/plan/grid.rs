//! `--each NAME=A,B`: the points of a sweep.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::model::error::Error;

pub const MOST_JOBS: usize = 1000;

/// The environment variables of one job.
pub type Point = BTreeMap<String, String>;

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

impl fmt::Display for Axis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}={}", self.name, self.values.join(","))
    }
}

pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Fails unless ct can give a job a variable of this name.
pub fn check_name(name: &str) -> Result<(), Error> {
    if !is_variable(name) {
        return Err(Error::usage(format!(
            "{name:?} is not the name of an environment variable, such as LR"
        )));
    }
    if name == "PATH" {
        let why = "this would replace the PATH on which sbatch and the job find their programs";
        return Err(Error::usage(format!(
            "{why}; use another name, such as DATA_PATH"
        )));
    }
    Ok(())
}

/// Fails if the grid cannot be sent for so many files.
pub fn check(axes: &[Axis], files: usize) -> Result<(), Error> {
    let mut jobs = files;
    for axis in axes {
        jobs = jobs.saturating_mul(axis.values.len());
    }
    if jobs > MOST_JOBS && !axes.is_empty() {
        let message = format!("--each would send {jobs} jobs, and the limit is {MOST_JOBS}");
        return Err(Error::usage(message).hint("split the sweep, or use a job array"));
    }
    if let Some(name) = axes.iter().map(|axis| &axis.name).duplicates().next() {
        let hint = format!("give all its values at once: --each {name}=A,B");
        return Err(Error::usage(format!("--each names {name} twice")).hint(hint));
    }
    Ok(())
}

/// Every combination, the last axis changing fastest. With no axes, one empty point.
pub fn points(axes: &[Axis], files: usize) -> Result<Vec<Point>, Error> {
    check(axes, files)?;
    let mut points = vec![Point::new()];
    for axis in axes {
        let mut longer = Vec::new();
        for (point, value) in points.iter().cartesian_product(&axis.values) {
            let mut point = point.clone();
            point.insert(axis.name.clone(), value.clone());
            longer.push(point);
        }
        points = longer;
    }
    Ok(points)
}

/// `LR=1e-3 SEED=1`
pub fn display(point: &Point) -> String {
    point
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .join(" ")
}
