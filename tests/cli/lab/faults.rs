//! Strikes a run at every step, from outside, and lets Slurm's queue judge the next run.
//!
//! `CT_FAULTS` sets the number of faults and `CT_FAULT_SEED` the seed.

use std::collections::BTreeMap;
use std::process::Child;
use std::time::Duration;

use fastrand::Rng;

use crate::support::{World, column, until};

const FILES: usize = 3;

/// The programs that a run starts, and about how often. A run can be held just before or after any call.
const STEPS: [(&str, &str, u32); 7] = [
    ("laptop", "git", 3),
    ("laptop", "ssh", 2),
    ("hpc1", "git", 26),
    ("hpc1", "mkdir", 1),
    ("hpc1", "sbatch", 3),
    ("hpc1", "sbatch", 3),
    ("hpc1", "squeue", 2),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Strike {
    Kill,
    /// At a moment on the clock, which also reaches the steps that start no program.
    KillAnyTime,
    CtrlC,
    CutLink,
    /// ct dies, and the sender, unaware, goes on during or after the next run.
    SenderLives,
    SecondRun,
    SbatchTimesOut,
    ClusterDiskFull,
    LaptopDiskFull,
}

const STRIKES: [Strike; 9] = {
    use Strike::*;
    [
        SenderLives,
        Kill,
        KillAnyTime,
        CtrlC,
        CutLink,
        SecondRun,
        SbatchTimesOut,
        ClusterDiskFull,
        LaptopDiskFull,
    ]
};

/// Each wrapped program counts its calls in `count/`, and waits while `hold` names the present one.
fn install_hooks(world: &World) {
    let root = world.root.display();
    for (host, program, _) in STEPS {
        let hook = format!(
            r#"count={root}/count/{host}-{program}
            read -r n 2>/dev/null <"$count" || n=0
            echo $((n += 1)) 2>/dev/null >"$count"
            hook() {{
                read -r hold 2>/dev/null <{root}/hold && [ "$hold" = "{host} {program} $n $1" ] && [ ! -e {root}/held ] || return 0
                : >{root}/held
                while [ -e {root}/hold ]; do sleep 0.01; done
            }}
            hook before"#
        );
        let call = match program {
            // The second cat takes what a dead ct no longer reads, so the cluster sees a live link.
            "ssh" => format!(
                r#"if [ -e {root}/deaf ]; then real "$@" | {{ cat; cat >/dev/null; }} 2>/dev/null; else real "$@"; fi"#
            ),
            // The disk fills while sbatch runs: the script that called it can write no more.
            "sbatch" => format!(
                r#"[ ! -e {root}/full-$n ] || prlimit --fsize=0 --pid $PPID
                if [ -e {root}/timeout-$n ]; then real "$@" >/dev/null; echo "Socket timed out on send/recv operation"; false; else real "$@"; fi"#
            ),
            _ => r#"real "$@""#.to_owned(),
        };
        world.wrap(
            host,
            program,
            &format!("{hook}\n{call}\nstatus=$?\nhook after\nexit $status"),
        );
    }
}

struct Round<'a> {
    world: &'a World,
    rng: &'a mut Rng,
    args: String,
}

impl Round<'_> {
    /// Starts a run, and returns once it is held at a random step, or has ended without reaching it.
    fn held_run(&mut self, steps: &[(&str, &str, u32)]) -> Child {
        let (host, program, calls) = steps[self.rng.usize(..steps.len())];
        let side = if self.rng.bool() { "before" } else { "after" };
        self.world.write(
            "hold",
            format!("{host} {program} {} {side}\n", self.rng.u32(1..=calls)),
        );
        let mut run = self.world.spawn(&self.args);
        until("the step", || {
            self.world.path("held").exists() || run.try_wait().unwrap().is_some()
        });
        run
    }

    fn release(&self) {
        let _ = std::fs::remove_file(self.world.path("hold"));
    }

    fn strike(&mut self, strike: Strike) {
        let (world, sbatch_call) = (self.world, self.rng.usize(1..=FILES));
        let pause = Duration::from_millis(self.rng.u64(..400));
        let mut run = match strike {
            Strike::KillAnyTime => world.spawn(&self.args),
            Strike::SbatchTimesOut => {
                world.write(&format!("timeout-{sbatch_call}"), "");
                self.held_run(&STEPS[4..])
            }
            Strike::ClusterDiskFull => {
                // With the signal ignored a write fails, and without, the script dies of it.
                world.write(
                    "hpc1/.bashrc",
                    if self.rng.bool() {
                        "trap '' XFSZ\n"
                    } else {
                        "ulimit -c 0\n"
                    },
                );
                world.write(&format!("full-{sbatch_call}"), "");
                self.held_run(&STEPS[4..])
            }
            Strike::SenderLives => {
                world.write("deaf", "");
                self.held_run(&STEPS[2..])
            }
            // With the signal ignored a write fails, and without, ct dies in the middle of it.
            Strike::LaptopDiskFull if self.rng.bool() => {
                self.args += " --json";
                world.write("hold", "hpc1 sbatch 1 before\n");
                let mut run = world
                    .command(&format!(
                        "trap '' XFSZ; exec ct {} >/dev/null 2>&1",
                        self.args
                    ))
                    .spawn()
                    .unwrap();
                until("the step", || {
                    world.path("held").exists() || run.try_wait().unwrap().is_some()
                });
                run
            }
            _ => self.held_run(&STEPS),
        };
        let is_running = run.try_wait().unwrap().is_none();
        match strike {
            Strike::Kill | Strike::SenderLives => run.kill().unwrap(),
            Strike::KillAnyTime => {
                std::thread::sleep(pause);
                run.kill().unwrap();
            }
            Strike::CtrlC if is_running => {
                world.sh(&format!("kill -INT {}", run.id()));
                // It must stop while the step is still held.
                assert!(matches!(run.wait().unwrap().code(), Some(130 | 0) | None));
            }
            Strike::CutLink => drop(world.ct("login --close")),
            Strike::SbatchTimesOut | Strike::ClusterDiskFull if self.rng.bool() => {
                run.kill().unwrap()
            }
            Strike::LaptopDiskFull if is_running => {
                let history = world.read("laptop/demo/.git/ct/history.jsonl").len();
                let room = if self.rng.bool() {
                    self.rng.usize(..4000)
                } else {
                    history + self.rng.usize(..2000)
                };
                world.sh(&format!(
                    "prlimit --pid {} --core=0 --fsize={room}",
                    run.id()
                ));
            }
            _ => {}
        }
        if matches!(strike, Strike::SecondRun | Strike::SenderLives) {
            std::thread::scope(|threads| {
                let second = threads.spawn(|| world.ct("run all -y"));
                if strike == Strike::SenderLives && self.rng.bool() {
                    second.join().unwrap();
                } else {
                    std::thread::sleep(pause);
                }
                self.release();
            });
        }
        self.release();
        run.wait().unwrap();
    }
}

/// Whether any script or hook of this world is still at work.
fn is_busy(world: &World) -> bool {
    let (root, letter) = (world.root.display().to_string(), "[b]in/");
    !world
        .sh(&format!(
            "grep -lsa -e '{root}/[a-z0-9]*/{letter}' /proc/[0-9]*/cmdline"
        ))
        .stdout
        .is_empty()
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn after_any_fault_the_next_run_leaves_each_file_queued_once() {
    // Side by side, since a round mostly waits.
    const LAPTOPS: u64 = 4;
    let (seed, faults) = (setting("CT_FAULT_SEED", 1), setting("CT_FAULTS", 72));
    std::thread::scope(|threads| {
        for laptop in 0..LAPTOPS {
            threads.spawn(move || {
                strike_again_and_again(seed * LAPTOPS + laptop, faults.div_ceil(LAPTOPS))
            });
        }
    });
}

fn strike_again_and_again(seed: u64, rounds: u64) {
    let (world, mut rng, mut tally) = (World::lab("hpc1"), Rng::with_seed(seed), BTreeMap::new());
    install_hooks(&world);
    // Short, since recovery waits two thirds of it for a sender that is held inside sbatch.
    world.set("CT_TIMEOUT", "9");
    for round in 0..rounds {
        let strike = STRIKES[round as usize % STRIKES.len()];
        let names: Vec<_> = (0..FILES).map(|file| format!("r{round}_{file}")).collect();
        for (file, name) in names.iter().enumerate() {
            world.job(
                &format!("hpc1/{file}"),
                &format!("#SBATCH --hold -J {name}"),
            );
        }
        world
            .push()
            .sh("cd ../.. && rm -rf count held deaf timeout-* full-* && mkdir count")
            .ok();
        // Named files are sent again unless the run was cut short, which only a kill while held makes sure of.
        let args = if strike == Strike::Kill && rng.bool() {
            "run hpc1 0 1 2 -y"
        } else {
            "run all -y"
        };
        Round {
            world: &world,
            rng: &mut rng,
            args: args.to_owned(),
        }
        .strike(strike);
        let was_cut_short =
            world.path("held").exists() && !world.read("laptop/err").contains("sent 3 jobs");
        world.sh("cd ../.. && rm -f deaf timeout-* full-*");

        let again = world.ct(if was_cut_short { args } else { "run all -y" });
        until("the old sender to end", || !is_busy(&world));
        let context = format!(
            "seed {seed}, round {round}, {strike:?}\n{}\n{}",
            world.read("laptop/err"),
            again.stderr
        );
        let queue = world.queue("hpc1", "%j %i");
        let (queued, ids): (Vec<_>, Vec<_>) = queue
            .iter()
            .filter(|row| row.starts_with(&format!("r{round}_")))
            .filter_map(|row| row.split_once(' '))
            .unzip();
        assert_eq!(queued, names, "{context}");
        assert_eq!(again.status, 0, "{context}");
        let history = world.read("laptop/demo/.git/ct/history.jsonl");
        let recorded: Vec<_> = history
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
            .collect();
        for (name, id) in names.iter().zip(&ids) {
            let own: Vec<_> = recorded
                .iter()
                .filter(|job| job["name"] == **name)
                .cloned()
                .collect();
            assert_eq!(column(&own.into(), "id"), *id, "{context}");
        }
        world
            .ct("run all -n")
            .ok()
            .prints("submit 0 jobs")
            .lacks("unknown");
        world.on("hpc1", &format!("scancel {}", ids.join(" "))).ok();
        *tally.entry(strike).or_insert(0) += 1;
    }
    println!("seed {seed}: no job doubled or lost in {tally:?}");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn ctrl_c_says_what_was_sent() {
    let world = World::lab("hpc1");
    install_hooks(&world);
    for file in ["a", "b", "c"] {
        world.job(&format!("hpc1/{file}"), "#SBATCH --hold");
    }
    // So that the cluster's script sees a live link, and goes on.
    world
        .push()
        .write("count/.keep", "")
        .write("deaf", "")
        .write("hold", "hpc1 sbatch 1 after\n");
    let mut terminal = world.terminal("run all -y");
    until("the first job", || world.path("held").exists());
    terminal
        .press("\x03")
        .expect("sent 1 job, not sent: slurm/hpc1/b.sbatch")
        .expect(&world.queue("hpc1", "hpc1:%i")[0])
        .exits(130);
    // The sender now goes on to the next token, and finds it taken.
    world.remove("hold");
    until("the sender to end", || !is_busy(&world));
    assert_eq!(world.queue("hpc1", "%j"), ["a.sbatch"]);
}
