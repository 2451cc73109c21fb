//! Strikes real commands from outside, repeats them as a user would, and holds Slurm's queue
//! against a model.
//!
//! `CT_FAULTS` sets how many faults must land, and `CT_FAULT_SEED` the seed.

mod hooks;
mod model;
mod sends;
mod strikes;

use std::collections::BTreeMap;

use fastrand::Rng;

use self::sends::{Kind, Send};
use self::strikes::{Machine, Strike, Trial};
use crate::support::{World, until};

const HOSTS: [&str; 2] = ["hpc1", "gpu1"];
/// They work side by side, since a round mostly waits. The lab has a QOS with a cap for each.
const LAPTOPS: u64 = 4;
/// After so many, a laptop starts a new project, since pins and receipts pile up.
const FAULTS_A_PROJECT: usize = 50;
const MOST_REPEATS: usize = 4;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn after_any_fault_each_job_is_queued_once() {
    let seed = setting("CT_FAULT_SEED", 1);
    let faults_each = setting("CT_FAULTS", 52).div_ceil(LAPTOPS) as usize;
    let mut landed = Vec::new();
    std::thread::scope(|threads| {
        let mut workers = Vec::new();
        for number in 0..LAPTOPS {
            workers.push(threads.spawn(move || Laptop::new(seed, number).land(faults_each)));
        }
        for worker in workers {
            landed.extend(worker.join().unwrap());
        }
    });
    println!(
        "{} faults landed, and no job was doubled or lost",
        landed.len()
    );
    println!("{:?}", tally(landed.iter().map(|fault| fault.strike)));
    println!("{:?}", tally(landed.iter().map(|fault| fault.kind)));
    let capped = landed.iter().filter(|fault| fault.was_capped).count();
    let in_wait = landed
        .iter()
        .filter(|fault| fault.was_struck_in_wait)
        .count();
    println!("{capped} of them under a submit cap, {in_wait} with a second fault under --wait");
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}

struct Fault {
    kind: Kind,
    strike: Strike,
    was_capped: bool,
    was_struck_in_wait: bool,
}

struct Laptop {
    rng: Rng,
    number: u64,
    rounds: usize,
    landed: Vec<Fault>,
}

impl Laptop {
    fn new(seed: u64, number: u64) -> Self {
        Self {
            rng: Rng::with_seed(seed * LAPTOPS + number),
            number,
            rounds: 0,
            landed: Vec::new(),
        }
    }

    fn land(mut self, faults: usize) -> Vec<Fault> {
        while self.landed.len() < faults {
            let world = World::lab(&HOSTS.join(" "));
            hooks::install(&world);
            // Short, since recovery waits two thirds of it for a sender that is held inside sbatch.
            world.set("CT_TIMEOUT", "9");
            let goal = faults.min(self.landed.len() + FAULTS_A_PROJECT);
            while self.landed.len() < goal {
                assert!(self.rounds < 10 * faults + 50, "too few strikes land");
                self.play_round(&world);
            }
        }
        self.landed
    }

    /// Each strike has its turn until it lands.
    fn play_round(&mut self, world: &World) {
        self.rounds += 1;
        let strike = Strike::ALL[self.landed.len() % Strike::ALL.len()];
        let mut kinds = &Kind::ALL[..];
        if strike.needs_desktop() {
            kinds = &Kind::SAFE_TO_REPEAT;
            if !world.path("desktop").exists() {
                world.set_up_desktop();
            }
        }
        let kind = *self.rng.choice(kinds).unwrap();
        let is_capped = kind.can_be_capped() && self.rng.u8(..5) < 2;
        let cap = is_capped.then(|| format!("capped{}", self.number));
        let mut send = kind.prepare(world, &format!("r{}", self.rounds), cap.as_deref());

        let struck = Trial::new(world, &mut send, &mut self.rng).run(strike);
        let mut story = format!(
            "laptop {}, round {}: {strike:?} at {}in `ct {}`\n{}",
            self.number, self.rounds, struck.step, send.args, struck.words
        );
        hooks::wait_until_idle(world);
        send.model.check_moves(world, &story);
        let strikes_wait = is_capped && !strike.needs_desktop() && self.rng.bool();
        if strikes_wait {
            story += &strikes::stop_a_late_send(world, &send, &mut self.rng);
            send.model.check_moves(world, &story);
        }
        if strike.needs_desktop() {
            repeat(world, World::desktop, &send, &mut story);
        }
        if struck.leaves_work {
            repeat(world, World::ct, &send, &mut story);
        } else if !struck.has_succeeded {
            // The jobs were printed, but a full disk may have kept them from the history.
            story += &world.ct("sync -y").stderr;
        }
        hooks::wait_until_idle(world);
        send.model.check(world, &story);
        model::cancel_all(world);
        if struck.has_landed {
            self.landed.push(Fault {
                kind,
                strike,
                was_capped: is_capped,
                was_struck_in_wait: strikes_wait,
            });
        }
    }
}

/// Types the same command until it succeeds, or finds that the other machine has done all.
fn repeat(world: &World, machine: Machine, send: &Send, story: &mut String) {
    for _ in 0..MOST_REPEATS {
        if send.is_capped {
            model::make_room(world);
        }
        let again = machine(world, &send.args);
        *story += &format!("-- again, status {}\n{}", again.status, again.stderr);
        if again.status == 0 || again.stderr.contains("is known to have failed") {
            return;
        }
    }
    panic!("the command never succeeds\n{story}");
}

#[test]
#[ignore = "needs real Slurm: run tests/run"]
fn ctrl_c_says_what_was_sent() {
    let world = World::lab("hpc1");
    hooks::install(&world);
    for file in ["a", "b", "c"] {
        world.job(&format!("hpc1/{file}"), "#SBATCH --hold");
    }
    world.push();
    hooks::reset(&world);
    hooks::turn_on(&world, "deaf", "");
    hooks::turn_on(&world, "hold", "hpc1 sbatch 1 after");
    let mut terminal = world.terminal("run all -y");
    until("the first job", || hooks::has_noted(&world, "held"));
    terminal
        .press("\x03")
        .expect("sent 1 job, not sent: slurm/hpc1/b.sbatch")
        .expect(&world.queue("hpc1", "hpc1:%i")[0])
        .exits(130);
    // The sender now goes on to the next token, and finds it taken.
    hooks::turn_off(&world, "hold");
    hooks::wait_until_idle(&world);
    assert_eq!(world.queue("hpc1", "%j"), ["a.sbatch"]);
}
