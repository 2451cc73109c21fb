//! The one place that reads ssh's stderr.

use std::process::ExitStatus;

use crate::model::fault::{Fault, Kind};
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
pub fn explain(host: &Host, stderr: &str, status: ExitStatus, has_begun: bool) -> Fault {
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
            Kind::HostKey,
            "its host key is new or has changed",
            format!("run `ct login {host}`, and check the key that ssh shows"),
        )
    } else if says(&["Permission denied (", "Too many authentication failures"]) {
        (
            Kind::Login,
            "needs a login",
            format!("run `ct login {host}`"),
        )
    } else if says(&["Could not resolve hostname"]) {
        (
            Kind::Name,
            "its name does not resolve",
            "check HostName in your ssh config, and the VPN".to_owned(),
        )
    } else if says(&["Connection refused"]) {
        (
            Kind::Refused,
            "refused the connection",
            "check HostName and Port in your ssh config; the host may be down".to_owned(),
        )
    } else if says(&["timed out", "No route to host", "Network is unreachable"]) {
        (Kind::Timeout, "did not answer", SILENCE_HINT.to_owned())
    } else if has_begun || matches!(status.code(), Some(255) | None) {
        (
            Kind::Link,
            "the connection was lost",
            format!("try again; `ssh {host} true` tests the link"),
        )
    } else {
        (
            Kind::Reply,
            "the account's shell did not run ct's script",
            format!("see whether `ssh {host} bash -lc true` works"),
        )
    };
    Fault::new(kind, summary).quoting(&words).hint(hint)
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
                Kind::Name,
            ),
            (
                "ssh: connect to host h port 22: Connection refused",
                Kind::Refused,
            ),
            (
                "ssh: connect to host h port 22: Operation timed out",
                Kind::Timeout,
            ),
            ("Connection timed out during banner exchange", Kind::Timeout),
            ("Host key verification failed.", Kind::HostKey),
            (
                "me@jump: Permission denied (keyboard-interactive).\nConnection closed by UNKNOWN port 65535",
                Kind::Login,
            ),
            ("", Kind::Link),
        ] {
            assert_eq!(kind(stderr, false), expected, "{stderr}");
        }
        assert_eq!(
            kind("an rc file says: Connection refused", true),
            Kind::Link
        );
    }
}
