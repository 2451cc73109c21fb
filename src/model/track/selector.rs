//! What a word on the command line stands for: a job, the last job, a run, or a host.

use crate::model::names::{Host, RunName};
use crate::model::slurm::hostlist::split_outside_brackets;
use std::str::FromStr;

use crate::model::error::{Error, Result};
use crate::model::reference::JobRef;
use crate::model::slurm::job_id::JobId;

/// A selection as typed, before the project's history fills in the rest.
#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    /// `hpc1:4821`
    Job(JobRef),
    /// `4821`, on whichever host the project sent it to.
    Id(JobId),
    /// `last`
    Last,
    /// `@lr`
    Run(RunName),
    /// `@last`
    LastRun,
    /// `hpc1`
    Host(Host),
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        if word == "last" {
            return Ok(Self::Last);
        }
        if word == "@last" {
            return Ok(Self::LastRun);
        }
        if let Some(name) = word.strip_prefix('@') {
            return name.parse().map(Self::Run);
        }
        if let Ok(id) = word.parse() {
            return Ok(Self::Id(id));
        }
        if let Ok(reference) = word.parse() {
            return Ok(Self::Job(reference));
        }
        word.parse().map(Self::Host).map_err(|_| not_a_job(word))
    }
}

impl Selector {
    /// Also reads `hpc1 4821 4822`: a host before an id applies to the ids that follow.
    pub fn parse_all(words: &[String]) -> Result<Vec<Self>> {
        let parsed: Vec<Self> = words
            .iter()
            .flat_map(|word| spelled_out(word))
            .map(|word| word.parse())
            .collect::<Result<_>>()?;
        let mut selectors = Vec::new();
        let mut current_host = None;
        for (position, selector) in parsed.iter().enumerate() {
            if let [Self::Host(_), Self::Host(word), ..] = &parsed[position..] {
                return Err(not_a_job(word.as_str()));
            }
            let id_follows = matches!(parsed.get(position + 1), Some(Self::Id(_)));
            match (selector, current_host) {
                (Self::Host(host), _) if id_follows => current_host = Some(host),
                (Self::Id(id), Some(host)) => selectors.push(Self::Job(JobRef::new(host, id))),
                _ => selectors.push(selector.clone()),
            }
        }
        Ok(selectors)
    }

    /// Splits `hpc1:PATH`, `hpc1:4821:PATH` or `last:PATH` into the selector and the path.
    pub fn split_off(text: &str) -> Option<(Self, &str)> {
        let (first, rest) = text.split_once(':')?;
        if first == "last" || first.starts_with('@') {
            return Some((first.parse().ok()?, rest));
        }
        let host = first.parse().ok()?;
        if let Some((id, path)) = rest.split_once(':')
            && let Ok(id) = id.parse()
        {
            return Some((Self::Job(JobRef { host, id }), path));
        }
        Some((Self::Host(host), rest))
    }

    pub fn is_run(&self) -> bool {
        matches!(self, Self::Run(_) | Self::LastRun)
    }

    pub fn needs_history(&self) -> bool {
        matches!(self, Self::Id(_) | Self::Last)
    }
}

pub fn not_a_job(word: &str) -> Error {
    Error::usage(format!("{word:?} is not a job reference"))
        .hint("write HOST:ID, HOST ID, a job number, last or @NAME; `ct st` lists references")
}

/// `hpc1:1,2` is `hpc1:1 hpc1:2`, as scancel would read the ids.
fn spelled_out(word: &str) -> Vec<String> {
    let mut prefix = String::new();
    let mut words = Vec::new();
    for part in split_outside_brackets(word) {
        match part.split_once(':') {
            Some((host, _)) if !host.contains('[') => {
                prefix = format!("{host}:");
                words.push(part.to_owned());
            }
            _ if part.starts_with('@') => words.push(part.to_owned()),
            _ => words.push(format!("{prefix}{part}")),
        }
    }
    if words.is_empty() {
        words.push(word.to_owned());
    }
    words
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn show(selector: Selector) -> String {
        match selector {
            Selector::Job(reference) => reference.to_string(),
            Selector::Id(id) => format!("?:{id}"),
            Selector::Run(name) => format!("@{name}"),
            Selector::LastRun => "@last".to_owned(),
            Selector::Last => "last".to_owned(),
            Selector::Host(host) => format!("{host}:?"),
        }
    }

    #[test]
    fn every_form_parses() {
        for (line, expected) in [
            ("a:1_[0-8:2] 2 last", Some("a:1_[0-8:2] ?:2 last")),
            ("a 1 2 b 3_[0-8:2]", Some("a:1 a:2 b:3_[0-8:2]")),
            ("a b 1", None),
            ("a:", None),
            (":1", None),
            ("a:x", None),
            ("a:-1", None),
        ] {
            let words: Vec<String> = line.split(' ').map(String::from).collect();
            let shown = Selector::parse_all(&words).map(|all| all.into_iter().map(show).join(" "));
            assert_eq!(shown.ok().as_deref(), expected, "{line}");
        }
    }
}
