//! One script on one host, with a deadline. Nothing here retries.

use std::time::{Duration, Instant};

use super::frame::{Decoder, Event, Listener, Reply};
use super::script::{READ_STDIN, Script};
use super::{Ssh, failure};
use crate::child::{Next, Piped};
use crate::interrupt;
use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;

/// Lets the cluster's own deadline, which knows the cause, come first.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Until the host falls silent, or Ctrl-C.
    Usual,
    /// After Ctrl-C: a few seconds in all.
    LastWord,
}

/// A session that waits for a script on its stdin. Opening it early hides two round trips.
pub struct Opened(Piped);

impl Ssh {
    pub fn call(&self, host: &Host, script: &Script) -> Result<Reply, Error> {
        let mut reply = Reply::default();
        self.stream(host, script, &mut |event| reply.take(event))?;
        Ok(reply)
    }

    /// A call, and `parse` of its reply.
    pub fn ask<T>(
        &self,
        host: &Host,
        script: &Script,
        parse: impl FnOnce(&Reply) -> Result<T, Error>,
    ) -> Result<T, Error> {
        parse(&self.call(host, script)?).map_err(|error| error.on(host))
    }

    pub fn stream(
        &self,
        host: &Host,
        script: &Script,
        listener: &mut Listener,
    ) -> Result<(), Error> {
        self.exchange(host, script, None, Patience::Usual, listener)
    }

    /// Only over an open master, and a moment late: where sshd allows one session, the caller's
    /// other call gets it, and this one is refused.
    pub fn open(&self, host: &Host) -> Option<Opened> {
        (!self.is_rehearsal()).then(|| self.open_master(host))??;
        std::thread::sleep(interrupt::TICK);
        let mut command = self.over_master(host).ok()?;
        Piped::spawn(command.args(["--", host.as_str(), READ_STDIN]))
            .ok()
            .map(Opened)
    }

    /// Succeeds only at the script's end marker: no exit status shows that a script ran whole.
    pub fn exchange(
        &self,
        host: &Host,
        script: &Script,
        opened: Option<Opened>,
        patience: Patience,
        listener: &mut Listener,
    ) -> Result<(), Error> {
        self.rehearse(host, script)?;
        let (command, input) = script.packed(self.timeout);
        let opened = opened
            .filter(|_| command == READ_STDIN)
            .and_then(|Opened(mut ssh)| ssh.is_running().then_some(ssh));
        let mut ssh = match opened {
            Some(ssh) => ssh,
            None => self.spawn(host, &command)?,
        };
        ssh.feed(input);
        self.read(host, &mut ssh, patience, listener)
            .map_err(|error| error.on(host))?;
        ssh.dismiss();
        Ok(())
    }

    fn spawn(&self, host: &Host, remote: &str) -> Result<Piped, Error> {
        let mut command = self.unattended(self.master_options(host)?);
        Piped::spawn(command.args(["--", host.as_str(), remote]))
            .map_err(|error| self.cannot_run(error).on(host))
    }

    /// A master silences its jump host's ssh, so only a connection without one shows why that failed.
    fn proxy_errors(&self, host: &Host) -> Option<String> {
        let mut command = self.unattended(vec!["ControlPath=none".to_owned()]);
        let mut ssh = Piped::spawn(command.args(["--", host.as_str(), "true"])).ok()?;
        ssh.feed(Vec::new());
        ssh.finish(self.timeout)
            .ok()?
            .filter(|(status, _)| !status.success())
            .map(|_| ssh.errors())
    }

    fn read(
        &self,
        host: &Host,
        ssh: &mut Piped,
        patience: Patience,
        listener: &mut Listener,
    ) -> Result<(), Error> {
        let started = Instant::now();
        let (mut decoder, mut has_begun, mut has_ended) = (Decoder::default(), false, false);
        // Only frames count as a sign of life, so that endless noise cannot hold a call open.
        let (mut heard, mut allowed) = (started, self.timeout);
        while !has_ended {
            match ssh.next().map_err(|error| self.cannot_run(error))? {
                Next::Data(data) => decoder.feed(data, &mut |event| {
                    has_begun = true;
                    match event {
                        Event::Open { seconds, .. } => allowed = Duration::from_secs(seconds),
                        Event::Close { .. } => allowed = self.timeout,
                        Event::End => has_ended = true,
                        Event::Data(_) => {}
                    }
                    let taken = listener(event);
                    // After the listener, which may have waited for a pager.
                    heard = Instant::now();
                    taken
                })?,
                Next::Ended(status) => {
                    let words = ssh.errors();
                    let hidden = (!has_begun && failure::is_from_proxy(&words))
                        .then(|| self.proxy_errors(host));
                    return Err(failure::explain(
                        host,
                        &hidden.flatten().unwrap_or(words),
                        status,
                        has_begun,
                    ));
                }
                Next::Quiet => {}
            }
            match patience {
                _ if has_ended => {}
                Patience::Usual => interrupt::check()?,
                Patience::LastWord if started.elapsed() > GRACE => return Err(Error::interrupted()),
                Patience::LastWord => {}
            }
            if heard.elapsed() > allowed + GRACE {
                if !has_begun {
                    self.drop_frozen_master(host);
                }
                let message = format!("no answer for {} s", heard.elapsed().as_secs());
                return Err(Error::new(ErrorKind::Timeout, message)
                    .quoting(&ssh.errors())
                    .hint(failure::SILENCE_HINT));
            }
        }
        Ok(())
    }
}
