//! Whether a master is there to serve its socket.

use std::io::{self, ErrorKind, Read};
use std::path::Path;

use socket2::{Domain, SockAddr, Socket, Type};

use super::settings::LOCAL_DEADLINE;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Health {
    Serving,
    /// A stopped ssh still has its socket, and a client would wait on it for ever.
    Frozen,
    Absent,
}

impl Health {
    pub fn of(socket: &Path) -> Self {
        match await_greeting(socket) {
            Ok(()) => Self::Serving,
            Err(error) if error.kind() == ErrorKind::WouldBlock => Self::Frozen,
            Err(_) => Self::Absent,
        }
    }
}

/// A master greets each client at once, without asking the host.
fn await_greeting(socket: &Path) -> io::Result<()> {
    let mut client = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    // This limits `connect`, which waits once a frozen master's queue of clients is full.
    client.set_write_timeout(Some(LOCAL_DEADLINE))?;
    client.set_read_timeout(Some(LOCAL_DEADLINE))?;
    client.connect(&SockAddr::unix(socket)?)?;
    client.read_exact(&mut [0])
}
