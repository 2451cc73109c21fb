//! A path on a cluster, whose `~` and `$VARIABLES` only the cluster can expand.

use std::fmt;
use std::str::FromStr;

use super::error::Error;
use super::stored_as_text;
use super::words::is_variable;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RemotePath(String);

#[derive(Debug, PartialEq)]
pub enum Segment<'a> {
    /// `~` or `~user`, with the user's name.
    Home(&'a str),
    Variable(&'a str),
    Text(&'a str),
}

impl RemotePath {
    pub fn segments(&self) -> Vec<Segment<'_>> {
        let mut segments = Vec::new();
        let mut rest = self.0.as_str();
        if let Some(after) = rest.strip_prefix('~') {
            let (user, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            if user
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            {
                segments.push(Segment::Home(user));
                rest = path;
            }
        }
        while let Some((text, after)) = rest.split_once('$') {
            segments.push(Segment::Text(text));
            let braced = after
                .strip_prefix('{')
                .and_then(|inner| inner.split_once('}'));
            let end = after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let (name, tail) = braced.unwrap_or_else(|| after.split_at(end.unwrap_or(after.len())));
            let (segment, tail) = if is_variable(name) {
                (Segment::Variable(name), tail)
            } else {
                (Segment::Text("$"), after)
            };
            segments.push(segment);
            rest = tail;
        }
        segments.push(Segment::Text(rest));
        segments.retain(|segment| *segment != Segment::Text(""));
        segments
    }

    /// Whether the path starts from the folder that it is used in.
    pub fn is_relative(&self) -> bool {
        matches!(self.segments().first(), Some(Segment::Text(text)) if !text.starts_with('/'))
    }
}

impl FromStr for RemotePath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().is_empty() || text.contains('\0') {
            return Err(Error::usage(format!("{text:?} is not a path")));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for RemotePath {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

stored_as_text!(RemotePath);

#[cfg(test)]
mod tests {
    use super::Segment::{Home, Text, Variable};
    use super::*;

    #[test]
    fn only_home_and_variables_are_special() {
        for (text, expected) in [
            ("~/my demo", vec![Home(""), Text("/my demo")]),
            ("~ann/x", vec![Home("ann"), Text("/x")]),
            (
                "$SCRATCH/${USER}_x",
                vec![Variable("SCRATCH"), Text("/"), Variable("USER"), Text("_x")],
            ),
            ("/a/$(ls)/~", vec![Text("/a/"), Text("$"), Text("(ls)/~")]),
            ("${A:-b}", vec![Text("$"), Text("{A:-b}")]),
        ] {
            assert_eq!(text.parse::<RemotePath>().unwrap().segments(), expected);
        }
    }
}
