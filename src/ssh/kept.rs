//! Sessions that wait for the next script. Using one saves a round trip or two, and the login files.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::slots::Slot;
use crate::child::Piped;
use crate::model::names::Host;

/// A site may allow only one session, so none is held for long while ct waits at a question.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// At most one for each host.
#[derive(Clone, Default)]
pub struct KeptSessions(Arc<Mutex<HashMap<Host, Kept>>>);

struct Kept {
    ssh: Piped,
    since: Instant,
    _slot: Slot,
}

impl KeptSessions {
    /// Ends the session instead if so many are kept that calls would lack room.
    pub fn keep(&self, host: &Host, ssh: Piped) {
        let (Some(slot), Ok(mut sessions)) = (Slot::spare(), self.0.lock()) else {
            return ssh.dismiss();
        };
        let kept = Kept {
            ssh,
            since: Instant::now(),
            _slot: slot,
        };
        sessions.insert(host.clone(), kept);
        let all = self.clone();
        std::thread::spawn(move || {
            std::thread::sleep(LONGEST_WAIT);
            all.end_idle();
        });
    }

    pub fn take(&self, host: &Host) -> Option<Piped> {
        let mut ssh = self.0.lock().ok()?.remove(host)?.ssh;
        ssh.is_running().then_some(ssh)
    }

    fn end_idle(&self) {
        let Ok(mut sessions) = self.0.lock() else {
            return;
        };
        let idle = sessions.extract_if(|_, kept| kept.since.elapsed() >= LONGEST_WAIT);
        for (_, kept) in idle {
            kept.ssh.dismiss();
        }
    }
}
