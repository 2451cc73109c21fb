//! A child process that is read with a deadline.
//!
//! An ssh master keeps its clients' pipes open after they die, so the end of a pipe cannot be
//! waited for, and `Command::output` could hang.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::ioctl_fionbio;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::interrupt;

const MOST_STDERR: usize = 64 << 10;
const BUFFER_SIZE: usize = 64 << 10;

pub enum Next<'a> {
    Data(&'a [u8]),
    Ended(ExitStatus),
    /// Nothing came for one tick.
    Quiet,
}

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
}

/// A pipe is `None` once it is closed.
pub struct Piped {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    unwritten: Vec<u8>,
    stderr_tail: Vec<u8>,
    buffer: Vec<u8>,
}

/// With no terminal, nothing that the child starts can prompt, and Ctrl-C reaches ct alone.
pub fn without_terminal(command: &mut Command) -> &mut Command {
    let leave_terminal = || {
        rustix::process::setsid()?;
        Ok(())
    };
    // SAFETY: setsid is async-signal-safe, and the closure allocates nothing.
    unsafe { command.pre_exec(leave_terminal) }
}

impl Piped {
    /// The child's stdin stays open and empty until [`Self::feed`].
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command.stdin(Stdio::piped());
        command.stdout(Stdio::piped());
        command.stderr(Stdio::piped());
        let mut child = command.spawn()?;
        Ok(Self {
            stdin: non_blocking(child.stdin.take())?,
            stdout: non_blocking(child.stdout.take())?,
            stderr: non_blocking(child.stderr.take())?,
            child,
            unwritten: Vec::new(),
            stderr_tail: Vec::new(),
            buffer: vec![0; BUFFER_SIZE],
        })
    }

    /// Gives the child all of its input.
    pub fn feed(&mut self, input: Vec<u8>) {
        self.unwritten = input;
        self.write_some();
    }

    /// In place of [`Self::feed`]. The pipe does not block.
    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.stdin.take()
    }

    pub fn put_back_stdin(&mut self, stdin: ChildStdin) {
        self.stdin = Some(stdin);
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// The end of what the child has written to stderr so far.
    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr_tail).replace("\r\n", "\n")
    }

    pub fn next(&mut self) -> io::Result<Next<'_>> {
        let started = Instant::now();
        loop {
            // Asked before the pipes are read, so that all that an ended child wrote is in them.
            let ended = self.child.try_wait()?;
            if !self.unwritten.is_empty() {
                self.write_some();
            }
            self.read_stderr(started)?;
            let count = read_some(&mut self.stdout, &mut self.buffer)?;
            if count > 0 {
                return Ok(Next::Data(&self.buffer[..count]));
            }
            if let Some(status) = ended {
                return Ok(Next::Ended(status));
            }
            if started.elapsed() >= interrupt::TICK {
                return Ok(Next::Quiet);
            }
            self.wait_for_pipes()?;
        }
    }

    /// Waits for the child's end. Returns `None` at the deadline or Ctrl-C.
    pub fn finish(&mut self, limit: Duration) -> io::Result<Option<Finished>> {
        let started = Instant::now();
        let mut stdout = Vec::new();
        while started.elapsed() < limit && !interrupt::requested() {
            match self.next()? {
                Next::Data(data) => stdout.extend_from_slice(data),
                Next::Ended(status) => return Ok(Some(Finished { status, stdout })),
                Next::Quiet => {}
            }
        }
        Ok(None)
    }

    /// Gives a child whose work is done a moment to end, without making the caller wait for it.
    pub fn dismiss(mut self) {
        self.stdin = None;
        std::thread::spawn(move || self.finish(Duration::from_secs(2)));
    }

    /// Stops after a tick, since a child may write there without end.
    fn read_stderr(&mut self, started: Instant) -> io::Result<()> {
        loop {
            let count = read_some(&mut self.stderr, &mut self.buffer)?;
            self.stderr_tail.extend_from_slice(&self.buffer[..count]);
            let excess = self.stderr_tail.len().saturating_sub(MOST_STDERR);
            self.stderr_tail.drain(..excess);
            if count == 0 || started.elapsed() >= interrupt::TICK {
                return Ok(());
            }
        }
    }

    fn write_some(&mut self) {
        let Some(stdin) = &mut self.stdin else {
            self.unwritten.clear();
            return;
        };
        match stdin.write(&self.unwritten) {
            Ok(count) => {
                self.unwritten.drain(..count);
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // The child's status and stderr say why it stopped reading.
            Err(_) => self.unwritten.clear(),
        }
        if self.unwritten.is_empty() {
            self.stdin = None;
        }
    }

    fn wait_for_pipes(&self) -> io::Result<()> {
        let mut pipes = Vec::new();
        if let Some(stdout) = &self.stdout {
            pipes.push(PollFd::new(stdout, PollFlags::IN));
        }
        if let Some(stderr) = &self.stderr {
            pipes.push(PollFd::new(stderr, PollFlags::IN));
        }
        if let Some(stdin) = &self.stdin
            && !self.unwritten.is_empty()
        {
            pipes.push(PollFd::new(stdin, PollFlags::OUT));
        }
        // With stdout closed the exit is near, and no pipe will announce it.
        let timeout = match self.stdout {
            Some(_) => interrupt::TICK,
            None => Duration::from_micros(500),
        };
        match poll(&mut pipes, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn non_blocking<T: AsFd>(pipe: Option<T>) -> io::Result<Option<T>> {
    if let Some(pipe) = &pipe {
        ioctl_fionbio(pipe, true)?;
    }
    Ok(pipe)
}

/// Closes the pipe at its end.
fn read_some(pipe: &mut Option<impl Read>, buffer: &mut [u8]) -> io::Result<usize> {
    let Some(open) = pipe else {
        return Ok(0);
    };
    match open.read(buffer) {
        Ok(0) => {
            *pipe = None;
            Ok(0)
        }
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        other => other,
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
        if kill_process_group(pid, Signal::TERM).is_err() {
            let _ = kill_process(pid, Signal::TERM);
        }
        let asked = Instant::now();
        while self.is_running() && asked.elapsed() < 4 * interrupt::TICK {
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
