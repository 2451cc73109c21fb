//! One shape for everything that goes wrong: where, what kind, the words, and the next step.

use std::fmt;

use serde::Serialize;

use super::names::Host;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The `kind` of an error in JSON. Scripts rely on these names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Usage,
    Local,
    Config,
    NoHost,
    NoFile,
    NoJob,
    NoLog,
    Name,
    Refused,
    Timeout,
    HostKey,
    Login,
    #[serde(rename = "link")]
    Connection,
    /// The host allows no more ssh sessions.
    #[serde(rename = "link")]
    NoFreeSession,
    Reply,
    NoSlurm,
    Slurm,
    NoClone,
    Dirty,
    Diverged,
    Damaged,
    Origin,
    Git,
    Disk,
    Setup,
    Sbatch,
    /// The site takes no more jobs for now.
    #[serde(rename = "sbatch")]
    SubmitLimit,
    Dependency,
    /// Another machine has begun to send the same.
    Overtaken,
    Unknown,
    Ended,
    Interrupted,
    /// The reader of stdout has gone, or a dry run has shown all that it can. Never shown.
    NothingToAdd,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Error {
    pub host: Option<Host>,
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

/// A warning has the parts of an error, and does not change the exit status.
pub type Warning = Error;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            host: None,
            kind,
            message: message.into(),
            hint: None,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn warning(message: impl Into<String>) -> Warning {
        Self::new(ErrorKind::Local, message)
    }

    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    pub fn on(self, host: &Host) -> Self {
        Self {
            host: Some(host.clone()),
            ..self
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    pub fn prefixed(mut self, words: &str) -> Self {
        self.message.insert_str(0, words);
        self
    }

    /// Adds a tool's own words, if it said any.
    pub fn quoting(mut self, words: &str) -> Self {
        let words = words.trim();
        if !words.is_empty() {
            self.message += if words.contains('\n') { ":\n" } else { ": " };
            self.message += &super::secrets::without_credentials(words);
        }
        self
    }

    /// Replaces the hint with the name most like `typed`, if one is close.
    pub fn suggesting<'a>(self, typed: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(typed, names) {
            Some(name) => self.hint(format!("did you mean {name}?")),
            None => self,
        }
    }

    pub fn is_about(&self, host: &Host) -> bool {
        self.host.as_ref() == Some(host)
    }

    /// Whether asking again later may work with no help from the user.
    pub fn may_pass(&self) -> bool {
        self.is_of_link() || matches!(self.kind, ErrorKind::Slurm | ErrorKind::Overtaken)
    }

    /// Whether another call to its host would most likely fail too.
    pub fn is_of_connection(&self) -> bool {
        self.is_of_link() || self.needs_login()
    }

    fn is_of_link(&self) -> bool {
        use ErrorKind::{Connection, Name, NoFreeSession, Refused, Timeout};
        matches!(
            self.kind,
            Name | Refused | Timeout | Connection | NoFreeSession
        )
    }

    /// Whether `ct login` is the remedy.
    pub fn needs_login(&self) -> bool {
        matches!(self.kind, ErrorKind::Login | ErrorKind::HostKey)
    }
}

/// The name that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut best = None;
    let mut best_score = 0.75;
    for name in names {
        let score = strsim::jaro_winkler(typed, name);
        if score > best_score {
            best = Some(name);
            best_score = score;
        }
    }
    best
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // A message that starts with a job's reference has named its host.
        if let Some(host) = &self.host
            && !self.message.starts_with(&format!("{host}:"))
        {
            write!(out, "{host}: ")?;
        }
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast()
            .unwrap_or_else(|other| Self::new(ErrorKind::Local, format!("{other:#}")))
    }
}

/// One host's error does not stop the others: returns the successes, and adds the rest to `errors`.
pub fn successes<T>(
    results: impl IntoIterator<Item = Result<T>>,
    errors: &mut Vec<Error>,
) -> Vec<T> {
    let mut values = Vec::new();
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) => errors.push(error),
        }
    }
    values
}
