//! One shape for everything that goes wrong: where, what kind, the words, and the next step.

use std::fmt;

use serde::Serialize;

use super::names::Host;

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
    Link,
    Reply,
    NoSlurm,
    Slurm,
    NoClone,
    Dirty,
    Diverged,
    Origin,
    Git,
    Disk,
    Sbatch,
    Dependency,
    Unknown,
    Ended,
    Interrupted,
    /// The reader of stdout has gone. Never shown.
    ClosedPipe,
    /// `CT_SSH=echo` printed the script, so there is no reply. Never shown.
    Rehearsal,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Error {
    pub host: Option<Host>,
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            host: None,
            kind,
            message: message.into(),
            hint: None,
        }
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

    /// Adds a tool's own words, if it said any.
    pub fn quoting(mut self, words: &str) -> Self {
        let words = words.trim();
        if !words.is_empty() {
            self.message += if words.contains('\n') { ":\n" } else { ": " };
            self.message += words;
        }
        self
    }

    /// Hints at the name most like `typed`, or else at `otherwise`.
    pub fn suggesting<'a>(
        self,
        typed: &str,
        names: impl IntoIterator<Item = &'a str>,
        otherwise: impl Into<String>,
    ) -> Self {
        let scored = names
            .into_iter()
            .map(|name| (strsim::jaro_winkler(typed, name), name));
        match scored
            .filter(|(score, _)| *score > 0.75)
            .max_by(|a, b| a.0.total_cmp(&b.0))
        {
            Some((_, name)) => self.hint(format!("did you mean {name}?")),
            None => self.hint(otherwise),
        }
    }

    pub fn is_silent(&self) -> bool {
        matches!(self.kind, ErrorKind::ClosedPipe | ErrorKind::Rehearsal)
    }

    /// Whether asking again later may work with no help from the user.
    pub fn may_pass(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::Name
                | ErrorKind::Refused
                | ErrorKind::Timeout
                | ErrorKind::Link
                | ErrorKind::Slurm
        )
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // A message that starts with a job's reference has named its host.
        if let Some(host) = self
            .host
            .as_ref()
            .filter(|host| !self.message.starts_with(&format!("{host}:")))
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

/// A stand-in reply for a rehearsal, so that it reaches the next step's script too.
pub fn or_rehearsed<T>(reply: Result<T, Error>, stand_in: impl FnOnce() -> T) -> Result<T, Error> {
    match reply {
        Err(error) if error.kind == ErrorKind::Rehearsal => Ok(stand_in()),
        other => other,
    }
}

/// How a command that ran to its end went. One host's error does not stop the others.
#[derive(Default)]
pub struct Done {
    pub errors: Vec<Error>,
    /// The exit status if there are no errors.
    pub status: u8,
}

impl Done {
    pub fn add(&mut self, other: Self) {
        self.errors.extend(other.errors);
        self.status = self.status.max(other.status);
    }

    pub fn with_status(status: u8) -> Self {
        Self {
            errors: Vec::new(),
            status,
        }
    }
}

impl From<Vec<Error>> for Done {
    fn from(errors: Vec<Error>) -> Self {
        Self { errors, status: 0 }
    }
}

/// The successes; the failures are added to `errors`.
pub fn sift<T>(
    results: impl IntoIterator<Item = Result<T, Error>>,
    errors: &mut Vec<Error>,
) -> Vec<T> {
    results
        .into_iter()
        .filter_map(|result| result.map_err(|error| errors.push(error)).ok())
        .collect()
}
