//! `sbatch --test-only` on a script's committed text, which leaves the clone where it is.

use itertools::Itertools;
use jiff::Timestamp;

use super::{Operation, clone, slurm};
use crate::model::error::Result;
use crate::model::names::{FileKey, Host};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::directives::header;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// Of a longer script only the directives travel.
const LARGEST_WHOLE: usize = 16 << 10;

/// A file to ask about.
pub struct Candidate {
    pub file: FileKey,
    pub text: String,
    /// With the target's defaults.
    pub options: Vec<SbatchOption>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Forecast {
    Accepted {
        start: Option<Timestamp>,
        /// By the cluster's own clock, so that those of two clusters compare.
        seconds_until_start: Option<i64>,
        nodes: Option<String>,
        partition: Option<String>,
    },
    /// With sbatch's words.
    Refused(String),
}

pub struct Check {
    script: Script,
    /// How many of the candidates fitted.
    pub count: usize,
}

impl Check {
    pub fn new(clone: &RemotePath, candidates: &[Candidate]) -> Self {
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY]).on_stdin();
        script.line(r#"check() { printf %s "$1" | SLURM_TIME_FORMAT=%s timely "${@:2}"; }"#);
        clone::enter(&mut script, clone);
        script.line("section clock date +%s");
        let mut count = 0;
        for candidate in candidates {
            let options = candidate.options.iter().map(SbatchOption::as_str);
            let command = words(["sbatch", "--test-only"].into_iter().chain(options));
            let line = format!(
                "section check check {} {command}",
                Word::text(shortened(&candidate.text))
            );
            if count > 0 && !script.has_room_for(line.len()) {
                break;
            }
            script.line(line);
            script.by_hand(format!("{command} <{}", Word::text(&candidate.file.path)));
            count += 1;
        }
        Self { script, count }
    }
}

fn shortened(text: &str) -> String {
    if text.len() <= LARGEST_WHOLE {
        return text.to_owned();
    }
    header(text).join("\n") + "\n:\n"
}

impl Operation for Check {
    /// One for each candidate that fitted.
    type Answer = Vec<Forecast>;

    fn script(&self) -> Script {
        self.script.clone()
    }

    fn parse(&self, reply: &Reply, host: &Host) -> Result<Vec<Forecast>> {
        clone::check_all(reply, host)?;
        let now = reply
            .output("clock")
            .and_then(slurm::time)
            .unwrap_or_else(Timestamp::now);
        reply
            .all("check")
            .map(|section| parse_forecast(section, now))
            .collect()
    }

    fn assumed_answer(&self) -> Vec<Forecast> {
        vec![
            Forecast::Accepted {
                start: None,
                seconds_until_start: None,
                nodes: None,
                partition: None
            };
            self.count
        ]
    }
}

fn parse_forecast(section: &Section, now: Timestamp) -> Result<Forecast> {
    if section.timed_out() || section.lacked_its_program() {
        slurm::output(section, "sbatch")?;
    }
    let words = format!("{}{}", section.output, section.stderr);
    if !section.succeeded() {
        return Ok(Forecast::Refused(words.trim().to_owned()));
    }
    let start = word_after(&words, " to start at ").and_then(slurm::time);
    Ok(Forecast::Accepted {
        start,
        seconds_until_start: start.map(|start| start.as_second() - now.as_second()),
        nodes: word_after(&words, " on nodes ").map(str::to_owned),
        partition: word_after(&words, " in partition ").map(str::to_owned),
    })
}

fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(phrase)?;
    rest.split_whitespace().next()
}
