//! A Slurm cluster with state. Its jobs start and end only when they are told to.

use std::collections::BTreeMap;

const FIRST_NUMBER: u64 = 101;
const TWO_DAYS: i64 = 2 * 86400;

pub struct Cluster {
    /// All that it has ever had, so that a position names a job for good.
    pub jobs: Vec<Job>,
    pub clock: i64,
    pub has_accounting: bool,
    pub cap: Option<Cap>,
    /// sbatch refuses so many more jobs.
    pub refusals: usize,
    /// What has happened since someone last took these.
    pub events: Vec<Event>,
    next_number: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cap {
    /// So many jobs or tasks of the user may be in the queue.
    OfUser(usize),
    FullQueue,
}

/// What sbatch is given.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub script: String,
    pub workdir: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// By their long names. One with no value has an empty one.
    pub options: BTreeMap<String, String>,
}

pub struct Job {
    pub number: u64,
    pub request: Request,
    /// One with no index, unless it is an array.
    pub tasks: Vec<Task>,
    /// Those that are not fulfilled yet.
    pub dependencies: Vec<Dependency>,
    pub is_forgotten: bool,
    throttle: Option<usize>,
}

pub struct Task {
    pub index: Option<u32>,
    pub state: State,
    pub is_held: bool,
    pub has_started: bool,
    /// Only where time matters.
    pub seconds_run: Option<u64>,
    pub restarts: u32,
    pub submitted_at: i64,
    /// A task of an array gets a number and a record of its own only once it needs them.
    pub own_number: Option<u64>,
    /// It was cancelled while it had no record, so the queue shows nothing of it.
    pub has_vanished: bool,
    /// The reason for which it was waiting when it was cancelled.
    pub last_reason: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    Running,
    Completed,
    Failed,
    Cancelled,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    pub needs_success: bool,
    pub parent: usize,
    pub index: Option<u32>,
}

/// A task, by its job's position and its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    pub job: usize,
    pub task: usize,
}

#[derive(Clone, Debug)]
pub enum Event {
    /// With the dependencies that it got.
    Submitted(usize, Vec<Dependency>),
    Started(TaskId),
    Released(TaskId),
    Cancelled(TaskId),
}

impl State {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_uppercase()
    }
}

impl Task {
    pub fn can_run(&self) -> bool {
        self.state.is_live() && !self.is_held
    }
}

impl Job {
    pub fn is_array(&self) -> bool {
        self.tasks[0].index.is_some()
    }

    pub fn is_live(&self) -> bool {
        self.tasks.iter().any(|task| task.state.is_live())
    }

    pub fn reason_of(&self, task: &Task) -> &'static str {
        match task.state {
            State::Pending if task.is_held => "JobHeldUser",
            State::Pending if !self.dependencies.is_empty() => "Dependency",
            State::Pending => "Priority",
            State::Cancelled => task.last_reason,
            _ => "None",
        }
    }
}

impl Request {
    /// `words` come after `sbatch`, and the script's path is the first that is no option.
    pub fn parse(words: &[String]) -> Self {
        let count = words
            .iter()
            .take_while(|word| word.starts_with("--"))
            .count();
        let mut request = Self {
            script: words[count].clone(),
            args: words[count + 1..].to_vec(),
            ..Self::default()
        };
        for word in &words[..count] {
            let (name, value) = word[2..].split_once('=').unwrap_or((&word[2..], ""));
            request.options.insert(name.to_owned(), value.to_owned());
        }
        request
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// `[None]` unless it is an array.
    pub fn indexes(&self) -> Vec<Option<u32>> {
        match self.option("array") {
            Some(array) => indexes_in(array).into_iter().map(Some).collect(),
            None => vec![None],
        }
    }
}

/// Of `1,3-5%2`, with or without brackets.
pub fn indexes_in(list: &str) -> Vec<u32> {
    let list = list.trim_matches(['[', ']']).split('%').next().unwrap();
    let mut indexes = Vec::new();
    for span in list.split(',') {
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        indexes.extend(first.parse::<u32>().unwrap()..=last.parse().unwrap());
    }
    indexes
}

impl Cluster {
    pub fn new(has_accounting: bool, clock: i64) -> Self {
        Self {
            jobs: Vec::new(),
            clock,
            has_accounting,
            cap: None,
            refusals: 0,
            events: Vec::new(),
            next_number: FIRST_NUMBER,
        }
    }

    pub fn task(&self, id: TaskId) -> &Task {
        &self.jobs[id.job].tasks[id.task]
    }

    pub fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.jobs[id.job].tasks[id.task]
    }

    pub fn tasks_of(&self, job: usize) -> Vec<TaskId> {
        let tasks = 0..self.jobs[job].tasks.len();
        tasks.map(|task| TaskId { job, task }).collect()
    }

    pub fn tasks_in(&self, state: State) -> Vec<TaskId> {
        let all = (0..self.jobs.len()).flat_map(|job| self.tasks_of(job));
        all.filter(|id| self.task(*id).state == state).collect()
    }

    /// The job that has this number now.
    pub fn job_with(&self, number: u64) -> Option<usize> {
        let has_it = |job: &Job| job.number == number && !job.is_forgotten;
        self.jobs.iter().position(has_it)
    }

    /// Of `101`, `101_2` or `101_[1-3]`.
    pub fn tasks_named(&self, id: &str) -> Vec<TaskId> {
        let (number, list) = id.split_once('_').unwrap_or((id, ""));
        let Some(job) = self.job_with(number.parse().unwrap()) else {
            return Vec::new();
        };
        let mut tasks = self.tasks_of(job);
        if !list.is_empty() {
            let indexes = indexes_in(list);
            tasks.retain(|id| {
                self.task(*id)
                    .index
                    .is_some_and(|index| indexes.contains(&index))
            });
        }
        tasks
    }

    /// Returns the job's number, or sbatch's words.
    pub fn sbatch(&mut self, request: Request) -> Result<u64, String> {
        self.check_room(&request)?;
        let dependencies = self.dependencies_in(request.option("dependency").unwrap_or(""));
        let number = self.take_number();
        let task_of = |index: Option<u32>| Task {
            index,
            state: State::Pending,
            is_held: request.option("hold").is_some(),
            has_started: false,
            seconds_run: None,
            restarts: 0,
            submitted_at: self.clock,
            own_number: index.is_none().then_some(number),
            has_vanished: false,
            last_reason: "None",
        };
        let throttle = request
            .option("array")
            .and_then(|array| array.split_once('%'));
        let job = Job {
            number,
            tasks: request.indexes().into_iter().map(task_of).collect(),
            dependencies: dependencies.clone(),
            is_forgotten: false,
            throttle: throttle.map(|(_, most)| most.parse().unwrap()),
            request,
        };
        self.events
            .push(Event::Submitted(self.jobs.len(), dependencies));
        self.jobs.push(job);
        self.check_dependencies();
        Ok(number)
    }

    fn check_room(&mut self, request: &Request) -> Result<(), String> {
        let failed = "sbatch: error: Batch job submission failed";
        if self.refusals > 0 || request.option("partition") == Some("none") {
            self.refusals = self.refusals.saturating_sub(1);
            return Err(format!("{failed}: Invalid partition name specified"));
        }
        let live = self.tasks_in(State::Pending).len() + self.tasks_in(State::Running).len();
        match self.cap {
            Some(Cap::OfUser(most)) if live + request.indexes().len() > most => Err(format!(
                "sbatch: error: QOSMaxSubmitJobPerUserLimit\n{failed}: Job violates accounting/QOS policy"
            )),
            Some(Cap::FullQueue) => Err(format!(
                "sbatch: error: Slurm job queue full, sleeping and retrying\n{failed}: Resource temporarily unavailable"
            )),
            _ => Ok(()),
        }
    }

    /// Slurm drops a dependency on a job that it does not know.
    fn dependencies_in(&self, text: &str) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        for (kind, ids) in text.split(',').filter_map(|part| part.split_once(':')) {
            for id in ids.split(':') {
                let (number, index) = id.split_once('_').unwrap_or((id, ""));
                let parent = self.job_with(number.parse().unwrap());
                dependencies.extend(parent.map(|parent| Dependency {
                    needs_success: kind == "afterok",
                    parent,
                    index: index.parse().ok(),
                }));
            }
        }
        dependencies
    }

    fn take_number(&mut self) -> u64 {
        loop {
            let number = self.next_number;
            self.next_number += 1;
            let has_it = |job: &Job| {
                job.number == number || job.tasks.iter().any(|task| task.own_number == Some(number))
            };
            if !self.jobs.iter().any(|job| !job.is_forgotten && has_it(job)) {
                return number;
            }
        }
    }

    fn waiting_without_record(&self, job: usize) -> Vec<TaskId> {
        let mut tasks = self.tasks_of(job);
        tasks.retain(|id| self.task(*id).own_number.is_none() && self.task(*id).state.is_live());
        tasks
    }

    /// The last waiting task keeps the array's own record.
    fn give_record(&mut self, id: TaskId) {
        if self.task(id).own_number.is_some() {
            return;
        }
        let number = match self.waiting_without_record(id.job).len() {
            1 => self.jobs[id.job].number,
            _ => self.take_number(),
        };
        self.task_mut(id).own_number = Some(number);
    }

    /// What `scontrol` does to the waiting tasks of `id`. An update of only some of them splits those off.
    pub fn update(&mut self, id: &str) -> Vec<TaskId> {
        let mut tasks = self.tasks_named(id);
        tasks.retain(|id| self.task(*id).state == State::Pending);
        let together = tasks.first().map(|id| self.waiting_without_record(id.job));
        if together.is_some_and(|all| !all.iter().all(|id| tasks.contains(id))) {
            tasks.iter().for_each(|id| self.give_record(*id));
        }
        tasks
    }

    pub fn set_hold(&mut self, id: &str, is_held: bool) {
        for id in self.update(id) {
            let was_held = std::mem::replace(&mut self.task_mut(id).is_held, is_held);
            if was_held && !is_held {
                self.events.push(Event::Released(id));
            }
        }
    }

    pub fn set_dependency(&mut self, id: &str, text: &str) {
        if let Some(task) = self.update(id).first() {
            self.jobs[task.job].dependencies = self.dependencies_in(text);
            self.check_dependencies();
        }
    }

    /// Returns whether anything was live.
    pub fn scancel(&mut self, id: &str) -> bool {
        let mut tasks = self.tasks_named(id);
        tasks.retain(|id| self.task(*id).state.is_live());
        self.cancel(&tasks);
        self.check_dependencies();
        !tasks.is_empty()
    }

    fn cancel(&mut self, tasks: &[TaskId]) {
        let Some(first) = tasks.first() else {
            return;
        };
        let together = self.waiting_without_record(first.job);
        let keeps_record = together.iter().all(|id| tasks.contains(id));
        for &id in tasks {
            let reason = self.jobs[id.job].reason_of(self.task(id));
            let task = self.task_mut(id);
            task.state = State::Cancelled;
            task.last_reason = reason;
            task.has_vanished = task.own_number.is_none() && !keeps_record;
            self.events.push(Event::Cancelled(id));
        }
    }

    /// Drops those that are fulfilled, and cancels the jobs that asked for it if one never can be.
    fn check_dependencies(&mut self) {
        for job in 0..self.jobs.len() {
            let mut open = self.jobs[job].dependencies.clone();
            open.retain(|dependency| self.verdict(dependency) != Some(true));
            let is_invalid = open
                .iter()
                .any(|dependency| self.verdict(dependency).is_some());
            self.jobs[job].dependencies = open;
            if is_invalid
                && self.jobs[job]
                    .request
                    .option("kill-on-invalid-dep")
                    .is_some()
            {
                let mut tasks = self.tasks_of(job);
                tasks.retain(|id| self.task(*id).state == State::Pending);
                self.cancel(&tasks);
            }
        }
    }

    /// `None` while it is open.
    fn verdict(&self, dependency: &Dependency) -> Option<bool> {
        let mut tasks = Vec::from_iter(&self.jobs[dependency.parent].tasks);
        tasks.retain(|task| dependency.index.is_none() || task.index == dependency.index);
        if tasks.iter().any(|task| task.state.is_live()) {
            return None;
        }
        Some(!dependency.needs_success || tasks.iter().all(|task| task.state == State::Completed))
    }

    pub fn can_start(&self, id: TaskId) -> bool {
        let job = &self.jobs[id.job];
        let running = job.tasks.iter().filter(|task| task.state == State::Running);
        self.task(id).state == State::Pending
            && !self.task(id).is_held
            && job.dependencies.is_empty()
            && job.throttle.is_none_or(|most| running.count() < most)
    }

    /// It has room for any number of jobs, so nothing but a dependency keeps one back.
    pub fn start(&mut self, most: usize) {
        let mut started = 0;
        for id in self.tasks_in(State::Pending) {
            if started < most && self.can_start(id) {
                self.give_record(id);
                let task = self.task_mut(id);
                task.state = State::Running;
                task.has_started = true;
                self.events.push(Event::Started(id));
                started += 1;
            }
        }
    }

    pub fn end(&mut self, id: TaskId, state: State) {
        self.task_mut(id).state = state;
        self.check_dependencies();
    }

    pub fn requeue(&mut self, id: TaskId) {
        let now = self.clock;
        let task = self.task_mut(id);
        task.state = State::Pending;
        task.restarts += 1;
        task.submitted_at = now;
    }

    pub fn forget_ended_jobs(&mut self) {
        for job in &mut self.jobs {
            job.is_forgotten |= !job.is_live();
        }
    }

    /// Days go by, in which the numbers wrap around.
    pub fn reuse_numbers(&mut self) {
        self.forget_ended_jobs();
        self.clock += TWO_DAYS;
        self.next_number = FIRST_NUMBER;
    }
}
