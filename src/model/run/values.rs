//! The values that `--each` gives a job, and how they enter its arguments.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::model::error::Error;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::words::is_variable;

/// Environment variables, by name.
pub type Values = BTreeMap<String, String>;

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

/// The same for a variable whose value is not to be typed, and so is not repeated in the message.
pub fn check_name_alone(text: &str) -> Result<(), Error> {
    match text.split_once('=') {
        Some((name, _)) => Err(
            Error::usage(format!("write {name} alone, with no value")).hint(format!(
                "ct reads the value from your environment: export {name} first"
            )),
        ),
        None => check_name(text),
    }
}

pub fn fill_args(args: &[String], values: &Values) -> Vec<String> {
    args.iter().map(|arg| fill(arg, values)).collect()
}

pub fn fill_options(options: &[SbatchOption], values: &Values) -> Vec<SbatchOption> {
    let filled = |option: &SbatchOption| option.map_value(|text| fill(text, values));
    options.iter().map(filled).collect()
}

/// Replaces `{LR}` with the point's value, and `{{LR}}` with `{LR}`. `${LR}` and other names stay.
pub fn fill(text: &str, values: &Values) -> String {
    let mut filled = String::new();
    let mut rest = text;
    while let Some(start) = rest.find('{') {
        filled += &rest[..start];
        rest = &rest[start..];
        let is_variable = text[..text.len() - rest.len()].ends_with('$');
        let field = values
            .iter()
            .find_map(|(name, value)| field_at(rest, name, value))
            .filter(|_| !is_variable);
        let (replacement, after) = field.unwrap_or_else(|| ("{".to_owned(), &rest[1..]));
        filled += &replacement;
        rest = after;
    }
    filled + rest
}

/// Whether [`fill`] would put the value of `name` into `text`.
pub fn is_used_in(text: &str, name: &str) -> bool {
    let filled_with =
        |value: &str| fill(text, &Values::from([(name.to_owned(), value.to_owned())]));
    filled_with("a") != filled_with("b")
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
pub fn display(values: &Values) -> String {
    values
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_point_s_own_names_are_filled() {
        let values = Values::from([
            ("A".to_owned(), "{B}$".to_owned()),
            ("B".to_owned(), "2".to_owned()),
        ]);
        for (text, expected) in [
            ("x/{B}-{B}", "x/2-2"),
            ("{A}{B}", "{B}$2"),
            ("${B} {{B}} {C} {{C}} {", "${B} {B} {C} {{C}} {"),
            ("{\"lr\":{B}}", "{\"lr\":2}"),
        ] {
            assert_eq!(fill(text, &values), expected);
        }
    }
}
