//! Scripts that talk to the user.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::script::Script;
use super::{Ssh, forbid_questions, frame};
use crate::interrupt;
use crate::model::error::Result;
use crate::model::names::Host;
use crate::sink::Sink;

/// ssh's own failures, unlike the remote command's, always have this status.
pub const SSH_FAILED: u8 = 255;
const LONGEST_GREETINGS: u64 = 1 << 20;

/// How much of a terminal ct has.
#[derive(Clone, Copy, PartialEq)]
pub enum Terminal {
    /// The remote program gets one too.
    Whole,
    /// stdout goes elsewhere, but ssh can ask for a password.
    ForQuestions,
    None,
}

/// What becomes of the text that login files print.
#[derive(Clone, Copy, PartialEq)]
pub enum Greetings {
    Shown,
    /// The script prints the tag before its real output.
    Dropped,
}

impl Ssh {
    /// Runs `script` on the user's streams, and returns its status.
    pub fn attach(
        &self,
        host: &Host,
        script: &Script,
        terminal: Terminal,
        greetings: Greetings,
        sink: Arc<dyn Sink>,
    ) -> Result<u8> {
        let mut command = self.attended(host, script, terminal)?;
        if greetings == Greetings::Dropped {
            command.stdout(Stdio::piped());
        }
        let mut ssh = command.spawn().map_err(|error| self.cannot_run(error))?;
        let output = ssh.stdout.take();
        let copier =
            std::thread::spawn(move || output.is_some_and(|output| show_after_tag(output, &*sink)));
        let status = wait_unless_interrupted(&mut ssh).map_err(|error| self.cannot_run(error))?;
        interrupt::check()?;
        let has_started = copier.join().unwrap_or(false);
        let status = status.code().map_or(SSH_FAILED, |code| code as u8);
        if status == SSH_FAILED && !has_started {
            // ssh's words went straight to the user; a second try gives the cause and the next step.
            self.probe(host)?;
        }
        Ok(status)
    }

    fn attended(&self, host: &Host, script: &Script, terminal: Terminal) -> Result<Command> {
        let mut options = self.connection(host)?.options;
        // Above this level, ssh adds "Connection closed" to every session.
        options.push("LogLevel=ERROR".to_owned());
        let mut command = self.command(&options);
        if terminal == Terminal::None {
            forbid_questions(&mut command);
        }
        command.arg(if terminal == Terminal::Whole {
            "-t"
        } else {
            "-T"
        });
        command.args(["--", host.as_str(), &script.packed(self.timeout).command]);
        Ok(command)
    }
}

fn wait_unless_interrupted(ssh: &mut Child) -> std::io::Result<ExitStatus> {
    loop {
        if interrupt::requested() {
            stop(ssh);
        }
        if let Some(status) = ssh.try_wait()? {
            return Ok(status);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub(super) fn stop(ssh: &Child) {
    let _ = kill_process(Pid::from_child(ssh), Signal::TERM);
}

/// Returns whether the tag came.
fn show_after_tag(output: ChildStdout, sink: &dyn Sink) -> bool {
    let mut output = BufReader::with_capacity(64 << 10, output);
    if let Err(words) = skip_greetings(&mut output) {
        if !words.trim().is_empty() {
            sink.note(words.trim());
        }
        return false;
    }
    pump(&mut output, |data| sink.output(data));
    true
}

/// Reads past the greetings, up to the line that ends in the tag. If none comes, returns them.
pub(super) fn skip_greetings(output: &mut impl BufRead) -> Result<(), String> {
    let mut greetings = Vec::new();
    let mut limited = output.take(LONGEST_GREETINGS);
    while let Ok(1..) = limited.read_until(b'\n', &mut greetings) {
        if greetings
            .trim_ascii_end()
            .ends_with(frame::tag().as_bytes())
        {
            return Ok(());
        }
    }
    Err(String::from_utf8_lossy(&greetings).into_owned())
}

/// Passes each piece on as it comes, until either side ends. `io::copy` may wait for more.
pub(super) fn pump<E>(from: &mut impl BufRead, mut to: impl FnMut(&[u8]) -> Result<(), E>) {
    while let Ok(data) = from.fill_buf() {
        if data.is_empty() || to(data).is_err() {
            return;
        }
        let count = data.len();
        from.consume(count);
    }
}
