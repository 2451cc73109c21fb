//! Each kind of send: the scene that it needs, its command, and what it adds to the model.

use super::HOSTS;
use super::model::Model;
use crate::support::World;

/// In each host's folder. Every round writes them anew, with its own job names.
const FILES: [&str; 4] = ["a", "b", "c", "other"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    RunAll,
    NamedFiles,
    Sweep,
    Chain,
    Pinned,
    Snapshot,
    MoveOfRun,
    RerunOfJobs,
    RerunOfRun,
    Move,
    RerunOfArray,
    Spread,
    Rebalance,
}

pub struct Send {
    pub kind: Kind,
    pub args: String,
    /// Where it calls sbatch.
    pub hosts: &'static [&'static str],
    /// How many jobs it sends to each of them.
    pub jobs_a_host: usize,
    pub is_capped: bool,
    pub model: Model,
    round: String,
}

impl Kind {
    pub const ALL: [Self; 13] = [
        Self::RunAll,
        Self::NamedFiles,
        Self::Sweep,
        Self::Chain,
        Self::Pinned,
        Self::Snapshot,
        Self::Move,
        Self::MoveOfRun,
        Self::RerunOfJobs,
        Self::RerunOfArray,
        Self::RerunOfRun,
        Self::Spread,
        Self::Rebalance,
    ];

    /// Typed once more, on any machine, these send only what is missing.
    pub const SAFE_TO_REPEAT: [Self; 6] = [
        Self::RunAll,
        Self::Sweep,
        Self::MoveOfRun,
        Self::RerunOfRun,
        Self::Spread,
        Self::Rebalance,
    ];

    /// The others send one job, or can go to gpu1.
    pub fn can_be_capped(self) -> bool {
        self < Self::Move
    }

    pub fn is_move(self) -> bool {
        matches!(self, Self::Move | Self::MoveOfRun | Self::Rebalance)
    }

    /// `cap` is a QOS on hpc1 that queues two jobs.
    pub fn prepare(self, world: &World, round: &str, cap: Option<&str>) -> Send {
        let mut send = Send {
            kind: self,
            args: String::new(),
            hosts: &["hpc1"],
            jobs_a_host: 3,
            is_capped: cap.is_some(),
            model: Model::default(),
            round: round.to_owned(),
        };
        send.push_files(world, cap.filter(|_| self <= Self::Snapshot));
        let command = send.set_scene(world);
        // The comment keeps one round's command from passing for the repetition of another's.
        send.args = format!("{command} -y --sbatch=--comment={round}");
        // The jobs of its scene were not under the cap.
        if let Some(qos) = cap.filter(|_| self > Self::Snapshot) {
            send.args += &format!(" --sbatch=--qos={qos}");
        }
        send
    }
}

impl Send {
    /// A command to run at the same time.
    pub fn second_command(&mut self) -> String {
        if self.kind == Kind::RunAll {
            return self.args.clone();
        }
        self.expect_files("gpu1", &["other"]);
        "run gpu1 other -y".to_owned()
    }

    fn push_files(&mut self, world: &World, cap: Option<&str>) {
        for host in HOSTS {
            for file in FILES {
                let mut body = format!("#SBATCH --begin=now+1day -J {}{file}", self.round);
                if let Some(qos) = cap.filter(|_| host == "hpc1") {
                    body += &format!(" --qos={qos}");
                }
                world.job(&format!("{host}/{file}"), &body);
                self.model.new_files.insert(path(host, file));
            }
        }
        world.push();
    }

    /// Returns the command.
    fn set_scene(&mut self, world: &World) -> String {
        let round = self.round.clone();
        let sweep =
            format!("hpc1 a --each N=a,b,c --as {round} '--sbatch=--job-name={round}{{N}}'");
        match self.kind {
            Kind::RunAll => {
                self.hosts = &HOSTS;
                self.jobs_a_host = FILES.len();
                for host in HOSTS {
                    self.expect_files(host, &FILES);
                }
                "run all".to_owned()
            }
            Kind::NamedFiles => self.three_files(""),
            Kind::Pinned => self.three_files("--pin"),
            Kind::Chain => {
                self.model.chain = ["a", "b", "c"].map(|file| self.job("hpc1", file)).into();
                self.three_files("--chain")
            }
            Kind::Sweep => {
                self.expect_sweep();
                format!("run {sweep}")
            }
            Kind::Snapshot => {
                world.write("laptop/demo/code.txt", &round);
                self.expect_jobs("hpc1", &["a", "b", "c"]);
                "run hpc1 a b c --wip".to_owned()
            }
            Kind::Move => {
                let old = world.submit("gpu1 a");
                self.jobs_a_host = 1;
                self.model.moving = vec![self.job("gpu1", "a")];
                self.model.new_files.remove(&path("gpu1", "a"));
                self.expect_files("hpc1", &["a"]);
                format!("rerun {old} --on hpc1")
            }
            Kind::MoveOfRun => {
                let on_gpu1 = sweep.replace("hpc1", "gpu1");
                world.ct(&format!("run -y {on_gpu1}")).ok();
                self.model.moving = ["a", "b", "c"].map(|name| self.job("gpu1", name)).into();
                self.model.new_files.remove(&path("gpu1", "a"));
                self.expect_sweep();
                format!("rerun @{round} --on hpc1")
            }
            Kind::RerunOfJobs => {
                self.hosts = &HOSTS;
                let mut old = Vec::new();
                for host in HOSTS {
                    old.extend(world.ct(&format!("run {host} a b c -y")).ok().lines());
                    self.expect_files(host, &["a", "b", "c"]);
                }
                world.ct(&format!("kill {}", old.join(" "))).ok();
                format!("rerun {}", old.join(" "))
            }
            Kind::RerunOfArray => {
                let old = world.submit("hpc1 a --sbatch=--array=1-3");
                world.ct(&format!("kill {old}")).ok();
                self.jobs_a_host = 1;
                self.model.new_files.remove(&path("hpc1", "a"));
                self.expect_jobs("hpc1", &["a[1-3]"]);
                "rerun last".to_owned()
            }
            Kind::RerunOfRun => {
                let wider = sweep.replace("a,b,c", "a,d,b,c");
                let old = world.ct(&format!("run -y {wider}")).ok().lines();
                world
                    .ct(&format!("kill {} {}", old[0], old[2..].join(" ")))
                    .ok();
                self.expect_sweep();
                self.expect_jobs("hpc1", &["d"]);
                format!("rerun @{round}")
            }
            Kind::Spread => {
                self.expect_sweep_anywhere(world);
                format!("run {} --spread", sweep.replace("hpc1", "any"))
            }
            Kind::Rebalance => {
                let on_gpu1 = sweep.replace("hpc1", "gpu1");
                let old = world.ct(&format!("run -y {on_gpu1}")).ok().lines();
                world.ct(&format!("kill {}", old[0])).ok();
                self.model.moving = ["b", "c"].map(|name| self.job("gpu1", name)).into();
                self.expect_sweep_anywhere(world);
                self.hosts = &["hpc1"];
                format!("rerun @{round} --on any")
            }
        }
    }

    fn three_files(&mut self, flag: &str) -> String {
        self.expect_files("hpc1", &["a", "b", "c"]);
        format!("run hpc1 a b c {flag}")
    }

    fn expect_sweep(&mut self) {
        self.expect_files("hpc1", &["a"]);
        self.expect_jobs("hpc1", &["b", "c"]);
    }

    /// Which files it sends depends on the clusters' room, so none is left new.
    fn expect_sweep_anywhere(&mut self, world: &World) {
        world.ct("seen --reset").ok();
        self.hosts = &HOSTS;
        self.model.new_files.clear();
        self.model.has_any_host = true;
        self.expect_jobs("any", &["a", "b", "c"]);
    }

    fn expect_files(&mut self, host: &str, files: &[&str]) {
        self.expect_jobs(host, files);
        for file in files {
            self.model.new_files.remove(&path(host, file));
        }
    }

    fn expect_jobs(&mut self, host: &str, names: &[&str]) {
        for name in names {
            self.model.queued.insert(self.job(host, name));
        }
    }

    fn job(&self, host: &str, name: &str) -> String {
        format!("{host} {}{name}", self.round)
    }
}

fn path(host: &str, file: &str) -> String {
    format!("slurm/{host}/{file}.sbatch")
}
