//! The one place that reads ssh's stderr.

use std::process::ExitStatus;

use crate::model::error::{Error, ErrorKind};
use crate::model::names::Host;

pub const SILENCE_HINT: &str = "check the network and the VPN; for a slow host, raise CT_TIMEOUT";

/// A login banner can be long, and ssh's own words come last.
const QUOTED_LINES: usize = 4;

/// ssh knows no address for the peer of a ProxyJump or ProxyCommand.
pub fn is_from_proxy(stderr: &str) -> bool {
    stderr.contains("closed by UNKNOWN")
        || stderr
            .trim_end()
            .ends_with("Connection closed by remote host")
}

/// Why ssh ended before its script did.
pub fn explain(host: &Host, stderr: &str, status: ExitStatus, has_begun: bool) -> Error {
    let lines: Vec<&str> = stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let words = lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n");
    let says = |phrases: &[&str]| !has_begun && phrases.iter().any(|phrase| words.contains(phrase));
    let (kind, summary, hint) = if says(&[
        "Host key verification failed",
        "host key has just been changed",
    ]) {
        (
            ErrorKind::HostKey,
            "its host key is new or has changed",
            format!("run `ct login {host}`, and check the key that ssh shows"),
        )
    } else if says(&["Permission denied (", "Too many authentication failures"]) {
        (
            ErrorKind::Login,
            "needs a login",
            format!("run `ct login {host}`"),
        )
    } else if says(&["Could not resolve hostname"]) {
        (
            ErrorKind::Name,
            "its name does not resolve",
            "check HostName in your ssh config, and the VPN".to_owned(),
        )
    } else if says(&["Connection refused"]) {
        (
            ErrorKind::Refused,
            "refused the connection",
            "check HostName and Port in your ssh config; the host may be down".to_owned(),
        )
    } else if says(&["timed out", "No route to host", "Network is unreachable"]) {
        (
            ErrorKind::Timeout,
            "did not answer",
            SILENCE_HINT.to_owned(),
        )
    } else if has_begun || matches!(status.code(), Some(255) | None) {
        (
            ErrorKind::Link,
            "the connection was lost",
            format!("try again; `ssh {host} true` tests the link"),
        )
    } else {
        (
            ErrorKind::Reply,
            "the account's shell did not run ct's script",
            format!("see whether `ssh {host} bash -lc true` works"),
        )
    };
    Error::new(kind, summary).quoting(&words).hint(hint)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn each_cause_has_its_kind() {
        let kind = |stderr, has_begun| {
            explain(
                &"h".parse().unwrap(),
                stderr,
                ExitStatus::from_raw(255 << 8),
                has_begun,
            )
            .kind
        };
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
            ("", ErrorKind::Link),
        ] {
            assert_eq!(kind(stderr, false), expected, "{stderr}");
        }
        assert_eq!(
            kind("an rc file says: Connection refused", true),
            ErrorKind::Link
        );
    }
}
