//! One script on one host, with a deadline. A script that has begun is never tried again.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use super::frame::{Decoder, Event, Listener};
use super::input::{Input, while_feeding};
use super::kept::OpenSession;
use super::master::Master;
use super::script::{Needs, Packed, Script, Stdin};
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

impl Patience {
    /// For a call that is worth making even after Ctrl-C.
    pub fn for_clearing_up() -> Self {
        if interrupt::requested() {
            Self::LastWord
        } else {
            Self::Usual
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct CallOptions<'a> {
    /// For a script that was made [`Script::with_input`].
    pub input: Option<Input<'a>>,
    pub patience: Patience,
}

impl<'a> CallOptions<'a> {
    pub fn with_input(input: Input<'a>) -> Self {
        Self {
            input: Some(input),
            ..Self::default()
        }
    }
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

    fn no_answer(&self, stderr: &str) -> Error {
        let seconds = self.last_heard.elapsed().as_secs();
        Error::new(ErrorKind::Timeout, format!("no answer for {seconds} s"))
            .quoting(stderr)
            .hint(failure::SILENCE_HINT)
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
        if let Some(session) = self.kept_sessions.take(host) {
            let stdin = script.for_kept_session(self.timeout);
            return self.converse(host, session, &stdin, options, listener);
        }
        let Packed { command, stdin } = script.packed(self.timeout);
        // A script whose session was refused has not begun, so this repeats nothing.
        let started = Instant::now();
        loop {
            let connection = self.connection(host)?;
            let takes_turns =
                connection.master == Master::Lasting && started.elapsed() < self.timeout * 2;
            let ssh_options = if takes_turns {
                connection.options_with_no_login()
            } else {
                connection.options
            };
            let mut ssh = match connection.master {
                Master::New => self.unattended(ssh_options),
                Master::Brief | Master::Lasting => self.unattended_client(ssh_options),
            };
            ssh.args(["--", host.as_str(), &command]);
            let ssh = Piped::spawn(&mut ssh).map_err(|error| self.cannot_run(error).on(host))?;
            let session = OpenSession::new(ssh, connection.connect_timeout);
            match self.converse(host, session, &stdin, options, listener) {
                Err(error) if takes_turns && error.kind == ErrorKind::NoFreeSession => {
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

    /// Writes to the session while it reads the reply, and then keeps it or lets it end.
    fn converse(
        &self,
        host: &Host,
        mut session: OpenSession,
        stdin: &Stdin,
        options: CallOptions,
        listener: &mut Listener,
    ) -> Result<()> {
        let Some(pipe) = session.ssh.take_stdin() else {
            return Err(failure::lost_link(host, &session.ssh.stderr()).on(host));
        };
        let read = || self.read(host, &mut session, options.patience, listener);
        match while_feeding(pipe, stdin, options.input, read).map_err(|error| error.on(host))? {
            Some(pipe) => {
                session.ssh.put_back_stdin(pipe);
                self.kept_sessions.keep(host, session);
            }
            None => session.ssh.dismiss(),
        }
        Ok(())
    }

    fn read(
        &self,
        host: &Host,
        session: &mut OpenSession,
        patience: Patience,
        listener: &mut Listener,
    ) -> Result<()> {
        let started = Instant::now();
        let mut decoder = Decoder::default();
        let mut liveness = Liveness {
            has_begun: session.was_kept(),
            has_ended: false,
            last_heard: started,
            allowed_silence: self.timeout.max(session.connect_timeout),
        };
        let ssh = &mut session.ssh;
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
                return Err(liveness.no_answer(&ssh.stderr()));
            }
        }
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
        let connection = self.connection(host).ok()?;
        let mut command =
            self.unattended([vec!["ControlPath=none".to_owned()], connection.options].concat());
        command.args(["--", host.as_str(), "true"]);
        let mut ssh = Piped::spawn(&mut command).ok()?;
        ssh.feed(Vec::new());
        let finished = ssh
            .finish(self.timeout.max(connection.connect_timeout))
            .ok()??;
        if finished.status.success() {
            return None;
        }
        Some(ssh.stderr())
    }
}
