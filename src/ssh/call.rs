//! One script on one host, with a deadline. Nothing here retries.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::frame::{Decoder, Event, Listener};
use super::script::{Needs, READ_STDIN, Script};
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
pub struct Opened(Piped);

#[derive(Default)]
pub struct CallOptions {
    pub opened: Option<Opened>,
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
        let packed = script.packed(self.timeout);
        let mut ssh = self.session_for(host, &packed.command, options.opened)?;
        ssh.feed(packed.stdin);
        self.read(host, &mut ssh, options.patience, listener)
            .map_err(|error| error.on(host))?;
        ssh.dismiss();
        Ok(())
    }

    /// Finds out whether `host` can be reached, and if not, why.
    pub(super) fn probe(&self, host: &Host) -> Result<()> {
        let nothing = Script::new(Needs::Shell, &[]);
        self.call(host, &nothing, CallOptions::default(), &mut |_| Ok(()))
    }

    /// Only over an open master, and a moment late: where sshd allows one session, the caller's
    /// other call gets it, and this one is refused.
    pub fn open(&self, host: &Host) -> Option<Opened> {
        self.open_master(host)?;
        std::thread::sleep(interrupt::TICK);
        let mut command = self.over_master(host).ok()?;
        command.args(["--", host.as_str(), READ_STDIN]);
        Piped::spawn(&mut command).ok().map(Opened)
    }

    fn session_for(
        &self,
        host: &Host,
        remote_command: &str,
        opened: Option<Opened>,
    ) -> Result<Piped> {
        if let Some(Opened(mut ssh)) = opened
            && remote_command == READ_STDIN
            && ssh.is_running()
        {
            return Ok(ssh);
        }
        let mut command = self.unattended(self.master_options(host)?);
        command.args(["--", host.as_str(), remote_command]);
        Piped::spawn(&mut command).map_err(|error| self.cannot_run(error).on(host))
    }

    fn read(
        &self,
        host: &Host,
        ssh: &mut Piped,
        patience: Patience,
        listener: &mut Listener,
    ) -> Result<()> {
        let started = Instant::now();
        let mut decoder = Decoder::default();
        let mut liveness = Liveness {
            has_begun: false,
            has_ended: false,
            last_heard: started,
            allowed_silence: self.timeout,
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
        if failure::is_from_proxy(&stderr)
            && let Some(words) = self.proxy_stderr(host)
        {
            stderr = words;
        }
        failure::never_began(host, &stderr, status)
    }

    /// A master silences its jump host's ssh, so only a connection without one shows why that failed.
    fn proxy_stderr(&self, host: &Host) -> Option<String> {
        let mut command = self.unattended(vec!["ControlPath=none".to_owned()]);
        command.args(["--", host.as_str(), "true"]);
        let mut ssh = Piped::spawn(&mut command).ok()?;
        ssh.feed(Vec::new());
        let finished = ssh.finish(self.timeout).ok()??;
        if finished.status.success() {
            return None;
        }
        Some(ssh.stderr())
    }
}
