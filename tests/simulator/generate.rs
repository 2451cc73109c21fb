//! From one seed to a sequence of commands, events on the clusters and faults.

use fastrand::Rng;
use itertools::Itertools;

use crate::laptop::{LARGEST_GRID, SCRIPTS};
use crate::line::{GROW, Line, argument};
use crate::site::{Fault, FaultKind, HOSTS};
use crate::slurm::Cap;

/// The flags that each command may get, each with its chance in percent. Those that say which points
/// a run has are drawn with the run: `as`, `each`, `each-from`, `chain`, `targets` and `spread`.
pub const RUN_FLAGS: [(&str, u8); 15] = [
    ("after", 25),
    ("max", 30),
    ("wait", 20),
    ("again", 8),
    ("wip", 8),
    ("branch", 6),
    ("pin", 12),
    ("no-pin", 6),
    ("allow-dirty", 10),
    ("time", 15),
    ("sbatch", 12),
    ("continue", 10),
    ("env", 8),
    ("dry-run", 4),
    ("check", 2),
];
pub const RERUN_FLAGS: [(&str, u8); 12] = [
    ("on", 45),
    ("after", 20),
    ("latest", 20),
    ("max", 10),
    ("wait", 20),
    ("again", 6),
    ("allow-dirty", 10),
    ("time", 15),
    ("sbatch", 12),
    ("continue", 10),
    ("env", 8),
    ("dry-run", 4),
];
pub const GROW_FLAGS: [(&str, u8); 9] = [
    ("latest", 20),
    ("wip", 10),
    ("max", 15),
    ("wait", 20),
    ("allow-dirty", 10),
    ("time", 15),
    ("continue", 10),
    ("env", 10),
    ("dry-run", 8),
];
pub const FLAGS_OF_POINTS: [&str; 6] = ["as", "each", "each-from", "chain", "targets", "spread"];
pub const PASSED_VARIABLE: &str = "API_KEY";
const STUDIES: usize = 3;

#[derive(Clone, Debug)]
pub struct Sequence {
    pub seed: u64,
    pub hosts: usize,
    pub pins_by_default: bool,
    pub has_two_machines: bool,
    pub actions: Vec<Action>,
}

/// In a line, `job/STUDY/N` stands for one of the study's jobs, and `task/STUDY/N` for a task of it.
#[derive(Clone, Debug)]
pub enum Action {
    Type(Line, Option<Fault>),
    SameAgain(Option<Fault>),
    FollowHint(Option<Fault>),
    Push,
    PushNewScript(usize),
    Edit,
    SwitchMachines,
    OnCluster(usize, ClusterEvent),
}

/// A number in one picks among the jobs that it can happen to.
#[derive(Clone, Copy, Debug)]
pub enum ClusterEvent {
    Start(usize),
    Complete(usize),
    Fail(usize),
    FailAll,
    Requeue(usize),
    TimePasses,
    Forget,
    ReuseNumbers,
    SetCap(Option<Cap>),
    Refuse(usize),
    SetDown(bool),
    SetEdits(bool),
    SubmitByHand,
    SubmitChildByHand(usize),
    HoldByHand(usize),
}

struct Generator {
    rng: Rng,
    hosts: usize,
    /// The last `run` of each study. A study is what the user is after: one run, with its reruns.
    runs: Vec<Line>,
    actions: Vec<Action>,
}

pub fn sequence(seed: u64) -> Sequence {
    let mut rng = Rng::with_seed(seed);
    let mut generator = Generator {
        hosts: rng.choice([1, 2, 2, 2, 3]).unwrap(),
        rng: rng.fork(),
        runs: Vec::new(),
        actions: Vec::new(),
    };
    let length = rng.usize(6..24);
    let has_two_machines = generator.chance(35);
    while generator.actions.len() < length {
        generator.add_action();
        if has_two_machines && generator.chance(40) {
            generator.actions.push(Action::SwitchMachines);
        }
    }
    Sequence {
        seed,
        hosts: generator.hosts,
        pins_by_default: rng.u8(..10) == 0,
        has_two_machines,
        actions: generator.actions,
    }
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// The first cluster gets the most, so that things meet there.
    fn host(&mut self) -> usize {
        if self.chance(40) {
            0
        } else {
            self.rng.usize(..self.hosts)
        }
    }

    fn study(&mut self) -> usize {
        let newest = self.runs.len().saturating_sub(1);
        if self.chance(60) {
            newest
        } else {
            self.rng.usize(..=newest)
        }
    }

    fn add_action(&mut self) {
        let fault = self.fault();
        let action = match self.rng.u8(..100) {
            _ if self.runs.is_empty() => return self.add_new_run(fault),
            0..8 if self.runs.len() < STUDIES => return self.add_new_run(fault),
            0..17 => Action::Type(self.changed_run(), fault),
            17..37 => return self.add_rerun(fault),
            37..47 => Action::SameAgain(fault),
            47..53 => Action::FollowHint(fault),
            53..58 => Action::Type(self.kill(), fault),
            58..63 => Action::Type(self.look(), None),
            63..67 => Action::Push,
            67..69 => Action::Edit,
            69..75 => match self.grown_run() {
                Some(line) => Action::Type(line, fault),
                None => return,
            },
            _ => Action::OnCluster(self.host(), self.event()),
        };
        self.actions.push(action);
    }

    fn fault(&mut self) -> Option<Fault> {
        use FaultKind::{CtrlC, HostGoesDown, JobsStart, Kill, LostConnection, SbatchTimesOut};
        let kinds = [
            Kill,
            Kill,
            CtrlC,
            CtrlC,
            LostConnection,
            HostGoesDown,
            SbatchTimesOut,
            JobsStart,
        ];
        let fault = Fault {
            kind: self.rng.choice(kinds).unwrap(),
            host: self.host(),
            step: self.rng.usize(..9),
            sender_lives: self.chance(30),
        };
        self.chance(35).then_some(fault)
    }

    fn event(&mut self) -> ClusterEvent {
        let pick = self.rng.usize(..100);
        match self.rng.u8(..100) {
            0..14 => ClusterEvent::Start(self.rng.choice([1, 2, 100]).unwrap()),
            14..22 => ClusterEvent::Complete(pick),
            22..32 => ClusterEvent::Fail(pick),
            32..38 => ClusterEvent::FailAll,
            38..43 => ClusterEvent::Requeue(pick),
            43..53 => ClusterEvent::TimePasses,
            53..58 => ClusterEvent::Forget,
            58..64 => ClusterEvent::ReuseNumbers,
            64..70 => self.cap(),
            70..78 => ClusterEvent::SetCap(None),
            78..82 => ClusterEvent::Refuse(self.rng.usize(1..4)),
            82..88 => ClusterEvent::SetDown(self.chance(25)),
            88..91 => ClusterEvent::SetEdits(self.chance(60)),
            91..96 => ClusterEvent::SubmitByHand,
            96..98 => ClusterEvent::SubmitChildByHand(pick),
            _ => ClusterEvent::HoldByHand(pick),
        }
    }

    fn cap(&mut self) -> ClusterEvent {
        let most = self.rng.usize(1..7);
        let cap = if self.chance(12) {
            Cap::FullQueue
        } else {
            Cap::OfUser(most)
        };
        ClusterEvent::SetCap(Some(cap))
    }

    fn add_new_run(&mut self, fault: Option<Fault>) {
        let host = self.host();
        if self.chance(35) {
            let cap = self.cap();
            self.actions.push(Action::OnCluster(host, cap));
        }
        let study = self.runs.len();
        let mut line = if self.chance(10) {
            self.run_all()
        } else {
            self.sweep(host)
        };
        line.args
            .get_or_insert_default()
            .extend(["--tag".to_owned(), study.to_string()]);
        if self.chance(60) {
            line.set("as", format!("s{study}"));
        }
        self.draw_flags(&mut line, &RUN_FLAGS, 100);
        self.runs.push(line.clone());
        self.actions.push(Action::Type(line, fault));
    }

    fn run_all(&mut self) -> Line {
        for _ in 0..self.rng.usize(1..5) {
            let host = self.host();
            self.actions.push(Action::PushNewScript(host));
        }
        let mut line = Line::parse("run all --yes");
        self.narrow_targets(&mut line);
        line
    }

    fn narrow_targets(&mut self, line: &mut Line) {
        if self.chance(40) {
            line.set("targets", HOSTS[..self.rng.usize(1..=self.hosts)].join(","));
        }
    }

    fn sweep(&mut self, host: usize) -> Line {
        let mut line = Line::parse(&format!("run {} --yes", HOSTS[host]));
        if self.chance(35) {
            line.positionals[0] = "any".to_owned();
            if self.chance(60) {
                line.set("spread", "");
            }
            self.narrow_targets(&mut line);
        }
        let mut scripts = SCRIPTS.map(String::from);
        if self.chance(40) {
            self.rng.shuffle(&mut scripts);
        }
        let count = self.rng.choice([1, 1, 2, 2, 3]).unwrap();
        line.positionals.extend_from_slice(&scripts[..count]);
        if count > 1 && self.chance(65) {
            line.set("chain", "");
        }
        if self.chance(80) {
            let size = if self.chance(8) {
                self.rng.usize(10..24)
            } else {
                self.rng.usize(1..5)
            };
            self.set_grid(&mut line, size);
            line.args = Some(["--n", "{N}", "--epochs", "5"].map(String::from).into());
        }
        line
    }

    fn set_grid(&mut self, line: &mut Line, size: usize) {
        line.unset("each");
        line.unset("each-from");
        if self.chance(25) {
            line.set("each-from", format!("../{size}.csv"));
        } else {
            line.set("each", format!("N={}", (1..=size).join(",")));
        }
    }

    /// The study's last `run`, with a wider grid, other arguments, another cluster or other flags.
    fn changed_run(&mut self) -> Line {
        let study = self.study();
        let mut line = self.runs[study].clone();
        for flag in ["again", "dry-run", "check"] {
            line.unset(flag);
        }
        if let Some(size) = grid_size(&line).filter(|_| self.chance(50)) {
            let wider = size + self.rng.usize(1..3);
            self.set_grid(&mut line, wider.min(LARGEST_GRID));
        }
        if line.has("as") && self.chance(12) {
            self.change_epochs(&mut line);
        }
        if line.has("as") && line.positionals[0] != "all" && self.chance(20) {
            line.positionals[0] = HOSTS[self.host()].to_owned();
            line.unset("targets");
            line.unset("spread");
        }
        self.draw_flags(&mut line, &RUN_FLAGS, 25);
        self.runs[study] = line.clone();
        line
    }

    /// `None` unless the study is a named sweep.
    fn grown_run(&mut self) -> Option<Line> {
        let study = self.study();
        let run = &self.runs[study];
        let (name, size) = (run.value("as")?, grid_size(run)?);
        let values = format!("{},{}", size + self.rng.usize(..2), size + 2);
        let mut line = Line::parse(&format!("{GROW} @{name} --yes --each=N={values}"));
        self.draw_flags(&mut line, &GROW_FLAGS, 100);
        Some(line)
    }

    fn change_epochs(&mut self, line: &mut Line) {
        let args = line.args.get_or_insert_default();
        if let Some(position) = args.iter().position(|word| word == "--epochs") {
            args[position + 1] = self.rng.usize(6..60).to_string();
        }
    }

    fn add_rerun(&mut self, fault: Option<Fault>) {
        let study = self.study();
        let mut line = Line::parse("rerun --yes");
        line.positionals = self.references(study);
        self.draw_flags(&mut line, &RERUN_FLAGS, 100);
        let is_of_study =
            |word: &String| word.contains(&format!("/{study}/")) || word.starts_with("@s");
        if line.positionals.iter().all(is_of_study) && self.chance(12) {
            line.args = self.runs[study].args.clone();
            self.change_epochs(&mut line);
            // Some users forget the value.
            if let Some(args) = line
                .args
                .as_mut()
                .filter(|args| argument(args, "--n").is_some())
                && self.chance(30)
            {
                args.drain(..2);
            }
        }
        self.set_scene_for(&line);
        self.actions.push(Action::Type(line, fault));
    }

    /// A rerun has little to do unless jobs have failed, and goes smoothly unless a site is in its way.
    fn set_scene_for(&mut self, rerun: &Line) {
        let host = match rerun.value("on") {
            Some("any") | None => self.host(),
            Some(name) => crate::site::position_of(name),
        };
        if !rerun.has("on") && self.chance(50) {
            self.actions
                .push(Action::OnCluster(host, ClusterEvent::FailAll));
        }
        let obstacle = match self.rng.u8(..100) {
            0..35 => self.cap(),
            35..43 => ClusterEvent::Refuse(self.rng.usize(1..3)),
            _ => return,
        };
        self.actions.push(Action::OnCluster(host, obstacle));
    }

    fn references(&mut self, study: usize) -> Vec<String> {
        match self.rng.u8(..100) {
            0..62 => vec![self.name_of(study)],
            62..68 => vec!["last".to_owned()],
            68..72 => vec![self.job_of(study), self.job_of(0)],
            _ => (0..self.rng.usize(1..5))
                .map(|_| self.job_of(study))
                .collect(),
        }
    }

    fn name_of(&self, study: usize) -> String {
        format!("@{}", self.runs[study].value("as").unwrap_or("last"))
    }

    fn job_of(&mut self, study: usize) -> String {
        let kind = if self.chance(20) { "task" } else { "job" };
        format!("{kind}/{study}/{}", self.rng.usize(..12))
    }

    fn kill(&mut self) -> Line {
        let study = self.study();
        let mut line = Line::parse("kill");
        line.positionals = self.references(study);
        // A long stretch of a sweep.
        if self.chance(25) {
            let first = self.rng.usize(..4);
            line.positionals = (first..first + 12)
                .map(|pick| format!("job/{study}/{pick}"))
                .collect();
        }
        line
    }

    fn look(&mut self) -> Line {
        let study = self.study();
        let name = self.name_of(study);
        let lines = [
            format!("show {name} --json"),
            format!("wait {name}"),
            "wait".into(),
            "st".into(),
            "sync --yes".into(),
        ];
        Line::parse(&self.rng.choice(lines).unwrap())
    }

    /// Each flag is drawn anew with a chance of `percent`, and otherwise stays as it is.
    fn draw_flags(&mut self, line: &mut Line, flags: &[(&str, u8)], percent: u8) {
        for &(name, chance) in flags {
            if !self.chance(percent) {
                continue;
            }
            line.unset(name);
            if self.chance(chance) {
                let value = self.value_for(name);
                line.set(name, value);
            }
        }
    }

    fn value_for(&mut self, flag: &str) -> String {
        match flag {
            "on" if self.chance(30) => "any".to_owned(),
            "after" => self.parent(),
            "max" | "continue" => self.rng.usize(1..4).to_string(),
            "branch" => "dev".to_owned(),
            "env" => PASSED_VARIABLE.to_owned(),
            "time" => self.rng.usize(1..100).to_string(),
            "sbatch" if self.chance(20) => "--partition=none".to_owned(),
            "sbatch" => format!("--comment=c{}", self.rng.u8(..)),
            "on" => HOSTS[self
                .rng
                .usize(..self.hosts)
                .max(self.rng.usize(..self.hosts))]
            .to_owned(),
            _ => String::new(),
        }
    }

    fn parent(&mut self) -> String {
        let study = self.study();
        match self.rng.u8(..100) {
            _ if self.runs.is_empty() => "hand".to_owned(),
            0..45 => "hand".to_owned(),
            45..60 => "last".to_owned(),
            60..70 if self.runs[study].has("as") => self.name_of(study),
            _ => self.job_of(study),
        }
    }
}

pub fn grid_size(line: &Line) -> Option<usize> {
    if let Some(axis) = line.value("each") {
        return Some(axis.split(',').count());
    }
    line.value("each-from")?
        .trim_matches(|letter: char| !letter.is_ascii_digit())
        .parse()
        .ok()
}
