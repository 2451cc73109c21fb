//! Ctrl-C as a request that every wait honours, so that ct can say what it had done.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::model::error::{Error, Result};

pub const EXIT_STATUS: u8 = 130;
/// How often a wait looks for the request.
pub const TICK: Duration = Duration::from_millis(50);

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// A second Ctrl-C ends ct at once, which every stored file is built to survive.
pub fn listen() -> anyhow::Result<()> {
    let was_under_nohup = ignore_hangup();
    ctrlc::set_handler(|| {
        let is_second = REQUESTED.swap(true, Ordering::SeqCst);
        if is_second {
            std::process::exit(EXIT_STATUS.into());
        }
    })?;
    if was_under_nohup {
        ignore_hangup();
    }
    Ok(())
}

/// Returns whether it was ignored before.
fn ignore_hangup() -> bool {
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN }
}

/// Stops every call and wait, as Ctrl-C does.
pub fn request() {
    REQUESTED.store(true, Ordering::SeqCst);
}

/// For a process that runs one command after another.
pub fn reset() {
    REQUESTED.store(false, Ordering::SeqCst);
}

pub fn requested() -> bool {
    REQUESTED.load(Ordering::SeqCst)
}

pub fn check() -> Result<()> {
    if requested() {
        Err(Error::interrupted())
    } else {
        Ok(())
    }
}

pub fn sleep(duration: Duration) -> Result<()> {
    sleep_until(Instant::now() + duration)
}

pub fn sleep_until(end: Instant) -> Result<()> {
    while let Some(left) = end.checked_duration_since(Instant::now()) {
        check()?;
        std::thread::sleep(left.min(TICK));
    }
    check()
}
