//! Every job that a project has sent: append-only JSON Lines in the git directory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::OnceLock;

use super::file::{self, cannot};
use super::{VERSION, Version, check_version, to_json};
use crate::model::error::Result;
use crate::model::names::Host;
use crate::model::plan::grid::Point;
use crate::model::plan::submission::Submission;
use crate::model::reference::JobKey;
use crate::model::slurm::job_id::{JobId, JobNumber};

pub(super) const FILE: &str = "history.jsonl";

/// The values that `--each` gave each of its jobs.
pub type SweepValues = HashMap<JobKey, Point>;

/// Parsed only when asked, since a plain `ct st` needs few of its lines.
#[derive(Default)]
pub struct History {
    text: String,
    parsed: OnceLock<Vec<Submission>>,
}

impl History {
    /// Reads the history in a project's state folder. A torn line is passed over.
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let mut text = file::read_text(&path)?;
        if let Some(Version { version }) = text
            .lines()
            .rev()
            .find_map(|line| serde_json::from_str(line).ok())
        {
            check_version(version, VERSION, &path)?;
        }
        // So that a torn last line cannot spoil one that is added after it.
        text.push('\n');
        Ok(Self {
            text,
            parsed: OnceLock::new(),
        })
    }

    pub fn joined(histories: impl IntoIterator<Item = Self>) -> Self {
        let text = histories.into_iter().map(|history| history.text).collect();
        Self {
            text,
            parsed: OnceLock::new(),
        }
    }

    /// Oldest first.
    pub fn all(&self) -> &[Submission] {
        self.parsed
            .get_or_init(|| self.text.lines().filter_map(parse).collect())
    }

    /// The jobs that went to a cluster other than their host's own.
    pub fn on_named_clusters(&self, host: &Host) -> impl Iterator<Item = Submission> {
        self.containing(r#""cluster":""#)
            .filter(move |sent| sent.spec.host == *host)
    }

    pub fn sweep_values(&self) -> SweepValues {
        self.containing(r#""env":{""#)
            .map(|sent| (sent.key(), sent.spec.env))
            .collect()
    }

    /// The newest job with this number.
    pub fn find(&self, host: &Host, number: JobNumber) -> Option<&Submission> {
        self.find_all(host, &BTreeSet::from([number]))
            .remove(&number)
    }

    /// The newest job with each of these numbers.
    pub fn find_all(
        &self,
        host: &Host,
        numbers: &BTreeSet<JobNumber>,
    ) -> BTreeMap<JobNumber, &Submission> {
        let mut found = BTreeMap::new();
        if numbers.is_empty() {
            return found;
        }
        for sent in self.all() {
            if sent.spec.host == *host && numbers.contains(&sent.id.number) {
                let newest = found.entry(sent.id.number).or_insert(sent);
                if sent.at >= newest.at {
                    *newest = sent;
                }
            }
        }
        found
    }

    /// The jobs that `sent` was to run after.
    pub fn parents(&self, sent: &Submission) -> Vec<JobId> {
        let mut parents = sent.traces.after.clone();
        for other in self.all() {
            if other
                .token
                .as_ref()
                .is_some_and(|token| sent.traces.follows.contains(token))
            {
                parents.push(other.id.clone());
            }
        }
        parents
    }

    /// Adds to the history, and unless `folder` is `None` to its file. The caller holds the lock.
    pub(super) fn append(
        &mut self,
        submissions: &[Submission],
        folder: Option<&Path>,
    ) -> Result<()> {
        if submissions.is_empty() {
            return Ok(());
        }
        let mut lines = String::new();
        for submission in submissions {
            lines += &to_json(submission)?;
            lines.push('\n');
        }
        if let Some(folder) = folder {
            let path = folder.join(FILE);
            append_whole_lines(&path, &lines).map_err(|error| cannot("write", &path, error))?;
        }
        self.text += &lines;
        if let Some(parsed) = self.parsed.get_mut() {
            parsed.extend_from_slice(submissions);
        }
        Ok(())
    }

    /// Searching the text is far quicker than parsing it.
    fn containing(&self, text: &'static str) -> impl Iterator<Item = Submission> {
        self.text
            .lines()
            .filter(move |line| line.contains(text))
            .filter_map(parse)
    }
}

/// The lines of formats 1 and 2 have the same fields.
fn parse(line: &str) -> Option<Submission> {
    serde_json::from_str(line).ok()
}

fn append_whole_lines(path: &Path, lines: &str) -> io::Result<()> {
    let mut file = File::options()
        .create(true)
        .read(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    let mut last_byte = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last_byte, end)?;
    }
    // A torn line must not spoil the one after it.
    let gap = if last_byte == [b'\n'] { "" } else { "\n" };
    file.write_all(format!("{gap}{lines}").as_bytes())?;
    file.sync_all()
}
