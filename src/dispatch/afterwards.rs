//! `--wait`, `-f` and `--json`, once the jobs are sent and the lock is free.

use serde::Serialize;

use crate::context::Context;
use crate::interrupt;
use crate::model::fault::{Done, Fault};
use crate::model::job::Job;
use crate::model::order::Submission;
use crate::model::reference::JobRef;
use crate::tracking::follow::{self, Mode};
use crate::tracking::logs::Streams;
use crate::tracking::{Tracking, wait};
use crate::ui;
use crate::ui::json::{self, JobObject};
use crate::ui::table::Stream;

/// A new job's log is shown whole, even if it waited its turn behind another's.
const FROM_THE_START: u32 = 1_000_000_000;

/// What to do once the jobs are sent.
#[derive(clap::Args)]
pub struct Afterwards {
    /// Then wait for the jobs, as `ct wait` does
    #[arg(long)]
    pub wait: bool,
    /// Then follow the jobs' logs, as `ct log -f` does
    #[arg(short, long, conflicts_with = "json")]
    pub follow: bool,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Serialize)]
struct SentObject<'a> {
    #[serde(flatten)]
    job: JobObject<'a>,
    path: &'a str,
    commit: &'a str,
}

impl Afterwards {
    pub(super) fn finish(
        &self,
        context: &Context,
        mut jobs: Vec<(Submission, Job)>,
        mut done: Done,
    ) -> Result<Done, Fault> {
        if (self.wait || self.follow) && !interrupt::requested() {
            // Said now as well, since the end may be hours away.
            done.faults.iter().for_each(ui::warn_of);
            let tracking = Tracking::new(context)?;
            let references: Vec<JobRef> = jobs.iter().map(|(sent, _)| sent.reference()).collect();
            for reference in references.iter().filter(|_| self.follow) {
                let followed = follow::show(
                    &tracking,
                    reference,
                    Mode::Follow,
                    Streams::Both,
                    FROM_THE_START,
                );
                done.add(followed.unwrap_or_else(|fault| vec![fault].into()));
            }
            if self.wait {
                let (ended, waited) = wait::wait(&tracking, &references, None);
                let rows = ui::jobs::rows(&ended);
                if !self.json {
                    let stream = if ui::stdout_is_terminal() {
                        Stream::Stdout
                    } else {
                        Stream::Stderr
                    };
                    ui::jobs::table(&rows, &tracking.history.of_sweeps(), false)
                        .print_to(stream, true)?;
                }
                jobs = jobs
                    .into_iter()
                    .flat_map(|(sent, job)| with_results(sent, job, &rows))
                    .collect();
                done.add(waited);
            }
        }
        if interrupt::requested() && !jobs.is_empty() {
            ui::note("the jobs that were sent go on; `ct st` shows them");
        }
        if self.json {
            let objects = jobs
                .iter()
                .map(|(Submission { order, .. }, job)| SentObject {
                    job: JobObject::new(&order.host, job, Some(&order.env)),
                    path: order.path.as_str(),
                    commit: order.commit.as_str(),
                });
            json::print_list("jobs", &objects.collect::<Vec<_>>(), &done.faults)?;
        }
        Ok(done)
    }
}

/// The rows that the wait ended with, or else the job as it was sent.
fn with_results(sent: Submission, job: Job, rows: &[ui::jobs::Row]) -> Vec<(Submission, Job)> {
    let own = rows
        .iter()
        .filter(|(host, row)| **host == sent.order.host && row.id.base == sent.id.base);
    let own: Vec<_> = own.map(|(_, row)| (sent.clone(), (*row).clone())).collect();
    if own.is_empty() {
        vec![(sent, job)]
    } else {
        own
    }
}
