//! Builds a remote script. Values enter it through [`Word`] alone.

use std::fmt::{self, Write};
use std::time::Duration;

use super::frame;

/// A script is one environment variable on its way through the login shell, and Linux allows 128 KiB.
pub const LARGEST_SCRIPT: usize = 100 << 10;
/// Above this, the argument form's escapes could outgrow the same limit.
const LARGEST_ARGUMENT: usize = 24 << 10;

/// One word of shell.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word(String);

impl Word {
    /// The one quoting function: the shell sees exactly `value`.
    pub fn text(value: impl fmt::Display) -> Self {
        let value = value.to_string().replace('\0', "");
        let is_bare = |c: char| c.is_ascii_alphanumeric() || "_-./,:=+@%".contains(c);
        if !value.is_empty() && value.chars().all(is_bare) {
            return Self(value);
        }
        Self(format!("'{}'", value.replace('\'', r"'\''")))
    }

    /// Shell that ct itself wrote.
    pub fn code(code: impl Into<String>) -> Self {
        Self(code.into())
    }

    /// `pattern` with only its wildcards left to the shell.
    pub fn glob(pattern: &str) -> Self {
        let is_wild = |c: char| "*?[]!".contains(c);
        let part = |part: &str| match part.strip_suffix(is_wild) {
            Some("") => Self::code(part),
            Some(text) => [Self::text(text), Self::code(&part[text.len()..])]
                .into_iter()
                .collect(),
            None => Self::text(part),
        };
        pattern.split_inclusive(is_wild).map(part).collect()
    }
}

impl FromIterator<Word> for Word {
    fn from_iter<I: IntoIterator<Item = Word>>(parts: I) -> Self {
        Self(parts.into_iter().map(|part| part.0).collect())
    }
}

impl fmt::Display for Word {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Quoted values with spaces between them.
pub fn words<T: fmt::Display>(values: impl IntoIterator<Item = T>) -> String {
    values
        .into_iter()
        .map(|value| Word::text(value).0)
        .collect::<Vec<_>>()
        .join(" ")
}

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// Any sh will do.
    Shell,
    /// The login shell, which can take seconds, only where Slurm is not on the PATH without it.
    Slurm,
    /// bash in the login environment.
    Login,
}

#[derive(Clone)]
pub struct Script {
    needs: Needs,
    body: String,
    on_stdin: bool,
    /// Talks to the user or a socket, so it keeps stdin and has no frames.
    attached: bool,
}

impl Script {
    pub fn new(needs: Needs, libraries: &[&str]) -> Self {
        let body = libraries
            .iter()
            .map(|library| without_comments(library))
            .collect();
        Self {
            needs,
            body,
            on_stdin: false,
            attached: false,
        }
    }

    /// Costs a round trip more than an argument, and does not show in `ps`.
    pub fn on_stdin(self) -> Self {
        Self {
            on_stdin: true,
            ..self
        }
    }

    pub fn attached(self) -> Self {
        Self {
            attached: true,
            ..self
        }
    }

    pub fn library(&mut self, library: &str) -> &mut Self {
        self.body += &without_comments(library);
        self
    }

    pub fn line(&mut self, code: impl fmt::Display) -> &mut Self {
        let _ = writeln!(self.body, "{code}");
        self
    }

    pub fn set(&mut self, variable: &str, value: impl fmt::Display) -> &mut Self {
        self.line(format_args!("{variable}={}", Word::text(value)))
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.body.len() + bytes <= LARGEST_SCRIPT
    }

    /// The script as the cluster's shell reads it.
    pub fn text(&self, timeout: Duration) -> String {
        let (tag, separator, timeout) = (
            frame::tag(),
            Word::text(frame::separator()),
            timeout.as_secs(),
        );
        let (prelude, body) = (without_comments(include_str!("prelude.sh")), &self.body);
        let start = format!("tag={tag} separator={separator} timeout={timeout}\n{prelude}");
        if self.attached {
            format!("{start}{body}")
        } else {
            format!("{start}{body}finish\n")
        }
    }

    /// The command for ssh, and what to write to its stdin.
    pub fn packed(&self, timeout: Duration) -> (String, Vec<u8>) {
        let text = self.text(timeout);
        let login = || {
            format!(
                "CT_SCRIPT={}\n{}",
                Word::text(&text),
                without_comments(include_str!("login.sh"))
            )
        };
        let launch = match self.needs {
            Needs::Shell => text.clone(),
            Needs::Login => login() + "in_login_shell\n",
            Needs::Slurm => {
                login()
                    + "if command -v squeue >/dev/null 2>&1; then eval \"$CT_SCRIPT\"; else in_login_shell; fi\n"
            }
        };
        if self.attached {
            return (as_argument(&launch), Vec::new());
        }
        // The braces keep a script that the link cut short from half running.
        let whole = format!("{{\n{launch}exit\n}} </dev/null\n");
        if self.on_stdin || whole.len() > LARGEST_ARGUMENT {
            // An rc file may read a line or two of stdin.
            return (
                READ_STDIN.to_owned(),
                format!("\n\n\n\n\n\n\n\n{whole}").into_bytes(),
            );
        }
        (as_argument(&whole), Vec::new())
    }
}

pub const READ_STDIN: &str = "sh -s";

/// A command line that sh, bash, zsh, tcsh and fish all pass on unchanged.
fn as_argument(script: &str) -> String {
    let mut escaped = String::new();
    for byte in script.bytes() {
        match byte {
            b' '..=b'~' if !b"'!\\".contains(&byte) => escaped.push(byte.into()),
            _ => drop(write!(escaped, "\\0{byte:03o}")),
        }
    }
    format!(r#"sh -c 'eval "$(printf %b "$0")"' '{escaped}'"#)
}

fn without_comments(library: &str) -> String {
    let is_code = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    library.split_inclusive('\n').filter(is_code).collect()
}
