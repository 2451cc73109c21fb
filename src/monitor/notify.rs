//! A bell and the user's `notify` command, once for each job, array or run that ends.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::HostStatus;
use crate::child::without_terminal;
use crate::interrupt;
use crate::model::error::Error;
use crate::model::names::Host;
use crate::model::reference::JobRef;
use crate::model::run::ids::RunId;
use crate::model::slurm::job::State;
use crate::model::slurm::job_id::JobId;
use crate::model::track::label::Labels;
use crate::sink::Sink;

/// How long the commands get once ct is ready to end. They are not stopped then.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Notifier {
    command: Option<String>,
    sink: Arc<dyn Sink>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    members: BTreeMap<Host, Vec<Member>>,
    /// Those that were live, and so have an end to tell of.
    awaited: HashSet<Unit>,
    commands: Vec<Child>,
}

/// What ends as one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Unit {
    Run(RunId),
    Job(JobRef),
}

struct Member {
    unit: Unit,
    job: JobRef,
    name: String,
    state: State,
    may_change: bool,
}

/// A job's name is anyone's text, so it reaches the command only through the environment.
struct Notification {
    job: String,
    name: String,
    state: State,
}

impl Notifier {
    pub fn new(command: Option<String>, sink: Arc<dyn Sink>) -> Self {
        Self {
            command,
            sink,
            seen: Mutex::default(),
        }
    }

    /// For jobs that were just sent, which may have ended by the first look.
    pub fn expect(&self, jobs: &[JobRef], labels: &Labels) {
        let runs: HashMap<_, _> = labels
            .iter()
            .map(|(key, label)| (key.reference(), &label.run))
            .collect();
        let Ok(mut seen) = self.seen.lock() else {
            return;
        };
        for job in jobs {
            let unit = Unit::of(job, runs.get(job).and_then(|run| run.as_ref()));
            seen.awaited.insert(unit.clone());
            let member = Member {
                unit,
                job: job.clone(),
                name: String::new(),
                state: State::default(),
                may_change: true,
            };
            seen.members
                .entry(job.host.clone())
                .or_default()
                .push(member);
        }
    }

    pub fn observe(&self, status: &HostStatus, labels: &Labels) {
        let mut members = Vec::new();
        for row in &status.jobs {
            let job = JobRef::new(&status.host, &JobId::whole(row.id.number));
            let run = labels
                .get(&row.key(&status.host))
                .and_then(|label| label.run.as_ref());
            members.push(Member {
                unit: Unit::of(&job, run),
                job,
                name: row.name.clone(),
                state: row.state.clone(),
                may_change: status.is_open(row),
            });
        }
        let Ok(mut seen) = self.seen.lock() else {
            return;
        };
        seen.members.insert(status.host.clone(), members);
        for notification in seen.take_notifications() {
            self.sink.bell();
            seen.commands.extend(self.start(&notification));
        }
        seen.commands.retain_mut(
            |command| !matches!(command.try_wait(), Ok(Some(status)) if status.success()),
        );
    }

    fn start(&self, notification: &Notification) -> Option<Child> {
        let mut command = Command::new("sh");
        command.args(["-c", self.command.as_ref()?]);
        command
            .env("CT_JOB", &notification.job)
            .env("CT_JOB_NAME", notification.name.replace('\0', ""))
            .env("CT_JOB_STATE", notification.state.as_str());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        without_terminal(&mut command).spawn().ok()
    }
}

impl Drop for Notifier {
    fn drop(&mut self) {
        let Ok(seen) = self.seen.get_mut() else {
            return;
        };
        let started = Instant::now();
        for command in &mut seen.commands {
            while matches!(command.try_wait(), Ok(None)) && started.elapsed() < PATIENCE {
                std::thread::sleep(interrupt::TICK / 5);
            }
            if let Ok(Some(status)) = command.try_wait()
                && !status.success()
            {
                self.sink.warn(
                    &Error::warning(format!("the notify command failed ({status})"))
                        .hint("it is in config.toml; try it with `sh -c`"),
                );
            }
        }
    }
}

impl Unit {
    fn of(job: &JobRef, run: Option<&RunId>) -> Self {
        run.map_or_else(|| Self::Job(job.clone()), |run| Self::Run(run.clone()))
    }
}

impl Seen {
    fn take_notifications(&mut self) -> Vec<Notification> {
        let mut notifications = Vec::new();
        for (unit, members) in self
            .members
            .values()
            .flatten()
            .into_group_map_by(|member| &member.unit)
        {
            if members.iter().any(|member| member.may_change) {
                self.awaited.insert(unit.clone());
            } else if self.awaited.remove(unit) {
                notifications.extend(Notification::of(unit, &members));
            }
        }
        notifications
    }
}

impl Notification {
    /// The first job that did not complete speaks for them all.
    fn of(unit: &Unit, members: &[&Member]) -> Option<Self> {
        let telling = members
            .iter()
            .min_by_key(|member| (member.state.has_completed(), &member.job))?;
        let is_one_job = members.iter().map(|member| &member.job).all_equal();
        let state = telling.state.clone();
        Some(match unit {
            Unit::Run(RunId::Named(name)) if !is_one_job => Self {
                job: format!("@{name}"),
                name: name.to_string(),
                state,
            },
            _ => Self {
                job: telling.job.to_string(),
                name: telling.name.clone(),
                state,
            },
        })
    }
}
