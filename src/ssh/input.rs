//! Bytes for a script to read, which are written while its reply is read.

use std::io::{self, BufWriter, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::fan_out::side_by_side;
use crate::interrupt;
use crate::model::error::{Error, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// Writes the whole input. It is called again if the script did not begin.
pub type Input<'a> = &'a (dyn Fn(&mut dyn Write) -> Result<()> + Sync);

/// For an error of the writer that an [`Input`] is given.
pub fn cannot_send(error: io::Error) -> Error {
    anyhow::Error::from(error).into()
}

/// A master keeps the pipe open after its client has died, so a blocking write could wait for good.
struct Feeder<'a> {
    stdin: ChildStdin,
    is_over: &'a AtomicBool,
}

/// Writes `preamble` and `input` to `stdin` while `read` runs. If `input` fails by itself, that is
/// the cause of whatever the script made of half its input.
pub(super) fn while_feeding(
    stdin: ChildStdin,
    preamble: &[u8],
    input: Input,
    read: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let is_over = &AtomicBool::new(false);
    let read_to_end = || {
        let ended = read();
        is_over.store(true, Ordering::SeqCst);
        ended
    };
    let feed = move || {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, Feeder { stdin, is_over });
        let written = writer
            .write_all(preamble)
            .map_err(cannot_send)
            .and_then(|()| input(&mut writer));
        let _ = writer.flush();
        written.err().filter(|_| !is_over.load(Ordering::SeqCst))
    };
    match side_by_side(read_to_end, feed) {
        (_, Some(error)) => Err(error),
        (ended, None) => ended,
    }
}

impl Write for Feeder<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        while !self.is_over.load(Ordering::SeqCst) {
            match self.stdin.write(data) {
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let tick = Timespec::try_from(interrupt::TICK).ok();
                    let _ = poll(
                        &mut [PollFd::new(&self.stdin, PollFlags::OUT)],
                        tick.as_ref(),
                    );
                }
                Err(_) => self.is_over.store(true, Ordering::SeqCst),
            }
        }
        Err(io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
