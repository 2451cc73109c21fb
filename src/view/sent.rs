//! What a run did.

use serde::{Serialize, Serializer};

use super::jobs::{JobObject, Jobs};
use super::table::{Fit, Table};
use super::{Report, Ui};
use crate::model::delivery::judge::Accepted;
use crate::model::error::Result;
use crate::model::names::{ObjectId, RepoPath};
use crate::model::track::label::Label;
use crate::model::words::{count, some_of};
use crate::send::{HostReport, Surveyed};
use crate::sink::Sink;

/// Of more jobs, a terminal gets the first and the last.
const MOST_LISTED: usize = 12;

/// A line for the host, after what the site and ct have to say about it.
pub fn print_host(ui: &Ui, report: &HostReport, surveyed: &Surveyed) {
    let host = report.host;
    for line in &report.site_messages {
        ui.note(&format!("{host} says: {line}"));
    }
    ui.warn_of_all(&report.warnings);
    let mut parts = Vec::new();
    if report.has_advanced && surveyed.was_behind(host) {
        parts.push(format!("moved to {}", surveyed.origin.commit.short()));
    }
    if report.sent > 0 {
        parts.push(format!("sent {}", count(report.sent, "job")));
    }
    if !report.unsent.is_empty() {
        parts.push(format!("not sent: {}", some_of(&report.unsent)));
    }
    let line = format!("{host}: {}", parts.join(", "));
    if !report.unsent.is_empty() {
        ui.note(&line);
    } else if !parts.is_empty() {
        ui.done(&line);
    }
    if report.sent > 0 && !report.unsent.is_empty() && !report.is_finished {
        ui.note(&format!(
            "{host}: the same command again sends only the rest"
        ));
    }
}

/// The jobs that a command answers for.
pub struct SentJobs<'a>(pub &'a [Accepted]);

#[derive(Serialize)]
struct SentObject<'a> {
    #[serde(flatten)]
    job: JobObject<'a>,
    path: &'a RepoPath,
    commit: &'a ObjectId,
    snapshot: bool,
}

impl Report for SentJobs<'_> {
    /// In a pipe just the references, so that `ct kill $(ct run all -y)` works.
    fn print(&self, ui: &Ui) -> Result<()> {
        let submissions = self.0.iter().map(|accepted| &accepted.submission);
        if !ui.stdout_is_terminal() {
            let references: Vec<_> = submissions
                .map(|sent| sent.reference().to_string())
                .collect();
            return ui.lines(&references);
        }
        let mut table = Table::new(&[("JOB", Fit::Whole), ("FILE", Fit::Cut)]);
        let count = self.0.len();
        for (position, sent) in submissions.enumerate() {
            if count <= MOST_LISTED || position == 0 || position + 1 == count {
                table.add(&[&sent.reference().to_string(), &sent.spec.label()]);
            } else if position == 1 {
                table.add(&["…", &format!("{} more", count - 2)]);
            }
        }
        ui.table(&table)
    }
}

impl Serialize for SentJobs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut jobs = Vec::new();
        for Accepted {
            submission, job, ..
        } in self.0
        {
            let spec = &submission.spec;
            let job = JobObject::new(&spec.host, job, Some(&Label::of(submission)));
            jobs.push(SentObject {
                job,
                path: &spec.path,
                commit: &spec.commit,
                snapshot: spec.snapshot,
            });
        }
        Jobs { jobs }.serialize(serializer)
    }
}
