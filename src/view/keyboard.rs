//! Keys as they are pressed, with no echo and no waiting for Enter.

use std::io;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

/// The value that turns a special key off.
const NO_KEY: u8 = if cfg!(target_os = "linux") { 0 } else { 0xff };

/// Gives the terminal its modes back when it is dropped.
pub struct Keyboard {
    saved_modes: Termios,
}

impl Keyboard {
    /// `None` if stdin is not a terminal.
    pub fn take() -> Option<Self> {
        let saved_modes = tcgetattr(io::stdin()).ok()?;
        let mut modes = saved_modes.clone();
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        // Ctrl-Z would leave the shell with these modes.
        modes.special_codes[SpecialCodeIndex::VSUSP] = NO_KEY;
        tcsetattr(io::stdin(), OptionalActions::Now, &modes).ok()?;
        Some(Self { saved_modes })
    }

    /// What has been typed, or else what is typed first within `patience`.
    pub fn read(&self, patience: Duration) -> Vec<u8> {
        let stdin = io::stdin();
        let mut waiting = [PollFd::new(&stdin, PollFlags::IN)];
        if !matches!(
            poll(&mut waiting, Timespec::try_from(patience).ok().as_ref()),
            Ok(1)
        ) {
            return Vec::new();
        }
        let mut keys = [0; 256];
        let count = rustix::io::read(&stdin, &mut keys).unwrap_or(0);
        // A terminal that has closed is always ready, and has nothing.
        if count == 0 {
            std::thread::sleep(patience);
        }
        keys[..count].to_vec()
    }

    /// Drops what is typed up to the first Enter, or until `deadline`.
    pub fn drop_line(&self, deadline: Instant) {
        loop {
            let keys = self.read(deadline.saturating_duration_since(Instant::now()));
            if keys.is_empty() || keys.contains(&b'\n') || keys.contains(&b'\r') {
                return;
            }
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.saved_modes);
    }
}
