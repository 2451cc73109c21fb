//! `sbatch --test-only` on a script's committed text, which leaves the clone where it is.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;

use super::{Operation, clone, slurm};
use crate::model::error::Result;
use crate::model::names::{FileKey, Host};
use crate::model::remote_path::RemotePath;
use crate::model::slurm::directives::{Directives, header};
use crate::model::slurm::gres;
use crate::model::slurm::options;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::units::{brief, parse_clock, parse_time_limit};
use crate::ssh::reply::{Reply, Section};
use crate::ssh::script::{Needs, Script};
use crate::ssh::word::{Word, words};

/// Of a longer script only the directives travel.
const LARGEST_WHOLE: usize = 16 << 10;

/// Estimates of "now" differ by this much.
pub const NOW_SECONDS: i64 = 3;

/// A file to ask about.
pub struct Candidate {
    pub file: FileKey,
    pub text: String,
    /// With the target's defaults.
    pub options: Vec<SbatchOption>,
}

impl Candidate {
    /// By type.
    pub fn gpus(&self) -> BTreeMap<String, u64> {
        let request = Directives::read(&self.text, &self.options).gpus;
        gres::gpus_by_type(&request.unwrap_or_default())
    }

    pub fn time_limit(&self) -> Option<u64> {
        parse_time_limit(&Directives::read(&self.text, &self.options).time?)
    }

    /// A QOS may lift the partition's limit, and under `--time-min` Slurm lowers the job's.
    fn time_that_must_fit(&self) -> Option<u64> {
        let words = options::words(&self.text, &self.options);
        let mut options = words.iter().filter_map(|word| options::recognise(word));
        let may_bend = options.any(|option| matches!(option.name, "qos" | "time-min"));
        self.time_limit().filter(|_| !may_bend)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Forecast {
    Accepted(Start),
    /// With sbatch's words.
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Start {
    pub at: Option<Timestamp>,
    /// By the cluster's own clock, so that those of two clusters compare.
    pub seconds_from_now: Option<i64>,
    pub nodes: Option<String>,
    pub partition: Option<String>,
    pub cpus: Option<u64>,
}

pub struct Check {
    script: Script,
    /// How many of the candidates fitted.
    pub count: usize,
    /// The seconds that each needs of its partition.
    time_limits: Vec<Option<u64>>,
}

impl Check {
    pub fn new(clone: &RemotePath, candidates: &[Candidate]) -> Self {
        let mut script = Script::new(Needs::Login, &[clone::LIBRARY]).on_stdin();
        script.line(r#"check() { printf %s "$1" | SLURM_TIME_FORMAT=%s timely "${@:2}"; }"#);
        clone::enter(&mut script, clone);
        script.line("section clock date +%s");
        let time_limits: Vec<_> = candidates
            .iter()
            .map(Candidate::time_that_must_fit)
            .collect();
        if time_limits.iter().any(Option::is_some) {
            script.line("section partitions timely sinfo -a -h -o '%R %l'");
        }
        let mut count = 0;
        for candidate in candidates {
            let options = candidate.options.iter().map(SbatchOption::as_str);
            let command = words(["sbatch", "--test-only"].into_iter().chain(options));
            let line = format!(
                "section check check {} {command}",
                Word::text(shortened(&candidate.text))
            );
            if count > 0 && !script.has_room_for(&line, 0) {
                break;
            }
            script.line(line);
            script.by_hand(format!("{command} <{}", Word::text(&candidate.file.path)));
            count += 1;
        }
        Self {
            script,
            count,
            time_limits,
        }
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
        let partitions = reply.output("partitions").unwrap_or("");
        let mut forecasts = Vec::new();
        for (section, seconds) in reply.all("check").zip(&self.time_limits) {
            let forecast = parse_forecast(section, now)?;
            let refusal = seconds.and_then(|seconds| too_long(&forecast, seconds, partitions));
            forecasts.push(refusal.unwrap_or(forecast));
        }
        Ok(forecasts)
    }

    fn assumed_answer(&self) -> Vec<Forecast> {
        vec![Forecast::Accepted(Start::default()); self.count]
    }
}

/// Slurm's test takes a job that is longer than its partition allows, which would wait for ever.
fn too_long(forecast: &Forecast, seconds: u64, partitions: &str) -> Option<Forecast> {
    let Forecast::Accepted(Start {
        partition: Some(name),
        ..
    }) = forecast
    else {
        return None;
    };
    let mut rows = partitions.lines().filter_map(|row| row.split_once(' '));
    let most = parse_clock(rows.find(|(own, _)| own == name)?.1.trim())?;
    let why = format!(
        "it asks for {}, and the partition {name} allows {}",
        brief(seconds),
        brief(most)
    );
    (seconds > most).then_some(Forecast::Refused(why))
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
    Ok(Forecast::Accepted(Start {
        at: start,
        cpus: word_after(&words, " using ").and_then(|count| count.parse().ok()),
        seconds_from_now: start.map(|start| start.as_second() - now.as_second()),
        nodes: word_after(&words, " on nodes ").map(str::to_owned),
        partition: word_after(&words, " in partition ").map(str::to_owned),
    }))
}

fn word_after<'a>(text: &'a str, phrase: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(phrase)?;
    rest.split_whitespace().next()
}
