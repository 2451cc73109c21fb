//! What squeue and sacct print of a cluster.

use itertools::Itertools;

use crate::slurm::{Cluster, Job, State, Task};

/// One line: a job, a task with a record of its own, or the tasks of an array that have none.
pub struct Row<'a> {
    job: &'a Job,
    task: &'a Task,
    pub id: String,
    reasons: String,
}

/// Which waiting tasks of an array share a row.
#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// As sacct has them.
    WithoutRecord,
    /// As squeue has them: all, for as long as some have no record.
    Waiting,
    /// `squeue -r`
    None,
}

/// The jobs that the controller remembers.
pub fn queue(cluster: &Cluster, sharing: Sharing) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for job in cluster.jobs.iter().filter(|job| !job.is_forgotten) {
        for mut row in rows_of(job, sharing) {
            // Slurm lists an array's cancelled remainder under its bare number.
            if row.task.own_number.is_none() && row.task.state == State::Cancelled {
                row.id = job.number.to_string();
            }
            rows.push(row);
        }
    }
    rows
}

/// Of two jobs with one number, only the newer.
pub fn accounting(cluster: &Cluster) -> Vec<Row<'_>> {
    let newest = cluster.jobs.iter().rev().unique_by(|job| job.number);
    newest
        .flat_map(|job| rows_of(job, Sharing::WithoutRecord))
        .collect()
}

fn rows_of(job: &Job, sharing: Sharing) -> Vec<Row<'_>> {
    let is_waiting = |task: &Task| task.state == State::Pending;
    let has_no_record = |task: &Task| task.own_number.is_none();
    let mut tasks = Vec::from_iter(job.tasks.iter().filter(|task| !task.has_vanished));
    let has_waiting_remainder = tasks
        .iter()
        .any(|task| has_no_record(task) && is_waiting(task));
    let shares_a_row = |task: &mut &Task| match sharing {
        Sharing::Waiting if has_waiting_remainder => is_waiting(task),
        Sharing::None => has_no_record(task) && !is_waiting(task),
        _ => has_no_record(task),
    };
    let together: Vec<_> = tasks.extract_if(.., shares_a_row).collect();
    let mut rows = Vec::new();
    for task in tasks {
        let index = task.index.map(|index| format!("_{index}"));
        let id = format!("{}{}", job.number, index.unwrap_or_default());
        let reasons = job.reason_of(task).to_owned();
        rows.push(Row {
            job,
            task,
            id,
            reasons,
        });
    }
    if let Some(task) = together.iter().find(|task| has_no_record(task)) {
        let indexes = together.iter().filter_map(|task| task.index).join(",");
        let id = format!("{}_[{indexes}]", job.number);
        let reasons = together
            .iter()
            .map(|task| job.reason_of(task))
            .unique()
            .join(",");
        rows.push(Row {
            job,
            task,
            id,
            reasons,
        });
    }
    rows
}

fn as_clock(seconds: u64) -> String {
    format!(
        "{}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )
}

impl Row<'_> {
    pub fn is_live(&self) -> bool {
        self.task.state.is_live()
    }

    pub fn has_number(&self, number: u64) -> bool {
        self.job.number == number || self.task.own_number == Some(number)
    }

    /// By the name that squeue's `-O` or sacct's `-o` has for it.
    pub fn field(&self, name: &str) -> String {
        let (job, task) = (self.job, self.task);
        let request = &job.request;
        match name.to_lowercase().as_str() {
            "jobarrayid" => self.id.clone(),
            "jobid" if name == "JobID" => self.id.clone(),
            "jobid" | "jobidraw" => task.own_number.unwrap_or(job.number).to_string(),
            "state" => task.state.word(),
            "reason" => self.reasons.clone(),
            "submittime" | "submit" => task.submitted_at.to_string(),
            "name" | "jobname" => request.script.rsplit('/').next().unwrap().to_owned(),
            "nodelist" if task.has_started && task.state != State::Pending => "node1".to_owned(),
            "workdir" => request.workdir.clone(),
            "command" => request.script.clone(),
            "submitline" => format!("sbatch {} {}", request.script, request.args.join(" ")),
            "timeused" | "elapsed" => task.seconds_run.map(as_clock).unwrap_or_default(),
            "timelimit" => {
                let minutes = request
                    .option("time")
                    .and_then(|time| time.parse::<u64>().ok());
                minutes
                    .map(|minutes| as_clock(minutes * 60))
                    .unwrap_or_default()
            }
            "restartcnt" => task.restarts.to_string(),
            "stdout" | "stderr" => format!("{}/slurm-%j.out", request.workdir),
            _ => String::new(),
        }
    }

    /// squeue's `%E`.
    pub fn dependency(&self, cluster: &Cluster) -> String {
        let mut parts = Vec::new();
        for dependency in &self.job.dependencies {
            let parent = &cluster.jobs[dependency.parent];
            let kind = if dependency.needs_success {
                "afterok"
            } else {
                "afterany"
            };
            let tasks = match dependency.index {
                Some(index) => format!("_{index}"),
                None if parent.is_array() => "_*".to_owned(),
                None => String::new(),
            };
            parts.push(format!("{kind}:{}{tasks}(unfulfilled)", parent.number));
        }
        if parts.is_empty() {
            return "(null)".to_owned();
        }
        parts.join(",")
    }
}
