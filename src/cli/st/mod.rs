//! `ct st`

mod live;
mod own_command;
mod pane;
mod watch;

use std::collections::BTreeSet;
use std::time::Duration;

use crate::cli::Done;
use crate::cli::flags::{self, Format};
use crate::model::error::{Error, Result, successes};
use crate::model::names::Host;
use crate::model::slurm::job_id::JobNumber;
use crate::model::track::describe::tally;
use crate::model::track::filter::RunFilter;
use crate::model::track::label::Labels;
use crate::model::track::reconcile::AccountingStatus;
use crate::model::words::{some_of, texts};
use crate::monitor::listing::Scope;
use crate::monitor::{HostJobs, Tracking};
use crate::sink::Sink;
use crate::ssh::fan_out::{fan_out, in_waves};
use crate::store::history::History;
use crate::store::records::Records;
use crate::store::runs::Runs;
use crate::view::Ui;
use crate::view::jobs::{JobList, Users};
use crate::view::table::Table;
use crate::workspace::Workspace;
use crate::workspace::select::{Selection, held_error, unsent_error};

/// `-a` lists so many of the project's jobs on each cluster, the newest ones.
const MOST_PROJECT_JOBS: usize = 5000;

/// Show your jobs, or with `all` everyone's
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ct st                  your jobs on all clusters
  ct st hpc1 gpu1 -a     on these two, with the ones that ended
  ct st all hpc1         the jobs of all users
  ct st @lr              the jobs of one run
  ct st -w               a live screen, with logs and keys; ? lists them")]
pub struct Args {
    /// `all` for every user's jobs, then clusters or runs [default: all clusters]
    #[arg(value_name = "CLUSTER")]
    words: Vec<String>,
    /// Add ended jobs: this project's, and your others of the last 24 hours
    #[arg(short, long)]
    all: bool,
    /// Keep the list up to date
    #[arg(short, long, conflicts_with = "json")]
    watch: bool,
    /// Seconds between updates [default: 5, and 60 once no key is pressed]
    #[arg(long, value_name = "SECONDS", requires = "watch", value_parser = interval)]
    interval: Option<Duration>,
    #[command(flatten)]
    pub format: Format,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = flags::duration(text)?;
    if interval < Duration::from_millis(100) {
        return Err("that would flood Slurm's controller; sites like 5 or more");
    }
    Ok(interval)
}

/// What one host is asked for.
pub struct Query {
    host: Host,
    scope: Scope,
}

pub fn run(ui: &Ui, workspace: &Workspace, args: &Args) -> Result<Done> {
    let users = if args.words.iter().any(|word| word == "all") {
        Users::All
    } else {
        Users::Own
    };
    if users == Users::All && args.all {
        return Err(Error::usage("`st all` cannot add ended jobs")
            .hint("write `ct st -a` for yours, or `ct st all`"));
    }
    let (runs, names): (Vec<_>, Vec<_>) = args
        .words
        .iter()
        .filter(|word| *word != "all")
        .cloned()
        .partition(|word| word.starts_with('@'));
    let selection = Selection::of(workspace, &runs)?;
    let filter = RunFilter::of(&selection.runs);
    let queries = queries(ui, workspace, args, users, &names, &filter)?;
    let tracking = Tracking::new(workspace)?;
    if args.watch && !workspace.is_echo() {
        watch::watch(ui, &tracking, args, queries, users, filter)?;
        return Ok(Done::ok());
    }

    let mut errors = Vec::new();
    if args.format.json {
        let answers = successes(
            fan_out(&queries, |query| ask(ui, &tracking, query, &filter)),
            &mut errors,
        );
        let values = labels(&tracking, &answers, users)?;
        ui.json(sorted_list(&answers, &values, users), &errors)?;
    } else {
        let mut printer = WavePrinter {
            ui,
            tracking: &tracking,
            users,
            folds_runs: ui.stdout_is_terminal() && filter.is_empty(),
            has_printed_rows: false,
            idle: Vec::new(),
        };
        in_waves(
            &queries,
            |query| ask(ui, &tracking, query, &filter),
            |wave| printer.print(&successes(wave, &mut errors)),
        )?;
        printer.finish();
    }
    if filter.is_empty() {
        warn_of_unsent_points(ui, workspace);
    } else {
        ui.warn_of_all(&selection.unsent_errors());
    }
    Ok(Done::with_errors(errors))
}

/// `st` works without a project, so no trouble with one may fail it.
fn warn_of_unsent_points(ui: &Ui, workspace: &Workspace) {
    let Ok(Some(found)) = workspace.find_project() else {
        return;
    };
    match Runs::of(&found.project) {
        Ok(runs) if runs.are_locked() => {}
        Ok(runs) => {
            for run in &runs.outbox.runs {
                ui.warn_of_all(unsent_error(run).or(held_error(run)).as_slice());
            }
        }
        Err(error) => ui.warn(&error),
    }
}

fn queries(
    ui: &Ui,
    workspace: &Workspace,
    args: &Args,
    users: Users,
    names: &[String],
    filter: &RunFilter,
) -> Result<Vec<Query>> {
    let mut hosts = workspace.clusters(names)?;
    if !filter.newest_tries.is_empty() {
        hosts.retain(|host| filter.newest_tries.iter().any(|job| job.host == *host));
    }
    let history = if args.all {
        project_history(workspace)?
    } else {
        History::default()
    };
    let mut queries = Vec::new();
    for host in hosts {
        let scope = match users {
            Users::All => Scope::Everyone,
            Users::Own if args.all => Scope::WithEnded(newest_jobs(ui, &history, &host)?),
            Users::Own => Scope::Live,
        };
        queries.push(Query { host, scope });
    }
    Ok(queries)
}

fn project_history(workspace: &Workspace) -> Result<History> {
    match workspace.find_project()? {
        Some(found) => Records::history_of(&found.project),
        None => Ok(History::default()),
    }
}

fn newest_jobs(ui: &Ui, history: &History, host: &Host) -> Result<BTreeSet<JobNumber>> {
    let mut newest = history.newest(MOST_PROJECT_JOBS + 1, |sent| sent.host == *host)?;
    if newest.len() > MOST_PROJECT_JOBS {
        newest.pop();
        let message = format!("only this project's newest {MOST_PROJECT_JOBS} jobs are listed");
        ui.warn(&Error::warning(message).on(host));
    }
    Ok(newest.iter().map(|sent| sent.id.number).collect())
}

fn labels(tracking: &Tracking, answers: &[HostJobs], users: Users) -> Result<Labels> {
    match users {
        Users::Own => tracking.labels(answers),
        Users::All => Ok(Labels::new()),
    }
}

fn ask(ui: &Ui, tracking: &Tracking, query: &Query, filter: &RunFilter) -> Result<HostJobs> {
    let host = &query.host;
    let mut tracker = tracking.tracker(host);
    let mut jobs = query.scope.jobs(&mut tracker)?;
    if !filter.is_empty() {
        let labels = tracking.history.labels(&jobs)?;
        jobs.retain(|job| filter.keeps(host, job, &labels));
    }
    for error in tracker.silent.values() {
        ui.warn(
            &error
                .clone()
                .hint("the jobs on that cluster are not listed")
                .on(host),
        );
    }
    if let AccountingStatus::Unavailable(cause) = &tracker.accounting {
        ui.note(&format!(
            "{host}: {cause}, so only ended jobs that ct has sent or seen are listed"
        ));
    }
    Ok(HostJobs {
        host: host.clone(),
        jobs,
    })
}

fn sorted_list<'a>(answers: &'a [HostJobs], values: &'a Labels, users: Users) -> JobList<'a> {
    let mut list = JobList::new(answers, values);
    list.users = users;
    list.sort();
    list
}

/// Prints the quick hosts' rows without waiting for the slow ones.
struct WavePrinter<'a> {
    ui: &'a Ui,
    tracking: &'a Tracking<'a>,
    users: Users,
    folds_runs: bool,
    has_printed_rows: bool,
    idle: Vec<Host>,
}

impl WavePrinter<'_> {
    fn print(&mut self, answers: &[HostJobs]) -> Result<()> {
        let values = labels(self.tracking, answers, self.users)?;
        let mut list = sorted_list(answers, &values, self.users);
        let mut ended = JobList::new(&[], &values);
        if self.ui.stdout_is_terminal() {
            ended
                .rows
                .extend(list.rows.extract_if(.., |row| !row.job.state.is_live()));
            list.idle = answers
                .iter()
                .filter(|answer| !answer.jobs.iter().any(|job| job.state.is_live()))
                .map(|answer| &answer.host)
                .collect();
        }
        let mut table = self.table_of(&list);
        if self.has_printed_rows {
            table.omit_header();
        }
        self.ui.table(&table)?;
        self.has_printed_rows |= !table.is_empty();
        if !ended.rows.is_empty() {
            self.ui.lines(&texts(["", "Ended:"]))?;
            self.ui.table(&self.table_of(&ended))?;
            self.has_printed_rows = false;
        }
        for HostJobs { host, jobs } in answers {
            if jobs.is_empty() {
                self.idle.push(host.clone());
            } else if self.users == Users::All {
                self.ui.note(&format!("{host}: {}", tally(jobs)));
            }
        }
        Ok(())
    }

    fn table_of(&self, list: &JobList) -> Table {
        if self.folds_runs {
            list.folded_table()
        } else {
            list.table()
        }
    }

    fn finish(self) {
        let is_worth_saying = !self.has_printed_rows || self.users == Users::All;
        if !self.idle.is_empty() && is_worth_saying && !self.ui.stdout_is_terminal() {
            self.ui
                .report(&format!("no jobs on {}", some_of(&self.idle)));
        }
    }
}
