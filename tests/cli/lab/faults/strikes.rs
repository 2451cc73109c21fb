//! The faults, and whether one landed: a strike counts only if it met a command at work.

use std::process::{Child, Stdio};
use std::time::Duration;

use fastrand::Rng;

use super::sends::{Kind, Send};
use super::{hooks, model};
use crate::support::{Outcome, World, until};

const PROJECT_FILE: &str = "laptop/demo/.ct.toml";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strike {
    /// ct dies, and the sender, unaware, goes on during or after the next try.
    SenderLives,
    Kill,
    /// At a moment on the clock, which also reaches the steps that start no program.
    KillAnyTime,
    CtrlC,
    LostConnection,
    SecondRun,
    SbatchTimesOut,
    ClusterDiskFull,
    LaptopDiskFull,
    /// Of `.ct.toml` as it was before, during the command and again after it.
    EditorSaves,
    /// ct dies, and the laptop's clock is then up to five days earlier or later.
    ClockJumps,
    /// The desktop is given the same command meanwhile.
    SecondMachine,
    /// The same, and ct dies on the laptop as it does for `SenderLives`.
    SecondMachineTakesOver,
}

impl Strike {
    pub const ALL: [Self; 13] = [
        Self::SenderLives,
        Self::Kill,
        Self::KillAnyTime,
        Self::CtrlC,
        Self::LostConnection,
        Self::SecondRun,
        Self::SbatchTimesOut,
        Self::ClusterDiskFull,
        Self::LaptopDiskFull,
        Self::EditorSaves,
        Self::ClockJumps,
        Self::SecondMachine,
        Self::SecondMachineTakesOver,
    ];

    pub fn needs_desktop(self) -> bool {
        matches!(self, Self::SecondMachine | Self::SecondMachineTakesOver)
    }
}

/// Runs `ct ARGS` there.
pub type Machine = fn(&World, &str) -> Outcome;

pub struct Struck {
    pub has_landed: bool,
    pub has_succeeded: bool,
    /// By what it printed, its user has reason to type it again.
    pub leaves_work: bool,
    /// Where it was held.
    pub step: String,
    pub words: String,
}

/// Repeats a capped command with `--wait`, makes room, and stops it as it sends the next job.
/// Returns what it has said.
pub fn stop_a_late_send(world: &World, send: &Send, rng: &mut Rng) -> String {
    // ct tries again once the user has fewer jobs.
    let other_job = world
        .on("hpc1", "sbatch --parsable -H --wrap true")
        .ok()
        .stdout;
    world.write("laptop/err", "");
    let mut ct = world.spawn(&format!("{} --wait", send.args));
    until("its wait for room", || {
        assert!(
            ct.try_wait().unwrap().is_none(),
            "{}",
            world.read("laptop/err")
        );
        world.read("laptop/err").contains("waiting for room")
    });
    let side = rng.choice(["before", "after"]).unwrap();
    hooks::reset(world);
    hooks::turn_on(world, "hold", &format!("hpc1 sbatch 1 {side}"));
    model::make_room(world);
    world.on("hpc1", &format!("scancel {other_job}")).ok();
    until("the late send", || hooks::has_noted(world, "held"));
    ct.kill().unwrap();
    ct.wait().unwrap();
    hooks::turn_off(world, "hold");
    hooks::wait_until_idle(world);
    format!(
        "-- with --wait, killed {side} a late sbatch\n{}",
        world.read("laptop/err")
    )
}

/// One try of a command, under one strike.
pub struct Trial<'a> {
    world: &'a World,
    send: &'a mut Send,
    rng: &'a mut Rng,
    /// Shell code in front of ct.
    launcher: String,
    /// The command that ran at the same time, and how it ended.
    second: Option<Outcome>,
}

impl<'a> Trial<'a> {
    pub fn new(world: &'a World, send: &'a mut Send, rng: &'a mut Rng) -> Self {
        Self {
            world,
            send,
            rng,
            launcher: "exec".to_owned(),
            second: None,
        }
    }

    pub fn run(mut self, strike: Strike) -> Struck {
        let world = self.world;
        let old_settings = world.read(PROJECT_FILE);
        hooks::wait_until_idle(world);
        hooks::reset(world);
        if self.send.kind == Kind::Rebalance {
            hooks::turn_on(world, "crowded", "");
        }
        self.set_trap(strike);
        let step = world.read("hooks/hold");
        let mut ct = self.start();
        if strike == Strike::KillAnyTime {
            self.pause();
        } else {
            until("the step", || {
                hooks::has_noted(world, "held") || ct.try_wait().unwrap().is_some()
            });
        }
        let was_at_work = ct.try_wait().unwrap().is_none();
        if was_at_work {
            self.hit(strike, &mut ct, &old_settings);
        }
        hooks::turn_off(world, "hold");
        let first = Outcome::from(ct.wait_with_output().unwrap());
        if strike == Strike::EditorSaves {
            world.write(PROJECT_FILE, &old_settings);
        }
        let has_landed = match strike {
            Strike::SbatchTimesOut | Strike::ClusterDiskFull => hooks::has_noted(world, "failed"),
            Strike::LaptopDiskFull => first.status == -1 || first.stderr.contains("too large"),
            Strike::Kill | Strike::KillAnyTime | Strike::ClockJumps => first.status == -1,
            _ => was_at_work,
        };
        for switch in ["deaf", "timeout", "full"] {
            hooks::turn_off(world, switch);
        }
        self.conclude(strike, first, has_landed, step)
    }

    fn conclude(self, strike: Strike, first: Outcome, has_landed: bool, step: String) -> Struck {
        let is_told = first.lines().len() == self.send.jobs_a_host * self.send.hosts.len();
        let is_asked_to = first.stderr.contains("same command again");
        let is_done_by_second = strike == Strike::SenderLives
            && self
                .second
                .as_ref()
                .is_some_and(|second| second.status == 0);
        let is_done = is_done_by_second || is_told && !is_asked_to;
        let mut words = format!(
            "-- status {}\n{}{}",
            first.status, first.stderr, first.stdout
        );
        if let Some(second) = &self.second {
            words += &format!("-- beside it, status {}\n{}", second.status, second.stderr);
        }
        Struck {
            has_landed,
            has_succeeded: first.status == 0,
            leaves_work: !is_done
                || strike.needs_desktop()
                || matches!(
                    self.send.kind,
                    Kind::RunAll | Kind::Spread | Kind::Rebalance
                ),
            step,
            words,
        }
    }

    fn set_trap(&mut self, strike: Strike) {
        let world = self.world;
        let step = match strike {
            Strike::KillAnyTime => return,
            Strike::SenderLives | Strike::SecondMachineTakesOver => {
                hooks::turn_on(world, "deaf", "");
                self.step_on_cluster()
            }
            Strike::SbatchTimesOut => self.fail_sbatch("timeout"),
            Strike::ClusterDiskFull => {
                world.write("hpc1/.bashrc", self.reaction_to_full_disk());
                self.fail_sbatch("full")
            }
            Strike::LaptopDiskFull => {
                self.launcher = format!("{}\nexec", self.reaction_to_full_disk());
                self.any_step()
            }
            Strike::ClockJumps => {
                let library = std::env::var("CT_LAB_FAKETIME").unwrap();
                let hours = self.rng.i32(1..=120) * self.rng.choice([-1, 1]).unwrap();
                let clock = format!("FAKETIME={hours:+}h FAKETIME_DONT_FAKE_MONOTONIC=1");
                self.launcher = format!("exec env LD_PRELOAD={library} {clock} NO_FAKE_STAT=1");
                self.any_step()
            }
            _ => self.any_step(),
        };
        let side = match strike {
            Strike::SbatchTimesOut | Strike::ClusterDiskFull => "after",
            _ => self.rng.choice(["before", "after"]).unwrap(),
        };
        hooks::turn_on(world, "hold", &format!("{step} {side}"));
    }

    fn hit(&mut self, strike: Strike, ct: &mut Child, old_settings: &str) {
        let world = self.world;
        match strike {
            Strike::Kill | Strike::KillAnyTime | Strike::ClockJumps => ct.kill().unwrap(),
            Strike::SenderLives => {
                ct.kill().unwrap();
                let waits_for_second = self.rng.bool();
                self.run_beside(World::ct, &self.send.args.clone(), waits_for_second);
            }
            Strike::SecondMachine | Strike::SecondMachineTakesOver => {
                if strike == Strike::SecondMachineTakesOver {
                    ct.kill().unwrap();
                }
                let waits_for_second = self.rng.bool();
                self.run_beside(World::desktop, &self.send.args.clone(), waits_for_second);
            }
            Strike::CtrlC => {
                world.sh(&format!("kill -INT {}", ct.id()));
                // It must stop while the step is still held.
                until("ct to stop", || ct.try_wait().unwrap().is_some());
            }
            Strike::LostConnection => drop(world.ct("login --close")),
            Strike::SecondRun => {
                let second = self.send.second_command();
                self.run_beside(World::ct, &second, false);
            }
            // Without ct, the reply is lost as well.
            Strike::SbatchTimesOut | Strike::ClusterDiskFull => {
                if self.rng.bool() {
                    ct.kill().unwrap();
                }
            }
            Strike::LaptopDiskFull => {
                let history = world.read("laptop/demo/.git/ct/history.jsonl").len();
                let room = self.rng.choice([0, history]).unwrap() + self.rng.usize(..2000);
                world.sh(&format!(
                    "prlimit --pid {} --core=0 --fsize={room}",
                    ct.id()
                ));
            }
            Strike::EditorSaves => drop(world.write(PROJECT_FILE, old_settings)),
        }
    }

    /// Lets the held step go on after the command, or at some moment during it.
    fn run_beside(&mut self, machine: Machine, args: &str, waits_for_it: bool) {
        let world = self.world;
        std::thread::scope(|threads| {
            let second = threads.spawn(|| machine(world, args));
            if !waits_for_it {
                self.pause();
                hooks::turn_off(world, "hold");
            }
            self.second = Some(second.join().unwrap());
        });
    }

    /// With pipes, since a full disk must not keep ct from being heard.
    fn start(&self) -> Child {
        let line = format!("{} ct {}", self.launcher, self.send.args);
        let mut command = self.world.command(&line);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    fn pause(&mut self) {
        std::thread::sleep(Duration::from_millis(self.rng.u64(..600)));
    }

    /// With the signal ignored a write fails, and without, the writer dies in the middle of it.
    fn reaction_to_full_disk(&mut self) -> &'static str {
        self.rng.choice(["trap '' XFSZ", ""]).unwrap()
    }

    fn fail_sbatch(&mut self, switch: &str) -> String {
        let call = self.call_of_sbatch();
        hooks::turn_on(self.world, switch, &call);
        call
    }

    fn any_step(&mut self) -> String {
        match self.rng.u8(..8) {
            0 => format!("laptop git {}", self.rng.u8(1..=5)),
            1 | 2 if self.send.kind.is_move() => {
                let calls = ["gpu1 scontrol 1", "gpu1 scancel 1", "gpu1 squeue 2"];
                self.rng.choice(calls).unwrap().to_owned()
            }
            _ => self.step_on_cluster(),
        }
    }

    fn step_on_cluster(&mut self) -> String {
        let host = self.rng.choice(self.send.hosts).unwrap();
        match self.rng.u8(..6) {
            0 => format!("{host} git {}", self.rng.u8(1..=24)),
            1 => format!("{host} squeue {}", self.rng.u8(1..=2)),
            _ => self.call_of_sbatch(),
        }
    }

    fn call_of_sbatch(&mut self) -> String {
        let host = self.rng.choice(self.send.hosts).unwrap();
        format!(
            "{host} sbatch {}",
            self.rng.usize(1..=self.send.jobs_a_host)
        )
    }
}
