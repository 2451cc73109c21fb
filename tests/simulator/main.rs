//! Drives ct's own planning, storing and sending code against a simulated Slurm. `tests/README.md`
//! has the method.
//!
//! `CT_SEQUENCES` sets how many sequences are played, and `CT_SEED` the seed of the first.

mod checker;
mod ending;
mod events;
mod generate;
mod journals;
mod laptop;
mod line;
mod listing;
mod login;
mod real_slurm;
mod shrink;
mod site;
mod slurm;
mod tally;
mod timing;
mod user;

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::{env, fs};

use self::line::GROW;
use self::tally::{Tally, drawn_flags};

const TEST: &str = "no_sequence_breaks_a_promise";
const TIMING_TEST: &str = "a_spread_run_takes_little_longer_than_the_best_split";
const USUAL_SEQUENCES: u64 = 300;
/// ct has one home folder and one Ctrl-C for each process, so each worker is a process.
const WORKERS: u64 = 2;
const MOST_FAILURES: usize = 3;

/// They change only what is printed, or which project is meant.
/// `--wrap` is only another way to name a script and its argument.
const FLAGS_WITH_NO_BEARING: [&str; 6] = ["json", "follow", "yes", "project", "help", "wrap"];

fn setting(name: &str) -> Option<u64> {
    Some(env::var(name).ok()?.parse().unwrap())
}

#[test]
fn no_sequence_breaks_a_promise() {
    if let Some(worker) = setting("CT_WORKER") {
        return work(worker);
    }
    let folder = folder_in_memory();
    let homes: Vec<_> = (0..WORKERS)
        .map(|worker| folder.path().join(worker.to_string()))
        .collect();
    let workers: Vec<_> = homes
        .iter()
        .zip(0..)
        .map(|(home, worker)| start(TEST, worker, home))
        .collect();
    let mut tally = Tally::default();
    let outputs: Vec<_> = workers
        .into_iter()
        .map(|worker| worker.wait_with_output().unwrap())
        .collect();
    for (output, home) in outputs.iter().zip(&homes) {
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        tally.add(serde_json::from_slice(&fs::read(home.join("tally")).unwrap()).unwrap());
    }
    println!("{}", tally.summary());
    assert!(
        tally.failures.is_empty(),
        "\n{}",
        tally.failures.join("\n\n")
    );
    for verb in ["run", "rerun", GROW] {
        for flag in drawn_flags(verb) {
            let is_short_run = (tally.sequences as u64) < USUAL_SEQUENCES;
            assert!(
                is_short_run || tally.has_met(verb, flag),
                "{verb} --{flag} was never drawn"
            );
        }
    }
}

#[test]
#[ignore = "part of the benchmark: run tests/bench spread"]
fn a_spread_run_takes_little_longer_than_the_best_split() {
    if setting("CT_WORKER").is_none() {
        let folder = folder_in_memory();
        let worker = start(TIMING_TEST, 0, &folder.path().join("home"));
        let output = worker.wait_with_output().unwrap();
        let words = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{words}");
        return println!("{words}");
    }
    let times = timing::measure();
    let hours = |seconds: u64| seconds as f64 / 3600.0;
    eprintln!(
        "simulated: {:.2} h with {} moves; the best split needs {:.2} h, and one cluster alone {:.2} h",
        hours(times.spread),
        times.moves,
        hours(times.best_split),
        hours(times.best_alone)
    );
    assert!(times.spread * 4 <= times.best_split * 5 && times.spread < times.best_alone);
}

/// ct syncs each file that it saves, which takes no time there.
fn folder_in_memory() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap()
}

fn start(test: &str, worker: u64, home: &Path) -> Child {
    fs::create_dir(home).unwrap();
    let is_passed_on = |name: &str| ["PATH", "CT_SEED", "CT_SEQUENCES"].contains(&name);
    Command::new(env::current_exe().unwrap())
        // With more threads, the harness prints a line after a minute, into what is caught of ct's.
        .args([
            "--exact",
            test,
            "--include-ignored",
            "--nocapture",
            "--test-threads=1",
        ])
        .env_clear()
        .envs(env::vars().filter(|(name, _)| is_passed_on(name)))
        .env("CT_WORKER", worker.to_string())
        .env("HOME", home)
        .env(generate::PASSED_VARIABLE, "secret")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn work(worker: u64) {
    laptop::Laptop::write_grids();
    let first = setting("CT_SEED").unwrap_or(1);
    let count = setting("CT_SEQUENCES").unwrap_or(USUAL_SEQUENCES);
    let mut tally = Tally::default();
    for seed in (first..first + count).filter(|seed| seed % WORKERS == worker) {
        let sequence = generate::sequence(seed);
        let played = user::play(&sequence, &mut tally);
        tally.sequences += 1;
        if played.broken.is_some() {
            tally
                .failures
                .push(report(seed, &shrink::shrink(sequence, played)));
        }
        if tally.failures.len() == MOST_FAILURES {
            break;
        }
    }
    let path = Path::new(&env::var_os("HOME").unwrap()).join("tally");
    fs::write(path, serde_json::to_vec(&tally).unwrap()).unwrap();
}

fn report(seed: u64, played: &user::Played) -> String {
    let broken = played.broken.as_ref().unwrap();
    format!(
        "== CT_SEED={seed} CT_SEQUENCES=1 breaks \"{}\": {}\n{}",
        broken.promise,
        broken.how,
        played.story.join("\n")
    )
}

#[test]
fn every_flag_is_drawn_or_has_no_bearing_on_what_is_sent() {
    for verb in ["run", "rerun"] {
        let help = Command::new(env!("CARGO_BIN_EXE_ct"))
            .args([verb, "--help"])
            .output()
            .unwrap();
        let help = String::from_utf8(help.stdout).unwrap();
        let options = help
            .lines()
            .map(str::trim_start)
            .filter(|line| line.starts_with('-'));
        let names = options.filter_map(|line| line.split_once("--")?.1.split([' ', '=']).next());
        let mut names: Vec<_> = names
            .filter(|name| !FLAGS_WITH_NO_BEARING.contains(name))
            .collect();
        let mut drawn = drawn_flags(verb);
        if verb == "run" {
            drawn.extend(drawn_flags(GROW));
        }
        names.sort_unstable();
        drawn.sort_unstable();
        drawn.dedup();
        assert_eq!(
            names, drawn,
            "the flags of {verb}, and those that the generator draws"
        );
    }
}
