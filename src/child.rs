//! A child process that is read with a deadline.
//!
//! An ssh master keeps its clients' pipes open after they die, so the end of a pipe cannot be
//! waited for, and `Command::output` could hang.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::interrupt;

const MOST_STDERR: usize = 64 << 10;

pub enum Next<'a> {
    Data(&'a [u8]),
    Ended(ExitStatus),
    /// Nothing came for one tick.
    Quiet,
}

pub struct Piped {
    child: Child,
    stdin: Option<ChildStdin>,
    unwritten: Vec<u8>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    errors: Vec<u8>,
    buffer: Vec<u8>,
}

/// With no terminal, nothing that the child starts can prompt, and Ctrl-C reaches ct alone.
pub fn without_terminal(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(|| rustix::process::setsid().map(drop).map_err(io::Error::from)) }
}

impl Piped {
    /// The child's stdin stays open and empty until [`Self::feed`].
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (stdin, stdout, stderr) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        stdin
            .iter()
            .try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        stdout
            .iter()
            .try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        stderr
            .iter()
            .try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        let (unwritten, errors, buffer) = (Vec::new(), Vec::new(), vec![0; 64 << 10]);
        Ok(Self {
            child,
            stdin,
            unwritten,
            stdout,
            stderr,
            errors,
            buffer,
        })
    }

    /// Gives the child all of its input.
    pub fn feed(&mut self, input: Vec<u8>) {
        self.unwritten = input;
        self.write_some();
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn errors(&self) -> String {
        String::from_utf8_lossy(&self.errors).replace("\r\n", "\n")
    }

    pub fn next(&mut self) -> io::Result<Next<'_>> {
        let started = Instant::now();
        loop {
            // Asked before the pipes are read, so that all that an ended child wrote is in them.
            let ended = self.child.try_wait()?;
            if !self.unwritten.is_empty() {
                self.write_some();
            }
            while let count @ 1.. = read_some(&mut self.stderr, &mut self.buffer)? {
                self.errors.extend_from_slice(&self.buffer[..count]);
                self.errors
                    .drain(..self.errors.len().saturating_sub(MOST_STDERR));
                if started.elapsed() >= interrupt::TICK {
                    break;
                }
            }
            match (read_some(&mut self.stdout, &mut self.buffer)?, ended) {
                (count @ 1.., _) => return Ok(Next::Data(&self.buffer[..count])),
                (_, Some(status)) => return Ok(Next::Ended(status)),
                _ if started.elapsed() >= interrupt::TICK => return Ok(Next::Quiet),
                _ => self.wait_for_pipes()?,
            }
        }
    }

    /// All of the child's stdout and its status, or `None` at the deadline or Ctrl-C.
    pub fn finish(&mut self, limit: Duration) -> io::Result<Option<(ExitStatus, Vec<u8>)>> {
        let (started, mut output) = (Instant::now(), Vec::new());
        while started.elapsed() < limit && !interrupt::requested() {
            match self.next()? {
                Next::Data(data) => output.extend_from_slice(data),
                Next::Ended(status) => return Ok(Some((status, output))),
                Next::Quiet => {}
            }
        }
        Ok(None)
    }

    /// Gives a child whose work is done a moment to end, without making the caller wait for it.
    pub fn dismiss(mut self) {
        std::thread::spawn(move || self.finish(Duration::from_secs(2)));
    }

    fn write_some(&mut self) {
        match self
            .stdin
            .as_mut()
            .map(|stdin| stdin.write(&self.unwritten))
        {
            Some(Ok(count)) => drop(self.unwritten.drain(..count)),
            Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
            // The child's status and stderr say why it stopped reading.
            _ => self.unwritten.clear(),
        }
        if self.unwritten.is_empty() {
            self.stdin = None;
        }
    }

    fn wait_for_pipes(&self) -> io::Result<()> {
        let mut pipes = Vec::new();
        pipes.extend(
            self.stdout
                .iter()
                .map(|pipe| PollFd::new(pipe, PollFlags::IN)),
        );
        pipes.extend(
            self.stderr
                .iter()
                .map(|pipe| PollFd::new(pipe, PollFlags::IN)),
        );
        if !self.unwritten.is_empty() {
            pipes.extend(
                self.stdin
                    .iter()
                    .map(|pipe| PollFd::new(pipe, PollFlags::OUT)),
            );
        }
        // With stdout closed the exit is near, and no pipe will announce it.
        let timeout = if self.stdout.is_some() {
            interrupt::TICK
        } else {
            Duration::from_micros(500)
        };
        match poll(&mut pipes, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Closes the pipe at its end.
fn read_some(pipe: &mut Option<impl Read>, buffer: &mut [u8]) -> io::Result<usize> {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        Some(Ok(0)) | None => {
            *pipe = None;
            Ok(0)
        }
        Some(result) => result,
    }
}

impl Drop for Piped {
    fn drop(&mut self) {
        if !self.is_running() {
            return;
        }
        // TERM first, so that git removes its lock files. A child without a terminal leads a
        // group, which holds its jump host's ssh too.
        let pid = Pid::from_child(&self.child);
        let _ = kill_process_group(pid, Signal::TERM).or_else(|_| kill_process(pid, Signal::TERM));
        let asked = Instant::now();
        while self.is_running() && asked.elapsed() < 4 * interrupt::TICK {
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
