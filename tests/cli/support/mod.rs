mod desktop;
mod outcome;
mod queue;
mod terminal;
mod times;
mod transcript;
mod world;

use std::time::{Duration, Instant};

pub use outcome::{Outcome, column};
pub use transcript::Transcript;
pub use world::World;

/// Far more than anything should take. It only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let (started, mut pause) = (Instant::now(), Duration::from_millis(5));
    while !is_so() {
        assert!(started.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(pause);
        pause = (started.elapsed() / 10).min(Duration::from_millis(500));
    }
}
