//! Holds the simulated Slurm against the real one: both get the same seeded sequences of sbatch,
//! scontrol and scancel, and of jobs that end, and their queues must agree after each step.
//!
//! No held job has an `afterok`, since real Slurm may take long to cancel it once its parent has failed.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fastrand::Rng;

use crate::listing::{self, Sharing};
use crate::slurm::{Cap, Cluster, Request, State, TaskId, indexes_in};

const SEQUENCES: u64 = 8;
const STEPS: usize = 16;
/// The lab has so many QOS that queue two jobs.
const CAPPED_SEQUENCES: u64 = 2;
const PATIENCE: Duration = Duration::from_secs(20);
/// A job runs until a file tells it its exit status.
const SCRIPT: &str = "#!/bin/sh\nfile=$1.${SLURM_ARRAY_TASK_ID:-0}\n\
                      until [ -s $file ]; do sleep 0.2; done\nexit $(cat $file)\n";

/// Each task by its job's position and its index: its state, and what it waits for.
type Queue = BTreeMap<(usize, u32), String>;

struct Pair {
    model: Cluster,
    /// Real Slurm's number for each of the model's jobs.
    numbers: Vec<String>,
    qos: String,
    sharing: Sharing,
    folder: tempfile::TempDir,
    rng: Rng,
    story: Vec<String>,
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn the_simulated_slurm_does_what_the_real_one_does() {
    thread::scope(|threads| {
        for seed in 0..SEQUENCES {
            threads.spawn(move || Pair::new(seed).play());
        }
    });
}

fn lab() -> PathBuf {
    std::env::var_os("CT_LAB")
        .expect("this test needs real Slurm: run tests/run")
        .into()
}

impl Pair {
    fn new(seed: u64) -> Self {
        let mut pair = Self {
            model: Cluster::new(true, 0),
            numbers: Vec::new(),
            qos: "normal".to_owned(),
            sharing: [Sharing::None, Sharing::Waiting][seed as usize % 2],
            folder: tempfile::tempdir_in(lab()).unwrap(),
            rng: Rng::with_seed(seed),
            story: vec![format!("seed {seed}")],
        };
        if seed < CAPPED_SEQUENCES {
            pair.qos = format!("capped{seed}");
            pair.model.cap = Some(Cap::OfUser(2));
        }
        fs::write(pair.folder.path().join("job.sh"), SCRIPT).unwrap();
        pair
    }

    fn play(mut self) {
        for _ in 0..STEPS {
            match self.rng.u8(..10) {
                _ if self.numbers.len() < 2 => self.submit(),
                0..4 => self.submit(),
                4..7 => self.end_a_job(),
                7 => self.cancel(),
                _ => self.control(),
            }
            self.model.start(usize::MAX);
            self.await_agreement();
        }
        // Real Slurm must not start anything later either.
        thread::sleep(Duration::from_secs(2));
        self.await_agreement();
        self.real(&[&["scancel".to_owned()], &self.numbers[..]].concat());
    }

    fn real(&self, words: &[String]) -> Output {
        Command::new(lab().join("slurm").join(&words[0]))
            .args(&words[1..])
            .current_dir(self.folder.path())
            .env("SLURM_CONF", lab().join("hpc1/slurm.conf"))
            .env(
                "LD_LIBRARY_PATH",
                fs::read_to_string(lab().join("libraries")).unwrap().trim(),
            )
            .output()
            .unwrap()
    }

    /// In `text`, `#2` stands for the number of the job at that position. Returns the model's words
    /// after the program's name, and what the real program did.
    fn on_both(&mut self, text: &str) -> (Vec<String>, Output) {
        self.story.push(text.to_owned());
        let (mut own, mut real) = (text.to_owned(), text.to_owned());
        for (position, number) in self.numbers.iter().enumerate().rev() {
            own = own.replace(
                &format!("#{position}"),
                &self.model.jobs[position].number.to_string(),
            );
            real = real.replace(&format!("#{position}"), number);
        }
        let words = |text: String| Vec::from_iter(text.split(' ').map(String::from));
        (words(own).split_off(1), self.real(&words(real)))
    }

    /// Slurm forgets an ended job after a while, so only live ones are named.
    fn live_job(&mut self) -> Option<usize> {
        let mut live = Vec::from_iter(0..self.numbers.len());
        live.retain(|job| self.model.jobs[*job].is_live());
        self.rng.choice(live)
    }

    fn submit(&mut self) {
        let mut text = format!(
            "sbatch --parsable --mem=10 --kill-on-invalid-dep=yes --qos={}",
            self.qos
        );
        match self.rng.u8(..12) {
            0..2 => text += " --hold",
            2 => text += " --partition=none",
            3..5 => text += " --array=1-3%2",
            _ => {}
        }
        if let Some(parent) = self.live_job().filter(|_| self.rng.u8(..4) > 0) {
            let needs_success = self.rng.bool() && !text.contains("--hold");
            let kind = if needs_success { "afterok" } else { "afterany" };
            text += &format!(" --dependency={kind}:#{parent}");
        }
        let (words, output) = self.on_both(&format!("{text} job.sh {}", self.numbers.len()));
        let stderr = String::from_utf8_lossy(&output.stderr);
        match self.model.sbatch(Request::parse(&words)) {
            Ok(_) => assert!(
                output.status.success(),
                "{stderr}\n{}",
                self.story.join("\n")
            ),
            Err(words) => {
                let cause = words.lines().next().unwrap().rsplit(": ").next().unwrap();
                return assert!(
                    stderr.contains(cause),
                    "{stderr}\n{}",
                    self.story.join("\n")
                );
            }
        }
        self.numbers
            .push(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }

    fn end_a_job(&mut self) {
        let Some(id) = self.rng.choice(self.model.tasks_in(State::Running)) else {
            return;
        };
        let (status, state) = self
            .rng
            .choice([(0, State::Completed), (1, State::Failed)])
            .unwrap();
        let name = format!("{}.{}", id.job, self.model.task(id).index.unwrap_or(0));
        self.story.push(format!("{name} exits with {status}"));
        fs::write(self.folder.path().join(name), status.to_string()).unwrap();
        self.model.end(id, state);
    }

    fn cancel(&mut self) {
        if let Some(job) = self.live_job() {
            let (words, _) = self.on_both(&format!("scancel #{job}"));
            self.model.scancel(&words[0]);
        }
    }

    fn control(&mut self) {
        let Some(id) = self.rng.choice(self.model.tasks_in(State::Pending)) else {
            return;
        };
        let is_held = self.model.task(id).is_held;
        let earlier = self.live_job().filter(|parent| *parent < id.job);
        if let Some(parent) =
            earlier.filter(|_| !self.model.jobs[id.job].is_array() && self.rng.bool())
        {
            let text = format!(
                "scontrol update JobId=#{} Dependency=afterany:#{parent}",
                id.job
            );
            let (words, _) = self.on_both(&text);
            return self.model.set_dependency(
                &words[1]["JobId=".len()..],
                &words[2]["Dependency=".len()..],
            );
        }
        let dependencies = &self.model.jobs[id.job].dependencies;
        if dependencies
            .iter()
            .any(|dependency| dependency.needs_success)
        {
            return;
        }
        let verb = if is_held { "release" } else { "uhold" };
        let (words, _) = self.on_both(&format!("scontrol {verb} {}", self.name_of(id)));
        self.model.set_hold(&words[1], !is_held);
    }

    fn name_of(&self, id: TaskId) -> String {
        match self.model.task(id).index {
            Some(index) => format!("#{}_{index}", id.job),
            None => format!("#{}", id.job),
        }
    }

    fn await_agreement(&self) {
        let started = Instant::now();
        loop {
            let (mut own, mut real) = (self.model_queue(), self.real_queue());
            // Real Slurm lists cancelled tasks under the array's bare number only at times, and the
            // model always does, which is the harder case for ct.
            real.retain(|(job, _), state| {
                state != "CANCELLED" || !self.model.jobs[*job].is_array()
            });
            // An ended job may have been forgotten.
            let is_live = |state: &str| state.starts_with("PENDING") || state == "RUNNING";
            own.retain(|task, state| is_live(state) || real.contains_key(task));
            if own == real {
                return;
            }
            let story = self.story.join("\n");
            assert!(
                started.elapsed() < PATIENCE,
                "{story}\nmodel: {own:?}\nreal:  {real:?}"
            );
            thread::sleep(Duration::from_millis(300));
        }
    }

    fn model_queue(&self) -> Queue {
        let mut lines = String::new();
        for row in listing::queue(&self.model, self.sharing) {
            lines += &format!(
                "{} {} {}\n",
                row.id,
                row.field("state"),
                row.field("reason")
            );
        }
        let numbers: Vec<_> = self
            .model
            .jobs
            .iter()
            .map(|job| job.number.to_string())
            .collect();
        queue_in(&lines, &numbers)
    }

    fn real_queue(&self) -> Queue {
        let flags = if self.sharing == Sharing::None {
            "-hr"
        } else {
            "-h"
        };
        let words = ["squeue", flags, "-t", "all", "-o", "%i %T %r"].map(String::from);
        queue_in(
            &String::from_utf8_lossy(&self.real(&words).stdout),
            &self.numbers,
        )
    }
}

/// Only a hold is compared of the reasons, since Slurm brings the others up to date at its own pace.
fn queue_in(lines: &str, numbers: &[String]) -> Queue {
    let mut queue = Queue::new();
    for line in lines.lines() {
        let fields: Vec<_> = line.split(' ').collect();
        let (number, list) = fields[0].split_once('_').unwrap_or((fields[0], "0"));
        let Some(job) = numbers.iter().position(|own| own == number) else {
            continue;
        };
        let is_held = fields[1] == "PENDING" && fields[2].contains("JobHeld");
        for index in indexes_in(list) {
            let hold = if is_held { " held" } else { "" };
            queue.insert((job, index), format!("{}{hold}", fields[1]));
        }
    }
    queue
}
