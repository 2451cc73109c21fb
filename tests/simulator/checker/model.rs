//! What the user has asked for, as the manual would have them understand it.

use itertools::Itertools;

use crate::generate::PASSED_VARIABLE;
use crate::line::{Line, argument};
use crate::login::{ARRAY_SCRIPT, ARRAY_TASKS};
use crate::site::Host;
use crate::slurm::{Job, Request, State, Task, TaskId, indexes_in};

/// The study of all files that `run all` sends. Any other has the `--tag` in its jobs' arguments.
pub const NEW_FILES: usize = 9;

/// What is to run once: a point, or a task of a point's array.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    pub study: usize,
    pub script: String,
    pub value: Option<String>,
    pub index: Option<u32>,
}

/// A task on one of the clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub host: usize,
    pub id: TaskId,
}

#[derive(Default)]
pub struct UnitRecord {
    /// Oldest first.
    pub tries: Vec<Try>,
    /// What its next job may be like if no command changes anything. Of a command that was
    /// stopped it is not always known whether ct has taken it in. `None` is for knowing nothing of it.
    pub wishes: Vec<Option<Wish>>,
    /// ct has shown that it has stored this, so nothing else will do.
    pub planned: Option<Vec<Wish>>,
    /// The user has asked for another job of it, whatever it has had.
    pub is_asked_again: bool,
    /// It has to have run by the end.
    pub is_expected: bool,
}

pub struct Try {
    pub place: Place,
    /// Those that it fits.
    pub wishes: Vec<Wish>,
    /// The user has asked for another job beside it.
    pub is_superseded: bool,
    /// The `--max` that it was sent under.
    pub limit: Option<usize>,
    /// That limit was for all clusters together.
    pub is_spread: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wish {
    pub version: String,
    pub time: Option<String>,
    pub comment: Option<String>,
    pub continues: Option<String>,
    pub epochs: Option<String>,
    pub is_pinned: bool,
    pub has_secret: bool,
    pub parents: Vec<Parent>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parent {
    /// Any try of each will do.
    pub units: Vec<Unit>,
    /// A job that ct did not send.
    pub other_job: Option<Place>,
    pub is_link_of_chain: bool,
    /// The manual lets the job go without it, if it has not succeeded.
    pub may_be_waived: bool,
}

#[derive(Default)]
pub struct Study {
    /// The last command about it, if that was stopped, so that the same again must go on with it.
    pub stopped: Option<Line>,
    /// The `run` that a cap or a fault has stopped, and that no command has finished since.
    pub stopped_run: Option<Line>,
    pub has_been_run: bool,
    /// Of its last `run`.
    pub args: Option<Vec<String>>,
    /// It has more than one run, and any command about it may send anything again.
    pub is_forked: bool,
    /// A command has asked to spread it.
    pub may_be_spread: bool,
    /// Such a command has sent a job, so ct has stored that.
    pub is_spread: bool,
    /// What its `--max` may be.
    pub limits: Vec<Option<usize>>,
}

impl Unit {
    pub fn all_of(study: usize, script: &str, value: Option<&str>) -> Vec<Self> {
        let mut indexes = vec![None];
        if script == ARRAY_SCRIPT {
            indexes = indexes_in(ARRAY_TASKS).into_iter().map(Some).collect();
        }
        let unit = |index| Self {
            study,
            script: script.to_owned(),
            value: value.map(String::from),
            index,
        };
        indexes.into_iter().map(unit).collect()
    }

    /// `None` for a job that was sent by hand.
    pub fn of(request: &Request, index: Option<u32>) -> Option<Self> {
        let script = script_name(&request.script);
        Some(Self {
            study: study_of(script, &request.args)?,
            script: script.to_owned(),
            value: request.env.get("N").cloned(),
            index,
        })
    }
}

pub fn script_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap().trim_end_matches(".sbatch")
}

pub fn study_of(script: &str, args: &[String]) -> Option<usize> {
    if script.starts_with("new") {
        return Some(NEW_FILES);
    }
    argument(args, "--tag")?.parse().ok()
}

impl Place {
    pub fn job(self, hosts: &[Host]) -> &Job {
        &hosts[self.host].cluster.jobs[self.id.job]
    }

    pub fn task(self, hosts: &[Host]) -> &Task {
        hosts[self.host].cluster.task(self.id)
    }

    pub fn unit(self, hosts: &[Host]) -> Option<Unit> {
        Unit::of(&self.job(hosts).request, self.task(hosts).index)
    }

    /// With itself. ct knows a job that it did not send by its number alone.
    pub fn namesakes(self, hosts: &[Host]) -> Vec<Self> {
        let cluster = &hosts[self.host].cluster;
        let has_number = |job: &Job| job.number == self.job(hosts).number;
        let jobs = cluster.jobs.iter().positions(has_number);
        let tasks = jobs.flat_map(|job| cluster.tasks_of(job));
        tasks.map(|id| Self { id, ..self }).collect()
    }

    /// Whether the queue still shows how it is.
    pub fn is_listed(self, hosts: &[Host]) -> bool {
        !self.job(hosts).is_forgotten && !self.task(hosts).has_vanished
    }

    pub fn name(self, hosts: &[Host]) -> String {
        let index = self.task(hosts).index.map(|index| format!("_{index}"));
        let host = crate::site::HOSTS[self.host];
        format!(
            "{host}:{}{}",
            self.job(hosts).number,
            index.unwrap_or_default()
        )
    }
}

impl UnitRecord {
    pub fn has_completed(&self, hosts: &[Host]) -> bool {
        let mut tasks = self.tries.iter().map(|tried| tried.place.task(hosts));
        tasks.any(|task| task.state == State::Completed)
    }

    pub fn possible_wishes(&self) -> Vec<Option<Wish>> {
        match &self.planned {
            Some(planned) => planned.iter().cloned().map(Some).collect(),
            None if self.wishes.is_empty() => vec![None],
            None => self.wishes.clone(),
        }
    }
}

impl Wish {
    /// With the flags that `run` and `rerun` share.
    pub fn take_flags(&mut self, line: &Line) {
        let comment = line
            .value("sbatch")
            .and_then(|option| option.strip_prefix("--comment="));
        let epochs = line
            .args
            .as_ref()
            .and_then(|args| argument(args, "--epochs"));
        for (own, typed) in [
            (&mut self.time, line.value("time")),
            (&mut self.comment, comment),
            (&mut self.continues, line.value("continue")),
            (&mut self.epochs, epochs),
        ] {
            *own = typed.map(String::from).or(own.take());
        }
        self.has_secret |= line.has("env");
    }

    /// In all but its parents. `version` is that of the job's commit.
    pub fn is_met_by(&self, request: &Request, version: &str) -> bool {
        self.version == version
            && self.has_secret == request.env.contains_key(PASSED_VARIABLE)
            && self.time.as_deref() == request.option("time")
            && self.comment.as_deref() == request.option("comment")
            && self.continues.as_ref() == request.env.get("CT_CONTINUES")
            && self.epochs.as_deref() == argument(&request.args, "--epochs")
    }

    /// For a point of the same script, whose chain is its own.
    pub fn for_value(&self, value: &str) -> Self {
        let mut wish = self.clone();
        let links = wish.parents.iter_mut();
        for link in links.filter(|parent| parent.is_link_of_chain) {
            for unit in &mut link.units {
                unit.value = Some(value.to_owned());
            }
        }
        wish
    }

    pub fn out_of_its_chain(&self) -> Self {
        let mut wish = self.clone();
        for parent in &mut wish.parents {
            parent.is_link_of_chain = false;
        }
        wish
    }

    pub fn allow_waiving(&mut self) {
        for parent in &mut self.parents {
            parent.may_be_waived = true;
        }
    }
}
