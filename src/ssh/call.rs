//! One script on one host, with a deadline. A script that has begun is never tried again.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::frame::{Decoder, Event, Listener};
use super::input::{Input, while_feeding};
use super::master::Master;
use super::script::{Needs, READ_STDIN, Script};
use super::slots::Slot;
use super::{Ssh, failure};
use crate::child::{Next, Piped};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;

/// Lets the cluster's own deadline, which knows the cause, come first.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Patience {
    /// Until the host falls silent, or Ctrl-C.
    #[default]
    Usual,
    /// After Ctrl-C: a few seconds in all.
    LastWord,
}

/// A session that waits for a script on its stdin. Opening it early hides two round trips.
pub struct Opened {
    ssh: Piped,
    _slot: Slot,
}

#[derive(Default)]
pub struct CallOptions<'a> {
    pub opened: Option<Opened>,
    /// For a script that was made [`Script::with_input`].
    pub input: Option<Input<'a>>,
    pub patience: Patience,
}

/// How far a script has come. Only frames count as a sign of life, so that endless noise cannot
/// hold a call open.
struct Liveness {
    has_begun: bool,
    has_ended: bool,
    last_heard: Instant,
    allowed_silence: Duration,
}

impl Liveness {
    fn notice(&mut self, event: &Event, timeout: Duration) {
        self.has_begun = true;
        match event {
            Event::Open { seconds, .. } => self.allowed_silence = Duration::from_secs(*seconds),
            Event::Close { .. } => self.allowed_silence = timeout,
            Event::End => self.has_ended = true,
            Event::Data(_) => {}
        }
    }

    fn is_overdue(&self) -> bool {
        self.last_heard.elapsed() > self.allowed_silence + GRACE
    }
}

impl Ssh {
    /// Succeeds only at the script's end marker: no exit status shows that a script ran whole.
    pub fn call(
        &self,
        host: &Host,
        script: &Script,
        options: CallOptions,
        listener: &mut Listener,
    ) -> Result<()> {
        let _slot = Slot::wait_for_one()?;
        let packed = script.packed(self.timeout);
        let mut run = |mut ssh: Piped, connect_timeout| {
            let ended = if let Some(input) = options.input
                && let Some(stdin) = ssh.take_stdin()
            {
                while_feeding(stdin, &packed.stdin, input, || {
                    self.read(host, &mut ssh, connect_timeout, options.patience, listener)
                })
            } else {
                ssh.feed(packed.stdin.clone());
                self.read(host, &mut ssh, connect_timeout, options.patience, listener)
            };
            ended.map_err(|error| error.on(host))?;
            ssh.dismiss();
            Ok(())
        };
        if let Some(Opened { mut ssh, .. }) = options.opened
            && packed.command == READ_STDIN
            && ssh.is_running()
        {
            match run(ssh, Duration::ZERO) {
                Err(error) if failure::is_no_free_session(&error) => {}
                ended => return ended,
            }
        }
        // A script whose session was refused has not begun, so this repeats nothing.
        let started = Instant::now();
        loop {
            let link = self.link(host)?;
            let takes_turns =
                link.master == Master::Lasting && started.elapsed() < self.timeout * 2;
            let ssh_options = if takes_turns {
                link.options_with_no_login()
            } else {
                link.options
            };
            let ssh = self.start(host, ssh_options, &packed.command)?;
            match run(ssh, link.connect_timeout) {
                Err(error) if takes_turns && failure::is_no_free_session(&error) => {
                    interrupt::sleep(Duration::from_millis(fastrand::u64(20..200)))?;
                }
                ended => return ended,
            }
        }
    }

    /// Finds out whether `host` can be reached, and if not, why.
    pub(super) fn probe(&self, host: &Host) -> Result<()> {
        let nothing = Script::new(Needs::Shell, &[]);
        self.call(host, &nothing, CallOptions::default(), &mut |_| Ok(()))
    }

    /// Only where a call can log in anew if this takes its session, and a moment late: where sshd
    /// allows one session, the caller's other call gets it, and this one is refused.
    pub fn open(&self, host: &Host) -> Option<Opened> {
        let slot = Slot::spare()?;
        let link = self
            .link(host)
            .ok()
            .filter(|link| link.master == Master::Brief)?;
        std::thread::sleep(interrupt::TICK);
        let ssh = self
            .start(host, link.options_with_no_login(), READ_STDIN)
            .ok()?;
        Some(Opened { ssh, _slot: slot })
    }

    fn start(&self, host: &Host, options: Vec<String>, remote_command: &str) -> Result<Piped> {
        let mut command = self.unattended(options);
        command.args(["--", host.as_str(), remote_command]);
        Piped::spawn(&mut command).map_err(|error| self.cannot_run(error).on(host))
    }

    fn read(
        &self,
        host: &Host,
        ssh: &mut Piped,
        connect_timeout: Duration,
        patience: Patience,
        listener: &mut Listener,
    ) -> Result<()> {
        let started = Instant::now();
        let mut decoder = Decoder::default();
        let mut liveness = Liveness {
            has_begun: false,
            has_ended: false,
            last_heard: started,
            allowed_silence: self.timeout.max(connect_timeout),
        };
        loop {
            match ssh.next().map_err(|error| self.cannot_run(error))? {
                Next::Data(data) => decoder.feed(data, &mut |event| {
                    liveness.notice(&event, self.timeout);
                    listener(event)?;
                    // After the listener, which may have waited for a pager.
                    liveness.last_heard = Instant::now();
                    Ok(())
                })?,
                Next::Ended(_) if liveness.has_begun => {
                    return Err(failure::lost_link(host, &ssh.stderr()));
                }
                Next::Ended(status) => {
                    return Err(self.why_it_never_began(host, ssh.stderr(), status));
                }
                Next::Quiet => {}
            }
            if liveness.has_ended {
                return Ok(());
            }
            match patience {
                Patience::Usual => interrupt::check()?,
                Patience::LastWord if started.elapsed() > GRACE => return Err(Error::interrupted()),
                Patience::LastWord => {}
            }
            if liveness.is_overdue() {
                return Err(self.give_up(host, &liveness, &ssh.stderr()));
            }
        }
    }

    fn give_up(&self, host: &Host, liveness: &Liveness, stderr: &str) -> Error {
        if !liveness.has_begun {
            self.drop_frozen_master(host);
        }
        let seconds = liveness.last_heard.elapsed().as_secs();
        Error::new(ErrorKind::Timeout, format!("no answer for {seconds} s"))
            .quoting(stderr)
            .hint(failure::SILENCE_HINT)
    }

    fn why_it_never_began(&self, host: &Host, mut stderr: String, status: ExitStatus) -> Error {
        if failure::is_session_refused(&stderr) {
            return failure::no_free_session(host);
        }
        if failure::is_from_proxy(&stderr)
            && let Some(words) = self.proxy_stderr(host)
        {
            stderr = words;
        }
        let error = failure::never_began(host, &stderr, status);
        if error.needs_login() {
            self.note_refused_login(host, &error);
        }
        error
    }

    /// A master silences its jump host's ssh, so only a connection without one shows why that failed.
    fn proxy_stderr(&self, host: &Host) -> Option<String> {
        let link = self.link(host).ok()?;
        let mut command =
            self.unattended([vec!["ControlPath=none".to_owned()], link.options].concat());
        command.args(["--", host.as_str(), "true"]);
        let mut ssh = Piped::spawn(&mut command).ok()?;
        ssh.feed(Vec::new());
        let finished = ssh.finish(self.timeout.max(link.connect_timeout)).ok()??;
        if finished.status.success() {
            return None;
        }
        Some(ssh.stderr())
    }
}
