//! Every job that a project has sent: append-only JSON Lines in the git directory.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::file::{self, cannot};
use super::{VERSION, Versioned, check_version};
use crate::model::error::Error;
use crate::model::names::Host;
use crate::model::plan::order::Submission;
use crate::model::slurm::job_id::JobId;

pub(super) const FILE: &str = "history.jsonl";

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    #[serde(flatten)]
    submission: T,
}

/// Parsed only when asked, since a plain `ct st` needs few of its lines.
#[derive(Default)]
pub struct History {
    text: String,
    parsed: OnceLock<Vec<Submission>>,
}

fn parse(line: &str) -> Option<Submission> {
    serde_json::from_str::<Line<Submission>>(line)
        .ok()
        .map(|line| line.submission)
}

impl History {
    /// Reads the history in a project's state folder. A torn last line is dropped.
    pub fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(FILE);
        let mut text =
            String::from_utf8_lossy(&file::read(&path)?.unwrap_or_default()).into_owned();
        let last = text.rfind('\n').map_or(0, |end| end + 1);
        if parse(&text[last..]).is_some() {
            text.push('\n')
        } else {
            text.truncate(last)
        }
        if let Some(Versioned { version }) = text
            .lines()
            .next_back()
            .and_then(|line| serde_json::from_str(line).ok())
        {
            check_version(version, &path)?;
        }
        Ok(Self {
            text,
            parsed: OnceLock::new(),
        })
    }

    pub fn joined(histories: impl IntoIterator<Item = Self>) -> Self {
        Self {
            text: histories.into_iter().map(|history| history.text).collect(),
            parsed: OnceLock::new(),
        }
    }

    /// Oldest first.
    pub fn all(&self) -> &[Submission] {
        self.parsed
            .get_or_init(|| self.text.lines().filter_map(parse).collect())
    }

    fn containing(&self, text: &'static str) -> impl Iterator<Item = Submission> {
        self.text
            .lines()
            .filter(move |line| line.contains(text))
            .filter_map(parse)
    }

    /// The jobs that went to a cluster other than their host's own.
    pub fn on_named_clusters(&self) -> impl Iterator<Item = Submission> {
        self.containing(r#""cluster":""#)
    }

    /// The jobs that `--each` sent, by host and number.
    pub fn of_sweeps(&self) -> HashMap<(Host, u64), Submission> {
        self.containing(r#""env":{""#)
            .map(|sent| ((sent.order.host.clone(), sent.id.base), sent))
            .collect()
    }

    /// The newest job with this number.
    pub fn find(&self, host: &Host, base: u64) -> Option<&Submission> {
        self.all()
            .iter()
            .filter(|sent| sent.id.base == base && sent.order.host == *host)
            .max_by_key(|sent| sent.at)
    }

    /// The jobs that `sent` was to run after.
    pub fn parents(&self, sent: &Submission) -> Vec<JobId> {
        let chained = self
            .all()
            .iter()
            .filter(|parent| parent.token.is_some() && parent.token == sent.traces.follows);
        sent.traces
            .after
            .iter()
            .chain(chained.map(|parent| &parent.id))
            .cloned()
            .collect()
    }

    /// Adds to the history, and unless `folder` is `None` to its file. The caller holds the lock.
    pub(super) fn append(
        &mut self,
        submissions: &[Submission],
        folder: Option<&Path>,
    ) -> Result<(), Error> {
        if submissions.is_empty() {
            return Ok(());
        }
        let line = |submission| {
            serde_json::to_string(&Line {
                version: VERSION,
                submission,
            })
            .ok()
        };
        let lines: String = submissions
            .iter()
            .filter_map(line)
            .map(|line| line + "\n")
            .collect();
        if let Some(path) = folder.map(|folder| folder.join(FILE)) {
            append_whole_lines(&path, &lines).map_err(|error| cannot("write", &path, error))?;
        }
        self.text += &lines;
        if let Some(parsed) = self.parsed.get_mut() {
            parsed.extend_from_slice(submissions);
        }
        Ok(())
    }
}

fn append_whole_lines(path: &Path, lines: &str) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    // A torn line must not spoil the one after it.
    let gap = if last == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{gap}{lines}").as_bytes())?;
    file.sync_all()
}
