//! `ct st`

mod poll;
mod watch;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::flags::{self, Format};
use crate::model::error::{Done, Error, ErrorKind, sift};
use crate::model::names::Host;
use crate::model::slurm::job::Job;
use crate::monitor::{Tracker, Tracking};
use crate::ssh::fan_out::{fan_out, in_waves};
use crate::store::records::Records;
use crate::view::jobs::{Row, Sweeps};
use crate::view::table::Stream;
use crate::view::{self, text};
use crate::workspace::Workspace;

/// `-a` lists so many of the project's jobs on each cluster, the newest ones.
const MOST_PROJECT_JOBS: usize = 5000;

/// Show your jobs, or with `all` everyone's
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct st                  your jobs on all clusters
  ct st hpc1 gpu1 -a     on these two, with the ones that ended
  ct st all hpc1         the jobs of all users
  ct st -w               redraw every 5 seconds; q or Ctrl-C ends it")]
pub struct Args {
    /// `all` for every user's jobs, then clusters [default: all clusters]
    #[arg(value_name = "CLUSTER")]
    words: Vec<String>,
    /// Add ended jobs: this project's, and your others of the last 24 hours
    #[arg(short, long)]
    all: bool,
    /// Keep the list up to date
    #[arg(short, long, conflicts_with = "json")]
    watch: bool,
    /// Seconds between updates
    #[arg(long, value_name = "SECONDS", default_value = "5", requires = "watch", value_parser = interval)]
    interval: Duration,
    #[command(flatten)]
    pub format: Format,
}

fn interval(text: &str) -> Result<Duration, String> {
    let is_polite = |interval: &Duration| interval.as_millis() >= 100;
    Some(flags::duration(text)?)
        .filter(is_polite)
        .ok_or_else(|| "that would flood Slurm's controller; sites like 5 or more".to_owned())
}

/// Whose jobs are listed.
enum Scope {
    Everyone,
    Live,
    /// With the numbers of the project's jobs on each host.
    WithEnded(HashMap<Host, BTreeSet<u64>>),
}

impl Scope {
    fn with_ended(workspace: &Workspace) -> Result<Self, Error> {
        let mut numbers: HashMap<Host, BTreeSet<u64>> = HashMap::new();
        if let Some((project, _)) = workspace.find_project()? {
            for sent in Records::read(&project)?.history.all().iter().rev() {
                let numbers = numbers.entry(sent.order.host.clone()).or_default();
                if numbers.len() < MOST_PROJECT_JOBS {
                    numbers.insert(sent.id.base);
                } else {
                    view::warn(format!(
                        "{}: only this project's newest {MOST_PROJECT_JOBS} jobs are listed",
                        sent.order.host
                    ));
                }
            }
        }
        Ok(Self::WithEnded(numbers))
    }

    fn jobs(&self, tracker: &mut Tracker) -> Result<Vec<Job>, Error> {
        match self {
            Self::Everyone => tracker.everyone(),
            Self::Live => Ok(tracker
                .mine(&BTreeSet::new())?
                .into_iter()
                .filter(|job| job.state.is_live())
                .collect()),
            Self::WithEnded(numbers) => {
                tracker.with_ended(numbers.get(&tracker.host).unwrap_or(&BTreeSet::new()))
            }
        }
    }

    fn is_everyone(&self) -> bool {
        matches!(self, Self::Everyone)
    }
}

/// Live jobs host by host, the running ones first; then the others, the most recent first.
fn sorted(mut rows: Vec<Row>) -> Vec<Row> {
    let mut hosts: Vec<_> = rows.iter().map(|(host, _)| *host).collect();
    hosts.dedup();
    rows.sort_by_cached_key(|(host, job)| {
        let gone = (!job.state.is_live())
            .then(|| Reverse((job.ended_at.or(job.submitted_at), job.id.base)));
        (
            gone,
            hosts.iter().position(|known| known == host),
            job.state.is_waiting(),
            &job.id,
        )
    });
    rows
}

pub fn run(workspace: &Workspace, args: &Args) -> Result<Done, Error> {
    let (everyone, names): (Vec<_>, Vec<_>) =
        args.words.iter().cloned().partition(|word| word == "all");
    if !everyone.is_empty() && args.all {
        return Err(
            Error::new(ErrorKind::Usage, "`st all` cannot add ended jobs")
                .hint("write `ct st -a` for yours, or `ct st all`"),
        );
    }
    let hosts = workspace.clusters(&names)?;
    let scope = match everyone.is_empty() {
        false => Scope::Everyone,
        true if args.all => Scope::with_ended(workspace)?,
        true => Scope::Live,
    };
    let tracking = Tracking::new(workspace)?;
    if args.watch && !workspace.ssh.is_rehearsal() {
        return watch::run(workspace, &tracking, &hosts, &scope, args.interval);
    }
    let ask = |host: &Host| {
        let mut tracker = tracking.host(host);
        let jobs = scope.jobs(&mut tracker)?;
        if let Some(why) = tracker.accounting_error.filter(|_| args.all) {
            view::note(format!(
                "{host}: {why}, so only ended jobs that ct has seen are listed"
            ));
        }
        Ok((host.clone(), jobs))
    };
    let sweeps = || {
        if scope.is_everyone() {
            Sweeps::new()
        } else {
            tracking.history.of_sweeps()
        }
    };
    let mut errors = Vec::new();
    if args.format.json {
        let answers = sift(fan_out(&hosts, ask), &mut errors);
        view::json::print_list(
            "jobs",
            &view::jobs::objects(&sorted(view::jobs::rows(&answers)), &sweeps()),
            &errors,
        )?;
        return Ok(errors.into());
    }
    let (mut has_header, mut idle) = (false, Vec::new());
    in_waves(&hosts, ask, |wave| {
        let answers = sift(wave, &mut errors);
        let rows = sorted(view::jobs::rows(&answers));
        view::jobs::table(&rows, &sweeps(), scope.is_everyone())
            .print_to(Stream::Stdout, !has_header)?;
        has_header |= !rows.is_empty();
        for (host, jobs) in &answers {
            match jobs.is_empty() {
                true => idle.push(host.clone()),
                false if scope.is_everyone() => {
                    view::note(format!("{host}: {}", view::jobs::tally(jobs)))
                }
                false => {}
            }
        }
        Ok::<_, Error>(())
    })?;
    if !idle.is_empty() && (!has_header || scope.is_everyone()) {
        view::note(format!("no jobs on {}", text::some_of(&idle)));
    }
    Ok(errors.into())
}
