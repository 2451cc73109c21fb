//! Sessions that wait for the next script. Using one saves a round trip or two, and the login files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::slots::Slot;
use crate::child::Piped;
use crate::model::names::Host;

/// From the end of its first script. A site may allow only one session, so none is held for long
/// while ct waits at a question or for a job.
const LIFETIME: Duration = Duration::from_secs(10);

/// One ssh, and the shell at its other end.
pub struct OpenSession {
    pub ssh: Piped,
    pub connect_timeout: Duration,
    /// Set once it has run a script and been kept.
    kept_until: Option<Instant>,
}

impl OpenSession {
    pub fn new(ssh: Piped, connect_timeout: Duration) -> Self {
        Self {
            ssh,
            connect_timeout,
            kept_until: None,
        }
    }

    pub fn was_kept(&self) -> bool {
        self.kept_until.is_some()
    }
}

/// At most one for each host.
#[derive(Clone, Default)]
pub struct KeptSessions(Arc<Mutex<HashMap<Host, (OpenSession, Slot)>>>);

impl KeptSessions {
    /// Ends the session instead if so many are kept that calls would lack room.
    pub fn keep(&self, host: &Host, mut session: OpenSession) {
        let (Some(slot), Ok(mut sessions)) = (Slot::spare(), self.0.lock()) else {
            return session.ssh.dismiss();
        };
        let until = *session.kept_until.get_or_insert(Instant::now() + LIFETIME);
        sessions.insert(host.clone(), (session, slot));
        let all = self.clone();
        std::thread::spawn(move || {
            std::thread::sleep(until.saturating_duration_since(Instant::now()));
            all.end_expired();
        });
    }

    pub fn take(&self, host: &Host) -> Option<OpenSession> {
        let (mut session, _) = self.0.lock().ok()?.remove(host)?;
        session.ssh.is_running().then_some(session)
    }

    fn end_expired(&self) {
        let Ok(mut sessions) = self.0.lock() else {
            return;
        };
        let now = Some(Instant::now());
        for (_, (session, _)) in sessions.extract_if(|_, (kept, _)| kept.kept_until <= now) {
            session.ssh.dismiss();
        }
    }
}
