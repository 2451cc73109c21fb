//! The one place that reads ssh's stderr.

use std::process::ExitStatus;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;

pub const SILENCE_HINT: &str = "check the network and the VPN; for a slow host, raise CT_TIMEOUT";

/// A login banner can be long, and ssh's own words come last.
const QUOTED_LINES: usize = 4;

const NO_FREE_SESSION: &str = "its sshd allows no more sessions on the open connection";

/// ssh knows no address for the peer of a ProxyJump or ProxyCommand.
pub fn is_from_proxy(stderr: &str) -> bool {
    stderr.contains("closed by UNKNOWN")
        || stderr
            .trim_end()
            .ends_with("Connection closed by remote host")
}

/// Why ssh ended before its script had begun.
pub fn never_began(host: &Host, stderr: &str, status: ExitStatus) -> Error {
    let words = last_lines(stderr);
    if let Some(error) = connection_error(host, &words) {
        return error.quoting(&words);
    }
    if matches!(status.code(), Some(255) | None) {
        return lost_link(host, stderr);
    }
    Error::new(
        ErrorKind::Reply,
        "the account's shell did not run ct's script",
    )
    .quoting(&words)
    .hint(format!("see whether `ssh {host} bash -lc true` works"))
}

/// Once a script has begun, the words on stderr may be a login file's, and tell nothing.
pub fn lost_link(host: &Host, stderr: &str) -> Error {
    Error::new(ErrorKind::Connection, "the connection was lost")
        .quoting(&last_lines(stderr))
        .hint(format!("try again; `ssh {host} true` tests the connection"))
}

fn last_lines(stderr: &str) -> String {
    let lines: Vec<&str> = stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
}

fn connection_error(host: &Host, words: &str) -> Option<Error> {
    let says = |phrase| words.contains(phrase);
    let error = if says("Host key verification failed") || says("host key has just been changed") {
        Error::new(ErrorKind::HostKey, "its host key is new or has changed").hint(format!(
            "run `ct login {host}`, and check the key that ssh shows"
        ))
    } else if says("Permission denied (") || says("Too many authentication failures") {
        Error::new(ErrorKind::Login, "needs a login").hint(format!("run `ct login {host}`"))
    } else if says("Could not resolve hostname") {
        Error::new(ErrorKind::Name, "its name does not resolve")
            .hint("check HostName in your ssh config, and the VPN")
    } else if says("Connection refused") {
        Error::new(ErrorKind::Refused, "refused the connection")
            .hint("check HostName and Port in your ssh config; the host may be down")
    } else if says("timed out") || says("No route to host") || says("Network is unreachable") {
        Error::new(ErrorKind::Timeout, "did not answer").hint(SILENCE_HINT)
    } else {
        return None;
    };
    Some(error)
}

pub fn is_session_refused(stderr: &str) -> bool {
    stderr.contains("Session open refused by peer")
}

pub fn no_free_session(host: &Host) -> Error {
    let hint = format!("end a `ct sh`, `ct log -f` or `ct tunnel` for {host}, then try again");
    Error::new(ErrorKind::NoFreeSession, NO_FREE_SESSION).hint(hint)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn each_cause_has_its_kind() {
        let host = "h".parse().unwrap();
        for (stderr, expected) in [
            (
                "ssh: Could not resolve hostname h: Name or service not known",
                ErrorKind::Name,
            ),
            (
                "ssh: connect to host h port 22: Connection refused",
                ErrorKind::Refused,
            ),
            (
                "ssh: connect to host h port 22: Operation timed out",
                ErrorKind::Timeout,
            ),
            (
                "Connection timed out during banner exchange",
                ErrorKind::Timeout,
            ),
            ("Host key verification failed.", ErrorKind::HostKey),
            (
                "me@jump: Permission denied (keyboard-interactive).\nConnection closed by UNKNOWN port 65535",
                ErrorKind::Login,
            ),
            ("", ErrorKind::Connection),
        ] {
            let error = never_began(&host, stderr, ExitStatus::from_raw(255 << 8));
            assert_eq!(error.kind, expected, "{stderr}");
        }
    }
}
