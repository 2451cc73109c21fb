//! A remote script, and how it travels.

use std::fmt::{self, Write};
use std::time::Duration;

use super::frame;
use super::reply::LARGEST_REPLY;
use super::word::Word;

/// A script is one argument or environment variable on its way, and Linux allows 128 KiB for each.
const LARGEST_SCRIPT: usize = 100 << 10;

/// One that `kept.sh` reads has no such limit, but must get through a slow link within a timeout.
const LARGEST_STREAMED_SCRIPT: usize = 300 << 10;

const SOCKET_BUFFER: usize = 8 << 10;

/// The remote command of a script that travels on stdin.
const READ_STDIN: &str = "sh -s";

/// An rc file may read a line or two of stdin.
const PADDING: &str = "\n\n\n\n\n\n\n\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    /// Any sh will do.
    Shell,
    /// bash, with no login files.
    Bash,
    /// The login shell, which can take seconds, only where a plain one has no Slurm or another.
    Slurm,
    /// bash in the login environment.
    Login,
}

#[derive(Clone, Copy, PartialEq)]
enum Channel {
    /// Stdin has nothing for it.
    Plain,
    /// Stdin has data for it.
    WithInput,
    /// It has no frames, since stdin and stdout belong to the user or a socket.
    Attached,
}

#[derive(Clone)]
pub struct Script {
    needs: Needs,
    channel: Channel,
    /// Otherwise it is ssh's argument, if it fits.
    travels_on_stdin: bool,
    keeps_session: bool,
    body: String,
    /// The commands that a person would type to do the same.
    by_hand: Vec<String>,
}

/// A script as a new session takes it.
pub struct Packed {
    pub command: String,
    pub stdin: Stdin,
}

/// What a session is given before any input.
pub struct Stdin {
    pub bytes: Vec<u8>,
    /// The session then waits for another script.
    pub stays_open: bool,
}

impl Script {
    /// Starts with `libraries`, which are files of shell functions.
    pub fn new(needs: Needs, libraries: &[&str]) -> Self {
        let mut script = Self {
            needs,
            channel: Channel::Plain,
            travels_on_stdin: false,
            keeps_session: false,
            body: String::new(),
            by_hand: Vec::new(),
        };
        for library in libraries {
            script.library(library);
        }
        script
    }

    /// Costs a round trip more than an argument, and does not show in `ps`. A script that has input
    /// must keep its session too.
    pub fn on_stdin(self) -> Self {
        Self {
            travels_on_stdin: true,
            ..self
        }
    }

    /// Before any line is added. The data starts after a line with the tag.
    pub fn with_input(mut self) -> Self {
        self.line(r#"while read -r line && [ "$line" != "$tag" ]; do :; done"#);
        Self {
            channel: Channel::WithInput,
            ..self
        }
    }

    /// For a script in the login environment that another is likely to follow. Any input must show
    /// its own end.
    pub fn keeping_session(self) -> Self {
        Self {
            keeps_session: true,
            ..self
        }
    }

    pub fn attached(self) -> Self {
        Self {
            channel: Channel::Attached,
            ..self
        }
    }

    pub fn library(&mut self, library: &str) {
        self.body += &without_comments(library);
    }

    pub fn line(&mut self, code: impl fmt::Display) {
        let _ = writeln!(self.body, "{code}");
    }

    pub fn set(&mut self, variable: &str, value: impl fmt::Display) {
        self.line(format!("{variable}={}", Word::text(value)));
    }

    /// Like [`Self::set`], above all that the script has so far.
    pub fn set_first(&mut self, variable: &str, value: impl fmt::Display) {
        self.body
            .insert_str(0, &format!("{variable}={}\n", Word::text(value)));
    }

    /// Notes what a person would type for the lines that are being added.
    pub fn by_hand(&mut self, command: impl Into<String>) {
        self.by_hand.push(command.into());
    }

    pub fn commands_by_hand(&self) -> &[String] {
        &self.by_hand
    }

    /// For `code`, and so many `more_bytes`.
    pub fn has_room_for(&self, code: &str, more_bytes: usize) -> bool {
        let is_streamed = self.travels_on_stdin && self.keeps_session;
        let largest = if is_streamed {
            LARGEST_STREAMED_SCRIPT
        } else {
            LARGEST_SCRIPT
        };
        self.body.len() + code.len() + more_bytes <= largest
    }

    /// The script as the cluster's shell reads it.
    pub fn text(&self, timeout: Duration) -> String {
        let mut text = format!(
            "tag={} separator={} timeout={} largest={LARGEST_REPLY}\n",
            frame::tag(),
            Word::text(frame::separator()),
            timeout.as_secs()
        );
        text += &without_comments(include_str!("prelude.sh"));
        text += &self.body;
        if self.channel != Channel::Attached {
            text += "finish\n";
        }
        text
    }

    pub fn packed(&self, timeout: Duration) -> Packed {
        if let Some(packed) = self.packed_to_keep_session(timeout) {
            return packed;
        }
        let launcher = self.launcher(self.text(timeout));
        let (command, stdin) = match self.channel {
            Channel::Attached => (as_argument(&launcher), String::new()),
            Channel::WithInput => (as_argument(&launcher), self.start_of_input()),
            Channel::Plain => {
                // The braces keep a script that the connection cut short from half running.
                let whole = format!("{{\n{launcher}exit\n}} </dev/null\n");
                match self.as_argument_if_it_fits(&whole) {
                    Some(command) => (command, String::new()),
                    None => (READ_STDIN.to_owned(), format!("{PADDING}{whole}")),
                }
            }
        };
        let stdin = Stdin {
            bytes: stdin.into_bytes(),
            stays_open: false,
        };
        Packed { command, stdin }
    }

    /// As `kept.sh` reads it.
    pub fn for_kept_session(&self, timeout: Duration) -> Stdin {
        let text = self.text_on_open_stdin(timeout);
        let header = format!("\n{} {}\n", frame::tag(), text.len());
        let framed = header + &text + &self.start_of_input();
        Stdin {
            bytes: framed.into_bytes(),
            // A query often comes between a survey and its send.
            stays_open: self.keeps_session || self.needs == Needs::Slurm,
        }
    }

    fn packed_to_keep_session(&self, timeout: Duration) -> Option<Packed> {
        if !self.keeps_session {
            return None;
        }
        let reader = without_comments(include_str!("kept.sh"));
        let reader = format!("tag={}\n{reader}", frame::tag());
        if self.travels_on_stdin {
            let mut stdin = self.for_kept_session(timeout);
            stdin.bytes.splice(..0, PADDING.bytes());
            let command = as_argument(&self.launcher(reader));
            return Some(Packed { command, stdin });
        }
        let first = self.text_on_open_stdin(timeout);
        let launcher = self.launcher(format!("(\n{first}) || exit\n{reader}"));
        let stdin = Stdin {
            bytes: format!("{PADDING}{}", self.start_of_input()).into_bytes(),
            stays_open: true,
        };
        let command = self.as_argument_if_it_fits(&launcher)?;
        Some(Packed { command, stdin })
    }

    /// A command that reads stdin must not wait for the next script, or take it.
    fn text_on_open_stdin(&self, timeout: Duration) -> String {
        match self.channel {
            Channel::WithInput => self.text(timeout),
            _ => format!("exec </dev/null\n{}", self.text(timeout)),
        }
    }

    fn start_of_input(&self) -> String {
        match self.channel {
            Channel::WithInput => format!("{PADDING}{}\n", frame::tag()),
            _ => String::new(),
        }
    }

    fn as_argument_if_it_fits(&self, launcher: &str) -> Option<String> {
        if self.travels_on_stdin {
            return None;
        }
        Some(as_argument(launcher)).filter(|command| command.len() <= LARGEST_SCRIPT)
    }

    /// Plain sh that runs `text` in the environment that the script needs.
    fn launcher(&self, text: String) -> String {
        let start = match self.needs {
            Needs::Shell => return text,
            Needs::Login => "in_login_shell",
            Needs::Bash => r#"exec bash --norc -c "$CT_SCRIPT""#,
            Needs::Slurm => {
                r#"if has_login_slurm; then eval "$CT_SCRIPT"; else in_login_shell; fi"#
            }
        };
        let library = without_comments(include_str!("login.sh"));
        format!("CT_SCRIPT={}\n{library}{start}\n", Word::text(text))
    }
}

/// A command line that sh, bash, zsh, tcsh and fish all pass on unchanged.
fn as_argument(script: &str) -> String {
    let mut escaped = String::new();
    for byte in script.bytes() {
        let is_printable = (b' '..=b'~').contains(&byte);
        if is_printable && !b"'!\\".contains(&byte) {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "\\0{byte:03o}");
        }
    }
    padded(format!(r#"sh -c 'eval "$(printf %b "$0")"' '{escaped}'"#))
}

/// On macOS, ssh cannot pass its descriptors to a master if the command has all but filled a buffer.
fn padded(command: String) -> String {
    let free = SOCKET_BUFFER - command.len() % SOCKET_BUFFER;
    if free > SOCKET_BUFFER / 4 {
        return command;
    }
    command + &" ".repeat(free)
}

pub fn without_comments(library: &str) -> String {
    let mut code = String::new();
    for line in library.split_inclusive('\n') {
        let text = line.trim();
        if !text.is_empty() && !text.starts_with('#') {
            code += line;
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_command_ends_just_short_of_a_full_buffer() {
        for length in (0..20_000).step_by(61) {
            let command = as_argument(&"x".repeat(length));
            assert!(command.len() % SOCKET_BUFFER < SOCKET_BUFFER - 2000);
        }
    }
}
