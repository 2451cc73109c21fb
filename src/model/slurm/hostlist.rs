//! Slurm's host list expressions: `node[01-03,7],gpu1`.

use crate::model::slurm::job_id::digits;

/// Well above the node count of the largest clusters.
pub const MOST_NODES: usize = 200_000;
const LONGEST_NAME: usize = 255;

/// The names in `list`; `None` if it is malformed or has more than [`MOST_NODES`].
pub fn expand(list: &str) -> Option<Vec<String>> {
    let mut inside = false;
    let between_names = |c: char| {
        inside = c == '[' || inside && c != ']';
        c == ',' && !inside
    };
    let mut names = Vec::new();
    for expression in list
        .split(between_names)
        .filter(|expression| !expression.is_empty())
    {
        names.extend(expand_one(expression, MOST_NODES - names.len())?);
    }
    Some(names)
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
        let extend = |name| {
            labels
                .iter()
                .map(move |label| format!("{name}{prefix}{label}"))
        };
        names = names.iter().flat_map(extend).collect();
    }
    Some(names)
}

fn labels(ranges: &str, room: usize) -> Option<Vec<String>> {
    let mut labels = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (width, first, last) = (first.len(), digits::<u32>(first)?, digits::<u32>(last)?);
        if labels.len() + last.checked_sub(first)? as usize >= room || width > 20 {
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
