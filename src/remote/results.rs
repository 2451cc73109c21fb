//! The numbers in many logs and the lines that say why jobs failed, in one call.

use itertools::Itertools;
use jiff::Timestamp;

use super::shell::{self, Style};
use super::{Operation, log_list, slurm};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::{Host, MetricLabel};
use crate::model::results::metric::{Metrics, Series};
use crate::model::slurm::log_pattern::Piece;
use crate::model::track::cause;
use crate::ssh::frame::{garbled, tag};
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;
use crate::ssh::word::Word;

/// A curve has between half as many and as many.
const MOST_SAMPLES: usize = 160;
const SAMPLE_BYTES: usize = 32 << 10;

pub struct ReadResults {
    script: Script,
    label_count: usize,
    /// How many of each fitted.
    pub source_count: usize,
    pub failed_count: usize,
}

/// An entry for each path that fitted, which is `None` for a file that cannot be read.
#[derive(Default)]
pub struct ReadAnswer {
    pub files: Vec<Option<FileNumbers>>,
    pub clues: Vec<Option<Vec<String>>>,
}

#[derive(Clone)]
pub struct FileNumbers {
    pub changed_at: Option<Timestamp>,
    /// By label.
    pub series: Vec<Option<Series>>,
}

pub struct Wanted<'a> {
    pub metrics: &'a Metrics,
    /// The files to read numbers from.
    pub sources: &'a [Vec<Piece>],
    pub failed_logs: &'a [Vec<Piece>],
    /// A file's time takes one more process.
    pub with_times: bool,
}

impl ReadResults {
    pub fn new(wanted: &Wanted) -> Self {
        let Wanted {
            metrics,
            sources,
            failed_logs,
            with_times,
        } = *wanted;
        let labels = metrics.labels();
        let needs = log_list::needs_of(sources.iter().chain(failed_logs).flatten());
        let mut script = Script::new(needs, &[include_str!("results.sh")]);
        script.set("phrases", cause::phrases().join("\n"));
        if !sources.is_empty() {
            script.set("numbers", include_str!("numbers.awk"));
            script.set("with_times", with_times);
            script.set("CT_LABELS", labels.iter().join("\n"));
            script.set(
                "CT_SAMPLES",
                if metrics.with_curves { MOST_SAMPLES } else { 0 },
            );
        }
        let failed_count = log_list::define(&mut script, "each_failed_log", failed_logs);
        let source_count = log_list::define(&mut script, "each_source", sources);
        if let Some(first) = failed_logs.first() {
            script.line("long_section $((timeout * 20)) clues read_clues");
            script.by_hand(format!("tail {}", shell::log_path(first, Style::ByHand)));
        }
        if let Some(first) = sources.first() {
            script.line("long_section $((timeout * 20)) numbers read_numbers");
            script.by_hand(grep_by_hand(&labels, first));
        }
        Self {
            script,
            label_count: labels.len(),
            source_count,
            failed_count,
        }
    }

    fn parse_numbers(&self, output: &str) -> Option<Vec<Option<FileNumbers>>> {
        let mut files = Vec::new();
        for line in output.lines() {
            match line.split_once(' ')? {
                ("file", time) => files.push(Some(FileNumbers {
                    changed_at: slurm::time(time),
                    series: vec![None; self.label_count],
                })),
                ("missing", _) => files.push(None),
                _ => {
                    let (label, series) = parse_series(line)?;
                    *files.last_mut()?.as_mut()?.series.get_mut(label)? = Some(series);
                }
            }
        }
        (files.len() == self.source_count).then_some(files)
    }
}

fn grep_by_hand(labels: &[&MetricLabel], path: &[Piece]) -> String {
    let patterns = labels
        .iter()
        .map(|label| format!("-e {}", Word::text(label)))
        .join(" ");
    format!(
        "grep -F {patterns} {}",
        shell::log_path(path, Style::ByHand)
    )
}

fn parse_series(line: &str) -> Option<(usize, Series)> {
    let words: Vec<_> = line.split(' ').collect();
    let [label, count, last, min, max, stride, samples @ ..] = &words[..] else {
        return None;
    };
    let series = Series {
        count: count.parse().ok()?,
        last: last.parse().ok()?,
        min: min.parse().ok()?,
        max: max.parse().ok()?,
        stride: stride.parse().ok()?,
        samples: samples.iter().map(|word| word.parse()).try_collect().ok()?,
    };
    Some((label.parse().ok()?, series))
}

fn parse_clues(output: &str) -> Vec<Option<Vec<String>>> {
    let mut files = Vec::new();
    for text in output.split(&format!("\n{} ", tag())).skip(1) {
        let lines = text.strip_prefix("file \n").map(str::lines);
        let plain = |line| console::strip_ansi_codes(line).into_owned();
        files.push(lines.map(|lines| lines.map(plain).collect()));
    }
    files
}

impl Operation for ReadResults {
    type Answer = ReadAnswer;

    fn script(&self) -> Script {
        self.script.clone()
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<ReadAnswer> {
        let mut answer = ReadAnswer::default();
        if let Some(section) = reply.find("clues") {
            answer.clues = parse_clues(&section.output);
        }
        if answer.clues.len() != self.failed_count {
            return Err(garbled("it lacks some of the logs"));
        }
        if let Some(section) = reply.find("numbers") {
            // A log that could be read only in part must not pass for the whole.
            let series = self
                .parse_numbers(&section.output)
                .filter(|_| section.stderr.is_empty());
            let unreadable = Error::new(ErrorKind::NoLog, "cannot read the numbers in the logs");
            answer.files = series.ok_or_else(|| unreadable.quoting(&section.stderr))?;
        }
        Ok(answer)
    }

    fn assumed_answer(&self) -> ReadAnswer {
        ReadAnswer {
            files: vec![None; self.source_count],
            clues: vec![None; self.failed_count],
        }
    }
}

/// The ends of some files, in which to look for labels to suggest.
pub struct ReadEnds<'a>(pub &'a [Vec<Piece>]);

impl Operation for ReadEnds<'_> {
    type Answer = String;

    fn script(&self) -> Script {
        let mut script = Script::new(log_list::needs_of(self.0.iter().flatten()), &[]);
        log_list::define(&mut script, "each_log", self.0);
        script.line(format!("end_of() {{ tail -c {SAMPLE_BYTES} -- \"$1\"; }}"));
        script.line("section ends each_log end_of");
        script
    }

    fn parse(&self, reply: &Reply, _: &Host) -> Result<String> {
        Ok(console::strip_ansi_codes(&reply.section("ends")?.output).into_owned())
    }

    fn assumed_answer(&self) -> String {
        String::new()
    }
}
