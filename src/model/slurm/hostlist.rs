//! Slurm's host list expressions: `node[01-03,7],gpu1`.

use itertools::Itertools;

use crate::model::slurm::job_id::digits;

/// Well above the node count of the largest clusters.
pub const MOST_NODES: usize = 200_000;
const LONGEST_NAME: usize = 255;
const WIDEST_LABEL: usize = 20;

/// The names in `list`; `None` if it is malformed or has more than [`MOST_NODES`].
pub fn expand(list: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    for expression in split_outside_brackets(list) {
        names.extend(expand_one(expression, MOST_NODES - names.len())?);
    }
    Some(names)
}

/// The parts between the commas that are not in brackets.
pub fn split_outside_brackets(list: &str) -> Vec<&str> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut is_inside = false;
    for (position, character) in list.char_indices() {
        match character {
            '[' => is_inside = true,
            ']' => is_inside = false,
            ',' if !is_inside => {
                parts.push(&list[start..position]);
                start = position + 1;
            }
            _ => {}
        }
    }
    parts.push(&list[start..]);
    parts.retain(|part| !part.is_empty());
    parts
}

fn expand_one(expression: &str, room: usize) -> Option<Vec<String>> {
    let mut names = vec![String::new()];
    for piece in expression.split_inclusive(']') {
        let (prefix, labels) = match piece.split_once('[') {
            Some((prefix, ranges)) => (prefix, labels(ranges.strip_suffix(']')?, room)?),
            None => (piece, vec![String::new()]),
        };
        let longest = names.last()?.len() + prefix.len() + labels.last()?.len();
        if names.len() * labels.len() > room || longest > LONGEST_NAME {
            return None;
        }
        let pairs = names.iter().cartesian_product(&labels);
        names = pairs
            .map(|(name, label)| format!("{name}{prefix}{label}"))
            .collect();
    }
    Some(names)
}

fn labels(ranges: &str, room: usize) -> Option<Vec<String>> {
    let mut labels = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let width = first.len();
        let first: u32 = digits(first)?;
        let last: u32 = digits(last)?;
        let count = last.checked_sub(first)? as usize + 1;
        if labels.len() + count > room || width > WIDEST_LABEL {
            return None;
        }
        labels.extend((first..=last).map(|index| format!("{index:0width$}")));
    }
    Some(labels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_expand() {
        for (list, expected) in [
            ("node1", "node1"),
            ("n[08-10,3],gpu1", "n08 n09 n10 n3 gpu1"),
            ("r[1-2]n[1-2]-ib", "r1n1-ib r1n2-ib r2n1-ib r2n2-ib"),
        ] {
            assert_eq!(expand(list).unwrap().join(" "), expected);
        }
    }

    #[test]
    fn broken_and_huge_lists_are_refused() {
        for list in [
            "n[1-",
            "n[3-1]",
            "n[]",
            "n[0-4000000000]",
            "a[1-999]b[1-999]",
        ] {
            assert_eq!(expand(list), None, "{list}");
        }
    }
}
