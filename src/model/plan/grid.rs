//! `--each NAME=A,B`: the points of a sweep.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use crate::model::error::Error;
use crate::model::slurm::sbatch_option::SbatchOption;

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

/// Fails if the grid cannot be sent for so many files. `listed` are the points of `--each-from`.
pub fn check(axes: &[Axis], listed: &[Point], files: usize) -> Result<(), Error> {
    let mut jobs = files.saturating_mul(listed.len().max(1));
    for axis in axes {
        jobs = jobs.saturating_mul(axis.values.len());
    }
    if jobs > MOST_JOBS && jobs > files {
        let message = format!("--each would send {jobs} jobs, and the limit is {MOST_JOBS}");
        return Err(Error::usage(message).hint("split the sweep, or use a job array"));
    }
    let listed_names = listed.iter().take(1).flat_map(Point::keys);
    if let Some(name) = axes
        .iter()
        .map(|axis| &axis.name)
        .chain(listed_names)
        .duplicates()
        .next()
    {
        let hint = format!("give all its values at once: --each {name}=A,B");
        return Err(Error::usage(format!("--each names {name} twice")).hint(hint));
    }
    Ok(())
}

/// Every combination, the last axis changing fastest. With no axes, one empty point.
pub fn points(axes: &[Axis], listed: &[Point], files: usize) -> Result<Vec<Point>, Error> {
    check(axes, listed, files)?;
    let mut points = if listed.is_empty() {
        vec![Point::new()]
    } else {
        listed.to_vec()
    };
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

pub fn fill_options(options: &[SbatchOption], point: &Point) -> Vec<SbatchOption> {
    let filled = |option: &SbatchOption| option.map_value(|text| fill(text, point));
    options.iter().map(filled).collect()
}

/// Replaces `{LR}` with the point's value, and `{{LR}}` with `{LR}`. `${LR}` and other names stay.
pub fn fill(text: &str, point: &Point) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        filled += &rest[..start];
        rest = &rest[start..];
        let is_variable = text[..text.len() - rest.len()].ends_with('$');
        let field = point
            .iter()
            .find_map(|(name, value)| field_at(rest, name, value))
            .filter(|_| !is_variable);
        let (replacement, after) = field.unwrap_or_else(|| ("{".to_owned(), &rest[1..]));
        filled += &replacement;
        rest = after;
    }
    filled + rest
}

/// What the start of `text` becomes, and the rest.
fn field_at<'a>(text: &'a str, name: &str, value: &str) -> Option<(String, &'a str)> {
    let field = format!("{{{name}}}");
    if let Some(rest) = text.strip_prefix(&format!("{{{field}}}")) {
        return Some((field, rest));
    }
    Some((value.to_owned(), text.strip_prefix(&field)?))
}

/// `LR=1e-3 SEED=1`
pub fn display(point: &Point) -> String {
    point
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_point_s_own_names_are_filled() {
        let point = Point::from([
            ("A".to_owned(), "{B}$".to_owned()),
            ("B".to_owned(), "2".to_owned()),
        ]);
        for (text, expected) in [
            ("x/{B}-{B}", "x/2-2"),
            ("{A}{B}", "{B}$2"),
            ("${B} {{B}} {C} {{C}} {", "${B} {B} {C} {{C}} {"),
            ("{\"lr\":{B}}", "{\"lr\":2}"),
        ] {
            assert_eq!(fill(text, &point), expected);
        }
    }
}
