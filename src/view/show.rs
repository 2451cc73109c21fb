//! `ct show`: one job, why it waits or failed, and what to try.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::jobs::{JobObject, Jobs};
use super::text::{self, or_empty};
use super::{Report, Ui};
use crate::model::error::Result;
use crate::model::names::ObjectId;
use crate::model::reference::JobRef;
use crate::model::results::kept::JobResult;
use crate::model::results::number::Number;
use crate::model::run::spec::Defaults;
use crate::model::run::submission::Submission;
use crate::model::run::values;
use crate::model::slurm::job::Job;
use crate::model::slurm::sbatch_option::SbatchOption;
use crate::model::track::describe::tally;
use crate::model::track::diagnosis::{Advice, Diagnosis};
use crate::model::track::label::Label;
use crate::model::units::{brief, from_now};
use crate::model::words::arguments;
use crate::monitor::inspect::{Extras, Inspection};
use crate::remote::health::{GpuSample, QueuePlace};

#[derive(Serialize)]
struct Details<'a> {
    #[serde(flatten)]
    job: JobObject<'a>,
    path: Option<&'a str>,
    commit: Option<&'a ObjectId>,
    found_commit: Option<&'a ObjectId>,
    pinned: bool,
    snapshot: bool,
    defaults: Option<&'a Defaults>,
    options: &'a [SbatchOption],
    args: &'a [String],
    after: &'a [JobRef],
    workdir: Option<&'a str>,
    why: Option<String>,
    memory_bytes: Option<u64>,
    peak_memory_bytes: Option<u64>,
    stdout_path: Option<&'a str>,
    stderr_path: Option<&'a str>,
    last_lines: &'a [String],
    why_line: Option<String>,
    metrics: BTreeMap<String, Option<Number>>,
    silent_seconds: Option<u64>,
    gpu_samples: &'a [GpuSample],
    queue_place: Option<QueuePlace>,
    next: String,
    #[serde(skip)]
    remark: Option<&'static str>,
}

impl<'a> Details<'a> {
    fn new(inspection: &'a Inspection, job: &'a Job, extras: &'a Extras) -> Self {
        let sent = inspection.sent.as_ref();
        let spec = sent.map(|sent| &sent.spec);
        let result = Some(&inspection.result).filter(|result| result.job.id == job.id);
        let diagnosis = Diagnosis {
            reference: &inspection.reference,
            job,
            clues: result.map_or(&[], JobResult::clues),
            details: sent.map(|sent| &sent.job.details),
            parents: &inspection.parents,
        };
        let advice = match inspection.newer_try(job) {
            Some(newer) if job.state.has_failed() => Advice::for_newer_try(&newer),
            _ => diagnosis.advice(),
        };
        let metrics = &inspection.metrics;
        let numbers = metrics
            .columns
            .iter()
            .map(|metric| result?.number(metrics, metric));
        Self {
            job: JobObject::new(
                &inspection.reference.host,
                job,
                sent.map(Label::of).as_ref(),
            ),
            path: spec
                .map(|spec| spec.path.as_str())
                .or(job.paths.script.as_deref()),
            commit: spec.map(|spec| &spec.commit),
            found_commit: extras.found_commit.as_ref(),
            pinned: spec.is_some_and(|spec| spec.pinned),
            snapshot: spec.is_some_and(|spec| spec.snapshot),
            defaults: spec.map(|spec| &spec.defaults),
            options: spec.map_or(&[], |spec| &spec.options),
            args: spec.map_or(&[], |spec| &spec.args),
            after: &inspection.parents,
            workdir: job.paths.workdir.as_deref(),
            why: diagnosis.why(),
            memory_bytes: job.memory_bytes,
            peak_memory_bytes: extras.peak_memory_bytes,
            stdout_path: extras.tail.stdout_path.as_deref(),
            stderr_path: extras.tail.stderr_path.as_deref(),
            last_lines: &extras.tail.last_lines,
            why_line: diagnosis.cause().and_then(|cause| cause.line),
            metrics: metrics.keys().into_iter().zip(numbers).collect(),
            silent_seconds: result.and_then(|result| result.job.silent_seconds),
            gpu_samples: &extras.gpus,
            queue_place: extras.queue_place,
            next: advice.command,
            remark: advice.remark,
        }
    }
}

impl Serialize for Inspection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let no_extras = Extras::default();
        let mut jobs = Vec::new();
        for job in &self.rows {
            let extras = if job.id == self.result.job.id {
                &self.extras
            } else {
                &no_extras
            };
            jobs.push(Details::new(self, job, extras));
        }
        Jobs { jobs }.serialize(serializer)
    }
}

impl Report for Inspection {
    fn print(&self, ui: &Ui) -> Result<()> {
        let details = Details::new(self, &self.result.job, &self.extras);
        let mut sheet = Sheet::default();
        sheet.add_state(self, &details);
        sheet.add_making(self, &details);
        sheet.add_use(&self.result.job, &details);
        sheet.add_health(&details);
        sheet.add_metrics(self);
        sheet.add_logs(&details);
        if self.extras.tail.is_missing {
            sheet.add("log", "not found".to_owned());
        }
        if !(self.extras.tail.is_missing && details.next.starts_with("ct log")) {
            sheet.add("next", details.next);
        }
        sheet.add(
            "",
            or_empty(details.remark.map(|remark| format!("({remark})"))),
        );
        for line in sheet.lines {
            ui.line(&line)?;
        }
        Ok(())
    }
}

/// Labelled lines. One with no value is left out.
#[derive(Default)]
struct Sheet {
    lines: Vec<String>,
}

impl Sheet {
    fn add(&mut self, label: &str, value: String) {
        if !value.is_empty() {
            self.lines.push(format!("{label:<10} {value}"));
        }
    }

    fn add_state(&mut self, inspection: &Inspection, details: &Details) {
        let job = &inspection.result.job;
        self.add("job", format!("{}  {}", inspection.reference, job.name));
        if inspection.rows.len() > 1 {
            self.add(
                "tasks",
                format!("{}; below is {}", tally(&inspection.rows), job.id),
            );
        }
        match job.telling_exit() {
            Some(exit) => self.add("state", format!("{}, {exit}", job.state)),
            None => self.add("state", job.state.to_string()),
        }
        let label = inspection.sent.as_ref().map(Label::of).unwrap_or_default();
        self.add(
            "part",
            or_empty(label.part_in_words(job)).replace("part ", ""),
        );
        if job.restart_count() > 0 && label.part_in_words(job).is_none() {
            self.add(
                "restarts",
                format!("{}, since it was requeued", job.restart_count()),
            );
        }
        self.add(
            "run",
            or_empty(label.run_name.map(|name| format!("@{name}"))),
        );
        self.add("why", or_empty(details.why.as_ref()));
        self.add(
            "",
            or_empty(details.why_line.as_ref().map(|line| format!("| {line}"))),
        );
    }

    fn add_making(&mut self, inspection: &Inspection, details: &Details) {
        self.add("script", or_empty(details.path));
        if let Some(Submission { spec, .. }) = &inspection.sent {
            let pinned = if spec.pinned { ", pinned" } else { "" };
            if spec.snapshot {
                self.add(
                    "commit",
                    format!("{}, a snapshot of the work tree", spec.commit.short()),
                );
                self.add("changes", format!("git show {}", spec.commit.short()));
            } else {
                self.add("commit", format!("{}{pinned}", spec.commit.short()));
            }
            if let Some(found) = details.found_commit.filter(|found| **found != spec.commit) {
                self.add(
                    "found",
                    format!(
                        "{}, since the clone had moved when the job started",
                        found.short()
                    ),
                );
            }
            self.add("options", spec.options.iter().join(" "));
            let defaults = format!(
                "{} {}",
                spec.defaults.options.iter().join(" "),
                values::display(&spec.defaults.env)
            );
            self.add("defaults", defaults.trim().to_owned());
            self.add("arguments", arguments(&spec.args));
            self.add("values", values::display(&spec.env));
        }
        self.add("after", details.after.iter().join(" "));
    }

    fn add_use(&mut self, job: &Job, details: &Details) {
        self.add("partition", or_empty(job.partition.as_ref()));
        self.add("nodes", or_empty(job.nodes.as_ref()));
        self.add("gpus", or_empty(job.gpus.filter(|count| *count > 0)));
        self.add(
            "starts",
            or_empty(job.expected_start().map(date_and_distance)),
        );
        self.add("ended", or_empty(job.ended_at.map(date_and_distance)));
        self.add(
            "time",
            used_of_asked(job.elapsed_seconds, job.limit_seconds, brief),
        );
        let mut memory = used_of_asked(details.peak_memory_bytes, job.memory_bytes, text::bytes);
        if details.peak_memory_bytes.is_some() {
            memory += "; the peak is that of its largest task";
        }
        self.add("memory", memory);
    }

    fn add_health(&mut self, details: &Details) {
        if let Some(QueuePlace { place, of }) = details.queue_place {
            self.add(
                "queue",
                format!(
                    "place {place} of {of}, among the jobs that wait for room in its partition"
                ),
            );
        }
        for sample in details.gpu_samples {
            let unknown = || "?".to_owned();
            let percent = sample
                .use_percent
                .map_or_else(unknown, |percent| percent.to_string());
            let [used, total] = [sample.memory_used_bytes, sample.memory_total_bytes]
                .map(|bytes| bytes.map_or_else(unknown, text::bytes));
            let label = format!("gpu {}", sample.index);
            self.add(
                &label,
                format!("{percent}% in use, {used} of {total}, on {}", sample.node),
            );
        }
        let age = details.silent_seconds.map(brief);
        self.add(
            "log",
            or_empty(age.map(|age| format!("last written {age} ago"))),
        );
    }

    fn add_metrics(&mut self, inspection: &Inspection) {
        let metrics = &inspection.metrics;
        for metric in &metrics.columns {
            let number = inspection.result.number(metrics, metric);
            self.add(
                "metric",
                or_empty(number.map(|number| format!("{metric} {}", number.brief()))),
            );
        }
    }

    fn add_logs(&mut self, details: &Details) {
        self.add("folder", or_empty(details.workdir));
        self.add("stdout", or_empty(details.stdout_path));
        if details.stderr_path != details.stdout_path {
            self.add("stderr", or_empty(details.stderr_path));
        }
        if !details.last_lines.is_empty() {
            self.lines.push("last lines".to_owned());
        }
        for line in details.last_lines {
            self.lines.push(format!("  | {line}"));
        }
    }
}

fn date_and_distance(time: Timestamp) -> String {
    format!(
        "{} ({})",
        text::local_time(time, "%Y-%m-%d %H:%M"),
        from_now(time)
    )
}

fn used_of_asked(used: Option<u64>, asked: Option<u64>, in_words: fn(u64) -> String) -> String {
    match (used.map(in_words), asked.map(in_words)) {
        (Some(used), Some(asked)) => format!("{used} of {asked}"),
        (None, Some(asked)) => format!("{asked} asked; use not recorded"),
        (used, None) => used.unwrap_or_default(),
    }
}
