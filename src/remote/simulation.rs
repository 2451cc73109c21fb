//! Lets a test stand in for all that is slow or far away: the hosts, origin and the wait between polls.

use std::time::Duration;

use crate::interrupt;
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::names::Host;
use crate::ssh::Patience;
use crate::ssh::frame::{Decoder, Listener};

pub trait Simulation: Send + Sync {
    /// What `script` prints on `host`.
    fn call(&self, host: &str, script: &str) -> SimulatedReply;

    /// In place of the rest between two polls of `host`.
    fn pass_time(&self, host: &str, rest: Duration) -> Ending;
}

pub struct SimulatedReply {
    pub stdout: Vec<u8>,
    pub ending: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Normal,
    ConnectionLost,
    CtrlC,
}

pub(super) fn call(
    simulation: &dyn Simulation,
    host: &Host,
    script: &str,
    patience: Patience,
    listener: &mut Listener,
) -> Result<()> {
    if patience == Patience::Usual {
        interrupt::check()?;
    }
    let reply = simulation.call(host.as_str(), script);
    Decoder::default().feed(&reply.stdout, listener)?;
    reply.ending.as_result().map_err(|error| error.on(host))
}

impl Ending {
    pub(super) fn as_result(self) -> Result<()> {
        match self {
            Self::Normal => Ok(()),
            Self::ConnectionLost => {
                Err(Error::new(ErrorKind::Connection, "the connection was lost"))
            }
            Self::CtrlC => {
                interrupt::request();
                Err(Error::interrupted())
            }
        }
    }
}
