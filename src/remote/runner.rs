//! The one place that decides whether an operation is run or shown.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Operation;
use super::doctor::Probe;
use super::interactive::Session;
use super::simulation::{self, Simulation};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::sink::Sink;
use crate::ssh::fan_out::side_by_side;
use crate::ssh::frame::{Event, Listener};
use crate::ssh::reply::Reply;
use crate::ssh::script::Script;
use crate::ssh::{CallOptions, Login, Logout, Ssh};

#[derive(Clone)]
pub enum Mode {
    Run,
    /// `CT_SSH=echo`: print the commands, run nothing, and go on as if all were well.
    Echo,
    Simulated(Arc<dyn Simulation>),
}

#[derive(Clone)]
pub struct Runner {
    pub ssh: Ssh,
    pub mode: Mode,
    /// `CT_TRACE=1`: print each whole script, and how long it took.
    pub is_tracing: bool,
    pub sink: Arc<dyn Sink>,
}

impl Runner {
    pub fn run<O: Operation>(&self, host: &Host, operation: &O) -> Result<O::Answer> {
        self.run_with(host, operation, CallOptions::default(), |_| {})
    }

    /// `on_event` hears the reply as it comes.
    pub fn run_with<O: Operation>(
        &self,
        host: &Host,
        operation: &O,
        options: CallOptions,
        mut on_event: impl FnMut(&Event),
    ) -> Result<O::Answer> {
        let script = operation.script();
        let run = || {
            let mut reply = Reply::default();
            let ended = self.call(host, &script, options, &mut |event| {
                on_event(&event);
                reply.take(event)
            });
            let answer = match ended {
                Ok(()) => operation.parse(&reply, host),
                Err(cause) => operation.parse_cut(&reply, host, cause),
            };
            answer.map_err(|error| error.on(host))
        };
        self.run_or_show(host, &script, run, || operation.assumed_answer())
    }

    /// For logs and files, which `listener` takes as they come.
    pub fn stream(
        &self,
        host: &Host,
        script: &Script,
        options: CallOptions,
        listener: &mut Listener,
    ) -> Result<()> {
        let run = || self.call(host, script, options, listener);
        self.run_or_show(host, script, run, || ())
    }

    /// Runs a session on the user's own streams, and returns its exit status.
    pub fn attach(&self, host: &Host, session: &Session) -> Result<u8> {
        let Session {
            script,
            terminal,
            greetings,
        } = session;
        let run = || {
            self.ssh
                .attach(host, script, *terminal, *greetings, Arc::clone(&self.sink))
        };
        self.run_or_show(host, script, run, || 0)
    }

    pub fn login(&self, host: &Host) -> Result<Login> {
        self.run_or_show(
            host,
            &Probe.script(),
            || self.ssh.login(host),
            || Login::New,
        )
    }

    pub fn logout(&self, host: &Host) -> Result<Logout> {
        match self.mode {
            Mode::Run | Mode::Simulated(_) => self.ssh.logout(host),
            Mode::Echo => {
                self.sink
                    .show_commands(&[format!("{host}: ssh -O exit {host}")])?;
                Ok(Logout::Closed)
            }
        }
    }

    /// Two calls at once. Commands that are only shown keep their order.
    pub fn side_by_side<A, B: Send>(
        &self,
        here: impl FnOnce() -> A,
        beside: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        match self.mode {
            Mode::Echo => (here(), beside()),
            _ => side_by_side(here, beside),
        }
    }

    /// For a loop, which would get the same assumed answer for ever.
    pub fn require_real_answers(&self) -> Result<()> {
        match self.mode {
            Mode::Echo => Err(Error::new(
                ErrorKind::NothingToAdd,
                "the commands have been shown",
            )),
            _ => Ok(()),
        }
    }

    /// Prints what a person would type in place of `script`.
    pub fn show(&self, host: &Host, script: &Script) -> Result<()> {
        let commands = script.commands_by_hand().iter();
        let lines: Vec<_> = commands
            .map(|command| format!("{host}: {command}"))
            .collect();
        self.sink.show_commands(&lines)
    }

    /// Returns whether a simulation has taken the place of the rest between two polls.
    pub fn skip_rest(&self, host: &Host, rest: Duration) -> Result<bool> {
        let Mode::Simulated(simulation) = &self.mode else {
            return Ok(false);
        };
        simulation.pass_time(host.as_str(), rest).as_result()?;
        Ok(true)
    }

    fn call(
        &self,
        host: &Host,
        script: &Script,
        options: CallOptions,
        listener: &mut Listener,
    ) -> Result<()> {
        let Mode::Simulated(simulation) = &self.mode else {
            return self.ssh.call(host, script, options, listener);
        };
        let text = script.text(self.ssh.timeout());
        simulation::call(&**simulation, host, &text, options.patience, listener)
    }

    fn run_or_show<T>(
        &self,
        host: &Host,
        script: &Script,
        run: impl FnOnce() -> Result<T>,
        assume: impl FnOnce() -> T,
    ) -> Result<T> {
        if self.is_tracing {
            let text = script.text(self.ssh.timeout());
            self.sink.trace(&format!("# ---- on {host} ----\n{text}"));
        }
        if matches!(self.mode, Mode::Echo) {
            self.show(host, script)?;
            return Ok(assume());
        }
        let started = Instant::now();
        let result = run();
        if self.is_tracing {
            let milliseconds = started.elapsed().as_millis();
            self.sink
                .note(&format!("# ---- {host} took {milliseconds} ms ----"));
        }
        result
    }
}
