//! `--each-from points.csv`: a header of names, and a row for each point.

use std::collections::HashMap;

use csv::{ReaderBuilder, StringRecord, Trim};
use itertools::Itertools;

use super::grid::{MOST_JOBS, TOO_MANY_HINT};
use crate::model::error::{Error, Result};
use crate::model::run::values::{self, Values};
use crate::model::words::is_variable;

pub fn parse(text: &str) -> Result<Vec<Values>> {
    let delimiter = delimiter(text);
    let text = &without_spaces_before_quotes(text, delimiter.into());
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes());
    let mut names = None;
    let mut points = Vec::new();
    let mut rows_of_points = HashMap::new();
    for row in reader.records() {
        let row = row.map_err(|error| Error::usage(error.to_string()))?;
        // Spreadsheets save empty rows, and some a first line that names the delimiter.
        if row.iter().all(str::is_empty) || names.is_none() && row[0].starts_with("sep=") {
            continue;
        }
        let at_line = |error: Error| error.prefixed(&format!("line {}: ", line_of(&row, text)));
        if rest_from(&row, text)
            .trim_start_matches([' ', '\u{feff}'])
            .starts_with('#')
        {
            let hint = "remove the line; a value that starts with # goes in double quotes";
            return Err(at_line(
                Error::usage("a CSV file has no comments").hint(hint),
            ));
        }
        let Some(names) = &names else {
            check_header(&row).map_err(at_line)?;
            names = Some(row);
            continue;
        };
        if points.len() == MOST_JOBS {
            let message = format!("it has more than {MOST_JOBS} points, which is the limit");
            return Err(Error::usage(message).hint(TOO_MANY_HINT));
        }
        let point = point_of(names, &row).map_err(at_line)?;
        if let Some(earlier) = rows_of_points.insert(point.clone(), row.clone()) {
            let earlier = line_of(&earlier, text);
            return Err(at_line(Error::usage(format!(
                "it repeats line {earlier}, which would send one job twice"
            ))));
        }
        points.push(point);
    }
    if points.is_empty() {
        return Err(Error::usage("it has no points")
            .hint("write a first row of names, such as LR,SEED, and a row for each point"));
    }
    Ok(points)
}

/// No name has one of these, so the first in the file is the header's.
fn delimiter(text: &str) -> u8 {
    let header = text
        .split(['\r', '\n'])
        .find(|line| !line.trim().is_empty())
        .unwrap_or("");
    header
        .bytes()
        .find(|byte| b",;\t".contains(byte))
        .unwrap_or(b',')
}

/// People type `1, "x"`, and the reader takes a quote as such only right after the delimiter.
fn without_spaces_before_quotes(text: &str, delimiter: char) -> String {
    let mut pieces: Vec<_> = text.split('"').collect();
    let last = pieces.len() - 1;
    for outside in pieces[..last].iter_mut().step_by(2) {
        let trimmed = outside.trim_end_matches(' ');
        if trimmed.ends_with([delimiter, '\n', '\r']) {
            *outside = trimmed;
        }
    }
    pieces.join("\"")
}

/// A list of words with no first row would lose its first word to the name. `words` are those of the
/// command, which may show that the name is meant.
pub fn check_has_header(points: &[Values], words: &[String]) -> Result<()> {
    let Some(Ok(name)) = points.first().map(|point| point.keys().exactly_one()) else {
        return Ok(());
    };
    let is_word = |text: &String| is_variable(text) && text.contains(char::is_lowercase);
    let is_list = is_word(name) && points.iter().flat_map(Values::values).all(is_word);
    if !is_list || words.iter().any(|word| values::is_used_in(word, name)) {
        return Ok(());
    }
    let message =
        format!("its first row, {name}, looks like a value, and must be the variable's name");
    Err(Error::usage(message).hint("start the file with a name in capitals, such as OPTIMIZER"))
}

/// The reader counts from the end of the row before, which may be above empty lines.
fn rest_from<'a>(row: &StringRecord, text: &'a str) -> &'a str {
    let end_of_last = row
        .position()
        .map_or(0, |position| position.byte() as usize);
    text.get(end_of_last..)
        .unwrap_or("")
        .trim_start_matches(['\r', '\n'])
}

fn line_of(row: &StringRecord, text: &str) -> usize {
    let rest = rest_from(row, text);
    let before = text[..text.len() - rest.len()].replace("\r\n", "\n");
    before.matches(['\r', '\n']).count() + 1
}

fn check_header(names: &StringRecord) -> Result<()> {
    for name in names.iter().filter(|name| !name.is_empty()) {
        values::check_name(name)
            .map_err(|error| error.hint("the first row must hold the names, such as LR,SEED"))?;
    }
    match names
        .iter()
        .filter(|name| !name.is_empty())
        .duplicates()
        .next()
    {
        Some(name) => Err(Error::usage(format!("{name} is there twice"))),
        None => Ok(()),
    }
}

fn point_of(names: &StringRecord, row: &StringRecord) -> Result<Values> {
    let mut point = Values::new();
    for column in 0..names.len().max(row.len()) {
        match (names.get(column).unwrap_or(""), row.get(column)) {
            ("", None | Some("")) => {}
            ("", Some(value)) => {
                return Err(Error::usage(format!("{value:?} stands under no name"))
                    .hint("put a value that has a comma in double quotes"));
            }
            (name, None) => return Err(Error::usage(format!("it has no value for {name}"))),
            (name, Some(value)) if value.contains(['\r', '\n']) => {
                return Err(
                    Error::usage(format!("the value for {name} goes over several lines"))
                        .hint("a closing quote may be missing"),
                );
            }
            (name, Some(value)) => {
                point.insert(name.to_owned(), value.to_owned());
            }
        }
    }
    Ok(point)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_works_as_a_spreadsheet_saves_it_or_the_cause_is_named() {
        for (text, expected) in [
            ("A,B\n1,x\n2,\"y,z\"\n", "A=1 B=x | A=2 B=y,z"),
            ("\u{feff}A;B\r\n1;y,z\r\n;\r\n", "A=1 B=y,z"),
            ("sep=;\nA;B;\n1; 2 ;\n", "A=1 B=2"),
            ("\nA\tB\r1\t\r", "A=1 B="),
            ("A\n1\n2", "A=1 | A=2"),
            ("A,B\r\n\r\n1\r\n", "line 3: it has no value for B"),
            ("A,B\n1,2,3\n", "line 2: \"3\" stands under no name"),
            (
                "A\n1\n1\n",
                "line 3: it repeats line 2, which would send one job twice",
            ),
            (
                "A,B\n1,\"2\n3,4\n",
                "line 2: the value for B goes over several lines",
            ),
            (
                "My sweep,\nA,B\n",
                "line 1: \"My sweep\" is not the name of an environment variable, such as LR",
            ),
            (
                "A,B\n1, \"x, y\"\n\"#2\",\" \"\"\"",
                "A=1 B=x, y | A=#2 B=\"",
            ),
            ("A\n1\n# old\n", "line 3: a CSV file has no comments"),
            ("A,B\n", "it has no points"),
        ] {
            let shown = parse(text).map_or_else(
                |error| error.message,
                |points| points.iter().map(values::display).join(" | "),
            );
            assert_eq!(shown, expected, "{text:?}");
        }
    }
}
