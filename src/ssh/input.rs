//! Bytes for a script to read, which are written while its reply is read.

use std::io::{self, BufWriter, Write};
use std::process::ChildStdin;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::fan_out::side_by_side;
use super::script::Stdin;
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
    pipe: ChildStdin,
    is_over: &'a AtomicBool,
}

/// Writes `stdin` and `input` to `pipe` while `read` runs. Returns the pipe if it is to stay open
/// and has taken everything.
pub(super) fn while_feeding(
    pipe: ChildStdin,
    stdin: &Stdin,
    input: Option<Input>,
    read: impl FnOnce() -> Result<()>,
) -> Result<Option<ChildStdin>> {
    let is_over = &AtomicBool::new(false);
    let read_to_end = || {
        let ended = read();
        is_over.store(true, Ordering::SeqCst);
        ended
    };
    let feed = move || {
        let mut feeder = Feeder { pipe, is_over };
        match feeder.write_whole(&stdin.bytes, input) {
            Ok(()) if stdin.stays_open => Ok(Some(feeder.pipe)),
            Err(error) if !is_over.load(Ordering::SeqCst) => Err(error),
            _ => Ok(None),
        }
    };
    let (ended, fed) = side_by_side(read_to_end, feed);
    // If the input failed by itself, that is the cause of whatever the script made of half of it.
    let open_pipe = fed?;
    ended?;
    Ok(open_pipe)
}

impl Feeder<'_> {
    fn write_whole(&mut self, start: &[u8], input: Option<Input>) -> Result<()> {
        let mut writer = BufWriter::with_capacity(BUFFER_BYTES, self);
        writer.write_all(start).map_err(cannot_send)?;
        if let Some(input) = input {
            // The script must be able to begin while its input is still being made.
            writer.flush().map_err(cannot_send)?;
            input(&mut writer)?;
        }
        writer.flush().map_err(cannot_send)
    }
}

impl Write for Feeder<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        while !self.is_over.load(Ordering::SeqCst) {
            match self.pipe.write(data) {
                Ok(count) => return Ok(count),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let tick = Timespec::try_from(interrupt::TICK).ok();
                    let _ = poll(
                        &mut [PollFd::new(&self.pipe, PollFlags::OUT)],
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
