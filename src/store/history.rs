//! Every job that a project has sent, and every file that it was told to forget: append-only JSON
//! Lines in the git directory. Each question reads them anew, and keeps only its answer.

use crate::model::names::{FileKey, Host, ObjectId, RepoPath, Sha256, SlurmCluster, Token};
use crate::model::slurm::job::Job;
use crate::model::track::label::{Label, Labels};
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{VERSION, Version, check_version, lines, to_json};
use crate::model::error::Result;
use crate::model::plan::ledger::{Entry, Forgotten, Ledger};
use crate::model::plan::run::RunNumber;
use crate::model::plan::submission::Submission;
use crate::model::reference::JobKey;
use crate::model::slurm::job_id::{JobId, JobNumber};

pub(super) const FILE: &str = "history.jsonl";

#[derive(Default)]
pub struct History {
    files: Vec<PathBuf>,
    /// What a command that may not write has added.
    unsaved_lines: String,
    /// Its last line is of format 1.
    pub(super) is_format_1: bool,
    on_named_clusters: OnceLock<Result<Vec<Summary>>>,
}

/// The few fields of a job's line that are quick to read from every line.
#[derive(Clone, Deserialize)]
pub struct Summary {
    pub host: Host,
    pub id: JobId,
    pub at: Timestamp,
    pub pinned: Option<bool>,
    cluster: Option<SlurmCluster>,
    run: Option<RunNumber>,
    pub commit: ObjectId,
    path: RepoPath,
    sha256: Option<Sha256>,
    #[serde(default)]
    snapshot: bool,
}

#[derive(Serialize, Deserialize)]
struct ForgetLine {
    forgotten: Vec<Forgotten>,
}

/// What the whole history comes to.
#[derive(Default)]
pub(super) struct Replay {
    /// Each version of a file that was sent, and not forgotten since.
    pub ledger: Ledger,
    pub newest_run: RunNumber,
}

impl Summary {
    /// Few jobs wait and run for more than a month.
    pub fn may_be_live(&self, now: Timestamp) -> bool {
        now.duration_since(self.at) < SignedDuration::from_hours(30 * 24)
    }

    pub fn key(&self) -> JobKey {
        JobKey {
            host: self.host.clone(),
            cluster: self.cluster.clone(),
            number: self.id.number,
        }
    }
}

impl History {
    /// The history in a project's state folder. A torn line is passed over.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let last: Option<Version> = lines::tail(&path)?.lines().rev().find_map(parse);
        let version = last.map_or(VERSION, |last| last.version);
        check_version(version, VERSION, &path)?;
        Ok(Self {
            files: vec![path],
            is_format_1: version == 1,
            ..Self::default()
        })
    }

    pub fn joined(histories: impl IntoIterator<Item = Self>) -> Self {
        let files = histories.into_iter().flat_map(|history| history.files);
        Self {
            files: files.collect(),
            ..Self::default()
        }
    }

    /// In the order in which they were written.
    pub fn each_summary(&self, mut visit: impl FnMut(Summary)) -> Result<()> {
        self.each_line(|line| parse(line).into_iter().for_each(&mut visit))
    }

    /// The last job of the newest run. No clock has a say, and a job that was recovered late keeps
    /// its run's place.
    pub fn last(&self) -> Result<Option<Summary>> {
        let mut last = None;
        let mut newest_run = RunNumber::default();
        self.each_summary(|sent| {
            let run = sent.run.unwrap_or(newest_run);
            if run >= newest_run {
                newest_run = run;
                last = Some(sent);
            }
        })?;
        Ok(last)
    }

    /// The last `most` of the jobs that are wanted, the newest first.
    pub fn newest(
        &self,
        most: usize,
        is_wanted: impl Fn(&Summary) -> bool,
    ) -> Result<Vec<Summary>> {
        let mut newest = VecDeque::new();
        self.each_summary(|sent| {
            if is_wanted(&sent) {
                newest.push_front(sent);
                newest.truncate(most);
            }
        })?;
        Ok(newest.into())
    }

    /// The jobs that were sent with `--clusters`. These are read only once.
    pub fn on_named_clusters(&self, host: &Host) -> Result<Vec<&Summary>> {
        let all = self.on_named_clusters.get_or_init(|| self.read_named());
        let all = all.as_ref().map_err(Clone::clone)?;
        Ok(all.iter().filter(|sent| sent.host == *host).collect())
    }

    pub fn labels<'a>(&self, jobs: impl IntoIterator<Item = &'a Job>) -> Result<Labels> {
        let numbers = &jobs.into_iter().map(|job| job.id.number).collect();
        let mut values = Labels::new();
        self.each_with_number(numbers, |sent| {
            values.insert(sent.key(), Label::of(&sent));
        })?;
        Ok(values)
    }

    /// The newest job with this number.
    pub fn find(&self, host: &Host, number: JobNumber) -> Result<Option<Submission>> {
        Ok(self
            .find_all(host, &BTreeSet::from([number]))?
            .remove(&number))
    }

    /// The newest job with each of these numbers, by the cluster's own clock.
    pub fn find_all(
        &self,
        host: &Host,
        numbers: &BTreeSet<JobNumber>,
    ) -> Result<BTreeMap<JobNumber, Submission>> {
        let mut found: BTreeMap<JobNumber, Submission> = BTreeMap::new();
        self.each_with_number(numbers, |sent| {
            let other = found.get(&sent.id.number);
            let is_newest = other.is_none_or(|other| sent.cluster_time() >= other.cluster_time());
            if sent.spec.host == *host && is_newest {
                found.insert(sent.id.number, sent);
            }
        })?;
        Ok(found)
    }

    /// Like [`Self::find_all`], by host and then by number.
    pub fn find_jobs<'a>(&self, jobs: impl Iterator<Item = &'a JobKey>) -> Result<Vec<Submission>> {
        let mut numbers: BTreeMap<&Host, BTreeSet<JobNumber>> = BTreeMap::new();
        for job in jobs {
            numbers.entry(&job.host).or_default().insert(job.number);
        }
        let mut found = Vec::new();
        for (host, numbers) in numbers {
            found.extend(self.find_all(host, &numbers)?.into_values());
        }
        Ok(found)
    }

    /// The hosts on which the project has sent a job of this number.
    pub fn hosts_with(&self, number: JobNumber) -> Result<BTreeSet<Host>> {
        let mut hosts = BTreeSet::new();
        self.each_with_number(&BTreeSet::from([number]), |sent| {
            hosts.insert(sent.spec.host);
        })?;
        Ok(hosts)
    }

    /// The jobs that the attempts with these tokens made.
    pub fn made_by(&self, tokens: &[&Token]) -> Result<Vec<Submission>> {
        let tokens: HashSet<&str> = tokens.iter().map(|token| token.as_str()).collect();
        let mut found = Vec::new();
        if tokens.is_empty() {
            return Ok(found);
        }
        self.each_line(|line| {
            if plain_field(line, r#""token":"#).is_some_and(|token| tokens.contains(token)) {
                found.extend(parse::<Submission>(line));
            }
        })?;
        Ok(found)
    }

    /// The jobs that `sent` was to run after.
    pub fn parents(&self, sent: &Submission) -> Result<Vec<JobId>> {
        let followed = self.made_by(&Vec::from_iter(&sent.details.follows))?;
        let mut parents = sent.details.after.clone();
        parents.extend(followed.into_iter().map(|parent| parent.id));
        Ok(parents)
    }

    /// Those of the jobs of `run` and of later runs that are wanted.
    pub(super) fn since_run(
        &self,
        run: RunNumber,
        is_wanted: impl Fn(&Submission) -> bool,
    ) -> Result<Vec<Submission>> {
        let mut found = Vec::new();
        self.each_line(|line| {
            let number = line
                .split_once(r#""run":"#)
                .and_then(|(_, rest)| rest.split(',').next()?.trim().parse().ok());
            if number.map(RunNumber) >= Some(run) {
                found.extend(parse(line).filter(&is_wanted));
            }
        })?;
        Ok(found)
    }

    /// All but the first `count` jobs.
    pub(super) fn after_the_first(&self, count: usize) -> Result<Vec<Submission>> {
        let mut passed = 0;
        let mut rest = Vec::new();
        self.each_line(|line| {
            if passed >= count {
                rest.extend(parse::<Submission>(line));
            } else if parse::<Summary>(line).is_some() {
                passed += 1;
            }
        })?;
        Ok(rest)
    }

    pub(super) fn replay(&self) -> Result<Replay> {
        let mut replay = Replay::default();
        self.each_line(|line| {
            if let Some(sent) = parse::<Summary>(line) {
                replay.add(sent);
            } else if let Some(ForgetLine { forgotten }) = parse(line) {
                for entry in &forgotten {
                    replay.ledger.forget(entry);
                }
            }
        })?;
        Ok(replay)
    }

    /// Adds to the history, and unless `folder` is `None` to its file. The caller holds the lock.
    pub(super) fn append(
        &mut self,
        submissions: &[Submission],
        folder: Option<&Path>,
    ) -> Result<()> {
        let mut text = String::new();
        for submission in submissions {
            text += &to_json(submission)?;
            text.push('\n');
        }
        self.append_text(&text, folder)
    }

    pub(super) fn append_forgotten(
        &mut self,
        forgotten: Vec<Forgotten>,
        folder: Option<&Path>,
    ) -> Result<()> {
        let line = to_json(ForgetLine { forgotten })?;
        self.append_text(&format!("{line}\n"), folder)
    }

    fn append_text(&mut self, text: &str, folder: Option<&Path>) -> Result<()> {
        match folder {
            _ if text.is_empty() => return Ok(()),
            Some(folder) => lines::append(&folder.join(FILE), text)?,
            None => self.unsaved_lines += text,
        }
        self.on_named_clusters.take();
        Ok(())
    }

    fn read_named(&self) -> Result<Vec<Summary>> {
        let mut named = Vec::new();
        self.each_line(|line| {
            if line.contains(r#""cluster":""#) {
                named.extend(parse::<Summary>(line));
            }
        })?;
        Ok(named)
    }

    fn each_with_number(
        &self,
        numbers: &BTreeSet<JobNumber>,
        mut visit: impl FnMut(Submission),
    ) -> Result<()> {
        if numbers.is_empty() {
            return Ok(());
        }
        self.each_line(|line| {
            let id = plain_field(line, r#""id":"#).and_then(|id| id.parse::<JobId>().ok());
            if id.is_some_and(|id| numbers.contains(&id.number))
                && let Some(sent) = parse(line)
            {
                visit(sent);
            }
        })
    }

    fn each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        for path in &self.files {
            lines::each(path, &mut visit)?;
        }
        self.unsaved_lines.lines().for_each(visit);
        Ok(())
    }
}

impl Replay {
    fn add(&mut self, sent: Summary) {
        self.newest_run = self.newest_run.max(sent.run.unwrap_or_default());
        if let Some(sha256) = sent.sha256
            && !sent.snapshot
        {
            let file = FileKey {
                host: sent.host,
                path: sent.path,
            };
            self.ledger.record(&file, Entry::submitted(sha256, sent.at));
        }
    }
}

fn parse<T: DeserializeOwned>(line: &str) -> Option<T> {
    serde_json::from_str(line).ok()
}

/// The first string after `key`, which must need no escapes. This is far quicker than parsing.
fn plain_field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(key)?;
    rest.trim_start().strip_prefix('"')?.split('"').next()
}
