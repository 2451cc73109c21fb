//! `-f`, `--wait` and `--json`. The jobs exist, so no failure here may hide them.

use crate::cli::flags::Afterwards;
use crate::cli::{Done, log};
use crate::interrupt;
use crate::model::delivery::judge::Accepted;
use crate::model::error::Result;
use crate::model::reference::NamedJob;
use crate::model::run::Run;
use crate::model::track::label::Label;
use crate::monitor::logs::Streams;
use crate::monitor::{HostJobs, Tracking, wait};
use crate::sink::Sink;
use crate::view::jobs::JobList;
use crate::view::log::LogPrinter;
use crate::view::sent::SentJobs;
use crate::view::{Stream, Ui};
use crate::workspace::Workspace;

/// A new job's log is shown whole, even if it waited its turn behind another's.
const ALL_LINES: u32 = 1_000_000_000;

pub fn finish(
    ui: &Ui,
    workspace: &Workspace,
    flags: &Afterwards,
    run: &Run,
    mut jobs: Vec<Accepted>,
    mut done: Done,
) -> Done {
    let stays = flags.wait || flags.follow;
    if stays && !interrupt::requested() {
        // Said now as well, since the end may be hours away.
        for error in &done.errors {
            ui.error(error);
        }
        match Tracking::for_runs(workspace, [run]) {
            Ok(tracking) => done.add(follow_or_wait(ui, &tracking, flags, &mut jobs)),
            Err(error) => done.errors.push(error),
        }
    }
    if let Some(last) = jobs.last().filter(|_| !stays && !flags.json) {
        ui.next_step(&match run.id.name() {
            Some(name) => format!("`ct show @{name}` shows the results as they come"),
            None => format!(
                "`ct st` shows the jobs, and `ct log -f {}` the output",
                last.named()
            ),
        });
    }
    if interrupt::requested() && !jobs.is_empty() {
        ui.note("the jobs that were sent go on; `ct st` shows them");
    }
    print_json(ui, flags, &jobs, done)
}

pub fn print_json(ui: &Ui, flags: &Afterwards, jobs: &[Accepted], done: Done) -> Done {
    if !flags.json {
        return done;
    }
    let printed = ui.json(SentJobs(jobs), &done.errors);
    done.after(printed)
}

/// Waiting puts their results in `jobs`.
fn follow_or_wait(
    ui: &Ui,
    tracking: &Tracking,
    flags: &Afterwards,
    jobs: &mut Vec<Accepted>,
) -> Done {
    let named: Vec<_> = jobs.iter().map(Accepted::named).collect();
    let mut done = Done::ok();
    if flags.follow {
        for job in &named {
            done.add(
                follow(ui, tracking, job).unwrap_or_else(|error| Done::with_errors(vec![error])),
            );
        }
    }
    if !flags.wait {
        return done;
    }
    let submissions = jobs.iter().map(|job| &job.submission);
    let references: Vec<_> = submissions.clone().map(|sent| sent.reference()).collect();
    let labels = submissions
        .map(|sent| (sent.key(), Label::of(sent)))
        .collect();
    tracking.notifier.expect(&references, &labels);
    let waited = wait::until_ended(tracking, &named, None);
    if !flags.json {
        done = done.after(print_results(ui, tracking, &waited.hosts));
    }
    *jobs = with_results(jobs, &waited.hosts);
    let has_succeeded = waited.have_all_completed();
    done.add(Done::with_errors(waited.errors).failing_unless(has_succeeded));
    done
}

fn follow(ui: &Ui, tracking: &Tracking, job: &NamedJob) -> Result<Done> {
    log::follow(
        &mut LogPrinter::new(ui, &job.reference.host, 1),
        tracking,
        &tracking.group_of(job)?,
        Streams::Both,
        ALL_LINES,
    )
}

/// In a pipe, stdout has the references alone.
fn print_results(ui: &Ui, tracking: &Tracking, hosts: &[HostJobs]) -> Result<()> {
    let stream = if ui.stdout_is_terminal() {
        Stream::Stdout
    } else {
        Stream::Stderr
    };
    let values = tracking.labels(hosts)?;
    ui.table_to(stream, &JobList::new(hosts, &values).table())
}

/// Each job becomes the rows that the wait ended with, if it has any.
fn with_results(jobs: &[Accepted], results: &[HostJobs]) -> Vec<Accepted> {
    let mut updated = Vec::new();
    for sent in jobs {
        let key = sent.submission.key();
        let on_host = results.iter().filter(|result| result.host == key.host);
        let rows = on_host.flat_map(|result| &result.jobs);
        let own: Vec<_> = rows.filter(|row| row.belongs_to(&key)).collect();
        for &row in &own {
            updated.push(Accepted {
                job: row.clone(),
                ..sent.clone()
            });
        }
        if own.is_empty() {
            updated.push(sent.clone());
        }
    }
    updated
}
