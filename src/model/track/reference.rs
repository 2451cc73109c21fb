//! How users name jobs: `hpc1:4821`, `hpc1 4821`, `4821` and `last`.

use std::fmt;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;
use crate::model::slurm::job_id::JobId;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct JobRef {
    pub host: Host,
    pub id: JobId,
}

impl JobRef {
    pub fn new(host: &Host, id: &JobId) -> Self {
        Self {
            host: host.clone(),
            id: id.clone(),
        }
    }
}

impl fmt::Display for JobRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.id)
    }
}

/// A reference as typed, before the project's history fills in the rest.
#[derive(Debug, PartialEq)]
pub enum Typed {
    Full(JobRef),
    Bare(JobId),
    Last,
}

/// A host on its own applies to the bare ids that follow it.
pub fn parse(words: &[String]) -> Result<Vec<Typed>, Error> {
    let malformed = |word: &str| {
        Error::new(ErrorKind::Usage, format!("{word:?} is not a job reference"))
            .hint("write HOST:ID, HOST ID, a job number or last; `ct st` lists references")
    };
    let mut typed = Vec::new();
    let mut current_host = None;
    for (position, word) in words.iter().enumerate() {
        let id_follows = words
            .get(position + 1)
            .is_some_and(|next| next.parse::<JobId>().is_ok());
        if word == "last" {
            typed.push(Typed::Last);
        } else if let Ok(id) = word.parse() {
            typed.push(match &current_host {
                Some(host) => Typed::Full(JobRef::new(host, &id)),
                None => Typed::Bare(id),
            });
        } else if let Some((host, id)) = word.split_once(':') {
            let (host, id) = host
                .parse()
                .ok()
                .zip(id.parse().ok())
                .ok_or_else(|| malformed(word))?;
            typed.push(Typed::Full(JobRef { host, id }));
        } else {
            let host = word.parse().ok().filter(|_| id_follows);
            current_host = Some(host.ok_or_else(|| malformed(word))?);
        }
    }
    Ok(typed)
}

/// The ids of each host, with hosts in the order of their first mention.
pub fn by_host(references: &[JobRef]) -> Vec<(Host, Vec<JobId>)> {
    let mut groups: Vec<(Host, Vec<JobId>)> = Vec::new();
    for JobRef { host, id } in references {
        match groups.iter_mut().find(|(known, _)| known == host) {
            Some((_, ids)) if ids.contains(id) => {}
            Some((_, ids)) => ids.push(id.clone()),
            None => groups.push((host.clone(), vec![id.clone()])),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(line: &str) -> Option<String> {
        let words: Vec<String> = line.split(' ').map(String::from).collect();
        let shown = parse(&words).ok()?.into_iter().map(|typed| match typed {
            Typed::Full(reference) => reference.to_string(),
            Typed::Bare(id) => format!("?:{id}"),
            Typed::Last => "last".to_owned(),
        });
        Some(shown.collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn every_form_parses() {
        assert_eq!(
            parsed("a:1_[0-8:2] 2 last").as_deref(),
            Some("a:1_[0-8:2] ?:2 last")
        );
        assert_eq!(
            parsed("a 1 2 b 3_[0-8:2]").as_deref(),
            Some("a:1 a:2 b:3_[0-8:2]")
        );
        for line in ["a", "a:", ":1", "a:x", "a b 1", "a:-1"] {
            assert_eq!(parsed(line), None, "{line}");
        }
    }
}
