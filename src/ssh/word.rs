//! Quoting. Every value reaches a cluster's shell through [`Word::text`].

use std::fmt;

use itertools::Itertools;

/// One word of shell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Word(String);

impl Word {
    /// The one quoting function: the shell sees exactly `value`.
    pub fn text(value: impl fmt::Display) -> Self {
        let value = value.to_string().replace('\0', "");
        if !value.is_empty() && value.chars().all(needs_no_quotes) {
            return Self(value);
        }
        Self(format!("'{}'", value.replace('\'', r"'\''")))
    }

    /// Shell that ct itself wrote.
    pub fn code(code: impl Into<String>) -> Self {
        Self(code.into())
    }

    /// `pattern` with only its wildcards left to the shell.
    pub fn glob(pattern: &str) -> Self {
        let mut word = Self::default();
        for part in pattern.split_inclusive(is_wildcard) {
            let text = part.strip_suffix(is_wildcard).unwrap_or(part);
            if !text.is_empty() {
                word.push(&Self::text(text));
            }
            word.push(&Self::code(&part[text.len()..]));
        }
        word
    }

    /// Adds `part` with no space before it.
    pub fn push(&mut self, part: &Self) {
        self.0 += &part.0;
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Quoted values with spaces between them.
pub fn words<T: fmt::Display>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(Word::text).join(" ")
}

fn needs_no_quotes(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-./,:=+@%".contains(character)
}

fn is_wildcard(character: char) -> bool {
    "*?[]!".contains(character)
}
