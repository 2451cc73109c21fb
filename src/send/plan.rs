//! What a run is going to do, and how that is shown before the question.

use std::collections::{BTreeSet, HashMap};

use super::Dispatch;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::{Host, RepoPath, Sha256};
use crate::model::plan::ledger::SbatchFile;
use crate::model::plan::order::{Order, Submission};
use crate::model::slurm::directives::Directives;
use crate::model::slurm::job_id::{JobId, Tasks};
use crate::model::slurm::log_pattern;
use crate::model::units::count;
use crate::remote::clone;
use crate::remote::send::Place;
use crate::remote::survey::Survey;
use crate::view::table::{Fit, Stream, Table};
use crate::view::{self, text};

pub struct Item {
    pub order: Order,
    pub place: Place,
    pub(super) directives: Directives,
    /// Why it is in the plan, for people: `new`, `changed`, `again`.
    pub status: String,
    /// Jobs on its cluster that must succeed first.
    pub after: Vec<JobId>,
    /// The key of the order before it in a chain.
    pub follows: Option<Sha256>,
    /// For a rerun, the job that it repeats.
    pub repeats: Option<u64>,
}

#[derive(Default)]
pub struct Plan {
    pub items: Vec<Item>,
    /// Hosts to fast-forward even if they get no job.
    pub advance: BTreeSet<Host>,
    /// Offered and not chosen.
    pub skipped: Vec<SbatchFile>,
    pub allows_dirty: bool,
    /// What an interrupted run of the same orders had sent.
    pub(super) resumed: Vec<Submission>,
}

impl Item {
    pub fn array(&self) -> Option<&Tasks> {
        self.directives.array.as_ref()
    }
}

impl Plan {
    pub fn new(items: Vec<Item>, allows_dirty: bool) -> Self {
        Self {
            items,
            allows_dirty,
            ..Self::default()
        }
    }
}

impl Dispatch<'_> {
    pub fn item(&self, order: Order, place: Place, status: impl ToString) -> Result<Item, Error> {
        let script = self
            .records
            .project
            .repo
            .script(&order.commit, &order.path)
            .map_err(|error| error.on(&order.host))?;
        let directives = Directives::read(&script, &order.options);
        Ok(Item {
            order,
            place,
            directives,
            status: status.to_string(),
            after: Vec::new(),
            follows: None,
            repeats: None,
        })
    }

    /// Whether the host answered, and its clone is not yet origin's commit on the branch.
    pub fn is_behind(&self, host: &Host) -> bool {
        self.surveys.get(host).is_some_and(|survey| {
            survey.position.head.as_ref() != Some(&self.commit)
                || survey.position.branch.as_ref() != Some(&self.branch)
        })
    }

    /// Takes out what cannot or must not be sent, before anyone is asked about it.
    pub fn trim(&mut self, plan: &mut Plan) {
        let mut refused = BTreeSet::new();
        for (host, survey) in &self.surveys {
            let runs_in_clone = plan
                .items
                .iter()
                .any(|item| item.order.host == *host && item.place != Place::Pinned);
            if runs_in_clone && !plan.allows_dirty && !survey.position.edited.is_empty() {
                self.errors
                    .push(clone::dirty(host, &survey.position.edited));
                refused.insert(host.clone());
            }
        }
        // The survey has already reported these as unknown.
        let unknown: BTreeSet<_> = self
            .records
            .outbox
            .sending
            .iter()
            .map(|intent| intent.order.key())
            .collect();
        let is_possible = |host: &Host| self.surveys.contains_key(host) && !refused.contains(host);
        plan.advance.retain(is_possible);
        plan.items
            .retain(|item| is_possible(&item.order.host) && !unknown.contains(&item.order.key()));
    }

    /// Warns of the jobs that will see new code when `host` moves, and returns whether there are any.
    pub fn warn_of_exposed_jobs(&self, host: &Host) -> bool {
        let moves = |survey: &&Survey| survey.position.head.as_ref() != Some(&self.commit);
        let Some(survey) = self.surveys.get(host).filter(moves) else {
            return false;
        };
        if let Err(error) = &survey.jobs {
            view::warn(format!(
                "{host}: jobs in this clone, if there are any, will see the new code; {}",
                error.message
            ));
        }
        let jobs = survey.exposed_jobs();
        if !jobs.is_empty() {
            let references = text::some_of(jobs.iter().map(|job| format!("{host}:{}", job.id)));
            let message = format!(
                "pending or running jobs will see the new code when the clone moves: {references}"
            );
            view::warn_of(
                &Error::new(ErrorKind::Git, message)
                    .hint("jobs sent with `ct run --pin` keep their commit")
                    .on(host),
            );
        }
        !jobs.is_empty()
    }

    /// Shows the commit, the jobs and the warnings. Returns whether a clone would move under live jobs.
    pub fn preview(&self, plan: &Plan, stream: Stream) -> Result<bool, Error> {
        let say = |line: String| view::line_to(stream, line);
        let commits: BTreeSet<_> = plan.items.iter().map(|item| &item.order.commit).collect();
        for commit in if commits.is_empty() {
            BTreeSet::from([&self.commit])
        } else {
            commits
        } {
            let tip = if *commit == self.commit {
                format!(" (origin/{})", self.branch)
            } else {
                String::new()
            };
            say(format!(
                "commit {}{tip} {}",
                commit.short(),
                self.records.project.repo.subject(commit)
            ))?;
        }
        let has_details = plan.items.iter().any(|item| !details(item).is_empty());
        let columns = [
            ("HOST", Fit::Whole),
            ("FILE", Fit::Cut),
            ("STATUS", Fit::State),
            ("WITH", Fit::Wrap),
        ];
        let shown = if has_details { 4 } else { 3 };
        let mut table = Table::new(columns.into_iter().take(shown));
        for item in &plan.items {
            table.add(
                [
                    item.order.host.as_str(),
                    item.order.path.as_str(),
                    &item.status,
                    &details(item),
                ]
                .into_iter()
                .take(shown),
            );
        }
        table.print_to(stream, true)?;
        warn_of_shared_logs(plan);
        for Item {
            order, directives, ..
        } in plan.items.iter().filter(|item| item.order.pinned)
        {
            if let Some(folder) = directives
                .chdir
                .as_ref()
                .filter(|folder| folder.starts_with(['/', '~']) || folder.contains(".."))
            {
                view::warn(format!(
                    "{} runs in {folder} by --chdir, so only the script itself is pinned",
                    order.path
                ));
            }
        }
        let jobs_move = plan
            .items
            .iter()
            .filter(|item| item.place == Place::Advanced)
            .map(|item| &item.order.host);
        let moving: BTreeSet<_> = jobs_move.chain(&plan.advance).collect();
        Ok(moving
            .into_iter()
            .filter(|host| self.warn_of_exposed_jobs(host))
            .count()
            > 0)
    }
}

fn details(item: &Item) -> String {
    let order = &item.order;
    let mut words: Vec<String> = order
        .env
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    words.extend(order.options.iter().map(ToString::to_string));
    words.extend(order.pinned.then(|| "pinned".to_owned()));
    words.extend(
        item.after
            .iter()
            .map(|id| format!("after {}:{id}", order.host)),
    );
    words.extend(item.follows.as_ref().map(|_| "chained".to_owned()));
    if !order.args.is_empty() {
        words.push(format!(
            "-- {}",
            shlex::try_join(order.args.iter().map(String::as_str)).unwrap_or_default()
        ));
    }
    words.join(" ")
}

fn warn_of_shared_logs(plan: &Plan) {
    let mut writers: HashMap<(&Host, &RepoPath, &str), usize> = HashMap::new();
    for Item {
        order, directives, ..
    } in &plan.items
    {
        let patterns: BTreeSet<_> = [&directives.output, &directives.error]
            .into_iter()
            .filter_map(Option::as_deref)
            .collect();
        for pattern in patterns
            .into_iter()
            .filter(|p| *p != "/dev/null" && !log_pattern::is_unique(Some(p), false))
        {
            *writers
                .entry((&order.host, &order.path, pattern))
                .or_default() += 1;
        }
    }
    for ((host, _, pattern), jobs) in writers.into_iter().filter(|(_, jobs)| *jobs > 1) {
        let error = Error::new(
            ErrorKind::Sbatch,
            format!("{} would share the log file {pattern}", count(jobs, "job")),
        );
        view::warn_of(
            &error
                .hint("put %j in its name, as in --sbatch=--output=%x-%j.out")
                .on(host),
        );
    }
}
