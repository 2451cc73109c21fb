//! Keeps a jump host from getting empty passwords, which count towards a ban.
//!
//! `BatchMode` does not reach a jump host's own ssh. With no terminal, that ssh sends an empty
//! password whenever its askpass program fails. So ct is its askpass program, and ends it instead.

use std::env;
use std::ffi::OsString;

use itertools::Itertools;
use rustix::process::{Signal, getppid, kill_process};

use crate::sink::Sink;

const MARK: &str = "CT_ASKPASS";

/// The variables under which ssh turns to ct for every question.
pub fn environment() -> Vec<(&'static str, OsString)> {
    let Ok(ct) = env::current_exe() else {
        return vec![("SSH_ASKPASS_REQUIRE", "never".into())];
    };
    vec![
        (MARK, "1".into()),
        ("SSH_ASKPASS", ct.into()),
        ("SSH_ASKPASS_REQUIRE", "force".into()),
        // Before 8.4, ssh uses the program only if this is set.
        ("DISPLAY", env::var_os("DISPLAY").unwrap_or(":0".into())),
    ]
}

/// ssh's question, if ssh started this process to ask one.
pub fn question() -> Option<String> {
    env::var_os(MARK)?;
    let question = env::args_os().skip(1).exactly_one().ok()?;
    Some(question.to_string_lossy().into_owned())
}

/// `sink` has ssh's stderr.
pub fn decline(question: &str, sink: &dyn Sink) {
    // ssh passes over a key that it cannot unlock, and stops by itself at a host key.
    let stays_local = env::var_os("SSH_ASKPASS_PROMPT").is_some()
        || question.starts_with("Enter passphrase")
        || question.contains("(yes/no");
    if stays_local {
        return;
    }
    sink.note("Permission denied (a jump host asks for a password or a code).");
    if let Some(ssh) = getppid() {
        let _ = kill_process(ssh, Signal::TERM);
    }
}
