//! Counts and lists as they stand in a sentence.

use itertools::Itertools;

/// `1 job`, `2 jobs`.
pub fn count(amount: usize, noun: &str) -> String {
    let ending = if amount == 1 { "" } else { "s" };
    format!("{amount} {noun}{ending}")
}

/// The first few of many: `a, b and 7 more`.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    first_of(6, items)
}

pub fn first_of(most: usize, items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let shown = items
        .by_ref()
        .take(most)
        .map(|item| item.to_string())
        .join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `text` as one word that can be pasted into a shell.
pub fn pasteable(text: impl ToString) -> String {
    let text = text.to_string();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// A script's arguments as they would be typed.
pub fn arguments(args: &[String]) -> String {
    args.iter().map(pasteable).join(" ")
}

pub fn texts(items: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

/// Whether a shell takes it as the name of a variable.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
