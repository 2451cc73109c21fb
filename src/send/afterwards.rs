//! `--wait`, `-f` and `--json`, once the jobs are sent and the lock is free.

use serde::Serialize;

use crate::interrupt;
use crate::model::error::{Done, Error};
use crate::model::plan::order::Submission;
use crate::model::slurm::job::Job;
use crate::model::track::reference::JobRef;
use crate::monitor::follow::{self, Mode};
use crate::monitor::logs::Streams;
use crate::monitor::{Tracking, wait};
use crate::view;
use crate::view::json::{self, JobObject};
use crate::view::table::Stream;
use crate::workspace::Workspace;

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
        workspace: &Workspace,
        mut jobs: Vec<(Submission, Job)>,
        mut done: Done,
    ) -> Result<Done, Error> {
        if (self.wait || self.follow) && !interrupt::requested() {
            // Said now as well, since the end may be hours away.
            done.errors.iter().for_each(view::warn_of);
            let tracking = Tracking::new(workspace)?;
            let references: Vec<JobRef> = jobs.iter().map(|(sent, _)| sent.reference()).collect();
            for reference in references.iter().filter(|_| self.follow) {
                let followed = follow::show(
                    &tracking,
                    reference,
                    Mode::Follow,
                    Streams::Both,
                    FROM_THE_START,
                );
                done.add(followed.unwrap_or_else(|error| vec![error].into()));
            }
            if self.wait {
                let (ended, waited) = wait::wait(&tracking, &references, None);
                let rows = view::jobs::rows(&ended);
                if !self.json {
                    let stream = if view::stdout_is_terminal() {
                        Stream::Stdout
                    } else {
                        Stream::Stderr
                    };
                    view::jobs::table(&rows, &tracking.history.of_sweeps(), false)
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
            view::note("the jobs that were sent go on; `ct st` shows them");
        }
        if self.json {
            let objects = jobs
                .iter()
                .map(|(Submission { order, .. }, job)| SentObject {
                    job: JobObject::new(&order.host, job, Some(&order.env)),
                    path: order.path.as_str(),
                    commit: order.commit.as_str(),
                });
            json::print_list("jobs", &objects.collect::<Vec<_>>(), &done.errors)?;
        }
        Ok(done)
    }
}

/// The rows that the wait ended with, or else the job as it was sent.
fn with_results(sent: Submission, job: Job, rows: &[view::jobs::Row]) -> Vec<(Submission, Job)> {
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
